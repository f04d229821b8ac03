"""Repeating elements: tiles, broadcasts and grids."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.compiler import is_compiling

from torchtf._core.convert import TensorLike, snapshot, to_tensor, to_tensor_list
from torchtf._core.devices import move
from torchtf._core.dtypes import INTEGER, as_dtype_of, as_signed, require_dtype
from torchtf._core.errors import ArgumentTypeError, InvalidArgumentError
from torchtf._core.export import export
from torchtf._core.shapes import IntLike, IntsLike, checked_shape, to_axis, to_ints, to_shape
from torchtf._core.tracing import known, readable
from torchtf._native import accelerate
from torchtf.ops.arrays.gathering import take


def _materialized(x: Tensor) -> Tensor:
    return x.clone(memory_format=torch.contiguous_format)


def _tiled(x: Tensor, counts: list[int]) -> Tensor:
    checked_shape("tile", "multiples", counts)
    if len(counts) != x.dim():
        raise InvalidArgumentError(
            f"tile: multiples {counts} must have an entry for each axis of {tuple(x.shape)}"
        )
    shape, single, copies = [], [], []
    for size, count in zip(x.shape, counts, strict=True):
        shape.append(size * count)
        single += [1, size]
        copies += [count, size]
    checked_shape("tile", "the result", shape)
    return _materialized(x.view(single).expand(copies)).view(shape)


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.shape, ctx.options = inputs[0].shape, inputs[1:]


def _untile(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
    # torch sums over several axes at once many times more slowly. Half types still round once.
    total = grad.to(torch.promote_types(grad.dtype, torch.float32))
    for axis, (count, size) in enumerate(zip(ctx.options[0], ctx.shape, strict=True)):
        if count != 1:
            total = total.reshape(*total.shape[:axis], count, size, *total.shape[axis + 1 :]).sum(axis)
    return total.to(grad.dtype), None


_tile = accelerate("tile(Tensor x, int[] multiples) -> Tensor", _tiled, setup=_save, backward=_untile)


@export("tile", "array_ops.tile")
def tile(input: TensorLike, multiples: IntsLike, name: str | None = None) -> Tensor:
    """Lay `multiples[i]` copies of `input` side by side along each axis i.

    Unlike in `torch.tile`, `multiples` must have exactly one entry for each axis.

    >>> tf.tile([1.0, 2.0], [2])
    tensor([1., 2., 1., 2.])
    """
    return _tile(to_tensor("tile", "input", input), to_ints("tile", "multiples", multiples))


@export("broadcast_to", "array_ops.broadcast_to")
def broadcast_to(input: TensorLike, shape: IntsLike, name: str | None = None) -> Tensor:
    """Return `input` broadcast to `shape`, as a view. Unlike in `Tensor.expand`, no size may be -1.

    >>> tf.broadcast_to([1.0, 2.0], [2, 2])
    tensor([[1., 2.],
            [1., 2.]])
    """
    x = to_tensor("broadcast_to", "input", input)
    sizes = to_shape("broadcast_to", "shape", shape)
    try:
        return torch.broadcast_to(snapshot(x, x), sizes)
    except RuntimeError:
        raise InvalidArgumentError(
            f"broadcast_to: input of shape {tuple(x.shape)} does not broadcast to shape {tuple(sizes)}"
        ) from None


def _repeated(x: Tensor, count: int, axis: int) -> Tensor:
    before, size, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    copies = checked_shape("repeat", "input with its repeats", [*before, size, count, *after])
    return _materialized(x.unsqueeze(axis + 1).expand(copies)).view(*before, size * count, *after)


def _unrepeat(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
    (count, axis), shape = ctx.options, ctx.shape
    return grad.reshape(*shape[: axis + 1], count, *shape[axis + 1 :]).sum(axis + 1), None, None


_repeat = accelerate(
    "repeat(Tensor x, int count, int axis) -> Tensor", _repeated, setup=_save, backward=_unrepeat
)
_FEW = 2**15


def _repeated_few(x: Tensor, counts: list[int] | np.ndarray, axis: int) -> Tensor:
    # torch wakes its threads for as few as two counts, which on a busy machine takes milliseconds.
    sources = torch.from_numpy(np.arange(len(counts)).repeat(counts))
    return as_dtype_of(take(as_signed(x), sources, axis, 0), x)


@export("repeat", "array_ops.repeat")
def repeat(
    input: TensorLike, repeats: IntsLike, axis: IntLike | None = None, name: str | None = None
) -> Tensor:
    """Repeat each slice along `axis` (each element, if None) by one count, or by a count of its own.

    This is torch's `repeat_interleave`. `Tensor.repeat` is `tf.tile`.

    >>> tf.repeat([1.0, 2.0], [2, 1])
    tensor([1., 1., 2.])
    """
    op = "repeat"
    x = to_tensor(op, "input", input)
    x = x.reshape(-1) if axis is None or not x.dim() else x
    along = 0 if axis is None else to_axis(op, "axis", axis, x.dim())
    if isinstance(repeats, (list, tuple)) and len(repeats) > 1 and readable(x):
        listed = to_ints(op, "repeats", repeats)
        if len(listed) == x.shape[along] and min(listed) >= 0 and sum(listed) < _FEW:
            return _repeated_few(x, listed, along)
    counts: Any = repeats
    if not isinstance(counts, (int, torch.SymInt)):
        counts = to_tensor(op, "repeats", repeats, device="cpu")
        if counts.numel():
            require_dtype(op, "repeats", counts.dtype, INTEGER, ArgumentTypeError)
        if counts.dim() == 0 or (counts.dim() == 1 and known(counts.numel() == 1)):
            counts = counts.item()
    if not isinstance(counts, Tensor):
        return _repeat(x, counts, along)
    size = x.shape[along]
    if counts.dim() != 1 or known(counts.shape[0] != size):
        raise InvalidArgumentError(
            f"{op}: repeats must be one count or a vector of {size}, not of shape {tuple(counts.shape)}"
        )
    counts, total, least = counts.long(), None, 0
    if isinstance(repeats, (list, tuple)):
        listed = to_ints(op, "repeats", repeats)
        total = sum(listed)
        least = 0 if is_compiling() else min(listed, default=0)
    elif readable(counts) and size:
        # Summed as floats, a total that overflows stays large. One that can be allocated is exact.
        total, least = int(counts.sum(dtype=torch.float64).item()), int(counts.min())
    elif not counts.is_cpu:
        counts = counts.clamp(min=0)
    if least < 0:
        raise InvalidArgumentError(f"{op}: repeats must not hold a negative count")
    if total is not None:
        checked_shape(op, "the result", [total if i == along else n for i, n in enumerate(x.shape)])
    if total is not None and x.is_cpu and readable(counts):
        if total < _FEW:
            return _repeated_few(x, counts.numpy(), along)
        return as_dtype_of(
            take(as_signed(x), torch.repeat_interleave(counts, output_size=total), along, 0), x
        )
    counts = move(op, "repeats", counts, x.device) if counts.is_cpu else counts
    x = move(op, "input", x, counts.device)
    return as_dtype_of(as_signed(x).repeat_interleave(counts, along, output_size=total), x)


@export("meshgrid", "array_ops.meshgrid")
def meshgrid(
    *args: TensorLike,
    indexing: str = "xy",
    name: str | None = "meshgrid",
    sparse: bool = False,
    copy: bool = True,
) -> list[Tensor]:
    """Spread N vectors of one dtype over an N-dimensional grid.

    The default, "xy", swaps the first two axes, unlike `torch.meshgrid`'s. As in numpy, `sparse` keeps the
    other axes at size 1, and `copy=False` gives views.

    >>> tf.meshgrid([1.0, 2.0], [3.0])
    [tensor([[1., 2.]]), tensor([[3., 3.]])]
    """
    op = "meshgrid"
    if indexing not in ("xy", "ij"):
        raise ValueError(f"{op}: indexing must be 'xy' or 'ij', not {indexing!r}")
    vectors = to_tensor_list(op, "args", [to_tensor(op, "args", each) for each in args])
    shape, order = [vector.numel() for vector in vectors], list(range(len(vectors)))
    if indexing == "xy" and len(vectors) > 1:
        shape[0], shape[1], order[0], order[1] = shape[1], shape[0], 1, 0
    checked_shape(op, "the grid", [1] * len(shape) if sparse else shape)
    grids = []
    for vector, axis in zip(vectors, order, strict=True):
        line, copies = [1] * len(shape), [1] * len(shape) if sparse else [*shape]
        line[axis], copies[axis] = shape[axis], 1
        if copy:
            grids.append(_tile(torch.reshape(vector, line), copies))
        else:
            grids.append(snapshot(vector, vector).reshape(line).expand(line if sparse else shape))
    return grids
