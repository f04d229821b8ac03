"""Extremes, sums of squares and moments of real floats, each with one pass forward and few backward.

`axes` are distinct, not negative, and at least one.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map

from torchtf._core.tracing import readable
from torchtf._native import accelerate, define
from torchtf.ops.math.operands import differentiated, widened

# As in csrc/cpu/summaries_loops.h.
MAX, MIN, SQUARES, HALF_SQUARES, NORM, _MOMENTS = range(6)
_LARGE = 4096
_BLOCK = 1024


def is_large(x: Tensor) -> bool:
    """Whether this is an eager call on the CPU, where passes over `x` cost more than a call of an op."""
    return readable(x) and x.numel() > _LARGE


def is_ragged(x: Tensor, axes: list[int]) -> bool:
    """Whether torch's extremes would leave many elements beyond whole vectors, to a scalar loop."""
    return x.shape[-1] < 256 and x.shape[-1] % 32 > (4 if x.dim() - 1 in axes else 0)


def _has_kernel(x: Tensor, axes: list[int], *_: object) -> bool:
    if x.dtype is not torch.float32 or not x.is_contiguous() or not x.numel():
        return False
    later = [] if len(axes) == 1 else [axis for i, axis in enumerate(sorted(axes)) if axis != i]
    return not later or later[-1] - later[0] < len(later)


def memory_order(x: Tensor) -> list[int] | None:
    """Return the permutation that makes a large `x` contiguous, if it needs one and has one."""
    if not is_large(x) or x.layout is not torch.strided or x.is_contiguous():
        return None
    order = sorted(range(x.dim()), key=x.stride, reverse=True)
    return order if x.permute(order).is_contiguous() else None


def _in_memory_order(formula: Callable[..., Any], op: Callable[..., Any]) -> Callable[..., Any]:
    """Return `formula`, with `op` on a contiguous view in its place where `x` is a permuted dense tensor."""

    def fallback(x: Tensor, axes: list[int], keepdims: bool, *rest: int) -> Any:
        if x.dtype is not torch.float32 or not (order := memory_order(x)):
            return formula(x, axes, keepdims, *rest)

        def restored(y: Tensor) -> Tensor:
            y = y.movedim(list(range(x.dim())), order)
            return (y if keepdims else y.squeeze(axes)).contiguous()

        return tree_map(restored, op(x.permute(order), [order.index(axis) for axis in axes], True, *rest))

    return fallback


def _kept(x: Tensor, axes: list[int]) -> list[int]:
    return [1 if axis in axes else size for axis, size in enumerate(x.shape)]


def _norm(x: Tensor, axes: list[int], keepdims: bool) -> Tensor:
    if not is_large(x):
        return torch.linalg.vector_norm(x, 2, axes, keepdims)
    # On the CPU torch adds the squares in sequence, which loses 3 of float32's digits on long axes.
    result, summed = (x.reshape(-1), [0]) if len(axes) == x.dim() else (x, axes)
    for axis in sorted(summed, reverse=True):
        while (size := result.shape[axis]) > 4 * _BLOCK:
            blocks, rest = result.split([size - size % _BLOCK, size % _BLOCK], axis)
            parts = torch.linalg.vector_norm(blocks.unflatten(axis, (-1, _BLOCK)), 2, axis + 1)
            result = torch.cat([parts, torch.linalg.vector_norm(rest, 2, axis, True)], axis)
        result = torch.linalg.vector_norm(result, 2, axis, True)
    result = result.view(_kept(x, axes))
    return result if keepdims else result.squeeze(axes)


def _summary_formula(x: Tensor, axes: list[int], keepdims: bool, how: int) -> Tensor:
    if how <= MIN:
        return torch.amax(x, axes, keepdims) if how == MAX else torch.amin(x, axes, keepdims)
    if how == NORM:
        return _norm(x, axes, keepdims)
    squares = (x * x).sum(axes, keepdims)
    return squares if how == SQUARES else squares.mul_(0.5)


