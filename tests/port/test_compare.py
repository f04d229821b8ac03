"""`compare` passes what is the same, and says exactly what is not."""

import re

import numpy as np
import pytest
import tensorflow
import torch

import torchtf as tf
from torchtf.testing import compare

X = np.float32([[1, 2], [3, 4]])


def same(x):
    return x


def nested(lib):
    def function(batch, scale, *, axis):
        x, ids = batch["x"], batch["ids"][0]
        picked = lib.gather(x, ids) * scale
        return {"sum": [lib.reduce_sum(picked, axis), None], "about": (x.shape, x.dtype, "text", 0.5, ids)}

    return function


@pytest.mark.parametrize("make", [np.array, tensorflow.constant, torch.tensor])
def test_nested_inputs_and_outputs_agree(make):
    batch = {"x": make(X), "ids": [make([1, 1])]}
    compare(nested(tensorflow), nested(tf), batch, 2.0, kwargs={"axis": 0})


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float64, torch.complex64])
def test_other_float_types(dtype):
    compare(tensorflow.square, tf.square, torch.tensor(X).to(dtype))


def test_special_and_empty_values_agree_with_themselves():
    compare(same, same, [np.float32([np.nan, np.inf, -np.inf, 0]), np.zeros((0, 2)), np.uint64(2**63)])


@pytest.mark.parametrize(
    ("original", "ported", "message"),
    [
        (
            lambda x: {"a": [x, x]},
            lambda x: {"a": [x, x + (x == 3) / 2]},
            "output['a'][1]: 1 of 4 elements differ, the worst at [1, 0]: "
            "ported 3.5, TensorFlow 3.0, off by 0.5",
        ),
        (same, torch.Tensor.double, "output: ported dtype float64, TensorFlow float32"),
        (same, torch.ravel, "output: ported shape (4,), TensorFlow (2, 2)"),
        (same, tf.bridge.numpy, "output: ported a numpy array, TensorFlow a tensor"),
        (lambda x: [x], lambda x: [x, x], "ported a sequence of length 2, TensorFlow a sequence of length 1"),
        (lambda x: {"a": x}, lambda x: {"b": x}, "ported a dict with keys ['b']"),
        (lambda x: True, lambda x: False, "output: ported False, TensorFlow True"),
        (lambda x: x * 1e-9, lambda x: x * 2e-9, "4 of 4 elements differ"),
        (lambda x: x * [1e9, 1e-3], lambda x: x * torch.tensor([1e9, 2e-3]), "2 of 4 elements differ"),
        (same, lambda x: x * torch.nan, "ported nan, TensorFlow 1.0"),
        (lambda x: tensorflow.constant(2**60), lambda x: torch.tensor(2**60 + 1), "off by 1"),
        (lambda x: x > 1, lambda x: x > 2, "at [0, 1]: ported False, TensorFlow True"),
        (lambda x: x + 1, lambda x: x.add_(1), "input[0] was changed: 4 of 4"),
        (same, torch.detach, "gradient of output for input[0]: 4 of 4"),
        (tensorflow.stop_gradient, same, "gradient of output for input[0]"),
        (same, lambda x: x.detach() + (x - x.detach()).flip(0), "gradient of output for input[0]"),
        (same, lambda x: x.nope, "the ported function raised AttributeError"),
    ],
)
def test_a_failure_says_what_differs(original, ported, message):
    x = torch.tensor(X)
    with pytest.raises(AssertionError, match=re.escape(message)):
        compare(original, ported, x)
    assert x.tolist() == X.tolist()
    assert not x.requires_grad


def test_a_changed_list_is_noticed():
    with pytest.raises(AssertionError, match=r"after the call, input\[0\]"):
        compare(lambda items: None, lambda items: items.append(1), [X])


def test_variables_must_end_up_equal():
    compare(
        lambda v: v.assign_add(X)[0, 0].numpy(),
        lambda v: tf.bridge.numpy(v.assign_add(X)[0, 0]),
        tf.Variable(X),
    )
    with pytest.raises(AssertionError, match=r"input\[0\]"):
        compare(lambda v: v.assign_add(X) is None, lambda v: False, tensorflow.Variable(X))


def test_tolerance_and_gradients_can_be_chosen():
    compare(same, lambda x: x.detach() * 1.001, X, rtol=1e-2, gradients=False)


def test_an_error_of_the_original_is_not_a_verdict():
    with pytest.raises(ZeroDivisionError):
        compare(lambda: 1 / 0, lambda: 1 / 0)
