"""Flips, crops, pads, colours and their random forms."""

import functools

import numpy as np
import torch
import torch.nn.functional as F

from tests.harness import (
    ALL,
    FLOATING,
    INTEGER,
    NUMERIC,
    REAL,
    Difference,
    T,
    call,
    floats,
    gradient_of,
    record,
)
from tests.harness.registry import resolve

image_record = functools.partial(record, large=512)


def picture(n):
    return floats(n, n, 3, low=0, high=1)


def sample_with(*arguments):
    return lambda n: call(picture(n), *arguments)


def image_shape(d, channels=None):
    if d.rarely():
        return d.choice([[2, 3], [2, 0, 3], [1, 1, 2, 2, 3], [2, 2, 2]])
    return [d.size(high=2)] * d.bool() + [d.int(1, 5), d.int(1, 5), channels or d.int(1, 3)]


def image(d, dtypes=ALL):
    return d.tensor(image_shape(d), d.dtype(dtypes), special=True)


@image_record("image.flip_left_right", sample=sample_with(), torch=lambda x: x.flip(1), fresh=True)
@image_record("image.flip_up_down", sample=sample_with(), torch=lambda x: x.flip(0), fresh=True)
@image_record("image.transpose", sample=sample_with())
def flip(d):
    return call(d.spell(image(d)))


@image_record("image.rot90", sample=sample_with(1), torch=torch.rot90)
def rot90(d):
    if d.rarely():
        return call(d.tensor([2, 2, 1]), d.choice([[1], 1.5]))
    return call(image(d), d.spell_int(d.int(-5, 5), ["int32"]))


def spelled(d, *sizes):
    return [d.spell_int(size, ["int32"]) for size in sizes]


@image_record("image.crop_to_bounding_box", sample=lambda n: call(picture(n), 1, 1, n - 2, n - 2))
def crop_to_bounding_box(d):
    x = image(d)
    height, width = (x.shape[-3:-1] + (1,))[:2]
    top, left = d.int(0, max(height - 1, 0)), d.int(-d.rarely(), max(width - 1, 0))
    return call(
        x, *spelled(d, top, left, d.int(1, max(height - top, 1)) + d.rarely(), width - left - d.rarely())
    )


@image_record(
    "image.pad_to_bounding_box",
    sample=lambda n: call(picture(n), 1, 1, n + 2, n + 2),
    torch=lambda x, *_: F.pad(x, [0, 0, 1, 1, 1, 1]),
    fresh=True,
)
def pad_to_bounding_box(d):
    x = image(d)
    height, width = (x.shape[-3:-1] + (1,))[:2]
    top, left = d.int(0, 2), d.int(0, 2) - d.rarely()
    return call(
        x, *spelled(d, top, left, top + height + d.int(0, 2) - d.rarely(), left + width + d.int(0, 2))
    )


@image_record(
    "image.resize_with_crop_or_pad",
    sample=lambda n: call(picture(n), n + 2, n - 2),
    torch=lambda x, *_: F.pad(x, [0, 0, -1, -1, 1, 1]),
)
def resize_with_crop_or_pad(d):
    return call(image(d), *spelled(d, d.size(high=8), d.int(1, 8)))


@image_record("image.central_crop", sample=sample_with(0.5))
def central_crop(d):
    return call(image(d), d.choice([0.0, 1.5]) if d.rarely() else d.choice([0.1, 0.2, 0.5, 0.875]))


@image_record(
    "image.image_gradients",
    sample=lambda n: call(floats(1, n, n, 3)),
    torch=lambda x: (F.pad(x.diff(dim=1), [0, 0, 0, 0, 0, 1]), F.pad(x.diff(dim=2), [0, 0, 0, 1])),
)
def image_gradients(d):
    dtype = d.dtype(NUMERIC)
    shape = [2, 2, 1] if d.rarely() else [d.size(high=2), d.int(1, 4), d.int(1, 4), d.size(high=2)]
    return call(d.tensor(shape, dtype, special=dtype in REAL))


def pixels(d, shape, dtypes, low=0, high=1):
    """Return floats in `[low, high]`, or integers that span their type."""
    dtype = d.dtype(dtypes)
    if dtype in INTEGER:
        return d.tensor(shape, dtype, 0, np.iinfo(dtype).max)
    return d.tensor(shape, dtype, low, high)


@image_record(
    "image.convert_image_dtype",
    sample=lambda n: call(T((picture(n).array * 255).astype("uint8")), "float32"),
    torch=lambda x, _: x / 255,
)
def convert_image_dtype(d):
    saturate, dtype = d.bool(), d.dtype(ALL if d.rarely() else REAL)
    # Without saturation, a float that leaves the integer's range has no defined result.
    x = pixels(d, d.shape(), ALL if d.rarely() else REAL, *((-1, 2) if saturate else (0, 0.9)))
    if x.dtype in INTEGER and d.bool():
        x = d.tensor(x.shape, x.dtype, -100, 100, special=True)
    if saturate and dtype in ("int64", "uint64"):
        dtype = "int32"  # See the row for saturate_cast.
    if x.dtype == "float16" and dtype in INTEGER and np.iinfo(dtype).bits > 8:
        dtype = "uint8"
    return call(x, d.spell_dtype(dtype), saturate)


def hsv_pixels(d, low, high):
    return d.tensor(
        [*d.shape(max_rank=3), 3 + d.rarely()], d.dtype(ALL if d.rarely() else FLOATING), low, high
    )


@image_record("image.rgb_to_hsv", sample=sample_with(), ulps=16)
def rgb_to_hsv(d):
    # Away from gray and from 0, where TensorFlow's gradient is wrong, and with its float32 epsilon unseen.
    shape = d.shape(max_rank=3)
    levels = [d.tensor(shape, "float32", *span).array for span in [(0.25, 0.5), (0.25, 1), (0.875, 1)]]
    return call(T(np.stack(d.permutation(levels), -1)))


