"""A call that either library can make."""

from dataclasses import dataclass

import numpy as np
import torch


@dataclass(eq=False)
class T:
    """An argument that is a tensor of the library under test. `dtype` is for bfloat16, which numpy lacks."""

    array: np.ndarray
    dtype: str = ""

    def __post_init__(self):
        self.array = np.asarray(self.array)
        self.dtype = self.dtype or self.array.dtype.name

    @property
    def shape(self):
        return self.array.shape

    def torch(self):
        return torch.from_numpy(self.array.copy()).to(getattr(torch, self.dtype))

    def __repr__(self):
        return f"T({self.array.tolist()}, {self.dtype}, shape={self.shape})"


@dataclass(frozen=True)
class DType:
    """An argument that is a dtype of the library under test."""

    name: str


def substitute(value, replace):
    """Rebuild nested lists, tuples and dicts, with `replace` applied to each leaf."""
    if type(value) in (list, tuple):
        return type(value)([substitute(item, replace) for item in value])
    if type(value) is dict:
        return {key: substitute(item, replace) for key, item in value.items()}
    return replace(value)


@dataclass
class Call:
    args: tuple
    kwargs: dict

    def tensors(self):
        """Return the `T`s among the arguments, in order."""
        found = []
        substitute((self.args, self.kwargs), lambda leaf: found.append(leaf) if isinstance(leaf, T) else None)
        return found

    def bind(self, library, tensors):
        """Return `(args, kwargs)`, with `tensors` in place of the `T`s and `library`'s dtypes."""
        remaining = list(tensors)

        def replace(leaf):
            if isinstance(leaf, T):
                return remaining.pop(0)
            return getattr(library, leaf.name) if isinstance(leaf, DType) else leaf

        return substitute((self.args, self.kwargs), replace)


def call(*args, **kwargs):
    return Call(args, kwargs)


def floats(*shape, low=-2.0, high=2.0, dtype="float32", seed=0):
    """Return a fixed tensor of uniform values, for a sample."""
    return T(np.random.default_rng(seed).uniform(low, high, shape).astype(dtype))


def ints(*shape, low=0, high=4, dtype="int32", seed=0):
    """Return a fixed tensor of integers in `[low, high)`, for a sample."""
    return T(np.random.default_rng(seed).integers(low, high, shape).astype(dtype))


def bools(*shape, seed=0):
    """Return a fixed mask, about half true, for a sample."""
    return T(np.random.default_rng(seed).random(shape) < 0.5)
