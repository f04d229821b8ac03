"""Activations and softmax."""

import functools

import torch
import torch.nn.functional as F

from tests.harness import (
    ALL,
    COMPLEX,
    FLOATING,
    INEXACT,
    REAL,
    Difference,
    T,
    call,
    floats,
    gradient_of,
    record,
)


def square(n):
    return call(floats(n, n))


def features(d, dtypes, special=False, high=8):
    return d.operand(dtype=d.dtype(ALL if d.rarely() else dtypes), low=-high, high=high, special=special)


def activation(dtypes, special, d):
    return call(features(d, dtypes, special))


for name, dtypes, plain, ulps in [
    ("relu", REAL, torch.relu, 0),
    ("relu6", REAL, F.relu6, 0),
    ("elu", FLOATING, F.elu, 2),
    ("selu", FLOATING, F.selu, 4),
    ("softsign", FLOATING, F.softsign, 2),
]:
    record(f"nn.{name}", sample=square, torch=plain, ulps=ulps, fresh=True)(
        functools.partial(activation, dtypes, False)
    )
    record(f"nn.{name}:special", ulps=ulps, gradient=False)(functools.partial(activation, dtypes, True))


@record("nn.leaky_relu", sample=square, torch=lambda x: F.leaky_relu(x, 0.2), ulps=1, fresh=True)
def leaky_relu(d):
    alpha = d.tensor([], "float32") if d.rarely() else d.choice([0.2, 0.01, 0, 3, -0.3])
    return call(features(d, REAL, special=True), alpha)


@record("nn.gelu", sample=square, torch=F.gelu, ulps=8, fresh=True, routes=True)
def gelu(d):
    x = d.operand(dtype=d.dtype(REAL if d.rarely() else FLOATING))
    return call(x, d.bool() and not (isinstance(x, T) and x.dtype == "float32"))


def tanh_gelu(tf, x):
    """TensorFlow's own float32 gradient is up to 35 ulps off where tanh nears 1, so it works in float64."""
    if tf.__name__ == "torchtf":
        return tf.nn.gelu(x, True)
    return tf.cast(tf.nn.gelu(tf.cast(x, tf.float64), True), tf.float32)


@record("nn.gelu:tanh", run=tanh_gelu, ulps=8, routes=True)
def gelu_in_float32(d):
    return call(d.tensor(dtype="float32"))


@record("nn.silu", sample=square, torch=F.silu, ulps=8, fresh=True)
def silu(d):
    if d.bool():
        return call(d.operand(dtype=d.dtype(REAL if d.rarely() else FLOATING), special=True))
    # The gradient for beta sums over every element.
    x = d.tensor(d.shape(max_rank=2), d.dtype(INEXACT), -1, 1)
    if x.dtype in COMPLEX:
        return call(x.array, 0.5)
    return call(x, d.choice([2, 0.7, d.tensor([], d.choice([x.dtype, "int32"]), -1, 1)]))


def logits_and_axis(d):
    x = d.tensor(dtype=d.dtype(ALL if d.rarely() else FLOATING), special=True)
    return x, None if d.bool() else d.spell_int(d.axis(len(x.shape)), ["int32"])


@record("nn.softmax", sample=square, torch=lambda x: x.softmax(-1), ulps=4)
@record("nn.log_softmax", sample=square, torch=lambda x: x.log_softmax(-1), ulps=4)
def softmax(d):
    x, axis = logits_and_axis(d)
    return call(d.spell(x), axis)


@record("compat.v1.nn.softmax", ulps=4)
@record("compat.v1.nn.log_softmax", ulps=4)
def softmax_v1(d):
    x, axis = logits_and_axis(d)
    return call(x, axis=0, dim=0) if d.rarely() else call(x, **{d.choice(["axis", "dim"]): axis})


Difference(
    gradient_of("tf.nn.relu(x)", "[np.nan]"),
    "[0.0]",
    "[1.0]",
    "At NaN, and for `softsign` at infinity, the gradient of an activation is that of torch's kernel.",
)
Difference(
    gradient_of("tf.nn.silu(x)", "1j") + ".numpy().imag",
    "0.597763",
    "-0.597763",
    "TensorFlow's `silu` lacks the conjugate that its other complex gradients have.",
)
