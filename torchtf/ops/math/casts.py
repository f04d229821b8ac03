"""Changing a tensor's dtype."""

import math

import torch
from torch import Tensor

from torchtf._core.convert import TensorLike, snapshot, to_tensor
from torchtf._core.dtypes import COMPLEX, NUMERIC, DTypeLike, require_dtype, to_dtype
from torchtf._core.export import export
from torchtf.ops.math.elementwise import SINGLE, fused
from torchtf.ops.math.extrema import clip_by_value
from torchtf.ops.math.operands import highest, lowest

# The numbers that stand for dtypes in TensorFlow's protocol buffers.
_BY_NUMBER = {
    1: torch.float32,
    2: torch.float64,
    3: torch.int32,
    4: torch.uint8,
    5: torch.int16,
    6: torch.int8,
    8: torch.complex64,
    9: torch.int64,
    10: torch.bool,
    14: torch.bfloat16,
    17: torch.uint16,
    18: torch.complex128,
    19: torch.float16,
    22: torch.uint32,
    23: torch.uint64,
}


@export("dtypes.as_dtype")
def as_dtype(type_value: DTypeLike | int) -> torch.dtype:
    """Return the torch dtype for a dtype, a numpy dtype, a name, or the number that TensorFlow gives it.

    >>> tf.as_dtype(np.int16)
    torch.int16
    """
    if isinstance(type_value, int) and type_value in _BY_NUMBER:
        return _BY_NUMBER[type_value]
    return to_dtype("as_dtype", "type_value", type_value)  # type: ignore[arg-type]


@export("cast")
def cast(x: TensorLike, dtype: DTypeLike, name: str | None = None) -> Tensor:
    """Return `x` in another dtype. Floats are truncated to integers, and integers wrap.

    A complex number is cast by its real part, to bool as well. A Python float is float32 before the cast.

    >>> tf.cast([1.8, -1.8], tf.int32)
    tensor([ 1, -1], dtype=torch.int32)
    """
    if not isinstance(x, Tensor):
        x = to_tensor("cast", "x", x)
    if type(dtype) is not torch.dtype:
        dtype = to_dtype("cast", "dtype", dtype)
    if x.dtype is dtype:
        return snapshot(x, x)
    if x.dtype in COMPLEX and dtype not in COMPLEX:
        return x.real.to(dtype, copy=True)
    return x.to(dtype=dtype)


def _shared_range(source: torch.dtype, target: torch.dtype) -> tuple[float, float]:
    """Return the least and greatest values of `source` that lie within the range of `target`."""
    low, high = max(lowest(source), lowest(target)), min(highest(source), highest(target))
    if not source.is_floating_point:
        return int(low), int(high)
    digits = 1 - int(math.log2(torch.finfo(source).eps))
    spare = max(int(high).bit_length() - digits, 0)
    high = float(int(high) >> spare << spare)
    return (-high if target.is_floating_point else float(low)), high


_to_uint8 = fused("saturate_to_uint8", lambda x: x.clamp(0, 255).to(torch.uint8), least=0)


@export("dtypes.saturate_cast")
def saturate_cast(value: TensorLike, dtype: DTypeLike, name: str | None = None) -> Tensor:
    """Cast `value` after clipping it to the finite range of `dtype`, so that nothing wraps or overflows.

    >>> tf.saturate_cast([-5.0, 300.0], tf.uint8)
    tensor([  0, 255], dtype=torch.uint8)
    """
    op = "saturate_cast"
    x, dtype = to_tensor(op, "value", value), to_dtype(op, "dtype", dtype)
    require_dtype(op, "value", x.dtype, NUMERIC, TypeError)
    require_dtype(op, "dtype", dtype, NUMERIC, TypeError)
    part = {torch.complex64: torch.float32, torch.complex128: torch.float64}.get(dtype, dtype)
    if x.dtype in COMPLEX and dtype in COMPLEX:
        if x.dtype.itemsize <= dtype.itemsize:
            return cast(x, dtype)
        return torch.complex(saturate_cast(x.real, part), saturate_cast(x.imag, part))
    x = x.real if x.dtype in COMPLEX else x
    if dtype is torch.uint8 and x.dtype in SINGLE:
        return _to_uint8(x.detach())
    low, high = _shared_range(x.dtype, part)
    return clip_by_value(x, low, high).to(dtype)


@export("compat.v1.to_float")
def to_float(x: TensorLike, name: str | None = "ToFloat") -> Tensor:
    """Cast `x` to float32.

    >>> tf.compat.v1.to_float([1, 2])
    tensor([1., 2.])
    """
    return cast(x, torch.float32)


@export("compat.v1.to_double")
def to_double(x: TensorLike, name: str | None = "ToDouble") -> Tensor:
    """Cast `x` to float64.

    >>> tf.compat.v1.to_double([1, 2])
    tensor([1., 2.], dtype=torch.float64)
    """
    return cast(x, torch.float64)


@export("compat.v1.to_int32")
def to_int32(x: TensorLike, name: str | None = "ToInt32") -> Tensor:
    """Cast `x` to int32.

    >>> tf.compat.v1.to_int32([1.5])
    tensor([1], dtype=torch.int32)
    """
    return cast(x, torch.int32)


@export("compat.v1.to_int64")
def to_int64(x: TensorLike, name: str | None = "ToInt64") -> Tensor:
    """Cast `x` to int64.

    >>> tf.compat.v1.to_int64([1.5])
    tensor([1])
    """
    return cast(x, torch.int64)
