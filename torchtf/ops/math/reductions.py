"""Sums, products, means, extremes and truth values over axes.

In each, `axis` is an int, several, or None for all, and `keepdims` leaves those axes with size 1. An empty
list reduces nothing, where torch would reduce everything.
"""

import math
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torchtf._core.convert import TensorLike, to_tensor
from torchtf._core.dtypes import (
    ALL,
    COMPLEX,
    FLOATING,
    INEXACT,
    NUMERIC,
    REAL,
    DTypeLike,
    as_dtype_of,
    as_signed,
    to_dtype,
)
from torchtf._core.export import export
from torchtf._core.shapes import IntsLike, to_axes
from torchtf._core.tracing import known
from torchtf._native import define
from torchtf.ops.math import unsigned
from torchtf.ops.math.operands import BOOL, differentiated, highest, lowest, narrowed, operand, plain, widened
from torchtf.ops.math.scans import cumprod
from torchtf.ops.math.summaries import MAX, MIN, is_large, is_ragged, summary

_MANY_BOOLS = 4096


def reduced_axes(op: str, x: Tensor, axis: IntsLike | None) -> list[int]:
    """Return the axes of `x` that a reduction's `axis` names."""
    rank = x.dim()
    if axis is None:
        return list(range(rank))
    if type(axis) is int and -rank <= axis < rank:
        return [axis % rank]
    if isinstance(axis, (Tensor, np.ndarray)) and axis.ndim > 1:
        axis = axis.reshape(-1)
    elif isinstance(axis, (list, tuple)) and axis and isinstance(axis[0], (list, tuple)):
        axis = to_tensor(op, "axis", axis, device="cpu").reshape(-1)
    return to_axes(op, "axis", axis, rank)


def over_axes(
    op: str, x: Tensor, axis: IntsLike | None, keepdims: bool | None
) -> tuple[Tensor, list[int], bool]:
    """Return the arguments for one of torch's reductions."""
    axes = reduced_axes(op, x, axis)
    # torch reads an empty list as all axes, so a new axis of size 1 stands in.
    return (x, axes, bool(keepdims)) if axes else (x[..., None], [x.dim()], False)


def _count(x: Tensor, axes: list[int]) -> int:
    return math.prod([x.shape[axis] for axis in axes])


def _sum(x: Tensor, axes: list[int], keepdims: bool) -> Tensor:
    if x.dtype in INEXACT:
        return torch.sum(x, axes, keepdims)
    bits = as_signed(x)
    return as_dtype_of(torch.sum(bits, axes, keepdims, dtype=bits.dtype), x)


def _save_factors(ctx: Any, inputs: tuple[Tensor, int], output: Tensor) -> None:
    # The copy leaves the caller free to write to the result.
    ctx.save_for_backward(inputs[0], output.detach().clone())
    ctx.axis = inputs[1]


def _product_backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
    x, result = ctx.saved_tensors
    x, grad = x.conj(), grad.unsqueeze(ctx.axis)
    if plain(result) and not torch.is_grad_enabled():
        size, limits = result.abs(), torch.finfo(x.dtype)
        if torch.equal(size, size.clamp(limits.tiny, limits.max)):
            return result.conj().unsqueeze(ctx.axis) / x * grad, None
    # Eager torch always divides the product by each factor, which fails once it overflows or underflows.
    return cumprod(x, ctx.axis, True) * cumprod(x, ctx.axis, True, True) * grad, None


_multiplied = define(
    "reduce_prod(Tensor x, int axis) -> Tensor",
    torch.prod,
    setup=_save_factors,
    backward=_product_backward,
    inline=True,
)


def _product_along(x: Tensor, axis: int, keepdims: bool) -> Tensor:
    if x.dtype not in INEXACT or not differentiated(x):
        return torch.prod(x, axis, keepdims, dtype=x.dtype)
    result = _multiplied(x, axis)
    return result.unsqueeze(axis) if keepdims else result


