"""`constant` and `convert_to_tensor`, and through them the converter."""

import math

import numpy as np
import torch

from tests.harness import ALL, COMPLEX, Difference, T, call, floats, record
from tests.harness.compare import differentiable


def value_and_dtype(d):
    x = d.tensor(special=True)
    value = d.spell(x)
    if d.rarely():
        value = d.choice([None, [[1], [1, 2]], [1, [2]], [None], {1: 2}, 2**63, [1, 2**40], 1e39, range(3)])
    # Casting NaN or a negative float to an integer is undefined, and -1 as uint64 aborts TensorFlow.
    castable = [name for name in ALL if name not in ("uint64", "bfloat16", *COMPLEX)]
    if x.array.dtype.kind in "fc":
        castable = ["float32", "float64", "complex128"] if x.array.dtype.kind == "f" else ["complex64"]
        castable += ["int32"] if isinstance(value, (T, float)) else []
    if x.dtype == "bool" and not isinstance(value, (T, np.ndarray, np.generic)):
        castable = ["bool", "int32", "int64", "float32", "float64"]
    # TensorFlow hands a range to `tf.range`, which has kernels for few dtypes.
    if isinstance(value, range) or (type(value) is int and value == 2**63):
        castable = ["int32", "int64", "float32", "float64"]
    if isinstance(value, list) and call(value).tensors():
        castable = [x.dtype]
    return x, value, d.choice([None, d.spell_dtype(d.choice(castable))])


@record("compat.v1.constant")
@record("constant:list", sample=lambda n: call(floats(n).array.tolist()), torch=torch.tensor)
@record("constant", sample=lambda n: call(floats(n, n)), torch=lambda x: x.clone(), fresh=True)
def constant(d):
    x, value, dtype = value_and_dtype(d)
    if isinstance(value, list) and call(value).tensors():
        value = x
    shape = d.choice([None, None, [math.prod(x.shape)], d.shape(), [-1]])
    if shape is not None and isinstance(value, T) and differentiable(x):
        shape = list(x.shape)
    return call(value, dtype, shape)


@record("compat.v1.convert_to_tensor")
@record("convert_to_tensor", sample=lambda n: call([floats(n), floats(n, seed=1)]), large=2**20)
def convert_to_tensor(d):
    _, value, dtype = value_and_dtype(d)
    return call(value, **{d.choice(["dtype", "dtype_hint"]): dtype})


Difference(
    "tf.constant([True, 2])",
    "ValueError",
    "[1, 2]",
    "Bools mix with numbers in any order. TensorFlow takes `[2, True]` only.",
)
Difference(
    "tf.constant([np.True_, np.False_], tf.int32)",
    "TypeError",
    "[1, 0]",
    "In a list, numpy's bools convert to numbers as Python's do, and real numbers mix with complex ones.",
)
Difference(
    "tf.zeros(np.array([2.5]))",
    "[0.0, 0.0]",
    "ArgumentTypeError",
    "A size or an axis is never truncated. Whole numpy floats are accepted.",
)
Difference(
    "tf.tile([[7]], [tf.constant(1.0), tf.constant(2)])",
    "InvalidArgumentError",
    "[[7, 7]]",
    "A float tensor in a list of sizes is always cast. TensorFlow does so in `zeros`, and often elsewhere.",
)
Difference(
    "tf.zeros([2**50])",
    "ResourceExhaustedError",
    "RuntimeError",
    "Running out of memory raises what torch raises.",
)
Difference(
    "tf.constant([tf.constant(1), 2])",
    "ValueError",
    "[1, 2]",
    "`constant` stacks a list that holds tensors, as every other op does.",
)
Difference(
    "tf.constant(-1, tf.uint64)",
    "aborts",
    "18446744073709551615",
    "It wraps, as for the other unsigned types.",
    run_theirs=False,
)
Difference(
    "tf.constant('text')",
    "b'text'",
    "ValueError",
    "torch has no string tensors.",
    run_theirs=False,
)
Difference(
    "tf.constant([True], tf.bfloat16)",
    "TypeError",
    "[1.0]",
    "A Python bool converts to every numeric dtype, as it does to int32 and float32.",
)
Difference(
    "tf.math.real(tf.constant(2**63, tf.complex64))",
    "ValueError",
    "9.22337e+18",
    "An integer beyond int64 converts to every float and complex dtype, as it does to float32.",
)
