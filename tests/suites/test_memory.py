"""No op writes to its inputs, minds their strides, or hands out a Variable's memory."""

import random

import pytest
import torch

import torchtf as tf
from tests.harness import Draw
from tests.harness.compare import assert_same, tensors_in, torch_inputs
from tests.suites.parameters import each_record
from torchtf._core.convert import VariableBase

REFUSALS = (tf.errors.OpError, ValueError, TypeError, LookupError, ArithmeticError, NotImplementedError)


def run(record, call, inputs):
    args, kwargs = call.bind(tf, inputs)
    return record.function(tf)(*args, **kwargs)


def valid_calls(record):
    """Yield calls that torchtf accepts, with their inputs and results."""
    draw = Draw(random.Random(0).randint)
    for call in [record.draw(draw) for _ in range(12)] + ([record.sample(5)] if record.sample else []):
        inputs = torch_inputs(call, gradient=False)
        try:
            result = run(record, call, inputs)
        except REFUSALS:
            continue
        yield call, inputs, result


def strided(x):
    """Return the same values with reversed axis order in memory, gaps and an offset."""
    order = list(reversed(range(x.dim())))
    room = torch.empty([2 * x.shape[axis] + 1 for axis in order], dtype=x.dtype).permute(order)
    return room[(slice(1, None, 2),) * x.dim()].copy_(x)


def shares_memory(result, inputs):
    held = {x.untyped_storage().data_ptr() for x in inputs if x.numel()}
    return any(y.untyped_storage().data_ptr() in held for y in tensors_in(result) if y.numel())


@each_record()
def test_memory(record):
    checked = 0
    for call, inputs, result in valid_calls(record):
        checked += 1
        assert_same(inputs, torch_inputs(call, gradient=False), what=f"{call}: input")
        again = run(record, call, [strided(x) for x in inputs])
        assert_same(again, result, record.ulps, record.values, f"{call}: result on strided inputs")
        if record.fresh:
            assert not shares_memory(result, inputs), call
            for y in tensors_in(result):
                assert not y.numel() or all(s or n == 1 for s, n in zip(y.stride(), y.shape, strict=True)), (
                    call
                )
        if not record.run:
            variables = [torch.Tensor._make_subclass(VariableBase, x) for x in inputs]
            assert not shares_memory(run(record, call, variables), variables), f"{call}: view of a Variable"
    if not checked:
        pytest.fail("no valid call was drawn")
