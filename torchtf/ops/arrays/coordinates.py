"""Reading slices at given coordinates, and adding them up again: each is the other's gradient."""

import contextlib
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._C import _are_functorch_transforms_active

from torchtf._core.convert import TensorLike, to_tensor
from torchtf._core.dtypes import INDEX, as_dtype_of, as_signed
from torchtf._core.errors import InvalidArgumentError
from torchtf._core.export import export
from torchtf._core.shapes import IntLike, IntsLike, checked_shape, to_int, to_ints
from torchtf._core.tracing import readable, same_shape
from torchtf._native import accelerate
from torchtf.ops.arrays.gathering import masked_take, require_batch, take
from torchtf.ops.arrays.indices import flat_rows, ignores_bad_indices, require_inside, to_indices
from torchtf.ops.arrays.rules import is_dense, keep_copies

KERNEL_DTYPES = INDEX | {torch.float32, torch.float64}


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
        require_batch(op, sizes, index.shape, batch)
        if end == batch + 1 == len(sizes) and not ignore and readable(index) and x.numel():
            # The check that comes with the reads is free.
            with contextlib.suppress(IndexError, RuntimeError):
                return as_dtype_of(take(as_signed(x), index.squeeze(-1), batch, batch), x)
    elif end > 1 and not ignore and readable(index) and not x.is_contiguous():
        # Merging its axes would copy all of it.
        require_inside(index, sizes[:end], "gather_nd: indices", "for params")
        return as_dtype_of(as_signed(x)[index.unsqueeze(0).unbind(-1)].squeeze(0), x)
    rows, inside = flat_rows(index, sizes[batch:end], "gather_nd: indices", "for params", ignore)
    table = as_signed(x).reshape(*sizes[:batch], math.prod(sizes[batch:end]), *sizes[end:])
    return as_dtype_of(masked_take(table, rows, inside, batch, batch), x)


def locate(
    op: str, shape: Sequence[int], indices: Tensor, updates: Tensor, ignore: bool
) -> tuple[Tensor, Tensor, int, bool]:
    """Return the updates' rows, the updates as rows, the number of rows, and whether one more is needed.

    That spare row, after the last, takes the updates whose coordinates are out of range.
    """
    if indices.dim() < 2 or indices.shape[-1] > len(shape):
        raise InvalidArgumentError(
            f"{op}: indices must have rank 2 or more, and at most {len(shape)} coordinates along its last "
            f"axis, but its shape is {tuple(indices.shape)}"
        )
    depth = int(indices.shape[-1])
    expected = (*indices.shape[:-1], *shape[depth:])
    if not same_shape(updates.shape, expected):
        raise InvalidArgumentError(
            f"{op}: updates must have shape {expected} for indices {tuple(indices.shape)} and a result "
            f"{tuple(shape)}, not {tuple(updates.shape)}"
        )
    count = math.prod(shape[:depth])
    rows, inside = flat_rows(indices, shape[:depth], f"{op}: indices", "for the result", ignore)
    if inside is not None:
        rows = rows.masked_fill(~inside, count)
    if rows.dim() > 1:
        rows, updates = rows.flatten(), updates.flatten(0, rows.dim() - 1)
    return rows, updates, count, inside is not None


def spread(rows: Tensor, updates: Tensor) -> Tensor:
    """The row of each element of the updates."""
    return rows.view(-1, *[1] * (updates.dim() - 1)).expand(updates.shape)


def add_rows(table: Tensor, rows: Tensor, updates: Tensor, sign: int = 1, own: bool = False) -> Tensor:
    """`table` plus the updates, in place if it is the caller's `own`."""
    if table.is_complex():
        # index_add multiplies by the sign, and a complex product spreads an infinite part as NaN.
        return table.scatter_add(0, spread(rows, updates), updates if sign > 0 else -updates)
    # vmap cannot add in place if only the indices are batched.
    add = Tensor.index_add_ if own and not _are_functorch_transforms_active() else Tensor.index_add
    return as_dtype_of(add(as_signed(table), 0, rows, as_signed(updates), alpha=sign), table)


def _summed(index: Tensor, values: Tensor, sizes: list[int], ignore: bool = False) -> Tensor:
    checked_shape("scatter_nd", "shape", sizes)
    rows, values, count, spare = locate("scatter_nd", sizes, index, values, ignore)
    table = add_rows(
        values.new_zeros(count + 1 if spare else count, *values.shape[1:]), rows, values, own=True
    )
    return (table[:-1] if spare else table).view(sizes)


def _save_read(ctx: Any, inputs: tuple[Tensor, Tensor], output: Tensor) -> None:
    keep_copies(ctx, inputs[1])
    ctx.sizes = list(inputs[0].shape)


def _unread(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
    (index,) = ctx.saved_tensors
    return _scatter_nd(*((index, grad) if index.dim() > 1 else (index[None], grad[None])), ctx.sizes), None


read_slices = accelerate(
    "gather_nd(Tensor x, Tensor indices) -> Tensor", _slices_at, is_dense, setup=_save_read, backward=_unread
)
_scatter_nd: Callable[..., Tensor] = accelerate(
    "scatter_nd(Tensor indices, Tensor updates, int[] shape) -> Tensor",
    _summed,
    lambda index, values, sizes: values.dtype in KERNEL_DTYPES,
    setup=lambda ctx, inputs, output: keep_copies(ctx, inputs[0]),
    backward=lambda ctx, grad: (None, read_slices(grad, *ctx.saved_tensors), None),
)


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
    return _slices_at(x, index, batch, ignore) if batch or ignore else read_slices(x, index)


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


@export("scatter_nd", "array_ops.scatter_nd")
def scatter_nd(
    indices: TensorLike,
    updates: TensorLike,
    shape: IntsLike,
    bad_indices_policy: str = "",
    name: str | None = None,
) -> Tensor:
    """Return zeros of `shape`, plus each update at its coordinates. Duplicates add up.

    `indices` is `[..., K]`, and `updates` is `indices.shape[:-1] + shape[K:]`.

    >>> tf.scatter_nd([[2], [0], [2]], [1.0, 2.0, 3.0], [4])
    tensor([2., 0., 4., 0.])
    """
    op = "scatter_nd"
    index, values = to_indices(op, "indices", indices, to_tensor(op, "updates", updates))
    sizes = to_ints(op, "shape", shape)
    if ignores_bad_indices(op, bad_indices_policy):
        return _summed(index, values, sizes, ignore=True)
    return _scatter_nd(index, values, sizes)
