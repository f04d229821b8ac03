"""The merges under autograd, torch.func and torch.compile."""

import pytest
import torch
from torch._subclasses import FakeTensorMode
from torch.autograd import gradcheck, gradgradcheck

import torchtf as tf

pytestmark = pytest.mark.routes

DIFFERENTIABLE = [tf.mergeadd, tf.mergeavg, tf.mergemax]


def leaves(count=3, shape=(2, 3), dtype=torch.float64):
    values = torch.randn(count, *shape, generator=torch.Generator().manual_seed(0))
    return [value.to(dtype, copy=True).requires_grad_() for value in values]


@pytest.mark.parametrize("merge", DIFFERENTIABLE)
@pytest.mark.parametrize("shape", [(), (2, 3)])
def test_derivatives(merge, shape):
    def function(a, b, c):
        return merge([a, b, c, a.cos(), torch.zeros(shape, dtype=a.dtype), b])

    assert gradcheck(function, leaves(shape=shape), check_forward_ad=True, check_batched_grad=True)
    assert gradgradcheck(function, leaves(shape=shape), check_fwd_over_rev=True, check_batched_grad=True)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
@pytest.mark.parametrize("transformed", [False, True])
def test_the_first_maximum_gets_the_whole_gradient(dtype, transformed):
    values = torch.tensor([[1, 2, 0, torch.nan], [1, 3, torch.nan, torch.nan], [0, 3, 5, 1]], dtype=dtype)
    inputs = [row.repeat(3000).requires_grad_() for row in values]
    grad = torch.tensor([2, torch.inf, 4, 5], dtype=dtype).repeat(3000)
    if transformed:
        (grads,) = torch.func.vjp(tf.mergemax, inputs)[1](grad)
    else:
        grads = torch.autograd.grad(tf.mergemax(inputs), inputs, grad)
    expected = torch.tensor([[2, 0, 0, 5], [0, torch.inf, 4, 0], [0, 0, 0, 0]], dtype=dtype).repeat(1, 3000)
    assert torch.equal(torch.stack(list(grads)), expected)


@pytest.mark.parametrize("merge", DIFFERENTIABLE)
@pytest.mark.parametrize("count", [1, 3])
def test_the_result_and_each_gradient_can_be_written_to(merge, count):
    inputs = leaves(count)
    merge(inputs).relu_().sum().backward()
    for position, tensor in enumerate(inputs):
        tensor.grad.fill_(position)
    assert [tensor.grad.unique().tolist() for tensor in inputs] == [[position] for position in range(count)]


def test_an_index_has_no_gradient():
    assert not tf.mergemaxindex(leaves()).requires_grad


@pytest.mark.parametrize("merge", [*DIFFERENTIABLE, tf.mergemaxindex])
def test_vmap_over_a_later_input(merge):
    fixed, *batch = leaves(5)
    result = torch.vmap(lambda x: merge([fixed, -fixed, x]))(torch.stack(batch))
    torch.testing.assert_close(result, torch.stack([merge([fixed, -fixed, x]) for x in batch]))


@pytest.mark.parametrize("merge", DIFFERENTIABLE)
def test_jvp_agrees_with_backward(merge):
    inputs = leaves()
    tangents = [tensor.detach().sin() for tensor in inputs]
    grads = torch.autograd.grad(merge(inputs).sum(), inputs)
    expected = sum(grad * tangent for grad, tangent in zip(grads, tangents, strict=True))
    torch.testing.assert_close(torch.func.jvp(merge, (inputs,), (tangents,))[1], expected)


@pytest.mark.parametrize("name", ["mergeadd", "mergeavg", "mergemax", "mergemaxindex", "mergemax_backward"])
def test_opcheck(name):
    inputs = [tensor.detach().T.requires_grad_() for tensor in leaves()]
    args = (inputs[0], tf.mergemaxindex(inputs), 3) if name == "mergemax_backward" else (inputs,)
    torch.library.opcheck(getattr(torch.ops.torchtf, name).default, args)


def test_compiles_as_one_graph_for_any_size():
    def function(a, b):
        return sum(merge([a, b, a]) for merge in DIFFERENTIABLE) * (1 + tf.mergemaxindex([a, b], tf.int64))

    compiled = torch.compile(function, fullgraph=True, dynamic=True, backend="aot_eager")
    for shape, stance in (((2, 3), "default"), ((5, 4), "fail_on_recompile")):
        inputs = leaves(2, shape, torch.float32)
        with torch.compiler.set_stance(stance):
            result = compiled(*inputs)
        expected = function(*inputs)
        torch.testing.assert_close(result, expected)
        torch.testing.assert_close(*(torch.autograd.grad(y.sum(), inputs) for y in (result, expected)))


@pytest.mark.parametrize("merge", [*DIFFERENTIABLE, tf.mergemaxindex])
def test_no_value_is_read_and_nothing_is_made_on_the_host(merge):
    inputs = [torch.empty(2, 3, device="meta", requires_grad=True) for _ in range(3)]
    result = merge(inputs)
    grads = torch.autograd.grad(result.sum(), inputs) if result.requires_grad else []
    assert all(x.is_meta and x.shape == (2, 3) for x in (result, *grads))
    with FakeTensorMode():
        assert merge([torch.empty(2, 3, device="cuda")] * 3).is_cuda
