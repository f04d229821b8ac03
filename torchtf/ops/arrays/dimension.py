"""One size of a static shape, which may be unknown."""

import operator
from collections.abc import Callable
from typing import Any

import torch

from torchtf._core.export import export
from torchtf._core.tracing import known


def to_size(value: Any) -> int | None:
    """Return a size as an int, or None if it is unknown."""
    if isinstance(value, Dimension):
        return value.value
    if value is None:
        return None
    if type(value) is not int and not isinstance(value, torch.SymInt):
        if getattr(value, "ndim", 0) or not hasattr(value, "__index__"):
            raise TypeError(f"TensorShape: a size must be an integer or None, not {value!r}")
        value = operator.index(value)
    if known(value < 0):
        raise ValueError(f"TensorShape: a size must not be negative, but is {value}")
    return value


@export("compat.v1.Dimension")
class Dimension:
    """A size that may be unknown (`None`). Arithmetic and comparison with an unknown size are unknown.

    >>> tf.compat.v1.Dimension(3) * 2, tf.compat.v1.Dimension(None) + 1
    (Dimension(6), Dimension(None))
    """

    __slots__ = ("_value",)

    def __init__(self, value: Any) -> None:
        self._value = to_size(value)

    @property
    def value(self) -> int | None:
        """The size, or None if it is unknown."""
        return self._value

    def is_compatible_with(self, other: Any) -> bool:
        """Whether the two sizes could be equal."""
        size = to_size(other)
        return self._value is None or size is None or self._value == size

    def assert_is_compatible_with(self, other: Any) -> None:
        """Raise `ValueError` if the two sizes are known and differ."""
        if not self.is_compatible_with(other):
            raise ValueError(f"Dimension: the sizes {self} and {other} are not compatible")

    def merge_with(self, other: Any) -> "Dimension":
        """Return whichever of two compatible sizes is known."""
        self.assert_is_compatible_with(other)
        return Dimension(other if self._value is None else self._value)

    def _compare(self, other: Any, test: Callable[[Any, Any], Any]) -> Any:
        size = to_size(other)
        return None if self._value is None or size is None else test(self._value, size)

    def _combine(self, other: Any, rule: Callable[[Any, Any], Any], wrap: bool = True) -> Any:
        try:
            size = to_size(other)
        except (TypeError, ValueError):
            return NotImplemented
        result = self._compare(size, rule)
        return Dimension(result) if wrap else result

    def __eq__(self, other: object) -> Any:
        return self._combine(other, operator.eq, wrap=False)

    def __ne__(self, other: object) -> Any:
        return self._combine(other, operator.ne, wrap=False)

    def __lt__(self, other: Any) -> bool | None:
        return self._compare(other, operator.lt)

    def __le__(self, other: Any) -> bool | None:
        return self._compare(other, operator.le)

    def __gt__(self, other: Any) -> bool | None:
        return self._compare(other, operator.gt)

    def __ge__(self, other: Any) -> bool | None:
        return self._compare(other, operator.ge)

    def __add__(self, other: Any) -> "Dimension":
        return self._combine(other, operator.add)

    def __sub__(self, other: Any) -> "Dimension":
        return self._combine(other, operator.sub)

    def __mul__(self, other: Any) -> "Dimension":
        return self._combine(other, operator.mul)

    def __floordiv__(self, other: Any) -> "Dimension":
        return self._combine(other, operator.floordiv)

    def __mod__(self, other: Any) -> "Dimension":
        return Dimension(self._compare(other, operator.mod))

    __radd__ = __add__
    __rmul__ = __mul__

    def __rsub__(self, other: Any) -> "Dimension":
        return Dimension(other) - self

    def __rfloordiv__(self, other: Any) -> "Dimension":
        return Dimension(other) // self

    def __rmod__(self, other: Any) -> "Dimension":
        return Dimension(other) % self

    def __bool__(self) -> bool:
        return bool(self._value)

    def __index__(self) -> int:
        if self._value is None:
            raise TypeError("Dimension: an unknown size is not an integer")
        return self._value

    def __tf_tensor__(self, dtype: torch.dtype | None = None, name: str | None = None) -> torch.Tensor:
        return sizes_as_tensor("Dimension", [self._value], dtype)[0]

    def __repr__(self) -> str:
        return f"Dimension({self._value})"

    def __str__(self) -> str:
        return "?" if self._value is None else str(self._value)

    def __reduce__(self) -> tuple[Any, ...]:
        return Dimension, (self._value,)


def sizes_as_tensor(kind: str, sizes: Any, dtype: torch.dtype | None) -> torch.Tensor:
    """Return known sizes as a host vector: int32 unless they, or `dtype`, ask for int64."""
    if sizes is None or any(size is None for size in sizes):
        raise ValueError(f"{kind}: {sizes} is not fully known, so it cannot become a tensor")
    if dtype not in (None, torch.int32, torch.int64):
        raise TypeError(f"{kind}: it converts to int32 or int64, not {dtype}")
    wide = any(known(size >= 2**31) for size in sizes)
    if wide and dtype is torch.int32:
        raise ValueError(f"{kind}: {sizes} does not fit in int32")
    return torch.tensor(sizes, dtype=dtype or (torch.int64 if wide else torch.int32), device="cpu")


@export("compat.dimension_value")
def dimension_value(dimension: Any) -> Any:
    """Return a `Dimension`'s value, and anything else as it is.

    >>> tf.compat.dimension_value(tf.compat.v1.Dimension(3))
    3
    """
    return dimension.value if isinstance(dimension, Dimension) else dimension
