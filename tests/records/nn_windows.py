"""Drawing the arguments of convolutions and pools, and how both differ from TensorFlow's."""

from tests.harness import FLOATING, Difference, T, call, floats, gradient_of

LAST = {1: "NWC", 2: "NHWC", 3: "NDHWC"}
FIRST = {1: "NCW", 2: "NCHW", 3: "NCDHW"}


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


def planes(x):
    return x.movedim(-1, 1)


def volume(n, rank, channels=8):
    """Return about n x n elements, as a batch with `rank` spatial axes."""
    side = max(round((n * n / channels / 2) ** (1 / rank)), 6 - rank)
    return floats(2, *[side] * rank, channels)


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
    gradient_of("tf.nn.max_pool3d(x, 2, 2, 'SAME')", "[[[[[1.0], [1.0]]]]]"),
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
