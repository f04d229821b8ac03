"""Higher derivatives, torch.func, tracing, and devices whose values cannot be read."""

import functools

import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.autograd import gradcheck, gradgradcheck
from torch.utils.checkpoint import checkpoint

import torchtf as tf
from tests.reduce3.reference import DIFFERENTIABLE, NAMES, data, run
from torchtf.reduce3 import _pytorch

pytestmark = pytest.mark.routes


def smooth(*shapes, dtype=torch.float64):
    generator = torch.Generator().manual_seed(0)
    return [(torch.rand(shape, generator=generator, dtype=dtype) + 0.1).requires_grad_() for shape in shapes]


@pytest.mark.parametrize("name", DIFFERENTIABLE)
@pytest.mark.parametrize("shapes", [((2, 3), (2, 3)), ((3, 1), (1, 4)), ((8, 1, 2), (1, 9, 2))])
def test_first_and_second_derivatives(name, shapes):
    def function(x, y):
        return run(name, x, y, -1)

    x, y = smooth(*shapes)
    assert gradcheck(function, (x, y), fast_mode=True, check_forward_ad=True, check_batched_grad=True)
    assert gradgradcheck(function, (x, y), fast_mode=True, check_fwd_over_rev=True)
    assert gradgradcheck(lambda y: function(x.detach(), y), (y,), fast_mode=True)


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_second_derivatives_are_finite_at_the_edges(name):
    x = torch.tensor([[0.0, 0.0], [1.0, 2.0], [1.0, 2.0]], requires_grad=True)
    (grad,) = torch.autograd.grad(run(name, x, x, 1, all_distances=True).sum(), x, create_graph=True)
    assert torch.autograd.grad(grad.square().sum(), x)[0].isfinite().all()


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_torch_func_agrees_with_eager_at_ties_and_zeros(name, dtype):
    def function(x, y):
        return run(name, x, y, 1, all_distances=True)

    xs, y = data((3, 4, 5), dtype, signed=False), data((6, 5), dtype, 1, signed=False)
    xs[0, 0], xs[0, 1], y[1] = y[0], 0, 0
    torch.testing.assert_close(
        torch.vmap(function, (0, None))(xs, y), torch.stack([function(x, y) for x in xs])
    )
    if name in DIFFERENTIABLE:
        expected = torch.autograd.functional.jacobian(function, (xs[0], y))
        for jacobian in (torch.func.jacrev, torch.func.jacfwd):
            torch.testing.assert_close(jacobian(function, (0, 1))(xs[0], y), expected)


@pytest.mark.parametrize("op", [1, 3])
def test_opcheck(op):
    x, y = smooth((8, 1, 3), (1, 9, 3), dtype=torch.float32)
    torch.library.opcheck(torch.ops.torchtf.reduce3, (x, y, op, 0b100, False, False, 0.0))
    arguments = (torch.ones(8, 9), x.detach(), y.detach(), None, op, 0b100, False, True, op == 1)
    torch.library.opcheck(torch.ops.torchtf.reduce3_backward, arguments)


class Everything(torch.nn.Module):
    def forward(self, x, y):
        return [
            *(run(name, x, y, -1, all_distances=True) for name in NAMES),
            tf.reduce3.euclidean_distance(x, x, 1, all_distances=True),
            tf.reduce3.cosine_similarity(x, x + 1, axis=[0], keepdims=True),
            tf.reduce3.manhattan_distance(x, y[0], axis=1),
            tf.reduce3.dot(x[:, None].half(), y[None].half(), axis=-1).float(),
            tf.reduce3.dot(x, x),
        ]


def assert_same_with_gradients(function, eager, inputs):
    outcomes = []
    for each in (function, eager):
        results = each(*inputs)
        outcomes.append([*results, *torch.autograd.grad(sum(result.sum() for result in results), inputs)])
    torch.testing.assert_close(*outcomes)


def test_compile_with_dynamic_shapes():
    compiled = torch.compile(Everything(), fullgraph=True, dynamic=True, backend="aot_eager")
    assert_same_with_gradients(compiled, Everything(), smooth((4, 3), (5, 3), dtype=torch.float32))
    with torch.compiler.set_stance("fail_on_recompile"):
        assert_same_with_gradients(compiled, Everything(), smooth((9, 7), (11, 7), dtype=torch.float32))


