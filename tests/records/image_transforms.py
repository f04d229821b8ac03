"""Projective transforms, and padded non-maximum suppression."""

import numpy as np

from tests.harness import Difference, T, call, floats, record


def transform_sample(n):
    rows = T(np.float32([[0.875, 0.25, 1, -0.25, 0.875, 2, 0, 0]]))
    return call(floats(2, n, n, 3), rows, [n, n], 0.0, "BILINEAR")


def transform(tf, *args):
    names = ("images", "transforms", "output_shape", "fill_value", "interpolation", "fill_mode")
    return tf.raw_ops.ImageProjectiveTransformV3(**dict(zip(names, args, strict=False)))


@record("raw_ops.ImageProjectiveTransformV3", sample=transform_sample, run=transform, ulps=4, large=128)
def projective_transform(d):
    dtype = d.dtype(("float32", "uint8", "float64", "int32", "int64", "float16", "bfloat16", "bool"))
    images = d.tensor([d.size(1, 2), d.size(1, 5), d.size(1, 5), d.size(1, 3)], dtype, high=100)
    count = 3 if d.rarely() else d.choice([1, images.shape[0]])
    rows = []
    for _ in range(count):
        # Powers of two keep the inverse exact, so that rounding cannot move the gradient by a pixel.
        a, b, shear = d.choice([1, -1, 0.5, 2]), d.choice([1, -2, 0.25]), d.choice([0, 0.25, -0.5])
        x, y = d.int(-40, 40) / 4, d.int(-8, 8) / 4
        tilt = 0 if "float" in dtype else d.choice([0, 0.125, -0.5])
        rows.append([a, shear, x, 0, b, y, tilt, 0])
    size = d.choice([[0, 2], [2]]) if d.rarely() else [d.size(1, 5), d.size(1, 5)]
    interpolation = d.choice(["NEAREST", "BILINEAR"])
    mode = d.choice(["CONSTANT", "REFLECT", "WRAP", "NEAREST"])
    fill = d.choice([0.0, 2.5])
    return call(
        images, d.spell(T(np.float32(rows))), d.spell_ints(size, ["int32"]), fill, interpolation, mode
    )


Difference(
    "tf.raw_ops.ImageProjectiveTransformV3(images=[[[[1.0]]]], transforms=[[1, 0, 0, 0, 1, 0, 0, 0]], "
    "output_shape=[1, 1], fill_value=0, interpolation='CUBIC')",
    "an undefined result",
    "InvalidArgumentError",
    "An unknown `interpolation` or `fill_mode` is refused. TensorFlow only logs it.",
    run_theirs=False,
)
Difference(
    "s = tf.IndexedSlices(tf.constant([3.0, 4.0]), tf.constant([0, 0]), tf.constant([2])); "
    "tf.linalg.global_norm([s])",
    "5.0",
    "7.0",
    "Every op takes an `IndexedSlices` as its dense tensor, and returns dense tensors. TensorFlow's norms, "
    "clips, `cast` and `scalar_mul` work on the values, without adding up those of a repeated index.",
)


def suppression_sample(n):
    corners = floats(2, n, 2, low=0, high=8).array
    boxes = T(np.concatenate([corners, corners + 2], -1))
    return call(boxes, floats(2, n, low=0, seed=1), 8, pad_to_max_output_size=True)


@record(
    "image.non_max_suppression_padded",
    sample=suppression_sample,
    exempt={"compile export vmap meta": "how many boxes are looked at depends on data"},
)
def padded_suppression(d):
    # TensorFlow traces a graph for each new shape and option, so there are few of them.
    batch = d.choice([[], [2]])
    corners = d.tensor([*batch, 6, 2], "float32", low=-1, high=2).array
    sides = d.tensor([*batch, 6, 2], "float32", low=0.5, high=2).array * d.choice([1, 1, -1])
    boxes, scores = T(np.concatenate([corners, corners + sides], -1)), d.tensor([*batch, 6], "float32")
    options = d.choice(
        [{}, {"score_threshold": 0.5}, {"sorted_input": True, "canonicalized_coordinates": True}]
    )
    limit, threshold = T(np.int32(d.int(1, 8))), T(np.float32(d.choice([0.5, 0.25])))
    return call(
        boxes, scores, limit, threshold, pad_to_max_output_size=not d.rarely(), tile_size=4, **options
    )
