"""Sorting along an axis. Equal elements keep their order, and NaN counts as the greatest."""

import math

import numpy as np
import torch
from torch import Tensor

from torchtf._core.convert import TensorLike
from torchtf._core.dtypes import REAL
from torchtf._core.export import export
from torchtf._core.shapes import IntLike, to_axis
from torchtf.ops.math import unsigned
from torchtf.ops.math.operands import differentiated, narrowed, operand, plain, widened

# From this many elements on, numpy's vectorized sort repays the way there and back.
_VECTOR_SORT_SIZE = 2048


def _sorts_in_numpy(x: Tensor) -> bool:
    return plain(x) and x.numel() >= _VECTOR_SORT_SIZE


def _integer_key(x: Tensor) -> Tensor:
    """Return int64 values within the range of int32 that sort as `x` does."""
    if x.is_floating_point():
        # All NaNs, and both zeros, must have one bit pattern.
        bits = x.float().nan_to_num(math.nan, math.inf, -math.inf).add_(0.0).view(torch.int32)
        x = (bits >> 31).bitwise_and_(2**31 - 1).bitwise_xor_(bits)
    return x.to(torch.int64, memory_format=torch.contiguous_format)


def stable_order(key: Tensor, axis: int, descending: bool) -> Tensor:
    """Return the int64 indices that sort `key`, whose dtype torch can compare."""
    key = key.detach()
    if key.dtype.itemsize > 4 or not _sorts_in_numpy(key) or key.shape[axis] > 2**32:
        return torch.argsort(key, dim=axis, descending=descending, stable=True)
    # With the position in its low bits every key is distinct, so an unstable sort gives the stable order.
    packed = _integer_key(key.movedim(axis, -1))
    if descending:
        packed.bitwise_not_()
    packed.bitwise_left_shift_(32).bitwise_or_(torch.arange(key.shape[axis], device="cpu"))
    packed.numpy().sort()
    return packed.bitwise_and_(2**32 - 1).movedim(-1, axis)


def _arguments(op: str, values: TensorLike, axis: IntLike, direction: str) -> tuple[Tensor, int, bool]:
    if direction not in ("ASCENDING", "DESCENDING"):
        raise ValueError(f"{op}: direction must be 'ASCENDING' or 'DESCENDING', not {direction!r}")
    x = operand(op, values, REAL, "values")
    return x, to_axis(op, "axis", axis, x.dim()), direction == "DESCENDING"


@export("sort")
def sort(
    values: TensorLike, axis: IntLike = -1, direction: str = "ASCENDING", name: str | None = None
) -> Tensor:
    """Return `values` sorted along `axis`, in the `direction` "ASCENDING" or "DESCENDING".

    Unlike `torch.sort`, it returns the values alone.

    >>> tf.sort([2, 3, 1], direction="DESCENDING")
    tensor([3, 2, 1], dtype=torch.int32)
    """
    x, axis, descending = _arguments("sort", values, axis, direction)
    key = unsigned.to_ordered(x)
    if not _sorts_in_numpy(key):
        result = torch.sort(key, dim=axis, descending=descending, stable=True).values
    elif differentiated(key):
        result = key.gather(axis, stable_order(key, axis, descending))
    else:
        result = narrowed(torch.from_numpy(np.sort(widened(key).numpy(force=True), axis)), key)
        result = result.flip(axis) if descending else result
    return unsigned.from_ordered(result, x)


@export("argsort")
def argsort(
    values: TensorLike,
    axis: IntLike = -1,
    direction: str = "ASCENDING",
    stable: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return the int32 indices that sort `values` along `axis`, in the shape of `values`.

    Unlike in `torch.argsort`, equal elements always keep their order, whatever `stable` says.

    >>> tf.argsort([2, 1, 2, 1])
    tensor([1, 3, 0, 2], dtype=torch.int32)
    """
    x, axis, descending = _arguments("argsort", values, axis, direction)
    return stable_order(unsigned.to_ordered(x), axis, descending).to(
        torch.int32, memory_format=torch.contiguous_format
    )
