"""Tensors that hold one value everywhere."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_compiling

from torchtf._core.convert import TensorLike, to_tensor
from torchtf._core.devices import DeviceLike
from torchtf._core.dtypes import DTypeLike, to_dtype
from torchtf._core.errors import UnimplementedError
from torchtf._core.export import export
from torchtf._core.shapes import IntsLike, require_scalar, to_shape
from torchtf._native import define

# From this size on page faults dominate, and the kernel takes far fewer of them than torch does.
_KERNEL_BYTES = 16 << 20

_fill = define(
    "fill(Tensor value, SymInt[] dims) -> Tensor",
    lambda value, dims: value.expand(dims).clone(memory_format=torch.contiguous_format),
    backward=lambda ctx, grad: (grad.sum(), None),
    inline=True,
)


def _refuse_layout(op: str, layout: Any) -> None:
    if layout is not None:
        raise UnimplementedError(f"{op}: layout must be None; shard with torch.distributed.tensor instead")


def _filled(
    op: str, value: int, shape: IntsLike, dtype: DTypeLike, layout: Any, device: DeviceLike
) -> Tensor:
    _refuse_layout(op, layout)
    dims, dtype = to_shape(op, "shape", shape), to_dtype(op, "dtype", dtype)
    if is_compiling() or math.prod(dims) * dtype.itemsize < _KERNEL_BYTES:
        # torch reads separate sizes sooner than a list of them.
        sizes: list[Any] = dims or [()]
        return (torch.ones if value else torch.zeros)(*sizes, dtype=dtype, device=device)
    return _fill(torch.scalar_tensor(value, dtype=dtype, device=device), dims)


def _filled_like(op: str, value: int, like: TensorLike, dtype: DTypeLike | None, layout: Any) -> Tensor:
    _refuse_layout(op, layout)
    x = to_tensor(op, "input", like)
    wanted = None if dtype is None else to_dtype(op, "dtype", dtype)
    large = not is_compiling() and x.numel() * (x if wanted is None else wanted).itemsize >= _KERNEL_BYTES
    if large and type(x) is Tensor and x.layout is torch.strided and x.is_contiguous():
        return _fill(x.new_full((), value, dtype=wanted), x.shape)
    like_it = torch.ones_like if value else torch.zeros_like
    return like_it(x) if wanted is None else like_it(x, dtype=wanted)


@export("fill", "array_ops.fill")
def fill(
    dims: IntsLike,
    value: TensorLike,
    name: str | None = None,
    layout: Any = None,
    *,
    device: DeviceLike = None,
) -> Tensor:
    """Return a tensor of shape `dims` that holds the scalar `value`, which may need a gradient.

    Unlike `torch.full`, a Python int gives int32. A host tensor, such as a size from `tf.shape`, stays
    on the host unless `device` says otherwise.

    >>> tf.fill([2], 7)
    tensor([7, 7], dtype=torch.int32)
    """
    _refuse_layout("fill", layout)
    x = to_tensor("fill", "value", value, device=device)
    if x.shape == (1,):
        x = x[0]
    require_scalar("fill", "value", x)
    return _fill(x if device is None else x.to(device), to_shape("fill", "dims", dims))


@export("zeros", "array_ops.zeros")
def zeros(
    shape: IntsLike,
    dtype: DTypeLike = torch.float32,
    name: str | None = None,
    layout: Any = None,
    *,
    device: DeviceLike = None,
) -> Tensor:
    """Return zeros of the given shape. Unlike `torch.zeros`, the second argument is the dtype.

    >>> tf.zeros([2], tf.int32)
    tensor([0, 0], dtype=torch.int32)
    """
    return _filled("zeros", 0, shape, dtype, layout, device)


@export("ones", "array_ops.ones")
def ones(
    shape: IntsLike,
    dtype: DTypeLike = torch.float32,
    name: str | None = None,
    layout: Any = None,
    *,
    device: DeviceLike = None,
) -> Tensor:
    """Return ones of the given shape. Unlike `torch.ones`, the second argument is the dtype.

    >>> tf.ones(2)
    tensor([1., 1.])
    """
    return _filled("ones", 1, shape, dtype, layout, device)


@export("zeros_like")
def zeros_like(
    input: TensorLike, dtype: DTypeLike | None = None, name: str | None = None, layout: Any = None
) -> Tensor:
    """Return zeros with the shape and device of `input`, and its dtype unless one is given.

    >>> tf.zeros_like([1, 2])
    tensor([0, 0], dtype=torch.int32)
    """
    return _filled_like("zeros_like", 0, input, dtype, layout)


@export("ones_like")
def ones_like(
    input: TensorLike, dtype: DTypeLike | None = None, name: str | None = None, layout: Any = None
) -> Tensor:
    """Return ones with the shape and device of `input`, and its dtype unless one is given.

    >>> tf.ones_like([1, 2], tf.bool)
    tensor([True, True])
    """
    return _filled_like("ones_like", 1, input, dtype, layout)


@export("compat.v1.zeros_like", "array_ops.zeros_like")
def zeros_like_v1(
    tensor: TensorLike, dtype: DTypeLike | None = None, name: str | None = None, optimize: bool = True
) -> Tensor:
    """`tf.zeros_like` with TensorFlow 1's parameters.

    >>> tf.compat.v1.zeros_like(tensor=[1.5])
    tensor([0.])
    """
    return zeros_like(tensor, dtype)


@export("compat.v1.ones_like", "array_ops.ones_like")
def ones_like_v1(
    tensor: TensorLike, dtype: DTypeLike | None = None, name: str | None = None, optimize: bool = True
) -> Tensor:
    """`tf.ones_like` with TensorFlow 1's parameters.

    >>> tf.compat.v1.ones_like(tensor=[1.5])
    tensor([1.])
    """
    return ones_like(tensor, dtype)
