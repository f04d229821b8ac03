"""Arithmetic on uint16, uint32 and uint64, for which torch has few kernels, through the signed types."""

import torch
from torch import Tensor

from torchtf._core.dtypes import SIGNED_TWIN, as_signed
from torchtf.ops.math.operands import Kernel, lowest


def wrapping(kernel: Kernel) -> Kernel:
    """Extend a kernel whose bits do not depend on signedness: sums, products and bitwise ops."""

    def extended(x: Tensor, y: Tensor) -> Tensor:
        if x.dtype in SIGNED_TWIN:
            return kernel(as_signed(x), as_signed(y)).view(x.dtype)
        return kernel(x, y)

    return extended


def to_ordered(x: Tensor) -> Tensor:
    """Return a tensor that sorts as `x` does, in a dtype that torch can compare."""
    if x.dtype in SIGNED_TWIN:
        bits = as_signed(x)
        return bits ^ lowest(bits.dtype)
    return x


def from_ordered(key: Tensor, source: Tensor) -> Tensor:
    """Undo `to_ordered(source)` on values picked from it."""
    return (key ^ lowest(key.dtype)).view(source.dtype) if source.dtype in SIGNED_TWIN else key


def shift_right(bits: Tensor, count: Tensor | int) -> Tensor:
    """Shift the signed view of an unsigned tensor, bringing in zeros."""
    return (bits >> count) & ~((torch.full_like(bits, lowest(bits.dtype)) >> count) << 1)


def quotient(x: Tensor, y: Tensor) -> Tensor:
    """Return `x // y` for a `y` without zeros."""
    if x.dtype is not torch.uint64:
        return torch.div(x.long(), y.long(), rounding_mode="trunc").to(x.dtype)
    top, bottom = as_signed(x), as_signed(y)
    # Half of x is positive as int64. Twice its quotient is short by at most one.
    estimate = torch.div(shift_right(top, 1), bottom, rounding_mode="trunc").masked_fill(bottom < 0, 0) << 1
    rest = (top - estimate * bottom).view(x.dtype)
    return (estimate + (to_ordered(rest) >= to_ordered(y))).view(x.dtype)
