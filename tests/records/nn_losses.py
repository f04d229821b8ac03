"""Losses, moments, normalization and dropout."""

import numpy as np
import torch
import torch.nn.functional as F

from tests.harness import (
    ALL,
    FLOATING,
    INDEX,
    INEXACT,
    NUMERIC,
    REAL,
    Difference,
    T,
    call,
    floats,
    gradient_of,
    ints,
    record,
)


def dtype_of(d, names=FLOATING):
    return d.dtype(ALL if d.rarely() else names)


def labels_and_logits(n):
    return call(floats(n, n, low=0, high=1, seed=1), floats(n, n))


def binary(d, names=FLOATING, special=False, high=1):
    logits = d.tensor(dtype=dtype_of(d, names), special=special)
    shape = d.shape() if d.rarely() else logits.shape
    return d.tensor(shape, d.dtype() if d.rarely() else logits.dtype, 0, high), logits


@record("nn.sigmoid_cross_entropy_with_logits:special", ulps=4, gradient=False)
def sigmoid_special(d):
    return call(*binary(d, special=True))


@record(
    "nn.sigmoid_cross_entropy_with_logits",
    sample=labels_and_logits,
    torch=lambda y, x: F.binary_cross_entropy_with_logits(x, y, reduction="none"),
    ulps=4,
)
def sigmoid_cross_entropy(d):
    labels, logits = binary(d)
    return call(logits=logits) if d.rarely() else call(labels=labels, logits=logits)


def weighted(d):
    labels, logits = binary(d)
    # At exactly 0 TensorFlow's gradient is wrong: see the row below.
    logits = T(np.where(logits.array == 0, logits.array.dtype.type(1), logits.array), logits.dtype)
    return labels, logits, d.choice([0.5, 3, d.tensor(logits.shape[-1:], logits.dtype, 0, 3).array])


@record(
    "nn.weighted_cross_entropy_with_logits",
    sample=lambda n: call(*labels_and_logits(n).args, floats(n, low=0)),
    torch=lambda y, x, w: F.binary_cross_entropy_with_logits(x, y, reduction="none", pos_weight=w),
    ulps=8,
)
def weighted_cross_entropy(d):
    return call(*weighted(d))


@record("compat.v1.nn.weighted_cross_entropy_with_logits", ulps=8)
def weighted_cross_entropy_v1(d):
    labels, logits, weight = weighted(d)
    return call(logits=logits, pos_weight=weight, **{d.choice(["labels", "targets"]): labels})


def dense(d):
    shape = d.shape(1, 4)
    logits = d.tensor(shape if shape.count(0) < 2 else [0, 2], dtype_of(d))
    rank = len(logits.shape)
    axis = d.choice([-1, -1, d.int(0, rank - 1), rank if d.rarely() else -1])
    if axis == -1 and d.rarely():
        shape = d.choice([logits.shape[-1:], [*logits.shape[:-1], 1], [5, 7], logits.shape[::-1]])
        return d.tensor(shape, "float32", 0, 1).array, logits, axis
    labels = d.tensor(logits.shape, d.choice([logits.dtype, logits.dtype, "int32", "bool"]), 0, 1)
    return labels, logits, axis


@record("compat.v1.nn.softmax_cross_entropy_with_logits_v2", ulps=8)
@record("compat.v1.nn.softmax_cross_entropy_with_logits", ulps=8)
@record(
    "nn.softmax_cross_entropy_with_logits",
    sample=labels_and_logits,
    torch=lambda y, x: F.cross_entropy(x, y, reduction="none"),
    ulps=8,
)
def softmax_cross_entropy(d):
    return call(*dense(d))


@record("compat.v1.nn.sparse_softmax_cross_entropy_with_logits", ulps=4)
@record(
    "nn.sparse_softmax_cross_entropy_with_logits",
    sample=lambda n: call(ints(n, high=n, dtype="int64"), floats(n, n)),
    torch=lambda y, x: F.cross_entropy(x, y, reduction="none"),
    ulps=4,
)
def sparse_cross_entropy(d):
    logits = d.tensor(d.shape(0 if d.rarely() else 1, 4), dtype_of(d), special=True)
    *outer, classes = logits.shape or (1,)
    low, high = d.choice([(-1, classes - 1), (0, classes)]) if d.rarely() else (0, classes - 1)
    labels = d.tensor(d.shape() if d.rarely() else outer, dtype_of(d, INDEX), low, max(high, 0))
    return call(labels, logits)


@record("nn.l2_loss", sample=lambda n: call(floats(n, n)), torch=lambda x: x.square().sum() / 2, ulps=16)
def l2_loss(d):
    return call(d.operand(d.shape(max_rank=3), dtype_of(d), special=True))


@record(
    "nn.log_poisson_loss",
    sample=labels_and_logits,
    torch=lambda z, x: F.poisson_nll_loss(x, z, reduction="none"),
    ulps=16,
)
def log_poisson_loss(d):
    targets, log_input = binary(d, INEXACT, high=3)
    # The full loss has a NaN gradient for a target of 0 in TensorFlow: see the row below.
    if d.bool() and targets.dtype in FLOATING[:3] and targets.dtype == log_input.dtype:
        return call(targets if targets.array.all() else targets.array, log_input, True)
    return call(targets, log_input)


