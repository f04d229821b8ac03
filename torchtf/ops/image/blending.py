"""Weighted sums of pixels, with no temporary that holds every tap."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from torchtf._native import define

# Shorter rows cost more to visit one by one than the image does to transpose twice.
_LONG_ROW = 16


def _formula(table: Tensor, rows: Tensor, weights: Tensor) -> Tensor:
    return (F.embedding(rows, table) * weights.unsqueeze(2)).sum(1)


def _fused(table: Tensor, rows: Tensor, weights: Tensor) -> Tensor:
    if not table.numel() or not rows.numel():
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


def blend_axis(x: Tensor, axis: int, pixels: Tensor, weights: Tensor) -> Tensor:
    """Replace an axis of `x` by the sums that `pixels` and `weights`, both `[new, taps]`, describe."""
    shape, new = x.shape, pixels.shape[0]
    outer, old, inner = math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])
    if outer == 1:
        y = blend_rows(x.reshape(old, inner), pixels, weights)
    elif inner >= _LONG_ROW or outer < _LONG_ROW:
        starts = torch.arange(outer, device=x.device).view(outer, 1, 1) * old
        y = blend_rows(
            x.reshape(outer * old, inner), (starts + pixels).flatten(0, 1), weights.repeat(outer, 1)
        )
    else:
        columns = x.reshape(outer, old * inner).t().contiguous().view(old, inner * outer)
        y = blend_rows(columns, pixels, weights).view(new * inner, outer).t().contiguous()
    return y.view(*shape[:axis], new, *shape[axis + 1 :])
