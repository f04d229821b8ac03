"""Measuring and reshaping tensors."""

import torch

from tests.harness import ALL, INDEX, NUMERIC, Difference, DType, call, floats, record
from tests.records.arrays_draws import data, grown, signed, vector, vectors


def out_type(d):
    return d.choice([None, d.spell_dtype(d.choice(INDEX))])


@record("compat.v1.shape")
@record("shape", sample=lambda n: call(floats(n, n)), torch=lambda x: torch.tensor(x.shape), host=True)
def shape(d):
    return call(d.operand(), out_type=DType("int16") if d.rarely() else out_type(d))


@record("shape_n", sample=lambda n: call([floats(n, n), floats(n)]), host=True)
def shape_n(d):
    dtype = d.dtype()
    return call([d.tensor(dtype=dtype) for _ in range(d.int(1, 3))], DType(d.choice(INDEX)))


@record("compat.v1.size")
@record("size", sample=lambda n: call(floats(n, n)), torch=lambda x: torch.tensor(x.numel()), host=True)
def size(d):
    dtype = DType(d.choice(["float32", "int8"] if d.rarely() else INDEX))
    return call(d.operand(), out_type=d.choice([None, dtype]))


@record("rank", sample=lambda n: call(floats(n, n)), torch=lambda x: torch.tensor(x.dim()), host=True)
def rank(d):
    return call(d.operand())


def two_shapes(d):
    full = d.shape()
    first, second = d.broadcastable(full), d.broadcastable(full)
    return first, grown(d, second) if d.rarely() else second


@record(
    "broadcast_dynamic_shape",
    sample=lambda n: call([n, 1], [n]),
    torch=lambda a, b: torch.tensor(torch.broadcast_shapes(a, b)),
    host=True,
)
def broadcast_dynamic_shape(d):
    return call(*vectors(d, *two_shapes(d)))


def partial(d, sizes):
    return None if d.rarely() else [d.choice([size, size, None]) for size in sizes]


@record(
    "broadcast_static_shape",
    run=lambda tf, x, y: repr(tf.broadcast_static_shape(tf.TensorShape(x), tf.TensorShape(y))),
)
def broadcast_static_shape(d):
    return call(*[partial(d, each) for each in two_shapes(d)])


@record(
    "compat.dimension_value",
    run=lambda tf, size, wrap: tf.compat.dimension_value(tf.compat.v1.Dimension(size) if wrap else size),
)
def dimension_value(d):
    return call(d.choice([None, -1, 0, 3]), d.bool())


@record(
    "compat.dimension_at_index",
    run=lambda tf, sizes, index: repr(tf.compat.dimension_at_index(tf.TensorShape(sizes), index)),
)
def dimension_at_index(d):
    sizes = d.shape()
    return call(partial(d, sizes), d.axis(len(sizes)))


@record("ensure_shape", sample=lambda n: call(floats(n, n), [None, n]))
def ensure_shape(d):
    sizes = d.shape()
    return call(data(d, sizes), partial(d, grown(d, sizes) if d.rarely() else sizes))


@record("reshape", sample=lambda n: call(floats(n, 2, n), [n, -1]), torch=torch.reshape)
def reshape(d):
    sizes, target = d.shape(), []
    for size in d.permutation(sizes):
        if target and d.bool():
            target[-1] *= size
        else:
            target += d.choice([[size], [size], [1, size], [2, 2] if size == 4 else [size]])
    target = grown(d, target) if d.rarely() else target
    for value in [-1] * d.int(0, 1) + [d.choice([-1, -2, 0])] * d.rarely() if target else []:
        target[d.int(0, len(target) - 1)] = value
    return call(data(d, sizes), d.spell_ints(target) if target or d.bool() else vector(d, target))


@record("compat.v1.expand_dims")
@record("expand_dims", sample=lambda n: call(floats(n, n), 1), torch=torch.unsqueeze)
def expand_dims(d):
    sizes = d.shape()
    axis = d.axis(len(sizes) + 1)
    return call(data(d, sizes), d.spell_ints([axis] * d.int(1, 2)) if d.rarely() else d.spell_int(axis))


