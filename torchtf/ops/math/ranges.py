"""Evenly spaced values."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_compiling

from torchtf._core.convert import TensorLike, to_tensor
from torchtf._core.devices import DeviceLike, common_device
from torchtf._core.dtypes import FLOATING, INTEGER, NUMERIC, SIGNED_TWIN, DTypeLike, require_dtype, to_dtype
from torchtf._core.errors import InvalidArgumentError
from torchtf._core.export import export
from torchtf._core.literals import ROOMY
from torchtf._core.shapes import IntLike, broadcast_shape, checked_shape, to_axis, to_int
from torchtf._core.tracing import known
from torchtf.ops.math.division import as_quotient
from torchtf.ops.math.operands import narrowed, pair, widened

# Among the arguments of `range`, the latest of these dtypes wins.
_WIDENING = (
    torch.int8,
    torch.int16,
    torch.int32,
    torch.int64,
    torch.uint16,
    torch.uint32,
    torch.uint64,
    torch.float16,
    torch.bfloat16,
    torch.float32,
    torch.float64,
)
# Significant bits, and the binary exponent below which numbers lose some.
_FORMATS = {
    torch.float16: (11, -13),
    torch.bfloat16: (8, -125),
    torch.float32: (24, -125),
    torch.float64: (53, -1021),
}
_INTS = (int, torch.SymInt)


def _rounded(number: float, dtype: torch.dtype) -> float:
    """Round to a float dtype in plain Python, which `torch.compile` folds to a constant."""
    if is_compiling():
        from torch.fx.experimental.symbolic_shapes import guard_scalar

        number = guard_scalar(number)
    if dtype is torch.float64 or not math.isfinite(number):
        return float(number)
    digits, least = _FORMATS[dtype]
    unit = 2.0 ** (max(math.frexp(number)[1], least) - digits)
    return round(number / unit) * unit


def _scalar(arg: str, value: Any, dtype: torch.dtype | None) -> tuple[Any, torch.dtype]:
    """Return an argument of `range` as a Python number, or a float tensor of rank 0, with its own dtype."""
    if type(value) in _INTS and (dtype is None or dtype in ROOMY) and not known(abs(value) >= 2**31):
        return value, torch.int32
    if type(value) is float and (dtype is None or dtype in FLOATING):
        return _rounded(value, dtype or torch.float32), torch.float32
    x = value.detach() if isinstance(value, Tensor) else to_tensor("range", arg, value, dtype, "cpu")
    if x.dim() > 1 or x.numel() != 1:
        raise InvalidArgumentError(f"range: {arg} must be a scalar, not of shape {tuple(x.shape)}")
    number = x.to(dtype) if dtype in INTEGER else x
    return number.reshape(()) if number.is_floating_point() and is_compiling() else number.item(), x.dtype


def _require_direction(start: float, limit: float, delta: float) -> None:
    if known(delta == 0) or known((limit - start) * delta < 0):
        raise InvalidArgumentError(
            f"range: delta = {delta} must lead from start = {start} to limit = {limit}"
        )


def _whole_range(start: int, limit: int, delta: int, dtype: torch.dtype, device: DeviceLike) -> Tensor:
    _require_direction(start, limit, delta)
    if known(abs(limit - start) >= 2**59 * abs(delta)):
        raise InvalidArgumentError(f"range: from {start} to {limit} by {delta} has too many elements")
    if dtype in SIGNED_TWIN:
        return torch.arange(start, limit, delta, device=device).to(dtype)
    return torch.arange(start, limit, delta, dtype=dtype, device=device)


def _all_exact(start: float, delta: float, size: int, dtype: torch.dtype) -> bool:
    """Whether no step rounds. Only then does `torch.arange`, which works in float64, give the same values."""
    reach = abs(start) + size * abs(delta)
    if not 0 < reach < 2**24 or dtype.itemsize < 4:
        return False
    return max(start.as_integer_ratio()[1], delta.as_integer_ratio()[1]) <= 2**24 / reach


def _float_range(numbers: list[Any], dtype: torch.dtype, device: DeviceLike) -> Tensor:
    if all(type(number) in _INTS for number in numbers):
        # Whole numbers that the dtype holds exactly need no rounding, so they may stay symbolic.
        start, limit, delta = numbers
        if not known(abs(start) + abs(limit) + abs(delta) > 2 ** _FORMATS[dtype][0]):
            return _whole_range(start, limit, delta, dtype, device)
    if any(isinstance(number, Tensor) for number in numbers):
        start, limit, delta = (torch.as_tensor(number, dtype=dtype, device=device) for number in numbers)
        size = ((limit - start) / delta).ceil().long().item()
    else:
        start, limit, delta = (_rounded(number, dtype) for number in numbers)
        _require_direction(start, limit, delta)
        steps = _rounded(_rounded(limit - start, dtype) / delta, dtype)
        if not steps < 2**59:
            raise InvalidArgumentError(f"range: from {start} to {limit} by {delta} has no storable length")
        size = math.ceil(steps)
        if not is_compiling() and _all_exact(start, delta, size, dtype):
            return torch.arange(start, start + size * delta, delta, dtype=dtype, device=device)
    return torch.arange(size, dtype=dtype, device=device).mul_(delta).add_(start)


@export("range")
def range(
    start: TensorLike,
    limit: TensorLike | None = None,
    delta: TensorLike = 1,
    dtype: DTypeLike | None = None,
    name: str | None = "range",
    *,
    device: DeviceLike = None,
) -> Tensor:
    """Return the vector `start, start + delta, ...` up to but without `limit`; or `0, 1, ...` up to `start`.

    Unlike `torch.arange`, ints give int32, and the length of a float range is worked out in its own dtype.

    >>> tf.range(1, 8, 3)
    tensor([1, 4, 7], dtype=torch.int32)
    """
    if limit is None:
        start, limit = 0, start
    if dtype is not None:
        dtype = to_dtype("range", "dtype", dtype)
    if device is None and (shared := common_device((start, limit, delta))) and shared.type != "cpu":
        device = shared
    first, first_dtype = _scalar("start", start, dtype)
    end, end_dtype = _scalar("limit", limit, dtype)
    step, step_dtype = _scalar("delta", delta, dtype)
    if dtype is None:
        dtype = first_dtype
        if end_dtype is not dtype or step_dtype is not dtype:
            for arg, own in (("start", first_dtype), ("limit", end_dtype), ("delta", step_dtype)):
                require_dtype("range", arg, own, _WIDENING)
            dtype = _WIDENING[max([_WIDENING.index(own) for own in (first_dtype, end_dtype, step_dtype)])]
    require_dtype("range", "dtype", dtype, _WIDENING)
    if dtype in FLOATING:
        return _float_range([first, end, step], dtype, device)
    return _whole_range(first, end, step, dtype, device)


@export("linspace")
def linspace(
    start: TensorLike,
    stop: TensorLike,
    num: IntLike,
    name: str | None = None,
    axis: IntLike = 0,
    *,
    device: DeviceLike = None,
) -> Tensor:
    """Return `num` evenly spaced values from `start` to `stop`, both included, along a new `axis`.

    Unlike in `torch.linspace`, the ends may be tensors of any shapes that broadcast, and have gradients.
    Integer ends give the dtype of `tf.divide`.

    >>> tf.linspace(0.0, [1.0, 4.0], 3, axis=1)
    tensor([[0.0000, 0.5000, 1.0000],
            [0.0000, 2.0000, 4.0000]])
    """
    op = "linspace"
    if device is not None and not isinstance(start, Tensor) and not isinstance(stop, Tensor):
        start = to_tensor(op, "start", start, device=device)
    first, last = (as_quotient(end).to(device) for end in pair(op, start, stop, NUMERIC, ("start", "stop")))
    count = to_int(op, "num", num)
    shape = broadcast_shape(op, start=first.shape, stop=last.shape)
    axis = to_axis(op, "axis", axis, len(shape) + 1)
    checked_shape(op, "num", [count])
    first, last = first.expand(shape).unsqueeze(axis), last.expand(shape).unsqueeze(axis)
    if known(count <= 1):
        return first.narrow(axis, 0, count).clone()
    low, high = widened(first), widened(last)
    steps = torch.arange(count, dtype=low.real.dtype, device=low.device)
    result = ((high - low) / (count - 1) * steps.view([-1] + [1] * (len(shape) - axis))).add_(low)
    # The ends are exact, even where the step is rounded or infinite.
    result.narrow(axis, 0, 1).copy_(low)
    result.narrow(axis, count - 1, 1).copy_(high)
    return narrowed(result, first)
