"""Gathering, scattering and partitioning."""

import numpy as np
import torch
import torch.nn.functional as F

from tests.harness import ALL, FLOATING, INDEX, REAL, Difference, T, call, floats, ints, record
from tests.records.arrays_draws import data, grown, positions, vector

DATA_DEPENDENT = {"vmap meta": "the result's size depends on the indices' values"}


@record("compat.v1.gather")
@record(
    "gather:batched",
    sample=lambda n: call(floats(n, n), ints(n, n, high=n, dtype="int64"), batch_dims=1),
    torch=lambda x, indices, batch_dims: x.gather(1, indices),
    fresh=True,
)
@record(
    "gather",
    sample=lambda n: call(floats(n, n), ints(n, high=n)),
    torch=lambda x, indices: x.index_select(0, indices),
    fresh=True,
)
def gather(d):
    shape = d.shape(0 if d.rarely() else 1, high=3)
    along = d.int(0, max(len(shape) - 1, 0))
    batch = d.choice([0, d.int(0, along)])
    index_shape = shape[:batch] + d.shape(0, 2, high=3)
    if batch and d.rarely():
        index_shape = d.choice([grown(d, index_shape), index_shape[: batch - 1]])
    indices = positions(d, index_shape, shape[along] if shape else 1, (*INDEX, *INDEX, "int16"))
    if d.rarely():
        indices = d.tensor(index_shape, d.choice(["float32", "uint8", "bool"]), 0, 0)
    axis = d.choice([len(shape), -len(shape) - 1]) if d.rarely() else along - len(shape) * d.int(0, 1)
    if 0 < batch < len(index_shape) and d.bool():
        return call(data(d, shape), indices, axis=d.spell_int(axis), batch_dims=batch - len(index_shape))
    axis = None if along == batch and d.bool() else d.spell_int(axis)
    return call(data(d, shape), indices, axis=axis, batch_dims=batch)


def coordinates(n, count, depth):
    return ints(count, depth, high=n, dtype="int64")


