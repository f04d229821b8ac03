"""Circular and hyperbolic functions, element by element, of floats and complex numbers."""

import torch
from torch import Tensor

from torchtf._core.convert import TensorLike
from torchtf._core.dtypes import FLOATING, INEXACT
from torchtf._core.export import export
from torchtf.ops.math.derivatives import with_partials
from torchtf.ops.math.elementwise import fused
from torchtf.ops.math.operands import apply, narrowed, operand, widened


def _turn(change: Tensor, along: Tensor, across: Tensor) -> Tensor:
    """Return the change in a point's angle for a step along one axis."""
    radius = torch.hypot(widened(along), widened(across))
    return narrowed(change * (across / radius / radius), along)


_sin = fused("sin", torch.sin)
_cos = fused("cos", torch.cos)
_tan = fused("tan", torch.tan, gradient=lambda grad, out: grad * (1 + out.square()))
_asin = fused("asin", torch.asin)
_acos = fused("acos", torch.acos)
_atan = fused("atan", torch.atan)
_atan2 = fused("atan2", with_partials("atan2", torch.atan2, _turn, lambda change, y, x: _turn(-change, x, y)))
_sinh = fused("sinh", torch.sinh)
_cosh = fused("cosh", torch.cosh)
_tanh = fused("tanh", torch.tanh, FLOATING, gradient=torch.ops.aten.tanh_backward.default)
_asinh = fused("asinh", torch.asinh)
_acosh = fused("acosh", torch.acosh)
_atanh = fused("atanh", torch.atanh)


@export("math.sin")
def sin(x: TensorLike, name: str | None = None) -> Tensor:
    """Return the sine of angles in radians.

    >>> tf.math.sin([0.0, 1.0])
    tensor([0.0000, 0.8415])
    """
    return _sin(operand("sin", x, INEXACT))


@export("math.cos")
def cos(x: TensorLike, name: str | None = None) -> Tensor:
    """Return the cosine of angles in radians.

    >>> tf.math.cos([0.0, 1.0])
    tensor([1.0000, 0.5403])
    """
    return _cos(operand("cos", x, INEXACT))


@export("math.tan")
def tan(x: TensorLike, name: str | None = None) -> Tensor:
    """Return the tangent of angles in radians.

    >>> tf.math.tan([0.0, 1.0])
    tensor([0.0000, 1.5574])
    """
    return _tan(operand("tan", x, INEXACT))


@export("math.asin")
def asin(x: TensorLike, name: str | None = None) -> Tensor:
    """Return the inverse sine, in `[-pi/2, pi/2]`.

    >>> tf.math.asin([0.0, 1.0])
    tensor([0.0000, 1.5708])
    """
    return _asin(operand("asin", x, INEXACT))


@export("math.acos")
def acos(x: TensorLike, name: str | None = None) -> Tensor:
    """Return the inverse cosine, in `[0, pi]`.

    >>> tf.math.acos([0.0, 1.0])
    tensor([1.5708, 0.0000])
    """
    return _acos(operand("acos", x, INEXACT))


@export("math.atan")
def atan(x: TensorLike, name: str | None = None) -> Tensor:
    """Return the inverse tangent, in `[-pi/2, pi/2]`.

    >>> tf.math.atan([0.0, 1.0])
    tensor([0.0000, 0.7854])
    """
    return _atan(operand("atan", x, INEXACT))


@export("math.atan2")
def atan2(y: TensorLike, x: TensorLike, name: str | None = None) -> Tensor:
    """Return the angle of the point `(x, y)`, in `[-pi, pi]`, with broadcasting.

    At the origin the gradient is NaN, where that of `torch.atan2` is 0.

    >>> tf.math.atan2([1.0, -1.0], -1.0)
    tensor([ 2.3562, -2.3562])
    """
    return apply("atan2", _atan2, y, x, FLOATING, ("y", "x"))


@export("math.sinh")
def sinh(x: TensorLike, name: str | None = None) -> Tensor:
    """Return the hyperbolic sine.

    >>> tf.math.sinh([0.0, 1.0])
    tensor([0.0000, 1.1752])
    """
    return _sinh(operand("sinh", x, INEXACT))


@export("math.cosh")
def cosh(x: TensorLike, name: str | None = None) -> Tensor:
    """Return the hyperbolic cosine.

    >>> tf.math.cosh([0.0, 1.0])
    tensor([1.0000, 1.5431])
    """
    return _cosh(operand("cosh", x, INEXACT))


@export("math.tanh")
def tanh(x: TensorLike, name: str | None = None) -> Tensor:
    """Return the hyperbolic tangent.

    >>> tf.math.tanh([0.0, 1.0])
    tensor([0.0000, 0.7616])
    """
    return _tanh(operand("tanh", x, INEXACT))


@export("math.asinh")
def asinh(x: TensorLike, name: str | None = None) -> Tensor:
    """Return the inverse hyperbolic sine.

    >>> tf.math.asinh([0.0, 1.0])
    tensor([0.0000, 0.8814])
    """
    return _asinh(operand("asinh", x, INEXACT))


@export("math.acosh")
def acosh(x: TensorLike, name: str | None = None) -> Tensor:
    """Return the inverse hyperbolic cosine, which is NaN for real `x` below 1.

    >>> tf.math.acosh([1.0, 2.0])
    tensor([0.0000, 1.3170])
    """
    return _acosh(operand("acosh", x, INEXACT))


@export("math.atanh")
def atanh(x: TensorLike, name: str | None = None) -> Tensor:
    """Return the inverse hyperbolic tangent, which is NaN for real `x` outside `[-1, 1]`.

    >>> tf.math.atanh([0.0, 0.5])
    tensor([0.0000, 0.5493])
    """
    return _atanh(operand("atanh", x, INEXACT))
