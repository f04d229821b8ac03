"""Resizing, `crop_and_resize` and non-maximum suppression."""

import functools

import numpy as np
import torch.nn.functional as F

from tests.harness import ALL, REAL, Difference, T, call, floats, ints, record

METHODS = ["bilinear", "nearest", "bicubic", "area", "lanczos3", "lanczos5", "gaussian", "mitchellcubic"]
# A position of up to 20 is rounded, and then multiplies a step of up to 2 between pixels.
ULPS = 32
# TensorFlow has no bicubic gradient for it, and no `crop_and_resize`: see the rows.
NO_BFLOAT16 = [name for name in REAL if name != "bfloat16"]


def images(d, ranks=(3, 4), dtypes=REAL):
    shape = [d.size(high=3), d.int(1, 20), d.int(1, 12), d.choice([1, 3, 3, 16])][-d.choice(ranks) :]
    if d.rarely():
        shape = d.choice([[3, 3], [1, 0, 2, 1], [1, 2, 2, 0], [1] * 5])
    return d.tensor(shape, d.dtype(("bool", "complex64") if d.rarely() else dtypes), -1, 1)


def size_for(d, x):
    if d.rarely():
        return d.choice([[0, 2], [2], [2, 2, 2], [2.0, 2.0], 3])
    old = (x.shape[-3:-1] + (1,))[:2]
    sizes = [d.choice([d.int(1, 20), d.int(1, 20), n or 1, 2 * n or 1, n // 2 or 1]) for n in old]
    return d.spell_ints(sizes, ["int32"])


def wide(x):
    """Compute in float32, as TensorFlow does, from a copy that takes no gradient in another precision."""
    return x.array if x.dtype in ("float64", "float16") else x


def resize_sample(method, n, **options):
    return call(floats(1, n, n, 3), [n * 3 // 4, n * 3 // 4], method, **options)


def interpolate(x, size, **options):
    return F.interpolate(x.permute(0, 3, 1, 2), size, **options).permute(0, 2, 3, 1)


def plain_resize(x, size, method, antialias=False):
    return interpolate(x, size, mode={"nearest": "nearest-exact"}.get(method, method), antialias=antialias)


def resize(method, d):
    x = images(d, dtypes=NO_BFLOAT16 if method == "bicubic" else REAL)
    method = "cubic" if d.rarely() else method
    return call(x if method == "nearest" else wide(x), size_for(d, x), method, d.int(0, 3) == 0, d.bool())


for method in METHODS:
    record(
        "image.resize" if method == "bilinear" else f"image.resize:{method}",
        sample=functools.partial(resize_sample, method),
        torch=plain_resize if method in ("bilinear", "nearest") else None,
        ulps=0 if method == "nearest" else ULPS,
        fresh=True,
        large=512,
        routes=method in ("bilinear", "bicubic"),
    )(functools.partial(resize, method))
for method in ("bilinear", "bicubic"):
    sample = functools.partial(resize_sample, method, antialias=True)
    record(f"image.resize:{method}_antialias", sample=sample, torch=plain_resize, ulps=ULPS, large=512)(
        lambda d, method=method: call(
            images(d, dtypes=["float32"]), [d.int(1, 9), d.int(1, 9)], method, antialias=True
        )
    )


@record("compat.v1.image.resize", sample=functools.partial(resize_sample, 0), ulps=ULPS, large=512)
def resize_v1(d):
    x = images(d, dtypes=NO_BFLOAT16)
    method = d.choice([0, 1, 2, 3, *METHODS[:4]])
    return call(wide(x), size_for(d, x), method, d.bool(), d.int(0, 3) == 0)


def raw_resize(name, d):
    x = images(d, (4, 4, 4, 4, 4, 3), NO_BFLOAT16)
    grids = [{}, {"align_corners": True}]
    if name != "area":
        grids += [{"half_pixel_centers": True, "align_corners": d.rarely()}]
    return call(wide(x), size_for(d, x), **d.choice(grids))


for name in ("bilinear", "nearest_neighbor", "bicubic", "area"):
    record(
        f"compat.v1.image.resize_{name}",
        sample=lambda n: call(floats(1, n, n, 3), [n * 3 // 4, n * 3 // 4], True),
        torch=(lambda x, size, _: interpolate(x, size, mode="bilinear", align_corners=True))
        if name == "bilinear"
        else None,
        ulps=0 if name == "nearest_neighbor" else ULPS,
        large=512,
    )(functools.partial(raw_resize, name))


def crop_arguments(d):
    x = d.tensor([d.int(1, 3), d.int(1, 5), d.int(1, 5), d.int(1, 2)], d.dtype(NO_BFLOAT16), -1, 1)
    count, method = d.size(), d.choice(["bilinear", "nearest"])
    boxes = d.tensor([count, 4], "float32", -0.25, 1.25)
    # On a pixel's centre the gradient for a box jumps, so that rounding decides it.
    if (boxes.array * 4 % 1 == 0).any():
        boxes = boxes.array
    arguments = [
        wide(x),
        boxes,
        d.tensor([count], "int32", 0, x.shape[0] - 1),
        [d.int(1, 4), d.int(1, 4)],
        method,
    ]
    if d.rarely():
        position, value = d.choice(
            [
                (0, d.tensor([2, 2, 1], "float32")),
                (1, d.tensor([count, 3], "float32").array),
                (1, np.full([count, 4], np.nan, "float32")),
                (2, np.full([count], d.choice([-1, 3]), "int32")),
                (2, d.tensor([count + 1], "int32", 0, 0)),
                (3, [0, 1]),
                (4, "bicubic"),
            ]
        )
        arguments[position] = value
    return call(*arguments, d.choice([0, -2.5]))


def crop_sample(n):
    count = max(n // 16, 2)
    return call(floats(2, n, n, 3), floats(count, 4, low=0.05, high=0.75), ints(count, high=2), [14, 14])


record("compat.v1.image.crop_and_resize", ulps=64)(crop_arguments)
record("image.crop_and_resize", sample=crop_sample, ulps=64, large=512, routes=True)(crop_arguments)


def suppression_arguments(d, dtype):
    count = d.choice([d.size(high=12), d.size(high=12), 300])
    arguments = [
        d.tensor([count, 4], dtype, 0, 3),
        d.tensor([count], dtype, -1, 2),
        d.spell_int(d.choice([d.int(0, 12), 1000]), ["int32"]),
        d.choice([0.5, 0.25, 0.0, 1.0, 0.3]),
        d.choice([-np.inf, -np.inf, 0.5, 0.0]),
    ]
    if d.rarely():
        position, value = d.choice(
            [
                (0, d.tensor([count, 5], dtype)),
                (1, d.tensor([count + 1], dtype)),
                (2, -1),
                (3, 1.5),
                (4, [0.0]),
            ]
        )
        arguments[position] = value
    return arguments


def suppression_sample(n):
    corners = floats(2 * n, 2, low=0, high=10).array
    boxes = np.concatenate([corners, corners + floats(2 * n, 2, low=1, high=3, seed=1).array], 1)
    return call(T(boxes), floats(2 * n, seed=2), 100)


DATA_DEPENDENT = {"vmap meta": "the length of the result depends on the values"}


@record("image.non_max_suppression", sample=suppression_sample, exempt=DATA_DEPENDENT, routes=True)
def non_max_suppression(d):
    arguments = suppression_arguments(d, d.dtype(ALL if d.rarely() else ["float32", "float16"]))
    if d.rarely():
        arguments[1] = d.tensor(arguments[1].shape, arguments[1].dtype, special=True)
    return call(*arguments)


@record(
    "image.non_max_suppression_with_scores",
    sample=suppression_sample,
    exempt=DATA_DEPENDENT,
    ulps=16,
    routes=True,
)
def non_max_suppression_with_scores(d):
    arguments, sigma = suppression_arguments(d, "float32"), -1.0 if d.rarely() else d.choice([0.0, 0.5, 0.1])
    if sigma > 0 and arguments[1].shape == (300,):
        # Equal scores can decay by the same factors in another order, and then rounding picks the winner.
        arguments[1] = floats(300, low=-1, seed=d.int(0, 99))
    return call(*arguments, sigma)


Difference(
    "tf.image.resize([[[1.0]]], tf.constant([1, 2], tf.int64))",
    "ValueError",
    "[[[1.0], [1.0]]]",
    "Sizes and `box_indices` may be int64, which is what torch makes.",
)
Difference(
    "tf.image.crop_and_resize(tf.ones([1, 1, 1, 1], tf.bfloat16), [[0, 0, 1, 1]], [0], [1, 1])",
    "InvalidArgumentError",
    "[[[[1.0]]]]",
    "It takes bfloat16, as `resize` does.",
)
Difference(
    "tf.image.non_max_suppression([[0, 0, 1, 1]], [1.0], 1, iou_threshold=1)",
    "InvalidArgumentError",
    "[0]",
    "A threshold may have any real dtype.",
)
