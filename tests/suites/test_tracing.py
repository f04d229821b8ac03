"""Every sample under torch's transforms, and on devices that hold no values."""

import pytest
import torch
from torch._subclasses import FakeTensorMode

import torchtf as tf
from tests.harness.compare import assert_same, tensors_in, torch_gradients, torch_inputs
from tests.suites.parameters import each_record

META = torch._C.DispatchKey.Meta


def skip_on_old_torch(record, *names):
    if record.name in names and torch.__version__ < "2.11":
        pytest.skip("torch 2.10 cannot, as docs/semantics.md says")


def prepare(record):
    """Return the sample, and the op as a function of the sample's tensors alone."""
    call, op = record.sample(5), record.function(tf)

    def function(*tensors):
        args, kwargs = call.bind(tf, tensors)
        return op(*args, **kwargs)

    return call, function


@each_record("compile")
def test_compile(record):
    skip_on_old_torch(record, "random.gamma")
    torch.compiler.reset()
    call, function = prepare(record)
    gradient = record.gradient is True and record.values
    inputs, traced_inputs = torch_inputs(call, gradient=gradient), torch_inputs(call, gradient=gradient)
    expected = function(*inputs)
    result = torch.compile(function, fullgraph=True, dynamic=True, backend="aot_eager")(*traced_inputs)
    assert_same(result, expected, record.ulps, record.values)
    gradients = torch_gradients(result, traced_inputs)
    assert_same(gradients, torch_gradients(expected, inputs), max(record.ulps, 4), what="gradient")


@each_record("export")
def test_export(record):
    call, function = prepare(record)

    class Model(torch.nn.Module):
        def forward(self, *tensors):
            return tensors_in(function(*tensors))

    inputs = tuple(torch_inputs(call, gradient=False))
    exported = torch.export.export(Model(), inputs).module()
    assert_same(exported(*inputs), Model()(*inputs), record.ulps, record.values)


@each_record("vmap")
def test_vmap(record):
    skip_on_old_torch(record, "bitcast", "recompute_grad")
    call, function = prepare(record)
    first = torch_inputs(call, gradient=False)
    second = [x * 1.25 if x.is_floating_point() else x for x in first]
    # The last argument lets an op with no tensor input run inside vmap too.
    batches = [*map(torch.stack, zip(first, second, strict=True)), torch.zeros(2)]
    result = torch.vmap(lambda *xs: tensors_in(function(*xs[:-1])), randomness="different")(*batches)
    expected = zip(tensors_in(function(*first)), tensors_in(function(*second)), strict=True)
    assert_same(result, [torch.stack(pair) for pair in expected], record.ulps, record.values)


def assert_same_layout(record, result, expected, device):
    assert [(y.shape, y.dtype, y.device.type) for y in tensors_in(result)] == [
        (y.shape, y.dtype, "cpu" if record.host else device) for y in tensors_in(expected)
    ]


def without_values(record, call, function, device):
    if record.op == "random.gamma" and not torch.ops.aten._standard_gamma.default.has_kernel_for_dispatch_key(
        META
    ):
        pytest.skip("this torch has no meta kernel for the gamma sampler")
    inputs = [torch.empty(x.shape, dtype=getattr(torch, x.dtype), device=device) for x in call.tensors()]
    # With no operand to follow, an op follows the default device.
    with torch.device("cpu" if inputs else device):
        return function(*inputs)


@each_record("meta")
def test_meta(record):
    call, function = prepare(record)
    expected = function(*torch_inputs(call, gradient=False))
    assert_same_layout(record, without_values(record, call, function, "meta"), expected, "meta")


@each_record("meta")
def test_fake_cuda(record):
    call, function = prepare(record)
    expected = function(*torch_inputs(call, gradient=False))
    try:
        with FakeTensorMode():
            result = without_values(record, call, function, "cuda")
    except (RuntimeError, AssertionError) as error:
        if torch.version.cuda or not any(text in str(error) for text in NEEDS_CUDA_BUILD):
            raise
        pytest.skip("torch needs its CUDA build to fake this op")
    assert_same_layout(record, result, expected, "cuda")


NEEDS_CUDA_BUILD = ("not linked with support for cuda", "not compiled with CUDA", "without ATen_cuda")
