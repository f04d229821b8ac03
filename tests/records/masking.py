"""`boolean_mask`, `where` and `unique`: the ops that pick elements by value."""

import numpy as np
import torch

from tests.harness import ALL, COMPLEX, REAL, Difference, T, bools, call, floats, ints, record

SIZED_BY_DATA = {"meta": "the output size depends on data", "vmap": "a batched mask has no one size"}


@record("compat.v1.boolean_mask", routes=True)
@record(
    "boolean_mask",
    sample=lambda n: call(floats(n, n), bools(n, n)),
    torch=lambda x, mask: x[mask],
    fresh=True,
    routes=True,
    exempt=SIZED_BY_DATA,
)
def boolean_mask(d):
    x = d.tensor(d.shape(min_rank=1), special=True)
    axis = d.int(0, len(x.shape) - 1)
    shape = list(x.shape[axis : d.int(axis + 1, len(x.shape))])
    if d.rarely():
        shape = d.choice([[], [*shape[:-1], shape[-1] + 1], [*x.shape, 1]])
    mask = d.tensor(shape, d.choice(["bool", "bool", "bool", "int32", "float32", "uint8"]), -1, 1)
    return call(d.spell(x), d.spell(mask), axis=d.spell_int(axis, ["int32"]) if axis or d.bool() else None)


def coordinates(d):
    dtype = d.dtype([name for name in ("bool", *ALL) if name not in ("float16", "bfloat16")])
    condition = d.tensor(None, dtype, -1, 1, special=True)
    return call(condition if dtype in COMPLEX else d.spell(condition))


def sides(d, x_shape, y_shape):
    dtype = d.dtype()
    x, y = d.tensor(x_shape, dtype, special=True), d.tensor(y_shape, dtype, special=True)
    if d.rarely():
        return d.choice([(x, None), (None, y), (x, d.tensor(y_shape)), (1, 0.5)])
    return (d.spell(x), y) if d.bool() else (x, d.spell(y))


@record("where:coordinates", sample=lambda n: call(bools(n, n)), torch=torch.nonzero, exempt=SIZED_BY_DATA)
def where_coordinates(d):
    return coordinates(d)


@record(
    "where",
    sample=lambda n: call(bools(n, n), floats(n, n), floats(n, n, seed=1)),
    torch=torch.where,
    fresh=True,
    routes=True,
)
def where(d):
    shape = d.shape()
    if d.rarely():
        return call(d.choice([d.tensor(shape, "int32"), d.tensor([5], "bool")]), *[d.tensor(shape)] * 2)
    condition = d.operand(d.broadcastable(shape), "bool")
    return call(condition, *sides(d, d.broadcastable(shape), d.broadcastable(shape)))


@record(
    "compat.v1.where",
    sample=lambda n: call(bools(n), floats(n, n), floats(n, n, seed=1)),
    torch=lambda rows, x, y: torch.where(rows[:, None], x, y),
    fresh=True,
    routes=True,
)
def where_v1(d):
    shape = d.shape()
    if d.rarely():
        return d.choice(
            [coordinates(d), call(d.tensor(None, "bool"), d.tensor(shape, "float32"), floats(2, 2))]
        )
    return call(d.operand(d.choice([shape, shape[:1], []]), "bool"), *sides(d, shape, shape))


def sorted_unique(x, **options):
    return torch.unique(x, return_inverse=True, **options)


@record(
    "unique",
    sample=lambda n: call(ints(n * n, high=n)),
    torch=sorted_unique,
    routes=True,
    exempt=SIZED_BY_DATA,
)
@record(
    "unique_with_counts",
    sample=lambda n: call(ints(n * n, high=n)),
    torch=lambda x: sorted_unique(x, return_counts=True),
    routes=True,
    exempt=SIZED_BY_DATA,
)
def unique(d):
    x = d.tensor(d.shape() if d.rarely() else [d.size(high=40)], d.dtype((*REAL, "bool")), special=True)
    if x.dtype in ("float16", "bfloat16"):
        x = T(np.where(x.array == 0, 0, x.array), x.dtype)
    return call(d.spell(x), d.spell_dtype("float32" if d.rarely() else d.choice(["int32", "int64"])))


Difference(
    "tf.boolean_mask([[1, 2]], [False, True], axis=-1)", "ValueError", "[[2]]", "Any negative axis wraps."
)
Difference(
    "tf.where(tf.constant([0, 1], tf.float16))",
    "UnimplementedError",
    "[[1]]",
    "Where TensorFlow only lacks a kernel for a dtype or a high rank, torchtf may compute the result.",
)
Difference(
    "tf.unique(tf.constant([0.0, -0.0], tf.float16)).idx",
    "[0, 1]",
    "[0, 0]",
    "0 equals -0 in the half types, as it does in float32.",
)
Difference(
    "tf.where([tf.constant(1j)])",
    "[]",
    "[[0]]",
    "An imaginary number is true in a list of tensors too, as it is in one tensor.",
)
