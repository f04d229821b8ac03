"""Checks and masks that the matrix functions share."""

import cmath
import math
from collections.abc import Callable, Collection
from typing import Any

import torch
from torch import Tensor

from torchtf._core.dtypes import COMPLEX
from torchtf._core.errors import InvalidArgumentError
from torchtf._core.tracing import known, readable
from torchtf.ops.math.operands import WIDE_FLOATS, operand

FACTORABLE = WIDE_FLOATS | COMPLEX


def require_matrices(
    op: str, arg: str, x: Tensor, square: bool = False, error: type[Exception] = InvalidArgumentError
) -> None:
    """Raise unless `x` is a matrix or a batch of them."""
    if x.dim() < 2 or (square and known(x.shape[-1] != x.shape[-2])):
        expected = "[..., n, n]" if square else "[..., rows, columns]"
        raise error(f"{op}: {arg} must have shape {expected}, not {tuple(x.shape)}")


def matrices(
    op: str, arg: str, value: Any, square: bool = False, allowed: Collection[torch.dtype] = FACTORABLE
) -> Tensor:
    """Return `value` as a batch of matrices."""
    x = operand(op, value, allowed, arg)
    require_matrices(op, arg, x, square)
    return x


def is_small(a: Tensor, b: Tensor | None = None) -> bool:
    """Whether the `small_*` kernels take these matrices, and beat LAPACK."""
    return a.dtype in WIDE_FLOATS and a.shape[-1] <= 16 and (b is None or b.shape[-1] <= 16)


def has_small_sides(a: Tensor, *_: object) -> bool:
    """Whether the kernels for eigenvalues and singular values take these matrices."""
    sizes = a.shape
    return a.dtype in WIDE_FLOATS and 0 < sizes[-1] <= 16 and 0 < sizes[-2] <= 16


def surely_finite(x: Tensor) -> bool:
    """Whether a quick look shows that `x` has no NaN or infinity."""
    return readable(x) and cmath.isfinite(x.sum().item())


def on_finite(factor: Callable[[Tensor], tuple[Tensor, ...]], x: Tensor) -> tuple[Tensor, ...]:
    """Return `factor(x)`, with NaN for each matrix that is not finite. LAPACK would fail the whole batch."""
    if surely_finite(x):
        return factor(x)
    finite = x.isfinite().flatten(-2).all(-1)
    return tuple(
        torch.where(finite[(..., *[None] * (part.dim() - finite.dim()))], part, math.nan)
        for part in factor(torch.where(finite[..., None, None], x, 0))
    )
