"""The reduce3 ops in PyTorch: sums over elements, the result from those sums, and the gradients.

On `recorded` operands all is differentiable, and nothing branches on data.
Sums of blocks add up to those of the whole.
"""

import functools
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from torchtf.reduce3._operands import Operands, contract, total
from torchtf.reduce3._products import Products

Tensors = Sequence[Tensor]

# Gives the gradient of x for side 0, and of y for side 1.
Gradient = Callable[[int], Tensor]


class Formula:
    """One op. `scales` is empty, or holds a power of two near the peak of each of `scaled`."""

    differentiable = True
    # Whether `gradient` reads the sums.
    weighs_sums = False

    def scaled(self, p: Operands) -> Tensors:
        """What is squared, and so needs scaling if it has the dtype that is computed in."""
        return ()

    def stores_terms(self, p: Operands, backward: bool) -> bool:
        """Whether all-pairs operands need memory for each pair of elements."""
        return True

    def sums(self, p: Operands, scales: Tensors, eps: float) -> Tensors:
        raise NotImplementedError

    def result(self, sums: Tensors, scales: Tensors, count: int, recorded: bool) -> Tensor:
        return sums[0]

    def gradient(self, p: Operands, scales: Tensors, sums: Tensors, grad: Tensor) -> Gradient:
        raise NotImplementedError


def _root(squares: Tensor) -> tuple[Tensor, Tensor]:
    """Where `squares` is 0, and its root, with 1 in those places so that no derivative is NaN."""
    zero = squares == 0
    return zero, squares.masked_fill(zero, 1).sqrt()


def _inverse_root(squares: Tensor) -> Tensor:
    """0 where `squares` is."""
    zero, root = _root(squares)
    return root.reciprocal().masked_fill(zero, 0)


def _opposed(p: Operands, terms: Tensor) -> Gradient:
    return lambda side: -p.gather(side, terms) if side else p.gather(side, terms)


class Manhattan(Formula):
    def stores_terms(self, p: Operands, backward: bool) -> bool:
        return backward or not p.fits_cdist()

    def sums(self, p: Operands, scales: Tensors, eps: float) -> Tensors:
        return (p.cdist(1) if p.fits_cdist() else p.total(p.sizes(p.gap(p.narrow))),)

    def gradient(self, p: Operands, scales: Tensors, sums: Tensors, grad: Tensor) -> Gradient:
        return _opposed(p, p.times(p.signs(), grad))


class Euclidean(Formula):
    weighs_sums = True

    def scaled(self, p: Operands) -> Tensors:
        return (p.gap(),)

    def stores_terms(self, p: Operands, backward: bool) -> bool:
        return not Products.fit(p) and (backward or not p.fits_cdist() or p.raw[0].dtype is p.dtype)

    def sums(self, p: Operands, scales: Tensors, eps: float) -> Tensors:
        if scales:
            return (p.squares(p.gap() / scales[0]),)
        if Products.fit(p):
            return (Products(p).sums(),)
        return (p.cdist(2).square() if p.fits_cdist() else p.squares(p.gap(p.narrow)),)

    def result(self, sums: Tensors, scales: Tensors, count: int, recorded: bool) -> Tensor:
        if recorded:
            zero, root = _root(sums[0])
            root = root.masked_fill(zero, 0)
        else:
            root = sums[0].sqrt_()
        return root * scales[0] if scales else root

    def gradient(self, p: Operands, scales: Tensors, sums: Tensors, grad: Tensor) -> Gradient:
        zero, root = _root(sums[0])
        weights = (grad / root).masked_fill(zero, 0)
        if Products.fit(p):
            return functools.partial(Products(p).gradient, sums[0], weights)
        return _opposed(p, p.times(p.gap() / scales[0] if scales else p.gap(), weights))


class Dot(Formula):
    def stores_terms(self, p: Operands, backward: bool) -> bool:
        return p.dtype is not torch.float64

    def sums(self, p: Operands, scales: Tensors, eps: float) -> Tensors:
        return (contract(*p.widened(), p.axes),)

    def gradient(self, p: Operands, scales: Tensors, sums: Tensors, grad: Tensor) -> Gradient:
        return lambda side: p.gather(side, p.raw[1 - side], grad)


