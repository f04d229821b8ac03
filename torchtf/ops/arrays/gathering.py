"""Reading slices at given indices."""

import math

import torch
from torch import Tensor

from torchtf._core.convert import TensorLike, to_tensor
from torchtf._core.dtypes import as_dtype_of, as_signed
from torchtf._core.errors import InvalidArgumentError
from torchtf._core.export import export
from torchtf._core.shapes import IntLike, to_axis, to_int
from torchtf._core.tracing import known, readable, same_shape
from torchtf._native import accelerate
from torchtf.ops.arrays.indices import (
    bounded,
    flat_rows,
    ignores_bad_indices,
    is_dense,
    require_inside,
    to_indices,
)


def take(x: Tensor, indices: Tensor, axis: int, batch: int = 0) -> Tensor:
    """Gather along `axis`, separately for each of the first `batch` axes. Indices must be in range."""
    if not batch and indices.dim() == 1:
        return x.index_select(axis, indices)
    # One call in place of three, but its gradient is slow for short rows.
    if not axis and x.dim() == 2 and not x.requires_grad:
        return torch.embedding(x, indices)
    sizes, wanted = x.shape, indices.shape
    if batch == axis == len(sizes) - 1 == len(wanted) - 1:
        return x.gather(axis, indices if indices.dtype is torch.int64 else indices.long())
    shape = (*sizes[:axis], *wanted[batch:], *sizes[axis + 1 :])
    if not batch:
        return x.index_select(axis, indices.flatten()).view(shape)
    count, middle, size = math.prod(sizes[:batch]), math.prod(sizes[batch:axis]), sizes[axis]
    inner, picks = math.prod(sizes[axis + 1 :]), math.prod(wanted[batch:])
    indices = indices.long().reshape(count, 1, picks)
    if axis == len(sizes) - 1:
        return x.reshape(count, middle, size).gather(2, indices.expand(count, middle, picks)).reshape(shape)
    starts = torch.arange(count * middle, device=x.device).view(count, middle, 1) * size
    return (
        x.reshape(count * middle * size, inner).index_select(0, (starts + indices).flatten()).reshape(shape)
    )


def _masked_take(x: Tensor, indices: Tensor, inside: Tensor | None, axis: int, batch: int) -> Tensor:
    if inside is None:
        return take(x, indices, axis, batch)
    if known(x.shape[axis] == 0):
        x = torch.constant_pad_nd(x, [0, 0] * (x.dim() - 1 - axis) + [0, 1])
    spread = (
        *inside.shape[:batch],
        *[1] * (axis - batch),
        *inside.shape[batch:],
        *[1] * (x.dim() - 1 - axis),
    )
    return take(x, indices, axis, batch).masked_fill(~inside.reshape(spread), 0)


def checked_take(label: str, x: Tensor, indices: Tensor, axis: int, batch: int = 0) -> Tensor:
    """`take` for any dtype and any index. `label` names the op and its index argument."""
    sizes, bits = x.shape, as_signed(x)
    # With nothing to read, no index is wrong.
    hollow = known(x.numel() == 0) and any(known(n == 0) for i, n in enumerate(sizes) if i != axis)
    if not readable(indices) or hollow:
        context = f"for axis {axis} of params"
        return as_dtype_of(
            _masked_take(bits, *bounded(indices, [sizes[axis]], label, context, hollow), axis, batch), x
        )
    # torch's own check is free, but does not cover indices that have been given an offset.
    if not batch or axis == len(sizes) - 1:
        try:
            return as_dtype_of(take(bits, indices, axis, batch), x)
        except (IndexError, RuntimeError):
            pass
    require_inside(indices, [sizes[axis]], label, f"for axis {axis} of params with shape {tuple(sizes)}")
    return as_dtype_of(take(bits, indices, axis, batch), x)


def _require_batch(op: str, x: torch.Size, indices: torch.Size, batch: int) -> None:
    if not same_shape(x[:batch], indices[:batch]):
        raise InvalidArgumentError(
            f"{op}: params {tuple(x)} and indices {tuple(indices)} must agree in their first {batch} axes"
        )


