"""Python numbers, nested lists and numpy arrays as tensors."""

import math
import reprlib
from typing import Any

import numpy as np
import torch
from torch.compiler import is_compiling

from torchtf._core.devices import DeviceLike, from_host
from torchtf._core.dtypes import INTEGER, dtype_name
from torchtf._core.errors import InvalidArgumentError
from torchtf._core.tracing import same_shape

MAX_NESTING = 64
MAX_LIST_ELEMENTS = 2**31

SEQUENCES = (list, tuple, range)
NUMPY = (np.ndarray, np.generic)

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
NUMBERS = frozenset(_KINDS)
_KIND_NAMES = ("bool", "integer", "float", "complex number")
_FLOAT32_MAX = torch.finfo(torch.float32).max


def flatten(op: str, arg: str, value: Any) -> tuple[list[Any], tuple[int, ...]]:
    """Return the leaves of a nested list in C order, and the shape that they fill.

    A leaf is a number, or an array or tensor that stands for a whole sub-list.
    """
    sizes: list[int] = []
    first = value
    while isinstance(first, SEQUENCES):
        if len(sizes) == MAX_NESTING:
            raise ValueError(f"{op}: {arg} has lists nested more than {MAX_NESTING} deep")
        sizes.append(len(first))
        first = first[0] if len(first) else None
    if math.prod([size for size in sizes if size]) > MAX_LIST_ELEMENTS:
        raise ValueError(f"{op}: {arg} is a list of shape {tuple(sizes)}, above the limit of 2^31 elements")
    shape = (*sizes, *_own_shape(first))
    leaves: list[Any] = []
    _collect(op, arg, value, shape, leaves)
    return leaves, shape


def _own_shape(leaf: Any) -> tuple[int, ...]:
    return () if type(leaf) in NUMBERS else tuple(getattr(leaf, "shape", ()))


def _collect(op: str, arg: str, value: Any, shape: tuple[int, ...], leaves: list[Any]) -> None:
    if not isinstance(value, SEQUENCES):
        own = _own_shape(value)
        if not same_shape(own, shape):
            raise InvalidArgumentError(f"{op}: {arg} is ragged: it has items of shapes {shape} and {own}")
        leaves.append(value)
    elif not shape or len(value) != shape[0]:
        raise InvalidArgumentError(
            f"{op}: {arg} is ragged: it has an item of shape {shape} beside a list of length {len(value)}"
        )
    elif len(shape) == 1 and set(map(type, value)) <= NUMBERS:
        leaves.extend(value)
    else:
        for item in value:
            _collect(op, arg, item, shape[1:], leaves)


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
    if kind == _FLOAT and not is_compiling() and any(_FLOAT32_MAX < abs(n) < math.inf for n in numbers):
        raise ValueError(f"{op}: {arg} holds a number beyond float32's range; give it dtype=tf.float64")
    return numbers, (torch.bool, torch.int32, torch.float32, torch.complex128)[kind]


def _all_static(numbers: Any) -> bool:
    from torch.fx.experimental.symbolic_shapes import has_static_value

    return all(has_static_value(number) for number in numbers)


def from_number(op: str, arg: str, value: Any, dtype: torch.dtype | None, device: DeviceLike) -> torch.Tensor:
    """Return a Python number as a tensor of rank 0."""
    (value,), dtype = _fit(op, arg, _KINDS[type(value)], (value,), dtype)
    # scalar_tensor fills on the device with no transfer, but refuses what should round to infinity.
    if is_compiling() or abs(value) < 2**63:
        return torch.scalar_tensor(value, dtype=dtype, device=device)
    return from_host(torch.tensor(value, dtype=dtype, device="cpu"), device)


def from_leaves(
    op: str, arg: str, leaves: list[Any], dtype: torch.dtype | None, device: DeviceLike
) -> torch.Tensor:
    """Return the numbers and numpy arrays of a nested list as one vector."""
    types = set(map(type, leaves))
    if not types <= NUMBERS:
        return _from_mixed(op, arg, leaves, dtype, device)
    kind = max([_KINDS[each] for each in types]) if leaves else _BOOL
    if not leaves and dtype is None:
        dtype = torch.float32
    leaves, dtype = _fit(op, arg, kind, leaves, dtype)
    return from_host(torch.tensor(leaves, dtype=dtype, device="cpu"), device)


def _from_mixed(
    op: str, arg: str, leaves: list[Any], dtype: torch.dtype | None, device: DeviceLike
) -> torch.Tensor:
    """Inside a list numpy values count as literals, except that the first float sets the precision."""
    arrays = [_as_array(op, arg, leaf) for leaf in leaves]
    joined = np.concatenate(arrays, axis=None)
    if joined.dtype.kind in "iu" or not joined.size:
        return from_leaves(op, arg, joined.tolist(), dtype, device)
    kind = {"b": _BOOL, "c": _COMPLEX}.get(joined.dtype.kind, _FLOAT)
    if dtype is not None:
        _require_kind(op, arg, kind, dtype)
    elif kind == _COMPLEX:
        dtype = torch.complex128
    elif kind == _FLOAT:
        floats = [leaf for leaf, array in zip(leaves, arrays, strict=True) if array.dtype.kind in "fV"]
        own = floats and isinstance(floats[0], NUMPY)
        dtype = from_numpy(op, arg, np.empty(0, floats[0].dtype), None, "cpu").dtype if own else torch.float32
    return from_numpy(op, arg, joined, dtype, device)


def _as_array(op: str, arg: str, value: Any) -> np.ndarray:
    if isinstance(value, (*NUMPY, int, float, complex)) or hasattr(value, "__array__"):
        return np.asarray(value)
    if hasattr(value, "__index__"):
        return np.asarray(value.__index__())
    raise ValueError(
        f"{op}: {arg} must be a tensor, a number, a numpy array or a list of them, "
        f"not {type(value).__name__} {reprlib.repr(value)}"
    )


def from_numpy(op: str, arg: str, value: Any, dtype: torch.dtype | None, device: DeviceLike) -> torch.Tensor:
    """Return a copy of an array, cast as numpy would: a later write to the array must not show."""
    if torch.compiler.is_dynamo_compiling():
        x = torch.as_tensor(value, device="cpu").clone()
    else:
        array = _as_array(op, arg, value)
        if array.dtype.name == "bfloat16":
            x = torch.from_numpy(np.array(array, order="C").view(np.int16)).view(torch.bfloat16)
        elif array.dtype.kind in "biufc" and array.dtype.char not in "gG":
            # By kind and size: torch refuses foreign byte orders and numpy's twin integer types.
            x = torch.from_numpy(array.astype(f"{array.dtype.kind}{array.itemsize}", order="C"))
        else:
            raise ValueError(f"{op}: {arg} must hold bools or numbers, not numpy's {array.dtype}")
    return from_host(x if dtype is None else x.to(dtype), device)
