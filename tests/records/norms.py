"""Norms, and clipping by them."""

import math

import torch

from tests.harness import FLOATING, INEXACT, Difference, call, floats, gradient_of, record

# TensorFlow adds up halves in half precision.
ULPS = 16


def norm_arguments(d, special=False, empty=True):
    rank = d.int(0, 4)
    shape, dtype = d.shape(rank, rank, 0 if empty else 1, 3), d.dtype(INEXACT)
    if rank >= 2 and d.bool():
        axis = [each - d.choice([0, rank]) for each in d.permutation(range(rank))[:2]]
        order = d.choice(["euclidean", "fro", 1, 2, math.inf])
        dtype = d.dtype(("float32", "float64", "complex64")) if order == 2 else dtype
    else:
        axis, order = d.choice([None, d.axis(rank)]), d.choice(["euclidean", 1, 2, 2.0, math.inf, 3, 1.5])
    if d.rarely():
        order, axis = d.choice([("fro", None), (0, None), (-1, None), (3, (0, 1)), (1, [0]), (2, (0, 0))])
    elif d.rarely() and order in (1, math.inf):
        dtype = d.choice(["int32", "int64", "uint8", "bool"])
    # At zero, TensorFlow's gradient of these orders is NaN.
    low = 0.25 if order in (3, 1.5) and not special else -2
    shape = [size or 1 for size in shape] if order in (3, 1.5) else shape
    return d.tensor(shape, dtype, low, 2, special and not dtype.startswith("complex")), order, axis


def distinct_spectrum(x, order, axis):
    """The largest singular value has a gradient only where it is simple and not zero."""
    if order == 2 and isinstance(axis, list):
        x.array += floats(*x.shape, low=-0.1, high=0.1).array
    return x, order, axis


@record("compat.v1.norm", ulps=ULPS)
@record("norm", sample=lambda n: call(floats(n, n)), torch=torch.linalg.vector_norm, ulps=ULPS)
def norm(d):
    return call(*distinct_spectrum(*norm_arguments(d)), d.choice([None, False, True]))


@record(
    "norm:special",
    sample=lambda n: call(floats(n, n), axis=1),
    torch=torch.linalg.vector_norm,
    ulps=ULPS,
    gradient=False,
)
def norm_of_special_values(d):
    return call(*norm_arguments(d, special=True))


@record("linalg.normalize", sample=lambda n: call(floats(n, n), axis=1), ulps=ULPS)
def normalize(d):
    x, order, axis = distinct_spectrum(*norm_arguments(d, empty=False))
    x.array[x.array == 0] = 1
    return call(x, order, axis)


def limit(d, dtype):
    # The gradient jumps where the norm meets the limit, and halves round both too coarsely to go near there.
    if dtype in FLOATING[2:]:
        return d.choice([0.3, 100, math.inf])
    value = d.choice([0.7, 1.3, 3.1, 100, math.inf])
    return (
        value
        if d.bool()
        else d.tensor([], d.choice([dtype, "float32"]) if dtype == "float64" else dtype, 0.6, 0.9)
    )


@record(
    "clip_by_norm",
    sample=lambda n: call(floats(n, n), 1.0),
    torch=lambda x, limit: x * (limit / x.norm()).clamp(max=1),
    ulps=ULPS,
)
def clip_by_norm(d):
    shape, dtype = d.shape(max_rank=4, high=3), d.dtype(FLOATING)
    axes = d.choice([None, d.permutation(range(len(shape)))[: d.int(0, len(shape))]])
    if d.rarely():
        wide = d.tensor(d.choice([shape, [5, *shape]]), dtype, 0.6, 0.9)
        return d.choice(
            [
                call(d.tensor(shape, dtype), wide, axes),
                call(d.tensor(shape, dtype, 1, 2), d.choice([0, -1.0])),
                call(d.tensor(shape, "int32"), 1),
                call(d.tensor(shape, dtype), 1.3, len(shape)),
            ]
        )
    return call(d.tensor(shape, dtype, -2, 2), limit(d, dtype), axes)


def tensor_list(d, dtype):
    """At a norm of zero TensorFlow's gradient is NaN, so the first tensor has none."""
    others = [d.choice([None, d.tensor(d.shape(max_rank=2), dtype, -2, 2)]) for _ in range(d.int(0, 3))]
    tensors = [d.tensor([2], dtype, 0.5, 2), *others]
    if d.rarely():
        return d.choice([[], [None], tensors[0], [*tensors, d.tensor([1], "int32")]])
    return d.choice([list, tuple])(tensors)


def list_sample(n):
    return [floats(n, n), floats(n), floats(n, n, seed=1)]


@record(
    "linalg.global_norm",
    sample=lambda n: call(list_sample(n)),
    torch=torch.nn.utils.get_total_norm,
    ulps=ULPS,
)
def global_norm(d):
    return call(tensor_list(d, d.dtype(FLOATING)))


@record("clip_by_global_norm", sample=lambda n: call(list_sample(n), 1.0), ulps=ULPS, large=512)
def clip_by_global_norm(d):
    dtype = d.dtype(FLOATING)
    use_norm = d.choice([None, None, d.tensor([], dtype, 1.5, 3)])
    tensors = tensor_list(d, dtype) if use_norm is None else [d.tensor(d.shape(max_rank=2), dtype)]
    return call(tensors, -1.0 if d.rarely() else limit(d, dtype), use_norm)


Difference(
    gradient_of("tf.norm(x, 3)", "[0.0]"),
    "[nan]",
    "[0.0]",
    "At zero every norm has the gradient 0, as the Euclidean one has in TensorFlow.",
)
Difference(
    "tf.norm([3.0, 4.0], axis=np.int64(0))",
    "ValueError",
    "5.0",
    "`norm` takes an axis in any spelling.",
)
Difference(
    "tf.clip_by_norm([[3.0, 4.0]], [[1.0]])",
    "InvalidArgumentError",
    "[[0.6, 0.8]]",
    "`clip_norm` may have any shape that broadcasts to that of `t`.",
)
