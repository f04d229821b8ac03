"""The calls that the real and the simulated device both get, and how one is run."""

import contextlib
import random
import re

import numpy as np
import pytest
import torch

import torchtf as tf
from tests.harness import Draw, T, call
from tests.harness.compare import cotangent, portable, tensors_in
from tests.metrics.cases import CASES


def drawn_calls(record, pytestconfig):
    """A sixth as many calls as `--examples`, valid or not."""
    draw = Draw(random.Random(0).randint)
    return [record.draw(draw) for _ in range(pytestconfig.getoption("examples") // 6)]


def _metric_functions():
    for case in CASES:
        name = re.sub("(?<=[a-z])(?=[A-Z])", "_", case.name).lower()
        if name in tf.metrics.__all__:
            batch = call(*map(T, case.draw(np.random.default_rng(0), 6)))
            yield pytest.param(getattr(tf.metrics, name), batch, id=name)


# A metric's state holds no graph, but its function serves as a loss.
each_metric_function = pytest.mark.parametrize(("function", "batch"), list(_metric_functions()))


def run(function, call, inputs, device="cpu", weights=None):
    """The result, the gradients of the inputs, and the weights that gave those. `weights=[]` skips both."""
    args, kwargs = call.bind(tf, inputs)
    # With no operand to follow, an op follows the default device.
    with contextlib.nullcontext() if inputs else torch.device(device):
        result = function(*args, **kwargs)
    leaves, outputs = ([x for x in tensors if x.requires_grad] for tensors in (inputs, tensors_in(result)))
    if not (leaves and outputs) or weights == []:
        return result, [], []
    weights = weights or [cotangent(portable(y)).torch() for y in outputs]
    weights = [weight.to(y.dtype) for weight, y in zip(weights, outputs, strict=True)]
    return result, torch.autograd.grad(outputs, leaves, weights, materialize_grads=True), weights
