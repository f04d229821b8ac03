"""Convolutions: plain, depthwise and transposed."""

import functools

import numpy as np
import torch.nn.functional as F

from tests.harness import ALL, FLOATING, T, call, floats, record
from tests.records.nn_windows import (
    LAST,
    data,
    padding_of,
    per_axis,
    planes,
    renamed,
    some,
    spatial,
    spoiled,
    untracked_if_empty,
    volume,
    window_counts,
    window_faults,
    within_reach,
)

# Sums of up to a hundred products, which TensorFlow accumulates in the half types themselves.
ULPS = 32


def convolution_arguments(d, n, general=False):
    dtype = d.dtype(ALL if d.rarely() else (*FLOATING, "int32"))
    groups, inputs, outputs = d.choice([1, 1, 2]) if n < 3 else 1, d.int(1, 3), d.size(n == 3, 2)
    window = some(d, n)
    strides, dilations = (
        within_reach(some(d, n), window),
        some(d, n, 2) if (n < 3 or general) and groups == 1 else [1] * n,
    )
    if general and not d.rarely():
        strides, dilations = d.choice([(strides, [1] * n), ([1] * n, dilations)])
    batch = [2, d.int(1, 2)] if d.rarely() and not general else [d.size(high=2)]
    x = data(d, [*batch, *spatial(d, n), groups * inputs], dtype)
    arguments = {
        "input": x,
        "filters": data(d, [*window, inputs, groups * outputs], dtype),
        "strides": per_axis(d, strides, full=n == 3 and not general),
        "padding": padding_of(d, n, n == 2 and not general),
        "data_format": d.choice([LAST[n], None]),
        "dilations": per_axis(d, dilations, full=n == 3 and not general) if max(dilations) > 1 else None,
    }
    untracked_if_empty(arguments, x, window, strides, dilations)
    filters = [data(d, [1] * n + [5, 1], dtype)]
    if isinstance(arguments["input"], T):
        filters.append(data(d, [1] * n + [inputs, 1], "int8"))
    return spoiled(d, arguments, filters=filters, **window_faults(n))


def weight(w):
    return w.permute(-1, -2, *range(w.dim() - 2))


def convolution_sample(rank, n):
    return call(volume(n, rank), floats(*[3] * rank, 8, 8, low=-0.1, high=0.1), [1] * (rank + 2), "SAME")


def plain_convolution(x, w, *_):
    return getattr(F, f"conv{x.dim() - 2}d")(planes(x), weight(w), padding=1).movedim(1, -1)


def convolution(n, v1, d):
    arguments = convolution_arguments(d, n)
    names = {"strides": "stride", "input": d.choice(["input", "value"]) if v1 else "input"} if n == 1 else {}
    if v1 and n > 1:
        names = {"filters": d.choice(["filters", "filter"])}
    return renamed(arguments, **names)


for n in (1, 2, 3):
    sample = functools.partial(convolution_sample, n)
    record(f"nn.conv{n}d", sample=sample, torch=plain_convolution, ulps=ULPS, large=512)(
        functools.partial(convolution, n, False)
    )
    record(f"compat.v1.nn.conv{n}d", ulps=ULPS)(functools.partial(convolution, n, True))


@record(
    "nn.convolution",
    sample=functools.partial(convolution_sample, 2),
    torch=plain_convolution,
    ulps=ULPS,
    large=512,
)
def general_convolution(d):
    return call(**convolution_arguments(d, d.int(1, 3), general=True))


@record("compat.v1.nn.convolution", ulps=ULPS)
def general_convolution_v1(d):
    arguments = convolution_arguments(d, d.int(1, 3), general=True)
    return renamed(arguments, filters="filter", dilations=d.choice(["dilations", "dilation_rate"]))


def depthwise_arguments(d, separable=False):
    dtype, channels, multiplier = d.dtype(ALL if d.rarely() else FLOATING), d.int(1, 3), d.int(1, 2)
    stride, dilations = d.choice([(d.int(1, 3), None), (1, some(d, 2))])
    x, window = data(d, [d.size(high=2), *spatial(d, 2), channels], dtype), some(d, 2)
    arguments = {
        "input": x,
        "filter": data(d, [*window, channels, multiplier], dtype),
        "strides": [1, stride, stride, 1],
        "padding": padding_of(d, 2, True),
        "data_format": d.choice([None, "NHWC"]),
        "dilations": dilations,
    }
    if separable:
        arguments["pointwise_filter"] = data(d, [1, 1 + d.rarely(), channels * multiplier, 2], dtype)
    untracked_if_empty(arguments, x, window, [stride] * 2, dilations)
    if not dilations:
        spoiled(d, arguments, filter=[data(d, [1, 1, 4, 1], dtype)], **window_faults(2))
    if separable:
        arguments["depthwise_filter"] = arguments.pop("filter")
    return arguments


