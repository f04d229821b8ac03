"""Pixels in different dtypes: floats span [0, 1], and integers [0, their maximum]."""

import torch
from torch import Tensor

from torchtf._core.convert import TensorLike, snapshot, to_tensor
from torchtf._core.dtypes import HALF, REAL, DTypeLike, require_dtype, to_dtype
from torchtf._core.export import export
from torchtf.ops.math.arithmetic import multiply
from torchtf.ops.math.casts import saturate_cast
from torchtf.ops.math.division import floordiv


class PixelTypeError(AttributeError, TypeError):
    """A dtype that cannot hold pixels, for which TensorFlow raises `AttributeError`."""


def _factor(value: float, dtype: torch.dtype) -> float | Tensor:
    # torch multiplies half types by a number in float32, but TensorFlow rounds the number first.
    return torch.tensor(value, dtype=dtype, device="cpu") if dtype in HALF else value


def converted(x: Tensor, dtype: torch.dtype, saturate: bool = False) -> Tensor:
    """Return the pixels in `dtype`: `x` itself if it has it."""
    if x.dtype is dtype:
        return x
    if x.dtype.is_floating_point and dtype.is_floating_point:
        return x.to(dtype)
    if dtype.is_floating_point:
        return x.to(dtype).mul_(_factor(1 / torch.iinfo(x.dtype).max, dtype))
    narrow = saturate_cast if saturate else Tensor.to
    if x.dtype.is_floating_point:
        return narrow(x * _factor(torch.iinfo(dtype).max + 0.5, x.dtype), dtype)
    old, new = torch.iinfo(x.dtype).max + 1, torch.iinfo(dtype).max + 1
    return narrow(floordiv(x, old // new), dtype) if old > new else multiply(narrow(x, dtype), new // old)


def to_pixels(op: str, arg: str, value: TensorLike) -> Tensor:
    """Convert an image of a real dtype."""
    x = to_tensor(op, arg, value)
    require_dtype(op, arg, x.dtype, REAL, PixelTypeError)
    return x


@export("image.convert_image_dtype")
def convert_image_dtype(
    image: TensorLike, dtype: DTypeLike, saturate: bool = False, name: str | None = None
) -> Tensor:
    """Cast pixels, scaling between the floats' `[0, 1]` and an integer type's `[0, maximum]`.

    A float is multiplied by `maximum + 0.5` and truncated. Out of range it needs `saturate`.

    >>> tf.image.convert_image_dtype([0.0, 0.5, 1.0], tf.uint8)
    tensor([  0, 127, 255], dtype=torch.uint8)
    """
    op = "convert_image_dtype"
    x, dtype = to_pixels(op, "image", image), to_dtype(op, "dtype", dtype)
    require_dtype(op, "dtype", dtype, REAL, PixelTypeError)
    return snapshot(x, x) if x.dtype is dtype else converted(x, dtype, saturate)
