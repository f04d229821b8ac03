"""Keeping the items that a mask marks."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from torchtf._core.convert import TensorLike, to_tensor
from torchtf._core.devices import common_device, same_device
from torchtf._core.dtypes import as_dtype_of, as_signed
from torchtf._core.errors import InvalidArgumentError
from torchtf._core.export import export
from torchtf._core.shapes import IntLike, to_axis
from torchtf._core.tracing import same_shape
from torchtf._native import define


def _pack(data: Tensor, mask: Tensor, axis: int) -> Tensor:
    return data.flatten(axis, axis + mask.dim() - 1).index_select(axis, mask.flatten().nonzero().squeeze(1))


def _fake_pack(data: Tensor, mask: Tensor, axis: int) -> Tensor:
    kept = torch.library.get_ctx().new_dynamic_size()
    return data.new_empty([*data.shape[:axis], kept, *data.shape[axis + mask.dim() :]])


def _unpacked_shape(data: Tensor, mask: Tensor, axis: int) -> list[int]:
    return [*data.shape[:axis], *mask.shape, *data.shape[axis + 1 :]]


def _unpack(data: Tensor, mask: Tensor, axis: int) -> Tensor:
    zeros = data.new_zeros([*data.shape[:axis], mask.numel(), *data.shape[axis + 1 :]])
    spread = zeros.index_copy(axis, mask.flatten().nonzero().squeeze(1), data)
    return spread.reshape(_unpacked_shape(data, mask, axis))


def _save(ctx: Any, inputs: tuple[Tensor, Tensor, int], output: Tensor) -> None:
    ctx.save_for_backward(inputs[1])
    ctx.axis = inputs[2]


_boolean_mask = define(
    "boolean_mask(Tensor data, Tensor mask, int axis) -> Tensor",
    _pack,
    # The kernel would copy all of a strided input, however little of it is kept.
    accepts=lambda data, mask, axis: data.is_contiguous() or data.numel() == mask.numel(),
    fake=_fake_pack,
    setup=_save,
    backward=lambda ctx, grad: (_boolean_unmask(grad, *ctx.saved_tensors, ctx.axis), None, None),
)
_boolean_unmask: Callable[..., Tensor] = define(
    "boolean_unmask(Tensor data, Tensor mask, int axis) -> Tensor",
    _unpack,
    fake=lambda data, mask, axis: data.new_empty(_unpacked_shape(data, mask, axis)),
    setup=_save,
    backward=lambda ctx, grad: (_boolean_mask(grad, *ctx.saved_tensors, ctx.axis), None, None),
)


@export("boolean_mask")
def boolean_mask(
    tensor: TensorLike, mask: TensorLike, axis: IntLike | None = None, name: str | None = "boolean_mask"
) -> Tensor:
    """Keep the items of `tensor` where `mask` is true.

    A mask of rank K covers the K axes from `axis` on, which become one: `[A, M, N, B]` with a mask
    `[M, N]` at axis 1 gives `[A, kept, B]`. Unlike `tensor[mask]`, an integer mask is still a mask.

    >>> tf.boolean_mask([[1, 2, 3]], [True, False, True], axis=1)
    tensor([[1, 3]], dtype=torch.int32)
    """
    op = "boolean_mask"
    device = common_device((tensor, mask))
    x, flags = to_tensor(op, "tensor", tensor, device=device), to_tensor(op, "mask", mask, device=device)
    x, flags = same_device(op, tensor=x, mask=flags if flags.dtype is torch.bool else flags.bool())
    if not flags.dim():
        raise InvalidArgumentError(f"{op}: mask must have at least one axis, but is a scalar")
    start = 0 if axis is None else to_axis(op, "axis", axis, x.dim())
    if not same_shape(x.shape[start : start + flags.dim()], flags.shape):
        raise InvalidArgumentError(
            f"{op}: mask of shape {tuple(flags.shape)} does not match tensor of shape {tuple(x.shape)} "
            f"from axis {start}"
        )
    return as_dtype_of(_boolean_mask(as_signed(x), flags, start), x)


@export("compat.v1.boolean_mask", "array_ops.boolean_mask")
def boolean_mask_v1(
    tensor: TensorLike, mask: TensorLike, name: str | None = "boolean_mask", axis: IntLike | None = None
) -> Tensor:
    """`tf.boolean_mask` with TensorFlow 1's order of parameters.

    >>> tf.compat.v1.boolean_mask([1.0, 2.0], [False, True])
    tensor([2.])
    """
    return boolean_mask(tensor, mask, axis)
