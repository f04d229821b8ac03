"""The singular value and Hermitian decompositions, with gradients that stay finite at repeated values.

torch divides by the gaps between values, so its gradient for an identity or a rotation is NaN.
"""

from typing import Any

import torch
from torch import Tensor

from torchtf._native import define
from torchtf.ops.linalg.matrices import has_small_sides, on_finite


def _reciprocal(x: Tensor) -> Tensor:
    zero = x == 0
    return torch.where(zero, 0, torch.where(zero, 1, x).reciprocal())


def _inverse_gaps(values: Tensor) -> Tensor:
    return _reciprocal(values.unsqueeze(-2) - values.unsqueeze(-1))


def _save_outputs(ctx: Any, inputs: Any, output: tuple[Tensor, ...]) -> None:
    ctx.save_for_backward(*output)


def _svd(a: Tensor, full: bool) -> tuple[Tensor, ...]:
    u, s, vh = on_finite(lambda x: tuple(torch.linalg.svd(x, full)), a)
    return s, u, vh.mH.resolve_conj()


def _outside_span(basis: Tensor, gradient: Tensor, count: int) -> Tensor:
    """Return the part of a gradient that turns the first `count` vectors of `basis` out of their span."""
    first, leading = basis[..., :count], gradient[..., :count]
    return leading - first @ (first.mH @ leading) - basis[..., count:] @ (gradient[..., count:].mH @ first)


def _svd_backward(ctx: Any, grad_s: Tensor, grad_u: Tensor, grad_v: Tensor) -> tuple[Tensor, None]:
    s, all_u, all_v = ctx.saved_tensors
    count = s.shape[-1]
    u, v = all_u[..., :count], all_v[..., :count]
    left, right = u.mH @ grad_u[..., :count], v.mH @ grad_v[..., :count]
    left, right = left - left.mH, right - right.mH
    row, column, inverse = s.unsqueeze(-2), s.unsqueeze(-1), _reciprocal(s)
    core = (left * row + column * right) * _inverse_gaps(s) * _reciprocal(row + column)
    # For complex numbers, the relative phase of each pair of vectors.
    phases = (left - right).diagonal(0, -2, -1) * inverse / 4
    result = u @ (core + torch.diag_embed(grad_s + phases)) @ v.mH
    if u.shape[-2] > count:
        result = result + (_outside_span(all_u, grad_u, count) * inverse.unsqueeze(-2)) @ v.mH
    if v.shape[-2] > count:
        result = result + (u * inverse.unsqueeze(-2)) @ _outside_span(all_v, grad_v, count).mH
    return result, None


singular_decomposition = define(
    "singular_decomposition(Tensor a, bool full) -> (Tensor, Tensor, Tensor)",
    _svd,
    accepts=has_small_sides,
    setup=_save_outputs,
    backward=_svd_backward,
)


def from_lower(a: Tensor) -> Tensor:
    """Return the Hermitian matrix whose lower triangle is that of `a`."""
    return a.tril() + a.tril(-1).mH


def _eigh_backward(ctx: Any, grad_values: Tensor, grad_vectors: Tensor) -> Tensor:
    values, vectors = ctx.saved_tensors
    turn = vectors.mH @ grad_vectors
    core = (turn - turn.mH) * _inverse_gaps(values) / 2 + torch.diag_embed(grad_values)
    whole = vectors @ core @ vectors.mH
    return whole.tril() + whole.tril(-1)


hermitian_decomposition = define(
    "hermitian_decomposition(Tensor a) -> (Tensor, Tensor)",
    lambda a: tuple(torch.linalg.eigh(from_lower(a))),
    fallback=lambda a: tuple(torch.linalg.eigh(a)),
    accepts=has_small_sides,
    setup=_save_outputs,
    backward=_eigh_backward,
)
