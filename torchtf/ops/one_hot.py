"""One-hot encoding."""

import contextlib
import functools

import torch
from torch import Tensor

from torchtf._core.convert import TensorLike, to_tensor
from torchtf._core.devices import same_device
from torchtf._core.dtypes import (
    INDEX,
    INTEGER,
    SIGNED_TWIN,
    DTypeLike,
    as_dtype_of,
    as_signed,
    dtype_name,
    require_dtype,
    to_dtype,
)
from torchtf._core.export import export
from torchtf._core.shapes import IntLike, checked_shape, require_scalar, to_axis, to_int
from torchtf._core.tracing import readable, recorded
from torchtf._native import define

_INDEX_TYPES = INTEGER | {torch.bool}


def _by_comparison(indices: Tensor, depth: int, on: Tensor, off: Tensor, axis: int) -> Tensor:
    classes = torch.arange(depth, device=indices.device).view([depth] + [1] * (indices.dim() - axis))
    return torch.where(indices.unsqueeze(axis) == classes, on, off)


def _by_scatter(indices: Tensor, depth: int, on: Tensor, off: Tensor, axis: int) -> Tensor:
    shape = [*indices.shape[:axis], depth, *indices.shape[axis:]]
    out = off.expand(shape).clone(memory_format=torch.contiguous_format)
    if depth == 0:
        return out
    wanted = indices.unsqueeze(axis).long()
    inside = wanted.clamp(0, depth - 1)
    return out.scatter_(axis, inside, torch.where(inside == wanted, on, off))


_one_hot = define(
    "one_hot(Tensor indices, SymInt depth, Tensor on, Tensor off, int axis) -> Tensor",
    _by_comparison,
    fallback=_by_scatter,
)


@functools.cache
def _one_and_zero(dtype: torch.dtype) -> tuple[Tensor, ...]:
    """Kept, since making them would be a third of a small call. No result shares their memory."""
    return tuple([torch.scalar_tensor(level, dtype=dtype, device="cpu") for level in (1, 0)])


def _level(
    arg: str, value: TensorLike | None, dtype: torch.dtype | None, device: torch.device
) -> Tensor | None:
    if value is None:
        return None
    x = value if isinstance(value, Tensor) else to_tensor("one_hot", arg, value, dtype, device)
    require_scalar("one_hot", arg, x)
    return x


@export("one_hot", "array_ops.one_hot")
def one_hot(
    indices: TensorLike,
    depth: IntLike,
    on_value: TensorLike | None = None,
    off_value: TensorLike | None = None,
    axis: IntLike | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Return `on_value` at each index along a new axis of size `depth`, and `off_value` elsewhere.

    The new axis is the last, or `axis`. Unlike `F.one_hot`, the result is float32 by default, and an
    index outside `[0, depth)` gives `off_value` throughout.

    >>> tf.one_hot([1, -1], 2)
    tensor([[0., 1.],
            [0., 0.]])
    """
    op = "one_hot"
    x = to_tensor(op, "indices", indices)
    if x.dtype not in INDEX:
        if x.dtype not in _INDEX_TYPES and not isinstance(indices, Tensor):
            # As in TensorFlow, floats in a numpy array or a list of tensors are cast. Literals are not.
            with contextlib.suppress(TypeError):
                x = to_tensor(op, "indices", indices, torch.int64)
        require_dtype(op, "indices", x.dtype, _INDEX_TYPES)
        x = x.long()
    shape, device = [*x.shape], x.device
    position = len(shape) if axis is None else to_axis(op, "axis", axis, len(shape) + 1)
    size = to_int(op, "depth", depth)
    shape.insert(position, size)
    checked_shape(op, "the result's shape", shape)

    dtype = None if dtype is None else to_dtype(op, "dtype", dtype)
    if on_value is None and off_value is None and dtype not in SIGNED_TWIN and readable(x) and not recorded():
        one, zero = _one_and_zero(dtype or torch.float32)
        return _one_hot(x, size, one, zero, position)
    on, off = _level("on_value", on_value, dtype, device), _level("off_value", off_value, dtype, device)
    for arg, level in (("on_value", on), ("off_value", off)):
        if level is None:
            continue
        dtype = dtype or level.dtype
        if level.dtype is not dtype:
            raise TypeError(f"{op}: {arg} must have dtype {dtype_name(dtype)}, not {dtype_name(level.dtype)}")
    dtype = dtype or torch.float32
    on = torch.scalar_tensor(1, dtype=dtype, device=device) if on is None else on
    off = torch.scalar_tensor(0, dtype=dtype, device=device) if off is None else off
    if on_value is not None or off_value is not None:
        x, on, off = same_device(op, indices=x, on_value=on.detach(), off_value=off.detach())
    return as_dtype_of(_one_hot(x, size, as_signed(on), as_signed(off), position), on)
