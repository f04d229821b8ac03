"""Reducing the rows of a tensor in groups that integer ids name."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torchtf._core.convert import TensorLike
from torchtf._core.devices import same_device
from torchtf._core.dtypes import FLOATING, HALF, INDEX, INEXACT, NUMERIC, REAL
from torchtf._core.errors import InvalidArgumentError
from torchtf._core.export import export
from torchtf._core.shapes import IntLike, checked_shape, to_int
from torchtf._core.tracing import known, same_shape
from torchtf._native import accelerate
from torchtf.ops.math import grouping
from torchtf.ops.math.operands import (
    KERNEL_DTYPES,
    WIDE_FLOATS,
    differentiated,
    indices_operand,
    operand,
    plain,
    require,
    span,
)

Combine = Callable[[Tensor, Tensor, int], Tensor]

_UNSORTED_IDS = INDEX | {torch.int16}
_root_mean = partial(grouping.average, root=True)
_greatest, _least = (partial(grouping.extreme, reduce=reduce) for reduce in ("amax", "amin"))

# Positions in `_REDUCTIONS`, and in the enum of csrc/cpu/segment_loops.h.
_SUM, _PROD, _MEAN, _SQRT_N, _MAX, _MIN = range(6)
# The end of each op's name, and its formulas for sorted and for unsorted ids.
_REDUCTIONS: tuple[tuple[str, Combine, Combine], ...] = (
    ("sum", grouping.sum_rows, grouping.sum_rows),
    ("prod", grouping.product, grouping.product),
    ("mean", grouping.truncated_mean, grouping.true_mean),
    ("sqrt_n", _root_mean, _root_mean),
    ("max", partial(_greatest, empty=0), partial(_greatest, empty=None)),
    ("min", partial(_least, empty=0), partial(_least, empty=None)),
)


def _sorted_count(ids: Tensor) -> int:
    """Return the last id plus one, or -1 unless the ids rise from 0 or above. It reads the device once."""
    if plain(ids):
        array = ids.numpy(force=True)
        return -1 if array[0] < 0 or np.count_nonzero(array[1:] < array[:-1]) else int(array[-1]) + 1
    ordered = (ids >= ids.roll(1))[1:].all() & (ids[0] >= 0)
    return torch.where(ordered, ids[-1] + 1, -1).item()  # type: ignore[return-value]


def _sorted_formula(op: str, combine: Combine, x: Tensor, ids: Tensor) -> Tensor:
    if ids.dim() != 1:
        raise InvalidArgumentError(f"{op}: segment_ids must be a vector, not of shape {tuple(ids.shape)}")
    if known(ids.shape[0] == 0):
        return combine(x, ids, 0)
    count = _sorted_count(ids)
    if known(count < 0):
        raise InvalidArgumentError(
            f"{op}: segment_ids must be sorted and not negative; see tf.math.unsorted_{op}"
        )
    checked_shape(op, "the result", [count, *x.shape[1:]])
    return combine(x, ids, count)


def _unsorted_formula(op: str, combine: Combine, x: Tensor, ids: Tensor, count: int) -> Tensor:
    inner = x.shape[ids.dim() :]
    checked_shape(op, "num_segments", [count, *inner])
    if ids.dim() != 1:
        x, ids = x.reshape(ids.numel(), *inner), ids.reshape(-1)
    if not plain(ids):
        require(ids < count, f"{op}: segment_ids must be below num_segments")
    elif ids.numel():
        low, high = span(ids)
        if high >= count:
            raise InvalidArgumentError(
                f"{op}: segment_ids holds {high}, which is not below num_segments = {count}"
            )
        if low >= 0:
            return combine(x, ids, count)
    # Rows to drop go to one segment more, where an infinity among them must not spoil their gradients.
    dropped = (ids < 0) | (ids >= count)
    if x.dtype in INEXACT and differentiated(x):
        x = x.masked_fill(grouping.spread(dropped, x), 0)
    return combine(x, ids.masked_fill(dropped, count), count + 1)[:count]


def _formula(x: Tensor, ids: Tensor, how: int, count: int | None) -> Tensor:
    name, if_sorted, if_unsorted = _REDUCTIONS[how]
    op = f"segment_{name}" if count is None else f"unsorted_segment_{name}"
    if not same_shape(ids.shape, x.shape[: ids.dim()]):
        raise InvalidArgumentError(
            f"{op}: the shape of data, {tuple(x.shape)}, must start with "
            f"that of segment_ids, {tuple(ids.shape)}"
        )
    if count is None:
        return _sorted_formula(op, if_sorted, x, ids.long())
    return _unsorted_formula(op, if_unsorted, x, ids.long(), count)


def _save_groups(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    x, ids, ctx.how, _ = inputs
    # The copy leaves the caller free to write to the result.
    ctx.save_for_backward(ids, *((x, output.detach().clone()) if ctx.how >= _MAX else ()))


def _groups_backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None, None]:
    ids, *saved = ctx.saved_tensors
    count, drops = len(grad), len(ids) > 0 and int(ids.min()) < 0
    rows = ids.clamp(min=0) if drops else ids
    if saved:
        x, result = (each.detach() for each in saved)
        tied = result.index_select(0, rows).eq_(x)
        grad = grad / _segment_reduce(tied, ids, _SUM, count).clamp_(min=1)
    elif ctx.how != _SUM:
        sizes = _segment_reduce(torch.ones_like(ids), ids, _SUM, count).clamp_(min=1).to(grad.dtype)
        grad = grad / grouping.spread(sizes.sqrt() if ctx.how == _SQRT_N else sizes, grad)
    by_x = grad.contiguous().index_select(0, rows)
    if saved:
        by_x = torch.ops.aten.threshold_backward.default(by_x, tied, 0)
    if drops:
        by_x = by_x.masked_fill(grouping.spread(ids < 0, by_x), 0)
    return by_x, None, None, None


def _has_kernel(x: Tensor, ids: Tensor, how: int, count: int | None) -> bool:
    if x.requires_grad and torch.is_grad_enabled() and (how == _PROD or ids.dim() != 1 or count == 0):
        return False
    return x.dtype in (WIDE_FLOATS if how == _MEAN else KERNEL_DTYPES) and ids.dtype in INDEX


_segment_reduce = accelerate(
    "segment_reduce(Tensor data, Tensor ids, int how, SymInt? count) -> Tensor",
    _formula,
    _has_kernel,
    setup=_save_groups,
    backward=_groups_backward,
)


def _reduce(
    op: str,
    how: int,
    allowed: Collection[torch.dtype],
    data: TensorLike,
    segment_ids: TensorLike,
    count: int | None = None,
) -> Tensor:
    """Without a `count` of segments, the ids must be sorted."""
    x = operand(op, data, allowed, "data")
    ids = indices_operand(op, "segment_ids", segment_ids, INDEX if count is None else _UNSORTED_IDS)
    if not (x.is_cpu and ids.is_cpu):
        x, ids = same_device(op, data=x, segment_ids=ids)
    if x.dtype in HALF and how < _MAX:
        return _segment_reduce(x.float(), ids, how, count).to(x.dtype)
    return _segment_reduce(x, ids, how, count)


@export("math.segment_sum")
def segment_sum(data: TensorLike, segment_ids: TensorLike, name: str | None = None) -> Tensor:
    """Sum the rows of `data` `[n, ...]` that share an id in the sorted vector `segment_ids` `[n]`.

    The result has shape `[last id + 1, ...]`, and 0 for an id that is skipped.

    >>> tf.math.segment_sum([1, 2, 4], [0, 0, 2])
    tensor([3, 0, 4], dtype=torch.int32)
    """
    return _reduce("segment_sum", _SUM, NUMERIC, data, segment_ids)


@export("math.segment_prod")
def segment_prod(data: TensorLike, segment_ids: TensorLike, name: str | None = None) -> Tensor:
    """Multiply rows, grouped as in `tf.math.segment_sum`. An empty segment gives 1.

    >>> tf.math.segment_prod([2, 3, 4], [0, 0, 2])
    tensor([6, 1, 4], dtype=torch.int32)
    """
    return _reduce("segment_prod", _PROD, NUMERIC, data, segment_ids)


@export("math.segment_mean")
def segment_mean(data: TensorLike, segment_ids: TensorLike, name: str | None = None) -> Tensor:
    """Average rows, grouped as in `tf.math.segment_sum`. An empty segment gives 0; integers are truncated.

    >>> tf.math.segment_mean([1.0, 2.0, 4.0], [0, 0, 2])
    tensor([1.5000, 0.0000, 4.0000])
    """
    return _reduce("segment_mean", _MEAN, NUMERIC, data, segment_ids)


@export("math.segment_max")
def segment_max(data: TensorLike, segment_ids: TensorLike, name: str | None = None) -> Tensor:
    """Take the maximum of rows, grouped as in `tf.math.segment_sum`. An empty segment gives 0.

    >>> tf.math.segment_max([-1, -2, 4], [0, 0, 2])
    tensor([-1,  0,  4], dtype=torch.int32)
    """
    return _reduce("segment_max", _MAX, REAL, data, segment_ids)


@export("math.segment_min")
def segment_min(data: TensorLike, segment_ids: TensorLike, name: str | None = None) -> Tensor:
    """Take the minimum of rows, grouped as in `tf.math.segment_sum`. An empty segment gives 0.

    >>> tf.math.segment_min([1, 2, 4], [0, 0, 2])
    tensor([1, 0, 4], dtype=torch.int32)
    """
    return _reduce("segment_min", _MIN, REAL, data, segment_ids)


@export("math.unsorted_segment_sum")
def unsorted_segment_sum(
    data: TensorLike, segment_ids: TensorLike, num_segments: IntLike, name: str | None = None
) -> Tensor:
    """Sum the slices of `data` `[*ids, ...]` that share an id, into a result of shape `[num_segments, ...]`.

    Unlike in `torch.index_add`, `segment_ids` has any rank, and a negative id drops its slice. An id that is
    too large raises on the CPU, and is dropped on other devices.

    >>> tf.math.unsorted_segment_sum([1, 2, 4, 8], [1, -1, 1, 0], 3)
    tensor([8, 5, 0], dtype=torch.int32)
    """
    op = "unsorted_segment_sum"
    return _reduce(op, _SUM, NUMERIC, data, segment_ids, to_int(op, "num_segments", num_segments))


@export("math.unsorted_segment_prod")
def unsorted_segment_prod(
    data: TensorLike, segment_ids: TensorLike, num_segments: IntLike, name: str | None = None
) -> Tensor:
    """Multiply slices, grouped as in `tf.math.unsorted_segment_sum`. An empty segment gives 1.

    >>> tf.math.unsorted_segment_prod([2, 3, 4], [1, 0, 1], 3)
    tensor([3, 8, 1], dtype=torch.int32)
    """
    op = "unsorted_segment_prod"
    return _reduce(op, _PROD, NUMERIC, data, segment_ids, to_int(op, "num_segments", num_segments))


@export("math.unsorted_segment_mean")
def unsorted_segment_mean(
    data: TensorLike, segment_ids: TensorLike, num_segments: IntLike, name: str | None = None
) -> Tensor:
    """Average slices, grouped as in `tf.math.unsorted_segment_sum`.

    An empty segment gives 0. Integers give the dtype of `tf.divide`.

    >>> tf.math.unsorted_segment_mean([1.0, 2.0, 4.0], [1, 0, 1], 3)
    tensor([2.0000, 2.5000, 0.0000])
    """
    op = "unsorted_segment_mean"
    return _reduce(op, _MEAN, REAL, data, segment_ids, to_int(op, "num_segments", num_segments))


@export("math.unsorted_segment_sqrt_n")
def unsorted_segment_sqrt_n(
    data: TensorLike, segment_ids: TensorLike, num_segments: IntLike, name: str | None = None
) -> Tensor:
    """Divide each sum of `tf.math.unsorted_segment_sum` by the square root of its number of slices.

    >>> tf.math.unsorted_segment_sqrt_n([1.0, 2.0, 4.0], [1, 0, 1], 3)
    tensor([2.0000, 3.5355, 0.0000])
    """
    op = "unsorted_segment_sqrt_n"
    return _reduce(op, _SQRT_N, FLOATING, data, segment_ids, to_int(op, "num_segments", num_segments))


@export("math.unsorted_segment_max")
def unsorted_segment_max(
    data: TensorLike, segment_ids: TensorLike, num_segments: IntLike, name: str | None = None
) -> Tensor:
    """Take the maximum of slices, grouped as in `tf.math.unsorted_segment_sum`. Ties share the gradient.

    An empty segment gives the least finite value of the dtype.

    >>> tf.math.unsorted_segment_max([1, 2, 4], [1, 0, 1], 3)
    tensor([          2,           4, -2147483648], dtype=torch.int32)
    """
    op = "unsorted_segment_max"
    return _reduce(op, _MAX, REAL, data, segment_ids, to_int(op, "num_segments", num_segments))


@export("math.unsorted_segment_min")
def unsorted_segment_min(
    data: TensorLike, segment_ids: TensorLike, num_segments: IntLike, name: str | None = None
) -> Tensor:
    """Take the minimum of slices, grouped as in `tf.math.unsorted_segment_sum`. Ties share the gradient.

    An empty segment gives the greatest finite value of the dtype.

    >>> tf.math.unsorted_segment_min([1, 2, 4], [1, 0, 1], 3)
    tensor([         2,          1, 2147483647], dtype=torch.int32)
    """
    op = "unsorted_segment_min"
    return _reduce(op, _MIN, REAL, data, segment_ids, to_int(op, "num_segments", num_segments))
