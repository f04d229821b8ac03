"""The two reduce3 ops without kernels: whole, for autograd to follow, or in blocks, to bound memory."""

import itertools
import math
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from torchtf._core.errors import InvalidArgumentError
from torchtf.reduce3._formulas import FORMULAS, Formula, Tensors
from torchtf.reduce3._operands import Operands, crosses, work_dtype

MAX_RANK = 32

# The elements of a block: few enough for a CPU's cache, and enough to hide the launch of a GPU's kernels.
_CPU_BLOCK, _DEVICE_BLOCK = 1 << 18, 1 << 23

Index = tuple[slice, ...]


def _axes(mask: int, rank: int) -> list[int]:
    return [axis for axis in range(rank) if mask >> axis & 1]


def _broadcast(x: Tensor, y: Tensor) -> list[int]:
    return [n if m == 1 else m for m, n in zip(x.shape, y.shape, strict=True)]


def result_shape(x: Tensor, y: Tensor, mask: int, keepdims: bool) -> list[int]:
    """The shape that x and y broadcast to, less the axes in `mask`."""
    sizes = enumerate(_broadcast(x, y))
    return [1 if mask >> axis & 1 else size for axis, size in sizes if keepdims or not mask >> axis & 1]


def empty_result(x: Tensor, y: Tensor, op: int, mask: int, keepdims: bool, wide: bool, eps: float) -> Tensor:
    """The uninitialised result."""
    return x.new_empty(result_shape(x, y, mask, keepdims), dtype=torch.float64 if wide else torch.float32)


def _check(x: Tensor, y: Tensor, op: int, mask: int) -> None:
    """Refuse what the public functions never pass, but a direct call of the registered ops may."""
    fits = x.ndim == y.ndim <= MAX_RANK and x.dtype is y.dtype and not x.is_complex()
    fits = fits and all(m == n or 1 in (m, n) for m, n in zip(x.shape, y.shape, strict=True))
    if not (fits and 0 <= op < len(FORMULAS) and 0 <= mask < 1 << x.ndim and x.device == y.device):
        raise InvalidArgumentError(
            f"reduce3: expected real x and y of one dtype, device and rank (at most {MAX_RANK}) that "
            f"broadcast, op in [0, {len(FORMULAS)}) and a mask of their axes, but got x {x.dtype} "
            f"{tuple(x.shape)}, y {y.dtype} {tuple(y.shape)}, op = {op} and axes = {mask}"
        )


class _Blocks:
    """x and y, cut along their kept axes into groups of cells, and each group along the reduced axes."""

    def __init__(self, x: Tensor, y: Tensor, op: int, mask: int, recorded: bool, backward: bool) -> None:
        self.x, self.y, self.recorded = x, y, recorded
        self.formula: Formula = FORMULAS[op]
        self.axes = _axes(mask, x.ndim)
        self.shape = _broadcast(x, y)
        self.count = math.prod([self.shape[axis] for axis in self.axes])
        self.steps = self.shape if recorded else self._steps(backward)

    def _steps(self, backward: bool) -> list[int]:
        steps, most = [max(size, 1) for size in self.shape], _CPU_BLOCK if self.x.is_cpu else _DEVICE_BLOCK
        if math.prod(steps) <= most:
            return steps
        whole = Operands(self.x, self.y, self.axes, recorded=False)
        shapes: list[Sequence[int]] = [self.shape]
        if crosses(whole.raw[0].shape, whole.raw[1].shape) and not self.formula.stores_terms(whole, backward):
            cells = [1 if axis in self.axes else size for axis, size in enumerate(self.shape)]
            shapes = [whole.raw[0].shape, whole.raw[1].shape, cells]
        while max(math.prod(map(min, steps, shape)) for shape in shapes) > most:
            # Short stretches of the innermost axis would waste most of each cache line.
            longest = max(
                range(len(steps)), key=lambda a: steps[a] * (8 if a < len(steps) - 1 else 1) * (steps[a] > 1)
            )
            steps[longest] = (steps[longest] + 1) // 2
        return steps

    def _cut(self, within: Index, reduced: bool) -> Iterator[Index]:
        if self.steps == self.shape:
            return iter((within,))
        ranges = [
            [slice(start, start + step) for start in range(0, size, step)]
            if step < size and (axis in self.axes) == reduced
            else [within[axis]]
            for axis, (size, step) in enumerate(zip(self.shape, self.steps, strict=True))
        ]
        return itertools.product(*ranges)

    def groups(self) -> Iterator[Index]:
        return self._cut((slice(None),) * len(self.shape), reduced=False)

    def blocks(self, group: Index) -> Iterator[tuple[Index, Operands]]:
        for index in self._cut(group, reduced=True):
            yield index, Operands(_part(self.x, index), _part(self.y, index), self.axes, self.recorded)

    def is_summed(self, side: Tensor) -> bool:
        """Whether several blocks share an element of x or y."""
        return any(
            n == 1 and step < size for n, step, size in zip(side.shape, self.steps, self.shape, strict=True)
        )

    def scales(self, group: Index) -> Tensors:
        if self.count == 0 or (self.x.dtype is not torch.float64 and work_dtype(self.x) is torch.float64):
            return ()
        peaks: Tensors = ()
        for _, operands in self.blocks(group):
            sizes = [terms.detach().abs() for terms in self.formula.scaled(operands)]
            sizes = [size.amax(self.axes, keepdim=True) if self.axes else size for size in sizes]
            peaks = [torch.maximum(a, b) for a, b in zip(peaks, sizes, strict=True)] if peaks else sizes
        return [_power_of_two_near(peak) for peak in peaks]

    def sums(self, group: Index, scales: Tensors, eps: float) -> Tensors:
        sums: Tensors = ()
        for _, operands in self.blocks(group):
            more = self.formula.sums(operands, scales, eps)
            sums = [a + b for a, b in zip(sums, more, strict=True)] if sums else more
        return sums

    def result(self, group: Index, eps: float) -> Tensor:
        scales = self.scales(group)
        return self.formula.result(self.sums(group, scales, eps), scales, self.count, self.recorded)

    def gradients(self, grad: Tensor, sides: Sequence[int]) -> Iterator[tuple[int, Index, Tensor]]:
        """For each block and each of `sides`: that side, the block, and its share of the gradient."""
        grad = grad.reshape([1 if axis in self.axes else size for axis, size in enumerate(self.shape)])
        for group in self.groups():
            scales = self.scales(group)
            sums = self.sums(group, scales, 0) if self.formula.weighs_sums else ()
            weights = _part(grad, group).to(work_dtype(grad))
            for index, operands in self.blocks(group):
                gradient = self.formula.gradient(operands, scales, sums, weights)
                for side in sides:
                    yield side, index, gradient(side)


