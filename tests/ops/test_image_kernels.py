"""The kernels of tf.nn and tf.image, on every instruction set, against TensorFlow."""

import contextlib

import numpy as np
import pytest
import tensorflow
import torch

import torchtf as tf
from tests.harness import floats
from tests.harness.compare import ON_X86, assert_same
from torchtf import _native

pytestmark = pytest.mark.routes
needs_kernels = pytest.mark.skipif(not _native.instruction_sets(), reason="there are no kernels")

CHANNELS = [1, 2, 3, 7, 31]
PHOTO = (floats(2, 120, 150, 3, low=0, high=1).array * 256).astype("uint8")
BOXES = floats(9, 4, low=-0.2, high=1.2).array


def agree(function, ulps=0):
    expected = function(tensorflow)
    for name in _native.instruction_sets() or [None]:
        with _native.use_instruction_set(name) if name else contextlib.nullcontext():
            assert_same(function(tf), expected, ulps)


@pytest.mark.parametrize("channels", CHANNELS)
@pytest.mark.parametrize("lengths", [[700], [6, 5], [3, 4, 3]])
def test_pools(lengths, channels):
    x = floats(2, *lengths, channels).array
    agree(lambda tf: tf.nn.max_pool(x, 3, 2, "SAME"))
    agree(lambda tf: tf.nn.avg_pool(x, 2, 1, "SAME"), 4)


@pytest.mark.parametrize("channels", CHANNELS)
def test_small_convolutions(channels):
    x, w = floats(1, 5, 4, 7, low=-1, high=1).array, floats(3, 2, 7, channels, low=-1, high=1).array
    y, own = floats(1, 3, 2, channels).array, floats(3, 3, channels, 1, low=-1, high=1).array
    agree(lambda tf: tf.nn.conv2d(x, w, 2, "SAME"), 32)
    agree(lambda tf: tf.nn.conv2d_transpose(y, w, x.shape, 2), 32)
    agree(lambda tf: tf.nn.depthwise_conv2d(y, own, [1, 1, 1, 1], "SAME"), 32)


def test_a_small_convolution_follows_autocast():
    with torch.autocast("cpu"):
        assert tf.nn.conv2d(torch.ones(1, 2, 2, 1), torch.ones(1, 1, 1, 1), 1, "SAME").dtype is torch.bfloat16


def test_a_remembered_plan_is_not_taken_for_another():
    x, stride = torch.ones(1, 4, 4, 1), torch.tensor(2)
    assert tf.nn.max_pool(x, 2, [2, 2], "SAME").shape == tf.nn.max_pool(x, 2, [stride, 2], "SAME").shape
    assert tf.nn.max_pool(x, 2, [stride.fill_(1), 2], "SAME").shape == (1, 4, 2, 1)
    with pytest.raises(TypeError, match="strides"):
        tf.nn.max_pool(x, 2, [2.0, 2], "SAME")


@pytest.mark.parametrize("dtype", ["float32", "uint8"])
@pytest.mark.parametrize("channels", CHANNELS)
def test_sampling(channels, dtype):
    x = floats(2, 9, 11, channels, low=0, high=3).array.astype(dtype)
    agree(lambda tf: tf.image.resize(x, [23, 70]), 0 if ON_X86 else 32)
    agree(lambda tf: tf.image.resize(x, [23, 5], "nearest"))
    agree(lambda tf: tf.image.resize(x, [4, 17], "lanczos3"), 32)
    for method in ("bilinear", "nearest"):
        agree(
            lambda tf, m=method: tf.image.crop_and_resize(x, BOXES, [0, 1, 1] * 3, [4, 7], m, -1),
            8 if ON_X86 else 32,
        )


def test_a_resized_photo_casts_back_to_tensorflows_levels():
    for image in (PHOTO, np.full_like(PHOTO, 255)):
        agree(lambda tf, image=image: tf.cast(tf.image.resize(image, [97, 224]), tf.uint8))


@needs_kernels
@pytest.mark.parametrize(
    ("name", "amount"),
    [("adjust_hue", 0.13), ("adjust_hue", -0.5), ("adjust_saturation", 1.3), ("adjust_saturation", 0.5)],
)
def test_integer_colours_are_tensorflows(name, amount):
    agree(lambda tf: getattr(tf.image, name)(PHOTO, amount))


def test_gelu_keeps_its_tail_and_infinity():
    x = np.float32([*np.linspace(-12, 12, 999), 1e30, -1e30, np.inf, -np.inf, np.nan])
    agree(lambda tf: tf.nn.gelu(x), 2)
    np.testing.assert_allclose(tf.nn.gelu(x), tensorflow.nn.gelu(x), rtol=3e-5)


