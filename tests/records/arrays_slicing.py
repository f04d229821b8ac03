"""Slices, reversals and the ops that return their input's value."""

import numpy as np
import torch

from tests.harness import ALL, FLOATING, Difference, call, floats, record
from tests.records.arrays_draws import data, grown, signed, vector, vectors
from tests.records.arrays_shapes import partial

MASKS = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")


@record("slice", sample=lambda n: call(floats(n, n), [1, 2], [-1, 3]), torch=lambda x, *_: x[1:, 2:5])
def slice_(d):
    shape = d.shape()
    begin = [d.int(0, size) // d.int(1, 3) for size in shape]
    size = [d.choice([-1, n - start, d.int(0, n - start)]) for n, start in zip(shape, begin, strict=True)]
    if d.rarely():
        d.choice([begin, size])[-1:] = d.choice([[-2], [5], [0, 0]])
    return call(data(d, shape), *vectors(d, begin, size))


def slice_spec(d, shape):
    """Return begin, end, strides and the masks, whose bits may collide."""
    count = d.int(0, len(shape)) + (d.int(0, 3) == 0)
    far = [2**31 - 1, -(2**31)]
    begin = [d.choice(far) if d.rarely() else d.int(-3, 3) // d.int(1, 2) for _ in range(count)]
    end = [d.choice(far) if d.rarely() else d.int(-5, 5) for _ in range(count)]
    strides = [d.choice([1, 1, 1, 2, 3, -1, -1, -2, -3]) for _ in range(count)]
    if count and d.rarely():
        strides[-1:] = d.choice([[0], [2**31 - 1], [1 - 2**31], [1, 1]])
    bits = lambda: d.int(0, 2**count - 1)  # noqa: E731
    ellipsis = d.choice([0, 1 << d.int(0, max(count - 1, 0))]) if count and not d.rarely() else bits()
    masks = [bits(), bits(), ellipsis, bits() & bits(), bits() & bits() & bits()]
    return begin, end, strides, dict(zip(MASKS, masks, strict=True))


@record(
    "strided_slice:backwards",
    sample=lambda n: call(floats(n, n), [-1, 1], [0, n], [-2, 1], end_mask=1),
    torch=lambda x, *_, **__: x[(len(x) - 1) % 2 :: 2, 1:].flip(0),
    large=2048,
)
@record(
    "strided_slice",
    sample=lambda n: call(floats(n, n), [1, 0], [n, -1], [2, 1]),
    torch=lambda x, *_: x[1::2, :-1],
)
def strided_slice(d):
    shape = d.shape()
    *spec, masks = slice_spec(d, shape)
    begin, end, strides = vectors(d, *spec)
    masks = {name: mask or d.choice([0, None]) for name, mask in masks.items()}
    return call(data(d, shape), begin, end, None if d.rarely() and begin is spec[0] else strides, **masks)


def sliced_shape(shape, begin, end, strides, masks):
    key = []
    for entry, (first, last, step) in enumerate(zip(begin, end, strides, strict=True)):
        open_first, open_last, ellipsis, new, shrink = (masks[name] >> entry & 1 for name in MASKS)
        span = slice(None if open_first else first, None if open_last else last, step)
        key.append(... if ellipsis else None if new else first if shrink else span)
    return np.empty(shape)[tuple(key)].shape


def scattered_back(shape, dy, **_):
    result = dy.new_zeros(shape)
    result[::2, 1:] = dy
    return result


@record(
    "raw_ops.StridedSliceGrad",
    sample=lambda n: call(
        shape=[2 * n, n], begin=[0, 1], end=[2 * n, n], strides=[2, 1], dy=floats(n, n - 1)
    ),
    torch=scattered_back,
    fresh=True,
)
def strided_slice_grad(d):
    shape = d.shape(1)
    *spec, masks = slice_spec(d, shape)
    try:
        dy_shape = sliced_shape(shape, *spec, masks)
    except (IndexError, ValueError):
        dy_shape = [1]
    arguments = dict(zip(("shape", "begin", "end", "strides"), vectors(d, shape, *spec), strict=True))
    return call(**arguments, dy=data(d, [*dy_shape, 2] if d.rarely() else dy_shape), **masks)


@record("reverse", sample=lambda n: call(floats(n, n), [1]), torch=torch.flip, fresh=True)
def reverse(d):
    shape = d.shape()
    axes = signed(d, d.permutation(range(len(shape)))[d.int(0, len(shape)) :], len(shape))
    return call(data(d, shape), d.spell_ints(axes + [d.axis(len(shape))] * d.rarely()))


@record("roll", sample=lambda n: call(floats(n, n), 3, 1), torch=torch.roll, fresh=True)
def roll(d):
    shape = d.shape()
    if d.bool():
        return call(data(d, shape), d.spell_int(d.int(-9, 9)), d.spell_int(d.axis(len(shape))))
    axes = [d.axis(len(shape)) for _ in range(d.int(1, 3))]
    return call(data(d, shape), vector(d, [d.int(-9, 9) for _ in axes] + [1] * d.rarely()), vector(d, axes))


def square(n):
    return call(floats(n, n))


@record("stop_gradient", sample=square, torch=torch.detach)
@record("identity", sample=square, torch=torch.clone, fresh=True)
def identity(d):
    return call(d.operand(special=True))


@record("identity_n", sample=lambda n: call([floats(n, n), floats(n)]), fresh=True)
def identity_n(d):
    return call([d.operand(special=True) for _ in range(d.int(1, 3))])


@record("compat.v1.placeholder_with_default", sample=lambda n: call(floats(n, n), [None, n]))
def placeholder_with_default(d):
    shape = d.shape()
    if d.rarely():
        return call(d.tensor(shape), [-1] * len(shape))
    return call(data(d, shape), partial(d, grown(d, shape) if d.rarely() else shape))


@record("raw_ops.PreventGradient", sample=lambda n: call(input=floats(n, n)), gradient="strict")
def prevent_gradient(d):
    return call(input=d.operand(special=True), message=d.choice(["", "why", None]))


def finite_or_raise(x, message):
    if not x.isfinite().all():
        raise ValueError(message)
    return x


CHECKED = {"sample": lambda n: call(floats(n, n), "message"), "torch": finite_or_raise}


@record("compat.v1.debugging.assert_all_finite")
@record("debugging.assert_all_finite", **CHECKED)
@record("debugging.check_numerics", **CHECKED)
def check_numerics(d):
    high = d.choice([4, 6e4])
    return call(d.operand(None, d.dtype(ALL if d.rarely() else FLOATING), 0, high, special=True), "message")


Difference(
    "v = tf.constant([1, 2]); tf.strided_slice(v, [0], [1], var=v)",
    "[1]",
    "TypeError",
    "`var` gives TensorFlow's result an `assign` method, which a plain tensor cannot have.",
)
