"""Diagonals, bands and blocks."""

import numpy as np
import torch

from tests.harness import INDEX, INEXACT, Difference, T, call, floats, record
from tests.records.arrays_draws import data, grown, vector


def band(d, rows, columns):
    """Return the options that name a band of such a matrix, and the last axes of its store."""
    low = d.int(1 - max(rows, 1), max(columns, 1) - 1)
    high = d.choice([low, d.int(low, max(columns, 1) - 1), max(columns, 1) - 1])
    longest = min(rows + min(high, 0), columns - max(low, 0))
    k = d.spell_int(low, ["int32"]) if low == high and d.bool() else d.spell_ints([low, high], ["int32"])
    align = d.choice(["RIGHT_LEFT", "LEFT_RIGHT", "LEFT_LEFT", "RIGHT_RIGHT", None])
    if d.rarely():
        k, align = d.choice([((1, 0), align), ((0, 0, 0), align), (columns + 1, align), (k, "LEFT")])
    return {"k": k, "align": align}, [longest] if low == high else [high - low + 1, longest]


def matrices(d):
    return d.shape(0, 3, high=2) + d.shape(2, 2, high=6)


def padding(d, dtype):
    return {"padding_value": d.tensor([2] * d.rarely(), dtype, special=True)} if d.bool() else {}


@record("linalg.diag:wide", sample=lambda n: call(floats(7, n), k=(-3, 3)), fresh=True)
@record("linalg.diag:band", sample=lambda n: call(floats(3, n), k=(-1, 1)), fresh=True)
@record("linalg.diag", sample=lambda n: call(floats(n)), torch=torch.diag_embed, fresh=True)
def diag(d):
    rows, columns, dtype = d.size(high=6), d.size(high=6), d.dtype()
    options, stored = band(d, rows, columns)
    for name, size in [("num_rows", rows), ("num_cols", columns)]:
        if d.bool():
            options[name] = d.spell_int(size + d.choice([-2, 1]) * d.rarely(), ["int32"])
    shape = d.shape(0, 3, high=2) + (grown(d, stored) if d.rarely() else stored)
    return call(d.tensor(shape, dtype, special=True), **options, **padding(d, dtype))


@record("linalg.set_diag:band", sample=lambda n: call(floats(n, n), floats(3, n), k=(-1, 1)), fresh=True)
@record(
    "linalg.set_diag",
    sample=lambda n: call(floats(n, n), floats(n)),
    torch=torch.diagonal_scatter,
    fresh=True,
)
def set_diag(d):
    *batch, rows, columns = shape = matrices(d)
    options, stored = band(d, rows, columns)
    x = d.tensor(shape, special=True)
    return call(x, data(d, grown(d, batch + stored) if d.rarely() else batch + stored, x.dtype), **options)


@record("linalg.diag_part:band", sample=lambda n: call(floats(n, n), k=(-1, 1)))
@record("linalg.diag_part", sample=lambda n: call(floats(n, n)), torch=torch.diagonal)
def diag_part(d):
    shape = matrices(d)
    options, _ = band(d, *shape[-2:])
    x = d.tensor(shape[:1] if d.rarely() else shape, special=True)
    return call(x, **options, **padding(d, x.dtype))


@record(
    "linalg.band_part", sample=lambda n: call(floats(n, n), -1, 0), torch=lambda x, *_: x.tril(), fresh=True
)
def band_part(d):
    shape, dtype = d.shape(2), [d.choice(["int32", "int64"])]
    counts = [d.int(-2, size + d.rarely()) for size in shape[-2:]]
    counts = [T(np.array(count, dtype[0])) for count in counts] if d.bool() else counts
    return call(data(d, shape[:1] if d.rarely() else shape), *counts)


@record("linalg.tensor_diag", sample=lambda n: call(floats(n)), torch=torch.diag, fresh=True)
def tensor_diag(d):
    return call(d.tensor(d.shape(0, 3, high=3), d.dtype(INEXACT + INDEX), special=True))


@record("linalg.tensor_diag_part", sample=lambda n: call(floats(n, n)), torch=torch.diagonal)
def tensor_diag_part(d):
    shape = d.shape(0, 3, high=3) * 2
    return call(data(d, grown(d, shape) if d.rarely() else shape, d.dtype(INEXACT + INDEX)))


@record("eye", sample=lambda n: call(n), torch=torch.eye, fresh=True)
def eye(d):
    rows, columns = (d.spell_int(-1 if d.rarely() else d.size(), ["int32"]) for _ in range(2))
    batch = d.choice([None, vector(d, d.shape(0, 3, high=3), ["int32"])])
    return call(rows, d.choice([None, columns]), batch, d.spell_dtype(d.dtype()))


def margins(d, pairs):
    if pairs and d.rarely():
        pairs = d.choice(
            [[[-1, 1], *pairs[1:]], [[pairs[0][0] + 1, pairs[0][1]], *pairs[1:]], [*pairs, [0, 0]]]
        )
    return d.spell_ints(pairs) if pairs else np.zeros((0, 2), "int32")


def cut(d, blocks):
    """Return the number of blocks along each axis, and margins that fit in them."""
    coarse = [d.size(high=3) for _ in blocks]
    befores = [d.int(0, min(2, n * block)) for n, block in zip(coarse, blocks, strict=True)]
    pairs = [
        [a, d.int(0, min(2, n * block - a))] for a, n, block in zip(befores, coarse, blocks, strict=True)
    ]
    return coarse, pairs