@record("image.rgb_to_hsv:values", ulps=4, gradient=False)
@image_record("image.hsv_to_rgb", sample=sample_with(), ulps=8)
def hsv(d):
    x = hsv_pixels(d, d.choice([0, -0.5]), 1)
    return call(x.array if x.dtype in REAL and d.rarely() else x)


@image_record(
    "image.grayscale_to_rgb",
    sample=lambda n: call(floats(n, n, 1)),
    torch=lambda x: x.repeat(1, 1, 3),
    fresh=True,
)
def grayscale_to_rgb(d):
    return call(
        d.tensor([*d.shape(max_rank=3), 1 + d.rarely()], d.dtype([name for name in ALL if name != "uint16"]))
    )


def factor(d, *values):
    value = d.choice(values)
    return [value, value] if d.rarely() else d.choice([value, np.float32(value), T(np.float32(value))])


def in_float32(name, tf, x, *arguments):
    """Show a result that was computed in float32 at that precision, whatever dtype carries it."""
    y = resolve(tf, name)(x, *arguments)
    assert y.dtype == x.dtype
    return tf.image.convert_image_dtype(y, tf.float32)


def adjustment(arguments, dtypes, d):
    x = pixels(d, image_shape(d, 3), dtypes, *d.choice([(0, 1), (-0.5, 1.5)]))
    return call(x, *arguments(d))


GRAY = torch.tensor([[0.2989], [0.587], [0.114]])
for name, arguments, example, plain in [
    ("rgb_to_grayscale", lambda d: [], [], lambda x: x @ GRAY),
    (
        "adjust_brightness",
        lambda d: [d.choice([0.2, -0.3, 1, d.tensor([3], "float32", -1, 1)])],
        [0.2],
        torch.add,
    ),
    (
        "adjust_contrast",
        lambda d: [factor(d, 0.3, 2, -1)],
        [0.5],
        lambda x, factor: torch.lerp(x.mean((0, 1), True), x, factor),
    ),
    ("adjust_gamma", lambda d: [d.choice([2, 3.0, 1, -1]), d.choice([1, 0.7])], [2.2], torch.pow),
    ("adjust_hue", lambda d: [d.choice([0.2, -0.45, 1, 0, 1.5, T(np.float32(0.1))])], [0.2], None),
    ("adjust_saturation", lambda d: [factor(d, 0.3, 2, -1, 0)], [0.5], None),
]:
    name = f"image.{name}"
    image_record(name, sample=sample_with(*example), torch=plain, ulps=16)(
        functools.partial(adjustment, arguments, ("float32", "uint8", "float16", "bfloat16"))
    )
    record(f"{name}:wide", run=functools.partial(in_float32, name), ulps=16, gradient=False)(
        functools.partial(adjustment, arguments, ("float64", "int32"))
    )


@image_record("image.per_image_standardization", sample=sample_with(), ulps=16)
def per_image_standardization(d):
    x = d.tensor(image_shape(d), d.dtype(REAL))
    return call(x.array if x.dtype != "float32" else x)


random_record = functools.partial(image_record, values=False)


@random_record("image.random_flip_left_right", sample=lambda n: call(floats(4, n, n, 1)))
@random_record("image.random_flip_up_down", sample=lambda n: call(floats(4, n, n, 1)))
def random_flip(d):
    return call(image(d, NUMERIC), d.choice([None, 1]))


@random_record("image.random_brightness", sample=sample_with(0.2))
@random_record("image.random_hue", sample=sample_with(0.2))
def random_delta(d):
    return call(pixels(d, image_shape(d, 3), REAL), d.choice([0, 0.25, 0.5, 0.75, -1]), d.choice([None, 1]))


@random_record("image.random_contrast", sample=sample_with(0.5, 1.5))
@random_record("image.random_saturation", sample=sample_with(0.5, 1.5))
def random_factor(d):
    bounds = d.choice([(-1, 1), (1, 1)]) if d.rarely() else d.choice([(0, 1), (0.5, 1.5)])
    return call(pixels(d, image_shape(d, 3), REAL), *bounds, d.choice([None, 1]))


@random_record("image.random_crop", sample=lambda n: call(picture(n), [n - 2, n - 2, 3]))
def random_crop(d):
    x = d.tensor(d.shape(1, 4))
    size = [d.int(0, length) for length in x.shape]
    if d.rarely():
        size = d.choice([[*size, 1], [x.shape[0] + 1, *size[1:]]])
    return call(x, d.spell_ints(size, ["int32"]), d.choice([None, 1]))


Difference(
    "tf.image.grayscale_to_rgb(tf.constant([[7]], tf.uint16))",
    "UnimplementedError",
    "[[7, 7, 7]]",
    "It takes every dtype.",
)
Difference(
    gradient_of("tf.image.rgb_to_hsv(x)[..., 1]", "[[1.0, 0.5, 0.0]]"),
    "[[0.0, 0.0, 0.0]]",
    "[[0.0, 0.0, -1.0]]",
    "`rgb_to_hsv` has its true gradient for a channel at or below 0, and the hue of gray has none.",
)
Difference(
    gradient_of("tf.image.adjust_saturation(x, 1.0)", "[[[1.0, 0.5, 0.25]]]"),
    "LookupError",
    "[[[1.0, 1.0, 1.0]]]",
    "The colour adjustments, and resizing by every method from every float dtype, have gradients.",
)
Difference(
    "tf.image.random_flip_left_right([[[[np.inf]]]])",
    "[[[[nan]]]]",
    "[[[[inf]]]]",
    "A batch is flipped by moving pixels. TensorFlow multiplies them by 0 and 1.",
)
