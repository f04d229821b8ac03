"""Running one call on TensorFlow and on torchtf, and comparing all that a user can see."""

from contextlib import nullcontext

import pytest
import tensorflow as tf
from tensorflow.python.eager.context import context

import torchtf
from tests.harness.compare import (
    assert_same,
    cotangent,
    differentiable,
    leaves,
    portable,
    torch_gradients,
    torch_inputs,
)
from tests.harness.thresholds import as_if_large

# Gradients add up their terms in a different order, even where the values are exact.
GRADIENT_ULPS = 16
_SIZES = (nullcontext, as_if_large)


def tf_tensor(x):
    # `tf.cast` to bfloat16 would drop the sign of some NaNs.
    return tf.constant(x.array.astype(tf.as_dtype(x.dtype).as_numpy_dtype))


def our_error_type(error):
    """Return the type that torchtf must raise where TensorFlow raised `error`."""
    if isinstance(error, tf.errors.OpError):
        return getattr(torchtf.errors, type(error).__name__)
    return next(kind for kind in type(error).__mro__ if kind.__module__ == "builtins")


def _lacks_kernel(error):
    return isinstance(error, tf.errors.NotFoundError) and "Could not find device for node" in str(error)


def check(record, call):
    """Assert that torchtf treats `call` as TensorFlow does. Return whether it was valid."""
    # TensorFlow caches scalars by equality, so an earlier 0.0 would stand in for -0.0.
    context()._clear_caches()
    specs = call.tensors()
    theirs_in = [tf_tensor(x) for x in specs]
    watched = [x for x, spec in zip(theirs_in, specs, strict=True) if differentiable(spec)]
    gradient = bool(record.gradient and record.values and watched)

    def ours(inputs):
        args, kwargs = call.bind(torchtf, inputs)
        return record.function(torchtf)(*args, **kwargs)

    function = record.function(tf)
    args, kwargs = call.bind(tf, theirs_in)
    try:
        with tf.GradientTape() as tape:
            tape.watch(watched if gradient else [])
            expected = function(*args, **kwargs)
    except Exception as error:
        if not _lacks_kernel(error):
            for size in _SIZES:
                try:
                    with size():
                        result = ours(torch_inputs(call, gradient=False))
                except our_error_type(error):
                    continue
                raise AssertionError(f"returned {result!r} where TensorFlow raised {error!r}") from None
        return False

    theirs = _gradients(tape, expected, watched) if gradient else None
    # An op can take different routes with and without a gradient, and for a larger tensor.
    for size in _SIZES:
        with size():
            assert_same(ours(torch_inputs(call, gradient=False)), expected, record.ulps, record.values)
            if gradient:
                inputs = torch_inputs(call)
                result = ours(inputs)
                assert_same(result, expected, record.ulps)
                _check_gradients(record, theirs, result, inputs)
    return True


def _gradients(tape, expected, watched):
    """Return TensorFlow's gradients, the error that it raises, or None if no output has any."""
    outputs = [y for y in leaves(expected) if tf.is_tensor(y) and differentiable(portable(y))]
    if not outputs:
        return None
    try:
        weights = [tf_tensor(cotangent(portable(y))) for y in outputs]
        theirs = tape.gradient(outputs, watched, weights, tf.UnconnectedGradients.ZERO)
        return [tf.convert_to_tensor(each) for each in theirs]
    except Exception as error:
        return error


def _check_gradients(record, theirs, result, inputs):
    if isinstance(theirs, list):
        assert_same(torch_gradients(result, inputs), theirs, max(record.ulps, GRADIENT_ULPS), what="gradient")
    elif theirs is not None and record.gradient == "strict":
        with pytest.raises(our_error_type(theirs)):
            torch_gradients(result, inputs)
