"""Joining, splitting and repeating tensors."""

import numpy as np
import torch

from tests.harness import ALL, COMPLEX, INDEX, NUMERIC, Difference, call, floats, record
from tests.records.arrays_draws import data, grown, vector

TILED = [name for name in ALL if name != "uint16"]


def parts(d, shapes):
    """Return operands of one dtype and the given shapes; rarely, with one of another shape or dtype."""
    dtype = d.dtype()
    tensors = [d.tensor(shape, dtype, special=True) for shape in shapes]
    if len(shapes) > 1 and d.rarely():
        tensors[-1] = d.tensor(grown(d, shapes[-1]), dtype) if d.bool() else d.tensor(shapes[-1])
        return tensors
    kept = d.int(0, len(tensors) - 1)
    return [x if index == kept or not x.array.size else d.spell(x) for index, x in enumerate(tensors)]


def three(n):
    return [floats(n, n, seed=seed) for seed in range(3)]


@record("concat", sample=lambda n: call(three(n), 1), torch=torch.cat, fresh=True)
def concat(d):
    shape = d.shape(0 if d.rarely() else 1)
    axis = d.axis(len(shape))
    shapes = [list(shape) for _ in range(d.int(1, 4))]
    for each in shapes if -len(shape) <= axis < len(shape) else []:
        each[axis] = d.size()
    values = d.tensor() if d.rarely() else d.choice([list, tuple])(parts(d, shapes))
    several = isinstance(values, (list, tuple)) and len(values) > 1
    return call(values, d.spell_int(axis, INDEX if several else ["int32"]))


@record("stack", sample=lambda n: call(three(n), 1), torch=torch.stack, fresh=True)
def stack(d):
    shape = d.shape(max_rank=4)
    values = parts(d, [shape] * d.int(1, 4))
    if d.rarely():
        values = d.choice([[], d.tensor(), [d.tensor(shape, "int32").array.tolist()] * 2])
    return call(values, d.axis(len(shape) + 1))


@record("unstack", sample=lambda n: call(floats(4, n, n)), torch=torch.unbind)
def unstack(d):
    shape = d.shape()
    axis = d.axis(len(shape))
    valid = -len(shape) <= axis < len(shape)
    return call(data(d, shape), shape[axis] + d.rarely() if valid and d.bool() else None, axis)


@record("split", sample=lambda n: call(floats(n, 2 * n), 2, 1), torch=torch.chunk)
def split(d):
    shape, count = d.shape(1), d.int(1, 4)
    axis = d.axis(len(shape))
    sizes = [d.size()] * count if (equal := d.bool()) else [d.size() for _ in range(count)]
    shape[axis % len(shape)] = sum(sizes) + d.rarely()
    if equal:
        spec = d.choice([0, -1]) if d.rarely() else d.choice([count, np.int32(count)])
    else:
        for value in [-1] * d.int(0, 1) + [d.choice([-1, -2])] * d.rarely() if count > 1 else []:
            sizes[d.int(0, count - 1)] = value
        spec = d.spell_ints(sizes)
    num = d.choice([None, count + (not equal and count > 1 and d.rarely())])
    return call(data(d, shape), spec, d.spell_int(axis, ["int32"]), num)


@record("tile", sample=lambda n: call(floats(n, n), [2, 2]), torch=torch.tile, fresh=True, large=512)
def tile(d):
    shape = d.shape(high=3)
    multiples = [d.size(high=2) for _ in shape]
    if d.rarely():
        multiples = d.choice([[*multiples, 1], [*multiples[1:], -1]])
    return call(data(d, shape, d.dtype(TILED)), vector(d, multiples))


@record("broadcast_to", sample=lambda n: call(floats(n), [n, n]), torch=torch.broadcast_to)
def broadcast_to(d):
    shape = d.shape(high=3)
    x = data(d, d.broadcastable(shape))
    if d.rarely():
        shape = d.choice([grown(d, shape), shape[1:], [*shape[1:], -1]])
    return call(x, vector(d, shape))


