"""Batches of sequences with their own lengths, and searching in sorted ones."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torchtf._core.arguments import either
from torchtf._core.convert import TensorLike, to_tensor, to_tensors
from torchtf._core.dtypes import (
    INDEX,
    INTEGER,
    REAL,
    SIGNED_TWIN,
    DTypeLike,
    as_dtype_of,
    as_signed,
    require_dtype,
    to_dtype,
)
from torchtf._core.errors import InvalidArgumentError
from torchtf._core.export import export
from torchtf._core.shapes import IntLike, checked_shape, require_scalar, to_axis
from torchtf._core.tracing import known, readable, recorded, same_shape
from torchtf._native import accelerate
from torchtf.ops.arrays.coordinates import KERNEL_DTYPES
from torchtf.ops.arrays.indices import bounded, to_indices
from torchtf.ops.arrays.rules import keep_copies
from torchtf.ops.math.unsigned import to_ordered


def _compared(x: Tensor, width: int) -> Tensor:
    steps = torch.arange(width, dtype=torch.int64 if known(width >= 2**31) else x.dtype, device=x.device)
    return steps < x.unsqueeze(-1)


_mask = accelerate("sequence_mask(Tensor lengths, int width) -> Tensor", _compared)


@export("sequence_mask", "array_ops.sequence_mask")
def sequence_mask(
    lengths: TensorLike,
    maxlen: TensorLike | None = None,
    dtype: DTypeLike = torch.bool,
    name: str | None = None,
) -> Tensor:
    """Return the mask `[..., maxlen]` whose first `lengths[...]` entries are true.

    `maxlen` defaults to the greatest length, and reading that waits for the device.

    >>> tf.sequence_mask([1, 2], 3, tf.float32)
    tensor([[1., 0., 0.],
            [1., 1., 0.]])
    """
    op = "sequence_mask"
    x = to_tensor(op, "lengths", lengths).detach()
    require_dtype(op, "lengths", x.dtype, REAL | {torch.bool})
    x = x.long() if x.dtype in SIGNED_TWIN else x
    width: Any = maxlen
    if maxlen is None:
        width = x.max().clamp(min=0) if x.numel() else 0
    if not isinstance(width, (int, torch.SymInt)):
        width = to_tensor(op, "maxlen", width, device="cpu")
        require_scalar(op, "maxlen", width, ValueError)
        # Lengths take the dtype of maxlen: a fraction counts as a step under a float, and not under an int.
        if width.is_floating_point():
            x, width = x.to(width.dtype).ceil(), width.ceil()
        width = width.long().item()
    checked_shape(op, "lengths with maxlen", [*x.shape, width])
    mask = _mask(x if x.dtype in INDEX else x.long(), width)
    return mask if dtype is None or dtype is torch.bool else mask.to(to_dtype(op, "dtype", dtype))


def _reversed(x: Tensor, lengths: Tensor, time: int, batch: int) -> Tensor:
    op = "reverse_sequence"
    if time == batch or not same_shape(lengths.shape, (x.shape[batch],)):
        raise InvalidArgumentError(
            f"{op}: seq_axis {time} must differ from batch_axis {batch}, and seq_lengths "
            f"{tuple(lengths.shape)} have one entry for each index of that axis of input {tuple(x.shape)}"
        )
    size = x.shape[time]
    lengths = bounded(lengths, [size + 1], f"{op}: seq_lengths")[0]
    steps = torch.arange(size, device=x.device).view(size, *[1] * (x.dim() - 1 - time))
    last = lengths.view(x.shape[batch], *[1] * (x.dim() - 1 - batch)) - 1
    sources = torch.where(steps > last, steps, last - steps)
    return as_dtype_of(as_signed(x).gather(time, sources.expand(x.shape)), x)


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    keep_copies(ctx, inputs[1])
    ctx.axes = inputs[2:]


_reverse_sequence: Callable[..., Tensor] = accelerate(
    "reverse_sequence(Tensor x, Tensor lengths, int time, int batch) -> Tensor",
    _reversed,
    setup=_save,
    backward=lambda ctx, grad: (_reverse_sequence(grad, *ctx.saved_tensors, *ctx.axes), None, None, None),
)


@export("reverse_sequence")
def reverse_sequence(
    input: TensorLike,
    seq_lengths: TensorLike,
    seq_axis: IntLike | None = None,
    batch_axis: IntLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Reverse the first `seq_lengths[i]` steps along `seq_axis`, for each i along `batch_axis` (default 0).

    A length that is out of range raises on the CPU, and counts as 0 on other devices.

    >>> tf.reverse_sequence([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]], [2, 3], seq_axis=1)
    tensor([[2., 1., 3.],
            [6., 5., 4.]])
    """
    op = "reverse_sequence"
    if seq_axis is None:
        raise TypeError(f"{op}: seq_axis must be an integer, not None")
    lengths, x = to_indices(op, "seq_lengths", seq_lengths, to_tensor(op, "input", input))
    time = to_axis(op, "seq_axis", seq_axis, x.dim())
    batch = to_axis(op, "batch_axis", 0 if batch_axis is None else batch_axis, x.dim())
    return _reverse_sequence(x, lengths, time, batch)


