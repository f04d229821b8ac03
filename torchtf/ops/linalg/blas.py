"""The matrix product and the triangular solve, from the kernels where they outrun torch's BLAS."""

from typing import Any

import torch
from torch import Tensor

from torchtf._core.tracing import readable
from torchtf._native import define, instruction_set
from torchtf.ops.math.operands import WIDE_FLOATS


def _product_backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor | None]:
    a, b = ctx.saved_tensors

    def laid_out(left: Tensor, right: Tensor, turned: bool) -> Tensor:
        # The gradient of a transposed parameter would otherwise be copied into the parameter's layout.
        return multiplied(right.mT, left.mT).mT if turned else multiplied(left, right)

    return (
        None if b is None else laid_out(grad, b.mT, ctx.turned[0]),
        None if a is None else laid_out(a.mT, grad, ctx.turned[1]),
    )


def _save_factors(ctx: Any, inputs: tuple[Tensor, Tensor], output: Tensor) -> None:
    (a, b), (by_a, by_b) = inputs, ctx.needs_input_grad
    ctx.save_for_backward(a if by_b else None, b if by_a else None)
    ctx.turned = a.stride(-2) == 1, b.stride(-2) == 1


_product = define(
    "matmul(Tensor a, Tensor b) -> Tensor",
    torch.matmul,
    setup=_save_factors,
    backward=_product_backward,
    inline=True,
)
# The kernel is registered only on the processors that MKL does not use fully.
_SLOW_BLAS = (
    torch._C._dispatch_has_kernel_for_dispatch_key("torchtf_kernels::matmul", "CPU")
    and torch.backends.mkl.is_available()
    and instruction_set() == "avx512"
)


def _suits_product(a: Tensor, b: Tensor) -> bool:
    (*batch, depth, columns), threads = b.shape, torch.get_num_threads()
    return (
        a.dtype is torch.float32
        and a.layout is b.layout is torch.strided
        and min(depth, columns, a.shape[-2] if batch else a.numel() // depth) >= 8
        # Each thread needs a block of results, or of a long sum.
        and a.numel() // min(depth, 4096) * columns >= 2048 * threads
        # Threads share no packed copies, so many of them would wait for memory.
        and threads <= 16
        and (not batch or list(a.shape[:-2]) == batch)
        and not torch.is_autocast_enabled("cpu")
        and torch._C._get_fp32_precision_getter("mkldnn", "matmul") != "bf16"
    )


def multiplied(a: Tensor, b: Tensor) -> Tensor:
    """Return `torch.matmul(a, b)` for operands of one dtype, neither a vector, whose inner sizes agree."""
    if not (_SLOW_BLAS and readable(a) and a.numel() * b.shape[-1] >= 2**21 and _suits_product(a, b)):
        return torch.matmul(a, b)
    return _product(a, b) if a.dim() == b.dim() else _product(a.flatten(0, -2), b).unflatten(0, a.shape[:-1])


def has_triangle_kernel(a: Tensor) -> bool:
    """Whether the kernels for triangles take this square `a` of an eager call, and outrun LAPACK."""
    return a.dtype in WIDE_FLOATS and 0 < a.shape[-1] <= (512 if _SLOW_BLAS else 32) and a.numel() > 0


def _solve_formula(a: Tensor, b: Tensor, lower: bool) -> Tensor:
    return torch.linalg.solve_triangular(a, b, upper=not lower)


def _save_system(ctx: Any, inputs: tuple[Tensor, Tensor, bool], output: Tensor) -> None:
    ctx.save_for_backward(inputs[0], output)
    ctx.lower = inputs[2]


def _solve_backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor, None]:
    a, x = ctx.saved_tensors
    by_b = _solve(a.mT, grad, not ctx.lower)
    if not ctx.needs_input_grad[0]:
        return None, by_b, None
    by_a = multiplied(-by_b, x.mT)
    return by_a.tril() if ctx.lower else by_a.triu(), by_b, None


_solve = define(
    "triangular_solve(Tensor a, Tensor b, bool lower) -> Tensor",
    _solve_formula,
    setup=_save_system,
    backward=_solve_backward,
    inline=True,
)


def substituted(a: Tensor, b: Tensor, lower: bool) -> Tensor:
    """Solve `a @ x = b` from one triangle of `a`. The batches broadcast."""
    suits = (
        readable(a)
        and b.numel() >= 512
        and has_triangle_kernel(a)
        and a.shape[:-1] == b.shape[:-1]
        # The kernel's vectors lie along the rows of b.
        and b.shape[-1] >= (2 if a.shape[-1] <= 32 else 12)
    )
    return (_solve if suits else _solve_formula)(a, b, lower)
