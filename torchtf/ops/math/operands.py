"""Converting and checking the operands of elementwise ops and reductions."""

from collections.abc import Callable, Collection
from typing import Any

import torch
from torch import Tensor
from torch._C import _are_functorch_transforms_active, _is_tracing, _len_torch_dispatch_stack
from torch.autograd import forward_ad
from torch.compiler import is_compiling

from torchtf._core.convert import TensorLike, to_tensor, to_tensors
from torchtf._core.dtypes import FLOATING, HALF, INDEX, require_dtype
from torchtf._core.errors import ArgumentTypeError, InvalidArgumentError
from torchtf._core.literals import fits
from torchtf._core.shapes import broadcast_shape
from torchtf._core.tracing import exporting, readable

Kernel = Callable[[Tensor, Tensor], Tensor]

BOOL = frozenset({torch.bool})
WIDE_FLOATS = FLOATING - HALF
KERNEL_DTYPES = WIDE_FLOATS | INDEX


def operand(op: str, x: TensorLike, allowed: Collection[torch.dtype], arg: str = "x") -> Tensor:
    """Return `x` as a tensor with one of the `allowed` dtypes."""
    if not isinstance(x, Tensor):
        x = to_tensor(op, arg, x, torch.bool if allowed is BOOL else None)
    if x.dtype not in allowed:
        require_dtype(op, arg, x.dtype, allowed, ArgumentTypeError)
    return x


def indices_operand(op: str, arg: str, value: TensorLike, allowed: Collection[torch.dtype]) -> Tensor:
    """Return ids as a tensor with one of the `allowed` dtypes. An empty list counts as integers."""
    if isinstance(value, (list, tuple)) and not value:
        return to_tensor(op, arg, value, torch.int32)
    return operand(op, value, allowed, arg)


def pair(
    op: str, x: Any, y: Any, allowed: Collection[torch.dtype], args: tuple[str, str] = ("x", "y")
) -> tuple[Tensor, Tensor]:
    """Return two operands as tensors on one device, with one of the `allowed` dtypes."""
    if isinstance(x, Tensor):
        dtype = x.dtype
        if dtype in allowed:
            if isinstance(y, Tensor):
                if y.dtype is dtype and ((x.is_cpu and y.is_cpu) or x.device == y.device):
                    return x, y
            elif fits(y, dtype):
                return x, torch.scalar_tensor(y, dtype=dtype, device=x.device)
    elif isinstance(y, Tensor) and y.dtype in allowed and fits(x, y.dtype):
        return torch.scalar_tensor(x, dtype=y.dtype, device=y.device), y
    try:
        if allowed is BOOL:
            x, y = operand(op, x, BOOL, args[0]), operand(op, y, BOOL, args[1])
        x, y = to_tensors(op, **{args[0]: x, args[1]: y})
    except (TypeError, InvalidArgumentError) as error:
        raise ArgumentTypeError(str(error)) from None
    return operand(op, x, allowed, args[0]), y


def apply(
    op: str,
    kernel: Kernel,
    x: Any,
    y: Any,
    allowed: Collection[torch.dtype],
    args: tuple[str, str] = ("x", "y"),
) -> Tensor:
    """Run `kernel` on two converted operands. torch checks the shapes, so a valid call pays only once."""
    x, y = pair(op, x, y, allowed, args)
    try:
        return kernel(x, y)
    except RuntimeError:
        broadcast_shape(op, **{args[0]: x.shape, args[1]: y.shape})
        raise


def differentiated(x: Tensor, y: Tensor | None = None) -> bool:
    """Whether a derivative may be taken through `x` or `y`, so that the formula matters beyond its value."""
    if (x.requires_grad or (y is not None and y.requires_grad)) and torch.is_grad_enabled():
        return True
    # A recorded graph may be differentiated later, whatever its example inputs needed.
    recorded = exporting() if is_compiling() else _is_tracing() or _len_torch_dispatch_stack() > 0
    return recorded or _are_functorch_transforms_active() or forward_ad._current_level >= 0


def plain(x: Tensor) -> bool:
    """Whether numpy or a Python branch can use the values of `x`, with no tracer or subclass missing it."""
    return type(x) is Tensor and readable(x) and not _len_torch_dispatch_stack()


def require(valid: Tensor | bool, message: str) -> None:
    """Raise unless all of `valid` holds. Only the CPU is checked: elsewhere the caller masks bad values."""
    if isinstance(valid, Tensor):
        if not valid.is_cpu:
            return
        if is_compiling() or isinstance(valid, torch._subclasses.FakeTensor):
            if not _are_functorch_transforms_active():
                torch._assert_async(valid.all(), message)
            return
        valid = torch.func.debug_unwrap(valid).all()
    if not valid:
        raise InvalidArgumentError(message)


def span(x: Tensor) -> list[int]:
    """Return the least and greatest of some integers. It reads the device once."""
    low, high = x.aminmax()
    return [low.item(), high.item()] if x.is_cpu else torch.stack([low, high]).tolist()  # type: ignore[list-item]


def widened(x: Tensor) -> Tensor:
    """Return half types as float32, so that a formula of several steps rounds only once."""
    return x.float() if x.dtype in HALF else x


def narrowed(result: Tensor, source: Tensor) -> Tensor:
    """Undo `widened(source)` on a result computed from it."""
    return result.to(source.dtype) if source.dtype in HALF else result


def lowest(dtype: torch.dtype) -> float:
    """Return the least finite value of a real dtype."""
    return torch.finfo(dtype).min if dtype.is_floating_point else torch.iinfo(dtype).min


def highest(dtype: torch.dtype) -> float:
    """Return the greatest finite value of a real dtype."""
    return torch.finfo(dtype).max if dtype.is_floating_point else torch.iinfo(dtype).max
