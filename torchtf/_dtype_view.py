"""A torch dtype with the attributes of TensorFlow's. `torchtf.bridge.dtype` returns it."""

from typing import Any

import numpy as np
import torch

from torchtf._core import dtypes


class DTypeView:
    """The attributes and equality of a `tf.DType`. Attributes that are dtypes are plain torch dtypes."""

    is_quantized = False

    def __init__(self, dtype: torch.dtype) -> None:
        self.base_dtype = dtype
        self.name = dtypes.dtype_name(dtype)
        self.size = dtype.itemsize
        self.is_bool = dtype is torch.bool
        self.is_complex = dtype.is_complex
        self.is_floating = dtype.is_floating_point
        self.is_integer = dtype in dtypes.INTEGER
        self.is_numeric = dtype in dtypes.NUMERIC
        self.is_unsigned = dtype in dtypes.UNSIGNED

    @property
    def real_dtype(self) -> torch.dtype:
        """The dtype of the real part."""
        return self.base_dtype.to_real()

    @property
    def as_numpy_dtype(self) -> type:
        """The numpy type."""
        return np.dtype(self.name).type

    @property
    def min(self) -> float:
        """The lowest finite value."""
        return self._range("min").min

    @property
    def max(self) -> float:
        """The highest finite value."""
        return self._range("max").max

    @property
    def limits(self) -> tuple[float, float]:
        """The range of an image's intensities."""
        return (0, 1) if self.is_floating or self.is_bool else (0, self.max)

    def is_compatible_with(self, other: dtypes.DTypeLike) -> bool:
        """Whether `other` names the same dtype."""
        return dtypes.to_dtype("is_compatible_with", "other", other) is self.base_dtype

    def _range(self, attribute: str) -> torch.finfo | torch.iinfo:
        dtypes.require_dtype(attribute, "the dtype", self.base_dtype, dtypes.REAL, TypeError)
        return (torch.finfo if self.is_floating else torch.iinfo)(self.base_dtype)

    def __eq__(self, other: Any) -> bool:
        try:
            return self.is_compatible_with(other.base_dtype if isinstance(other, DTypeView) else other)
        except TypeError:
            return False

    def __hash__(self) -> int:
        return hash(self.base_dtype)

    def __repr__(self) -> str:
        return f"tf.{self.name}"
