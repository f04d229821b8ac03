"""The quick way from numbers and regular lists of them to tensors, where a native reader is loaded.

It takes only what needs no judgement. `literals` has the rules for the rest, and words every error.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch._C import _is_tracing, _len_torch_dispatch_stack
from torch.compiler import is_dynamo_compiling

from torchtf._core.nesting import MAX_LIST_ELEMENTS

_INTEGERS = (int, np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint32)


def _codes(bools: bytes, integers: bytes, floats: bytes) -> dict[type, bytes]:
    """The numpy types to try, by the type of the first leaf. See csrc/cpu/lists.cpp."""
    return {
        bool: bools,
        **dict.fromkeys(_INTEGERS, integers),
        **dict.fromkeys((float, np.float32, np.float64), floats),
    }


_EXACT: dict[torch.dtype | None, dict[type, bytes]] = {
    None: _codes(b"?iqf", b"iqf", b"f") | {np.float64: b"d"},
    torch.bool: _codes(b"?", b"", b""),
    torch.int32: _codes(b"i", b"i", b""),
    torch.int64: _codes(b"q", b"q", b""),
    torch.float32: _codes(b"f", b"f", b"f"),
    torch.float64: _codes(b"d", b"d", b"d"),
}
_reader: Callable[[Any, dict[type, bytes]], tuple[Any, ...] | None] | None = None


def use_reader(reader: Callable[..., Any] | None) -> None:
    """Take the native reader, which only `_native` can know of."""
    global _reader
    _reader = reader


def read(value: Any, dtype: torch.dtype | None) -> torch.Tensor | None:
    """Return a number or a nested list as a CPU tensor, or None if it needs more than copying."""
    if is_dynamo_compiling() or _reader is None or _len_torch_dispatch_stack() or _is_tracing():
        return None
    if type(value) is torch.Size or (type(value) is range and len(value) <= MAX_LIST_ELEMENTS):
        value = [*value]
    if (codes := _EXACT.get(dtype)) is not None:
        found = _reader(value, codes)
        return None if found is None else torch.from_numpy(np.ndarray(*found))
    assert dtype is not None
    # A number is made sooner in its own dtype than cast.
    if type(value) is not list and type(value) is not tuple:
        return None
    wide = read(value, torch.float64 if dtype.is_floating_point or dtype.is_complex else torch.int64)
    return None if wide is None else wide.to(dtype)