def test_inductor_with_transposed_inputs():
    def function(x, y):
        return [tf.reduce3.euclidean_distance(x.T, y.T, 1, all_distances=True)]

    compiled = torch.compile(function, fullgraph=True)
    inputs = smooth((3, 8), (3, 9), dtype=torch.float32)
    outcomes = [torch.autograd.grad(f(*inputs), inputs, torch.ones(8, 9)) for f in (compiled, function)]
    torch.testing.assert_close(*outcomes)


def nearest(x, in_place=True):
    distances = tf.reduce3.euclidean_distance(x, x, 1, all_distances=True)
    if in_place:
        return [distances.mul_(2).fill_diagonal_(torch.inf).amin(1)]
    return [(2 * distances).masked_fill(torch.eye(len(x), dtype=torch.bool), torch.inf).amin(1)]


@pytest.mark.parametrize(
    "wrap",
    [
        lambda f: f,
        lambda f: functools.partial(checkpoint, f, use_reentrant=False),
        functools.partial(torch.compile, fullgraph=True, backend="aot_eager"),
    ],
)
def test_the_result_may_be_changed_in_place(wrap):
    inputs = smooth((9, 3), dtype=torch.float32)
    assert_same_with_gradients(wrap(nearest), lambda x: nearest(x, in_place=False), inputs)


@pytest.mark.parametrize("compiled", [False, True])
def test_out_may_be_an_input_that_the_gradient_needs(compiled):
    def function(x, overwrite=True):
        x = x + 1
        return [tf.reduce3.cosine_distance(x, x.T, 1, all_distances=True, out=x if overwrite else None)]

    ours = torch.compile(function, fullgraph=True, backend="aot_eager") if compiled else function
    assert_same_with_gradients(ours, lambda x: function(x, overwrite=False), smooth((9, 9)))


def test_one_out_serves_many_training_steps():
    (x,), out = smooth((4, 3)), torch.empty(4, dtype=torch.float64)
    for _ in range(2):
        tf.reduce3.dot(x, x, 1, out=out).sum().backward()
    torch.testing.assert_close(x.grad, 4 * x)
    with pytest.raises(ValueError, match="dot: out must not be a leaf that requires a gradient"):
        tf.reduce3.dot(x, x, 1, out=out.detach().requires_grad_())


def test_compile_of_vmap():
    def function(x, y):
        return torch.vmap(lambda a: tf.reduce3.cosine_distance(a, y, 1, all_distances=True))(x)

    x, y = data((2, 4, 3), torch.float64), data((5, 3), torch.float64)
    torch.testing.assert_close(
        torch.compile(function, fullgraph=True, backend="aot_eager")(x, y), function(x, y)
    )


def test_export():
    rows = {0: torch.export.Dim.DYNAMIC}
    program = torch.export.export(Everything(), (data((4, 3)), data((5, 3))), dynamic_shapes=(rows, rows))
    assert_same_with_gradients(program.module(), Everything(), smooth((9, 3), (8, 3), dtype=torch.float32))


@pytest.mark.parametrize("op", range(len(NAMES)))
@pytest.mark.parametrize("dtype", [torch.float16, torch.float64, torch.int64])
def test_the_pytorch_route_never_reads_values(op, dtype):
    x, y = (torch.empty(shape, dtype=dtype, device="meta") for shape in ((5, 1, 3), (1, 6, 3)))
    result = _pytorch.result_in_blocks(x, y, op, 0b100, False, False, 0.0)
    assert result.shape == (5, 6)
    if op < len(DIFFERENTIABLE) and dtype.is_floating_point:
        gradients = _pytorch.gradients_in_blocks(result, x, y, None, op, 0b100, False, True, True)
        assert [gradient.shape for gradient in gradients] == [x.shape, y.shape]
    with FakeTensorMode():
        x = torch.empty(5, 3, dtype=dtype, device="cuda")
        assert run(NAMES[op], x, x, 1, all_distances=True).device.type == "cuda"


def test_meta_tensors():
    x = torch.empty(5, 3, device="meta", requires_grad=True)
    tf.reduce3.euclidean_distance(x, x, 1, all_distances=True).sum().backward()
    assert x.grad.shape == x.shape
