"""Weighted sums of pixels, with no temporary that holds every tap."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch._C import _are_functorch_transforms_active
from torch.compiler import is_compiling

from torchtf._native import define

# Shorter rows cost more to visit one by one than the image does to transpose twice.
_LONG_ROW = 16
_SMALL = 2**13


def _formula(table: Tensor, rows: Tensor, weights: Tensor) -> Tensor:
    return (F.embedding(rows, table) * weights.unsqueeze(2)).sum(1)


def _fused(table: Tensor, rows: Tensor, weights: Tensor) -> Tensor:
    if rows.numel() * table.shape[1] <= _SMALL:
        return _formula(table, rows, weights)
    return F.embedding_bag(rows, table.detach().contiguous(), mode="sum", per_sample_weights=weights.detach())


def _save(ctx: Any, inputs: tuple[Tensor, ...], output: Tensor) -> None:
    table, rows, weights = inputs
    ctx.shape = table.shape
    ctx.save_for_backward(table if ctx.needs_input_grad[2] else None, rows, weights)


def _backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    table, rows, weights = ctx.saved_tensors
    grad = grad.unsqueeze(1)
    by_table = by_weights = None
    if ctx.needs_input_grad[0]:
        shares = (grad * weights.unsqueeze(2)).flatten(0, 1)
        by_table = shares.new_zeros(ctx.shape).index_add_(0, rows.flatten(), shares)
    if ctx.needs_input_grad[2]:
        by_weights = (F.embedding(rows, table) * grad).sum(2)
    return by_table, None, by_weights


#: `table` is `[rows, length]`; `rows` and `weights` are `[results, taps]`. It gives `[results, length]`.
blend_rows = define(
    "blend_rows(Tensor table, Tensor rows, Tensor weights) -> Tensor",
    _formula,
    fallback=_fused,
    setup=_save,
    backward=_backward,
    inline=True,
)


def _is_large(x: Tensor) -> bool:
    """Whether passes over memory cost more than calls do. Never under a compiler, which fuses them."""
    return not is_compiling() and not _are_functorch_transforms_active() and x.numel() > _SMALL


def _transposed(matrix: Tensor) -> Tensor:
    # Shuffling channels that lie last is torch's one vectorized transposition.
    channels = matrix.reshape(1, 1, 1, -1).permute(0, 3, 1, 2)
    return torch.channel_shuffle(channels, matrix.shape[0]).reshape(matrix.shape[::-1])


def lerp_axis(x: Tensor, axis: int, pixels: Tensor, weights: Tensor) -> Tensor:
    """`blend_axis` for two taps. It leaves a flat area at exactly its level, so a cast does not lose one."""
    low, high = x.index_select(axis, pixels[:, 0]), x.index_select(axis, pixels[:, 1])
    return high.sub_(low).mul_(weights[:, 1].view((-1,) + (1,) * (3 - axis))).add_(low)


def blend_axis(x: Tensor, axis: int, pixels: Tensor, weights: Tensor) -> Tensor:
    """Replace axis 1 or 2 of a batch by the sums that `pixels` and `weights`, `[new, taps]`, describe."""
    if not (_is_large(x) or (_is_large(pixels) and x.numel())):
        read = x.index_select(axis, pixels.flatten()).unflatten(axis, pixels.shape)
        return (read * weights.view(pixels.shape + (1,) * (3 - axis))).sum(axis + 1)
    shape, new = x.shape, pixels.shape[0]
    outer, old, inner = math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])
    if outer == 1:
        y = blend_rows(x.reshape(old, inner), pixels, weights)
    elif inner >= _LONG_ROW or outer < _LONG_ROW:
        rows = torch.arange(0, outer * old, old, device=x.device).view(outer, 1, 1) + pixels
        y = blend_rows(x.reshape(outer * old, inner), rows.flatten(0, 1), weights.repeat(outer, 1))
    else:
        columns = _transposed(x.reshape(outer, old * inner)).view(old, inner * outer)
        y = _transposed(blend_rows(columns, pixels, weights).view(new * inner, outer))
    return y.view(*shape[:axis], new, *shape[axis + 1 :])
