"""Two tensors that broadcast, and the accurate primitives that the formulas are built from."""

import functools
import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from torchtf._core.dtypes import as_signed

_LONG = (torch.int64, torch.uint64)


def work_dtype(x: Tensor) -> torch.dtype:
    """The dtype to compute in. Neither autocast nor TF32 touches float64, and no narrower data strains it."""
    return torch.float32 if x.device.type == "mps" else torch.float64


def crosses(a: Sequence[int], b: Sequence[int]) -> bool:
    """Whether each of two shapes is broadcast along some axis, as they are in an all-pairs problem."""
    sizes = list(zip(a, b, strict=True))
    return any([m == 1 and n != 1 for m, n in sizes]) and any([m != 1 and n == 1 for m, n in sizes])  # noqa: C419


def total(terms: Tensor, axes: Sequence[int]) -> Tensor:
    """The sum over `axes`, which stay with size 1. With none, torch would sum everything."""
    return terms.sum(tuple(axes), keepdim=True) if axes else terms


def _by_matrices(
    pairs: Callable[[Tensor, Tensor], Tensor], a: Tensor, b: Tensor, axes: Sequence[int]
) -> Tensor:
    """Reduce `axes` by a function from `[B, N, D]` and `[B, M, D]` to `[B, N, M]`."""
    kept = [axis for axis in range(a.ndim) if axis not in axes]
    batch = [axis for axis in kept if a.shape[axis] == b.shape[axis]]
    rows = [axis for axis in kept if axis not in batch and b.shape[axis] == 1]
    order = [*batch, *rows, *[axis for axis in kept if axis not in batch + rows], *axes]

    def matrices(t: Tensor) -> Tensor:
        sizes = [t.shape[axis] for axis in order]
        groups = sizes[: len(batch)], sizes[len(batch) : len(kept)], sizes[len(kept) :]
        return t.permute(order).reshape([math.prod(group) for group in groups])

    shape = [1 if axis in axes else (a if axis in rows else b).shape[axis] for axis in order]
    return (
        pairs(matrices(a), matrices(b)).reshape(shape).permute([order.index(axis) for axis in range(a.ndim)])
    )


def contract(a: Tensor, b: Tensor, axes: Sequence[int]) -> Tensor:
    """`total(a * b, axes)`, by a matrix product where that saves storing the terms."""
    if a.dtype is not torch.float64 or not crosses(a.shape, b.shape):
        return total(a * b, axes)
    a = total(a, [axis for axis in axes if b.shape[axis] == 1 and a.shape[axis] != 1])
    b = total(b, [axis for axis in axes if a.shape[axis] == 1 and b.shape[axis] != 1])
    return _by_matrices(lambda rows, columns: rows.bmm(columns.transpose(1, 2)), a, b, axes)


