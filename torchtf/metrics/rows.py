"""The kernels that give one result for each row of class scores."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from torchtf._native import accelerate, define
from torchtf.ops.math.operands import WIDE_FLOATS


def _top_class(scores: Tensor) -> Tensor:
    # torch's argmax would pick a NaN, which TensorFlow's passes over.
    return scores.nan_to_num(-math.inf, math.inf, -math.inf).argmax(-1)


# Floating scores [..., C] with C > 0, to the int64 position [...] of the first largest that is not NaN.
top_class = define(
    "top_class(Tensor scores) -> Tensor",
    _top_class,
    accepts=lambda scores: scores.dtype in WIDE_FLOATS,
    inline=True,
)


def _are_dense_rows(y_true: Tensor, y_pred: Tensor) -> bool:
    return (
        y_pred.dtype is torch.float32
        and y_true.shape == y_pred.shape
        and y_pred.is_contiguous()
        and y_pred.numel() > 0
    )


def by_rows(formula: Callable[[Tensor, Tensor], Tensor]) -> Callable[[Tensor, Tensor], Tensor]:
    """Give a function of the last axis of labels and predictions the kernel of its name."""
    schema = f"{formula.__name__.lstrip('_')}(Tensor y_true, Tensor y_pred) -> Tensor"
    return accelerate(schema, formula, _are_dense_rows)
