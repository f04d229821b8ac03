"""Running sums and products along an axis."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from torchtf._core.convert import TensorLike
from torchtf._core.dtypes import FLOATING, NUMERIC, as_dtype_of, as_signed
from torchtf._core.export import export
from torchtf._core.shapes import IntLike, to_axis
from torchtf._core.tracing import known
from torchtf._native import accelerate
from torchtf.ops.math.operands import KERNEL_DTYPES, differentiated, narrowed, operand, widened
from torchtf.ops.math.summaries import is_large


def _products(x: Tensor, axis: int) -> Tensor:
    if x.is_cpu or not differentiated(x):
        return torch.cumprod(x, axis, dtype=x.dtype)
    # The gradient of torch.cumprod waits for the device, to look for zeros. Doubling the reach does not.
    size, reach = x.shape[axis], 1
    while reach < size:
        joined = x.narrow(axis, reach, size - reach) * x.narrow(axis, 0, size - reach)
        x, reach = torch.cat([x.narrow(axis, 0, reach), joined], axis), 2 * reach
    return x if reach > 1 else x.clone()


# Positions in `_SCANS`, and in the enum of csrc/cpu/scans.cpp.
_SUM, _PRODUCT, _LOG_SUM = range(3)
# Each scan from the start, and its result for no terms.
_SCANS: tuple[tuple[Callable[[Tensor, int], Tensor], float], ...] = (
    (lambda x, axis: torch.cumsum(x, axis, dtype=x.dtype), 0),
    (_products, 1),
    (torch.logcumsumexp, -math.inf),
)


def _formula(x: Tensor, how: int, axis: int, exclusive: bool, reverse: bool) -> Tensor:
    forward, identity = _SCANS[how]
    terms = widened(as_signed(x))
    if reverse:
        terms = terms.flip(axis)
    size = x.shape[axis]
    if exclusive and not known(size == 0):
        # Shifting the input, not subtracting it from the result, keeps infinities and small terms exact.
        head = torch.full_like(terms.narrow(axis, 0, 1), identity)
        result = torch.cat([head, forward(terms.narrow(axis, 0, size - 1), axis)], axis)
    else:
        result = forward(terms, axis)
    return as_dtype_of(narrowed(result.flip(axis) if reverse else result, x), x)


def _save_direction(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    _, _, ctx.axis, ctx.exclusive, ctx.reverse = inputs


def _sum_backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    return _in_one_pass(grad, _SUM, ctx.axis, ctx.exclusive, not ctx.reverse), None, None, None, None


_in_one_pass = accelerate(
    "scan(Tensor x, int how, int axis, bool exclusive, bool reverse) -> Tensor",
    _formula,
    lambda x, how, *_: x.dtype in KERNEL_DTYPES and (how == _SUM or not differentiated(x)),
    setup=_save_direction,
    backward=_sum_backward,
)


def _scan(op: str, how: int, x: Tensor, axis: IntLike, exclusive: bool, reverse: bool) -> Tensor:
    axis = to_axis(op, "axis", axis, x.dim())
    # torch's gradient of a sum runs backwards, by two flips.
    flips = exclusive or reverse or (x.requires_grad and is_large(x))
    return (_in_one_pass if flips else _formula)(x, how, axis, bool(exclusive), bool(reverse))


@export("math.cumsum")
def cumsum(
    x: TensorLike, axis: IntLike = 0, exclusive: bool = False, reverse: bool = False, name: str | None = None
) -> Tensor:
    """Return running sums along `axis`, in the shape of `x`.

    `exclusive` leaves each element out of its own sum, and `reverse` runs from the end. Unlike in
    `torch.cumsum`, integers keep their dtype and wrap.

    >>> tf.math.cumsum([1, 2, 3], exclusive=True)
    tensor([0, 1, 3], dtype=torch.int32)
    """
    return _scan("cumsum", _SUM, operand("cumsum", x, NUMERIC), axis, exclusive, reverse)


@export("math.cumprod")
def cumprod(
    x: TensorLike, axis: IntLike = 0, exclusive: bool = False, reverse: bool = False, name: str | None = None
) -> Tensor:
    """Return running products along `axis`, with the options of `tf.cumsum`.

    >>> tf.math.cumprod([2, 3, 4], reverse=True)
    tensor([24, 12,  4], dtype=torch.int32)
    """
    return _scan("cumprod", _PRODUCT, operand("cumprod", x, NUMERIC), axis, exclusive, reverse)


@export("math.cumulative_logsumexp")
def cumulative_logsumexp(
    x: TensorLike, axis: IntLike = 0, exclusive: bool = False, reverse: bool = False, name: str | None = None
) -> Tensor:
    """Return `log(cumsum(exp(x)))` without overflow, with the options of `tf.cumsum`.

    With `exclusive`, the empty sum gives -inf.

    >>> tf.math.cumulative_logsumexp([0.0, 0.0])
    tensor([0.0000, 0.6931])
    """
    x = operand("cumulative_logsumexp", x, FLOATING)
    return _scan("cumulative_logsumexp", _LOG_SUM, x, axis, exclusive, reverse)
