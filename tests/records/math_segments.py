"""Segment reductions, and counting into bins."""

from functools import partial

import numpy as np
import torch

from tests.harness import FLOATING, INDEX, NUMERIC, REAL, Difference, DType, T, call, floats, ints, record
from tests.records.math_unary import draw_dtype, values, where

SIZED_BY_DATA = {"vmap meta": "the output size depends on data"}


def sorted_segments(d, dtypes, special=True):
    shape = [d.size(high=6), *d.shape(max_rank=3, high=3)]
    ids = d.tensor(
        [shape[0] + d.rarely()],
        d.choice(["float32", "int16"]) if d.rarely() else d.choice(INDEX),
        -d.rarely(),
        4,
    )
    ids = ids if d.rarely() else T(np.sort(ids.array))
    return call(
        d.spell(values(d, shape, draw_dtype(d, dtypes, ("bool", "float32")), -2, 2, special)),
        d.spell(ids) if ids.array.size else ids,
    )


def unsorted_segments(d, dtypes, special=True):
    outer, count = d.shape(max_rank=2, high=3), d.size()
    data = values(
        d, outer + d.shape(max_rank=3, high=3), draw_dtype(d, dtypes, ("bool", "float32")), -2, 2, special
    )
    dtype = d.choice(["float32", "uint8"]) if d.rarely() else d.choice(INDEX)
    ids = d.tensor(
        d.shape(max_rank=2) if d.rarely() else outer, dtype, -d.int(count == 0, 2), count - 1 + d.rarely()
    )
    if not data.array.size:
        ids = where(ids, ids.array >= count, -1)
    return call(
        d.spell(data), d.spell(ids) if ids.array.size else ids, d.spell_int(-1 if d.rarely() else count)
    )


