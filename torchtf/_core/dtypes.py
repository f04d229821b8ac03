"""Dtype spellings, families and checks."""

from collections.abc import Collection
from typing import Any, TypeAlias

import numpy as np
import torch

from torchtf._core.errors import InvalidArgumentError

DTypeLike: TypeAlias = torch.dtype | np.dtype[Any] | type | str

SIGNED = frozenset({torch.int8, torch.int16, torch.int32, torch.int64})
UNSIGNED = frozenset({torch.uint8, torch.uint16, torch.uint32, torch.uint64})
INTEGER = SIGNED | UNSIGNED
INDEX = frozenset({torch.int32, torch.int64})
HALF = frozenset({torch.float16, torch.bfloat16})
FLOATING = HALF | {torch.float32, torch.float64}
COMPLEX = frozenset({torch.complex64, torch.complex128})
INEXACT = FLOATING | COMPLEX
REAL = INTEGER | FLOATING
NUMERIC = REAL | COMPLEX
ALL = NUMERIC | {torch.bool}

# torch has few kernels for these types, so their bits travel as the signed type.
SIGNED_TWIN = {torch.uint16: torch.int16, torch.uint32: torch.int32, torch.uint64: torch.int64}


def dtype_name(dtype: torch.dtype) -> str:
    """Return the name that TensorFlow and numpy use, such as `"float32"`."""
    return str(dtype).removeprefix("torch.")


_BY_NAME = {dtype_name(dtype): dtype for dtype in ALL} | {
    "half": torch.float16,
    "float": torch.float32,
    "double": torch.float64,
}


def to_dtype(op: str, arg: str, value: DTypeLike) -> torch.dtype:
    """Return the torch dtype for a torch dtype, a numpy dtype or a name."""
    if isinstance(value, torch.dtype):
        return value
    name = None
    if isinstance(value, str):
        name = value
    elif value is float or value is bool:
        name = value.__name__
    elif isinstance(value, np.dtype) or (isinstance(value, type) and issubclass(value, np.generic)):
        name = np.dtype(value).name
    if name not in _BY_NAME:
        raise TypeError(f"{op}: {arg} must be a bool or numeric dtype, or the name of one, not {value!r}")
    return _BY_NAME[name]


def require_dtype(
    op: str,
    arg: str,
    dtype: torch.dtype,
    allowed: Collection[torch.dtype],
    error: type[Exception] = InvalidArgumentError,
) -> None:
    """Raise `error` unless `dtype` is one of `allowed`."""
    if dtype not in allowed:
        names = ", ".join(sorted(dtype_name(each) for each in allowed))
        raise error(f"{op}: {arg} must have one of the dtypes {names}, not {dtype_name(dtype)}")


def as_signed(x: torch.Tensor) -> torch.Tensor:
    """View uint16, uint32 and uint64 as signed, for an op that only moves bits. See `as_dtype_of`."""
    return x.view(SIGNED_TWIN[x.dtype]) if x.dtype in SIGNED_TWIN else x


def as_dtype_of(result: torch.Tensor, source: torch.Tensor) -> torch.Tensor:
    """Undo `as_signed(source)` on a result computed from it."""
    return result.view(source.dtype) if source.dtype in SIGNED_TWIN else result
