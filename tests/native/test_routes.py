"""Which route a call takes, seen through small ops whose rules say when they run."""

import subprocess
import sys

import pytest
import torch
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx

import torchtf as tf
from torchtf import _native

calls = []


def noted(name, function):
    def rule(*args):
        calls.append(name)
        return function(*args)

    return rule


def refuse(grad):
    raise LookupError("no gradient")


square = _native.define(
    "test_square(Tensor x, Tensor? unused) -> Tensor",
    noted("formula", lambda x, unused: x * x),
    fallback=noted("fallback", lambda x, unused: x * x),
    fake=lambda x, unused: torch.empty_like(x),
    setup=lambda ctx, inputs, output: ctx.save_for_backward(inputs[0]),
    backward=lambda ctx, grad: (2 * grad * ctx.saved_tensors[0], None),
)
tail = _native.define(
    "test_tail(Tensor x) -> Tensor",
    lambda x: x[1:],
    backward=lambda ctx, grad: torch.nn.functional.pad(grad, (1, 0)),
)
_refuse = _native.define("test_refuse(Tensor grad) -> Tensor", refuse, fake=torch.empty_like)
guard = _native.define(
    "test_guard(Tensor x) -> Tensor",
    lambda x: x,
    backward=lambda ctx, grad: _refuse(grad),
    jvp=lambda ctx, tangent: _refuse(tangent),
)
constants = _native.define("test_constants(Tensor x) -> (Tensor, Tensor)", lambda x: (x * 2, x.nonzero()))
ones = _native.define("test_ones(SymInt[] shape) -> Tensor", torch.ones)


class Variable(torch.nn.Parameter):
    pass


class Unknown(torch.Tensor):
    pass


@pytest.fixture
def x():
    calls.clear()
    return torch.tensor([1.0, 2.0], requires_grad=True)


@pytest.mark.parametrize("wrap", [lambda x: x, torch.nn.Parameter, Variable])
def test_plain_tensors_take_the_function_only_for_a_gradient(x, wrap):
    assert square(wrap(x), None).grad_fn.name() == "TestSquareBackward"
    with torch.no_grad():
        assert not square(wrap(x), None).requires_grad
    assert calls == ["fallback", "fallback"]


def test_a_subclass_in_any_position_takes_the_formula(x):
    assert type(square(x.as_subclass(Unknown), None)) is Unknown
    square(x, x.as_subclass(Unknown))
    assert calls == ["formula", "formula"]


def test_transforms_take_the_formula(x):
    assert torch.func.grad(lambda x: square(x, None).sum())(x).tolist() == [2, 4]
    assert torch.vmap(lambda x: square(x, None))(x).tolist() == [1, 4]
    with forward_ad.dual_level():
        result = square(forward_ad.make_dual(x.detach(), torch.ones(2)), None)
        assert forward_ad.unpack_dual(result).tangent.tolist() == [2, 4]
    assert calls == ["formula"] * 3


def test_tracers_see_the_registered_op(x):
    class Model(torch.nn.Module):
        def forward(self, x):
            return square(x, None) + ones(x.shape)

    graphs = [make_fx(Model())(x), torch.export.export(Model(), (x,)).module()]
    torch.compile(Model(), backend=lambda graph, _: graphs.append(graph) or graph, fullgraph=True)(x)
    for graph in graphs:
        assert "torchtf.test_square" in graph.code and "torchtf.test_ones" in graph.code
    assert torch.autograd.grad(graphs[1](x).sum(), x)[0].tolist() == [2, 4]


def test_a_view_is_copied_only_for_a_gradient(x):
    assert tail(x.detach()).data_ptr() == x[1:].data_ptr()
    tail(x).mul_(3).sum().backward()
    assert (x.tolist(), x.grad.tolist()) == ([1, 2], [0, 3])
    torch.library.opcheck(torch.ops.torchtf.test_tail.default, (x,))


@pytest.mark.parametrize(
    "differentiate",
    [
        lambda x: guard(x).relu_().sum().backward(),
        lambda x: torch.func.grad(lambda x: guard(x).sum())(x),
        lambda x: torch.func.jvp(guard, (x,), (x,)),
    ],
)
def test_custom_derivatives_are_never_dropped(x, differentiate):
    with pytest.raises(LookupError):
        differentiate(x)


def test_a_backward_that_raises_lets_the_forward_pass_compile(x):
    result = torch.compile(lambda x: guard(x) * 2, backend="aot_eager", fullgraph=True)(x)
    assert result.tolist() == [2, 4]
    with pytest.raises(LookupError):
        result.sum().backward()


def test_an_op_without_backward_has_no_gradient_on_any_route(x):
    for op in (constants, torch.ops.torchtf.test_constants):
        assert not op(x)[0].requires_grad
    assert torch.func.grad(lambda x: (constants(x)[0] + x).sum())(x).tolist() == [1, 1]


def test_a_transform_inside_a_compiled_function(x):
    gradient = torch.func.grad(lambda x: tf.mergeavg([x, x * x]))
    assert torch.compile(torch.vmap(gradient), backend="aot_eager", fullgraph=True)(x).tolist() == [1.5, 2.5]


@pytest.mark.routes
@pytest.mark.parametrize(("dtype", "has_kernel"), [(torch.float32, True), (torch.int8, False)])
def test_the_kernel_runs_where_it_is_loaded_and_takes_the_dtype(dtype, has_kernel):
    with torch.autograd.profiler.profile() as profile:
        tf.mergeadd([torch.ones(2, dtype=dtype)] * 2)
    ran = any(event.name == "torchtf_kernels::mergeadd" for event in profile.function_events)
    assert ran == (has_kernel and _native.instruction_set() is not None)


@pytest.mark.routes
def test_batched_gradients_reach_no_kernel_and_no_fallback(x):
    class Squaring(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return x.clone()

        @staticmethod
        def backward(ctx, grad):
            return tf.mergeadd([square(grad, None), grad])

    (rows,) = torch.autograd.grad(Squaring.apply(x), x, 2 * torch.eye(2), is_grads_batched=True)
    assert rows.tolist() == [[6, 0], [0, 6]] and calls == ["formula"]


def test_import_and_eager_calls_leave_dynamo_unloaded():
    code = "import sys, torch, torchtf as tf; x = torch.ones(2, requires_grad=True); "
    code += "tf.mergemax([x, x]).sum().backward(); sys.exit('torch._dynamo' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
