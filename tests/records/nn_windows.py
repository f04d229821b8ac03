"""Convolutions, pooling and patches."""

import functools

import numpy as np
import torch.nn.functional as F

from tests.harness import ALL, FLOATING, NUMERIC, REAL, Difference, T, call, floats, record
from tests.records.nn_activations import gradient

LAST = {1: "NWC", 2: "NHWC", 3: "NDHWC"}
FIRST = {1: "NCW", 2: "NCHW", 3: "NCDHW"}
# Sums of up to a hundred products, which TensorFlow accumulates in the half types themselves.
ULPS = 32


def per_axis(d, values, full=False):
    """Spell one value for each spatial axis in any of TensorFlow's ways."""
    ways = [[1, *values, 1], (1, *values, 1)]
    if not full:
        ways += [list(values)] + ([values[0], values[:1]] if len(set(values)) == 1 else [])
    return d.choice(ways)


def some(d, n, high=3):
    return [d.int(1, high)] * n if d.bool() else [d.int(1, high) for _ in range(n)]


def padding_of(d, n, explicit):
    if explicit and d.int(0, 2) == 0:
        return [[0, 0], *([d.int(0, 2), d.int(0, 2)] for _ in range(n)), [0, 0]]
    return d.choice(["SAME", "VALID"])


def spatial(d, n):
    return [d.int(1, 4 if n == 3 else 7) for _ in range(n)]


def data(d, shape, dtype):
    return d.tensor(shape, dtype, *((-1, 1) if dtype in FLOATING else (-9, 9)))


def spoiled(d, arguments, **faults):
    """Return the keyword arguments, rarely with one of them replaced by one of its faulty values."""
    if d.rarely():
        key = d.choice(sorted(faults))
        arguments[key] = d.choice(faults[key])
    return arguments


def window_faults(n):
    return {
        "strides": [[2] + [1] * (n + 1) if n > 1 else [], [1] * (n + 3), [1] + [0] * n + [1]],
        "padding": ["same", None, [[1, 1]] * (n + 2), [[0, 0]]],
        "data_format": ["NXC"],
    }


def within_reach(strides, window):
    """Over three axes, TensorFlow shifts `SAME` windows that skip two elements: see the row below."""
    return (
        strides
        if len(strides) < 3
        else [min(step, size + 1) for step, size in zip(strides, window, strict=True)]
    )


