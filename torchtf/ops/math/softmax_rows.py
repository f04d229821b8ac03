"""Softmax and its cross-entropies along the last axis. The ops are for calls that `has_kernel` allows."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from torchtf._core.dtypes import HALF
from torchtf._native import accelerate
from torchtf.ops.arrays.indices import bounded
from torchtf.ops.math.exponentials import exp
from torchtf.ops.math.operands import differentiated, highest, narrowed, plain, widened
from torchtf.ops.math.reductions import reduce_max
from torchtf.ops.math.summaries import is_large

_DTYPES = HALF | {torch.float32}
# One thread takes each row.
_LONGEST = 2**20


def has_kernel(x: Tensor) -> bool:
    """Whether this is an eager call on logits, with at least one axis, that the kernels take."""
    return x.dtype in _DTYPES and plain(x) and x.numel() > 0 and x.shape[-1] <= _LONGEST


def _softmax_gradient_formula(y: Tensor, log: bool, grad: Tensor) -> Tensor:
    rule = torch._log_softmax_backward_data if log else torch._softmax_backward_data
    return rule(grad, y, -1, y.dtype)


_softmax_gradient = accelerate(
    "softmax_gradient(Tensor y, bool log, Tensor? grad) -> Tensor", _softmax_gradient_formula
)


def _save_softmax(ctx: Any, inputs: tuple[Tensor, bool], output: Tensor) -> None:
    ctx.save_for_backward(output)
    ctx.log = inputs[1]


softmax_rows = accelerate(
    "softmax(Tensor x, bool log) -> Tensor",
    lambda x, log: x.log_softmax(-1) if log else x.softmax(-1),
    setup=_save_softmax,
    backward=lambda ctx, grad: (_softmax_gradient(*ctx.saved_tensors, ctx.log, grad), None),
)


def log_sum(x: Tensor, axes: list[int]) -> Tensor:
    """Return `log(sum(exp(x)))` in at least float32, with `axes` kept."""
    wide = widened(x)
    shift = reduce_max(wide.detach(), axes, True).nan_to_num(0.0, 0.0, 0.0)
    exponents = wide - shift
    if x.dtype is torch.float16 and differentiated(x):
        # Beside an infinity nothing is shifted, and a term that overflows in TensorFlow has no gradient.
        exponents = exponents + torch.where(exponents > math.log(highest(x.dtype)), math.inf, 0)
    return (exp(exponents) if is_large(x) else exponents.exp_()).sum(axes, True).log() + shift


def dense_loss(x: Tensor, labels: Tensor) -> Tensor:
    """Return the cross-entropy of each row, in differentiable calls for any device."""
    loss = (torch.log_softmax(x, -1) * labels).sum(-1).neg()
    if not differentiated(x):
        return loss
    # TensorFlow's gradient is softmax - labels whatever the labels sum to. This term is 0, with the
    # gradient that is missing.
    total = log_sum(x, [x.dim() - 1]).squeeze(-1)
    return loss + ((1 - labels.detach().sum(-1)) * (total - total.detach())).nan_to_num(0.0)


def sparse_loss(x: Tensor, labels: Tensor) -> Tensor:
    """The same for int64 classes. One that is out of range raises on the CPU, and gives NaN elsewhere."""
    classes, valid = bounded(labels, [x.shape[-1]], "sparse_softmax_cross_entropy_with_logits: labels")
    rows = torch.log_softmax(x, -1)
    if x.dim() == 2:
        loss = F.nll_loss(rows, classes, reduction="none")
    else:
        loss = F.nll_loss(rows.reshape(-1, x.shape[-1]), classes.flatten(), reduction="none").view(
            classes.shape
        )
    return loss if valid is None else loss * torch.ones_like(loss).where(valid, math.nan)


def _gradient_formula(x: Tensor, labels: Tensor | None, grad: Tensor) -> Tensor:
    slope = widened(x).softmax(-1)
    if labels is not None and labels.is_floating_point():
        # The factor is 1, with the derivative that the loss has.
        total = labels.sum(-1, True)
        slope = slope * (total - total.detach() + 1).nan_to_num(1.0) - labels
    elif labels is not None:
        slope = slope.scatter_add(-1, labels.unsqueeze(-1), slope.new_full((*labels.shape, 1), -1))
    return narrowed(slope * grad.unsqueeze(-1), x)


_gradient = accelerate(
    "cross_entropy_gradient(Tensor x, Tensor? labels, Tensor? grad) -> Tensor", _gradient_formula
)


def _cross_entropy_formula(x: Tensor, labels: Tensor | None) -> Tensor:
    if labels is not None and not labels.is_floating_point():
        return sparse_loss(x, labels)
    return narrowed(
        log_sum(x, [x.dim() - 1]).squeeze(-1) if labels is None else dense_loss(widened(x), labels), x
    )


def _backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor | None]:
    x, labels = ctx.saved_tensors
    by_x, by_labels = ctx.needs_input_grad
    return (
        _gradient(x, labels, grad) if by_x else None,
        softmax_rows(widened(x), True) * grad.unsqueeze(-1).neg() if by_labels else None,
    )


#: Logits `[..., C]` to `[...]`. The labels are float32 weights `[..., C]`, or int64 classes `[...]`.
#: With none, it is `log(sum(exp(x)))`, but may be NaN where that is infinite.
cross_entropy_rows = accelerate(
    "cross_entropy(Tensor x, Tensor? labels) -> Tensor",
    _cross_entropy_formula,
    setup=lambda ctx, inputs, output: ctx.save_for_backward(*inputs),
    backward=_backward,
)
