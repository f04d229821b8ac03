"""Sequences with lengths, sorted sequences and permutations."""

import numpy as np
import torch

from tests.harness import ALL, INDEX, REAL, Difference, DType, T, call, floats, ints, record
from tests.records.arrays_draws import data, grown, positions, vector


@record(
    "sequence_mask",
    sample=lambda n: call(ints(n, high=n), n),
    torch=lambda lengths, maxlen: torch.arange(maxlen) < lengths[:, None],
    gradient=False,
)
def sequence_mask(d):
    maxlen = d.choice([None, d.spell_int(-1 if d.rarely() else d.int(0, 5))])
    if d.rarely():
        maxlen = d.choice([2.5, 3.0, [2]])
    dtypes = [*INDEX, "float32", "float64"] if maxlen is None else [*INDEX, *REAL]
    lengths = data(d, d.shape(0, 3), d.dtype(dtypes), special=False)
    return call(lengths, maxlen, DType(d.choice(["bool", d.dtype()])))


def reversed_rows(x, lengths, seq_axis):
    steps = torch.arange(x.shape[1])
    return x.gather(1, torch.where(steps < lengths[:, None], lengths[:, None] - 1 - steps, steps))


@record("compat.v1.reverse_sequence")
@record(
    "reverse_sequence",
    sample=lambda n: call(floats(n, n), ints(n, high=n), 1),
    torch=reversed_rows,
    fresh=True,
)
def reverse_sequence(d):
    shape = d.shape(2)
    time, batch, *_ = d.permutation(range(len(shape)))
    lengths = positions(d, grown(d, [shape[batch]]) if d.rarely() else [shape[batch]], shape[time] + 1)
    if d.rarely():
        time = d.choice([None, batch, len(shape)])
    return call(data(d, shape), lengths, time, None if batch == 0 and d.bool() else batch)


@record(
    "searchsorted",
    sample=lambda n: call(T(np.sort(floats(n, n).array)), floats(n, n, seed=1)),
    torch=torch.searchsorted,
    routes=True,
    large=256,
)
def searchsorted(d):
    outer, dtype = d.shape(0, 3, high=3), d.dtype(REAL)
    least = 0 if all(outer) else 1
    sequence = d.tensor([*outer, d.size(least, 6)], dtype, special=True)
    ordered = sequence.array if d.rarely() else np.sort(sequence.array)
    outer = d.choice([grown(d, outer), outer[::-1]]) if d.rarely() else outer
    values = d.tensor([*outer, d.size(least)], dtype, special=True)
    side = "middle" if d.rarely() else d.choice(["left", "right"])
    return call(T(ordered, dtype), values, side, DType(d.choice(INDEX)))


def inverted(x):
    return torch.empty_like(x).scatter_(0, x, torch.arange(len(x)))


@record(
    "math.invert_permutation",
    sample=lambda n: call(T(np.random.default_rng(0).permutation(n * n))),
    torch=inverted,
    routes=True,
    fresh=True,
    large=512,
)
def invert_permutation(d):
    order = d.permutation(range(d.int(0, 7)))
    if d.rarely():
        return call(d.tensor(d.choice([[], [1, 1], [1]]), d.dtype(ALL), 0, 0))
    return call(vector(d, order + [d.choice([0, -1, 9])] * d.rarely()))


Difference(
    "tf.reverse_sequence([[1, 2, 3]], [2], seq_axis=-1)",
    "InvalidArgumentError",
    "[[2, 1, 3]]",
    "Any negative axis wraps.",
)
Difference(
    "tf.sequence_mask(tf.constant([1], tf.uint8))",
    "InvalidArgumentError",
    "[[True]]",
    "`lengths` may have any real dtype, also without `maxlen`.",
)
Difference(
    "tf.shape(tf.searchsorted(tf.zeros([0, 1]), tf.zeros([0, 0])))",
    "InvalidArgumentError",
    "[0, 0]",
    "An empty batch may also have empty rows.",
)
Difference(
    "tf.sequence_mask([2**32], 2)",
    "[[False, False]]",
    "[[True, True]]",
    "An int64 is never cut to its low 32 bits, also in `roll` and `invert_permutation`.",
)