def window_counts(lengths, spans, strides, padding):
    if padding == "SAME":
        return [-(-length // step) for length, step in zip(lengths, strides, strict=True)]
    margins = [0] * len(lengths) if padding == "VALID" else map(sum, padding[1:-1])
    axes = zip(lengths, margins, spans, strides, strict=True)
    return [max((length + margin - span) // step + 1, 0) for length, margin, span, step in axes]


def untracked_if_empty(arguments, x, window, strides, dilations):
    """Pass arrays in place of tensors if the result is empty, as TensorFlow's gradients are then garbage."""
    spans = [(size - 1) * gap + 1 for size, gap in zip(window, dilations or [1] * len(window), strict=True)]
    if 0 in [*x.shape, *window_counts(x.shape[-len(window) - 1 : -1], spans, strides, arguments["padding"])]:
        arguments.update({key: value.array for key, value in arguments.items() if isinstance(value, T)})


def renamed(arguments, **names):
    return call(**{names.get(key, key): value for key, value in arguments.items()})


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


def planes(x):
    return x.movedim(-1, 1)


def weight(w):
    return w.permute(-1, -2, *range(w.dim() - 2))


def volume(n, rank, channels=8):
    """Return about n x n elements, as a batch with `rank` spatial axes."""
    side = max(round((n * n / channels / 2) ** (1 / rank)), 6 - rank)
    return floats(2, *[side] * rank, channels)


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


def pooled_input(d, n, maximum):
    dtype = d.dtype(ALL if d.rarely() else REAL if maximum else FLOATING)
    shape = [d.size(high=2), *spatial(d, n), d.int(1, 4)]
    if n < 3 or not maximum:
        return d.tensor(shape, dtype, special=dtype not in FLOATING)
    # Over three axes TensorFlow gives every tied maximum the whole gradient: see the row below.
    order = np.random.default_rng(d.int(0, 99)).permutation(np.prod(shape)).reshape(shape)
    return T(order.astype("float32") - 256, d.choice(["float32", "bfloat16"]))


def pooling(n, maximum, d):
    n = n or d.int(1, 3)
    x = pooled_input(d, n, maximum)
    window = some(d, n, 4)
    strides = within_reach(some(d, n), window)
    arguments = {
        "input": x,
        "ksize": per_axis(d, window),
        "strides": per_axis(d, strides),
        "padding": padding_of(d, n, maximum and n < 3),
        "data_format": d.choice([LAST[n], None]),
    }
    if d.rarely():
        across = [1] * (n + 1) + [2]
        return call(x, across, d.choice([across, across, 1]), "VALID")
    untracked_if_empty(arguments, x, window, strides, None)
    spoiled(d, arguments, ksize=[0, [2] + [1] * (n + 1) if n > 1 else []], **window_faults(n))
    return call(*arguments.values())


def plain_pooling(kind, x, *_):
    return getattr(F, f"{kind}_pool{x.dim() - 2}d")(planes(x), 2).movedim(1, -1)


def pooling_sample(rank, n):
    return call(volume(n, rank, 16), 2, 2, "VALID")


for kind in ("max", "avg"):
    ulps = 0 if kind == "max" else 8
    plain = functools.partial(plain_pooling, kind)
    for n in (1, 2, 3, None):
        name = f"nn.{kind}_pool{n}d" if n else f"nn.{kind}_pool"
        sample = functools.partial(pooling_sample, n or 2)
        record(name, sample=sample, torch=plain, ulps=ulps, fresh=True)(
            functools.partial(pooling, n, kind == "max")
        )
    record(f"compat.v1.nn.{kind}_pool", ulps=ulps)(functools.partial(pooling, 2, kind == "max"))


def pool_arguments(d):
    n, kind = d.int(1, 3), d.choice(["MAX", "AVG"])
    window = some(d, n)
    arguments = {"input": pooled_input(d, n, kind == "MAX"), "window_shape": window, "pooling_type": kind}
    if d.bool():
        arguments |= {"strides": [d.int(1, size) for size in window], "padding": padding_of(d, n, False)}
    else:
        arguments |= {"dilations": some(d, n, 2), "padding": "VALID"}
    strides = arguments.get("strides", [1] * n)
    untracked_if_empty(arguments, arguments["input"], window, strides, arguments.get("dilations"))
    faults = {"pooling_type": ["SUM"], "window_shape": [[1] * 4, []], "strides": [[4] * n, [1] * 4]}
    return spoiled(d, arguments, dilations=[[2] * n, [0] * n], padding=["SAME"], **faults)


@record(
    "nn.pool",
    sample=lambda n: call(volume(n, 2, 16), [2, 2], "MAX", [2, 2]),
    torch=functools.partial(plain_pooling, "max"),
    ulps=8,
)
def pool(d):
    return call(**pool_arguments(d))


@record("compat.v1.nn.pool", ulps=8)
def pool_v1(d):
    return renamed(pool_arguments(d), dilations=d.choice(["dilations", "dilation_rate"]))


def plain_patches(x, *_):
    return x.unfold(1, 2, 2).unfold(2, 2, 2).permute(0, 1, 2, 4, 5, 3).flatten(3)


@record("compat.v1.image.extract_image_patches")
@record(
    "image.extract_patches",
    sample=lambda n: call(floats(1, n, n, 3), [1, 2, 2, 1], [1, 2, 2, 1], [1, 1, 1, 1], "VALID"),
    torch=plain_patches,
    fresh=True,
    large=512,
)
def extract_patches(d):
    x = d.tensor([d.size(high=2), *spatial(d, 1 if d.rarely() else 2), d.size(high=3)], d.dtype(NUMERIC))
    arguments = {key: per_axis(d, some(d, 2), full=True) for key in ("sizes", "strides", "rates")}
    arguments["padding"] = padding_of(d, 2, False)
    faults = window_faults(2)
    return call(x, *spoiled(d, arguments, strides=faults["strides"][:1], padding=faults["padding"]).values())


Difference(
    "tf.nn.max_pool(np.float32([[[[1, 2]]]]), 2, 2, 'SAME', 'NCHW')",
    "InvalidArgumentError",
    "[[[[2.0]]]]",
    "Modes that TensorFlow has only on a GPU work everywhere: channels first, groups and dilations in "
    "transposed and 3-d convolutions, and unequal strides in depthwise ones.",
)
Difference(
    "tf.nn.conv3d(np.ones((1, 1, 1, 1, 1)), np.ones((1, 1, 1, 1, 1)), 1, 'SAME')",
    "TypeError",
    "[[[[[1.0]]]]]",
    "Every window op takes strides as one int, one for each spatial axis, or one for each axis. "
    "`convolution` takes explicit padding with or without dilations.",
)
Difference(
    "tf.nn.avg_pool(np.ones((1, 1, 1, 2)), 1, [1, 1, 1, 2], 'VALID')",
    "[[[[1.0, 1.0]]]]",
    "UnimplementedError",
    "A stride along the channels is refused, not ignored. Over one axis, so is a stride along the batch.",
)
Difference(
    "tf.nn.depthwise_conv2d(np.arange(8.0).reshape(1, 1, 8, 1), np.ones((1, 1, 1, 1)), [1, 2, 2, 1], "
    "'SAME', dilations=[1, 2])[0, 0, :, 0]",
    "[0.0, 1.0, 4.0, 5.0]",
    "ValueError",
    "Strides with dilations are refused, as TensorFlow documents. It warns, and takes uneven steps.",
)
Difference(
    "tf.nn.max_pool(np.float32([[[np.nan], [1], [-np.inf]]]), 2, 2, 'SAME')",
    "[[[1.0], [-3.40282e+38]]]",
    "[[[nan], [-inf]]]",
    "Max pooling keeps NaN and infinity, as `reduce_max` does.",
)
Difference(
    gradient("tf.nn.max_pool(x, 2, 2, 'SAME')", "[[[[[1.0], [1.0]]]]]"),
    "[[[[[1.0], [1.0]]]]]",
    "[[[[[1.0], [0.0]]]]]",
    "Over three axes too, the first of tied maxima takes the gradient.",
)
Difference(
    "tf.nn.avg_pool(np.float32([[[[[0], [1], [2]]]]]), 1, 3, 'SAME')",
    "[[[[[1.0]]]]]",
    "[[[[[0.0]]]]]",
    "Over three axes too, in pools and convolutions, `SAME` padding is never negative.",
)
Difference(
    "tf.nn.conv1d_transpose(np.ones((1, 0, 1)), np.ones((2, 1, 1)), [1, 1, 1], 3, 'VALID')",
    "can abort",
    "[[[0.0]]]",
    "A window op with an empty input, filter or result gives zeros, where TensorFlow may also refuse, or "
    "leave a gradient uninitialized.",
    run_theirs=False,
)
