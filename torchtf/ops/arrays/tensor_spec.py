"""The description of a tensor that `tf.function` takes as a signature."""

from collections.abc import Sequence
from typing import Any

import torch

from torchtf._core.dtypes import DTypeLike, dtype_name, to_dtype
from torchtf._core.export import export
from torchtf.ops.arrays.tensor_shape import TensorShape


@export("TensorSpec")
class TensorSpec:
    """A static shape, a dtype and an optional name.

    >>> tf.TensorSpec([None, 3]).is_compatible_with(torch.zeros(2, 3))
    True
    """

    __slots__ = ("_dtype", "_name", "_shape")

    def __init__(self, shape: Any, dtype: DTypeLike = torch.float32, name: str | None = None) -> None:
        self._shape = TensorShape(shape)
        self._dtype = to_dtype("TensorSpec", "dtype", dtype)
        self._name = name

    @property
    def shape(self) -> TensorShape:
        """The shape, in which sizes may be unknown."""
        return self._shape

    @property
    def dtype(self) -> torch.dtype:
        """The dtype."""
        return self._dtype

    @property
    def name(self) -> str | None:
        """The name, if one was given."""
        return self._name

    @property
    def value_type(self) -> type[torch.Tensor]:
        """The type of the values that it describes."""
        return torch.Tensor

    @classmethod
    def from_tensor(cls, tensor: torch.Tensor, name: str | None = None) -> "TensorSpec":
        """Return the spec that describes `tensor` exactly."""
        if not isinstance(tensor, torch.Tensor):
            raise ValueError(f"TensorSpec.from_tensor: tensor must be a tensor, not {type(tensor).__name__}")
        return cls(tensor.shape, tensor.dtype, name)

    @classmethod
    def from_spec(cls, spec: Any, name: str | None = None) -> "TensorSpec":
        """Return a copy of `spec`, renamed if `name` is given."""
        return cls(spec.shape, spec.dtype, name or spec.name)

    def is_compatible_with(self, spec_or_tensor: Any) -> bool:
        """Whether a tensor or spec has this dtype, and a shape compatible with this one."""
        return (
            isinstance(spec_or_tensor, (TensorSpec, torch.Tensor))
            and spec_or_tensor.dtype == self._dtype
            and self._shape.is_compatible_with(spec_or_tensor.shape)
        )

    def is_subtype_of(self, other: Any) -> bool:
        """Whether `other` describes every tensor that this does, and has its name if it has one."""
        return (
            isinstance(other, TensorSpec)
            and (not self._name or self._name == other._name)
            and self._dtype == other._dtype
            and self._shape.is_subtype_of(other._shape)
        )

    def most_specific_common_supertype(self, others: Sequence[Any]) -> "TensorSpec | None":
        """Return the narrowest spec that covers this and `others`, or None if dtypes or names differ."""
        for other in others:
            if not isinstance(other, TensorSpec) or (other._dtype, other._name) != (self._dtype, self._name):
                return None
        shape = self._shape.most_specific_common_supertype([other._shape for other in others])
        return TensorSpec(shape, self._dtype, self._name)

    def most_specific_compatible_type(self, other: "TensorSpec") -> "TensorSpec":
        """Return the narrowest spec that covers both, or raise `ValueError`."""
        common = self.most_specific_common_supertype([other])
        if common is None:
            raise ValueError(f"TensorSpec: no spec covers both {self} and {other}")
        return common

    def __reduce__(self) -> tuple[Any, ...]:
        return TensorSpec, (self._shape, self._dtype, self._name)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TensorSpec) and self.__reduce__() == other.__reduce__()

    def __hash__(self) -> int:
        return hash((self._shape, self._dtype))

    def __repr__(self) -> str:
        return f"TensorSpec(shape={self._shape}, dtype=tf.{dtype_name(self._dtype)}, name={self._name!r})"