def plain_depthwise(x, w, *_):
    return F.conv2d(planes(x), w.permute(2, 3, 0, 1), padding=1, groups=w.shape[2]).movedim(1, -1)


@record(
    "nn.depthwise_conv2d",
    sample=lambda n: call(volume(n, 2, 16), floats(3, 3, 16, 1), [1, 1, 1, 1], "SAME"),
    torch=plain_depthwise,
    ulps=ULPS,
)
def depthwise(d):
    return call(**depthwise_arguments(d))


@record(
    "nn.separable_conv2d",
    sample=lambda n: call(
        volume(n, 2), floats(3, 3, 8, 1), floats(1, 1, 8, 8, low=0, high=0.1), [1] * 4, "SAME"
    ),
    torch=lambda x, w, mix, *_: F.conv2d(planes(plain_depthwise(x, w)), weight(mix)).movedim(1, -1),
    ulps=ULPS,
)
def separable(d):
    return call(**depthwise_arguments(d, True))


@record("compat.v1.nn.depthwise_conv2d", ulps=ULPS)
def depthwise_v1(d):
    return renamed(depthwise_arguments(d), dilations=d.choice(["dilations", "rate"]))


@record("compat.v1.nn.separable_conv2d", ulps=ULPS)
def separable_v1(d):
    return renamed(depthwise_arguments(d, True), dilations=d.choice(["dilations", "rate"]))


def transposed_arguments(d, n):
    dtype = d.dtype(ALL if d.rarely() else (*FLOATING, "int32"))
    batch, inputs, outputs = d.size(high=2), d.int(1, 3), d.int(1, 3)
    window, strides, padding = some(d, n), some(d, n), padding_of(d, n, n == 2)
    strides = within_reach(strides, window)
    # An empty input can abort TensorFlow.
    lengths = [
        max(pair) if padding != "SAME" else pair[0] for pair in zip(spatial(d, n), window, strict=True)
    ]
    shape = [batch, *lengths, outputs]
    arguments = {
        "input": data(d, [batch, *window_counts(lengths, window, strides, padding), inputs], dtype),
        "filters": data(d, [*window, outputs, inputs], dtype),
        "output_shape": d.choice([shape, tuple(shape), T(np.int32(shape))]),
        "strides": per_axis(d, strides),
        "padding": padding,
        "data_format": d.choice([LAST[n], None]),
    }
    shapes = [
        [-1, *shape[1:]],
        [batch + 1, *shape[1:]],
        [batch, lengths[0] + 3, *shape[2:]],
        [*shape, 1, 1, 1],
    ]
    return spoiled(d, arguments, output_shape=shapes, **window_faults(n))


def transposed_sample(rank, n):
    x = volume(n // 2, rank)
    shape = [2, *(2 * side for side in x.shape[1:-1]), 8]
    return call(x, floats(*[4] * rank, 8, 8, low=-0.1, high=0.1), shape, 2)


def plain_transposed(x, w, *_):
    return getattr(F, f"conv_transpose{x.dim() - 2}d")(planes(x), weight(w), stride=2, padding=1).movedim(
        1, -1
    )


def transposed(n, v1, d):
    arguments = transposed_arguments(d, n or d.int(1, 3))
    return (
        renamed(arguments, input="value", filters=d.choice(["filter", "filters"]))
        if v1
        else call(**arguments)
    )


for n in (1, 2, 3, None):
    name = f"nn.conv{n}d_transpose" if n else "nn.conv_transpose"
    sample = functools.partial(transposed_sample, n or 2)
    record(name, sample=sample, torch=plain_transposed, ulps=ULPS, large=512)(
        functools.partial(transposed, n, False)
    )
    if n in (2, 3):
        record(f"compat.v1.{name}", ulps=ULPS)(functools.partial(transposed, n, True))
