"""The one op behind every update: add a batch's weighted sum and its weight to the state."""

import torch
from torch import Tensor
from torch.compiler import is_compiling

from torchtf._core.dtypes import FLOATING
from torchtf._native import define
from torchtf.metrics.state import add_to
from torchtf.metrics.terms import HINGE, SQUARED_ERROR, VALUE, pair_terms

_PIECE = 2**17
_VALUE_DTYPES = FLOATING | {torch.bool, torch.int32, torch.int64}


def _formula(
    total: Tensor,
    count: Tensor,
    values: Tensor,
    targets: Tensor | None,
    weights: Tensor | None,
    term: int,
    number: float,
    group: int,
    count_weights: bool,
) -> None:
    wide, size = total.dtype, values.numel()
    if size == 0:
        return
    terms = values if targets is None else pair_terms(term, targets, values, number, wide)
    shared = number if targets is None else 1
    if weights is None:
        summed = terms.sum(dtype=wide)
    else:
        weights = weights.to(dtype=wide)
        rows = terms.to(dtype=wide).sum_to_size(weights.shape)
        # A compiler fuses the product into the sum. Eagerly, only `dot` does.
        by_dot = weights.ndim > 0 and not is_compiling()
        summed = rows.flatten().dot(weights.flatten()) if by_dot else (rows * weights).sum()
    if shared != 1:
        summed = summed * shared
    add_to(total, summed if group == 1 else summed / group)
    if weights is None or not count_weights:
        add_to(count, size // group * (shared if count_weights else 1))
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
    number: float,
    group: int,
    count_weights: bool,
) -> None:
    """The formula, on pieces whose float64 copies stay in the CPU's cache."""
    size = values.numel()
    if size <= _PIECE or not values.is_cpu or (row := size // len(values)) % group:
        return _formula(total, count, values, targets, weights, term, number, group, count_weights)
    if targets is not None and term >= HINGE:  # What a label means depends on the whole batch.
        values, targets, term, number = (
            pair_terms(term, targets, values, number, total.dtype),
            None,
            VALUE,
            1.0,
        )
    # Apart from the state until the end, so that an interrupt cannot leave part of a batch in it.
    sums = torch.zeros(2, dtype=total.dtype, device="cpu").unbind()
    rows = max(_PIECE // row, 1)
    for start in range(0, len(values), rows):
        piece = (
            x if x is None or x.ndim == 0 or len(x) == 1 else x[start : start + rows]
            for x in (values, targets, weights)
        )
        _formula(*sums, *piece, term, number, group, count_weights)  # type: ignore[call-arg, arg-type]
    total.add_(sums[0])
    count.add_(sums[1])
    return None


def _accepts(
    total: Tensor,
    count: Tensor,
    values: Tensor,
    targets: Tensor | None,
    weights: Tensor | None,
    term: int,
    *_: float,
) -> bool:
    dtype = values.dtype
    if dtype is not torch.float32 and not (term <= SQUARED_ERROR and dtype in _VALUE_DTYPES):
        return False
    if weights is None or weights.ndim == 0 or weights.shape == values.shape:
        return True
    covered = weights.ndim
    while covered and weights.shape[covered - 1] == 1:
        covered -= 1
    return weights.shape[:covered] == values.shape[:covered]


# Every term but VALUE needs `targets`, with the shape of `values`, and both float32 or both float64.
# `weights` is floating, and a scalar or of their rank. Each `group` terms count as one value, their mean.
# `count` grows by the weights if `count_weights`, else by the number of values. For VALUE, `number` is the
# weight of every value, and must be 1 if there are `weights`.
accumulate = define(
    "accumulate(Tensor(a!) total, Tensor(b!) count, Tensor values, Tensor? targets, Tensor? weights, "
    "int term, float number, SymInt group, bool count_weights) -> ()",
    _formula,
    fallback=_in_pieces,
    accepts=_accepts,
    inline=True,
)