def sorted_sample(n):
    return call(floats(n, n), T(np.sort(ints(n, high=n // 4 + 1, dtype="int64").array)))


def unsorted_sample(n):
    return call(floats(n, n), ints(n, high=n // 4 + 1, dtype="int64"), n // 4 + 1)


def scattered(reduce, start, data, ids, count=None):
    out = data.new_full((int(ids[-1]) + 1 if count is None else count, data.shape[1]), start)
    if reduce == "sum":
        return out.index_add_(0, ids, data)
    return out.scatter_reduce_(0, ids[:, None].expand_as(data), data, reduce, include_self=False)


LARGEST = torch.finfo(torch.float32).max

for name, reduce, dtypes, ulps, start, unsorted_start in [
    ("sum", "sum", NUMERIC, 8, 0, 0),
    ("prod", "prod", REAL, 8, 1, 1),
    ("mean", "mean", NUMERIC, 4, 0, 0),
    ("max", "amax", REAL, 0, 0, -LARGEST),
    ("min", "amin", REAL, 0, 0, LARGEST),
]:
    special = name == "sum"
    if not special:
        # The mean of extreme integers wraps in TensorFlow.
        edges = {"dtypes": FLOATING if name == "mean" else NUMERIC}
        fields = {"ulps": ulps, "gradient": name != "prod"}
        record(f"math.segment_{name}:edges", **fields)(partial(sorted_segments, **edges))
        record(f"math.unsorted_segment_{name}:edges", **fields)(partial(unsorted_segments, **edges))
    record(
        f"math.segment_{name}",
        sample=sorted_sample,
        torch=partial(scattered, reduce, start),
        ulps=ulps,
        exempt=SIZED_BY_DATA,
        routes=True,
    )(partial(sorted_segments, dtypes=dtypes, special=special))
    record(
        f"math.unsorted_segment_{name}",
        sample=unsorted_sample,
        torch=partial(scattered, reduce, unsorted_start),
        ulps=ulps,
        routes=True,
    )(partial(unsorted_segments, dtypes=dtypes, special=special))
record("math.unsorted_segment_sqrt_n", sample=unsorted_sample, ulps=8)(
    partial(unsorted_segments, dtypes=FLOATING)
)


def bincount(d, old=False):
    arr = d.tensor(d.shape(max_rank=3), draw_dtype(d, INDEX), -d.rarely(), 6)
    options = {"dtype": DType(draw_dtype(d, INDEX + FLOATING[:2]))}
    if d.bool():
        options["weights"] = d.tensor(
            d.shape() if d.rarely() else arr.shape, draw_dtype(d, FLOATING[:2] + INDEX)
        )
    for limit in ["minlength", "maxlength"]:
        options[limit] = d.choice(
            [None, None, d.spell_int(d.int(0, 8), [arr.dtype if arr.dtype == "int64" else "int32"])]
        )
    if not old:
        options.update(axis=1 if d.rarely() else d.choice([None, 0, -1]), binary_output=d.int(0, 3) == 1)
    return call(arr, **options)


record("compat.v1.math.bincount", ulps=8)(partial(bincount, old=True))
record(
    "math.bincount",
    sample=lambda n: call(ints(n * n, high=n)),
    torch=lambda x: torch.bincount(x).int(),
    ulps=8,
    routes=True,
    exempt=SIZED_BY_DATA,
)(bincount)
record(
    "math.bincount:fixed",
    sample=lambda n: call(ints(n, n, high=n), minlength=n, maxlength=n, axis=-1),
    ulps=8,
)(bincount)


@record("compat.v1.confusion_matrix", ulps=8)
@record(
    "math.confusion_matrix",
    sample=lambda n: call(ints(n * n, high=10), ints(n * n, high=10, seed=1), 10),
    torch=lambda labels, guesses, k: torch.bincount(labels * k + guesses, minlength=k * k).view(k, k).int(),
    ulps=8,
)
def confusion_matrix(d):
    size, dtype = d.size(high=8), d.dtype(INDEX + REAL)
    shapes = d.choice(
        [([size], [size])] * 6 + [([size, 1], [size]), ([size], [size, 1]), ([size], [size + 1])]
    )
    labels, predictions = (d.tensor(shape, dtype, -d.rarely(), 4) for shape in shapes)
    options = {
        "num_classes": d.choice([None, d.spell_int(d.int(5, 6))]),
        "dtype": DType(d.dtype(INDEX + REAL)),
    }
    if d.rarely():
        options["num_classes"] = 3
    elif d.bool() and min(labels.array.min(initial=0), predictions.array.min(initial=0)) >= 0:
        options["weights"] = d.tensor([size + (shapes[1] == [size] and d.rarely())], d.dtype(REAL), 0, 4)
    return call(d.spell(labels), d.spell(predictions), **options)


@record(
    "histogram_fixed_width",
    sample=lambda n: call(floats(n, n), [-1.0, 1.0], 16),
    torch=lambda x, ends, bins: torch.histc(x.clamp(*ends), bins, *ends).int(),
    routes=True,
)
def histogram_fixed_width(d):
    x = d.tensor(dtype=draw_dtype(d, FLOATING[:2] + INDEX), special=d.rarely())
    ends = d.tensor([3 if d.rarely() else 2], x.dtype)
    ends = ends if d.rarely() else T(np.sort(ends.array), x.dtype)
    return call(x, d.spell(ends), d.spell_int(d.int(0, 12), ["int32"]), DType(draw_dtype(d, INDEX)))


Difference(
    "tf.math.segment_mean(tf.constant([127, 127], tf.int8), [0, 0])",
    "[-1]",
    "[127]",
    "The sum does not wrap before it is divided, as in `reduce_mean`. So also in `unsorted_segment_mean`.",
)
Difference(
    "tf.math.unsorted_segment_max([1], np.int16([0]), 1)",
    "InvalidArgumentError",
    "[1]",
    "Every unsorted segment op takes int16 ids, as `unsorted_segment_sum` does.",
)
Difference(
    "tf.math.unsorted_segment_max(tf.zeros([1, 0]), [1], 1)",
    "[[]]",
    "InvalidArgumentError",
    "An id that is too large always raises. TensorFlow skips its check if the rows are empty.",
)
Difference(
    "tf.math.confusion_matrix([[0, 1]], [[0, 1]])",
    "[[0, 2], [0, 0]]",
    "InvalidArgumentError",
    "Labels must be a vector. TensorFlow misreads a matrix of two columns as pairs.",
)
