"""Losses and moments where a looser formula would lose digits or derivatives."""

import numpy as np
import pytest
import tensorflow
import torch

import torchtf as tf
from tests.harness import floats
from tests.harness.compare import assert_same


def test_a_small_binary_loss_keeps_its_digits():
    logits = np.linspace(-60, 60, 41, dtype="float32")
    labels = (logits > 0).astype("float32")
    ours, theirs = (
        library.nn.sigmoid_cross_entropy_with_logits(labels, logits) for library in (tf, tensorflow)
    )
    np.testing.assert_allclose(ours, theirs, rtol=1e-6)


def test_the_binary_loss_has_its_curvature_at_zero():
    hessian = torch.func.hessian(lambda x: tf.nn.sigmoid_cross_entropy_with_logits(1.0, x))
    assert hessian(torch.tensor(0.0)) == 0.25


def test_rows_without_a_label_have_tensorflows_gradient_under_torch_func():
    logits = floats(2, 3).torch()
    gradient = torch.func.grad(lambda x: tf.nn.softmax_cross_entropy_with_logits(torch.zeros(2, 3), x).sum())
    assert_same(gradient(logits), logits.softmax(-1), 4)


@pytest.mark.parametrize("masked", [-1e9, -np.inf])
def test_masked_logits_have_tensorflows_gradient(masked):
    labels, logits = np.float32([[0.5, 0, 0], [0, 0, 0]]), np.float32([[1, 2, masked], [-1e9] * 3])
    theirs = tensorflow.constant(logits)
    with tensorflow.GradientTape() as tape:
        tape.watch(theirs)
        expected = tensorflow.nn.softmax_cross_entropy_with_logits(labels, theirs)
    ours = torch.tensor(logits, requires_grad=True)
    loss = tf.nn.softmax_cross_entropy_with_logits(labels, ours)
    loss.sum().backward()
    assert_same([loss, ours.grad], [expected, tape.gradient(expected, theirs)], 4)


@pytest.mark.parametrize("label", [-100, -1, 3])
def test_a_bad_label_raises_when_compiled(label):
    torch.compiler.reset()
    loss = torch.compile(tf.nn.sparse_softmax_cross_entropy_with_logits, fullgraph=True, backend="aot_eager")
    with pytest.raises(tf.errors.InvalidArgumentError, match=rf"labels\[1\] = {label} is outside \[0, 3\)"):
        loss(torch.tensor([0, label]), torch.zeros(2, 3))


def test_moments_far_from_the_origin():
    x = floats(4096, 3).array / 100 + 1e4
    np.testing.assert_allclose(tf.nn.moments(x, [0])[1], x.astype("float64").var(0), rtol=1e-5)