class CosineSimilarity(Dot):
    weighs_sums = True

    def scaled(self, p: Operands) -> Tensors:
        return p.widened()

    def _vectors(self, p: Operands, scales: Tensors) -> tuple[Tensor, Tensor]:
        x, y = p.widened()
        return (x / scales[0], y / scales[1]) if scales else (x, y)

    def sums(self, p: Operands, scales: Tensors, eps: float) -> Tensors:
        x, y = self._vectors(p, scales)
        return contract(x, y, p.axes), p.squares(x), p.squares(y)

    def result(self, sums: Tensors, scales: Tensors, count: int, recorded: bool) -> Tensor:
        cosine = sums[0] * _inverse_root(sums[1]) * _inverse_root(sums[2])
        # Only rounding goes past 1, so the derivatives stay those of the unclamped value.
        return cosine + (cosine.clamp(-1, 1) - cosine).detach() if recorded else cosine.clamp_(-1, 1)

    def gradient(self, p: Operands, scales: Tensors, sums: Tensors, grad: Tensor) -> Gradient:
        vectors = self._vectors(p, scales)
        weight = grad * _inverse_root(sums[1]) * _inverse_root(sums[2])

        def of(side: int) -> Tensor:
            squares = sums[1 + side]
            others = [axis for axis, size in enumerate(squares.shape) if size == 1 and axis not in p.axes]
            parallel = total(weight * sums[0], others) / squares.masked_fill(squares == 0, 1)
            terms = torch.addcmul(contract(weight, vectors[1 - side], others), -parallel, vectors[side])
            return p.gather(side, terms / scales[side] if scales else terms)

        return of


class CosineDistance(CosineSimilarity):
    def result(self, sums: Tensors, scales: Tensors, count: int, recorded: bool) -> Tensor:
        return 1 - super().result(sums, scales, count, recorded)

    def gradient(self, p: Operands, scales: Tensors, sums: Tensors, grad: Tensor) -> Gradient:
        return super().gradient(p, scales, sums, -grad)


class Jaccard(Formula):
    weighs_sums = True

    def sums(self, p: Operands, scales: Tensors, eps: float) -> Tensors:
        x, y = p.widened(p.narrow)
        return p.total(torch.minimum(x, y)), p.total(torch.maximum(x, y))

    def _ratio(self, sums: Tensors) -> tuple[Tensor, Tensor, Tensor]:
        empty = (sums[0] == 0) & (sums[1] == 0)
        maxima = sums[1].masked_fill(empty, 1)
        return empty, maxima, sums[0] / maxima

    def result(self, sums: Tensors, scales: Tensors, count: int, recorded: bool) -> Tensor:
        empty, _, ratio = self._ratio(sums)
        return (1 - ratio).masked_fill(empty, 0)

    def gradient(self, p: Operands, scales: Tensors, sums: Tensors, grad: Tensor) -> Gradient:
        # The smaller element gets `shared - apart` and the larger `shared + apart`.
        empty, maxima, ratio = self._ratio(sums)
        half = (grad / (2 * maxima)).masked_fill(empty, 0)
        shared, apart = half * (ratio - 1), _opposed(p, p.times(p.signs().to(p.dtype), half * (ratio + 1)))
        return lambda side: apart(side) + p.gather(side, shared.expand(p.lengths))


class Hamming(Formula):
    differentiable = False

    def stores_terms(self, p: Operands, backward: bool) -> bool:
        return not p.fits_cdist() or p.raw[0].dtype is p.dtype

    def sums(self, p: Operands, scales: Tensors, eps: float) -> Tensors:
        count = p.mismatches() if self.stores_terms(p, False) else p.cdist(0)
        if p.raw[0].is_floating_point():
            # Clamping to 0 leaves only the NaNs.
            count = count + total(p.raw[0].clamp(0, 0), p.axes) + total(p.raw[1].clamp(0, 0), p.axes)
        return (count,)

    def result(self, sums: Tensors, scales: Tensors, count: int, recorded: bool) -> Tensor:
        return sums[0] / torch.sym_max(count, 1)


class EqualsWithEps(Formula):
    differentiable = False

    def sums(self, p: Operands, scales: Tensors, eps: float) -> Tensors:
        x, y = (side.abs().clamp(min=1) for side in p.widened())
        bound = (eps * torch.maximum(x, y)).clamp(max=torch.finfo(p.dtype).max)
        return (p.total(p.differ() & ~(p.sizes(p.gap()) <= bound)),)

    def result(self, sums: Tensors, scales: Tensors, count: int, recorded: bool) -> Tensor:
        return (sums[0] == 0).to(sums[0].dtype)


# An op's number is its position here, as in csrc/reduce3.h.
FORMULAS = (
    Manhattan(),
    Euclidean(),
    Dot(),
    CosineSimilarity(),
    CosineDistance(),
    Jaccard(),
    Hamming(),
    EqualsWithEps(),
)
MANHATTAN, EUCLIDEAN, DOT, COSINE_SIMILARITY, COSINE_DISTANCE, JACCARD, HAMMING, EQUALS = range(len(FORMULAS))
