"""Determinants and their logarithms."""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor

from torchtf._core.convert import TensorLike
from torchtf._core.export import export
from torchtf._core.tracing import readable
from torchtf._native import accelerate, define
from torchtf.ops.linalg.matrices import is_small, matrices
from torchtf.ops.linalg.spectra import singular_decomposition
from torchtf.ops.math.operands import differentiated


class LogMatrixDeterminant(NamedTuple):
    """The result of `tf.linalg.slogdet`."""

    sign: Tensor
    log_abs_determinant: Tensor


def _products_before(x: Tensor) -> Tensor:
    return torch.cat([torch.ones_like(x[..., :1]), x[..., :-1].cumprod(-1)], -1)


def _det_backward(ctx: Any, grad: Tensor) -> Tensor:
    a, value = ctx.saved_tensors
    if readable(value) and (value.abs() >= torch.finfo(value.dtype).tiny).all():
        return (grad * value.conj())[..., None, None] * torch.linalg.inv_ex(a).inverse.mH
    # The cofactors of a singular matrix, for which torch gives zeros.
    s, u, v = singular_decomposition(a, False)
    others = _products_before(s) * _products_before(s.flip(-1)).flip(-1)
    phase = torch.linalg.det(u).conj() * torch.linalg.det(v)
    return (grad * phase)[..., None, None] * ((u * others.unsqueeze(-2)) @ v.mH)


_determinant = define(
    "determinant(Tensor a) -> Tensor",
    torch.linalg.det,
    setup=lambda ctx, inputs, output: ctx.save_for_backward(inputs[0], output),
    backward=_det_backward,
)
_det = accelerate("small_det(Tensor a) -> Tensor", _determinant, is_small)


def _signed_logarithm(a: Tensor) -> tuple[Tensor, Tensor]:
    sign, size = torch.linalg.slogdet(a)
    if differentiated(a) and readable(a) and (singular := sign == 0).any():
        # TensorFlow's gradient is the pseudo-inverse, where torch's is not finite.
        chosen = singular[..., None, None]
        flat = torch.where(chosen, a, 0)
        slope = (torch.linalg.pinv(flat.detach()).mT * flat).sum((-2, -1)).real
        regular = torch.where(chosen, torch.eye(a.shape[-1], dtype=a.dtype, device=a.device), a)
        size = torch.where(singular, slope - math.inf, torch.linalg.slogdet(regular).logabsdet)
    return torch.where(size.isnan(), size, sign).detach(), size.to(sign.dtype)


_slogdet = accelerate("small_slogdet(Tensor a) -> (Tensor, Tensor)", _signed_logarithm, is_small)


@export("linalg.det")
def det(input: TensorLike, name: str | None = None) -> Tensor:
    """Return the determinant of each matrix: `[..., n, n]` gives `[...]`.

    Unlike that of `torch.linalg.det`, its gradient is right for a singular matrix too.

    >>> tf.linalg.det([[1.0, 2.0], [3.0, 4.0]])
    tensor(-2.)
    """
    return _det(matrices("linalg.det", "input", input, True))


@export("linalg.slogdet")
def slogdet(input: TensorLike, name: str | None = None) -> LogMatrixDeterminant:
    """Return the sign of each determinant and the logarithm of its size, both in the dtype of `input`.

    >>> tf.linalg.slogdet([[-1.0]])
    LogMatrixDeterminant(sign=tensor(-1.), log_abs_determinant=tensor(0.))
    """
    return LogMatrixDeterminant(*_slogdet(matrices("linalg.slogdet", "input", input, True)))


@export("linalg.logdet")
def logdet(matrix: TensorLike, name: str | None = None) -> Tensor:
    """Return the logarithm of the size of each determinant: `[..., n, n]` gives `[...]`.

    `torch.logdet` gives NaN for a negative determinant. The gradient at a singular matrix comes from its
    pseudo-inverse, except when compiled or off the CPU, where it is not finite.

    >>> tf.linalg.logdet([[-1.0]])
    tensor(0.)
    """
    return _slogdet(matrices("linalg.logdet", "matrix", matrix, True))[1]
