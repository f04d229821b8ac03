"""Error, gamma and Bessel functions, element by element."""

import math

import torch
from torch import Tensor

from torchtf._core.convert import TensorLike
from torchtf._core.dtypes import FLOATING
from torchtf._core.export import export
from torchtf.ops.math.derivatives import with_partials
from torchtf.ops.math.elementwise import fused
from torchtf.ops.math.operands import narrowed, operand, widened


def _trigamma(x: Tensor) -> Tensor:
    """Return the derivative of digamma to all digits of float64. torch's own has nine."""
    left = x <= 0
    series = torch.special.zeta(2.0, torch.where(left, 1 - x, x))
    sine = torch.sin(math.pi * torch.where(left, x - x.round(), 0.5))
    return torch.where(left, (math.pi / sine).square() - series, series)


_full_digamma = with_partials("digamma", torch.digamma, lambda change, x: change * _trigamma(x))


def _digamma_formula(x: Tensor) -> Tensor:
    # Adding zero clears the sign of -0.0, where torch would give +inf.
    return (_full_digamma if x.dtype is torch.float64 else torch.digamma)(x + 0.0)


_erf = fused("erf", torch.erf)
_erfc = fused("erfc", torch.erfc)
_erfinv = fused("erfinv", torch.erfinv)
_ndtri = fused("ndtri", lambda x: narrowed(torch.special.ndtri(widened(x)), x))
_digamma = fused("digamma", _digamma_formula, least=0)
_lgamma = fused("lgamma", torch.lgamma)
_i0 = fused("bessel_i0", torch.special.i0, least=64)
_i0e = fused("bessel_i0e", torch.special.i0e, least=64)
_i1 = fused("bessel_i1", lambda x: narrowed(torch.special.i1(widened(x)), x), least=64)
_i1e = fused("bessel_i1e", lambda x: narrowed(torch.special.i1e(widened(x)), x))


@export("math.erf")
def erf(x: TensorLike, name: str | None = None) -> Tensor:
    """Return the error function.

    >>> tf.math.erf([0.0, 1.0])
    tensor([0.0000, 0.8427])
    """
    return _erf(operand("erf", x, FLOATING))


@export("math.erfc")
def erfc(x: TensorLike, name: str | None = None) -> Tensor:
    """Return `1 - erf(x)`, accurately for large `x`.

    >>> tf.math.erfc([0.0, 1.0])
    tensor([1.0000, 0.1573])
    """
    return _erfc(operand("erfc", x, FLOATING))


@export("math.erfinv")
def erfinv(x: TensorLike, name: str | None = None) -> Tensor:
    """Return the inverse of the error function on `[-1, 1]`.

    >>> tf.math.erfinv([0.0, 0.5])
    tensor([0.0000, 0.4769])
    """
    return _erfinv(operand("erfinv", x, FLOATING))


@export("math.ndtri")
def ndtri(x: TensorLike, name: str | None = None) -> Tensor:
    """Return the quantile of the standard normal distribution at probability `x`.

    >>> tf.math.ndtri([0.5, 0.975])
    tensor([0.0000, 1.9600])
    """
    return _ndtri(operand("ndtri", x, FLOATING))


@export("math.lgamma")
def lgamma(x: TensorLike, name: str | None = None) -> Tensor:
    """Return `log(abs(gamma(x)))`.

    >>> tf.math.lgamma([1.0, 4.0])
    tensor([0.0000, 1.7918])
    """
    return _lgamma(operand("lgamma", x, FLOATING))


@export("math.digamma")
def digamma(x: TensorLike, name: str | None = None) -> Tensor:
    """Return the derivative of `lgamma`.

    >>> tf.math.digamma([1.0, 4.0])
    tensor([-0.5772,  1.2561])
    """
    return _digamma(operand("digamma", x, FLOATING))


@export("math.bessel_i0")
def bessel_i0(x: TensorLike, name: str | None = None) -> Tensor:
    """Return the modified Bessel function of order 0.

    >>> tf.math.bessel_i0([0.0, 1.0])
    tensor([1.0000, 1.2661])
    """
    return _i0(operand("bessel_i0", x, FLOATING))


@export("math.bessel_i0e")
def bessel_i0e(x: TensorLike, name: str | None = None) -> Tensor:
    """Return `bessel_i0(x) * exp(-abs(x))`, without overflow.

    >>> tf.math.bessel_i0e([0.0, 1.0])
    tensor([1.0000, 0.4658])
    """
    return _i0e(operand("bessel_i0e", x, FLOATING))


@export("math.bessel_i1")
def bessel_i1(x: TensorLike, name: str | None = None) -> Tensor:
    """Return the modified Bessel function of order 1.

    >>> tf.math.bessel_i1([0.0, 1.0])
    tensor([0.0000, 0.5652])
    """
    return _i1(operand("bessel_i1", x, FLOATING))


@export("math.bessel_i1e")
def bessel_i1e(x: TensorLike, name: str | None = None) -> Tensor:
    """Return `bessel_i1(x) * exp(-abs(x))`, without overflow.

    >>> tf.math.bessel_i1e([0.0, 1.0])
    tensor([0.0000, 0.2079])
    """
    return _i1e(operand("bessel_i1e", x, FLOATING))
