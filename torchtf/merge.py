"""ND4J's merges: elementwise reductions over a list of tensors, with no stacked temporary."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from torchtf._native import define

_KERNEL_DTYPES = {torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.int32, torch.int64}
_RUN = 16


def _has_kernel(inputs: Sequence[Tensor]) -> bool:
    return inputs[0].dtype in _KERNEL_DTYPES


def _scaled_sum(inputs: Sequence[Tensor], scale: float, add: Callable[..., Tensor]) -> Tensor:
    """The sum, in at least float32. Halving a long list keeps the rounding error from growing with it."""
    if len(inputs) > _RUN:
        half = len(inputs) // 2
        return add(_scaled_sum(inputs[:half], scale, add), _scaled_sum(inputs[half:], scale, add))
    first, *rest = inputs
    if first.dtype in (torch.float16, torch.bfloat16):
        first = first.float()
    if scale == 1 and rest:
        total = first + rest.pop(0)
    else:
        total = first.clone() if scale == 1 else first * scale
    for tensor in rest:
        total = add(total, tensor, alpha=scale)
    return total


def _sum(inputs: Sequence[Tensor], add: Callable[..., Tensor] = Tensor.add) -> Tensor:
    return _scaled_sum(inputs, 1, add).to(inputs[0].dtype)


def _mean(inputs: Sequence[Tensor], add: Callable[..., Tensor] = Tensor.add) -> Tensor:
    # Scaling by a power of two is exact, and stops the sum from overflowing where the mean would not.
    scale = 1 / (1 << (len(inputs) - 1).bit_length())
    total, divisor = _scaled_sum(inputs, scale, add), len(inputs) * scale
    return (total if divisor == 1 else total / divisor).to(inputs[0].dtype)


def _beats(candidate: Tensor, best: Tensor) -> Tensor:
    return ~(candidate <= best) & (best == best)


def _max(inputs: Sequence[Tensor]) -> Tensor:
    best = inputs[0].clone()
    for tensor in inputs[1:]:
        best = torch.where(_beats(tensor, best), tensor, best)
    return best


def _max_in_place(inputs: Sequence[Tensor]) -> Tensor:
    best = torch.maximum(inputs[0], inputs[-1])
    for tensor in inputs[1:-1]:
        torch.maximum(best, tensor, out=best)
    return best


def _max_index(inputs: Sequence[Tensor]) -> Tensor:
    best, index = inputs[0], torch.zeros_like(inputs[0], dtype=torch.int32)
    for position, tensor in enumerate(inputs[1:], 1):
        index = index.masked_fill(_beats(tensor, best), position)
        best = torch.maximum(best, tensor)
    return index


def _spread(grad: Tensor, index: Tensor, count: int) -> Tensor:
    positions = torch.arange(count, dtype=index.dtype, device=index.device)
    return torch.where(positions.view(count, *[1] * index.ndim) == index, grad, 0)


def _save_count(ctx: Any, inputs: tuple[Sequence[Tensor]], output: Tensor) -> None:
    ctx.count = len(inputs[0])


def _save_winners(ctx: Any, inputs: tuple[Sequence[Tensor]], output: Tensor) -> None:
    ctx.count = len(inputs[0])
    ctx.save_for_backward(_mergemaxindex(inputs[0]))


_mergeadd = define(
    "mergeadd(Tensor[] inputs) -> Tensor",
    _sum,
    fallback=lambda inputs: _sum(inputs, Tensor.add_),
    accepts=_has_kernel,
    setup=_save_count,
    backward=lambda ctx, grad: [grad] * ctx.count,
    inline=True,
)
_mergeavg = define(
    "mergeavg(Tensor[] inputs) -> Tensor",
    _mean,
    fallback=lambda inputs: _mean(inputs, Tensor.add_),
    accepts=_has_kernel,
    setup=_save_count,
    backward=lambda ctx, grad: [grad / ctx.count] * ctx.count,
    inline=True,
)
_mergemax = define(
    "mergemax(Tensor[] inputs) -> Tensor",
    _max,
    fallback=_max_in_place,
    accepts=_has_kernel,
    setup=_save_winners,
    backward=lambda ctx, grad: list(_mergemax_backward(grad, *ctx.saved_tensors, ctx.count).unbind()),
    inline=True,
)
_mergemaxindex = define(
    "mergemaxindex(Tensor[] inputs) -> Tensor", _max_index, accepts=_has_kernel, inline=True
)
_mergemax_backward = define(
    "mergemax_backward(Tensor grad, Tensor index, int count) -> Tensor",
    _spread,
    setup=lambda ctx, inputs, output: ctx.save_for_backward(inputs[1]),
    backward=lambda ctx, grad: (grad.gather(0, ctx.saved_tensors[0].long()[None])[0], None, None),
    inline=True,
)
