"""Combining `rows` `[n, ...]` into `count` groups, given an int64 vector of `ids` in `[0, count)`."""

import math

import torch
from torch import Tensor

from torchtf._core.dtypes import COMPLEX, FLOATING, INEXACT, SIGNED_TWIN, as_dtype_of, as_signed
from torchtf._core.tracing import readable
from torchtf.ops.math import unsigned
from torchtf.ops.math.division import as_quotient, truncatediv
from torchtf.ops.math.operands import differentiated, highest, lowest, narrowed, plain, widened


def spread(ids: Tensor, rows: Tensor) -> Tensor:
    return ids.view([-1] + [1] * (rows.dim() - 1)).expand(rows.shape)


def _scattered(start: Tensor, index: Tensor, rows: Tensor, reduce: str, include_self: bool) -> Tensor:
    # Under vmap `start` may lack a batch axis that `index` has, and so cannot take the result.
    scatter = start.scatter_reduce_ if readable(rows) else start.scatter_reduce
    return scatter(0, index, rows, reduce, include_self=include_self)


def sum_rows(rows: Tensor, ids: Tensor, count: int) -> Tensor:
    """Return `count` rows, each the sum of the `rows` that the int64 vector `ids` sends to it."""
    terms = widened(as_signed(rows))
    total = terms.new_zeros((count, *terms.shape[1:]))
    if readable(terms):
        total = total.scatter_add_(0, ids, terms) if terms.dim() == 1 else total.index_add_(0, ids, terms)
    else:
        total = total.scatter_add(0, spread(ids, terms), terms)
    return as_dtype_of(narrowed(total, rows), rows)


def _sizes(rows: Tensor, ids: Tensor, count: int) -> Tensor:
    """Return the number of rows in each segment, shaped to broadcast against the result."""
    return sum_rows(torch.ones_like(ids), ids, count).view([count] + [1] * (rows.dim() - 1))


def _scanned_product(rows: Tensor, ids: Tensor, count: int) -> Tensor:
    """Multiply at doubling distances: a complex `scatter_reduce` has no gradient or GPU kernel."""
    ids, order = ids.sort()
    running, reach = rows[order], 1
    while reach < len(ids):
        earlier = running[:-reach].masked_fill(spread(ids[reach:] != ids[:-reach], running[reach:]), 1)
        running, reach = torch.cat([running[:reach], running[reach:] * earlier]), 2 * reach
    ends = torch.searchsorted(ids, torch.arange(count, device=ids.device), right=True)
    products = torch.cat([rows.new_ones((1, *rows.shape[1:])), running])[ends]
    return products.masked_fill(_sizes(rows, ids, count) == 0, 1)


def product(rows: Tensor, ids: Tensor, count: int) -> Tensor:
    if rows.dtype in COMPLEX and (differentiated(rows) or not rows.is_cpu):
        return _scanned_product(rows, ids, count)
    factors = widened(as_signed(rows))
    ones = factors.new_ones((count, *factors.shape[1:]))
    return as_dtype_of(narrowed(_scattered(ones, spread(ids, rows), factors, "prod", True), rows), rows)


def extreme(rows: Tensor, ids: Tensor, count: int, reduce: str, empty: float | None) -> Tensor:
    """Segments without rows get `empty`. None stands for the worst finite value, which then bounds all."""
    key = unsigned.to_ordered(rows)
    shape, index = (count, *key.shape[1:]), spread(ids, key)
    if empty is None:
        fill = lowest(key.dtype) if reduce == "amax" else highest(key.dtype)
    else:
        fill = empty + lowest(key.dtype) if rows.dtype in SIGNED_TWIN else empty
    if rows.dtype not in FLOATING or not differentiated(rows):
        result = _scattered(key.new_full(shape, fill), index, key, reduce, empty is None)
        return unsigned.from_ordered(result, rows)
    if not plain(key) or key.detach().sum().isnan():
        # No element equals a NaN result, so torch would share its gradient among none: 0 / 0.
        spoiled = _scattered(key.new_zeros(shape), index, key.detach(), reduce, True).isnan()
        key = torch.where(spoiled[ids], key.detach(), key)
    # torch shares the gradient with a starting value that ties, even one that it was told to leave out.
    result = _scattered(key.new_full(shape, math.nan), index, key, reduce, False)
    unused = _sizes(rows, ids, count) == 0
    if empty is None:
        unused = unused | (result == math.copysign(math.inf, fill))
    return result.masked_fill(unused, fill)


def average(rows: Tensor, ids: Tensor, count: int, root: bool = False) -> Tensor:
    total = sum_rows(widened(rows), ids, count)
    sizes = _sizes(rows, ids, count).clamp(min=1).to(total.dtype)
    return narrowed(total.div_(sizes.sqrt() if root else sizes), rows)


def truncated_mean(rows: Tensor, ids: Tensor, count: int) -> Tensor:
    if rows.dtype in INEXACT:
        return average(rows, ids, count)
    wide = rows if rows.dtype is torch.uint64 else rows.long()
    sizes = _sizes(rows, ids, count).clamp(min=1).to(wide.dtype)
    return truncatediv(sum_rows(wide, ids, count), sizes).to(rows.dtype)


def true_mean(rows: Tensor, ids: Tensor, count: int) -> Tensor:
    return average(as_quotient(rows), ids, count)
