"""Signs, rounding and tests for special values, element by element."""

import torch
from torch import Tensor

from torchtf._core.convert import TensorLike, snapshot
from torchtf._core.dtypes import FLOATING, INEXACT, REAL, SIGNED
from torchtf._core.export import export
from torchtf.ops.math.elementwise import fused
from torchtf.ops.math.operands import operand

_HAS_SIGN = SIGNED | INEXACT

_abs = fused("abs", torch.abs, FLOATING)
_sign = fused("sign", lambda x: x.detach().clamp(0, 0).add_(x.sign()), FLOATING, 0, gradient=False)
_is_nan = fused("is_nan", torch.isnan, FLOATING)
_is_inf = fused("is_inf", torch.isinf, FLOATING, 0)
# The difference is 0 or NaN. On the CPU this is vectorized, and torch.isfinite is not.
_is_finite = fused("is_finite", lambda x: (x.detach() - x.detach()).bool().logical_not_(), FLOATING, 0)


@export("math.abs")
def abs(x: TensorLike, name: str | None = None) -> Tensor:
    """Return the magnitude of each element, which is real for a complex `x`.

    >>> tf.math.abs([-2, 3])
    tensor([2, 3], dtype=torch.int32)
    """
    x = operand("abs", x, _HAS_SIGN)
    # Only the gradient gains from the kernel.
    return _abs(x) if x.requires_grad else torch.abs(x)


@export("math.negative")
def negative(x: TensorLike, name: str | None = None) -> Tensor:
    """Return `-x`.

    >>> tf.math.negative([-2, 3])
    tensor([ 2, -3], dtype=torch.int32)
    """
    return torch.neg(operand("negative", x, _HAS_SIGN))


@export("math.sign")
def sign(x: TensorLike, name: str | None = None) -> Tensor:
    """Return -1, 0 or 1 for each element, or `x / abs(x)` for a complex one.

    Unlike `torch.sign`, NaN stays NaN.

    >>> tf.sign([-2.0, 0.0, float("nan")])
    tensor([-1.,  0., nan])
    """
    x = operand("sign", x, _HAS_SIGN)
    return _sign(x) if x.dtype in FLOATING else torch.sgn(x)


@export("math.floor")
def floor(x: TensorLike, name: str | None = None) -> Tensor:
    """Round down. The result has no gradient, where `torch.floor` has one of zero.

    >>> tf.math.floor([-1.5, 1.5])
    tensor([-2.,  1.])
    """
    return torch.floor(operand("floor", x, FLOATING).detach())


@export("math.ceil")
def ceil(x: TensorLike, name: str | None = None) -> Tensor:
    """Round up. The result has no gradient, where `torch.ceil` has one of zero.

    >>> tf.math.ceil([-1.5, 1.5])
    tensor([-1.,  2.])
    """
    return torch.ceil(operand("ceil", x, FLOATING).detach())


@export("math.rint")
def rint(x: TensorLike, name: str | None = None) -> Tensor:
    """Round floats to the nearest whole number, halves to the even one. The result has no gradient.

    >>> tf.math.rint([0.5, 1.5, 2.5])
    tensor([0., 2., 2.])
    """
    return torch.round(operand("rint", x, FLOATING).detach())


@export("math.round")
def round(x: TensorLike, name: str | None = None) -> Tensor:
    """Round as `tf.math.rint` does. Integers come back unchanged.

    >>> tf.math.round([0.5, 1.5, 2.5])
    tensor([0., 2., 2.])
    """
    x = operand("round", x, REAL)
    return torch.round(x.detach()) if x.dtype in FLOATING else snapshot(x, x)


@export("math.is_nan")
def is_nan(x: TensorLike, name: str | None = None) -> Tensor:
    """Return which elements of a floating `x` are NaN.

    >>> tf.math.is_nan([1.0, float("nan")])
    tensor([False,  True])
    """
    return _is_nan(operand("is_nan", x, FLOATING))


@export("math.is_inf")
def is_inf(x: TensorLike, name: str | None = None) -> Tensor:
    """Return which elements of a floating `x` are infinite.

    >>> tf.math.is_inf([1.0, -float("inf")])
    tensor([False,  True])
    """
    return _is_inf(operand("is_inf", x, FLOATING))


@export("math.is_finite")
def is_finite(x: TensorLike, name: str | None = None) -> Tensor:
    """Return which elements of a floating `x` are neither infinite nor NaN.

    >>> tf.math.is_finite([1.0, float("inf")])
    tensor([ True, False])
    """
    return _is_finite(operand("is_finite", x, FLOATING))