@record(
    "nn.compute_average_loss", sample=lambda n: call(floats(n, n)), torch=lambda x: x.sum() / len(x), ulps=16
)
def compute_average_loss(d):
    losses = d.tensor(d.shape(0 if d.rarely() else 1, 3), dtype_of(d, NUMERIC), 0, 2)
    shape = list(losses.shape)
    shape = d.choice([shape, shape, [], shape[:-1], [*shape, 1], d.shape(max_rank=3)])
    weight = d.choice([None, d.operand(shape, d.dtype(["float32", "float64", "int32"]), 0, 2)])
    size = d.choice([-1, 2.0, [2]]) if d.rarely() else d.choice([None, d.spell_int(d.int(0, 9))])
    return call(losses, weight, size)


def moments_arguments(d):
    x = d.tensor(d.shape(max_rank=4), dtype_of(d, REAL), -2, 2)
    rank = len(x.shape)
    axes = [axis - rank * d.bool() for axis in d.permutation(range(rank))[: d.int(0, rank)]]
    return x, d.choice([None, [rank], 0]) if d.rarely() else d.choice([axes, tuple(axes), T(np.int32(axes))])


@record(
    "nn.moments",
    sample=lambda n: call(floats(n, n), [0]),
    torch=lambda x, axes: torch.var_mean(x, axes, correction=0)[::-1],
    ulps=8,
)
def moments(d):
    return call(*moments_arguments(d), keepdims=d.bool())


@record("compat.v1.nn.moments", ulps=8)
def moments_v1(d):
    return call(*moments_arguments(d), **{d.choice(["keepdims", "keep_dims"]): d.bool()})


@record(
    "nn.batch_normalization",
    sample=lambda n: call(
        floats(n, n), floats(n), floats(n, low=1), floats(n, seed=1), floats(n, seed=2), 1e-3
    ),
    torch=lambda x, mean, var, offset, scale, eps: F.batch_norm(x, mean, var, scale, offset, eps=eps),
    ulps=16,
)
def batch_normalization(d):
    x = d.tensor(d.shape(max_rank=3), dtype_of(d), -1, 1)
    dtype = d.choice([x.dtype, "float32" if x.dtype == "float16" else x.dtype])
    shape = [5] if d.rarely() else d.broadcastable(x.shape)
    mean, offset, scale = (d.tensor(shape, dtype, -1, 1) for _ in range(3))
    statistics = [mean, d.tensor(shape, dtype, 1, 2), d.choice([offset, None]), d.choice([scale, None])]
    if dtype != x.dtype:
        # Their gradients would have float16's error in a float32 tensor.
        statistics = [each and each.array for each in statistics]
    return call(x, *statistics, d.choice([1e-3, 0]))


@record("nn.bias_add", sample=lambda n: call(floats(n, n), floats(n)), torch=torch.add, fresh=True)
def bias_add(d):
    value = d.tensor(d.shape(0 if d.rarely() else 2, 5, high=3), dtype_of(d, NUMERIC), special=True)
    data_format = "CN" if d.rarely() else d.choice([None, "NHWC", "NCHW", "N...C", "NC...", "NCDHW"])
    channels = value.shape[1:2] if (data_format or "").startswith("NC") else value.shape[-1:]
    return call(value, d.tensor(d.shape(max_rank=2) if d.rarely() else channels, value.dtype), data_format)


def dropout_arguments(d):
    x = d.tensor(dtype=dtype_of(d))
    rate = d.choice([0, 0.25, np.float32(0.5), d.tensor([], x.dtype, 0, 0.5)])
    noise = d.choice([None, None, d.spell_ints(d.broadcastable(x.shape)), [None] * len(x.shape)])
    if d.rarely():
        rate, noise = d.choice(
            [(1, None), (-0.5, None), ([0.5], None), (d.tensor([1], x.dtype), None), (0.5, [5])]
        )
    return x, rate, noise, d.choice([None, 3])


@record("nn.dropout", sample=lambda n: call(floats(n, n), 0.25), torch=F.dropout, values=False)
def dropout(d):
    return call(*dropout_arguments(d))


@record("compat.v1.nn.dropout", values=False)
def dropout_v1(d):
    x, rate, noise, seed = dropout_arguments(d)
    if d.bool():
        return call(x, noise_shape=noise, seed=seed, rate=rate)
    return call(x, d.choice([1, 0.75, 0, None]), noise, seed, rate=0.5 if d.rarely() else None)


Difference(
    "tf.nn.softmax_cross_entropy_with_logits([[1.0], [0.0]], [[0.0], [0.0]], axis=-2)",
    "InvalidArgumentError",
    "[0.693147]",
    "Every negative axis counts from the end, not only -1.",
)
Difference(
    "tf.nn.softmax_cross_entropy_with_logits(np.zeros((0, 0)), np.zeros((0, 0)))",
    "InvalidArgumentError",
    "[]",
    "An empty batch may have no classes.",
)
Difference(
    gradient_of("tf.nn.weighted_cross_entropy_with_logits([1.0], x, 1.0)", "[0.0]"),
    "[0.0]",
    "[-0.5]",
    "The loss is smooth at a logit of 0, and has its true gradient there.",
)
Difference(
    gradient_of("tf.nn.log_poisson_loss(x, [1.0], True)", "[0.0]"),
    "[nan]",
    "[-1.0]",
    "Stirling's term adds no gradient where it is left out.",
)
Difference(
    "tf.nn.sigmoid_cross_entropy_with_logits([1], [0.0])",
    "InvalidArgumentError",
    "[0.693147]",
    "Literal or numpy labels take the dtype of the logits, as they do beside a tensor in other ops.",
)
