"""The same elements under another shape or order of axes. Results are views where torch's are."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.compiler import is_compiling

from torchtf._core.arguments import either
from torchtf._core.convert import TensorLike, snapshot, to_tensor
from torchtf._core.dtypes import NUMERIC, REAL, DTypeLike, dtype_name, require_dtype, to_dtype
from torchtf._core.errors import InvalidArgumentError
from torchtf._core.export import export
from torchtf._core.nesting import flatten
from torchtf._core.shapes import MAX_RANK, IntsLike, checked_shape, to_axes, to_axis, to_ints
from torchtf._core.tracing import known


@export("reshape", "array_ops.reshape")
def reshape(tensor: TensorLike, shape: IntsLike, name: str | None = None) -> Tensor:
    """Return the elements of `tensor`, in C order, under `shape`, in which one size may be -1.

    Unlike in `torch.reshape`, `shape` may be or hold tensors, and -1 may stand beside a 0.
    To `torch.compile`, a size read from a tensor depends on data, which a few layers (batch norm) refuse
    under `fullgraph=True`: give those `x.shape[0]`.

    >>> x = torch.zeros(2, 3, 4)
    >>> tf.reshape(x, [tf.shape(x)[0], -1]).shape
    torch.Size([2, 12])
    """
    x = to_tensor("reshape", "tensor", tensor)
    sizes = to_ints("reshape", "shape", shape)
    if is_compiling():
        return snapshot(x, _traced_reshape(x, sizes))
    if 0 < len(sizes) <= MAX_RANK and 0 not in sizes:
        try:
            return snapshot(x, torch.reshape(x, sizes))
        except (RuntimeError, TypeError, ValueError):
            pass
    return snapshot(x, x.reshape(_inferred_sizes(x, sizes)))


def _nonzero_product(sizes: Any) -> int:
    product = 1
    for size in sizes:
        product = product if known(size == 0) else product * size
    return product


def _inferred_sizes(x: Tensor, sizes: list[int]) -> list[int]:
    """Fill in a -1. Beside a 0 it is found from the sizes that are not 0, on both sides."""
    free = [axis for axis, size in enumerate(sizes) if known(size == -1)]
    if len(free) > 1 or any(known(size < -1) for size in sizes):
        raise InvalidArgumentError(f"reshape: shape may hold one -1 and no other negative size, not {sizes}")
    result = checked_shape("reshape", "shape", [1 if i in free else size for i, size in enumerate(sizes)])
    empty = any(known(size == 0) for size in result)
    if free:
        result[free[0]] = (_nonzero_product(x.shape) if empty else x.numel()) // _nonzero_product(result)
        empty = empty or known(result[free[0]] == 0)
    if known(x.numel() != (0 if empty else _nonzero_product(result))):
        raise InvalidArgumentError(
            f"reshape: tensor of shape {tuple(x.shape)} has {x.numel()} elements, "
            f"which do not fill shape {sizes}"
        )
    return result


def _traced_reshape(x: Tensor, sizes: list[int]) -> Tensor:
    """Reshape where a size read from a tensor has no value yet, and may itself be the -1."""
    settled = [known(size >= 0) for size in sizes]
    if all(sure or known(size < 0) for sure, size in zip(settled, sizes, strict=True)):
        return x.reshape(_inferred_sizes(x, sizes))
    # Each open size gets a symbol of its own, which a later op can pin down, unlike a quotient.
    given = torch.tensor(sizes, dtype=torch.int64, device="cpu")
    found = torch.where(given == -1, x.numel() // given.prod().abs().clamp(min=1), given)
    shape = [size if settled[axis] else found[axis].item() for axis, size in enumerate(sizes)]
    for size in shape:
        torch._check(size >= 0)
    return x.reshape(-1).view(shape)  # type: ignore[arg-type]


def one_axis(op: str, value: Any, rank: int) -> int:
    """Return an axis in `[0, rank)` that may be given as a list or tensor of one element."""
    if type(value) is not int:
        axes = to_ints(op, "axis", value)
        if len(axes) != 1:
            raise InvalidArgumentError(f"{op}: axis must be a single axis, not {axes}")
        value = axes[0]
    return to_axis(op, "axis", value, rank)


@export("expand_dims")
def expand_dims(input: TensorLike, axis: IntsLike = -1, name: str | None = None) -> Tensor:
    """Insert an axis of size 1 at `axis`, by default the last.

    >>> tf.expand_dims(torch.zeros(2, 3), 1).shape
    torch.Size([2, 1, 3])
    """
    x = to_tensor("expand_dims", "input", input)
    return snapshot(x, torch.unsqueeze(x, one_axis("expand_dims", axis, x.dim() + 1)))


@export("compat.v1.expand_dims", "array_ops.expand_dims")
def expand_dims_v1(
    input: TensorLike, axis: IntsLike | None = None, name: str | None = None, dim: IntsLike | None = None
) -> Tensor:
    """`tf.expand_dims` with TensorFlow 1's parameters.

    >>> tf.compat.v1.expand_dims([1, 2], dim=0).shape
    torch.Size([1, 2])
    """
    axis = either("expand_dims", axis=axis, dim=dim)
    return expand_dims(input, -1 if axis is None else axis)


@export("squeeze")
def squeeze(input: TensorLike, axis: IntsLike | None = None, name: str | None = None) -> Tensor:
    """Remove the given axes, or every axis of size 1 if `axis` is None or empty.

    Unlike `torch.squeeze`, it refuses an axis whose size is not 1.

    >>> tf.squeeze(torch.zeros(1, 2, 1), axis=0).shape
    torch.Size([2, 1])
    """
    x = to_tensor("squeeze", "input", input)
    sizes = x.shape
    if type(axis) is int and not is_compiling() and -len(sizes) <= axis < len(sizes) and sizes[axis] == 1:
        return snapshot(x, torch.squeeze(x, axis))
    axes: list[int] = []
    for given in () if axis is None else to_ints("squeeze", "axis", axis):
        index = to_axis("squeeze", "axis", given, len(sizes))
        if is_compiling() and not known(sizes[index] != 1):
            torch._check(sizes[index] == 1)
        elif sizes[index] != 1:
            raise InvalidArgumentError(f"squeeze: axis {given} of input {tuple(sizes)} must have size 1")
        if not axes or all(index != other for other in axes):
            axes.append(index)
    return snapshot(x, x.squeeze(*axes))


@export("compat.v1.squeeze", "array_ops.squeeze")
def squeeze_v1(
    input: TensorLike,
    axis: IntsLike | None = None,
    name: str | None = None,
    squeeze_dims: IntsLike | None = None,
) -> Tensor:
    """`tf.squeeze` with TensorFlow 1's parameters.

    >>> tf.compat.v1.squeeze([[1, 2]], squeeze_dims=[0]).shape
    torch.Size([2])
    """
    return squeeze(input, either("squeeze", axis=axis, squeeze_dims=squeeze_dims))


def _conjugated(x: Tensor, view: Tensor, conjugate: bool) -> Tensor:
    # torch's lazy conjugate would make a later `.numpy()` raise.
    return view.conj().resolve_conj() if conjugate and x.is_complex() else snapshot(x, view)


@export("transpose")
def transpose(
    a: TensorLike, perm: IntsLike | None = None, conjugate: bool = False, name: str | None = "transpose"
) -> Tensor:
    """Put the axes in the order `perm`, by default reversed. This is torch's `permute`.

    >>> tf.transpose(torch.zeros(2, 3, 4), [0, 2, 1]).shape
    torch.Size([2, 4, 3])
    """
    x = to_tensor("transpose", "a", a)
    order = list(range(x.dim() - 1, -1, -1)) if perm is None else to_ints("transpose", "perm", perm)
    try:
        view = torch.permute(x, order)
    except (RuntimeError, IndexError, TypeError, ValueError):
        raise InvalidArgumentError(
            f"transpose: perm must name each of the {x.dim()} axes of a once, but is {order}"
        ) from None
    return _conjugated(x, view, conjugate)


@export("compat.v1.transpose", "array_ops.transpose")
def transpose_v1(
    a: TensorLike, perm: IntsLike | None = None, name: str | None = "transpose", conjugate: bool = False
) -> Tensor:
    """`tf.transpose` with TensorFlow 1's parameters.

    >>> tf.compat.v1.transpose([[1j, 2]], conjugate=True).tolist()
    [[-1j], [(2-0j)]]
    """
    return transpose(a, perm, conjugate)


@export("linalg.matrix_transpose", "array_ops.matrix_transpose")
def matrix_transpose(a: TensorLike, name: str | None = "matrix_transpose", conjugate: bool = False) -> Tensor:
    """Swap the last two axes: `[..., M, N]` to `[..., N, M]`.

    >>> tf.linalg.matrix_transpose(torch.zeros(2, 3, 4)).shape
    torch.Size([2, 4, 3])
    """
    x = to_tensor("matrix_transpose", "a", a)
    if x.dim() < 2:
        raise ValueError(f"matrix_transpose: a must have rank 2 or more, not shape {tuple(x.shape)}")
    return _conjugated(x, x.mT, conjugate)


@export("experimental.numpy.moveaxis", "moveaxis", "array_ops.moveaxis")
def moveaxis(a: TensorLike, source: IntsLike, destination: IntsLike) -> Tensor:
    """Move the axes `source` to the positions `destination`. Literals get numpy's 64-bit dtypes.

    >>> tf.moveaxis(torch.zeros(2, 3, 4), 0, -1).shape
    torch.Size([3, 4, 2])
    """
    op = "moveaxis"
    if not isinstance(a, Tensor) and not any(isinstance(v, Tensor) for v in flatten(op, "a", a)[0]):
        a = np.asarray(a)
    x = to_tensor(op, "a", a)
    rank = x.dim()
    if type(source) is int and type(destination) is int:
        old = to_axis(op, "source", source, rank)
        return snapshot(x, x.movedim(old, to_axis(op, "destination", destination, rank)))
    olds, news = to_axes(op, "source", source, rank), to_axes(op, "destination", destination, rank)
    if len(olds) != len(news):
        raise ValueError(f"{op}: source {olds} and destination {news} must have the same length")
    return snapshot(x, x.movedim(olds, news))


@export("bitcast", "array_ops.bitcast")
def bitcast(input: TensorLike, type: DTypeLike, name: str | None = None) -> Tensor:
    """Read the bytes of `input` as another dtype.

    A narrower dtype adds a last axis and a wider one consumes it, where `Tensor.view` would resize it.

    >>> tf.bitcast([1.0], tf.uint8)
    tensor([[  0,   0, 128,  63]], dtype=torch.uint8)
    """
    x, dtype = to_tensor("bitcast", "input", input), to_dtype("bitcast", "type", type)
    source = x.dtype
    if source not in NUMERIC or dtype not in NUMERIC:
        require_dtype("bitcast", "input", source, NUMERIC)
        require_dtype("bitcast", "type", dtype, NUMERIC)
    old, new, bits = source.itemsize, dtype.itemsize, snapshot(x, x)
    if is_compiling() or x.requires_grad or source not in REAL or source is dtype or x.is_neg():
        bits = bits.detach().resolve_conj().resolve_neg()
    if old == new:
        return bits.view(dtype)
    if old < new and (not x.dim() or known(x.shape[-1] != new // old)):
        raise InvalidArgumentError(
            f"bitcast: from {dtype_name(source)} to {dtype_name(dtype)}, the last axis of input must have "
            f"size {new // old}, but its shape is {tuple(x.shape)}"
        )
    flat = bits.reshape(-1)
    # A view under another item size needs a unit stride, and an offset that is a whole number of items.
    if is_compiling() or flat.stride(0) != 1 or flat.storage_offset() * old % new:
        flat = flat.clone(memory_format=torch.contiguous_format)
    return flat.view(dtype).view((*x.shape, old // new) if old > new else x.shape[:-1])
