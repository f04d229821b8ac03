"""The one op behind every update: add a batch's weighted sum and its weight to the state."""

import torch
from torch import Tensor

from torchtf._native import define

_WEIGHT_DTYPES = frozenset({torch.float32, torch.float64})
_VALUE_DTYPES = _WEIGHT_DTYPES | {torch.float16, torch.bfloat16, torch.bool, torch.int32, torch.int64}


def _formula(
    total: Tensor,
    count: Tensor,
    values: Tensor,
    targets: Tensor | None,
    weights: Tensor | None,
    power: int,
    group: int,
    count_weights: bool,
) -> None:
    terms = values.to(total.dtype)
    if targets is not None:
        terms = (terms - targets).square_() if power == 2 else (terms - targets).abs_()
    counted: Tensor | int = values.numel() // group
    if weights is not None:
        weights = weights.to(total.dtype)
        if count_weights and values.numel() > 0:
            counted = weights.sum() * (values.numel() // weights.numel()) / group
        terms = terms.sum_to_size(weights.shape) * weights
    summed = terms.sum()
    total.add_(summed if group == 1 else summed / group)
    count.add_(counted)


def _accepts(
    total: Tensor, count: Tensor, values: Tensor, targets: Tensor | None, weights: Tensor | None, *_: int
) -> bool:
    if values.dtype not in (_VALUE_DTYPES if targets is None else _WEIGHT_DTYPES):
        return False
    if weights is None or weights.shape == values.shape:
        return True
    covered = weights.ndim
    while covered and weights.shape[covered - 1] == 1:
        covered -= 1
    return weights.shape[:covered] == values.shape[:covered]


# The terms are `values`, or abs(values - targets) ** power for a power of 1 or 2; the two then have one
# shape and dtype. `weights` is floating, and a scalar or of their rank. Each `group` terms count as one
# value, their mean. `count` grows by the weights if `count_weights`, else by the number of values.
accumulate = define(
    "accumulate(Tensor(a!) total, Tensor(b!) count, Tensor values, Tensor? targets, Tensor? weights, "
    "int power, SymInt group, bool count_weights) -> ()",
    _formula,
    accepts=_accepts,
    inline=True,
)
