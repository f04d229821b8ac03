"""The table of elementwise kernels beside its formulas: layouts, dtypes, gradients and routes."""

import ctypes
import math
from functools import partial

import pytest
import torch
from torch.utils.checkpoint import checkpoint

import torchtf as tf
from tests.harness.thresholds import as_if_large
from torchtf import _native
from torchtf.ops.math import elementwise

pytestmark = [pytest.mark.routes, pytest.mark.skipif(not _native.instruction_sets(), reason="no kernels")]


def named(module, names):
    return {name: getattr(module, name) for name in names.split()}


UNARY = {
    **named(tf.math, "sqrt rsqrt exp expm1 log log1p sin cos tan asin acos atan sinh cosh tanh asinh acosh"),
    **named(tf.math, "atanh erf erfc erfinv ndtri digamma bessel_i0 bessel_i0e bessel_i1 bessel_i1e sigmoid"),
    **named(tf.math, "softplus log_sigmoid reciprocal_no_nan sign is_nan is_inf is_finite abs square lgamma"),
    **named(tf.nn, "elu selu softsign silu gelu"),
    "gelu_tanh": partial(tf.nn.gelu, approximate=True),
}
COMPARISONS = named(tf.math, "equal not_equal less less_equal greater greater_equal")
BINARY = {
    **named(tf.math, "divide_no_nan multiply_no_nan xdivy xlogy xlog1py atan2 squared_difference floormod"),
    **COMPARISONS,
    "pow": tf.pow,
    "truncatemod": tf.truncatemod,
    "binary_loss": lambda x, y: tf.nn.sigmoid_cross_entropy_with_logits(y.expand_as(x), x),
    "weighted_loss": lambda x, y: tf.nn.weighted_cross_entropy_with_logits(y.expand_as(x), x, y),
}
ALL = UNARY | BINARY
# Several blocks, and no multiple of a vector.
SHAPE = (183, 181)


class Unknown(torch.Tensor):
    """A subclass takes the formula."""


def formula(function, *operands):
    return function(*(x.as_subclass(Unknown) for x in operands)).as_subclass(torch.Tensor)


@pytest.fixture(autouse=True)
def _seeded_kernels():
    torch.manual_seed(0)
    with as_if_large():
        yield


def operands_of(name, dtype=torch.float32, special=()):
    x = (torch.rand(SHAPE) * 2 - 1) * torch.tensor([0.9, 7]).repeat(91)[: SHAPE[1]]
    y = torch.rand(SHAPE[1]) * 4 - 1
    for i, value in enumerate(special):
        x[i], y[i] = value, value
    return [each.to(dtype) for each in ([x] if name in UNARY else [x, y])]


def assert_near(got, expected, ulps):
    bound = ulps * torch.finfo(got.dtype).eps if got.is_floating_point() else 0
    torch.testing.assert_close(got, expected.to(got.dtype), rtol=bound, atol=bound, equal_nan=True)


@pytest.mark.parametrize("name", ALL)
def test_values_in_each_dtype(name):
    for dtype in torch.float16, torch.bfloat16, torch.float32, torch.float64:
        operands = operands_of(name, dtype, [0.0, -0.0, 1.0, -1.0, math.nan])
        result, expected = ALL[name](*operands), formula(ALL[name], *(x.double() for x in operands))
        assert result.dtype is (torch.bool if expected.dtype is torch.bool else dtype)
        assert_near(result, expected, 1 if dtype.itemsize == 2 else 8)


def derivatives(function, operands, weights, order):
    operands = [x.clone().requires_grad_() for x in operands]
    slopes = torch.autograd.grad(function(*operands), operands, weights, create_graph=order > 1)
    if order == 1 or not any(slope.requires_grad for slope in slopes):
        return slopes
    return torch.autograd.grad(sum(slope.sum() for slope in slopes), operands, materialize_grads=True)


@pytest.mark.parametrize("name", [name for name in ALL if name not in COMPARISONS and name[:3] != "is_"])
def test_derivatives(name):
    function, weights = ALL[name], torch.rand(SHAPE) + 0.5
    operands = [x.expand(SHAPE) for x in operands_of(name, special=[0.0, 1.0, -1.0])]
    wide = [x.double() for x in operands]
    expected = derivatives(partial(formula, function), wide, weights.double(), 1)
    for isa in _native.instruction_sets():
        with _native.use_instruction_set(isa):
            for got, wanted in zip(derivatives(function, operands, weights, 1), expected, strict=True):
                assert_near(got, wanted, 8)
    operands = [x[:, ::2].repeat(1, 2)[:, :-1].abs() / 2 + 0.25 + (name == "acosh") for x in operands]
    expected = derivatives(partial(formula, function), operands, weights, 2)
    for got, wanted in zip(derivatives(function, operands, weights, 2), expected, strict=True):
        assert_near(got, wanted, 16)


