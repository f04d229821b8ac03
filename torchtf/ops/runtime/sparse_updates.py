"""Writing to some rows of a Variable, at the cost of those rows alone."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from torchtf._core.convert import to_tensor
from torchtf._core.dtypes import as_dtype_of, as_signed
from torchtf._core.errors import InvalidArgumentError
from torchtf._core.tracing import readable
from torchtf.ops.arrays.indices import require_inside, to_indices
from torchtf.ops.indexed_slices import IndexedSlices

# One of the `tf.tensor_scatter_nd_*` ops.
Combine = Callable[[Tensor, Tensor, Tensor], Tensor]


def as_coordinates(op: str, table: Tensor, sparse_delta: Any) -> tuple[Tensor, Tensor]:
    """Return the indices and updates that `tf.IndexedSlices` stand for. A scalar goes to each row."""
    if not isinstance(sparse_delta, IndexedSlices):
        raise TypeError(f"{op}: sparse_delta must be a tf.IndexedSlices, not {type(sparse_delta).__name__}")
    index, values = to_tensor(op, "indices", sparse_delta.indices), sparse_delta.values
    return index.unsqueeze(-1), values if values.dim() else values.expand(*index.shape, *table.shape[1:])


def write_rows(op: str, combine: Combine, table: Tensor, indices: Any, updates: Tensor) -> None:
    """Set `table` to `combine(table, indices, updates)`."""
    index, _ = to_indices(op, "indices", indices, table)
    if not index.dim() or not 0 < index.shape[-1] <= table.dim():
        raise InvalidArgumentError(
            f"{op}: indices must have 1 to {table.dim()} coordinates along its last axis, but its shape is "
            f"{tuple(index.shape)}"
        )
    index, updates = index.unsqueeze(0), updates.unsqueeze(0)
    if not readable(index):
        # Finding the distinct rows would wait for the device.
        table.copy_(combine(table, index, updates))
        return
    require_inside(index[0], table.shape[: index.shape[-1]], f"{op}: indices", "")
    rows, places = index[..., :1].long().unique(return_inverse=True)
    part = as_dtype_of(as_signed(table).index_select(0, rows), table)
    part = combine(part, torch.cat([places, index[..., 1:]], -1), updates)
    as_signed(table).index_copy_(0, rows, as_signed(part))