def spatial(d, blocks, rest):
    coarse, pairs = cut(d, blocks)
    sizes = [n * block - sum(pair) for n, block, pair in zip(coarse, blocks, pairs, strict=True)]
    return data(d, [d.size(high=2), *sizes, *rest]), margins(d, pairs)


def batched(d, blocks, rest):
    coarse, pairs = cut(d, blocks)
    return data(d, [d.size(high=2) * int(np.prod(blocks)) + d.rarely(), *coarse, *rest]), margins(d, pairs)


def any_blocks(d, layout):
    blocks = [d.int(1, 3) for _ in range(d.int(0, 3))]
    x, pairs = layout(d, blocks, d.shape(0, 1, high=2))
    return call(x, vector(d, [0, *blocks[1:]] if blocks and d.rarely() else blocks), pairs)


def square_blocks(d, layout):
    block = d.int(1 if d.rarely() else 2, 3)
    return call(*layout(d, [block] * 2, [2, 2] if d.rarely() else [d.size(high=2)]), block)


def to_batch(x, *_):
    batch, height, width, depth = x.shape
    blocks = x.view(batch, height // 2, 2, width // 2, 2, depth).permute(2, 4, 0, 1, 3, 5)
    return blocks.reshape(4 * batch, height // 2, width // 2, depth)


def to_space(x, *_):
    batch, height, width, depth = x.shape
    blocks = x.view(2, 2, batch // 4, height, width, depth).permute(2, 3, 0, 4, 1, 5)
    return blocks.reshape(batch // 4, 2 * height, 2 * width, depth)


NONE = [[0, 0], [0, 0]]


@record("space_to_batch")
@record(
    "space_to_batch_nd",
    sample=lambda n: call(floats(2, 2 * n, 2 * n, 8), [2, 2], NONE),
    torch=to_batch,
    large=128,
)
def space_to_batch(d):
    return any_blocks(d, spatial)


@record("batch_to_space")
@record(
    "compat.v1.batch_to_space_nd",
    sample=lambda n: call(floats(8, n, n, 8), [2, 2], NONE),
    torch=to_space,
    large=128,
)
def batch_to_space(d):
    return any_blocks(d, batched)


@record("compat.v1.space_to_batch")
def space_to_batch_v1(d):
    return square_blocks(d, spatial)


@record("compat.v1.batch_to_space")
def batch_to_space_v1(d):
    return square_blocks(d, batched)


def image_call(d, block, shape):
    x = data(d, grown(d, shape) if d.rarely() else shape)
    block, data_format = d.choice([(1, "NHWC"), (block, "HWC")]) if d.rarely() else (block, "NHWC")
    data_format = None if d.rarely() else data_format
    return call(x, block, data_format=data_format)


def to_depth(x, b):
    batch, height, width, depth = x.shape
    return x.view(batch, height // b, b, width // b, b, depth).transpose(2, 3).flatten(3)


def from_depth(x, b):
    batch, height, width, _ = x.shape
    return x.view(batch, height, width, b, b, -1).transpose(2, 3).reshape(batch, height * b, width * b, -1)


def channels_first(name):
    """TensorFlow has NCHW only on a GPU, so it gets the same image as NHWC."""

    def run(tf, x, block, data_format):
        op = getattr(tf.nn, name)
        if tf.__name__ == "tensorflow" or data_format != "NHWC" or len(tf.shape(x)) != 4:
            return op(x, block, data_format)
        return op(tf.transpose(x, [0, 3, 1, 2]).contiguous(), block, "NCHW").permute(0, 2, 3, 1)

    return run


@record("nn.space_to_depth:NCHW", run=channels_first("space_to_depth"))
@record("compat.v1.space_to_depth")
@record("nn.space_to_depth", sample=lambda n: call(floats(2, 2 * n, 2 * n, 8), 2), torch=to_depth, large=128)
def space_to_depth(d):
    block, (batch, height, width, depth) = d.int(2, 3), d.shape(4, 4, high=3)
    return image_call(d, block, [batch, height * block, width * block, depth])


@record("nn.depth_to_space:NCHW", run=channels_first("depth_to_space"))
@record("compat.v1.depth_to_space")
@record("nn.depth_to_space", sample=lambda n: call(floats(2, n, n, 32), 2), torch=from_depth, large=128)
def depth_to_space(d):
    block, (batch, height, width, depth) = d.int(2, 3), d.shape(4, 4, high=3)
    return image_call(d, block, [batch, height, width, depth * block * block])


Difference(
    "tf.space_to_batch([[[1, 2], [3, 4]]], 2, [[0, 0], [0, 0]])",
    "InvalidArgumentError",
    "[[[1]], [[2]], [[3]], [[4]]]",
    "An int means a square block, as it does in `batch_to_space`.",
)
Difference(
    "tf.nn.depth_to_space([[[[1]], [[2]], [[3]], [[4]]]], 2, 'NCHW')",
    "NotFoundError",
    "[[[[1, 2], [3, 4]]]]",
    "NCHW works on the CPU too, also in `space_to_depth`.",
)
Difference(
    "tf.linalg.diag([True])",
    "TypeError",
    "[[True]]",
    "The default `padding_value` of 0 is False beside bools, also in `diag_part`.",
)