@pytest.mark.parametrize("name", UNARY)
def test_a_value_does_not_depend_on_its_neighbours_or_the_threads(name):
    x = torch.randn(50001) * torch.tensor([1, 1, 8, 1e9])[torch.randint(4, (50001,))]
    order, before = x.argsort(), torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        in_order = UNARY[name](x[order])
    finally:
        torch.set_num_threads(before)
    assert_near(in_order, UNARY[name](x)[order], 0)


def views(x):
    yield from (
        x,
        x.permute(2, 0, 1).contiguous().permute(1, 2, 0),
        x.mT.contiguous().mT,
        x.repeat(1, 1, 2)[..., ::2],
    )
    yield from (x.repeat(1, 2, 2)[:, 1 : 1 + x.size(1), 1 : 1 + x.size(2)], x[:1].expand(x.shape))
    yield from (x[0], x[0, 0], x[0, 0, 0], x[:, :1], x[..., :1], x[:1, :, :1], x[None])


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float64])
@pytest.mark.parametrize("shape", [(5, 7, 3), (40, 33, 3), (2, 3, 1100), (2, 70, 67)])
def test_layouts(dtype, shape):
    first, second = torch.randint(1, 9, (2, *shape)).to(dtype)
    for x in views(first):
        for y in views(second):
            assert torch.equal(tf.math.multiply_no_nan(x, y), x * y)
            assert torch.equal(tf.less(x, y), x < y)


