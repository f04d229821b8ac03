"""Finding the greatest and least elements. Among equals the lowest index wins."""

import math
from collections.abc import Collection
from typing import NamedTuple

import torch
from torch import Tensor

from torchtf._core.convert import TensorLike, to_tensor
from torchtf._core.devices import same_device
from torchtf._core.dtypes import (
    FLOATING,
    HALF,
    INDEX,
    REAL,
    DTypeLike,
    as_dtype_of,
    as_signed,
    dtype_name,
    require_dtype,
    to_dtype,
)
from torchtf._core.errors import InvalidArgumentError
from torchtf._core.export import export
from torchtf._core.shapes import IntLike, to_axis, to_int
from torchtf._core.tracing import known
from torchtf._native import accelerate, define
from torchtf.ops.math import unsigned
from torchtf.ops.math.operands import (
    BOOL,
    KERNEL_DTYPES,
    WIDE_FLOATS,
    differentiated,
    highest,
    indices_operand,
    lowest,
    operand,
    plain,
    widened,
)
from torchtf.ops.math.sorting import stable_order
from torchtf.ops.math.summaries import is_large, memory_order

_ORDERED = REAL | BOOL
_NARROW = BOOL | HALF | {torch.uint8, torch.int8, torch.int16}
_ARGMAX_TYPES = INDEX | {torch.int16, torch.uint16}
_TOP_K_TYPES = INDEX | {torch.int16}
# Below this many elements the number of calls matters more than the work in them.
_SMALL = 512
# As in csrc/cpu/ranking.cpp.
_KERNEL_K = 64


def _index_dtype(
    op: str, arg: str, value: DTypeLike, allowed: Collection[torch.dtype], size: int
) -> torch.dtype:
    if value is torch.int64 or (value is torch.int32 and not known(size > 2**31)):
        return value
    dtype = to_dtype(op, arg, value)
    require_dtype(op, arg, dtype, allowed)
    if known(size - 1 > highest(dtype)):
        raise InvalidArgumentError(f"{op}: {arg} {dtype_name(dtype)} cannot index {size} elements")
    return dtype


def _without_losers(x: Tensor, dtype: torch.dtype, greatest: bool) -> Tensor:
    """NaN, and the infinity on the losing side, tie with the worst finite value of `dtype`."""
    worst = lowest(dtype) if greatest else highest(dtype)
    return x.nan_to_num(worst, math.inf, worst) if greatest else x.nan_to_num(worst, worst, -math.inf)


def _first_extreme_formula(x: Tensor, axis: int, greatest: bool) -> Tensor:
    x = _without_losers(x, x.dtype, greatest) if x.dtype in FLOATING else x
    key = unsigned.to_ordered(x)
    return (torch.max(key, axis) if greatest else torch.min(key, axis)).indices


def _has_kernel(x: Tensor, axis: int, greatest: bool) -> bool:
    """The kernel's vectors lie along the axis, or else across it."""
    return x.dtype in KERNEL_DTYPES and (
        x.numel() < _SMALL or (x.is_contiguous() and not 1 < x.stride(axis) < 8)
    )


_first_extreme = accelerate(
    "first_extreme(Tensor x, int axis, bool greatest) -> Tensor", _first_extreme_formula, _has_kernel
)


def _position(
    op: str, value: TensorLike, axis: IntLike | None, output_type: DTypeLike, greatest: bool
) -> Tensor:
    x = operand(op, value, _ORDERED, "input")
    if isinstance(axis, (list, tuple)):
        raise TypeError(f"{op}: axis must be one integer, not {axis!r}")
    axis = to_axis(op, "axis", 0 if axis is None else axis, x.dim())
    size = x.shape[axis]
    dtype = _index_dtype(op, "output_type", output_type, _ARGMAX_TYPES if greatest else INDEX, size)
    if known(size == 0):
        raise InvalidArgumentError(f"{op}: axis {axis} of input is empty, in shape {tuple(x.shape)}")
    x = x.detach() if x.requires_grad else x
    if x.dtype in _NARROW and is_large(x):
        # A copy and the kernel together outrun torch's scalar search.
        x = _without_losers(x.float(), x.dtype, greatest) if x.dtype in HALF else x.float()
    if not x.is_contiguous() and (order := memory_order(x)):
        index = _first_extreme(x.permute(order), order.index(axis), greatest).unsqueeze(order.index(axis))
        index = index.movedim(list(range(x.dim())), order).squeeze(axis).contiguous()
    else:
        index = _first_extreme(x, axis, greatest)
    return index if dtype is torch.int64 else index.to(dtype)


