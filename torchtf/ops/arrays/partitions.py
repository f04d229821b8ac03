"""Dealing rows out to several tensors, and merging them again. Result sizes depend on the indices."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from torchtf._core.convert import TensorLike, to_tensor, to_tensor_list
from torchtf._core.dtypes import INDEX, as_dtype_of, as_signed
from torchtf._core.errors import InvalidArgumentError
from torchtf._core.export import export
from torchtf._core.shapes import IntLike, checked_shape, to_int
from torchtf._core.tracing import readable, same_shape
from torchtf._native import accelerate
from torchtf.ops.arrays.gathering import take
from torchtf.ops.arrays.indices import bounded, to_indices
from torchtf.ops.arrays.joining import MAX_PARTS
from torchtf.ops.arrays.rules import keep_copies


def _as_rows(op: str, arg: str, index: Tensor, data: Tensor) -> tuple[Tensor, Tensor]:
    """Return indices as a vector, and the data with one row for each."""
    rank = index.dim()
    if not same_shape(data.shape[:rank], index.shape):
        raise InvalidArgumentError(
            f"{op}: data {tuple(data.shape)} must start with the shape of {arg}, {tuple(index.shape)}"
        )
    return index.reshape(-1), as_signed(data).reshape(index.numel(), *data.shape[rank:])


def _dealt(x: Tensor, partitions: Tensor, count: int) -> list[Tensor]:
    op = "dynamic_partition"
    if not 0 < count <= MAX_PARTS:
        raise InvalidArgumentError(f"{op}: num_partitions must be in [1, 2^24], not {count}")
    labels, rows = _as_rows(op, "partitions", partitions, x)
    labels, inside = bounded(labels, [count], f"{op}: partitions")
    if inside is not None:
        labels = labels.masked_fill(~inside, count)
    # Sorting is by radix, so narrow keys take fewer passes.
    keys, order = labels.to(torch.uint8 if count < 255 else torch.int32).sort(stable=True)
    ends = torch.searchsorted(keys, torch.arange(count + 1, dtype=keys.dtype, device=keys.device), right=True)
    sizes = torch.diff(ends, prepend=ends.new_zeros(1)).tolist()
    return [as_dtype_of(rows.index_select(0, part), x) for part in order.split_with_sizes(sizes)[:count]]


def _save(ctx: Any, inputs: tuple[Tensor, Tensor, int], output: Any) -> None:
    keep_copies(ctx, inputs[1])
    ctx.shape = inputs[0].shape


def _backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, None, None]:
    (labels,) = ctx.saved_tensors
    places = _partition(torch.arange(labels.numel(), device=labels.device), labels.reshape(-1), len(grads))
    return _stitch([*grads, *places]).view(ctx.shape), None, None


_partition: Callable[..., Sequence[Tensor]] = accelerate(
    "dynamic_partition(Tensor x, Tensor partitions, int count) -> Tensor[]",
    _dealt,
    setup=_save,
    backward=_backward,
)


@export("dynamic_partition")
def dynamic_partition(
    data: TensorLike, partitions: TensorLike, num_partitions: IntLike, name: str | None = None
) -> list[Tensor]:
    """Return `num_partitions` tensors, of which number i holds `data[partitions == i]`.

    A partition that is out of range raises on the CPU, and is left out on other devices.

    >>> tf.dynamic_partition([1.0, 2.0, 3.0], [1, 0, 1], 2)
    [tensor([2.]), tensor([1., 3.])]
    """
    op = "dynamic_partition"
    labels, x = to_indices(op, "partitions", partitions, to_tensor(op, "data", data))
    return list(_partition(x, labels, to_int(op, "num_partitions", num_partitions)))


def _merged(operands: list[Tensor]) -> Tensor:
    """`operands` is all of the data, and then all of the indices."""
    op, count = "dynamic_stitch", len(operands) // 2
    values, indices = operands[:count], operands[count:]
    pairs = [_as_rows(op, f"indices[{m}]", indices[m], x) for m, x in enumerate(values)]
    row_shape = pairs[0][1].shape[1:]
    for m, (_, rows) in enumerate(pairs):
        if not same_shape(rows.shape[1:], row_shape):
            raise InvalidArgumentError(
                f"{op}: the rows of data[{m}] must have shape {tuple(row_shape)}, not {tuple(rows.shape[1:])}"
            )
    targets = torch.cat([index for index, _ in pairs]).long()
    table = torch.cat([pairs[0][1].new_zeros(1, *row_shape), *[rows for _, rows in pairs]])
    low, high = torch.stack(torch.aminmax(targets)).tolist() if targets.numel() else (0, -1)
    if torch.compiler.is_compiling():
        torch._check(low >= 0)
        torch._check(high >= -1)
    elif low < 0:
        raise InvalidArgumentError(f"{op}: indices must not be negative, but one is {low}")
    checked_shape(op, "the result", [high + 1, *row_shape])
    # Row 0 of the table is the zeros, and a later row has a higher number, on any device.
    numbers = torch.arange(1, table.shape[0], device=table.device)
    sources = numbers.new_zeros(high + 1).scatter_reduce(0, targets, numbers, "amax")
    return as_dtype_of(table.index_select(0, sources), values[0])


def _unstitch(ctx: Any, grad: Tensor) -> list[Tensor | None]:
    indices = ctx.saved_tensors
    counts = [index.numel() for index in indices]
    # A row that a later one has replaced gets no gradient. Stitching the rows' numbers shows which stayed.
    dtype = torch.int32 if sum(counts) < 2**31 - 1 else torch.int64
    numbers = torch.arange(1, sum(counts) + 1, dtype=dtype, device=grad.device)
    numbered = [part.view(index.shape) for part, index in zip(numbers.split(counts), indices, strict=True)]
    stayed = _stitch([*numbered, *indices])
    repeats = not readable(stayed) or stayed.count_nonzero().item() < len(numbers)
    grads: list[Tensor | None] = []
    for index, own, needed in zip(indices, numbered, ctx.needs_input_grad[0], strict=False):
        rows = take(grad, index, 0, 0) if needed else None
        if rows is not None and repeats:
            replaced = take(stayed, index, 0, 0) != own
            rows = rows.masked_fill(replaced.view([*index.shape, *[1] * (grad.dim() - 1)]), 0)
        grads.append(rows)
    return grads + [None] * len(indices)


_stitch: Callable[..., Tensor] = accelerate(
    "dynamic_stitch(Tensor[] operands) -> Tensor",
    _merged,
    setup=lambda ctx, inputs, output: keep_copies(ctx, *inputs[0][len(inputs[0]) // 2 :]),
    backward=_unstitch,
)


@export("dynamic_stitch")
def dynamic_stitch(
    indices: Sequence[TensorLike], data: Sequence[TensorLike], name: str | None = None
) -> Tensor:
    """Return the tensor whose rows `indices[m]` are `data[m]`, for each m.

    It has `max(indices) + 1` rows. The last of duplicates wins, and rows that no index names are zero.

    >>> tf.dynamic_stitch([[0, 2], [1]], [[1.0, 3.0], [2.0]])
    tensor([1., 2., 3.])
    """
    op = "dynamic_stitch"
    values = to_tensor_list(op, "data", data)
    if not values or len(indices) != len(values):
        raise InvalidArgumentError(
            f"{op}: indices and data must have one length above 0, not {len(indices)} and {len(values)}"
        )
    on_cpu = values[0].is_cpu
    for index in indices:
        if not (on_cpu and type(index) is Tensor and index.dtype in INDEX and index.is_cpu):
            pairs = [to_indices(op, f"indices[{m}]", indices[m], values[m]) for m in range(len(values))]
            return _stitch([x for _, x in pairs] + [index for index, _ in pairs])
    return _stitch([*values, *indices])
