"""The shape of a tensor, as a tensor. Results stay on the host, so reading one never waits for a device."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.compiler import is_compiling

from torchtf._core.convert import TensorLike, snapshot, to_tensor
from torchtf._core.dtypes import INDEX, DTypeLike, require_dtype, to_dtype
from torchtf._core.errors import InvalidArgumentError
from torchtf._core.export import export
from torchtf._core.shapes import IntsLike, broadcast_shape, to_ints
from torchtf._core.tracing import known, recorded
from torchtf.ops.arrays.tensor_shape import TensorShape

_NUMPY: dict[torch.dtype, np.dtype[Any]] = {torch.int32: np.dtype("int32"), torch.int64: np.dtype("int64")}


@export("shape", "shape_v2", "array_ops.shape_v2")
def shape(input: TensorLike, out_type: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """Return the shape of `input` as an int32 or int64 vector on the host.

    >>> tf.shape(torch.zeros(2, 3))
    tensor([2, 3], dtype=torch.int32)
    """
    x, dtype = to_tensor("shape", "input", input), torch.int32
    if out_type is not None and out_type is not dtype:
        dtype = to_dtype("shape", "out_type", out_type)
        require_dtype("shape", "out_type", dtype, INDEX)
    sizes = x.shape
    if recorded():
        return torch.tensor(sizes, dtype=dtype, device="cpu")
    if dtype is torch.int32 and sizes and max(sizes) >= 2**31:
        raise InvalidArgumentError(f"shape: {tuple(sizes)} does not fit in int32; use out_type=tf.int64")
    # Through numpy it takes a third of the time.
    return torch.from_numpy(np.fromiter(sizes, _NUMPY[dtype], len(sizes)))


@export("compat.v1.shape", "array_ops.shape")
def shape_v1(input: TensorLike, name: str | None = None, out_type: DTypeLike | None = None) -> Tensor:
    """`tf.shape` with TensorFlow 1's parameters.

    >>> tf.compat.v1.shape([[1, 2]], out_type=tf.int64)
    tensor([1, 2])
    """
    return shape(input, out_type)


@export("shape_n", "array_ops.shape_n")
def shape_n(
    input: Sequence[TensorLike], out_type: DTypeLike = torch.int32, name: str | None = None
) -> list[Tensor]:
    """Return the `shape` of each tensor in a list.

    >>> tf.shape_n([torch.zeros(2), torch.zeros(3, 4)], tf.int64)
    [tensor([2]), tensor([3, 4])]
    """
    return [shape(x, out_type) for x in input]


@export("size")
def size(input: TensorLike, out_type: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """Return the number of elements as a scalar on the host. torch's `size()` is the shape.

    >>> tf.size(torch.zeros(2, 3))
    tensor(6, dtype=torch.int32)
    """
    count = to_tensor("size", "input", input).numel()
    dtype = torch.int32 if out_type is None else to_dtype("size", "out_type", out_type)
    if dtype is not torch.int32:
        return torch.scalar_tensor(count, dtype=torch.int64, device="cpu").to(dtype)
    if not is_compiling() and count >= 2**31:
        raise InvalidArgumentError(f"size: {count} does not fit in int32; use out_type=tf.int64")
    return torch.scalar_tensor(count, dtype=dtype, device="cpu")


@export("compat.v1.size", "array_ops.size")
def size_v1(input: TensorLike, name: str | None = None, out_type: DTypeLike | None = None) -> Tensor:
    """`tf.size` with TensorFlow 1's parameters.

    >>> tf.compat.v1.size([[1, 2]], out_type=tf.int64)
    tensor(2)
    """
    return size(input, out_type)


@export("rank", "array_ops.rank")
def rank(input: TensorLike, name: str | None = None) -> Tensor:
    """Return the number of axes as an int32 scalar on the host.

    >>> tf.rank(torch.zeros(2, 3))
    tensor(2, dtype=torch.int32)
    """
    return torch.scalar_tensor(to_tensor("rank", "input", input).dim(), dtype=torch.int32, device="cpu")


@export("broadcast_dynamic_shape", "array_ops.broadcast_dynamic_shape")
def broadcast_dynamic_shape(shape_x: IntsLike, shape_y: IntsLike) -> Tensor:
    """Return the shape that two shapes broadcast to, as a vector on the host.

    >>> tf.broadcast_dynamic_shape([2, 1], [3])
    tensor([2, 3], dtype=torch.int32)
    """
    op = "broadcast_dynamic_shape"
    xs, ys = to_ints(op, "shape_x", shape_x), to_ints(op, "shape_y", shape_y)
    dtype = torch.int64 if _is_wide(shape_x, xs) or _is_wide(shape_y, ys) else torch.int32
    if not is_compiling():
        sizes = broadcast_shape(op, shape_x=xs, shape_y=ys)
        return to_tensor(op, "the result", sizes, dtype, "cpu")
    # Tracing cannot tell which sizes are 1, so the choice and the check go into the graph.
    rank = max(len(xs), len(ys))
    x, y = (torch.tensor([1] * (rank - len(s)) + s, dtype=dtype, device="cpu") for s in (xs, ys))
    torch._assert_async(((x == y) | (x == 1) | (y == 1)).all(), f"{op}: the shapes do not broadcast")
    return torch.where(x == 1, y, x)


def _is_wide(shape: Any, sizes: list[int]) -> bool:
    """Whether a shape is or holds an int64 tensor, or one of its `sizes` needs int64."""
    for item in shape if isinstance(shape, (list, tuple)) else [shape]:
        if type(item) is not int and isinstance(item, Tensor) and item.dtype is torch.int64:
            return True
    for size in sizes:  # noqa: SIM110
        if known(size >= 2**31):
            return True
    return False


def require_shape(op: str, arg: str, x: Tensor, shape: Any) -> None:
    """Raise unless `x` has the static shape `shape`, in which None matches anything."""
    if isinstance(shape, (list, tuple)) and len(shape) == len(sizes := x.shape) and not is_compiling():
        for axis, wanted in enumerate(shape):
            if wanted is not None and (type(wanted) is not int or wanted != sizes[axis]):
                break
        else:
            return
    expected = TensorShape(shape)
    if expected.rank is None:
        return
    matches = expected.rank == x.dim()
    for wanted, actual in zip(expected.as_list(), x.shape, strict=False):
        if matches and wanted is not None:
            matches = not known(wanted != actual)
            if matches and is_compiling():
                torch._check(wanted == actual)
    if not matches:
        raise InvalidArgumentError(f"{op}: {arg} must have shape {expected}, not {tuple(x.shape)}")


@export("ensure_shape")
def ensure_shape(x: TensorLike, shape: Any, name: str | None = None) -> Tensor:
    """Return `x` after checking that it has `shape`, in which None matches any size.

    >>> tf.ensure_shape(torch.zeros(2, 3), [None, 3]).shape
    torch.Size([2, 3])
    """
    x = to_tensor("ensure_shape", "x", x)
    require_shape("ensure_shape", "x", x, shape)
    return snapshot(x, x)
