"""Reducing the rows of a tensor in groups that integer ids name."""

from collections.abc import Callable, Collection
from functools import partial

import numpy as np
import torch
from torch import Tensor

from torchtf._core.convert import TensorLike
from torchtf._core.devices import same_device
from torchtf._core.dtypes import FLOATING, INDEX, INEXACT, NUMERIC, REAL
from torchtf._core.errors import InvalidArgumentError
from torchtf._core.export import export
from torchtf._core.shapes import IntLike, checked_shape, same_shape, to_int
from torchtf._core.tracing import known, readable
from torchtf.ops.math import grouping
from torchtf.ops.math.operands import differentiated, indices_operand, operand, require, span, suits_numpy

_UNSORTED_IDS = INDEX | {torch.int16}


def _operands(
    op: str,
    data: TensorLike,
    segment_ids: TensorLike,
    allowed: Collection[torch.dtype],
    id_types: Collection[torch.dtype],
) -> tuple[Tensor, Tensor]:
    x = operand(op, data, allowed, "data")
    ids = indices_operand(op, "segment_ids", segment_ids, id_types)
    if not (x.is_cpu and ids.is_cpu):
        x, ids = same_device(op, data=x, segment_ids=ids)
    if not same_shape(ids.shape, x.shape[: ids.dim()]):
        raise InvalidArgumentError(
            f"{op}: the shape of data, {tuple(x.shape)}, must start with "
            f"that of segment_ids, {tuple(ids.shape)}"
        )
    return x, ids.long()


Combine = Callable[[Tensor, Tensor, int], Tensor]


def _sorted_count(ids: Tensor) -> int:
    """Return the last id plus one, or -1 unless the ids rise from 0 or above. It reads the device once."""
    if suits_numpy(ids):
        array = ids.numpy()
        return -1 if array[0] < 0 or np.count_nonzero(array[1:] < array[:-1]) else int(array[-1]) + 1
    ordered = (ids >= ids.roll(1))[1:].all() & (ids[0] >= 0)
    return torch.where(ordered, ids[-1] + 1, -1).item()  # type: ignore[return-value]


def _sorted(
    op: str, combine: Combine, data: TensorLike, segment_ids: TensorLike, allowed: Collection[torch.dtype]
) -> Tensor:
    x, ids = _operands(op, data, segment_ids, allowed, INDEX)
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


def _unsorted(
    op: str,
    combine: Combine,
    data: TensorLike,
    segment_ids: TensorLike,
    num_segments: IntLike,
    allowed: Collection[torch.dtype],
) -> Tensor:
    x, ids = _operands(op, data, segment_ids, allowed, _UNSORTED_IDS)
    count = to_int(op, "num_segments", num_segments)
    inner = x.shape[ids.dim() :]
    checked_shape(op, "num_segments", [count, *inner])
    if ids.dim() != 1:
        x, ids = x.reshape(ids.numel(), *inner), ids.reshape(-1)
    if not readable(ids):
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


@export("math.segment_sum")
def segment_sum(data: TensorLike, segment_ids: TensorLike, name: str | None = None) -> Tensor:
    """Sum the rows of `data` `[n, ...]` that share an id in the sorted vector `segment_ids` `[n]`.

    The result has shape `[last id + 1, ...]`, and 0 for an id that is skipped.

    >>> tf.math.segment_sum([1, 2, 4], [0, 0, 2])
    tensor([3, 0, 4], dtype=torch.int32)
    """
    return _sorted("segment_sum", grouping.sum_rows, data, segment_ids, NUMERIC)


@export("math.segment_prod")
def segment_prod(data: TensorLike, segment_ids: TensorLike, name: str | None = None) -> Tensor:
    """Multiply rows, grouped as in `tf.math.segment_sum`. An empty segment gives 1.

    >>> tf.math.segment_prod([2, 3, 4], [0, 0, 2])
    tensor([6, 1, 4], dtype=torch.int32)
    """
    return _sorted("segment_prod", grouping.product, data, segment_ids, NUMERIC)


@export("math.segment_mean")
def segment_mean(data: TensorLike, segment_ids: TensorLike, name: str | None = None) -> Tensor:
    """Average rows, grouped as in `tf.math.segment_sum`. An empty segment gives 0; integers are truncated.

    >>> tf.math.segment_mean([1.0, 2.0, 4.0], [0, 0, 2])
    tensor([1.5000, 0.0000, 4.0000])
    """
    return _sorted("segment_mean", grouping.truncated_mean, data, segment_ids, NUMERIC)