@export("math.argmax")
def argmax(
    input: TensorLike,
    axis: IntLike | None = None,
    output_type: DTypeLike = torch.int64,
    name: str | None = None,
) -> Tensor:
    """Return the index of the first maximum along `axis`, which leaves the shape.

    Unlike in `torch.argmax`, the default is axis 0, not the flattened tensor, and NaN never wins.

    >>> tf.math.argmax([[1, 5], [3, 2]])
    tensor([1, 0])
    """
    return _position("argmax", input, axis, output_type, True)


@export("math.argmin")
def argmin(
    input: TensorLike,
    axis: IntLike | None = None,
    output_type: DTypeLike = torch.int64,
    name: str | None = None,
) -> Tensor:
    """Return the index of the first minimum along `axis`, which leaves the shape.

    Unlike in `torch.argmin`, the default is axis 0, not the flattened tensor, and NaN never wins.

    >>> tf.math.argmin([[1, 5], [3, 2]])
    tensor([0, 1])
    """
    return _position("argmin", input, axis, output_type, False)


class TopKV2(NamedTuple):
    """What `tf.math.top_k` returns."""

    values: Tensor
    indices: Tensor


def _break_ties(key: Tensor, least: Tensor, k: int) -> Tensor:
    """Return the indices of the top `k` without a full sort, given the `least` of them in each row."""
    size = key.shape[-1]
    tied, below = key == least, key < least
    if key.is_floating_point():
        tied, below = tied | (key.isnan() & least.isnan()), below | least.isnan()
    countdown = torch.arange(size, 0, -1, device=key.device)
    score = torch.where(tied, countdown, torch.where(below, 0, size + 1))
    chosen = score.topk(k, sorted=False).indices.sort().values
    return chosen.gather(-1, stable_order(key.gather(-1, chosen), -1, True))


def _top_indices(key: Tensor, k: int) -> Tensor:
    size = key.shape[-1]
    if known(k == 1):
        return key.max(-1, keepdim=True).indices
    if known(k == 0) or known(4 * k >= size) or (plain(key) and key.numel() < _SMALL):
        return stable_order(key, -1, True).narrow(-1, 0, k)
    if not plain(key):
        return _break_ties(key, key.topk(k).values[..., -1:], k)
    # torch orders ties arbitrarily. One element more shows the rows in which that can matter.
    values, indices = key.topk(k + 1)
    indices, falling = indices[..., :k], values[..., :-1] > values[..., 1:]
    if not falling.all():
        doubtful = ~falling.all(-1)
        indices[doubtful] = _break_ties(key[doubtful], values[doubtful][:, k - 1 : k], k)
    return indices


def _picked(x: Tensor, indices: Tensor) -> Tensor:
    return as_dtype_of(as_signed(x).gather(-1, indices), x)


def _top_formula(x: Tensor, k: int, long_indices: bool) -> tuple[Tensor, Tensor]:
    indices = _top_indices(unsigned.to_ordered(x), k)
    dtype = torch.int64 if long_indices else torch.int32
    return _picked(x, indices), indices.to(dtype, copy=True, memory_format=torch.contiguous_format)


_top = define(
    "top_k(Tensor x, SymInt k, bool long_indices) -> (Tensor, Tensor)",
    _top_formula,
    accepts=lambda x, k, long_indices: x.dtype in KERNEL_DTYPES and 0 < k <= _KERNEL_K,
    inline=True,
)


