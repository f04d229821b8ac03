"""All-pairs Euclidean sums by float64 matrix products, for float32 or narrower data on the CPU.

A product cancels for points that are close beside their distance from the origin. Those pairs are done
element by element. Finding them reads values, which would stall any other device.
"""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from torchtf.reduce3._operands import Operands, contract, total

# The elements of the gaps that are stored at once.
_CHUNK = 1 << 16

# With a larger share of the pairs to pick out, it is quicker to do them all.
_MOST_DOUBTS = 0.1

# For each kept axis, the position of each of some pairs.
Pairs = tuple[Tensor, ...]


class Products:
    """x and y, moved so that the first point of x is the origin, which leaves few pairs to cancel."""

    def __init__(self, p: Operands) -> None:
        self.p = p
        self.kept = [axis for axis in range(p.raw[0].ndim) if axis not in p.axes]
        self.count = math.prod(p.lengths[axis] for axis in p.axes)
        first = tuple(slice(None if m == n else 1) for m, n in zip(*(t.shape for t in p.raw), strict=True))
        origin = p.raw[0][first].to(p.dtype).nan_to_num_(0, 0, 0)
        self.points = [side.sub_(origin) for side in p.widened()]
        self.squares = [total(side * side, p.axes) for side in self.points]

    @staticmethod
    def fit(p: Operands) -> bool:
        """Whether these operands can take this way."""
        x, y = p.raw
        return p.fits_cdist() and p.narrow is not p.dtype and x.is_cpu and x.numel() > 0 and y.numel() > 0

    def _kept_first(self, tensor: Tensor) -> Tensor:
        return tensor.permute([*self.kept, *self.p.axes])

    def _of(self, tensor: Tensor, pairs: Pairs) -> Pairs:
        return tuple(at * (tensor.shape[axis] > 1) for axis, at in zip(self.kept, pairs, strict=True))

    def _doubts(self, sums: Tensor, share: float) -> Tensor | None:
        """Where sums are not finite, or below `share` of their points' squares, if anywhere."""
        margin = (sums - share * self.squares[0]).sub_(self.squares[1], alpha=share)
        return None if margin.amin() >= 0 else ~(margin >= 0)

    def _gaps(self, chosen: Tensor | None) -> Iterator[tuple[Pairs, Tensor]]:
        if chosen is None:
            return
        for chunk in self._kept_first(chosen).nonzero()[:, : len(self.kept)].split(_CHUNK // self.count + 1):
            pairs = chunk.unbind(1)
            x, y = (self._kept_first(side)[self._of(side, pairs)].to(self.p.dtype) for side in self.p.raw)
            yield pairs, x.sub_(y)

    def sums(self) -> Tensor:
        """The sums of the squares of the gaps."""
        x, y = self.points
        sums = contract(x * -2, y, self.p.axes).add_(self.squares[0]).add_(self.squares[1])
        # Rounding costs at most about count * 2e-16 of the squares, so this keeps it to 2e-7 of a sum.
        doubts = self._doubts(sums, (self.count + 4) * 1e-9)
        if doubts is not None and doubts.count_nonzero() > doubts.numel() * _MOST_DOUBTS:
            return self.p.cdist(2).square_()
        for pairs, gaps in self._gaps(doubts):
            self._kept_first(sums)[pairs] = total(gaps.square_(), range(1, gaps.ndim))
        return sums

    def gradient(self, sums: Tensor, weights: Tensor, side: int) -> Tensor:
        """For each point of `side`, the sum over the other side of `weights` times its gap from them."""
        own, other = self.points[side], self.points[1 - side]
        gradient, far, doubts = torch.zeros_like(own), weights.clone(), self._doubts(sums, 1e-12)
        # Equal points have no weight.
        for pairs, gaps in self._gaps(None if doubts is None else doubts & sums.bool()):
            terms = gaps.mul_(self._kept_first(weights)[pairs] * (-1 if side else 1))
            self._kept_first(gradient).index_put_(self._of(own, pairs), terms, accumulate=True)
            self._kept_first(far)[pairs] = 0
        # Every pair with a point that is not finite is among those, and must not spoil the others.
        own, other = own.nan_to_num(0, 0, 0), other.nan_to_num(0, 0, 0)
        others = [axis for axis in self.kept if own.shape[axis] == 1]
        gradient.addcmul_(own, total(far, others)).sub_(contract(far, other, others))
        return self.p.gather(side, gradient)
