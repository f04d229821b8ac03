"""`where` in both of TensorFlow's meanings."""

from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_compiling

from torchtf._core.convert import TensorLike, to_tensor, to_tensors
from torchtf._core.devices import common_device, same_device
from torchtf._core.dtypes import SIGNED_TWIN, as_dtype_of, as_signed
from torchtf._core.errors import InvalidArgumentError
from torchtf._core.export import export
from torchtf._core.shapes import broadcast_shape
from torchtf._core.tracing import same_shape
from torchtf._native import accelerate, define


def _save(ctx: Any, inputs: tuple[Tensor, Tensor, Tensor], output: Tensor) -> None:
    condition, x, y = inputs
    ctx.save_for_backward(condition)
    ctx.shapes = x.shape, y.shape


def _backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    (condition,), zero = ctx.saved_tensors, grad.new_zeros(())
    return (
        None,
        _select(condition, grad, zero).sum_to_size(ctx.shapes[0]) if ctx.needs_input_grad[1] else None,
        _select(condition, zero, grad).sum_to_size(ctx.shapes[1]) if ctx.needs_input_grad[2] else None,
    )


_select = define(
    "select(Tensor condition, Tensor x, Tensor y) -> Tensor",
    torch.where,
    accepts=lambda condition, x, y: x.itemsize <= 8,
    setup=_save,
    backward=_backward,
    inline=True,
)


def _select_unbroadcast(flags: Tensor, x: Tensor, y: Tensor) -> Tensor:
    if not same_shape(x.shape, y.shape):
        raise InvalidArgumentError(
            f"where: x and y must have one shape, not {tuple(x.shape)} and {tuple(y.shape)}; "
            "tf.where broadcasts"
        )
    if flags.dim() == 1 and x.dim() > 1 and same_shape(flags.shape, x.shape[:1]):
        flags = flags.reshape([x.shape[0]] + [1] * (x.dim() - 1))
    elif flags.dim() and not same_shape(flags.shape, x.shape):
        raise InvalidArgumentError(
            f"where: condition must be a scalar, or match the first axis or all of x's shape "
            f"{tuple(x.shape)}, but has shape {tuple(flags.shape)}"
        )
    return as_dtype_of(_select(flags, as_signed(x), as_signed(y)), x)


_select_rows = accelerate(
    "select_rows(Tensor condition, Tensor x, Tensor y) -> Tensor",
    _select_unbroadcast,
    accepts=lambda flags, x, y: x.itemsize <= 8,
)
_nonzero = accelerate("coordinates(Tensor mask) -> Tensor", torch.nonzero)


def _coordinates(condition: TensorLike) -> Tensor:
    flags = to_tensor("where", "condition", condition)
    if not flags.dim():
        raise InvalidArgumentError("where: without x and y, condition must have at least one axis")
    return _nonzero(flags if flags.dtype is torch.bool else flags.bool())


def _operands(condition: TensorLike, x: TensorLike | None, y: TensorLike | None) -> list[Tensor]:
    if x is None or y is None:
        raise ValueError(f"where: give both x and y or neither, but {'x' if x is None else 'y'} is None")
    device = None if isinstance(condition, Tensor) else common_device((x, y))
    flags = to_tensor("where", "condition", condition, torch.bool, device)
    x, y = to_tensors("where", x=x, y=y)
    return [flags, x, y] if flags.is_cpu and x.is_cpu else same_device("where", condition=flags, x=x, y=y)


@export("where", "where_v2", "array_ops.where_v2")
def where(
    condition: TensorLike, x: TensorLike | None = None, y: TensorLike | None = None, name: str | None = None
) -> Tensor:
    """Take `x` where `condition` is true and `y` elsewhere, all three broadcast together.

    With `condition` alone, return the int64 coordinates of its true elements as one `[count, rank]`
    tensor, where `torch.where` returns a tuple.

    >>> tf.where([True, False], [[1, 2], [3, 4]], 0)
    tensor([[1, 0],
            [3, 0]], dtype=torch.int32)
    """
    if x is None and y is None:
        return _coordinates(condition)
    flags, x, y = _operands(condition, x, y)
    shape = flags.shape
    if is_compiling() or (x.shape != shape and x.dim()) or (y.shape != shape and y.dim()):
        broadcast_shape("where", condition=shape, x=x.shape, y=y.shape)
    if x.dtype in SIGNED_TWIN:
        return as_dtype_of(_select(flags, as_signed(x), as_signed(y)), x)
    return _select(flags, x, y)


@export("compat.v1.where", "array_ops.where")
def where_v1(
    condition: TensorLike, x: TensorLike | None = None, y: TensorLike | None = None, name: str | None = None
) -> Tensor:
    """TensorFlow 1's `where`: `x` and `y` have one shape, and a vector `condition` picks whole rows.

    >>> tf.compat.v1.where([True, False], [[1, 2], [3, 4]], [[0, 0], [0, 0]])
    tensor([[1, 2],
            [0, 0]], dtype=torch.int32)
    """
    if x is None and y is None:
        return _coordinates(condition)
    flags, x, y = _operands(condition, x, y)
    return (_select_rows if flags.dim() == 1 and x.dim() > 1 else _select_unbroadcast)(flags, x, y)
