"""Every op record and metric on the device against the CPU, forward and backward."""

import contextlib

import numpy as np
import pytest
import torch

import torchtf as tf
from tests.cuda import rules
from tests.cuda.calls import drawn_calls, each_metric_function, run
from tests.cuda.device import DEVICE, needs_device, side_stream
from tests.harness.compare import assert_same, tensors_in, torch_inputs
from tests.metrics.cases import CASES, VARIANTS, each
from tests.suites.parameters import each_record

pytestmark = needs_device


def check(function, call, gradient, ulps, values=True, may_wait=False, autocast=False):
    """Compare a call's result and gradients with the CPU's, and return the devices of the result."""
    *expected, weights = run(function, call, torch_inputs(call, gradient=gradient))
    sources, weights = torch_inputs(call, DEVICE, gradient), [weight.to(DEVICE) for weight in weights]
    with side_stream(may_wait), torch.autocast(DEVICE, torch.float16, autocast):
        # Copied on this stream, so that a kernel on any other finds them unwritten.
        *found, _ = run(function, call, [x.clone() for x in sources], DEVICE, weights)

    for what, got, want in zip(
        ("result", "gradient"), map(tensors_in, found), map(tensors_in, expected), strict=True
    ):
        if autocast:
            got = [a.to(b.dtype) if a.dtype == torch.float16 else a for a, b in zip(got, want, strict=True)]
        # Devices differ in the order of sums and in their library functions, and autocast has 10 bits.
        bound = 2**19 if autocast else 0 if what == "result" and ulps == 0 else max(8 * ulps, 64)
        assert_same(got, want, bound, values, what)
    return {y.device.type for y in tensors_in(found[0])}


@each_record("cuda")
@pytest.mark.parametrize("autocast", [False, True], ids=["plain", "autocast"])
def test_record(record, autocast):
    function, gradient = record.function(tf), record.gradient is True and record.values
    devices = check(
        function, record.sample(33), gradient, record.ulps, record.values, rules.may_wait(record), autocast
    )
    assert devices <= {"cpu" if record.host else DEVICE}


@each_record("cuda")
def test_drawn_calls(record, pytestconfig):
    """These bring the other dtypes, and bad input, after which the device must still work."""
    function, gradient = record.function(tf), record.gradient is True and record.values
    for call in drawn_calls(record, pytestconfig):
        try:
            run(function, call, torch_inputs(call, gradient=gradient))
        except Exception:
            with contextlib.suppress(Exception):
                run(function, call, torch_inputs(call, DEVICE, False), DEVICE)
            assert torch.ones((), device=DEVICE).item() == 1, call
        else:
            check(function, call, gradient, record.ulps, record.values, may_wait=True)


@each_metric_function
def test_metric_function(function, batch):
    assert check(function, batch, True, ulps=4) == {DEVICE}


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