@record("compat.v1.squeeze")
@record("squeeze", sample=lambda n: call(floats(n, 1, n), 1), torch=torch.squeeze)
def squeeze(d):
    sizes = [d.choice([1, size]) for size in d.shape()]
    axes = signed(d, [i for i, size in enumerate(sizes) if size == 1 and d.bool()], len(sizes))
    axes += [d.axis(len(sizes))] * d.rarely()
    return call(data(d, sizes), d.choice([None, axes, tuple(axes), axes[0] if axes else None]))


@record("compat.v1.transpose")
@record("transpose", sample=lambda n: call(floats(2, n, n), [0, 2, 1]), torch=torch.permute)
def transpose(d):
    sizes = d.shape()
    perm = signed(d, d.permutation(range(len(sizes))), len(sizes))
    if d.rarely():
        perm = d.choice([perm[1:], [*perm, 0], [*perm[1:], d.axis(len(sizes))]])
    return call(data(d, sizes), d.choice([None, vector(d, perm), vector(d, perm)]), conjugate=d.bool())


@record("linalg.matrix_transpose", sample=lambda n: call(floats(2, n, n)), torch=lambda x: x.mT)
def matrix_transpose(d):
    return call(d.operand(d.shape(1), special=True), conjugate=d.bool())


@record("experimental.numpy.moveaxis", sample=lambda n: call(floats(2, n, n), 0, -1), torch=torch.movedim)
def moveaxis(d):
    sizes = d.shape(1)
    rank, count = len(sizes), d.int(1, len(sizes))
    source, destination = (signed(d, d.permutation(range(rank))[:count], rank) for _ in range(2))
    if d.rarely():
        source = d.choice([[*source[1:], rank], [*source, 0]])
    x = d.tensor(sizes, special=True)
    # TensorFlow hands back its very argument, unconverted, if no axis moves.
    if [axis % rank for axis in source] != [axis % rank for axis in destination]:
        x = d.choice([x, x.array, x.array.tolist() if x.array.size and x.dtype != "uint64" else x])
    return call(x, *[axes[0] if len(axes) == 1 and d.bool() else axes for axes in (source, destination)])


def itemsize(name):
    return getattr(torch, name).itemsize


@record(
    "bitcast",
    sample=lambda n: call(floats(n, n), DType("int32")),
    torch=lambda x, dtype: x.view(dtype),
    gradient=False,
)
def bitcast(d):
    old, new = (d.dtype(ALL if d.rarely() else NUMERIC) for _ in range(2))
    sizes = d.shape(max_rank=4)
    if itemsize(new) > itemsize(old) and not d.rarely():
        sizes.append(itemsize(new) // itemsize(old))
    return call(d.tensor(sizes, old), d.spell_dtype(new))


Difference(
    "tf.reshape([[1, 2]], -1)",
    "ValueError",
    "[1, 2]",
    "Where a vector of sizes, axes or offsets is expected, a scalar counts as a vector of one.",
)
Difference(
    "tf.slice(7, [], [])",
    "InvalidArgumentError",
    "7",
    "Where integers are expected, an empty list is integers. To TensorFlow it is often float32.",
)
Difference(
    "tf.slice([1, 2], tf.constant([0], tf.int64), tf.constant([1], tf.int16))",
    "InvalidArgumentError",
    "[1]",
    "Sizes, axes and offsets may have any integer dtype, each its own.",
)
Difference(
    "tf.squeeze([[1, 2]], tf.constant(0))", "TypeError", "[1, 2]", "An axis may be a tensor or a numpy array."
)
Difference(
    "tf.expand_dims([1, 2])",
    "TypeError",
    "[[1], [2]]",
    "`axis` defaults to the last, as in TensorFlow.NET. So it does in `compat.v1`.",
    signature=("expand_dims",),
)
Difference(
    "tf.broadcast_static_shape([2, 1], [3]).as_list()",
    "AttributeError",
    "[2, 3]",
    "A list or a `torch.Size` serves as a `TensorShape`, here and in `compat.dimension_at_index`.",
)
Difference("tf.size([1, 2], 'int64')", "AttributeError", "2", "`out_type` takes a dtype in any spelling.")
Difference(
    "tf.broadcast_dynamic_shape(np.array([2]), [1]).dtype == tf.int32",
    "False",
    "True",
    "It is int32 unless a tensor or a size needs int64. So is TensorFlow's, in any other mix of spellings.",
)
