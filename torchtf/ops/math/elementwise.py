"""The table of elementwise CPU kernels, each standing in for a formula in torch calls."""

import math
from collections.abc import Callable, Collection
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from torchtf._core.dtypes import FLOATING, HALF
from torchtf._native import define, instruction_set

Formula = Callable[..., Tensor]

# The kernels compute the half types in float32.
SINGLE = HALF | {torch.float32}
# From about this many elements on, a kernel makes up for costing more than one torch call.
LARGE = 4096
# The same where torch's own kernel is not much slower.
HUGE = 8 * LARGE
# What the `autograd.Function` around a kernel multiplies those by.
_TRAINED = 4
# By instruction set, the dtypes and rows for which torch's own kernel is the quicker at any size.
_SLOWER: dict[str | None, tuple[Collection[torch.dtype], str]] = {
    "avx2": (HALF, "sqrt rsqrt sin cos erf"),
    "baseline": (
        FLOATING,
        "rsqrt exp log pow xlogy sin cos tan asin acos atan tanh erf erfc erfinv sigmoid silu",
    ),
}

# The fewest elements to take each row, by dtype.
_LEAST: dict[str, dict[torch.dtype, float]] = {}
_FORMULAS: dict[str, Formula] = {}
_FROM_RESULT: set[str] = set()


def _formula(name: str, *operands: Tensor | None) -> Tensor:
    return _FORMULAS[name](*(each for each in operands if each is not None))


def _pull_back(formula: Formula, index: int, grad: Tensor, *operands: Tensor) -> Tensor:
    """Return autograd's own gradient of `formula` for one operand, in the shape of `grad`."""
    again = torch.is_grad_enabled()
    with torch.enable_grad():
        # The view keeps out what reaches this operand through another.
        source = operands[index].expand(grad.shape)
        # It may have been frozen since the forward pass.
        source = source if source.requires_grad else source.detach().requires_grad_()
        result = formula(*operands[:index], source, *operands[index + 1 :])
    return torch.autograd.grad(result, source, grad, create_graph=again)[0]


def _setup(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.function = inputs[0]
    if output.dtype is not torch.bool:
        ctx.save_for_backward(*((output, None) if inputs[0] in _FROM_RESULT else inputs[1:3]))


def _backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    x, y = ctx.saved_tensors
    run, needs = _formula if torch.is_grad_enabled() else _run, ctx.needs_input_grad
    # Autograd sums over the axes that were broadcast.
    first = run(f"{ctx.function}/0", grad, x, y) if needs[1] else None
    return None, first, run(f"{ctx.function}/1", grad, x, y) if needs[2] else None, None


_run = define(
    "elementwise(str function, Tensor x, Tensor? y, Tensor? z) -> Tensor",
    _formula,
    setup=_setup,
    backward=_backward,
    inline=True,
)


def fused(
    name: str,
    formula: Formula,
    dtypes: Collection[torch.dtype] = SINGLE,
    least: int = LARGE,
    gradient: Formula | bool = True,
) -> Formula:
    """Return `formula`, with row `name` of `csrc/cpu/elementwise.simd.cpp` in its place where that pays.

    The function takes up to three tensors of one dtype and device, which broadcast. The compiler, torch.func
    and second derivatives see only `formula`. It also runs where the kernel refuses its operands, and so
    words every error.

    Args:
        dtypes: those that the row has.
        least: the fewest elements to take the kernel. 0 suits a formula of several calls.
        gradient: whether the table has the gradients too. If they start from the result, not from the
            operands, this is their formula, of the result's gradient and the result.
    """
    _FORMULAS[name] = formula
    for index in range(2):
        _FORMULAS[f"{name}/{index}"] = gradient if callable(gradient) else partial(_pull_back, formula, index)
    if callable(gradient):
        _FROM_RESULT.add(name)
    if instruction_set() is None:
        return formula
    slower, rows = _SLOWER.get(instruction_set(), ((), ""))
    limits = _LEAST[name] = dict.fromkeys(dtypes, least)
    if name in rows.split():
        limits.update({dtype: math.inf for dtype in dtypes if dtype in slower})

    def call(x: Tensor, y: Tensor | None = None, z: Tensor | None = None) -> Tensor:
        # Comparing a symbolic size would make it a guard.
        if not is_dynamo_compiling() and type(size := x.numel()) is int:
            if y is not None and type(other := y.numel()) is int and other > size:
                size = other
            if (
                size >= (limit := limits.get(x.dtype, math.inf))
                and x.is_cpu
                and (not _tracked(x, y, z) or (gradient and size >= limit * _TRAINED and _strided(x, y)))
            ):
                try:
                    return _run(name, x, y, z)
                except (ValueError, NotImplementedError):  # The second is for nested and MKL-DNN tensors.
                    pass
        return formula(x) if y is None else formula(x, y) if z is None else formula(x, y, z)

    return call


def _tracked(x: Tensor, y: Tensor | None, z: Tensor | None) -> bool:
    needed = x.requires_grad or (y is not None and (y.requires_grad or (z is not None and z.requires_grad)))
    return needed and torch.is_grad_enabled()


def _strided(x: Tensor, y: Tensor | None) -> bool:
    """Whether neither is sparse, for which only autograd's own rules give a gradient."""
    return x.layout is torch.strided and (y is None or y.layout is torch.strided)