@record("compat.v1.gather_nd")
@record(
    "gather_nd",
    sample=lambda n: call(floats(n, n), coordinates(n, n * n // 4, 2)),
    torch=lambda x, indices: x[indices.unbind(1)],
    fresh=True,
)
def gather_nd(d):
    shape = d.shape(1, low=1, high=3)
    batch = d.choice([0, d.int(0, len(shape) - 1)])
    depth = d.int(0, len(shape) - batch) + d.rarely()
    limits = [*shape, 1][batch : batch + depth]
    indices = positions(d, shape[:batch] + d.shape(0, 2, high=3) + [depth], limits)
    policy = d.choice(["", None, "DEFAULT", "ERROR", "IGNORE"])
    batch = d.choice([-1, len(shape)]) if d.rarely() else batch
    return call(data(d, shape), indices, batch_dims=batch, bad_indices_policy=policy)


def scatter_arguments(d, dtypes, special):
    shape, dtype = d.shape(1, low=1, high=3), d.dtype(dtypes)
    depth, outer = d.int(1, len(shape)), d.shape(1, 2, high=3)
    indices = positions(d, [*outer, depth], shape[:depth])
    update_shape = outer + shape[depth:]
    update_shape = grown(d, update_shape) if all(outer) and d.rarely() else update_shape
    return shape, indices, d.tensor(update_shape, dtype, special=special)


def policy(d):
    return {"bad_indices_policy": d.choice(["", None, "ERROR", "IGNORE"])}


def rows(n):
    return T(np.random.default_rng(0).permutation(n)[: n // 2, None]), floats(n // 2, n, seed=1)


@record(
    "scatter_nd",
    sample=lambda n: call(*rows(n), [n, n]),
    torch=lambda indices, updates, shape: updates.new_zeros(shape).index_add_(0, indices[:, 0], updates),
    fresh=True,
    ulps=16,
)
def scatter_nd(d):
    shape, indices, updates = scatter_arguments(d, ALL, True)
    dtype = [getattr(indices, "array", np.asarray(0, "int32")).dtype.name]
    indices = indices if isinstance(indices, T) else T(np.array(plain(indices), dtype[0]))
    return call(indices, updates, vector(d, shape, dtype), **policy(d))


def plain(value):
    if isinstance(value, list):
        return [plain(item) for item in value]
    return value.array if isinstance(value, T) else value


def into_tensor(torch_call, **fields):
    return {
        "sample": lambda n: call(floats(n, n), *rows(n)),
        "torch": lambda x, indices, updates: torch_call(x, indices[:, 0], updates),
        "fresh": True,
        **fields,
    }


def reduced(kind):
    return lambda x, index, updates: x.scatter_reduce(0, index[:, None].expand_as(updates), updates, kind)


def tensor_scatter(d, dtypes, special, **options):
    shape, indices, updates = scatter_arguments(d, dtypes, special)
    x = d.tensor(shape, updates.dtype, special=special)
    if d.rarely():
        return call(x, indices, d.tensor(updates.shape, d.dtype(dtypes)), **options)
    return call(x, indices, d.spell(updates) if updates.array.size else updates, **options)


@record("tensor_scatter_nd_update", **into_tensor(lambda x, index, updates: x.index_put((index,), updates)))
def tensor_scatter_nd_update(d):
    return tensor_scatter(d, ALL, True)


# Up to nine updates meet in one element. torch adds half types in float32, and TensorFlow rounds each step.
@record("tensor_scatter_nd_sub", **into_tensor(lambda x, i, u: x.index_add(0, i, u, alpha=-1), ulps=16))
@record("tensor_scatter_nd_add", **into_tensor(lambda x, i, u: x.index_add(0, i, u), ulps=16))
def tensor_scatter_nd_add(d):
    return tensor_scatter(d, ALL, True, **policy(d))


@record("tensor_scatter_nd_min", **into_tensor(reduced("amin")))
@record("tensor_scatter_nd_max", **into_tensor(reduced("amax")))
def tensor_scatter_nd_max(d):
    integers = d.bool()
    return tensor_scatter(d, [name for name in REAL if (name in FLOATING) != integers], integers, **policy(d))


@record(
    "dynamic_partition",
    sample=lambda n: call(floats(n * n // 4, 4), ints(n * n // 4, high=3), 3),
    torch=lambda x, labels, count: [x[labels == label] for label in range(count)],
    fresh=True,
    exempt=DATA_DEPENDENT,
)
def dynamic_partition(d):
    shape, count = d.shape(high=3), d.int(1, 4)
    outer = shape[: d.int(0, len(shape))]
    labels = positions(d, grown(d, outer) if d.rarely() else outer, count, ["int32"])
    return call(data(d, shape), labels, 0 if d.rarely() else count)


def stitch_sample(n):
    order = np.random.default_rng(0).permutation(n).astype("int32")
    return call([T(order[: n // 2]), T(order[n // 2 :])], [floats(n // 2, n), floats(n - n // 2, n, seed=1)])


def stitched(indices, data):
    index, rows = torch.cat(indices), torch.cat(data)
    return rows.new_zeros(int(index.max()) + 1, rows.shape[1]).index_put_((index,), rows)


@record("dynamic_stitch", sample=stitch_sample, torch=stitched, fresh=True, exempt=DATA_DEPENDENT)
def dynamic_stitch(d):
    row, dtype = d.shape(0, 2, high=3), d.dtype()
    outers = [d.shape(0, 2, high=3) for _ in range(d.int(1, 3))]
    indices = [positions(d, outer, 6, ["int32"]) for outer in outers]
    shapes = [outer + row for outer in outers]
    if d.rarely():
        shapes = d.choice([[*shapes, row], [grown(d, shapes[0]), *shapes[1:]]])
    return call(indices, [d.tensor(shape, dtype, special=True) for shape in shapes])


@record("compat.v1.nn.embedding_lookup", ulps=8)
@record(
    "nn.embedding_lookup",
    sample=lambda n: call(floats(n, n), ints(4, n // 4, high=n)),
    torch=lambda table, ids: F.embedding(ids, table),
    fresh=True,
    ulps=8,
)
def embedding_lookup(d):
    max_norm = d.choice([None, None, 0.5, 3.0])
    dtype, row = d.dtype(ALL if max_norm is None else FLOATING), d.shape(0, 2, low=1, high=3)
    count, total = d.int(1, 3), d.int(3, 8)
    shards = [d.tensor([total // count + (m < total % count), *row], dtype) for m in range(count)]
    ids = positions(d, d.shape(0, 3, high=3), total)
    return call(shards[0] if count == 1 and d.bool() else shards, ids, max_norm=max_norm)


Difference(
    "tf.gather([[1, 2], [3, 4]], [[1], [0]], axis=0, batch_dims=1)",
    "[[[3, 4]], [[1, 2]]]",
    "InvalidArgumentError",
    "`batch_dims` must not exceed `axis`. With `axis=0` TensorFlow drops it without a word.",
)
Difference(
    "tf.gather_nd(tf.zeros([2, 0]), [[1]])",
    "InvalidArgumentError",
    "[[]]",
    "`gather_nd` and the scatters take empty slices, and the scatters take coordinates of length 0.",
)
Difference(
    "tf.tensor_scatter_nd_max([1.0], [[0]], [np.nan])",
    "[1.0]",
    "[nan]",
    "NaN propagates, also in `min`. TensorFlow keeps one in `tensor` but loses one among the updates.",
)
Difference(
    "tf.dynamic_stitch([tf.constant([0], tf.int64)], [[5]])",
    "ValueError",
    "[5]",
    "Indices may be int16, int32 or int64 in every op. int64 is what torch's ops give.",
)
