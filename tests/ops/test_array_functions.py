"""The array ops that are autograd Functions: `strided_slice`, `check_numerics` and `prevent_gradient`."""

import pytest
import torch
from torch.autograd import forward_ad

import torchtf as tf

BAD = tf.errors.InvalidArgumentError

# begin, end, strides, and the five masks.
SPECS = [
    ([0, 1], [2, 3], [1, 1], [0, 0, 0, 0, 0]),
    ([-1, 0, 3], [0, 0, 0], [-1, 2, -2], [0, 3, 0, 0, 0]),
    ([1, 0, 0, -1], [0, 0, 0, 0], [1, 1, 1, -3], [0, 8, 4, 2, 1]),
    ([], [], [], [0, 0, 0, 0, 0]),
]


def sample():
    return torch.linspace(1, 2, 24, dtype=torch.float64).view(2, 3, 4).requires_grad_()


def compiled(function):
    torch.compiler.reset()
    return torch.compile(function, fullgraph=True, backend="aot_eager")


FUNCTIONS = [
    *[lambda x, spec=spec: tf.strided_slice(x, *spec[:3], *spec[3]) for spec in SPECS],
    lambda x: tf.check_numerics(x, "here"),
]


@pytest.mark.parametrize("function", FUNCTIONS)
def test_derivatives(function):
    assert torch.autograd.gradcheck(function, sample(), check_forward_ad=True, check_batched_grad=True)
    assert torch.autograd.gradgradcheck(function, sample(), check_fwd_over_rev=True)
    x, tangent = sample().detach(), sample().detach() ** 2
    assert torch.equal(torch.func.jvp(function, (x,), (tangent,))[1], function(tangent))
    assert torch.equal(torch.func.jacrev(function)(x), torch.func.jacfwd(function)(x))


@pytest.mark.parametrize("function", [*FUNCTIONS, tf.prevent_gradient])
def test_the_result_may_be_written_to(function):
    x = sample()
    result = function(x)
    assert isinstance(result.grad_fn, torch.autograd.function.BackwardCFunction)
    result.neg_()
    assert torch.equal(x, sample())


@pytest.mark.parametrize(
    ("name", "arguments"), [*[("strided_slice", spec) for spec in SPECS[:3]], ("check_numerics", ("here",))]
)
def test_opcheck(name, arguments):
    torch.library.opcheck(getattr(torch.ops.torchtf, name).default, (sample(), *arguments))


def test_strided_slice_takes_the_extremes_of_int64():
    x, most = torch.arange(4), 2**63 - 1
    for begin, end, stride in [
        (most, -most, -1),
        (-most, most, most),
        (most, -most - 1, -most),
        (0, most, 2),
    ]:
        assert tf.strided_slice(x, [begin], [end], [stride]).tolist() == x.tolist()[begin:end:stride]


TRANSFORMS = [
    lambda function: function,
    compiled,
    torch.vmap,
    lambda function: compiled(torch.vmap(function)),
]


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_check_numerics_raises(transform):
    check = transform(lambda x: tf.check_numerics(x, "here"))
    assert check(torch.ones(2)).tolist() == [1, 1]
    with pytest.raises(BAD, match="here : Tensor had Inf and NaN values"):
        check(torch.tensor([torch.nan, -torch.inf]))


@pytest.mark.parametrize("check", [tf.check_numerics, tf.debugging.assert_all_finite])
def test_compiling_keeps_a_check_whose_result_is_unused(check):
    def function(x):
        check(x, "here")
        return x + 1

    with pytest.raises(BAD, match="here"):
        compiled(function)(torch.tensor([torch.nan], requires_grad=True))


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_check_numerics_checks_the_gradient(transform):
    result = transform(lambda x: tf.check_numerics(x, "here").sqrt())(torch.zeros(2, requires_grad=True))
    with pytest.raises(BAD, match=r"gradient.*here : Tensor had Inf values"):
        result.sum().backward()


def test_assert_all_finite_does_not_check_the_gradient():
    x = torch.zeros(1, requires_grad=True)
    tf.debugging.assert_all_finite(x, "here").sqrt().backward()
    assert x.grad.isinf()


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_prevent_gradient_raises_only_in_the_backward_pass(transform):
    result = transform(lambda x: tf.prevent_gradient(x * 2, "why") + 1)(torch.ones(2, requires_grad=True))
    assert result.tolist() == [3, 3]
    with pytest.raises(LookupError, match="why"):
        result.sum().backward()


def test_prevent_gradient_under_torch_func_and_forward_mode():
    x = torch.tensor(1.0)
    with pytest.raises(LookupError):
        torch.func.grad(tf.prevent_gradient)(x)
    with pytest.raises(LookupError), forward_ad.dual_level():
        tf.prevent_gradient(forward_ad.make_dual(x, x.clone()))


@pytest.mark.parametrize(
    ("op", "error"), [(tf.prevent_gradient, LookupError), (lambda x: tf.check_numerics(x, "here"), BAD)]
)
def test_compiled_torch_func_keeps_the_rule_of_the_gradient(op, error):
    with pytest.raises(error):
        compiled(torch.func.grad(lambda x: op(x).sqrt()))(torch.tensor(0.0))


def test_prevent_gradient_spares_other_paths():
    x, w = torch.ones(1, requires_grad=True), torch.ones(1, requires_grad=True)
    assert torch.autograd.grad(tf.prevent_gradient(x) * w * 3, w)[0].item() == 3
