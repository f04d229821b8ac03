"""Reading slices at given indices."""

import math
from typing import Any

import torch
from torch import Tensor

from torchtf._core.convert import TensorLike, to_tensor
from torchtf._core.dtypes import SIGNED_TWIN, as_dtype_of, as_signed
from torchtf._core.errors import InvalidArgumentError
from torchtf._core.export import export
from torchtf._core.shapes import IntLike, to_axis, to_int
from torchtf._core.tracing import known, readable, same_shape
from torchtf._native import accelerate
from torchtf.ops.arrays.indices import bounded, require_inside, to_indices
from torchtf.ops.arrays.rules import SMALL_ELEMENTS

_SUMMED = (torch.float32, torch.float64, torch.bfloat16)
# Below this size, torch's own autograd costs less than a Function does.
_TRAINED_ELEMENTS = 4096


def _taken(x: Tensor, indices: Tensor, axis: int, batch: int) -> Tensor:
    if not batch and indices.dim() == 1:
        return x.index_select(axis, indices)
    # One call in place of three, but its gradient is slow for short rows.
    if not axis and x.dim() == 2 and not x.requires_grad:
        return torch.embedding(x, indices)
    sizes, wanted = x.shape, indices.shape
    if batch == axis == len(sizes) - 1 == len(wanted) - 1:
        return x.gather(axis, indices if indices.dtype is torch.int64 else indices.long())
    shape = (*sizes[:axis], *wanted[batch:], *sizes[axis + 1 :])
    if not batch:
        return x.index_select(axis, indices.flatten()).view(shape)
    count, middle, size = math.prod(sizes[:batch]), math.prod(sizes[batch:axis]), sizes[axis]
    inner, picks = math.prod(sizes[axis + 1 :]), math.prod(wanted[batch:])
    indices = indices.long().reshape(count, 1, picks)
    if axis == len(sizes) - 1:
        return x.reshape(count, middle, size).gather(2, indices.expand(count, middle, picks)).reshape(shape)
    starts = torch.arange(count * middle, device=x.device).view(count, middle, 1) * size
    return (
        x.reshape(count * middle * size, inner).index_select(0, (starts + indices).flatten()).reshape(shape)
    )


def _untaken(grad: Tensor, indices: Tensor, sizes: list[int], axis: int, batch: int) -> Tensor:
    count, middle, inner = (
        math.prod(sizes[:batch]),
        math.prod(sizes[batch:axis]),
        math.prod(sizes[axis + 1 :]),
    )
    picks = math.prod(indices.shape[batch:])
    spread = indices.long().reshape(count, 1, picks, 1).expand(count, middle, picks, inner)
    zeros = grad.new_zeros(count, middle, sizes[axis], inner)
    return zeros.scatter_add(2, spread, grad.reshape(spread.shape)).view(sizes)


def _pays(x: Tensor, indices: Tensor, axis: int, batch: int) -> bool:
    if not x.is_contiguous():  # The kernel would copy all of it.
        return False
    if not x.requires_grad:
        return True
    # torch's gradient is quick for the columns of a matrix.
    least = SMALL_ELEMENTS if 0 < axis == x.dim() - 1 else _TRAINED_ELEMENTS
    return x.dtype in _SUMMED and x.numel() + indices.numel() >= least


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    x, indices, axis, batch = inputs
    # The caller may change its indices wherever the formula would have saved a copy.
    as_given = not batch or (batch == x.dim() - 1 == indices.dim() - 1 and indices.dtype is torch.int64)
    ctx.save_for_backward(indices.contiguous() if as_given else indices.clone())
    ctx.options = list(x.shape), axis, batch


_untake = accelerate(
    "untake(Tensor grad, Tensor indices, int[] sizes, int axis, int batch) -> Tensor", _untaken
)
# Gathers along `axis`, separately for each of the first `batch` axes. Indices must be in range.
take = accelerate(
    "take(Tensor x, Tensor indices, int axis, int batch) -> Tensor",
    _taken,
    _pays,
    setup=_save,
    backward=lambda ctx, grad: (_untake(grad, *ctx.saved_tensors, *ctx.options), None, None, None),
)


