"""Image ops at real sizes, and across calls."""

import numpy as np
import pytest
import tensorflow
import torch

import torchtf as tf
from tests.harness import Record, call, floats
from tests.harness.compare import ON_X86, assert_same
from tests.harness.oracle import check
from tests.records.image_resizing import METHODS
from tests.records.image_transforms import transform

PHOTO = floats(2, 333, 500, 3, low=0, high=1).array


@pytest.mark.parametrize("library", ["image", "compat.v1.image"])
def test_resize_methods_have_tensorflows_values(library):
    def members(tf):
        methods = (tf.image if library == "image" else tf.compat.v1.image).ResizeMethod
        return {key: value for key, value in vars(methods).items() if key.isupper()}

    assert members(tf) == members(tensorflow)


@pytest.mark.parametrize("antialias", [False, True])
@pytest.mark.parametrize("method", METHODS)
def test_resize_a_photo(method, antialias):
    ulps = 0 if method == "nearest" else 16
    if method == "bilinear" and not ON_X86:
        ulps = max(PHOTO.shape)  # A pixel's position differs in its last bit.
    for size in [(224, 224), (400, 37), (666, 1000), (111, 125)]:
        expected = tensorflow.image.resize(PHOTO, size, method, antialias=antialias)
        assert_same(tf.image.resize(PHOTO, size, method, antialias=antialias), expected, ulps)


def test_nearest_picks_tensorflows_pixel_at_every_ratio():
    for old in range(1, 40):
        row = np.arange(old, dtype="float32").reshape(1, 1, old, 1)
        for new in range(1, 40, 2):
            for grid in [{}, {"align_corners": True}, {"half_pixel_centers": True}]:
                expected = tensorflow.raw_ops.ResizeNearestNeighbor(images=row, size=[1, new], **grid)
                assert_same(tf.compat.v1.image.resize_nearest_neighbor(row, [1, new], **grid), expected)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("rgb_to_grayscale", ()),
        ("adjust_contrast", (1.3,)),
        ("adjust_hue", (0.13,)),
        ("adjust_saturation", (1.3,)),
    ],
)
def test_integer_pixels_rarely_differ_and_by_one_level(name, arguments):
    image = (PHOTO * 256).astype("uint8")
    ours, theirs = (getattr(library.image, name)(image, *arguments).numpy() for library in (tf, tensorflow))
    gap = np.abs(ours.astype(int) - theirs)
    assert gap.max() <= 1
    assert gap.mean() < 1e-3


@pytest.mark.parametrize("method", METHODS)
def test_a_nan_stays_local(method):
    image = torch.zeros(40, 40, 1)
    image[0, 0] = torch.nan
    resized = tf.image.resize(image, [30, 50], method)
    assert resized[8:].isfinite().all()
    assert resized[:, 8:].isfinite().all()


@pytest.mark.parametrize("method", ["area", "bicubic", "lanczos3"])
def test_resize_is_differentiable_twice_after_inference_mode(method):
    x = floats(2, 70, 50, 2).torch()
    with torch.inference_mode():
        tf.image.resize(x, [71, 43], method)

    def loss(x):
        return tf.image.resize(x, [71, 43], method).square().sum() / 2

    x.requires_grad_()
    (gradient,) = torch.autograd.grad(loss(x), x, create_graph=True)
    assert_same(gradient, torch.func.grad(loss)(x), 16)
    # The loss is quadratic, so its Hessian times x is its gradient.
    assert_same(torch.autograd.grad(gradient, x, x.detach())[0], gradient, 16)


@pytest.mark.parametrize("method", ["bilinear", "nearest", "bicubic"])
def test_resize_to_the_shape_of_another_tensor_compiles(method):
    def resize(x, like):
        return tf.image.resize(x, tf.shape(like)[1:3], method)

    torch.compiler.reset()
    x, like = floats(2, 4, 5, 3).torch(), torch.empty(2, 9, 7, 3)
    assert_same(torch.compile(resize, fullgraph=True, backend="aot_eager")(x, like), resize(x, like), 16)


def test_preserving_the_aspect_ratio_compiles():
    def resize(x):
        return tf.image.resize(x, [6, 6], preserve_aspect_ratio=True)

    torch.compiler.reset()
    x = floats(4, 9, 3).torch()
    assert_same(torch.compile(resize, fullgraph=True, dynamic=True, backend="aot_eager")(x), resize(x), 16)


@pytest.mark.parametrize("shape", [(1, 90, 70, 3), (3, 40, 50, 3), (2, 30, 20, 16), (2, 5, 900, 1)])
def test_large_resizes_have_tensorflows_gradient(shape):
    assert check(Record("image.resize", None, ulps=32), call(floats(*shape), [33, 61], "lanczos3"))
    assert tf.image.resize(torch.empty(shape, device="meta"), [33, 61], "area").shape[1:3] == (33, 61)


def test_an_oversized_result_is_refused():
    with pytest.raises(tf.errors.InvalidArgumentError, match="too large"):
        tf.image.resize(torch.ones(2, 2, 3), [2**31, 2**31], "bicubic")


@pytest.mark.filterwarnings("ignore")
def test_crop_and_resize_survives_jit_tracing():
    def crop(x, owners):
        return tf.image.crop_and_resize(x, torch.tensor([[0, 0, 0.5, 1]]), owners, [2, 3])

    x, first, second = floats(2, 4, 5, 3).torch(), torch.tensor([0]), torch.tensor([1])
    traced = torch.jit.trace(crop, (x, first), check_trace=False)
    assert_same(traced(x, second), crop(x, second), 8)
    with pytest.raises(RuntimeError, match="out of"):
        traced(x, second + 1)


def test_the_inverse_warp_rounds_a_tie_as_tensorflow_does():
    rows = np.float32([[1, -0.5, -2.25, 0, -2, 1, 0, 0]])
    warp = Record("raw_ops.ImageProjectiveTransformV3", None, run=transform)
    check(warp, call(floats(1, 1, 1, 1), rows, [1, 4], 0.0, "NEAREST"))