@record(
    "repeat:vector",
    sample=lambda n: call(floats(4, n * n // 4), [1, 0, 3, 2], 0),
    torch=lambda x, repeats, axis: x.repeat_interleave(torch.tensor(repeats), axis),
    fresh=True,
)
@record("repeat", sample=lambda n: call(floats(n, n), 2, 0), torch=torch.repeat_interleave, fresh=True)
def repeat(d):
    shape = d.shape(max_rank=4, high=3)
    axis = d.choice([None, d.axis(max(len(shape), 1))])
    size = int(np.prod(shape)) if axis is None or not shape else shape[axis % len(shape)]
    if d.bool() or not all(shape):
        count = -1 if d.rarely() else d.size(high=3)
        repeats = d.spell_int(count) if d.bool() else d.spell_ints([count])
    else:
        counts = d.tensor([size + 2 * d.rarely()], "int32", low=0, high=3)
        repeats = vector(d, counts.array.tolist())
    return call(data(d, shape, d.dtype(TILED)), repeats, axis)


@record(
    "meshgrid",
    sample=lambda n: call(floats(n), floats(n, seed=1)),
    torch=lambda *xs: [grid.contiguous() for grid in torch.meshgrid(*xs, indexing="xy")],
    fresh=True,
)
def meshgrid(d):
    dtype = d.dtype()
    vectors = [
        d.tensor(d.shape(0, 2, high=3), dtype, special=dtype not in COMPLEX) for _ in range(d.int(0, 3))
    ]
    if len(vectors) == 1 and d.bool():
        vectors = [d.spell(vectors[0])]
    elif d.rarely() and dtype != "bool":
        vectors.append(d.tensor([2], d.dtype(NUMERIC)))
    return call(*vectors, indexing="ji" if d.rarely() else d.choice(["xy", "ij"]))


Difference(
    "tf.split([1, 2, 3, 4], tf.constant(2))",
    "ValueError",
    "[[1, 2], [3, 4]]",
    "The number of parts may be a tensor.",
)
Difference(
    "tf.split([1, 2], [-1])",
    "InvalidArgumentError",
    "[[1, 2]]",
    "A single size may be -1, like one of several.",
)
Difference(
    "tf.split([1, 2], 2, num=3)",
    "[[1], [2]]",
    "InvalidArgumentError",
    "`num` is always checked. TensorFlow ignores it beside a number of parts, and when it is 0 in `unstack`.",
)
Difference(
    "tf.meshgrid([1, 2], [3], sparse=True, copy=False)",
    "TypeError",
    "[[[1, 2]], [[3]]]",
    "numpy's `sparse` and `copy` are taken, as in TensorFlow.NET.",
    signature=("meshgrid",),
)
Difference(
    "tf.math.imag(tf.meshgrid([complex(np.inf, 0)])[0])",
    "[nan]",
    "[0.0]",
    "Values are copied. TensorFlow multiplies them by ones, which spoils a complex infinity.",
)
Difference(
    "tf.meshgrid([True], [1])",
    "[[[True]], [[True]]]",
    "InvalidArgumentError",
    "All vectors share a dtype. TensorFlow demands that too, except beside a bool, which may cast the rest.",
)
Difference(
    "tf.tile(tf.constant([1], tf.uint16), [2])",
    "UnimplementedError",
    "[1, 1]",
    "Ops that only move elements take every dtype: also `repeat`, `tensor_diag` and `tensor_diag_part`.",
)
Difference(
    "tf.repeat([1, 2], [-1, 2])",
    "[2, 2]",
    "InvalidArgumentError",
    "A negative count always raises. TensorFlow raises or takes it for 0, depending on the axis.",
)
Difference(
    "tf.shape(tf.repeat(tf.zeros([0, 2]), [1, 2], 1))",
    "ValueError",
    "[0, 3]",
    "An empty tensor takes a count for each slice, like any other.",
)