@export("compat.v1.reverse_sequence", "array_ops.reverse_sequence")
def reverse_sequence_v1(
    input: TensorLike,
    seq_lengths: TensorLike,
    seq_axis: IntLike | None = None,
    batch_axis: IntLike | None = None,
    name: str | None = None,
    seq_dim: IntLike | None = None,
    batch_dim: IntLike | None = None,
) -> Tensor:
    """`tf.reverse_sequence` with TensorFlow 1's parameters.

    >>> tf.compat.v1.reverse_sequence([[1.0, 2.0, 3.0]], [2], seq_dim=1)
    tensor([[2., 1., 3.]])
    """
    op = "reverse_sequence"
    time = either(op, seq_axis=seq_axis, seq_dim=seq_dim)
    return reverse_sequence(input, seq_lengths, time, either(op, batch_axis=batch_axis, batch_dim=batch_dim))


def _searched(rows: Tensor, keys: Tensor, right: bool, narrow: bool) -> Tensor:
    # TensorFlow moves on past what is below the key, and torch past what is not at least the key.
    unordered = not right and keys.is_floating_point()
    # A sorted row has any NaN at its end, and a pass over a long one would cost more than the search.
    long = readable(rows) and not recorded() and rows.shape[-1] > 1024
    if unordered and (not long or rows[..., -1].isnan().any()):
        rows = rows.masked_fill(rows.isnan(), math.inf)
    found = torch.searchsorted(rows.contiguous(), keys.contiguous(), out_int32=narrow, right=right)
    return found.masked_fill(keys.isnan(), 0) if unordered else found


_search = accelerate(
    "searchsorted(Tensor rows, Tensor keys, bool right, bool narrow) -> Tensor",
    _searched,
    lambda rows, *_: rows.dtype in KERNEL_DTYPES,
)


@export("searchsorted", "array_ops.searchsorted")
def searchsorted(
    sorted_sequence: TensorLike,
    values: TensorLike,
    side: str = "left",
    out_type: DTypeLike = torch.int32,
    name: str | None = None,
) -> Tensor:
    """Return where each of `values` `[..., M]` would go in its row of `sorted_sequence` `[..., N]`.

    Unlike in torch, the result is int32, both need as many rows, and on the left a NaN goes first.

    >>> tf.searchsorted([1.0, 2.0, 2.0], [2.0, 5.0], side="right")
    tensor([3, 3], dtype=torch.int32)
    """
    op = "searchsorted"
    if side not in ("left", "right"):
        raise ValueError(f"{op}: side must be 'left' or 'right', not {side!r}")
    dtype = torch.int32 if out_type is None else to_dtype(op, "out_type", out_type)
    require_dtype(op, "out_type", dtype, INDEX)
    rows, keys = to_tensors(op, sorted_sequence=sorted_sequence, values=values)
    require_dtype(op, "values", keys.dtype, REAL)
    count = math.prod(rows.shape[:-1])
    if not rows.dim() or not keys.dim() or known(count != math.prod(keys.shape[:-1])):
        raise InvalidArgumentError(
            f"{op}: sorted_sequence {tuple(rows.shape)} and values {tuple(keys.shape)} must have rank 1 or "
            "more, and the same number of rows"
        )
    if not same_shape(rows.shape[:-1], keys.shape[:-1]):
        rows = rows.reshape(*keys.shape[:-1], rows.shape[-1])
    if rows.requires_grad or keys.requires_grad:
        rows, keys = rows.detach(), keys.detach()
    return _search(to_ordered(rows), to_ordered(keys), side == "right", dtype is torch.int32)


def _inverted(order: Tensor) -> Tensor:
    op = "invert_permutation"
    require_dtype(op, "x", order.dtype, INDEX)
    if order.dim() != 1:
        raise InvalidArgumentError(f"{op}: x must be a vector, not of shape {tuple(order.shape)}")
    size = order.shape[0]
    steps = torch.arange(size, dtype=order.dtype, device=order.device)
    if size and readable(order):
        try:
            inverse = torch.full_like(steps, -1).scatter_(0, order.long(), steps)
            if inverse.min().item() >= 0:
                return inverse
        except (IndexError, RuntimeError):
            pass
    targets, inside = bounded(order, [size], f"{op}: x")
    targets = targets if inside is None else targets.masked_fill(~inside, size)
    inverse = order.new_full((size + 1,), -1).scatter(0, targets.long(), steps)[:size]
    if inside is None:
        return bounded(inverse, [size], f"{op}: x holds a duplicate, so that its inverse")[0]
    return inverse


_invert_permutation = accelerate("invert_permutation(Tensor x) -> Tensor", _inverted)


@export("math.invert_permutation", "invert_permutation", "array_ops.invert_permutation")
def invert_permutation(x: TensorLike, name: str | None = None) -> Tensor:
    """Return the vector y with `y[x[i]] = i`.

    What is not a permutation raises on the CPU. Elsewhere, y is -1 at each value that `x` lacks.

    >>> tf.math.invert_permutation([2, 0, 1])
    tensor([1, 2, 0], dtype=torch.int32)
    """
    if isinstance(x, Tensor):
        return _invert_permutation(x)
    order = to_tensor("invert_permutation", "x", x)
    if (isinstance(x, np.ndarray) and order.dtype in INTEGER) or (isinstance(x, (list, tuple)) and not x):
        order = order.long().clamp(-1, 2**31 - 1).int()
    return _invert_permutation(order)
