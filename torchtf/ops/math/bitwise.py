"""Ops on the bits of integers. Operands broadcast and share one dtype."""

import torch
from torch import Tensor

from torchtf._core.convert import TensorLike
from torchtf._core.dtypes import INDEX, INTEGER, SIGNED_TWIN, as_dtype_of, as_signed
from torchtf._core.export import export
from torchtf.ops.math import unsigned
from torchtf.ops.math.elementwise import fused
from torchtf.ops.math.operands import apply, operand


def _count(y: Tensor) -> Tensor:
    """Return a shift count within the width of its dtype, as the signed view."""
    count, most = as_signed(y), 8 * y.dtype.itemsize - 1
    return (count.masked_fill(count < 0, most) if y.dtype in SIGNED_TWIN else count).clamp(0, most)


def _left_formula(x: Tensor, y: Tensor) -> Tensor:
    return as_dtype_of(as_signed(x) << _count(y), x)


def _right_formula(x: Tensor, y: Tensor) -> Tensor:
    if x.dtype in SIGNED_TWIN:
        return unsigned.shift_right(as_signed(x), _count(y)).view(x.dtype)
    return x >> _count(y)


_left_shift = fused("left_shift", _left_formula, INDEX, 0)
_right_shift = fused("right_shift", _right_formula, INDEX, 0)
_and, _or, _xor = map(unsigned.wrapping, (torch.bitwise_and, torch.bitwise_or, torch.bitwise_xor))


@export("bitwise.bitwise_and")
def bitwise_and(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return `x & y` for integers, with broadcasting.

    >>> tf.bitwise.bitwise_and([5, 6], 3)
    tensor([1, 2], dtype=torch.int32)
    """
    return apply("bitwise_and", _and, x, y, INTEGER)


@export("bitwise.bitwise_or")
def bitwise_or(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return the bits set in either integer, with broadcasting.

    >>> tf.bitwise.bitwise_or([5, 6], 3)
    tensor([7, 7], dtype=torch.int32)
    """
    return apply("bitwise_or", _or, x, y, INTEGER)


@export("bitwise.bitwise_xor")
def bitwise_xor(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return `x ^ y` for integers, with broadcasting.

    >>> tf.bitwise.bitwise_xor([5, 6], 3)
    tensor([6, 5], dtype=torch.int32)
    """
    return apply("bitwise_xor", _xor, x, y, INTEGER)


@export("bitwise.invert")
def invert(x: TensorLike, name: str | None = None) -> Tensor:
    """Return `~x` for integers.

    >>> tf.bitwise.invert([0, 5])
    tensor([-1, -6], dtype=torch.int32)
    """
    x = operand("invert", x, INTEGER)
    return as_dtype_of(torch.bitwise_not(as_signed(x)), x)


@export("bitwise.left_shift")
def left_shift(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return `x << y`, with broadcasting. Unlike in torch, `y` is first clipped to `[0, bits - 1]`.

    >>> tf.bitwise.left_shift(1, [3, -1])
    tensor([8, 1], dtype=torch.int32)
    """
    return apply("left_shift", _left_shift, x, y, INTEGER)


@export("bitwise.right_shift")
def right_shift(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return `x >> y`, with broadcasting. Unlike in torch, `y` is first clipped to `[0, bits - 1]`.

    >>> tf.bitwise.right_shift(-8, [1, -1])
    tensor([-4, -8], dtype=torch.int32)
    """
    return apply("right_shift", _right_shift, x, y, INTEGER)
