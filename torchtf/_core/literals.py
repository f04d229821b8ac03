"""Python numbers, lists of them and numpy arrays as tensors."""

import math
import reprlib
from typing import Any

import numpy as np
import torch
from torch.compiler import is_compiling, is_dynamo_compiling

from torchtf._core.devices import DeviceLike, from_host
from torchtf._core.dtypes import FLOATING, INDEX, INTEGER, dtype_name
from torchtf._core.nesting import NUMBERS, NUMPY

# A literal converts to a dtype of its own kind or a later one.
_BOOL, _INT, _FLOAT, _COMPLEX = range(4)
_KINDS: dict[type, int] = {
    bool: _BOOL,
    int: _INT,
    float: _FLOAT,
    complex: _COMPLEX,
    torch.SymBool: _BOOL,
    torch.SymInt: _INT,
    torch.SymFloat: _FLOAT,
}
_KIND_NAMES = ("bool", "integer", "float", "complex number")
_NUMPY_KINDS = {"b": _BOOL, "i": _INT, "u": _INT, "c": _COMPLEX}
_DEFAULTS = (torch.bool, torch.int32, torch.float32, torch.complex128)
# The least number that float32 rounds to infinity.
_FLOAT32_LIMIT = 2.0**128 - 2.0**103
_FLOAT16_MAX = 65504
# The dtypes that take any 32-bit integer without wrapping.
ROOMY = FLOATING | INDEX
# From this length on numpy reads a list sooner than torch does.
_LONG_LIST = 64
_LARGE_ARRAY = 4096


def _dtype_kind(dtype: torch.dtype) -> int:
    if dtype.is_floating_point:
        return _FLOAT
    return _COMPLEX if dtype.is_complex else _BOOL if dtype is torch.bool else _INT


def _require_kind(op: str, arg: str, kind: int, dtype: torch.dtype) -> None:
    if kind > _dtype_kind(dtype):
        raise TypeError(
            f"{op}: {arg} must convert to {dtype_name(dtype)}, but it holds a Python {_KIND_NAMES[kind]}"
        )