@export("math.segment_max")
def segment_max(data: TensorLike, segment_ids: TensorLike, name: str | None = None) -> Tensor:
    """Take the maximum of rows, grouped as in `tf.math.segment_sum`. An empty segment gives 0.

    >>> tf.math.segment_max([-1, -2, 4], [0, 0, 2])
    tensor([-1,  0,  4], dtype=torch.int32)
    """
    return _sorted("segment_max", partial(grouping.extreme, reduce="amax", empty=0), data, segment_ids, REAL)


@export("math.segment_min")
def segment_min(data: TensorLike, segment_ids: TensorLike, name: str | None = None) -> Tensor:
    """Take the minimum of rows, grouped as in `tf.math.segment_sum`. An empty segment gives 0.

    >>> tf.math.segment_min([1, 2, 4], [0, 0, 2])
    tensor([1, 0, 4], dtype=torch.int32)
    """
    return _sorted("segment_min", partial(grouping.extreme, reduce="amin", empty=0), data, segment_ids, REAL)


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
    return _unsorted("unsorted_segment_sum", grouping.sum_rows, data, segment_ids, num_segments, NUMERIC)


@export("math.unsorted_segment_prod")
def unsorted_segment_prod(
    data: TensorLike, segment_ids: TensorLike, num_segments: IntLike, name: str | None = None
) -> Tensor:
    """Multiply slices, grouped as in `tf.math.unsorted_segment_sum`. An empty segment gives 1.

    >>> tf.math.unsorted_segment_prod([2, 3, 4], [1, 0, 1], 3)
    tensor([3, 8, 1], dtype=torch.int32)
    """
    return _unsorted("unsorted_segment_prod", grouping.product, data, segment_ids, num_segments, NUMERIC)


@export("math.unsorted_segment_mean")
def unsorted_segment_mean(
    data: TensorLike, segment_ids: TensorLike, num_segments: IntLike, name: str | None = None
) -> Tensor:
    """Average slices, grouped as in `tf.math.unsorted_segment_sum`.

    An empty segment gives 0. Integers give the dtype of `tf.divide`.

    >>> tf.math.unsorted_segment_mean([1.0, 2.0, 4.0], [1, 0, 1], 3)
    tensor([2.0000, 2.5000, 0.0000])
    """
    return _unsorted("unsorted_segment_mean", grouping.true_mean, data, segment_ids, num_segments, REAL)


@export("math.unsorted_segment_sqrt_n")
def unsorted_segment_sqrt_n(
    data: TensorLike, segment_ids: TensorLike, num_segments: IntLike, name: str | None = None
) -> Tensor:
    """Divide each sum of `tf.math.unsorted_segment_sum` by the square root of its number of slices.

    >>> tf.math.unsorted_segment_sqrt_n([1.0, 2.0, 4.0], [1, 0, 1], 3)
    tensor([2.0000, 3.5355, 0.0000])
    """
    return _unsorted(
        "unsorted_segment_sqrt_n",
        partial(grouping.average, root=True),
        data,
        segment_ids,
        num_segments,
        FLOATING,
    )


@export("math.unsorted_segment_max")
def unsorted_segment_max(
    data: TensorLike, segment_ids: TensorLike, num_segments: IntLike, name: str | None = None
) -> Tensor:
    """Take the maximum of slices, grouped as in `tf.math.unsorted_segment_sum`. Ties share the gradient.

    An empty segment gives the least finite value of the dtype.

    >>> tf.math.unsorted_segment_max([1, 2, 4], [1, 0, 1], 3)
    tensor([          2,           4, -2147483648], dtype=torch.int32)
    """
    return _unsorted(
        "unsorted_segment_max",
        partial(grouping.extreme, reduce="amax", empty=None),
        data,
        segment_ids,
        num_segments,
        REAL,
    )


@export("math.unsorted_segment_min")
def unsorted_segment_min(
    data: TensorLike, segment_ids: TensorLike, num_segments: IntLike, name: str | None = None
) -> Tensor:
    """Take the minimum of slices, grouped as in `tf.math.unsorted_segment_sum`. Ties share the gradient.

    An empty segment gives the greatest finite value of the dtype.

    >>> tf.math.unsorted_segment_min([1, 2, 4], [1, 0, 1], 3)
    tensor([         2,          1, 2147483647], dtype=torch.int32)
    """
    return _unsorted(
        "unsorted_segment_min",
        partial(grouping.extreme, reduce="amin", empty=None),
        data,
        segment_ids,
        num_segments,
        REAL,
    )
