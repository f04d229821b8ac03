"""Building complex numbers and taking them apart."""

import math

import torch
from torch import Tensor

from torchtf._core.convert import TensorLike, snapshot
from torchtf._core.dtypes import ALL, COMPLEX, INEXACT, NUMERIC
from torchtf._core.export import export
from torchtf._core.tracing import readable
from torchtf.ops.math.elementwise import LARGE
from torchtf.ops.math.operands import WIDE_FLOATS, apply, differentiated, operand
from torchtf.ops.math.trigonometry import atan2


@export("dtypes.complex")
def complex(real: TensorLike, imag: TensorLike, name: str | None = None) -> Tensor:
    """Return `real + 1j * imag` from float32 or float64 parts. Unlike in torch, numbers will do for either.

    >>> tf.dtypes.complex([1.0, 2.0], 3.0)
    tensor([1.+3.j, 2.+3.j])
    """
    return apply("complex", torch.complex, real, imag, WIDE_FLOATS, ("real", "imag"))


@export("math.real")
def real(input: TensorLike, name: str | None = None) -> Tensor:
    """Return the real part, which is `input` itself unless that is complex.

    >>> tf.math.real([1 + 2j])
    tensor([1.], dtype=torch.float64)
    """
    x = operand("real", input, NUMERIC, "input")
    return snapshot(x, torch.real(x))


@export("math.imag")
def imag(input: TensorLike, name: str | None = None) -> Tensor:
    """Return the imaginary part. A real `input` gives zeros, where `torch.imag` raises.

    >>> tf.math.imag([1 + 2j])
    tensor([2.], dtype=torch.float64)
    """
    x = operand("imag", input, ALL, "input")
    return snapshot(x, x.imag.resolve_neg()) if x.dtype in COMPLEX else torch.zeros_like(x)


@export("math.conj")
def conj(x: TensorLike, name: str | None = None) -> Tensor:
    """Return the complex conjugate. Unlike `torch.conj`, it computes the values instead of setting a flag.

    >>> tf.math.conj([1 + 2j])
    tensor([1.-2.j], dtype=torch.complex128)
    """
    x = operand("conj", x, NUMERIC)
    if x.dtype not in COMPLEX:
        return snapshot(x, x)
    # vmap has no rule for the quicker call.
    return torch.conj_physical(x) if readable(x) else x.conj().clone()


@export("math.angle")
def angle(input: TensorLike, name: str | None = None) -> Tensor:
    """Return the argument of each element in radians: for real ones, pi if negative and else 0.

    >>> tf.math.angle([1j, -1])
    tensor([1.5708, 3.1416], dtype=torch.float64)
    """
    x = operand("angle", input, INEXACT, "input")
    if x.dtype not in COMPLEX:
        return torch.zeros_like(x).masked_fill_(x < 0, math.pi)
    quicker = x.dtype is torch.complex64 and readable(x) and x.numel() >= LARGE
    return atan2(x.imag, x.real) if quicker or differentiated(x) else torch.angle(x)
