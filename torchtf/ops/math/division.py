"""Quotients and remainders. Operands broadcast and share one dtype."""

import torch
from torch import Tensor

from torchtf._core.convert import TensorLike
from torchtf._core.dtypes import (
    FLOATING,
    INDEX,
    INEXACT,
    INTEGER,
    NUMERIC,
    REAL,
    SIGNED,
    SIGNED_TWIN,
    as_dtype_of,
    as_signed,
)
from torchtf._core.export import export
from torchtf._core.tracing import known, readable
from torchtf.ops.math import unsigned
from torchtf.ops.math.elementwise import fused
from torchtf.ops.math.operands import Kernel, apply, require

_QUOTIENT_DTYPE = {dtype: torch.float32 if dtype.itemsize <= 2 else torch.float64 for dtype in INTEGER}
_TRUNCATABLE = INDEX | FLOATING


def as_quotient(x: Tensor) -> Tensor:
    """Return integers in the float dtype of their true quotients, and other tensors as they are."""
    return x.to(_QUOTIENT_DTYPE[x.dtype]) if x.dtype in INTEGER else x


def _true_divide(x: Tensor, y: Tensor) -> Tensor:
    return torch.div(as_quotient(x), as_quotient(y)) if x.dtype in INTEGER else torch.div(x, y)


def _integer_divide(op: str, rounding: str, remainder: bool, x: Tensor, y: Tensor) -> Tensor:
    """Return the quotient or the remainder. Division by 0, and of the least integer by -1, would trap."""
    if (
        x.dtype not in SIGNED_TWIN
        and readable(y)
        and (not y.numel() or (y.min() if y.dim() else y).item() > 0)
    ):
        if remainder:
            return torch.remainder(x, y) if rounding == "floor" else torch.fmod(x, y)
        return torch.div(x, y, rounding_mode=rounding)
    bits = as_signed(y)
    if not known(x.numel() == 0):
        require(bits != 0, f"{op}: y holds a zero, and integer division by zero is undefined")
    bits = bits.masked_fill(bits == 0, 1)
    if x.dtype in SIGNED:
        flip = bits == -1
        result = torch.where(flip, -x, torch.div(x, bits.masked_fill(flip, 1), rounding_mode=rounding))
    else:
        result = as_signed(unsigned.quotient(x, as_dtype_of(bits, y)))
    return as_dtype_of(as_signed(x) - result * bits if remainder else result, x)


def _integer_kernel(op: str, rounding: str, remainder: bool) -> Kernel:
    return fused(op, lambda x, y: _integer_divide(op, rounding, remainder, x, y), INDEX, 0)


_floordiv, _floormod = _integer_kernel("floordiv", "floor", False), _integer_kernel("floormod", "floor", True)
_truncatediv = _integer_kernel("truncatediv", "trunc", False)
_truncatemod = _integer_kernel("truncatemod", "trunc", True)
_float_floormod = fused("float_floormod", torch.remainder, gradient=False)
_float_truncatemod = fused("float_truncatemod", torch.fmod, gradient=False)


def _floor_divide(x: Tensor, y: Tensor) -> Tensor:
    return _floordiv(x, y) if x.dtype in INTEGER else torch.div(x.detach(), y.detach()).floor_()


def _truncate_divide(x: Tensor, y: Tensor) -> Tensor:
    return _truncatediv(x, y) if x.dtype in INTEGER else torch.div(x.detach(), y.detach()).trunc_()


def _floor_modulo(x: Tensor, y: Tensor) -> Tensor:
    return _floormod(x, y) if x.dtype in INTEGER else _float_floormod(x, y)


def _truncate_modulo(x: Tensor, y: Tensor) -> Tensor:
    return _truncatemod(x, y) if x.dtype in INTEGER else _float_truncatemod(x, y)


def _classic_divide(x: Tensor, y: Tensor) -> Tensor:
    return _integer_divide("div", "floor", False, x, y) if x.dtype in INTEGER else torch.div(x, y)


@export("math.divide")
def divide(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return `x / y`, with broadcasting.

    Integers of 32 or 64 bits give float64, where `torch.divide` gives float32. Narrower ones give float32.

    >>> tf.math.divide([1, 3], 2)
    tensor([0.5000, 1.5000], dtype=torch.float64)
    """
    return apply("divide", _true_divide, x, y, NUMERIC)


@export("math.truediv")
def truediv(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return `x / y`, as `tf.divide` does.

    >>> tf.math.truediv([1, 3], 2)
    tensor([0.5000, 1.5000], dtype=torch.float64)
    """
    return apply("truediv", _true_divide, x, y, NUMERIC)


@export("realdiv")
def realdiv(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return `x / y` for floats and complex numbers, with broadcasting.

    >>> tf.realdiv([1.0, 3.0], 2)
    tensor([0.5000, 1.5000])
    """
    return apply("realdiv", torch.div, x, y, INEXACT)


@export("compat.v1.div")
def div(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Divide as Python 2 did: `tf.math.floordiv` for integers, else `tf.divide`.

    >>> tf.compat.v1.div([7, -7], 2)
    tensor([ 3, -4], dtype=torch.int32)
    """
    return apply("div", _classic_divide, x, y, NUMERIC)


@export("math.floordiv")
def floordiv(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return `floor(x / y)` in the operands' dtype, with no gradient. Integer division by zero raises.

    A float quotient is rounded before the floor, so 1.0 by 0.1 gives 10 where `torch.floor_divide` gives 9.

    >>> tf.math.floordiv([7, -7], 2)
    tensor([ 3, -4], dtype=torch.int32)
    """
    return apply("floordiv", _floor_divide, x, y, REAL)


@export("truncatediv")
def truncatediv(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return `x / y` rounded towards zero, in the operands' dtype, with no gradient.

    >>> tf.truncatediv([7, -7], 2)
    tensor([ 3, -3], dtype=torch.int32)
    """
    return apply("truncatediv", _truncate_divide, x, y, REAL)


@export("math.floormod")
def floormod(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return the remainder that has the sign of `y`, as Python's `%` does.

    >>> tf.math.floormod([7, -7], 3)
    tensor([1, 2], dtype=torch.int32)
    """
    return apply("floormod", _floor_modulo, x, y, REAL)


@export("truncatemod")
def truncatemod(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return the remainder that has the sign of `x`, as C's `%` does.

    >>> tf.truncatemod([7, -7], 3)
    tensor([ 1, -1], dtype=torch.int32)
    """
    return apply("truncatemod", _truncate_modulo, x, y, _TRUNCATABLE)