def test_gelu_keeps_every_digit_of_float64():
    x = np.float64([*np.linspace(-37, 37, 9999), 1e-300, 1e300, -1e300, np.inf, -np.inf, np.nan])
    ours, exact = tf.nn.gelu(x).numpy(), tensorflow.nn.gelu(x).numpy()
    np.testing.assert_array_equal(ours[-5:], exact[-5:])
    # Rounding the argument of erfc costs up to x^2 roundings.
    assert (abs(ours[:-5] - exact[:-5]) <= (4 + 2 * x[:-5] ** 2) * 2.0**-52 * abs(exact[:-5])).all()


def test_gelu_reads_any_layout():
    x = floats(4, 1, 5, 6).torch()
    for view in (x.permute(2, 1, 3, 0), x[..., ::2], x[1:], x.expand(4, 3, 5, 6), x[:0]):
        assert_same(tf.nn.gelu(view), tf.nn.gelu(view.contiguous()), 1)


def test_a_dropout_rate_in_a_tensor_may_be_0_or_1():
    for rate in (0.0, 1.0):
        agree(lambda tf, rate=rate: tf.nn.dropout([1.0, 2.0], tf.constant(rate)))


def test_binary_losses_keep_their_tails():
    x = np.float32([*np.linspace(-80, 80, 999), np.inf, -np.inf, np.nan])
    for y in np.zeros_like(x), np.ones_like(x):
        for loss in [
            lambda tf, y=y: tf.nn.sigmoid_cross_entropy_with_logits(y, x),
            lambda tf, y=y: tf.nn.weighted_cross_entropy_with_logits(y, x, 3.0),
        ]:
            np.testing.assert_allclose(loss(tf), loss(tensorflow), rtol=1e-6)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: tf.nn.conv2d(x, torch.ones(3, 3, 1, 1), 1, "VALID"),
        lambda x: tf.nn.conv2d_transpose(x[:, :0], torch.ones(2, 1, 1, 1), [1, 1, 2, 1], [3, 1], "VALID"),
        lambda x: tf.nn.max_pool(x, 3, 1, "VALID"),
        lambda x: tf.image.extract_patches(x, [1, 3, 3, 1], [1] * 4, [1] * 4, "VALID"),
        lambda x: tf.image.crop_and_resize(x, torch.ones(0, 4), torch.ones(0).int(), [2, 2]),
    ],
)
def test_an_empty_result_passes_gradients(function):
    x = torch.ones(1, 2, 2, 1, requires_grad=True)
    function(x).sum().backward()
    assert torch.equal(x.grad, torch.zeros_like(x))


X, ONE = torch.ones(1, 2, 2, 3), torch.ones(1, 1)
GEOMETRY = [1, 1, 1, 1, 1, 1, 0, 0, 0, 0, 2, 2]
TAP = (torch.zeros(1, 1).long(), ONE)


@needs_kernels
@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("pool_windows", (X, GEOMETRY[1:], True)),
        ("pool_windows", (X, [0] * 12, True)),
        ("pool_windows", (X[0, 0], GEOMETRY, True)),
        ("pool_windows", (X.half(), GEOMETRY, True)),
        ("convolve_windows", (X, torch.ones(1, 1, 2, 3), GEOMETRY)),
        ("convolve_windows", (X, torch.ones(2, 1, 3, 3), GEOMETRY)),
        ("spread_windows", (X, torch.ones(1, 1, 3, 3), GEOMETRY, [2])),
        ("recolour", (X[..., :2], 0, 0.0)),
        ("recolour", (X, 4, 0.0)),
        ("pick_pixels", (X, TAP[0], TAP[0] - 1)),
        ("resample", (X, TAP[0] + 2, ONE, *TAP, False)),
        ("resample", (X, *TAP, *TAP, True)),
        ("sample_boxes", (X, torch.ones(1, 4), torch.ones(1).int(), 1, 1, False, 0.0)),
        ("sample_boxes", (X, torch.ones(1, 3), torch.zeros(1).int(), 1, 1, False, 0.0)),
        ("suppress_boxes", (torch.ones(1, 4), torch.ones(2), 1, 0.5, 0.0, 0.0)),
        ("warp", (X, torch.ones(2, 8), ONE[0, 0], 1, 1, True, 0)),
    ],
)
def test_kernels_refuse_what_they_cannot_read(name, args):
    with pytest.raises(ValueError, match=f"{name}: "):
        getattr(torch.ops.torchtf_kernels, name)(*args)
