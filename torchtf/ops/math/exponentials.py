"""Powers, roots, exponentials and logarithms, element by element.

Those that give floats refuse integers, which torch would promote.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from torchtf._core.convert import TensorLike
from torchtf._core.dtypes import FLOATING, INEXACT, NUMERIC, SIGNED
from torchtf._core.export import export
from torchtf._core.tracing import known
from torchtf.ops.math.arithmetic import float_square, multiply
from torchtf.ops.math.elementwise import HUGE, fused
from torchtf.ops.math.operands import apply, differentiated, operand, require

_POWERS = SIGNED | INEXACT

_sqrt = fused("sqrt", torch.sqrt, FLOATING, gradient=lambda grad, out: grad / (2 * out))
_rsqrt = fused("rsqrt", torch.rsqrt, gradient=lambda grad, out: -0.5 * grad * out**3)
_exp = fused("exp", torch.exp, FLOATING, gradient=torch.mul)
_expm1 = fused("expm1", torch.expm1, gradient=lambda grad, out: grad * (out + 1))
_log = fused("log", torch.log)
_log1p = fused("log1p", torch.log1p)
_sigmoid = fused("sigmoid", torch.sigmoid, least=HUGE, gradient=torch.ops.aten.sigmoid_backward.default)
_softplus = fused("softplus", lambda x: F.softplus(x, 1.0, 40.0))
# torch's logsigmoid wakes every thread even for a few elements.
_log_sigmoid = fused("log_sigmoid", lambda x: F.softplus(x, -1.0, 40.0))


@export("math.square")
def square(x: TensorLike, name: str | None = None) -> Tensor:
    """Return `x * x`.

    >>> tf.square([-2, 3])
    tensor([4, 9], dtype=torch.int32)
    """
    x = operand("square", x, NUMERIC)
    return float_square(x) if x.dtype in FLOATING else multiply(x, x)


def _integer_power(x: Tensor, y: Tensor) -> Tensor:
    result = torch.pow(x, y)
    if not known(result.numel() == 0):
        require(y >= 0, "pow: y must not be negative for integers; cast x to a float")
    return result


def _power_formula(x: Tensor, y: Tensor) -> Tensor:
    if x.dtype in SIGNED:
        return _integer_power(x, y)
    if x.dtype in FLOATING and differentiated(y):
        # The derivative by y holds log(x), which would be NaN for a negative base.
        y = torch.where(x > 0, y, y.detach())
    return torch.pow(x, y)


_power = fused("pow", _power_formula)


@export("math.pow")
def pow(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return `x ** y`, with broadcasting.

    Unlike `torch.pow`, a negative power of an integer raises, and `y` gets a gradient of 0, not NaN, where
    `x` is negative.

    >>> tf.pow([2, 3], 2)
    tensor([4, 9], dtype=torch.int32)
    """
    if isinstance(x, Tensor) and x.dtype in FLOATING and type(y) in (int, float):
        # torch multiplies or takes a root for these exponents, many times faster than a general power.
        if y == 2:
            return float_square(x)
        if y in (3, -1, -2):
            return torch.pow(x, y)  # type: ignore[arg-type]
        if y in (0.5, -0.5):
            # A power, unlike a root, treats -inf as inf and -0.0 as 0.0.
            return torch.pow(x.nan_to_num(math.nan, math.inf, math.inf).add_(0.0), y)  # type: ignore[arg-type]
    return apply("pow", _power, x, y, _POWERS)


@export("math.sqrt")
def sqrt(x: TensorLike, name: str | None = None) -> Tensor:
    """Return the square root. Unlike `torch.sqrt`, it refuses integers.

    >>> tf.math.sqrt([4.0, 9.0])
    tensor([2., 3.])
    """
    return _sqrt(operand("sqrt", x, INEXACT))


@export("math.rsqrt")
def rsqrt(x: TensorLike, name: str | None = None) -> Tensor:
    """Return `1 / sqrt(x)`.

    >>> tf.math.rsqrt([4.0, 16.0])
    tensor([0.5000, 0.2500])
    """
    return _rsqrt(operand("rsqrt", x, INEXACT))


@export("math.reciprocal")
def reciprocal(x: TensorLike, name: str | None = None) -> Tensor:
    """Return `1 / x`.

    >>> tf.math.reciprocal([2.0, 4.0])
    tensor([0.5000, 0.2500])
    """
    return torch.reciprocal(operand("reciprocal", x, INEXACT))


@export("math.exp")
def exp(x: TensorLike, name: str | None = None) -> Tensor:
    """Return e to the power `x`.

    >>> tf.math.exp([0.0, 1.0])
    tensor([1.0000, 2.7183])
    """
    return _exp(operand("exp", x, INEXACT))


@export("math.expm1")
def expm1(x: TensorLike, name: str | None = None) -> Tensor:
    """Return `exp(x) - 1`, accurately near 0.

    >>> tf.math.expm1([1e-10])
    tensor([1.0000e-10])
    """
    return _expm1(operand("expm1", x, INEXACT))


@export("math.log")
def log(x: TensorLike, name: str | None = None) -> Tensor:
    """Return the natural logarithm.

    >>> tf.math.log([1.0, 2.0])
    tensor([0.0000, 0.6931])
    """
    return _log(operand("log", x, INEXACT))


@export("math.log1p")
def log1p(x: TensorLike, name: str | None = None) -> Tensor:
    """Return `log(1 + x)`, accurately near 0.

    >>> tf.math.log1p([1e-10])
    tensor([1.0000e-10])
    """
    return _log1p(operand("log1p", x, INEXACT))


@export("math.sigmoid")
def sigmoid(x: TensorLike, name: str | None = None) -> Tensor:
    """Return `1 / (1 + exp(-x))`.

    >>> tf.math.sigmoid([0.0, 1.0])
    tensor([0.5000, 0.7311])
    """
    return _sigmoid(operand("sigmoid", x, INEXACT))


@export("math.log_sigmoid")
def log_sigmoid(x: TensorLike, name: str | None = None) -> Tensor:
    """Return `log(sigmoid(x))`, accurately for large `abs(x)`.

    >>> tf.math.log_sigmoid([0.0, -200.0])
    tensor([  -0.6931, -200.0000])
    """
    return _log_sigmoid(operand("log_sigmoid", x, FLOATING))


@export("math.softplus")
def softplus(features: TensorLike, name: str | None = None) -> Tensor:
    """Return `log(1 + exp(features))`, without overflow.

    torch's default turns linear at 20, which costs float64 half its digits; this turns where it is exact.

    >>> tf.math.softplus([0.0, 200.0])
    tensor([  0.6931, 200.0000])
    """
    return _softplus(operand("softplus", features, FLOATING, "features"))
