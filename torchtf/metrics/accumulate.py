"""The one op behind every update: add a batch's weighted sum and its weight to the state."""

import torch
from torch import Tensor

from torchtf._native import define
from torchtf.metrics.state import add_to

# What is summed for each element. The kernel's `Term` has the same order.
VALUE, ABSOLUTE_ERROR, SQUARED_ERROR, BINARY_MATCH = range(4)

_PIECE = 2**17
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
    wide, size = total.dtype, values.numel()
    if size == 0:
        return
    if targets is None:
        terms = values
    elif term == BINARY_MATCH:
        terms = targets == (values > threshold)
    else:
        errors = values.to(dtype=wide, copy=True).sub_(targets)
        terms = errors.square_() if term == SQUARED_ERROR else errors.abs_()
    if weights is None:
        summed = terms.sum(dtype=wide)
    else:
        weights = weights.to(dtype=wide)
        summed = (terms.to(dtype=wide).sum_to_size(weights.shape) * weights).sum()
    add_to(total, summed if group == 1 else summed / group)
    if weights is None or not count_weights:
        add_to(count, size // group)
    else:
        repeats = size // weights.numel() // group
        add_to(count, weights.sum() if repeats == 1 else weights.sum() * repeats)


def _in_pieces(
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
    """The formula, on pieces whose float64 copies stay in the CPU's cache."""
    size = values.numel()
    if size <= _PIECE or not values.is_cpu or (row := size // len(values)) % group:
        return _formula(total, count, values, targets, weights, term, threshold, group, count_weights)
    # Apart from the state until the end, so that an interrupt cannot leave part of a batch in it.
    sums = torch.zeros(2, dtype=total.dtype, device="cpu").unbind()
    rows = max(_PIECE // row, 1)
    for start in range(0, len(values), rows):
        piece = (
            x if x is None or x.ndim == 0 or len(x) == 1 else x[start : start + rows]
            for x in (values, targets, weights)
        )
        _formula(*sums, *piece, term, threshold, group, count_weights)  # type: ignore[call-arg, arg-type]
    total.add_(sums[0])
    count.add_(sums[1])
    return None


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
    fallback=_in_pieces,
    accepts=_accepts,
    inline=True,
)