def _product(x: Tensor, axes: list[int], keepdims: bool) -> Tensor:
    result = widened(as_signed(x))
    if len(axes) == 1:
        result = _product_along(result, axes[0], keepdims)
    elif len(axes) == x.dim() and not keepdims:
        result = _product_along(result.reshape(-1), 0, False)
    else:
        for axis in axes[::-1]:
            result = _product_along(result, axis, True)
        result = result if keepdims else result.squeeze(axes)
    return as_dtype_of(narrowed(result, x), x)


def _mean(x: Tensor, axes: list[int], keepdims: bool) -> Tensor:
    if x.dtype in FLOATING:
        return torch.mean(x, axes, keepdims)
    count = _count(x, axes)
    if known(count == 0):
        return _sum(x, axes, keepdims)
    if x.dtype in COMPLEX:
        return torch.mean(x, axes, keepdims)
    total = torch.sum(x.long(), axes, keepdims)
    if x.dtype is torch.uint64:
        return unsigned.quotient(total.view(x.dtype), total.new_full((), count).view(x.dtype))
    return torch.div(total, count, rounding_mode="trunc").to(x.dtype)


def _extreme(x: Tensor, axes: list[int], keepdims: bool, greatest: bool) -> Tensor:
    if x.dtype in FLOATING and is_large(x) and (x.requires_grad or is_ragged(x, axes)):
        return summary(x, axes, keepdims, MAX if greatest else MIN)
    key = unsigned.to_ordered(x)
    if known(x.numel() == 0):
        low, high = (-math.inf, math.inf) if x.dtype in FLOATING else (lowest(key.dtype), highest(key.dtype))
        result = _sum(key, axes, keepdims) + (low if greatest else high)
    else:
        result = torch.amax(key, axes, keepdims) if greatest else torch.amin(key, axes, keepdims)
    return unsigned.from_ordered(result, x)


def _max(x: Tensor, axes: list[int], keepdims: bool) -> Tensor:
    return _extreme(x, axes, keepdims, True)


def _min(x: Tensor, axes: list[int], keepdims: bool) -> Tensor:
    return _extreme(x, axes, keepdims, False)


def _any(x: Tensor, axes: list[int], keepdims: bool) -> Tensor:
    # On the CPU the maximum of bytes is vectorized, and torch.any is not.
    if plain(x) and x.numel() >= _MANY_BOOLS:
        return torch.amax(x.view(torch.uint8), axes, keepdims).bool()
    return torch.any(x, axes, keepdims)


def _all(x: Tensor, axes: list[int], keepdims: bool) -> Tensor:
    if plain(x) and x.numel() >= _MANY_BOOLS:
        return torch.amin(x.view(torch.uint8), axes, keepdims).bool()
    return torch.all(x, axes, keepdims)


def _reduce(
    op: str,
    kernel: Callable[[Tensor, list[int], bool], Tensor],
    allowed: Collection[torch.dtype],
    value: TensorLike,
    axis: IntsLike | None,
    keepdims: bool | None,
) -> Tensor:
    return kernel(*over_axes(op, operand(op, value, allowed, "input_tensor"), axis, keepdims))


@export("math.reduce_sum")
def reduce_sum(
    input_tensor: TensorLike,
    axis: IntsLike | None = None,
    keepdims: bool | None = False,
    name: str | None = None,
) -> Tensor:
    """Sum over `axis`: an int, several, or None for all. `keepdims` leaves those axes with size 1.

    Unlike `torch.sum`, integers keep their dtype and wrap, bools are refused, and `axis=[]` reduces nothing.

    >>> tf.math.reduce_sum([[1, 2], [3, 4]], axis=1)
    tensor([3, 7], dtype=torch.int32)
    """
    return _reduce("reduce_sum", _sum, NUMERIC, input_tensor, axis, keepdims)