class Operands:
    """x and y, or a block of each, stretched to one size along the reduced `axes`.

    `recorded` says that autograd may need derivatives of what is computed from them. Sums and products are in
    `dtype`. A step that rounds once, and overflows only if the result does, may be in `narrow`.
    """

    def __init__(self, x: Tensor, y: Tensor, axes: Sequence[int], recorded: bool) -> None:
        self.lengths = [-1] * x.ndim
        for axis in axes:
            self.lengths[axis] = y.shape[axis] if x.shape[axis] == 1 else x.shape[axis]
        self.raw = (x, y) if x.shape == y.shape else (x.expand(self.lengths), y.expand(self.lengths))
        self.shapes = x.shape, y.shape
        self.axes, self.recorded, self.dtype = axes, recorded, work_dtype(x)
        exact = x.dtype is torch.float32 or x.dtype.itemsize <= 2
        self.narrow = torch.float32 if exact and not recorded else self.dtype

    def widened(self, dtype: torch.dtype | None = None) -> tuple[Tensor, Tensor]:
        """x and y in `dtype`, by default the one to compute in."""
        return self.raw[0].to(dtype or self.dtype), self.raw[1].to(dtype or self.dtype)

    def gap(self, dtype: torch.dtype | None = None) -> Tensor:
        """x - y. The halves of 64-bit integers are subtracted apart, before either is rounded."""
        if self.raw[0].dtype not in _LONG:
            x, y = self.widened(dtype)
            return x - y
        x, y = as_signed(self.raw[0]), as_signed(self.raw[1])
        high_bits = -1 if self.raw[0].dtype is torch.int64 else 0xFFFFFFFF
        high, low = ((x >> 32) & high_bits) - ((y >> 32) & high_bits), (x & 0xFFFFFFFF) - (y & 0xFFFFFFFF)
        return high.to(self.dtype) * 2.0**32 + low.to(self.dtype)

    def differ(self) -> Tensor:
        """x != y, exactly."""
        return as_signed(self.raw[0]) != as_signed(self.raw[1])

    def mismatches(self) -> Tensor:
        """The number of elements that `differ`."""
        if self.recorded or self.raw[0].dtype is not torch.float32:
            return self.total(self.differ())
        # torch vectorises a comparison only if it writes the operands' dtype.
        return self.total(torch.ne(*self.raw, out=self.raw[0].new_empty(0)))

    def fits_cdist(self) -> bool:
        """Whether `cdist` can take the place of a sum over `gap`, which would store every term."""
        x, y = self.raw
        exact = self.dtype is torch.float64 and x.dtype not in _LONG
        return exact and not self.recorded and crosses(x.shape, y.shape)

    def cdist(self, p: int) -> Tensor:
        """The p-norm of `gap` over the reduced axes, or for p = 0 the number of elements that `differ`."""
        x, y = self.widened()
        if p == 0:  # Equal infinities must subtract to 0.
            x, y = x.clamp(-1e300, 1e300), y.clamp(-1e300, 1e300)
        exact = functools.partial(torch.cdist, p=p, compute_mode="donot_use_mm_for_euclid_dist")
        return _by_matrices(exact, x, y, self.axes)

    def total(self, terms: Tensor) -> Tensor:
        """The sum over the reduced axes, in the dtype to compute in."""
        return total(terms.to(self.dtype), self.axes)

    def squares(self, terms: Tensor) -> Tensor:
        """The sum of the squares over the reduced axes, in the dtype to compute in."""
        terms = terms.to(self.dtype)
        # torch's norm is vectorised only along rows, and is accurate enough only in float64.
        by_rows = list(self.axes) == [terms.ndim - 1] and self.narrow is not self.dtype
        if by_rows and terms.stride(-1) == 1:
            return torch.linalg.vector_norm(terms, dim=-1, keepdim=True).square_()
        return total(terms * terms, self.axes)

    def sizes(self, terms: Tensor) -> Tensor:
        """`abs(terms)`, which may overwrite `terms`."""
        return terms.abs() if self.recorded else terms.abs_()

    def signs(self) -> Tensor:
        """The sign of `gap`."""
        return self.gap().sign() if self.recorded else self.gap(self.narrow).sign_()

    def times(self, terms: Tensor, factor: Tensor) -> Tensor:
        """`terms * factor` in the dtype of `terms`, which it may overwrite."""
        return terms * factor if self.recorded else terms.mul_(factor.to(terms.dtype))

    def gather(self, side: int, terms: Tensor, factor: Tensor | None = None) -> Tensor:
        """Sum `terms`, times `factor` if given, to the shape of x (side 0) or y (side 1)."""
        axes = [axis for axis, size in enumerate(self.shapes[side]) if size == 1]
        axes = [a for a in axes if terms.shape[a] != 1 or (factor is not None and factor.shape[a] != 1)]
        if factor is None:
            return total(terms, axes)
        dtype = self.dtype if axes else self.narrow
        return contract(terms.to(dtype), factor.to(dtype), axes)