def _part(tensor: Tensor, index: Index) -> Tensor:
    if all([where.start is None for where in index]):  # noqa: C419
        return tensor
    return tensor[
        tuple(slice(None) if size == 1 else where for size, where in zip(tensor.shape, index, strict=True))
    ]


def _power_of_two_near(peak: Tensor) -> Tensor:
    usable = torch.nan_to_num(peak, nan=1, posinf=1).masked_fill(peak == 0, 1)
    return torch.exp2(usable.log2().floor() - 1).clamp(min=torch.finfo(peak.dtype).tiny)


def result_whole(x: Tensor, y: Tensor, op: int, mask: int, keepdims: bool, wide: bool, eps: float) -> Tensor:
    """The result, by differentiable calls."""
    result = _Blocks(x, y, op, mask, recorded=True, backward=False).result((slice(None),) * x.ndim, eps)
    return result.reshape(result_shape(x, y, mask, keepdims)).to(torch.float64 if wide else torch.float32)


def result_in_blocks(
    x: Tensor, y: Tensor, op: int, mask: int, keepdims: bool, wide: bool, eps: float
) -> Tensor:
    """The result, in memory that does not grow with the operands."""
    _check(x, y, op, mask)
    result = empty_result(x, y, op, mask, keepdims, wide, eps)
    if result.numel():
        cells = result.view(result_shape(x, y, mask, keepdims=True))
        blocks = _Blocks(x, y, op, mask, recorded=False, backward=False)
        for group in blocks.groups():
            _part(cells, group).copy_(blocks.result(group, eps))
    return result


def empty_gradients(
    grad: Tensor,
    x: Tensor,
    y: Tensor,
    result: Tensor | None,
    op: int,
    mask: int,
    keepdims: bool,
    *wanted: bool,
) -> tuple[Tensor, ...]:
    """The uninitialised gradients of x and y, of shape (0,) where not `wanted`."""
    sides = zip((x, y), wanted, strict=True)
    return tuple([torch.empty_like(side) if want else side.new_empty(0) for side, want in sides])


def gradients_whole(
    grad: Tensor,
    x: Tensor,
    y: Tensor,
    result: Tensor | None,
    op: int,
    mask: int,
    keepdims: bool,
    *wanted: bool,
) -> tuple[Tensor, ...]:
    """The gradients, by differentiable calls."""
    gradients = [x.new_zeros(0), y.new_zeros(0)]
    sides = [side for side in (0, 1) if wanted[side]]
    for side, _, gradient in _Blocks(x, y, op, mask, recorded=True, backward=True).gradients(grad, sides):
        gradients[side] = gradient.to(x.dtype)
    return tuple(gradients)


def gradients_in_blocks(
    grad: Tensor,
    x: Tensor,
    y: Tensor,
    result: Tensor | None,
    op: int,
    mask: int,
    keepdims: bool,
    *wanted: bool,
) -> tuple[Tensor, ...]:
    """The gradients, with no memory for each pair of elements."""
    _check(x, y, op, mask)
    shape = tuple(result_shape(x, y, mask, keepdims))
    if not (FORMULAS[op].differentiable and x.is_floating_point() and grad.shape == shape):
        raise InvalidArgumentError(
            f"reduce3_backward: expected an op with a gradient, floating x and grad of shape {shape}, "
            f"but got op = {op}, {x.dtype} and {tuple(grad.shape)}"
        )
    gradients = empty_gradients(grad, x, y, result, op, mask, keepdims, *wanted)
    if not (x.numel() and y.numel()):
        return tuple(gradient.zero_() for gradient in gradients)
    blocks = _Blocks(x, y, op, mask, recorded=False, backward=True)
    sides = [side for side in (0, 1) if wanted[side]]
    totals = {
        s: torch.zeros_like(gradients[s], dtype=work_dtype(x))
        for s in sides
        if blocks.is_summed(gradients[s])
    }
    for side, index, gradient in blocks.gradients(grad, sides):
        if side in totals:
            _part(totals[side], index).add_(gradient)
        else:
            _part(gradients[side], index).copy_(gradient)
    for side, summed in totals.items():
        gradients[side].copy_(summed)
    return gradients