def masked_take(x: Tensor, indices: Tensor, inside: Tensor | None, axis: int, batch: int) -> Tensor:
    """`take`, with zeros where an index was not `inside`."""
    if inside is None:
        return take(x, indices, axis, batch)
    if known(x.shape[axis] == 0):
        x = torch.constant_pad_nd(x, [0, 0] * (x.dim() - 1 - axis) + [0, 1])
    spread = (
        *inside.shape[:batch],
        *[1] * (axis - batch),
        *inside.shape[batch:],
        *[1] * (x.dim() - 1 - axis),
    )
    return take(x, indices, axis, batch).masked_fill(~inside.reshape(spread), 0)


def _is_hollow(sizes: torch.Size, axis: int) -> bool:
    return any(known(n == 0) for i, n in enumerate(sizes) if i != axis)


def checked_take(label: str, x: Tensor, indices: Tensor, axis: int, batch: int = 0) -> Tensor:
    """`take` for any dtype and any index. `label` names the op and its index argument."""
    if x.dtype in SIGNED_TWIN:
        return as_dtype_of(checked_take(label, as_signed(x), indices, axis, batch), x)
    sizes = x.shape
    # With nothing to read, no index is wrong.
    hollow = known(x.numel() == 0) and _is_hollow(sizes, axis)
    if not readable(indices) or hollow:
        context = f"for axis {axis} of params"
        return masked_take(x, *bounded(indices, [sizes[axis]], label, context, hollow), axis, batch)
    # torch's own check is free, but does not cover indices that have been given an offset.
    if not batch or axis == len(sizes) - 1:
        try:
            return take(x, indices, axis, batch)
        except (IndexError, RuntimeError):
            pass
    require_inside(indices, [sizes[axis]], label, f"for axis {axis} of params with shape {tuple(sizes)}")
    return take(x, indices, axis, batch)


def require_batch(op: str, x: torch.Size, indices: torch.Size, batch: int) -> None:
    """Raise unless both shapes start with the same `batch` sizes."""
    if not same_shape(x[:batch], indices[:batch]):
        raise InvalidArgumentError(
            f"{op}: params {tuple(x)} and indices {tuple(indices)} must agree in their first {batch} axes"
        )


@export("gather")
def gather(
    params: TensorLike,
    indices: TensorLike,
    validate_indices: bool | None = None,
    axis: IntLike | None = None,
    batch_dims: IntLike = 0,
    name: str | None = None,
) -> Tensor:
    """Take slices along `axis`, which defaults to `batch_dims`. This is not `torch.gather`.

    The shape is `params.shape[:axis] + indices.shape[batch_dims:] + params.shape[axis + 1:]`. An index
    outside `[0, size)`, a negative one too, raises on the CPU and gives zeros on other devices.
    `validate_indices` has no effect, as in TensorFlow.

    >>> tf.gather([[1.0, 2.0], [3.0, 4.0]], [1, 0], batch_dims=1)
    tensor([2., 3.])
    """
    op = "gather"
    index, x = to_indices(op, "indices", indices, to_tensor(op, "params", params))
    given = batch = to_int(op, "batch_dims", batch_dims)
    along = to_axis(op, "axis", given if axis is None else axis, x.dim())
    if batch:
        batch += index.dim() if batch < 0 else 0
        if not 0 <= batch <= along or batch > index.dim():
            raise InvalidArgumentError(
                f"{op}: batch_dims = {given} must not exceed axis, {along}, "
                f"or the rank of indices, {index.dim()}"
            )
        require_batch(op, x.shape, index.shape, batch)
    return checked_take("gather: indices", x, index, along, batch)


@export("compat.v1.gather", "array_ops.gather")
def gather_v1(
    params: TensorLike,
    indices: TensorLike,
    validate_indices: bool | None = None,
    name: str | None = None,
    axis: IntLike | None = None,
    batch_dims: IntLike = 0,
) -> Tensor:
    """`tf.gather` with TensorFlow 1's parameters.

    >>> tf.compat.v1.gather([5.0, 6.0, 7.0], [2, 0])
    tensor([7., 5.])
    """
    return gather(params, indices, validate_indices, axis, batch_dims)
