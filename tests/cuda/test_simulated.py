"""Every record's sample and draws, and every metric, on a simulated GPU."""

import contextlib

import numpy as np
import pytest
import torch

import torchtf as tf
from tests.cuda import rules
from tests.cuda.calls import drawn_calls, each_metric_function, run
from tests.cuda.simulation import Simulation, fetch, send
from tests.harness import call, floats, ints
from tests.harness.compare import assert_same, torch_inputs
from tests.metrics.cases import CASES, VARIANTS, each
from tests.suites.parameters import each_record
from torchtf._native import routes

# The first asks whether a tensor is `meta`. The others' records make Variables on the host.
NOT_SIMULATED = {"get_static_value", "GradientTape:programs", "custom_gradient:rules"}
# Where a size, an axis or a seed that came as a device tensor is read.
READS_ARGUMENTS = (
    "_core/shapes.py",
    "ops/linalg/products.py",
    "ops/random/seeding.py",
    "ops/runtime/eager.py",
)


@pytest.fixture(autouse=True)
def _eager_routes(monkeypatch):
    monkeypatch.setattr(routes, "_len_torch_dispatch_stack", lambda: 0)


def faults(function, call, gradient, ulps=0, values=True, mixed=False):
    """Check a call's values against the CPU's. If `mixed`, every other constant operand stays on the host."""
    inputs = torch_inputs(call, gradient=gradient)
    there = [x if mixed and i % 2 and not x.requires_grad else send(x) for i, x in enumerate(inputs)]
    simulation = Simulation()
    try:
        *expected, weights = run(function, call, inputs)
    except Exception:
        # The device may refuse the call or mask its bad values, and may read them to say which they are.
        with simulation, contextlib.suppress(Exception):
            run(function, call, there, "meta", [])
        return {fault for fault in simulation.faults if fault[0] == rules.ASSERTS}
    weights = [send(weight) for weight in weights]
    with simulation:
        result, gradients, _ = run(function, call, there, "meta", weights)
    assert_same(fetch(result), expected[0], ulps, values, f"{call}: result")
    assert_same(fetch(gradients), expected[1], max(ulps, 16), what=f"{call}: gradient")
    return simulation.faults


def without_waits(found, places):
    """Drop the waits whose place starts with one of `places`."""
    return {
        (rule, op, place) for rule, op, place in found if rule != rules.WAITS or not place.startswith(places)
    }


@each_record()
def test_record(record, pytestconfig):
    if record.name in NOT_SIMULATED:
        pytest.skip("cannot be simulated")
    function, differentiable = record.function(tf), record.gradient is True and record.values
    found = set()
    for index, drawn in enumerate(drawn_calls(record, pytestconfig)):
        gradient = differentiable and index % 2 == 0
        # A record's own function may use torch's operators, which move nothing.
        mixed = index % 3 == 2 and not record.run
        found |= faults(function, drawn, gradient, record.ulps, record.values, mixed=mixed)
    assert not without_waits(found, ("",) if rules.may_wait(record, drawn=True) else READS_ARGUMENTS)
    if record.applies("cuda"):
        found = faults(function, record.sample(33), differentiable, record.ulps, record.values)
        assert not without_waits(found, ("",) if rules.may_wait(record) else ())


@pytest.mark.parametrize("dtype", ["int32", "int64"])
@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("ij,jk", [(2, 3), (3, 4)]),
        ("b...a,...aC,CC", [(2, 1, 3), (5, 4, 3, 2), (2, 2)]),
        ("ij,jk,kl->i", [(2, 3), (3, 4), (4, 2)]),
        ("i,j->", [(2**11,), (2**11,)]),
    ],
)
def test_integer_einsum_wraps_as_on_the_cpu(equation, shapes, dtype):
    limits = np.iinfo(dtype)
    inputs = [ints(*shape, low=limits.min, high=limits.max, dtype=dtype) for shape in shapes]
    assert not faults(tf.einsum, call(equation, *inputs), False)


def test_a_list_of_device_tensors_sets_the_device_of_random_numbers():
    assert not faults(tf.random.normal, call([2], stddev=[floats(), 1.0]), False, values=False)


@each_metric_function
def test_metric_function(function, batch):
    assert not faults(function, batch, True, ulps=4)


@each([*CASES, *VARIANTS])
def test_metric(case):
    rng, on_host, on_device, simulation = np.random.default_rng(0), case.build(), case.build(), Simulation()
    for weight in (None, 2.0, torch.tensor(3.0)):
        batch = case.tensors(rng, 6)
        expected = on_host(**case.keywords(batch), sample_weight=weight), on_host.result()
        batch = [send(x) for x in batch]
        with simulation:
            found = on_device(**case.keywords(batch), sample_weight=weight), on_device.result()
        torch.testing.assert_close(fetch(found), expected)
    for label in (-3, 99):
        bad = send(torch.full_like(fetch(batch[0]), label))
        with simulation:
            on_device.update_state(bad, *batch[1:])
    assert not simulation.faults


@pytest.mark.parametrize(
    ("function", "rule"),
    [
        (lambda x: x.sum().item(), rules.WAITS),
        (lambda x: x[[0, 1]], rules.WAITS),
        (lambda x: x + torch.ones(2), rules.MIXES),
        (lambda x: x.long() @ x.long(), rules.LACKS),
        (lambda x: x[x.long() + 2], rules.ASSERTS),
    ],
)
def test_the_simulation_sees_each_kind_of_fault(function, rule):
    x = send(torch.ones(2))
    with Simulation() as simulation, contextlib.suppress(IndexError):
        tf.nest.map_structure(function, x)
    assert {fault[0] for fault in simulation.faults} == {rule}
