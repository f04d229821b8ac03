"""The one op behind every update: add a batch's weighted sum and its weight to the state."""

import torch
from torch import Tensor

from torchtf._native import define
from torchtf.metrics.state import add_to

# What is summed for each element. The kernel's `Term` has the same order.
VALUE, ABSOLUTE_ERROR, SQUARED_ERROR, BINARY_MATCH = range(4)

_WEIGHT_DTYPES = frozenset({torch.float32, torch.float64})
_VALUE_DTYPES = _WEIGHT_DTYPES | {torch.float16, torch.bfloat16, torch.bool, torch.int32, torch.int64}


def _formula(
    total: Tensor,
    count: Tensor,
    values: Tensor,
    targets: Tensor | None,
    weights: Tensor | None,
    term: int,
    threshold: float,
    group: int,
    count_weights: bool,
) -> None:
    if targets is None:
        terms = values.to(total.dtype)
    elif term == BINARY_MATCH:
        terms = (targets == (values > threshold)).to(total.dtype)
    else:
        errors = values.to(total.dtype) - targets
        terms = errors.square_() if term == SQUARED_ERROR else errors.abs_()
    counted: Tensor | int = values.numel() // group
    if weights is not None:
        weights = weights.to(total.dtype)
        if count_weights and values.numel() > 0:
            counted = weights.sum() * (values.numel() // weights.numel()) / group
        terms = terms.sum_to_size(weights.shape) * weights
    summed = terms.sum()
    add_to(total, summed if group == 1 else summed / group)
    add_to(count, counted)


def _accepts(
    total: Tensor, count: Tensor, values: Tensor, targets: Tensor | None, weights: Tensor | None, *_: float
) -> bool:
    if values.dtype not in (_VALUE_DTYPES if targets is None else _WEIGHT_DTYPES):
        return False
    if weights is None or weights.ndim == 0 or weights.shape == values.shape:
        return True
    covered = weights.ndim
    while covered and weights.shape[covered - 1] == 1:
        covered -= 1
    return weights.shape[:covered] == values.shape[:covered]


# Every term but VALUE needs `targets`, with the shape and dtype of `values`. `weights` is floating, and a
# scalar or of their rank. Each `group` terms count as one value, their mean. `count` grows by the weights
# if `count_weights`, else by the number of values.
accumulate = define(
    "accumulate(Tensor(a!) total, Tensor(b!) count, Tensor values, Tensor? targets, Tensor? weights, "
    "int term, float threshold, SymInt group, bool count_weights) -> ()",
    _formula,
    accepts=_accepts,
    inline=True,
)
