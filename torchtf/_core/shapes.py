"""Sizes, shapes and axes in any spelling, as Python ints."""

from collections.abc import Sequence
from typing import Any, SupportsIndex, TypeAlias

import numpy as np
import torch
from torch import Tensor
from torch.compiler import is_compiling

from torchtf._core.convert import to_tensor
from torchtf._core.dtypes import INTEGER, dtype_name
from torchtf._core.errors import ArgumentTypeError, InvalidArgumentError
from torchtf._core.nesting import NUMPY
from torchtf._core.tracing import known

IntLike: TypeAlias = SupportsIndex | Tensor
IntsLike: TypeAlias = IntLike | Sequence[Any] | np.ndarray

MAX_RANK = 64
_INTS = (int, torch.SymInt)


def _integers(op: str, arg: str, value: Any, max_rank: int) -> Tensor:
    x = to_tensor(op, arg, value, device="cpu")
    if x.dtype not in INTEGER and x.numel():
        # As in TensorFlow, whole numpy floats count: `np.ceil` and `np.zeros` give them.
        if not (isinstance(value, NUMPY) and x.is_floating_point() and x.equal(x.long().to(x.dtype))):
            raise ArgumentTypeError(f"{op}: {arg} must hold integers, not {dtype_name(x.dtype)}")
        x = x.long()
    if x.dim() > max_rank:
        expected = ("a scalar", "a scalar or a vector", "a matrix")[max_rank]
        raise InvalidArgumentError(f"{op}: {arg} must be {expected}, not of shape {tuple(x.shape)}")
    return x


def to_int(op: str, arg: str, value: Any) -> int:
    """Return a size or an axis given as an int, a numpy integer or an integer tensor of rank 0."""
    if type(value) in _INTS:
        return value
    if type(value) is Tensor and value.dtype in INTEGER and not value.dim():
        return value.item()  # type: ignore[return-value]
    if not isinstance(value, Tensor) and isinstance(value, int if is_compiling() else (int, np.integer)):
        return int(value)
    return _integers(op, arg, value, 0).item()  # type: ignore[return-value]


def _items(op: str, arg: str, values: Sequence[Any]) -> list[int]:
    """As in TensorFlow, a float tensor inside a list is cast: `[tf.shape(x)[0] / 2, -1]` is a shape."""
    items: list[Any] = []
    for item in values:
        if type(item) is int:
            items.append(item)
        elif type(item) is Tensor and item.dtype in INTEGER and not item.dim():
            items.append(item.item())
        else:
            floating = isinstance(item, Tensor) and item.is_floating_point()
            items.append(to_int(op, arg, item.long() if floating else item))
    return items


def to_ints(op: str, arg: str, value: Any) -> list[int]:
    """Return a vector of integers in any spelling. A scalar counts as a vector of one."""
    if type(value) is list or isinstance(value, (tuple, list)):
        for item in value:
            if type(item) is not int:
                return _items(op, arg, value)
        return [*value]
    if type(value) is int:
        return [value]
    if type(value) is Tensor and value.dtype in INTEGER and value.dim() == 1:
        return value.tolist()
    if type(value) is np.ndarray and not is_compiling() and value.ndim == 1 and value.dtype.kind == "i":
        return value.tolist()
    if isinstance(value, _INTS):
        return [to_int(op, arg, value)]
    x = _integers(op, arg, value, 1)
    return x.tolist() if x.dim() else [x.item()]  # type: ignore[list-item]


def to_shape(op: str, arg: str, value: Any) -> list[int]:
    """Return the shape of a tensor to be made."""
    return checked_shape(op, arg, to_ints(op, arg, value))


def checked_shape(op: str, arg: str, shape: list[int]) -> list[int]:
    """Refuse a negative size, more than `MAX_RANK` axes, and a size in bytes that could overflow."""
    if len(shape) > MAX_RANK:
        raise InvalidArgumentError(f"{op}: {arg} has {len(shape)} axes, above the limit of {MAX_RANK}")
    tracing, elements = is_compiling(), 1
    for size in shape:
        if known(size < 0) if tracing else size < 0:
            raise InvalidArgumentError(f"{op}: {arg} must have no negative size, but is {tuple(shape)}")
        if not tracing and size:
            elements *= size
    if elements >= 2**59:
        raise InvalidArgumentError(f"{op}: {arg} {tuple(shape)} is too large: its size overflows")
    return shape


def to_axis(op: str, arg: str, value: Any, rank: int, error: type[Exception] = InvalidArgumentError) -> int:
    """Return an axis in `[0, rank)`. Negative axes count from the end."""
    axis = value if type(value) is int else to_int(op, arg, value)
    if not -rank <= axis < rank:
        raise error(f"{op}: {arg} = {axis} is outside [{-rank}, {rank})")
    return int(axis + rank if axis < 0 else axis)


def to_axes(op: str, arg: str, value: Any, rank: int) -> list[int]:
    """Return distinct axes in `[0, rank)`, in the order given."""
    given, axes = to_ints(op, arg, value), []
    for axis in given:
        axes.append(to_axis(op, arg, axis, rank))
    if len(axes) > 1 and len(set(axes)) < len(axes):
        raise InvalidArgumentError(f"{op}: {arg} = {given} names an axis twice for rank {rank}")
    return axes


def broadcast_shape(op: str, /, **shapes: Sequence[int]) -> list[int]:
    """Return the shape that the named shapes broadcast to, or raise an error that shows them."""
    result = [1] * max(map(len, shapes.values()))
    for shape in shapes.values():
        for axis, size in enumerate(shape, len(result) - len(shape)):
            if known(result[axis] == 1):
                result[axis] = size
            elif known(size != 1) and known(size != result[axis]):
                shown = " and ".join(f"{arg} {tuple(each)}" for arg, each in shapes.items())
                raise InvalidArgumentError(f"{op}: the shapes of {shown} do not broadcast")
    return result


def to_pairs(op: str, arg: str, value: Any, count: int) -> list[list[int]]:
    """Return a `[count, 2]` matrix of integers, such as paddings, in any spelling."""
    listed = type(value) is list or isinstance(value, (tuple, list))
    rows = value if listed else _integers(op, arg, value, 2).tolist()
    pairs, regular = [], listed or isinstance(rows, list)
    for row in rows if regular else ():
        pairs.append(pair := to_ints(op, arg, row))
        regular = regular and len(pair) == 2
    if not regular or len(pairs) != count:
        raise InvalidArgumentError(f"{op}: {arg} must have shape ({count}, 2), but is {pairs or rows}")
    return pairs


def require_scalar(op: str, arg: str, x: Tensor, error: type[Exception] = InvalidArgumentError) -> None:
    """Raise `error` unless `x` has rank 0."""
    if x.dim():
        raise error(f"{op}: {arg} must be a scalar, not of shape {tuple(x.shape)}")