def _save_summary(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    x, ctx.axes, _, ctx.how = inputs
    ctx.save_for_backward(x, None if ctx.how in (SQUARES, HALF_SQUARES) else output)


def _gradient_formula(x: Tensor, axes: list[int], how: int, grad: Tensor, other: Tensor | None) -> Tensor:
    """`other` is the result, if the gradient needs it. For moments it is the gradient of the mean."""
    kept = _kept(x, axes)
    grad = grad.reshape(kept)
    if how == _MOMENTS:
        share = grad.numel() / max(x.numel(), 1)
        deviations, slope = x - x.detach().mean(axes, True), grad * (2 * share)
        offset = deviations.mean(axes, True) * -slope
        return deviations * slope + (offset if other is None else offset + other.reshape(kept) * share)
    if other is None:
        return x * (2 * grad if how == SQUARES else grad)
    result = other.reshape(kept)
    if how == NORM:
        return x * (grad / result.masked_fill(result == 0, torch.inf))
    # A comparison that writes floats is vectorized on the CPU, and so is all that follows.
    tied = torch.eq(x.detach(), result.detach(), out=torch.empty_like(x))
    return tied * (grad / widened(tied).sum(axes, True)).to(x.dtype)


_gradient = accelerate(
    "summary_gradient(Tensor x, int[] axes, int how, Tensor grad, Tensor? other) -> Tensor",
    _gradient_formula,
    _has_kernel,
)


def _summary_backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None, None]:
    x, result = ctx.saved_tensors
    return _gradient(x, ctx.axes, ctx.how, grad, result), None, None, None


#: The gradient of a norm of zero is zero, and ties share that of an extreme.
summary: Callable[..., Tensor] = define(
    "summary(Tensor x, int[] axes, bool keepdims, int how) -> Tensor",
    _summary_formula,
    fallback=_in_memory_order(_summary_formula, lambda *args: summary(*args)),
    accepts=_has_kernel,
    setup=_save_summary,
    backward=_summary_backward,
    inline=True,
)


def _moments_formula(x: Tensor, axes: list[int], keepdims: bool) -> tuple[Tensor, Tensor]:
    # Vectorized passes, which beat the single scalar pass of torch.var.
    mean = x.mean(axes, True)
    deviations = x - mean.detach()
    # What rounding left in the mean, which would swamp a variance that is small beside it.
    error = deviations.mean(axes, keepdims)
    squares = deviations * deviations if differentiated(x) else deviations.mul_(deviations)
    variance = squares.mean(axes, keepdims) - (error * error).clamp(max=torch.finfo(x.dtype).max)
    return mean if keepdims else mean.squeeze(axes), torch.where(variance < 0, 0, variance)


def _save_moments(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    x, ctx.axes, _ = inputs
    ctx.save_for_backward(x)
    ctx.set_materialize_grads(False)


def _moments_backward(
    ctx: Any, by_mean: Tensor | None, by_variance: Tensor | None
) -> tuple[Tensor | None, None, None]:
    (x,) = ctx.saved_tensors
    if by_variance is not None:
        return _gradient(x, ctx.axes, _MOMENTS, by_variance, by_mean), None, None
    if by_mean is None:
        return None, None, None
    return (
        (by_mean.reshape(_kept(x, ctx.axes)) * (by_mean.numel() / max(x.numel(), 1))).expand(x.shape),
        None,
        None,
    )


_moments: Callable[..., tuple[Tensor, Tensor]] = define(
    "moments(Tensor x, int[] axes, bool keepdims) -> (Tensor, Tensor)",
    _moments_formula,
    fallback=_in_memory_order(_moments_formula, lambda *args: _moments(*args)),
    accepts=_has_kernel,
    setup=_save_moments,
    backward=_moments_backward,
    inline=True,
)


def spared(x: Tensor, other: Tensor | None = None) -> Tensor:
    """Return `x` for an op that saves it, or a copy if the op will: `x -= op(x)` is common."""
    return x.clone() if differentiated(x, other) and readable(x) else x


def mean_and_variance(x: Tensor, axes: list[int], keepdims: bool) -> tuple[Tensor, Tensor]:
    """Return both, as float32 for half types."""
    wide = widened(x)
    return _moments(spared(x) if wide is x else wide, axes, keepdims)
