"""Sorting, and finding the greatest elements."""

from functools import partial

import numpy as np
import torch

from tests.harness import ALL, INDEX, REAL, Difference, DType, T, call, floats, ints, record
from tests.records.math_unary import draw_dtype, values


def comparable(d):
    """Return a tensor with ties and infinities but no NaN, at times large enough for the other algorithms."""
    shape = d.shape() if d.int(0, 3) else d.choice([[2100], [3, 700], [700, 3], [2, 30, 40]])
    reach = d.choice([4, 120, 30000])
    x = values(d, shape, draw_dtype(d, REAL), -reach, reach)
    return T(np.where(np.isnan(x.array), np.ones_like(x.array), x.array), x.dtype)


@record("sort", sample=lambda n: call(floats(n, n)), torch=lambda x: x.sort().values, large=512)
@record(
    "argsort", sample=lambda n: call(floats(n, n)), torch=lambda x: x.argsort(stable=True).int(), large=512
)
def sort(d):
    x = comparable(d)
    direction = "UP" if d.rarely() else d.choice(["ASCENDING", "DESCENDING"])
    return call(d.spell(x), d.spell_int(d.axis(len(x.shape))), direction)


@record("math.top_k", sample=lambda n: call(floats(n, 5 * n), 4), torch=torch.topk, large=512, routes=True)
def top_k(d):
    x = comparable(d)
    size = x.shape[-1] if x.shape else 1
    k = d.choice([-1, size + 1]) if d.rarely() else d.int(0, min(size, d.choice([8, size])))
    return call(
        d.spell(x), d.spell_int(k), index_type=DType(d.dtype(ALL if d.rarely() else (*INDEX, "int16")))
    )


def position(d, names=("axis",)):
    x = values(d, d.shape(), draw_dtype(d, (*REAL, "bool")))
    axis = d.choice([None, d.axis(len(x.shape)), T(np.array(d.axis(len(x.shape)), d.choice(INDEX)))])
    dtype = d.dtype(ALL if d.rarely() else INDEX)
    return call(d.spell(x), **{d.choice(names): axis}, output_type=d.spell_dtype(dtype))


for name in ["argmax", "argmin"]:
    record(f"math.{name}", sample=lambda n: call(floats(n, n), 1), torch=getattr(torch, name))(position)
    record(f"compat.v1.{name}")(partial(position, names=("axis", "dimension")))


@record("compat.v1.math.in_top_k")
@record(
    "math.in_top_k",
    sample=lambda n: call(ints(n, high=n, dtype="int64"), floats(n, n), 3),
    torch=lambda targets, scores, k: (scores > scores.gather(1, targets[:, None])).sum(1) < k,
    routes=True,
)
def in_top_k(d):
    batch, classes = d.size(), d.size(high=6)
    targets = d.tensor([batch + d.rarely()], draw_dtype(d, INDEX, ("float32", "int16")), -1, classes)
    scores = values(d, [batch, classes] + [1] * d.rarely(), draw_dtype(d, ("float32",)))
    return call(targets=targets, predictions=d.spell(scores), k=d.int(-1, classes + 1))


Difference(
    "tf.argmax([1, 3], np.int64(0))", "TypeError", "1", "A numpy integer is an axis, as it is for `argmin`."
)
Difference(
    "tf.sort([1.0, np.nan, 0.0, 2.0])",
    "[0.0, 1.0, nan, 2.0]",
    "[0.0, 1.0, 2.0, nan]",
    "NaN is the greatest value in `sort`, `argsort` and `top_k`. In TensorFlow its place depends on the "
    "algorithm, and it can leave other values out of order.",
)
Difference(
    "tf.math.top_k([1, 3, 2, 3, 5], 3, sorted=False).values",
    "[3, 3, 5]",
    "[5, 3, 3]",
    "The values are the same. With `sorted=False` TensorFlow promises no order.",
)
Difference(
    "tf.argmax(np.arange(40000), output_type=tf.int16)",
    "-25537",
    "InvalidArgumentError",
    "An index type that is too narrow for the axis is refused, as in `top_k`.",
)
