"""Elementwise maximum, minimum and clipping."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from torchtf._core.convert import TensorLike
from torchtf._core.dtypes import INDEX, REAL, SIGNED_TWIN
from torchtf._core.export import export
from torchtf._core.shapes import broadcast_shape
from torchtf._core.tracing import known
from torchtf._native import define
from torchtf.ops.math import unsigned
from torchtf.ops.math.operands import WIDE_FLOATS, Kernel, apply, differentiated, operand, pair


def _passed(grad: Tensor, gate: Tensor) -> Tensor:
    """Return `grad` where the floating `gate` is 1, else 0. Unlike `where`, it is vectorized on the CPU."""
    return torch.ops.aten.threshold_backward.default(grad, gate, 0)


def _extremum(name: str, pick: Kernel, keeps: Callable[..., Tensor]) -> Kernel:
    """`keeps(x, y)` says where `x` gets the gradient: at a tie, all of it."""

    def formula(x: Tensor, y: Tensor) -> Tensor:
        # The second branch carries NaN from either side.
        return torch.where(keeps(x, y), x, pick(x.detach(), y))

    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor | None]:
        x, y = ctx.saved_tensors
        kept = keeps(x.detach(), y.detach(), out=x.new_empty(grad.shape))
        by_x, by_y = ctx.needs_input_grad
        return (
            _passed(grad, kept).sum_to_size(x.shape) if by_x else None,
            _passed(grad, 1 - kept).sum_to_size(y.shape) if by_y else None,
        )

    op = define(
        f"{name}(Tensor x, Tensor y) -> Tensor",
        formula,
        fallback=pick,
        setup=lambda ctx, inputs, output: ctx.save_for_backward(*inputs),
        backward=backward,
        inline=True,
    )

    def kernel(x: Tensor, y: Tensor) -> Tensor:
        if x.dtype in SIGNED_TWIN:
            return unsigned.from_ordered(pick(unsigned.to_ordered(x), unsigned.to_ordered(y)), x)
        return op(x, y) if differentiated(x, y) else pick(x, y)

    return kernel


def _clip_formula(x: Tensor, low: float, high: float) -> Tensor:
    clipped = torch.clamp(x.detach(), low, high)
    return torch.where(clipped == x, x, clipped)


def _save_clip(ctx: Any, inputs: tuple[Tensor, float, float], output: Tensor) -> None:
    ctx.save_for_backward(inputs[0])
    ctx.bounds = inputs[1:]


def _clip_backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
    x = ctx.saved_tensors[0].detach()
    return _passed(grad, torch.clamp(x, *ctx.bounds).eq_(x)), None, None


_maximum = _extremum("maximum", torch.maximum, torch.ge)
_minimum = _extremum("minimum", torch.minimum, torch.le)
_clip = define(
    "clip_by_value(Tensor x, float low, float high) -> Tensor",
    _clip_formula,
    fallback=torch.clamp,
    setup=_save_clip,
    backward=_clip_backward,
    inline=True,
)


def clamped(x: Tensor, low: float = -math.inf, high: float = math.inf) -> Tensor:
    """`torch.clamp` of floats, with the whole gradient on a bound. From torch 2.14 on, its own gives none."""
    return _clip(x, float(low), float(high)) if differentiated(x) else torch.clamp(x, low, high)


@export("math.maximum")
def maximum(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return the greater of `x` and `y`, with broadcasting. NaN propagates.

    At a tie `x` gets the whole gradient, which `torch.maximum` splits.

    >>> tf.math.maximum([-1.0, 2.0], 0)
    tensor([0., 2.])
    """
    return apply("maximum", _maximum, x, y, REAL)


@export("math.minimum")
def minimum(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return the lesser of `x` and `y`, with broadcasting. NaN propagates.

    At a tie `x` gets the whole gradient, which `torch.minimum` splits.

    >>> tf.math.minimum([-1.0, 2.0], 0)
    tensor([-1.,  0.])
    """
    return apply("minimum", _minimum, x, y, REAL)


def _bound(x: Tensor, arg: str, value: TensorLike) -> Tensor:
    op = "clip_by_value"
    bound = pair(op, x, value, REAL, ("t", arg))[1]
    if bound.dim() and broadcast_shape(op, **{"t": x.shape, arg: bound.shape}) != list(x.shape):
        raise ValueError(
            f"{op}: {arg} of shape {tuple(bound.shape)} must broadcast to the shape of t, {tuple(x.shape)}"
        )
    return bound


def _plain_range(dtype: torch.dtype, low: Any, high: Any) -> bool:
    """Whether the bounds are ordered Python numbers that `torch.clamp` takes just as they are."""
    kinds = (int, float) if dtype in WIDE_FLOATS else (int,) if dtype in INDEX else ()
    return (
        type(low) in kinds
        and type(high) in kinds
        and known(low >= -(2**31))
        and known(low <= high)
        and known(high < 2**31)
    )


@export("clip_by_value")
def clip_by_value(
    t: TensorLike, clip_value_min: TensorLike, clip_value_max: TensorLike, name: str | None = None
) -> Tensor:
    """Limit `t` to a range, whose bounds broadcast to the shape of `t`. Values on a bound have a gradient.

    Where the bounds cross, the lower one wins; in `torch.clamp` the upper one does.

    >>> tf.clip_by_value([-2.0, 0.5, 2.0], 0, 1)
    tensor([0.0000, 0.5000, 1.0000])
    """
    x = operand("clip_by_value", t, REAL, "t")
    if _plain_range(x.dtype, clip_value_min, clip_value_max):
        clip: Any = clamped if x.dtype in WIDE_FLOATS else torch.clamp
        return clip(x, clip_value_min, clip_value_max)
    high, low = _bound(x, "clip_value_max", clip_value_max), _bound(x, "clip_value_min", clip_value_min)
    return maximum(minimum(x, high), low)