@export("math.reduce_prod")
def reduce_prod(
    input_tensor: TensorLike,
    axis: IntsLike | None = None,
    keepdims: bool | None = False,
    name: str | None = None,
) -> Tensor:
    """Multiply over `axis`, as `tf.reduce_sum` adds. Unlike `torch.prod`, it takes several axes.

    >>> tf.math.reduce_prod([[1, 2], [3, 4]], axis=1)
    tensor([ 2, 12], dtype=torch.int32)
    """
    return _reduce("reduce_prod", _product, NUMERIC, input_tensor, axis, keepdims)


@export("math.reduce_mean")
def reduce_mean(
    input_tensor: TensorLike,
    axis: IntsLike | None = None,
    keepdims: bool | None = False,
    name: str | None = None,
) -> Tensor:
    """Average over `axis`, which is as in `tf.reduce_sum`.

    Integers, which `torch.mean` refuses, keep their dtype: the mean is rounded towards zero.

    >>> tf.math.reduce_mean([[1, 2], [3, 4]], axis=1)
    tensor([1, 3], dtype=torch.int32)
    """
    return _reduce("reduce_mean", _mean, NUMERIC, input_tensor, axis, keepdims)


@export("math.reduce_max")
def reduce_max(
    input_tensor: TensorLike,
    axis: IntsLike | None = None,
    keepdims: bool | None = False,
    name: str | None = None,
) -> Tensor:
    """Return the maximum over `axis`, which is as in `tf.reduce_sum`. NaN propagates.

    Unlike `torch.max`, ties share the gradient, and an empty axis gives -inf or the least integer.

    >>> tf.math.reduce_max([[1, 2], [3, 4]], axis=1)
    tensor([2, 4], dtype=torch.int32)
    """
    return _reduce("reduce_max", _max, REAL, input_tensor, axis, keepdims)


@export("math.reduce_min")
def reduce_min(
    input_tensor: TensorLike,
    axis: IntsLike | None = None,
    keepdims: bool | None = False,
    name: str | None = None,
) -> Tensor:
    """Return the minimum over `axis`, which is as in `tf.reduce_sum`. NaN propagates.

    Unlike `torch.min`, ties share the gradient, and an empty axis gives inf or the greatest integer.

    >>> tf.math.reduce_min([[1, 2], [3, 4]], axis=1)
    tensor([1, 3], dtype=torch.int32)
    """
    return _reduce("reduce_min", _min, REAL, input_tensor, axis, keepdims)


@export("math.reduce_any")
def reduce_any(
    input_tensor: TensorLike,
    axis: IntsLike | None = None,
    keepdims: bool | None = False,
    name: str | None = None,
) -> Tensor:
    """Return whether any bool over `axis` is true. `axis` is as in `tf.reduce_sum`.

    >>> tf.math.reduce_any([[True, False], [False, False]], axis=1)
    tensor([ True, False])
    """
    return _reduce("reduce_any", _any, BOOL, input_tensor, axis, keepdims)


@export("math.reduce_all")
def reduce_all(
    input_tensor: TensorLike,
    axis: IntsLike | None = None,
    keepdims: bool | None = False,
    name: str | None = None,
) -> Tensor:
    """Return whether every bool over `axis` is true. `axis` is as in `tf.reduce_sum`.

    >>> tf.math.reduce_all([[True, False], [True, True]], axis=1)
    tensor([False,  True])
    """
    return _reduce("reduce_all", _all, BOOL, input_tensor, axis, keepdims)


@export("math.count_nonzero")
def count_nonzero(
    input: TensorLike,
    axis: IntsLike | None = None,
    keepdims: bool | None = None,
    dtype: DTypeLike = torch.int64,
    name: str | None = None,
) -> Tensor:
    """Count the elements over `axis` that are not zero, NaN among them. `axis` is as in `tf.reduce_sum`.

    >>> tf.math.count_nonzero([[0, 2], [3, 4]], axis=1)
    tensor([1, 2])
    """
    x = operand("count_nonzero", input, ALL, "input")
    axes = reduced_axes("count_nonzero", x, axis)
    counts = torch.sum(x.bool(), axes, bool(keepdims)) if axes else x.bool().long()
    return counts.to(to_dtype("count_nonzero", "dtype", dtype))
