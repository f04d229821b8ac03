"""The registered op behind every reduce3 function, and its derivatives. See csrc/reduce3_args.h."""

from typing import Any

import torch
from torch import Tensor

from torchtf._native import define
from torchtf.reduce3 import _pytorch
from torchtf.reduce3._formulas import EUCLIDEAN


def _save_operands(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    x, y, op = inputs[:3]
    ctx.options, ctx.witness, result = inputs[2:5], None, None
    # The Euclidean gradient of a broadcast is cheaper given the result, yet users mask that in place.
    if op == EUCLIDEAN and (type(output) is not Tensor or torch._C._len_torch_dispatch_stack()):
        result = output.clone()  # A trace cannot follow what comes below.
    elif op == EUCLIDEAN and x.shape != y.shape:
        # Autograd does not watch `data`. The witness shares the result's version, but none of its memory.
        result, ctx.witness, ctx.version = output.data, output.detach(), output._version
        ctx.witness.data = output.new_empty(0)
    ctx.save_for_backward(x, y, result)


def _first_derivatives(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    for_x, for_y = ctx.needs_input_grad[:2]
    x, y, result = ctx.saved_tensors
    if ctx.witness is not None and ctx.witness._version != ctx.version:
        result = None
    grad_x, grad_y = _backward(grad, x, y, result, *ctx.options, for_x, for_y)
    return grad_x if for_x else None, grad_y if for_y else None, None, None, None, None, None


def _save_gradient_operands(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.save_for_backward(*inputs[:3])
    ctx.options = inputs[4:]


def _second_derivatives(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
    def gradients(grad: Tensor, x: Tensor, y: Tensor) -> tuple[Tensor, ...]:
        return _pytorch.gradients_whole(grad, x, y, None, *ctx.options)

    return *torch.func.vjp(gradients, *ctx.saved_tensors)[1](grads), *[None] * 6


reduce3 = define(
    "reduce3(Tensor x, Tensor y, int op, int axes, bool keepdims, bool wide, float eps) -> Tensor",
    _pytorch.result_whole,
    fallback=_pytorch.result_in_blocks,
    fake=_pytorch.empty_result,
    setup=_save_operands,
    backward=_first_derivatives,
)
_backward = define(
    "reduce3_backward(Tensor grad, Tensor x, Tensor y, Tensor? result, int op, int axes, bool keepdims, "
    "bool for_x, bool for_y) -> (Tensor, Tensor)",
    _pytorch.gradients_whole,
    fallback=_pytorch.gradients_in_blocks,
    fake=_pytorch.empty_gradients,
    setup=_save_gradient_operands,
    backward=_second_derivatives,
)
