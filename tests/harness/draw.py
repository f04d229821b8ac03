"""Drawing arrays and arguments, valid and invalid, in every spelling."""

import numpy as np
import torch

from tests.harness.calls import DType, T

SIGNED = ("int32", "int64", "int8", "int16")
UNSIGNED = ("uint8", "uint16", "uint32", "uint64")
INTEGER = SIGNED + UNSIGNED
INDEX = ("int32", "int64")
FLOATING = ("float32", "float64", "float16", "bfloat16")
COMPLEX = ("complex64", "complex128")
INEXACT = FLOATING + COMPLEX
REAL = FLOATING + INTEGER
NUMERIC = REAL + COMPLEX
ALL = (*NUMERIC, "bool")


class Draw:
    """Every choice comes from `integer(low, high)`, so that Hypothesis can shrink it."""

    def __init__(self, integer):
        self.int = integer

    def bool(self):
        return self.int(0, 1) == 1

    def rarely(self):
        """Return True about one time in twelve: the switch for an invalid argument."""
        return self.int(0, 11) == 7

    def choice(self, options):
        return options[self.int(0, len(options) - 1)]

    def permutation(self, items):
        left = list(items)
        return [left.pop(self.int(0, len(left) - 1)) for _ in range(len(left))]

    def dtype(self, names=ALL):
        """Return a dtype's name. The first of `names` comes up more often than the others."""
        return names[max(0, self.int(-(len(names) // 3), len(names) - 1))]

    def size(self, low=0, high=4):
        """Return the size of an axis. 0 is rare, or most tensors of high rank would be empty."""
        return 0 if high == 0 or (low == 0 and self.rarely()) else self.int(max(low, 1), high)

    def shape(self, min_rank=0, max_rank=5, low=0, high=4):
        return [self.size(low, high) for _ in range(self.int(min_rank, max_rank))]

    def broadcastable(self, shape):
        """Return a shape that broadcasts to `shape`."""
        if self.bool():
            return list(shape)
        return [self.choice([size, size, 1]) for size in shape[self.int(0, len(shape)) :]]

    def axis(self, rank):
        """Return an axis of either sign; rarely, or at rank 0, one just out of range."""
        return self.choice([rank, -rank - 1]) if rank == 0 or self.rarely() else self.int(-rank, rank - 1)

    def tensor(self, shape=None, dtype=None, low=-4, high=4, special=False):
        """Return a tensor with values in `[low, high]`, in half of the draws on a grid that gives ties.

        With `special`, some draws hold NaN, infinities and -0.0, or an integer type's extremes.
        """
        shape = self.shape() if shape is None else tuple(shape)
        dtype = dtype or self.dtype()
        rng = np.random.default_rng(self.int(0, 2**16))
        if dtype == "bool":
            return T(rng.random(shape) < 0.5)
        if dtype in INTEGER:
            limits = np.iinfo(dtype)
            low = max(int(np.ceil(low)), limits.min)
            values = rng.integers(low, max(low, min(int(high), limits.max)), shape, dtype, endpoint=True)
            extremes = [limits.min, limits.max]
        else:
            parts = rng.uniform(low, high, (2, *shape))
            parts = np.clip(np.round(parts * 2) / 2 + 0.0, low, high) if self.bool() else parts
            values = parts[0] + 1j * parts[1] if dtype in COMPLEX else parts[0]
            extremes = [np.nan, np.inf, -np.inf, -0.0, 0.0]
        values = np.array(values, "float32" if dtype == "bfloat16" else dtype)
        if special and self.int(0, 2) == 1:
            picked = rng.choice(np.array(extremes, values.dtype), shape)
            values = np.where(rng.random(shape) < 0.3, picked, values)
        if dtype == "bfloat16":
            values = torch.from_numpy(values).bfloat16().float().numpy()
        return T(values, dtype)

    def spell(self, x):
        """Return the tensor `x` as it is, or as numpy, a literal, or a list of tensors and literals.

        A literal loses its dtype, and its shape too if it is empty.
        """
        way = self.int(0, 7)
        if way <= 3 or x.dtype == "bfloat16" or (way >= 6 and x.dtype == "uint64"):
            return x
        if way == 4:
            return x.array
        if way == 5:
            reversed_view = np.flip(np.flip(x.array).copy()) if x.shape else x.array[()]
            if x.shape:
                reversed_view.flags.writeable = False
            return reversed_view
        if way == 6 or not x.shape or not x.array.size:
            return x.array.tolist()
        return [row.tolist() if index and self.bool() else T(row) for index, row in enumerate(x.array)]

    def operand(self, *args, **kwargs):
        """Return `tensor(...)` in any spelling."""
        return self.spell(self.tensor(*args, **kwargs))

    def spell_int(self, value, dtypes=INDEX):
        """Return an int as it is, or as a numpy integer or a tensor."""
        way = self.int(0, 3)
        if way <= 1:
            return value
        array = np.array(value, self.choice(dtypes))
        return array[()] if way == 2 else T(array)

    def spell_ints(self, values, dtypes=INDEX):
        """Return a list of ints (or of lists of ints) as a list, tuple, array, tensor or mixed list."""
        way = self.int(0, 5)
        if way <= 2:
            return tuple(values) if way == 2 else list(values)
        array = np.array(values, self.choice(dtypes))
        if way == 5:
            return [T(item) if self.bool() else item.tolist() for item in array]
        return array if way == 3 else T(array)

    def spell_dtype(self, name):
        """Return a dtype's name as it is, or as the library's dtype or numpy's."""
        way = self.int(0, 3)
        if way <= 1 or name == "bfloat16":
            return DType(name)
        return name if way == 2 else np.dtype(name).type