def test_a_result_keeps_a_dense_layout():
    x = torch.rand(4, 1, 30, 20).permute(3, 1, 0, 2)
    for view in x, x[:, 0].permute(2, 1, 0), torch.rand(2, 30, 8, 8).to(memory_format=torch.channels_last):
        assert tf.tanh(view).squeeze().stride() == view.squeeze().stride()
        assert tf.math.xdivy(2.0, view).squeeze().stride() == view.squeeze().stride()
    assert tf.math.xdivy(torch.ones(0, 3), torch.ones(3)).shape == (0, 3)


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64])
def test_integers(dtype):
    info = torch.iinfo(dtype)
    sizes = [1, 2, 3, 7, *(2**k + step for k in (24, 30, 49, 50, 53, 62) for step in (-1, 0, 1)), info.max]
    values = [info.min, *(sign * size for size in sizes if size <= info.max for sign in (1, -1))]
    pairs = [(x, y) for x in [0, *values] for y in values if (x, y) != (info.min, -1)] * 30
    x, y = torch.tensor(pairs, dtype=dtype).T
    shifts = tf.bitwise.left_shift, tf.bitwise.right_shift
    truncated = [abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1) for a, b in pairs]
    for function, expected in [
        (tf.math.floordiv, [a // b for a, b in pairs]),
        (tf.math.floormod, [a % b for a, b in pairs]),
        (tf.truncatediv, truncated),
        (tf.truncatemod, [a - q * b for (a, b), q in zip(pairs, truncated, strict=True)]),
        *((function, formula(function, x, y).tolist()) for function in [*COMPARISONS.values(), *shifts]),
    ]:
        expected = torch.tensor(expected)
        for isa in _native.instruction_sets():
            with _native.use_instruction_set(isa):
                assert (function(x, y) == expected).all()
    with pytest.raises(tf.errors.InvalidArgumentError, match="zero"):
        tf.math.floormod(y, x)
    assert tf.math.floordiv(x[x == info.min], -1).unique().item() == info.min


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
def test_saturating_to_bytes(dtype):
    x = torch.cat([torch.arange(-9, 300, 0.25), torch.tensor([math.inf, -math.inf, 1e30, -1e30])]).to(dtype)
    assert torch.equal(tf.saturate_cast(x, tf.uint8), x.clamp(0, 255).to(torch.uint8))


def test_one_tensor_as_both_operands():
    x = torch.rand(5, requires_grad=True)
    (slope,) = torch.autograd.grad(tf.math.xlogy(x, x * 2).sum(), x, create_graph=True)
    torch.testing.assert_close(slope, (2 * x).log() + 1)
    torch.testing.assert_close(torch.autograd.grad(slope.sum(), x)[0], 1 / x)


@pytest.mark.parametrize("function", [tf.tanh, tf.math.erf])
def test_autograds_other_ways(function):
    x = torch.rand(SHAPE, requires_grad=True)
    assert function(x).grad_fn.name() == "ElementwiseBackward"
    (expected,) = torch.autograd.grad(function(x).sum(), x)
    (batch,) = torch.autograd.grad(function(x), x, torch.ones(2, *SHAPE), is_grads_batched=True)
    assert_near(batch[1], expected, 4)
    result = checkpoint(function, x, use_reentrant=False)
    assert_near(torch.autograd.grad(result.sum(), x, create_graph=True)[0], expected, 4)


def test_an_operand_frozen_after_the_forward_pass():
    x, y = (torch.rand(5).add(1).requires_grad_() for _ in range(2))
    result = tf.math.xdivy(x, y).sum()
    x.requires_grad_(False)
    torch.testing.assert_close(torch.autograd.grad(result, y, create_graph=True)[0], -x / y**2)


def test_a_half_gradient_is_rounded_once():
    x = torch.tensor([12.0], dtype=torch.float16, requires_grad=True)
    assert_near(torch.autograd.grad(tf.sinh(x) / 4, x)[0], x.detach().float().cosh() / 4, 1)


def test_a_vanishing_power_has_no_infinite_slope():
    x = torch.tensor([0.0, math.inf], requires_grad=True)
    y = torch.tensor([math.inf, -2.5], requires_grad=True)
    by_x, by_y = torch.autograd.grad(tf.pow(x, y).sum(), (x, y))
    assert by_x[0].isnan() and by_y[1].isnan()  # As in TensorFlow.


@pytest.mark.filterwarnings("ignore:The PyTorch API of nested")
def test_tensors_that_are_not_dense():
    x = torch.rand(2, 5)
    assert_near(torch.stack(tf.tanh(torch.nested.nested_tensor(list(x))).unbind()), x.tanh(), 2)
    if torch.backends.mkldnn.is_available():
        assert_near(tf.tanh(x.to_mkldnn()).to_dense(), x.tanh(), 2)
    sparse = x.to_sparse().requires_grad_()
    assert_near(torch.autograd.grad(tf.square(sparse).to_dense().sum(), sparse)[0].to_dense(), 2 * x, 1)


@pytest.mark.skipif(not hasattr(ctypes.CDLL(None), "mallinfo2"), reason="no glibc")
def test_a_call_leaks_nothing():
    class Heap(ctypes.Structure):
        _fields_ = [("first", ctypes.c_size_t * 7), ("used", ctypes.c_size_t), ("last", ctypes.c_size_t * 2)]

    heap, x, calls = ctypes.CFUNCTYPE(Heap)(("mallinfo2", ctypes.CDLL(None))), torch.ones(3), 20000
    tf.tanh(x)
    before = heap().used
    for _ in range(calls):
        tf.tanh(x)
    assert heap().used - before < 16 * calls


def test_the_compiler_sees_the_formula_for_any_size():
    graphs = []
    compiled = torch.compile(
        lambda x: tf.tanh(x), backend=lambda graph, _: graphs.append(graph) or graph, dynamic=True
    )
    compiled(torch.rand(5)), compiled(torch.rand(elementwise.LARGE * 2))
    assert [[node.target for node in each.graph.nodes if node.op == "call_function"] for each in graphs] == [
        [torch.tanh]
    ]


def test_shapes_that_do_not_broadcast():
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"less: .*\(5000,\)"):
        tf.less(torch.ones(5000), torch.ones(3))


X = torch.ones(3)


@pytest.mark.parametrize(
    "args",
    [
        ("", X, None, None),
        ("tanh", X.long(), None, None),
        ("tanh", X.bool(), None, None),
        ("tanh", X, X, None),
        ("less", X, None, X),
        ("less", X, X.double(), None),
        ("less", X, X[:2], None),
        ("less", X[0].expand(2**40, 1), X[0].expand(2**40), None),
    ],
)
def test_the_kernel_refuses_what_it_cannot_read(args):
    with pytest.raises(ValueError, match="elementwise: "):
        torch.ops.torchtf_kernels.elementwise(*args)


def test_each_row_that_python_names_is_in_the_table(monkeypatch):
    """A missing row would only make its op slow."""
    assert {name for _, rows in elementwise._SLOWER.values() for name in rows.split()} <= {
        *elementwise._LEAST
    }
    refused = []

    def run(*args, kernel=elementwise._run):
        try:
            return kernel(*args)
        except ValueError as error:
            refused.append(error)
            raise

    monkeypatch.setattr(elementwise, "_run", run)
    for dtype in torch.bfloat16, torch.float32, torch.float64:
        for name, function in ALL.items():
            function(*operands_of(name, dtype))
    assert not refused
