"""Convolution and pooling modes that TensorFlow's CPU kernels lack, against equivalents that they have."""

import itertools
import random

import numpy as np
import pytest
import tensorflow
import torch

import torchtf as tf
from tests.harness import Draw, T
from tests.harness.compare import assert_same, torch_gradients
from tests.records import nn_convolution
from tests.records.nn_windows import FIRST, padding_of, some, spatial, window_counts


def draws(count):
    return [Draw(random.Random(seed).randint) for seed in range(count)]


def to_first(value, n):
    """Move the channel entry of a list that has one entry for each axis."""
    value = value.array.tolist() if isinstance(value, T) else value
    full = isinstance(value, (list, tuple)) and len(value) == n + 2
    return [value[0], value[-1], *value[1:-1]] if full else value


def pool_arguments(d, maximum):
    n = d.int(1, 3)
    x = d.tensor([2, *spatial(d, n), 3], "float32")
    padding = padding_of(d, n, maximum and n < 3)
    return {"input": x, "ksize": [1, *some(d, n, 4), 1], "strides": some(d, n), "padding": padding}


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        (tf.nn.conv2d, lambda d: nn_convolution.convolution_arguments(d, 2)),
        (tf.nn.convolution, lambda d: nn_convolution.convolution_arguments(d, d.int(1, 3), general=True)),
        (tf.nn.conv_transpose, lambda d: nn_convolution.transposed_arguments(d, d.int(1, 3))),
        (tf.nn.separable_conv2d, lambda d: nn_convolution.depthwise_arguments(d, True)),
        (tf.nn.max_pool, lambda d: pool_arguments(d, True)),
        (tf.nn.avg_pool, lambda d: pool_arguments(d, False)),
    ],
    ids=lambda value: value.__name__,
)
def test_channels_first_is_channels_last_transposed(function, arguments):
    compared = 0
    for d in draws(60):
        last = arguments(d)
        x = last["input"]
        if not isinstance(x, T) or x.dtype != "float32" or (function is tf.nn.conv2d and len(x.shape) > 4):
            continue
        n = len(x.shape) - 2
        first = {key: to_first(value, n) for key, value in last.items() if not key.startswith("input")}
        for key, value in last.items():
            if isinstance(value, T) and key != "output_shape":
                last[key] = first[key] = value.torch().requires_grad_(value.dtype == "float32")
        last |= {key: value.torch() for key, value in last.items() if isinstance(value, T)}
        try:
            expected = function(**last)
        except (tf.errors.OpError, ValueError):
            continue
        inputs = [value for value in last.values() if isinstance(value, torch.Tensor)]
        first |= {"input": last["input"].movedim(-1, 1).contiguous(), "data_format": FIRST[n]}
        result = function(**first).movedim(1, -1)
        assert_same(result, expected, 32)
        assert_same(torch_gradients(result, inputs), torch_gradients(expected, inputs), 32)
        compared += 1
    assert compared >= 8


def with_holes(filters, dilations):
    """Return the filter that does without dilations what `filters` does with them."""
    spans = [(size - 1) * gap + 1 for size, gap in zip(filters.shape, dilations, strict=False)]
    spread = np.zeros([*spans, *filters.shape[-2:]])
    spread[tuple(slice(None, None, gap) for gap in dilations)] = filters
    return spread


def by_group(function, x, filters, groups):
    parts = zip(np.split(x, groups, -1), np.split(filters, groups, -1), strict=True)
    return np.concatenate([function(*part) for part in parts], -1)


