"""Nested lists as their leaves and a shape."""

import math
from collections.abc import Mapping
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch.compiler import is_compiling, is_dynamo_compiling

from torchtf._core.errors import InvalidArgumentError
from torchtf._core.tracing import same_shape

MAX_NESTING = 64
MAX_LIST_ELEMENTS = 2**31

NUMBERS = frozenset({bool, int, float, complex, torch.SymBool, torch.SymInt, torch.SymFloat})
NUMPY = (np.ndarray, np.generic)
SEQUENCES = (list, tuple, range)
_PLAIN_SEQUENCES = frozenset(SEQUENCES)
_UNWRAPPED = (*SEQUENCES, *NUMPY, torch.Tensor)
_ARRAYS = frozenset({torch.Tensor, np.ndarray})
_SCALARS = NUMBERS | {np.dtype(code).type for code in "?bBhHiIlLqQefdFD"}


def unwrap(value: Any) -> Any:
    """Return the tensor inside a Keras weight, which numpy would cut off from its gradient. Else `value`."""
    if type(value) in NUMBERS or isinstance(value, _UNWRAPPED):
        return value
    held = getattr(value, "value", None)
    return held if isinstance(held, torch.Tensor) else value


def is_sequence(value: Any) -> bool:
    """Whether `value` is a list, or something like one (a deque, a `TensorShape`) that is no array."""
    if isinstance(value, SEQUENCES):
        return True
    if type(value) in NUMBERS or isinstance(value, (torch.Tensor, *NUMPY, str, bytes, Mapping)):
        return False
    return hasattr(value, "__len__") and hasattr(value, "__getitem__") and not hasattr(value, "__array__")


def flatten(op: str, arg: str, value: Any) -> tuple[Any, tuple[int, ...], set[type]]:
    """Return the leaves of a nested list in C order, the shape that they fill, and their types.

    A leaf is a number, or an array or tensor that stands for a whole sub-list.
    """
    if type(value) is list and (types := set(map(type, value))) <= NUMBERS:
        return value, (len(value),), types
    sizes: list[int] = []
    first = value
    while is_sequence(first):
        if len(sizes) == MAX_NESTING:
            raise ValueError(f"{op}: {arg} has lists nested more than {MAX_NESTING} deep")
        sizes.append(len(first))
        first = first[0] if len(first) else None
    if math.prod([size for size in sizes if size]) > MAX_LIST_ELEMENTS:
        raise ValueError(f"{op}: {arg} is a list of shape {tuple(sizes)}, above the limit of 2^31 elements")
    shape = (*sizes, *_own_shape(unwrap(first)))

    # A level of plain lists is joined in one step, with no Python call for each of them.
    items, types, depth = [value], {type(value)}, 0
    while depth < len(sizes) and types <= _PLAIN_SEQUENCES and set(map(len, items)) <= {sizes[depth]}:
        items = list(chain.from_iterable(items))
        types, depth = set(map(type, items)), depth + 1
    if depth == len(shape) and types <= (NUMBERS if is_dynamo_compiling() else _SCALARS):
        return items, shape, types
    rest = shape[depth:]
    if not is_compiling() and types <= _ARRAYS and all(item.shape == rest for item in items):
        return items, shape, types
    leaves: list[Any] = []
    for item in items:
        _collect(op, arg, item, rest, leaves)
    return leaves, shape, set(map(type, leaves))


def _own_shape(leaf: Any) -> tuple[int, ...]:
    if isinstance(leaf, (torch.Tensor, *NUMPY)):
        return tuple(leaf.shape)
    return () if type(leaf) in NUMBERS or not hasattr(leaf, "__array__") else np.asarray(leaf).shape


def _collect(op: str, arg: str, value: Any, shape: tuple[int, ...], leaves: list[Any]) -> None:
    if not is_sequence(value):
        value = unwrap(value)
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