def _fit(op: str, arg: str, kind: int, numbers: Any, dtype: torch.dtype | None) -> tuple[Any, torch.dtype]:
    """Settle the dtype of Python numbers, and bring them into its range as TensorFlow does."""
    if dtype is not None:
        _require_kind(op, arg, kind, dtype)
    if kind == _INT and (dtype is None or dtype in INTEGER):
        # Comparing a symbolic size would tie the compiled graph to its value.
        if is_compiling() and not _all_static(numbers):
            return numbers, dtype or torch.int32
        low, high = min(numbers), max(numbers)
        if low < -(2**63) or high >= (2**64 if dtype is torch.uint64 else 2**63):
            raise ValueError(f"{op}: {arg} holds an integer that does not fit in 64 bits")
        if dtype is None:
            return numbers, torch.int32 if low >= -(2**31) and high < 2**31 else torch.int64
        span = 1 << (8 * dtype.itemsize)
        least = -(span // 2) if dtype.is_signed else 0
        if low < least or high >= least + span:
            numbers = [(number - least) % span + least for number in numbers]
    if dtype is not None:
        return numbers, dtype
    if kind == _FLOAT and not is_compiling():
        for number in numbers:
            if _FLOAT32_LIMIT <= abs(number) < math.inf:
                raise ValueError(
                    f"{op}: {arg} holds a number beyond float32's range; give it dtype=tf.float64"
                )
    return numbers, _DEFAULTS[kind]


def _all_static(numbers: Any) -> bool:
    from torch.fx.experimental.symbolic_shapes import has_static_value

    return all(type(number) is complex or has_static_value(number) for number in numbers)


def fits(number: object, dtype: torch.dtype) -> bool:
    """Whether `number` is a Python number that needs none of `from_number`'s checks to take `dtype`."""
    if type(number) is float:
        usable, reach = dtype in FLOATING, 1e38
    elif type(number) is int:
        usable, reach = dtype in ROOMY, 2**31
    else:
        return False
    return usable and not is_compiling() and abs(number) < (_FLOAT16_MAX if dtype is torch.float16 else reach)


def from_number(op: str, arg: str, value: Any, dtype: torch.dtype | None, device: DeviceLike) -> torch.Tensor:
    """Return a Python number as a tensor of rank 0."""
    if fits(value, usual := dtype or _DEFAULTS[_KINDS[type(value)]]):
        return torch.scalar_tensor(value, dtype=usual, device=device)
    (value,), dtype = _fit(op, arg, _KINDS[type(value)], (value,), dtype)
    # scalar_tensor fills on the device with no transfer, but refuses what should round to infinity.
    limit = _FLOAT16_MAX if dtype is torch.float16 else 2**63 - 1
    if (is_compiling() and not _all_static([value])) or not limit < abs(value) < math.inf:
        return torch.scalar_tensor(value, dtype=dtype, device=device)
    return from_host(torch.tensor(value, dtype=dtype, device="cpu"), device)


def from_leaves(
    op: str, arg: str, leaves: list[Any], types: set[type], dtype: torch.dtype | None, device: DeviceLike
) -> torch.Tensor:
    """Return the numbers and numpy arrays of a nested list, which have `types`, as one vector."""
    if not types <= NUMBERS:
        return _from_mixed(op, arg, leaves, types, dtype, device)
    kind = max([_KINDS[each] for each in types]) if leaves else _BOOL
    if len(leaves) >= _LONG_LIST and not is_compiling():
        try:
            array = np.fromiter(leaves, ("?", "i8", "f8", "c16")[kind], len(leaves))
        except OverflowError:
            pass  # Only Python can hold these integers.
        else:
            return _from_joined(op, arg, array, dtype, device)
    if not leaves and dtype is None:
        dtype = torch.float32
    leaves, dtype = _fit(op, arg, kind, leaves, dtype)
    return from_host(torch.tensor(leaves, dtype=dtype, device="cpu"), device)


def _from_joined(
    op: str, arg: str, array: np.ndarray, dtype: torch.dtype | None, device: DeviceLike
) -> torch.Tensor:
    """Return a vector, which nothing else holds, by the rules for literals. Its extremes decide them."""
    kind = _NUMPY_KINDS.get(array.dtype.kind, _FLOAT)
    extremes: list[float] = []
    if kind == _INT:
        extremes = [int(array.min()), int(array.max())]
    elif kind == _FLOAT and dtype is None and array.itemsize > 4:
        finite = array if np.isfinite(array).all() else np.nan_to_num(array, posinf=0, neginf=0)
        extremes = [float(finite.min()), float(finite.max())]
    dtype = _fit(op, arg, kind, extremes, dtype)[1]
    return from_host(_shared(op, arg, array).to(dtype), device)


def _from_mixed(
    op: str, arg: str, leaves: list[Any], types: set[type], dtype: torch.dtype | None, device: DeviceLike
) -> torch.Tensor:
    """Inside a list numpy values count as literals, except that a float in front sets the precision."""
    if not any(isinstance(leaf, NUMPY) or hasattr(leaf, "__array__") for leaf in leaves):
        return _from_numbers(op, arg, leaves, dtype, device)
    if is_dynamo_compiling() and (traced := _traced(op, arg, leaves, dtype)) is not None:
        return from_host(traced, device)
    if len(types) == 1 and isinstance(leaves[0], np.generic):
        arrays = [np.array(leaves)]
    else:
        arrays = [_as_array(op, arg, leaf) for leaf in leaves]
    joined = np.concatenate(arrays, axis=None)
    kind = joined.dtype.kind
    # numpy joins uint64 with signed integers as floats, and very large integers as objects.
    if not joined.size or kind == "O" or (kind == "f" and all(each.dtype.kind in "biu" for each in arrays)):
        numbers = [number for each in arrays for number in each.ravel().tolist()]
        return _from_numbers(op, arg, numbers, dtype, device)
    if kind not in "biufcV":
        raise _not_numeric(op, arg, joined)
    if dtype is None and kind != "c" and isinstance(leaves[0], NUMPY) and arrays[0].dtype.kind in "fV":
        dtype = _shared(op, arg, np.empty(0, arrays[0].dtype)).dtype
    return _from_joined(op, arg, joined, dtype, device)


def _from_numbers(
    op: str, arg: str, values: list[Any], dtype: torch.dtype | None, device: DeviceLike
) -> torch.Tensor:
    numbers = [as_number(op, arg, value) for value in values]
    return from_leaves(op, arg, numbers, set(map(type, numbers)), dtype, device)


def _traced(op: str, arg: str, leaves: list[Any], dtype: torch.dtype | None) -> torch.Tensor | None:
    """`_from_mixed` in calls that dynamo can follow, or None where the values decide the dtype."""
    parts = [
        torch.as_tensor(leaf, device="cpu")
        if isinstance(leaf, NUMPY)
        else from_number(
            op, arg, as_number(op, arg, leaf), torch.float64 if isinstance(leaf, float) else None, "cpu"
        )
        for leaf in leaves
    ]
    kind = max([_dtype_kind(part.dtype) for part in parts])
    if dtype is None:
        if kind == _INT:
            return None
        leads = kind == _FLOAT and isinstance(leaves[0], NUMPY) and parts[0].is_floating_point()
        dtype = parts[0].dtype if leads else _DEFAULTS[kind]
    _require_kind(op, arg, kind, dtype)
    return torch.cat([part.reshape(-1).to(dtype) for part in parts])


def as_number(op: str, arg: str, value: Any) -> Any:
    """Return the plain number that an enum or another kind of number stands for."""
    if type(value) in NUMBERS:
        return value
    if isinstance(value, int):
        return int(value)
    if isinstance(value, (float, complex)):
        return float(value) if isinstance(value, float) else complex(value)
    if hasattr(value, "__index__"):
        return value.__index__()
    raise ValueError(
        f"{op}: {arg} must be a tensor, a number, a numpy array or a list of them, "
        f"not {type(value).__name__} {reprlib.repr(value)}"
    )


def _as_array(op: str, arg: str, value: Any) -> np.ndarray:
    return np.asarray(value if hasattr(value, "__array__") else as_number(op, arg, value))


def _not_numeric(op: str, arg: str, array: np.ndarray) -> ValueError:
    return ValueError(f"{op}: {arg} must hold bools or numbers, not numpy's {array.dtype}")


def _shared(op: str, arg: str, array: np.ndarray, copy: bool = False) -> torch.Tensor:
    """Return an array as a CPU tensor, in the same memory if torch can use that and `copy` is off."""
    if array.dtype.char in "?bBhHiIlefdFD" and array.dtype.isnative:
        return torch.from_numpy(array.copy() if copy else np.asarray(array, order="C"))
    kind = array.dtype.kind
    if kind in "biufc" and array.dtype.char not in "gG":
        # By kind and size: torch refuses foreign byte orders and numpy's twin integer types.
        plain = f"{kind}{array.itemsize}"
        return torch.from_numpy(array.astype(plain, order="C", copy=copy).view(plain))
    if array.dtype.name == "bfloat16":
        return torch.from_numpy(np.array(array, order="C").view(np.int16)).view(torch.bfloat16)
    raise _not_numeric(op, arg, array)


def from_numpy(op: str, arg: str, value: Any, dtype: torch.dtype | None, device: DeviceLike) -> torch.Tensor:
    """Return a copy of an array, cast as numpy would: a later write to the array must not show."""
    if is_dynamo_compiling():
        x = torch.as_tensor(value, device="cpu")
        return from_host(x.to(dtype or x.dtype, copy=True), device)
    array = np.asarray(value)
    if dtype is None:
        return from_host(_shared(op, arg, array, copy=True), device)
    if array.dtype.kind == "O":
        try:
            array = array.astype("float32" if dtype is torch.bfloat16 else dtype_name(dtype))
        except (TypeError, ValueError, OverflowError):
            raise _not_numeric(op, arg, array) from None
    # The cast is the one copy, unless the array is small, or one that torch cannot share.
    if array.size >= _LARGE_ARRAY and array.flags.carray:
        return from_host(_shared(op, arg, array).to(dtype, copy=True), device)
    x = _shared(op, arg, array, copy=True)
    return from_host(x if x.dtype is dtype else x.to(dtype), device)