@export("math.top_k")
def top_k(
    input: TensorLike,
    k: IntLike = 1,
    sorted: bool = True,
    index_type: DTypeLike = torch.int32,
    name: str | None = None,
) -> TopKV2:
    """Return the `k` greatest values along the last axis, and their indices, each of shape `[..., k]`.

    Unlike in `torch.topk`, equal values come lowest index first. The order is descending even without
    `sorted`, and NaN counts as the greatest.

    >>> tf.math.top_k([1, 3, 2, 3], k=2).indices
    tensor([1, 3], dtype=torch.int32)
    """
    op = "top_k"
    x, k = operand(op, input, REAL, "input"), to_int(op, "k", k)
    shape = x.shape
    if not shape or known(k < 0) or known(k > shape[-1]):
        raise InvalidArgumentError(
            f"{op}: k = {k} must lie between 0 and the last size of input, of shape {tuple(shape)}"
        )
    dtype = _index_dtype(op, "index_type", index_type, _TOP_K_TYPES, shape[-1])
    if x.dtype in HALF or dtype is torch.int16 or differentiated(x):
        indices = _top(widened(x.detach()), k, True)[1]
        return TopKV2(_picked(x, indices), indices.to(dtype, copy=True))
    return TopKV2._make(_top(x, k, dtype is torch.int64))


def _among_top_formula(scores: Tensor, labels: Tensor, k: int) -> Tensor:
    scores, column = widened(scores.detach()), labels.clamp(0, scores.shape[-1] - 1)
    # Signs of differences are vectorized on the CPU, where comparisons are not.
    ahead = (scores - scores.gather(-1, column.unsqueeze(-1))).sign_().relu_().sum(-1)
    reach = torch.maximum(scores.amax(-1), -scores.amin(-1))
    return (ahead < k) & (column == labels) & (reach < math.inf)


# Floating scores [..., C] with C > 0 and int64 labels [...], to whether fewer than k classes score higher
# than the label. It is false where the label is no class, or a score is not finite.
among_top = define(
    "among_top(Tensor scores, Tensor labels, SymInt k) -> Tensor",
    _among_top_formula,
    accepts=lambda scores, labels, k: scores.dtype in WIDE_FLOATS,
    inline=True,
)


@export("math.in_top_k")
def in_top_k(targets: TensorLike, predictions: TensorLike, k: IntLike, name: str | None = None) -> Tensor:
    """Return whether each of `targets` `[batch]` is in the top `k` of `predictions` `[batch, classes]`.

    Predictions are float32, and all classes that tie at the boundary count. A target out of range, or a row
    that is not finite, gives False.

    >>> tf.math.in_top_k([0, 2], [[0.5, 0.5, 0.0], [0.6, 0.3, 0.1]], k=1)
    tensor([ True, False])
    """
    op = "in_top_k"
    scores = to_tensor(
        op, "predictions", predictions, None if isinstance(predictions, Tensor) else torch.float32
    )
    if scores.dtype is not torch.float32:
        if scores.dtype not in HALF or scores.is_meta or not torch.is_autocast_enabled(scores.device.type):
            require_dtype(op, "predictions", scores.dtype, (torch.float32,))
        scores = scores.float()
    labels = indices_operand(op, "targets", targets, INDEX)
    if not (scores.is_cpu and labels.is_cpu):
        scores, labels = same_device(op, predictions=scores.detach(), targets=labels)
    k = to_int(op, "k", k)
    if scores.dim() != 2 or labels.dim() != 1 or known(labels.shape[0] != scores.shape[0]):
        raise InvalidArgumentError(
            f"{op}: targets must have shape [batch] and predictions [batch, classes], "
            f"not {tuple(labels.shape)} and {tuple(scores.shape)}"
        )
    if known(scores.numel() == 0):
        return torch.zeros_like(labels, dtype=torch.bool)
    return among_top(scores, labels.long(), k)
