"""Draws that the records of the array ops share."""

import numpy as np

from tests.harness import INDEX, T


def vectors(d, *lists, dtypes=INDEX):
    """Spell lists of ints with one dtype between them. To TensorFlow an empty literal is a float."""
    dtype = d.choice(dtypes)
    if not all(lists):
        return [T(np.array(values, dtype)) for values in lists]
    if dtype == "int64" and len(lists) > 1:
        return [d.choice([T, np.asarray])(np.array(values, dtype)) for values in lists]
    return [d.spell_ints(values, [dtype]) for values in lists]


def vector(d, values, dtypes=INDEX):
    return vectors(d, values, dtypes=dtypes)[0]


def data(d, shape=None, dtype=None, special=True):
    """Return an operand of this very shape in any spelling. As a literal, an empty one would lose it."""
    x = d.tensor(shape, dtype, special=special)
    return d.spell(x) if x.array.size else x


def positions(d, shape, limits, dtypes=INDEX, faulty=True):
    """Return indices below `limits`, which broadcasts against `shape`, and rarely one that is not."""
    rng = np.random.default_rng(d.int(0, 2**16))
    limits = np.broadcast_to(np.array(limits, "int64"), shape)
    values = np.array(rng.integers(0, np.maximum(limits, 1)), d.choice(dtypes))
    if faulty and values.size and d.rarely():
        place = d.int(0, values.size - 1)
        values.flat[place] = d.choice([-1, limits.flat[place], 99])
    return d.spell(T(values)) if values.size else T(values)


def grown(d, shape):
    """Return `shape` with one size changed or one axis more."""
    axis = d.int(0, len(shape))
    return [size + (i == axis) for i, size in enumerate(shape)] if axis < len(shape) else [*shape, 2]


def signed(d, axes, rank):
    return [axis - rank * d.int(0, 1) for axis in axes]
