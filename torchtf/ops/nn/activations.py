"""Activation functions."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from torchtf._core.convert import TensorLike, to_tensor
from torchtf._core.dtypes import FLOATING, INEXACT, INTEGER, REAL, SIGNED_TWIN, UNSIGNED
from torchtf._core.export import export
from torchtf.ops.math.casts import cast
from torchtf.ops.math.elementwise import HUGE, fused
from torchtf.ops.math.extrema import minimum
from torchtf.ops.math.operands import apply, differentiated, narrowed, operand, widened

_SELU_SCALE = 1.0507009873554805


def round_to_float32(value: float) -> float:
    """Return the nearest float32, in calls that torch can trace."""
    fraction, exponent = math.frexp(value)
    return math.ldexp(round(fraction * 2**24), exponent - 24)


# TensorFlow keeps these in float32, also for float64 inputs.
_ROOT_OF_HALF, _CUBIC = round_to_float32(math.sqrt(0.5)), round_to_float32(0.044715)


def _selu_formula(x: Tensor) -> Tensor:
    return torch.where(x == 0, x * _SELU_SCALE, torch.selu(x)) if differentiated(x) else torch.selu(x)


def _gelu_formula(x: Tensor) -> Tensor:
    # On the CPU, torch's own gives NaN for infinity, and 0 in the negative tail. In float64 it lacks
    # TensorFlow's rounded constant.
    if not (x.is_cpu or x.dtype is torch.float64):
        return F.gelu(x)
    wide = widened(x)
    twice = torch.erfc(wide * -_ROOT_OF_HALF)
    return narrowed(0.5 * twice * wide if differentiated(x) else twice.mul_(0.5).mul_(wide), x)


_elu = fused("elu", F.elu, FLOATING)
_selu = fused("selu", _selu_formula, least=0)
_softsign = fused("softsign", lambda x: x / x.abs().add_(1), FLOATING, 0)
_silu = fused("silu", F.silu, least=HUGE)
_gelu = fused("gelu", _gelu_formula, least=0)
_gelu_float64 = fused("gelu_float64", _gelu_formula, {torch.float64}, 0, gradient=False)
_gelu_tanh = fused("gelu_tanh", lambda x: F.gelu(x, approximate="tanh"))


@export("nn.relu")
def relu(features: TensorLike, name: str | None = None) -> Tensor:
    """Return `max(features, 0)`, for any real dtype.

    >>> tf.nn.relu([-1.0, 2.0])
    tensor([0., 2.])
    """
    x = operand("relu", features, REAL, "features")
    return x.clone() if x.dtype in UNSIGNED else torch.relu(x)


@export("nn.relu6")
def relu6(features: TensorLike, name: str | None = None) -> Tensor:
    """Return `min(max(features, 0), 6)`, for any real dtype.

    >>> tf.nn.relu6([-1.0, 2.0, 7.0])
    tensor([0., 2., 6.])
    """
    x = operand("relu6", features, REAL, "features")
    return minimum(x, 6) if x.dtype in SIGNED_TWIN else F.relu6(x)


@export("nn.leaky_relu")
def leaky_relu(features: TensorLike, alpha: float = 0.2, name: str | None = None) -> Tensor:
    """Return `features`, times `alpha` where it is not positive. Integers become float32.

    The default slope is 0.2, where torch's is 0.01.

    >>> tf.nn.leaky_relu([-1, 2])
    tensor([-0.2000,  2.0000])
    """
    x = operand("leaky_relu", features, REAL, "features")
    if isinstance(alpha, (Tensor, str, list, tuple)):
        raise TypeError(f"leaky_relu: alpha must be a number, not {alpha!r}")
    if x.dtype is torch.float64:
        # TensorFlow keeps the slope in float32.
        return F.leaky_relu(x, round_to_float32(alpha))
    return F.leaky_relu(x.float() if x.dtype in INTEGER else x, float(alpha))


@export("nn.elu")
def elu(features: TensorLike, name: str | None = None) -> Tensor:
    """Return `exp(features) - 1` where `features` is negative, and `features` elsewhere.

    >>> tf.nn.elu([-1.0, 2.0])
    tensor([-0.6321,  2.0000])
    """
    return _elu(operand("elu", features, FLOATING, "features"))


@export("nn.selu")
def selu(features: TensorLike, name: str | None = None) -> Tensor:
    """Return the scaled `elu` of self-normalizing networks. At 0 the slope is 1.05, where torch's is 1.76.

    >>> tf.nn.selu([-1.0, 2.0])
    tensor([-1.1113,  2.1014])
    """
    return _selu(operand("selu", features, FLOATING, "features"))


@export("nn.softsign")
def softsign(features: TensorLike, name: str | None = None) -> Tensor:
    """Return `features / (abs(features) + 1)`.

    >>> tf.nn.softsign([-1.0, 3.0])
    tensor([-0.5000,  0.7500])
    """
    return _softsign(operand("softsign", features, FLOATING, "features"))


@export("nn.gelu")
def gelu(features: TensorLike, approximate: bool = False, name: str | None = None) -> Tensor:
    """Return `features` times its normal distribution function, or the tanh form if `approximate`.

    >>> tf.nn.gelu([-1.0, 1.0])
    tensor([-0.1587,  0.8413])
    """
    x = operand("gelu", features, FLOATING, "features")
    if x.dtype is not torch.float64:
        return _gelu_tanh(x) if approximate else _gelu(x)
    if not approximate:
        return _gelu_float64(x)
    return 0.5 * x * (1 + torch.tanh(math.sqrt(2 / math.pi) * (x + _CUBIC * x**3)))


@export("nn.silu")
def silu(features: TensorLike, beta: TensorLike = 1.0) -> Tensor:
    """Return `features * sigmoid(beta * features)`. `beta` may be trained.

    >>> tf.nn.swish([-1.0, 1.0], beta=2.0)
    tensor([-0.1192,  0.8808])
    """
    x = operand("silu", features, INEXACT, "features")
    if type(beta) is float and beta == 1 and x.dtype in FLOATING:
        return _silu(x)
    slope = cast(to_tensor("silu", "beta", beta, device=x.device), x.dtype)
    return x * apply("silu", torch.mul, x, slope, INEXACT, ("features", "beta")).sigmoid_()
