"""The shape rules: from the operands that a user gives to two of one rank that broadcast."""

import math
from collections.abc import Sequence

from torch import Tensor

from torchtf._core.errors import InvalidArgumentError
from torchtf._core.shapes import IntsLike, to_axes
from torchtf.reduce3._pytorch import MAX_RANK


def reduced_axes(name: str, axis: IntsLike | None, rank: int, arg: str = "axis") -> list[int]:
    """The axes to reduce, in order. `None` and `[]` mean all."""
    if type(axis) is int and -rank <= axis < rank:
        return [axis % rank]
    return (axis is not None and sorted(to_axes(name, arg, axis, rank))) or list(range(rank))


def _sub_shape(x: Tensor, axes: Sequence[int]) -> tuple[int, ...]:
    return tuple([x.shape[axis] for axis in axes])


def _with_rank(x: Tensor, axes: Sequence[int], rank: int) -> Tensor:
    """View x with its axes at `axes`, and all others of size 1."""
    for axis in range(rank):
        if axis not in axes:
            x = x.unsqueeze(axis)
    return x


def align(name: str, x: Tensor, y: Tensor, axis: IntsLike | None) -> tuple[Tensor, Tensor, int]:
    """Views of x and y that broadcast, and the mask of the axes to reduce."""
    x_shape, y_shape = x.shape, y.shape
    rank = max(len(x_shape), len(y_shape))
    if rank > MAX_RANK:
        raise InvalidArgumentError(
            f"{name}: x and y may have at most {MAX_RANK} axes, but have {x.ndim} and {y.ndim}"
        )
    axes, mask = reduced_axes(name, axis, rank), 0
    for each in axes:
        mask |= 1 << each
    if len(x_shape) != len(y_shape):
        large, small = (x, y) if x.ndim > y.ndim else (y, x)
        is_sub_tensor = small.ndim == len(axes) and small.shape == _sub_shape(large, axes)
        small = _with_rank(small, axes if is_sub_tensor else range(rank - small.ndim, rank), rank)
        x, y = (large, small) if large is x else (small, large)
    elif x_shape == y_shape:
        return x, y, mask
    for m, n in zip(x.shape, y.shape, strict=True):
        if m != 1 and n != 1 and m != n:
            raise InvalidArgumentError(
                f"{name}: x and y must have equal shapes, or one that of a sub-tensor of the other along "
                f"axis {axes}, or shapes that broadcast, but have {tuple(x_shape)} and {tuple(y_shape)}; "
                "all_distances=True compares every sub-tensor of x with every one of y"
            )
    return x, y, mask


def pair_axes(name: str, x: Tensor, y: Tensor, axis: IntsLike | None) -> tuple[list[int], list[int]]:
    """The axes of the sub-tensors of x and of y, for `all_distances`."""
    if type(axis) is int and axis in (1, -1) and x.ndim == y.ndim == 2 and x.shape[1] == y.shape[1]:
        return [1], [1]
    large, small = (x, y) if x.ndim >= y.ndim else (y, x)
    axes = small_axes = reduced_axes(name, axis, large.ndim)
    if small.ndim < large.ndim:
        arg = "with all_distances=True axis counts on the operand of lower rank too, where axis"
        small_axes = reduced_axes(name, None if small.ndim == len(axes) else axis, small.ndim, arg)
    x_axes, y_axes = (axes, small_axes) if large is x else (small_axes, axes)
    if _sub_shape(x, x_axes) != _sub_shape(y, y_axes):
        raise InvalidArgumentError(
            f"{name}: with all_distances=True the sub-tensors of x and y must have one shape, but along axis "
            f"{axes} x {tuple(x.shape)} has {_sub_shape(x, x_axes)} "
            f"and y {tuple(y.shape)} has {_sub_shape(y, y_axes)}"
        )
    return x_axes, y_axes


def as_rows(x: Tensor, axes: Sequence[int]) -> Tensor:
    """A matrix with one sub-tensor in each row, in C order."""
    if x.ndim == 2 and len(axes) == 1:
        return x if axes[0] else x.t()
    kept = [axis for axis in range(x.ndim) if axis not in axes]
    return x.permute([*kept, *axes]).reshape(math.prod(_sub_shape(x, kept)), math.prod(_sub_shape(x, axes)))