@export("gather")
def gather(
    params: TensorLike,
    indices: TensorLike,
    validate_indices: bool | None = None,
    axis: IntLike | None = None,
    batch_dims: IntLike = 0,
    name: str | None = None,
) -> Tensor:
    """Take slices along `axis`, which defaults to `batch_dims`. This is not `torch.gather`.

    The shape is `params.shape[:axis] + indices.shape[batch_dims:] + params.shape[axis + 1:]`. An index
    outside `[0, size)`, a negative one too, raises on the CPU and gives zeros on other devices.
    `validate_indices` has no effect, as in TensorFlow.

    >>> tf.gather([[1.0, 2.0], [3.0, 4.0]], [1, 0], batch_dims=1)
    tensor([2., 3.])
    """
    op = "gather"
    index, x = to_indices(op, "indices", indices, to_tensor(op, "params", params))
    given = batch = to_int(op, "batch_dims", batch_dims)
    along = to_axis(op, "axis", given if axis is None else axis, x.dim())
    if batch:
        batch += index.dim() if batch < 0 else 0
        if not 0 <= batch <= min(index.dim(), along):
            raise InvalidArgumentError(
                f"{op}: batch_dims = {given} must not exceed axis, {along}, "
                f"or the rank of indices, {index.dim()}"
            )
        _require_batch(op, x.shape, index.shape, batch)
    return checked_take("gather: indices", x, index, along, batch)


@export("compat.v1.gather", "array_ops.gather")
def gather_v1(
    params: TensorLike,
    indices: TensorLike,
    validate_indices: bool | None = None,
    name: str | None = None,
    axis: IntLike | None = None,
    batch_dims: IntLike = 0,
) -> Tensor:
    """`tf.gather` with TensorFlow 1's parameters.

    >>> tf.compat.v1.gather([5.0, 6.0, 7.0], [2, 0])
    tensor([7., 5.])
    """
    return gather(params, indices, validate_indices, axis, batch_dims)


def _slices_at(x: Tensor, index: Tensor, batch: int = 0, ignore: bool = False) -> Tensor:
    op, sizes = "gather_nd", x.shape
    if not 0 <= batch < min(index.dim(), len(sizes)):
        raise InvalidArgumentError(
            f"{op}: batch_dims = {batch} must be at least 0, and below the ranks of params {tuple(sizes)} "
            f"and indices {tuple(index.shape)}"
        )
    end = batch + int(index.shape[-1])
    if end > len(sizes):
        raise InvalidArgumentError(
            f"{op}: indices {tuple(index.shape)} holds more coordinates than params {tuple(sizes)} has axes"
        )
    if batch:
        _require_batch(op, sizes, index.shape, batch)
    elif end > 1 and not ignore and readable(index) and not x.is_contiguous():
        # Merging its axes would copy all of it.
        require_inside(index, sizes[:end], "gather_nd: indices", "for params")
        return as_dtype_of(as_signed(x)[index.unsqueeze(0).unbind(-1)].squeeze(0), x)
    rows, inside = flat_rows(index, sizes[batch:end], "gather_nd: indices", "for params", ignore)
    table = as_signed(x).reshape(*sizes[:batch], math.prod(sizes[batch:end]), *sizes[end:])
    return as_dtype_of(_masked_take(table, rows, inside, batch, batch), x)


_gather_nd = accelerate("gather_nd(Tensor x, Tensor indices) -> Tensor", _slices_at, is_dense)


@export("gather_nd")
def gather_nd(
    params: TensorLike,
    indices: TensorLike,
    batch_dims: IntLike = 0,
    name: str | None = None,
    bad_indices_policy: str = "",
) -> Tensor:
    """Take the slices whose leading coordinates lie along the last axis of `indices`.

    The shape is `indices.shape[:-1] + params.shape[batch_dims + indices.shape[-1]:]`. A bad coordinate
    raises on the CPU, and gives zeros on other devices or with `bad_indices_policy="IGNORE"`.

    >>> tf.gather_nd([[1.0, 2.0], [3.0, 4.0]], [[1, 0], [0, 1]])
    tensor([3., 2.])
    """
    op = "gather_nd"
    index, x = to_indices(op, "indices", indices, to_tensor(op, "params", params))
    batch, ignore = to_int(op, "batch_dims", batch_dims), ignores_bad_indices(op, bad_indices_policy)
    return _slices_at(x, index, batch, ignore) if batch or ignore else _gather_nd(x, index)


@export("compat.v1.gather_nd", "array_ops.gather_nd")
def gather_nd_v1(
    params: TensorLike,
    indices: TensorLike,
    name: str | None = None,
    batch_dims: IntLike = 0,
    bad_indices_policy: str = "",
) -> Tensor:
    """`tf.gather_nd` with TensorFlow 1's parameters.

    >>> tf.compat.v1.gather_nd([[1.0, 2.0], [3.0, 4.0]], [[1], [0]], batch_dims=1)
    tensor([2., 3.])
    """
    return gather_nd(params, indices, batch_dims, name, bad_indices_policy)
