"""Ops whose derivatives are not those of their formula."""

from collections.abc import Callable
from typing import Any

from torch import Tensor

from torchtf._native import define
from torchtf.ops.math.operands import differentiated


def with_partials(
    name: str, value: Callable[..., Tensor], *partials: Callable[..., Tensor]
) -> Callable[..., Tensor]:
    """Give `value`, of one operand or two, derivatives that no formula has.

    Each partial maps `(change, *operands)` to the effect of a change in its own operand.
    """

    def setup(ctx: Any, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        ctx.save_for_backward(*inputs)
        ctx.save_for_forward(*inputs)

    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        operands = [saved.conj() for saved in ctx.saved_tensors]
        return tuple(
            partial(grad, *operands).sum_to_size(source.shape) if needed else None
            for partial, source, needed in zip(partials, operands, ctx.needs_input_grad, strict=True)
        )

    def jvp(ctx: Any, *changes: Tensor) -> Tensor:
        # An operand that does not vary has a tangent of zeros, which an infinite partial must not spoil.
        first, *rest = (
            partial(change, *ctx.saved_tensors).masked_fill(change == 0, 0)
            for partial, change in zip(partials, changes, strict=True)
        )
        return sum(rest, first)

    parameters = ", ".join(["Tensor x", "Tensor y"][: len(partials)])
    op = define(f"{name}({parameters}) -> Tensor", value, setup=setup, backward=backward, jvp=jvp)
    return lambda *operands: op(*operands) if differentiated(*operands) else value(*operands)