@pytest.mark.parametrize("n", [1, 2, 3])
def test_groups_and_dilations(n):
    for d in draws(25):
        groups, gaps, strides, padding = d.int(1, 2), some(d, n, 2), some(d, n, 2), padding_of(d, n, False)
        lengths = [length + 4 for length in spatial(d, n)]
        x = d.tensor([2, *lengths, 2 * groups], "float64").array
        w = d.tensor([*some(d, n), 2, 3 * groups], "float64").array
        spread = with_holes(w, gaps)

        def forward(x, w, strides=strides, padding=padding):
            return tensorflow.nn.convolution(x, w, strides, padding)

        def backward(y, w, shape=(2, *lengths, 2), strides=strides, padding=padding):
            return tensorflow.nn.conv_transpose(y, w, shape, strides, padding)

        y = by_group(forward, x, spread, groups)
        assert list(y.shape[1:-1]) == window_counts(lengths, spread.shape[:n], strides, padding)
        assert_same(getattr(tf.nn, f"conv{n}d")(x, w, strides, padding, dilations=gaps), T(y), 512)
        result = tf.nn.conv_transpose(y, w, x.shape, strides, padding, dilations=gaps)
        assert_same(result, T(by_group(backward, y, spread, groups)), 8192)


def test_depthwise_with_unequal_strides():
    d = draws(1)[0]
    x, w = d.tensor([1, 7, 7, 2], "float64").array, d.tensor([3, 3, 2, 2], "float64").array
    expected = tensorflow.nn.depthwise_conv2d(x, w, [1, 1, 1, 1], "VALID")[:, ::2, ::3]
    assert_same(tf.nn.depthwise_conv2d(x, w, [1, 2, 3, 1], "VALID"), expected, 64)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(
    ("lengths", "window", "strides", "channels"),
    [
        ([3, 2], [5, 5], [1, 2], (1, 3)),
        ([20, 3], [3, 3], [1, 3], (1, 3)),
        ([1], [5], [2], (3, 1)),
        ([4, 1, 4], [5, 3, 2], [1, 3, 1], (2, 3)),
        ([2, 5, 4], [3, 5, 1], [1, 1, 1], (1, 16)),
        ([4, 7, 4], [5, 4, 2], [1, 1, 1], (16, 16)),
    ],
)
def test_shapes_on_which_onednn_goes_wrong(dtype, lengths, window, strides, channels):
    generator = torch.Generator().manual_seed(0)
    shape = [2, *lengths, channels[0]]
    counts = [2, *window_counts(lengths, window, strides, "SAME"), channels[1]]
    x, y, w = (torch.randint(-1, 2, s, generator=generator) for s in (shape, counts, [*window, *channels]))

    def run(dtype):
        a, b, c = (each.to(dtype).requires_grad_() for each in (x, y, w))
        results = tf.nn.convolution(a, c, strides, "SAME"), tf.nn.conv_transpose(b, c, shape, strides)
        gradients = [torch.autograd.grad(r.sum(), [v, c]) for r, v in zip(results, (a, b), strict=True)]
        return [each.double() for each in itertools.chain(results, *gradients)]

    torch.testing.assert_close(run(dtype), run(torch.float64), rtol=2**-7, atol=0)


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("n", [1, 2, 3])
def test_channels_stay_last_in_memory(n, channels):
    x = torch.ones(2, *[8] * n, channels)
    y = tf.nn.convolution(x, torch.ones(*[3] * n, channels, 4), 2, "SAME")
    assert y.is_contiguous()
    assert tf.nn.max_pool(y, 3, 2, "SAME").is_contiguous()
    assert tf.nn.conv_transpose(y, torch.ones(*[4] * n, channels, 4), x.shape, 2).is_contiguous()


def test_a_compiled_network_takes_new_image_sizes():
    w = torch.randn(3, 3, 2, 2, generator=torch.Generator().manual_seed(0))

    def network(x):
        y = tf.nn.max_pool2d(tf.nn.conv2d(x, w, 2, "SAME"), 2, 1, "SAME")
        return tf.nn.conv2d_transpose(y, w, tf.shape(x), 2)

    torch.compiler.reset()
    compiled = torch.compile(network, fullgraph=True, backend="aot_eager")
    for side in (8, 11, 14):
        x = torch.linspace(-1, 1, 4 * side * side).view(2, side, side, 2)
        assert_same(compiled(x), network(x), 32)
