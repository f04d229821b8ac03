"""Every op record and metric on the device against the CPU, forward and backward."""

import numpy as np
import pytest
import torch

import torchtf as tf
from tests.cuda.device import DEVICE, needs_device, side_stream
from tests.harness.compare import assert_same, cotangent, portable, tensors_in, torch_inputs
from tests.metrics.cases import CASES, VARIANTS, each
from tests.suites.parameters import each_record

pytestmark = needs_device


def run(record, call, inputs, weights=None):
    """The tensors of the result, the gradients of the inputs, and the weights that gave those."""
    args, kwargs = call.bind(tf, [x.clone() for x in inputs])
    # With no operand to follow, an op follows the default device.
    with torch.device("cpu" if inputs or weights is None else DEVICE):
        results = tensors_in(record.function(tf)(*args, **kwargs))
    leaves, outputs = ([x for x in tensors if x.requires_grad] for tensors in (inputs, results))
    if weights is None:
        weights = [cotangent(portable(y)).torch() for y in outputs]
    if not (leaves and outputs):
        return results, [], weights
    weights = [weight.to(y.dtype) for weight, y in zip(weights, outputs, strict=True)]
    return results, list(torch.autograd.grad(outputs, leaves, weights, materialize_grads=True)), weights


@each_record("cuda")
@pytest.mark.parametrize("autocast", [False, True], ids=["plain", "autocast"])
def test_record(record, autocast):
    call, gradient = record.sample(33), record.gradient is True and record.values
    expected, expected_gradients, weights = run(record, call, torch_inputs(call, gradient=gradient))
    inputs, weights = torch_inputs(call, DEVICE, gradient), [weight.to(DEVICE) for weight in weights]
    # An op that cannot run without values has to wait for them.
    with side_stream(may_wait=not record.applies("meta")), torch.autocast(DEVICE, torch.float16, autocast):
        results, gradients, _ = run(record, call, inputs, weights)

    assert {y.device.type for y in results} <= {"cpu" if record.host else DEVICE}
    for what, got, want in (("result", results, expected), ("gradient", gradients, expected_gradients)):
        if autocast:
            got = [a.to(b.dtype) if a.dtype == torch.float16 else a for a, b in zip(got, want, strict=True)]
        # Devices differ in the order of sums and in their library functions, and autocast has 10 bits.
        exact = what == "result" and record.ulps == 0
        ulps = 2**19 if autocast else 0 if exact else max(8 * record.ulps, 64)
        assert_same(got, want, ulps, record.values, what)


@pytest.mark.routes
@each([*CASES, *VARIANTS])
@pytest.mark.parametrize("autocast", [False, True], ids=["plain", "autocast"])
def test_metric(case, autocast):
    rng, on_host, on_device = np.random.default_rng(0), case.build(), case.build()
    for step, weighted in enumerate([True, False, True]):
        batch = case.tensors(rng, 40)
        weight = torch.rand(len(batch[0])) if weighted else None
        on_host.update_state(*batch, sample_weight=weight)
        batch, weight = [x.to(DEVICE) for x in batch], weight.to(DEVICE) if weighted else None
        # The first batch moves the state.
        with side_stream(may_wait=step == 0), torch.autocast(DEVICE, enabled=autocast):
            on_device.update_state(*batch, sample_weight=weight)
            result = on_device.result()
    assert result.device.type == DEVICE
    torch.testing.assert_close(result.cpu(), on_host.result(), rtol=1e-5, atol=1e-6)
