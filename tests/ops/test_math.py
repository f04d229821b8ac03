"""What the generic suites cannot draw: NaN in sorts, long inputs, second derivatives, traced checks."""

import numpy as np
import pytest
import tensorflow
import torch
from torch.fx.experimental.proxy_tensor import make_fx

import torchtf as tf
from tests.harness import Record, T, call
from tests.harness.compare import ON_X86, assert_same
from tests.harness.oracle import check

NAN, INF = float("nan"), float("inf")


def compiled(function):
    torch.compiler.reset()
    return torch.compile(function, fullgraph=True, backend="aot_eager")


def tied(shape, dtype=torch.float32):
    pool = torch.tensor([NAN, -NAN, INF, -INF, 0.0, -0.0, 1, -1, 2, 1e-40, -1e-40])
    return pool[torch.randint(len(pool), shape, generator=torch.Generator().manual_seed(0))].to(dtype)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("descending", [False, True])
def test_long_sorts_are_stable_with_nan_greatest(dtype, descending):
    x, direction = tied((40, 70), dtype), "DESCENDING" if descending else "ASCENDING"
    for axis in (0, 1):
        expected = torch.sort(x, dim=axis, descending=descending, stable=True)
        assert_same(tf.argsort(x, axis, direction), expected.indices.int())
        assert_same(tf.sort(x, axis, direction), expected.values)


@pytest.mark.routes
@pytest.mark.parametrize("k", [1, 2, 9, 16, 70])
def test_top_k_breaks_ties_alike_on_every_path(k):
    x = tied((40, 70))
    expected = torch.argsort(x, dim=1, descending=True, stable=True)[:, :k].int()
    assert_same(tf.math.top_k(x, k).indices, expected)
    assert_same(tf.math.top_k(x[0], k).indices, expected[0])
    assert_same(torch.vmap(lambda row: tf.math.top_k(row, k).indices)(x), expected)


SHORTCUTS = {
    "sort": lambda x: tf.sort(x),
    "argmax": lambda x: tf.argmax(x, 1),
    "top_k": lambda x: tf.math.top_k(x, 3),
    "histogram": lambda x: tf.histogram_fixed_width(x, torch.stack([x.min(), x.max()])),
    "segments": lambda x: tf.math.unsorted_segment_max(x, x[:, 0].int(), 9),
    "any": lambda x: tf.reduce_any(x > 3, 1),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", SHORTCUTS)
def test_shortcuts_on_values_stay_out_of_traces_and_lazy_views(name):
    function, generator = SHORTCUTS[name], torch.Generator().manual_seed(0)
    example, x = torch.rand(50, 90, generator=generator), torch.randn(50, 90, generator=generator).round()
    assert_same(torch.jit.trace(function, example)(x), function(x))
    assert_same(function(torch._neg_view(-x)), function(x))
    if name in ("sort", "argmax", "top_k"):
        assert_same(make_fx(function)(example)(x), function(x))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("trace", [torch.jit.trace, lambda function, x: make_fx(function)(x)])
def test_a_trace_made_without_gradients_has_them(trace):
    def function(x):
        spread = tf.math.reduce_variance(x) + tf.math.top_k(x).values
        return tf.maximum(x, 0) + tf.math.divide_no_nan(1, x) + tf.cumsum(x, reverse=True) + spread

    x = torch.tensor([0.0, 2.0], requires_grad=True)
    traced = trace(function, torch.ones(2))
    assert_same(torch.autograd.grad(traced(x).sum(), x), torch.autograd.grad(function(x).sum(), x))


@pytest.mark.parametrize(
    "args", [(0.5, 900.1, 0.125), (3.0, -9.0, -0.75), (0.1, 900, 0.3), (2.0**24 - 9, 2.0**24, 0.5)]
)
def test_float_ranges_round_as_tensorflow_does(args):
    assert_same(tf.range(*args), tensorflow.range(*args), ulps=0 if ON_X86 else 1)


def test_argsort_is_contiguous():
    assert tf.argsort(torch.zeros(50, 90), 0).is_contiguous()


def test_a_product_that_underflows_keeps_its_gradient():
    x = torch.tensor([2.0**-100, 2.0**-100, 2.0**60], requires_grad=True)
    tf.reduce_prod(x).backward()
    assert x.grad.tolist() == [2.0**-40, 2.0**-40, 0]


@pytest.mark.parametrize(
    "function", [lambda x: tf.reduce_prod(x, [1, 0], True), tf.math.digamma, lambda x: tf.atan2(x[0], x)]
)
def test_derivatives_written_by_hand(function):
    x = torch.tensor([[0.3, -1.6], [2.5, -0.4]], dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(function, [x], check_forward_ad=True)
    assert torch.autograd.gradgradcheck(function, [x])


@pytest.mark.parametrize("axis", [0, [2, 0]])
def test_products_compile_with_symbolic_axes(axis):
    x = torch.linspace(0.5, 2, 24).view(2, 3, 4)
    function = torch.compile(tf.reduce_prod, fullgraph=True, dynamic=True, backend="aot_eager")
    assert_same(function(x, axis, True), tf.reduce_prod(x, axis, True))


def test_bincount_compiles_with_symbolic_limits():
    function = torch.compile(tf.math.bincount, fullgraph=True, dynamic=True, backend="aot_eager")
    assert function(torch.tensor([0, 2, 2]), None, 4, 9).tolist() == [1, 0, 2, 0]


@pytest.mark.parametrize("axis", [None, 0, 1, []])
def test_any_and_all_of_many_bools(axis):
    mask = np.zeros((80, 80), bool)
    mask[3, 5] = True
    assert_same(tf.reduce_any(mask, axis), tensorflow.reduce_any(mask, axis))
    assert_same(tf.reduce_all(~mask, axis), tensorflow.reduce_all(~mask, axis))


def test_uint64_division_over_the_whole_range():
    rng = np.random.default_rng(0)
    x, y = rng.integers(0, 2**64, (2, 2000), np.uint64) >> rng.integers(0, 64, (2, 2000), np.uint64)
    y |= np.uint64(1)
    assert tf.math.floordiv(x, y).tolist() == (x // y).tolist()
    assert tf.math.floormod(x, y).tolist() == (x % y).tolist()


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64])
def test_least_integer_by_minus_one_wraps(dtype):
    least = torch.tensor([torch.iinfo(dtype).min], dtype=dtype)
    assert tf.math.floordiv(least, -1) == tf.truncatediv(least, -1) == least
    assert tf.math.floormod(least, -1) == tf.truncatemod(least, -1) == 0


def test_logsumexp_gradient_sums_to_one_on_masked_logits():
    x = torch.full((4,), -1e9, requires_grad=True)
    tf.reduce_logsumexp(x).backward()
    assert x.grad.tolist() == [0.25] * 4


def test_a_zero_maximum_keeps_its_whole_gradient():
    x = torch.tensor([0.0, -1.0], requires_grad=True)
    tf.math.segment_max(x, [0, 0]).sum().backward()
    assert x.grad.tolist() == [1, 0]


def test_multiply_no_nan_hides_an_infinite_gradient():
    x = torch.tensor([2.0], requires_grad=True)
    tf.math.multiply_no_nan(x, 0.0).sqrt().sum().backward()
    assert x.grad.tolist() == [0]


@pytest.mark.parametrize(
    "name", ["multiply_no_nan", "xlogy", "xlog1py", "xdivy", "divide_no_nan", "squared_difference"]
)
@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128])
def test_derivatives_of_two_operands(name, dtype):
    generator = torch.Generator().manual_seed(0)
    inputs = [
        (torch.rand(shape, dtype=dtype, generator=generator) + 1).requires_grad_() for shape in [(2, 1), (2,)]
    ]
    assert torch.autograd.gradcheck(getattr(tf.math, name), inputs, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(getattr(tf.math, name), inputs)


def test_derivatives_of_complex_products():
    x = torch.tensor([1 + 1j, 2, 0, -1j, 3 - 1j, 0.5j], dtype=torch.complex128, requires_grad=True)
    ids = [3, 0, 3, 0, 0, -1]
    assert_same(tf.math.unsorted_segment_prod(x, ids, 5), tf.math.unsorted_segment_prod(x.detach(), ids, 5))
    assert torch.autograd.gradcheck(lambda x: tf.math.unsorted_segment_prod(x, ids, 5), [x])


@pytest.mark.parametrize("function", [lambda x: tf.maximum(x, 0.0), lambda x: tf.clip_by_value(x, 0, 1)])
def test_a_tie_keeps_its_derivative_under_transforms(function):
    x, ones = torch.zeros(2), torch.ones(2)
    assert_same(torch.func.grad(lambda x: torch.vmap(function)(x).sum())(x), ones)
    assert_same(torch.func.jvp(function, (x,), (ones,))[1], ones)


@pytest.mark.parametrize(
    "function",
    [
        lambda n: tf.math.floordiv(n, n - 2),
        lambda n: tf.pow(n, -n),
        lambda n: tf.math.unsorted_segment_sum(n, n, 2),
        lambda n: tf.math.confusion_matrix(n, n, 2),
        lambda n: tf.math.bincount(-n, minlength=3, maxlength=3),
    ],
)
def test_bad_values_raise_under_tracing(function):
    n = torch.tensor([1, 2])
    with pytest.raises(tf.errors.InvalidArgumentError):
        torch.vmap(function)(n[None])
    with pytest.raises((RuntimeError, tf.errors.InvalidArgumentError)):
        compiled(function)(n)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: tf.range(tf.shape(x)[0]),
        lambda x: tf.range(tf.shape(x)[0], dtype=tf.float32),
        lambda x: tf.range(0.5, tf.cast(tf.shape(x)[0], tf.float32), 0.1),
        lambda x: tf.linspace(0.0, 1.0, tf.shape(x)[0]),
        lambda x: tf.math.top_k(x, tf.shape(x)[0] - 1).values,
        lambda x: tf.math.unsorted_segment_sum(x, tf.range(tf.shape(x)[0]), tf.shape(x)[0]),
    ],
)
def test_sizes_from_tensors_compile(function):
    x = torch.arange(5.0)
    assert_same(compiled(function)(x), function(x))


def test_mixed_floats_promote_under_autocast():
    half, single = torch.ones(1, 2, dtype=torch.bfloat16), torch.ones(2)
    with torch.autocast("cpu"):
        assert tf.add(half, single).dtype is tf.maximum(single, half).dtype is torch.float32
        assert tf.clip_by_value(half, single * 0, single).dtype is torch.float32
        assert tf.math.in_top_k([0], half, 1).tolist() == [True]


def test_an_index_type_that_is_too_narrow_is_refused():
    with pytest.raises(tf.errors.InvalidArgumentError, match="cannot index 40000"):
        tf.argmax(torch.zeros(40000), output_type=tf.int16)


@pytest.mark.parametrize("name", ["argmax", "argmin"])
@pytest.mark.parametrize("special", [1.0, NAN, INF, -INF])
def test_first_extreme_of_long_rows(name, special):
    x = np.random.default_rng(0).integers(-9, 9, (8, 200)).astype("float32")
    x[::2, ::3], x[1] = special, special
    for axis in (0, 1):
        assert_same(getattr(tf, name)(x, axis), getattr(tensorflow, name)(x, axis))


@pytest.mark.parametrize(
    ("values", "dtype", "expected"),
    [
        (np.int64([-5, 2**63 - 1]), tf.uint64, [0, 2**63 - 1]),
        (np.uint64([5, 2**64 - 1]), tf.int64, [5, 2**63 - 1]),
        (np.int64([-5, 2**40]), tf.float16, [-5, 65504]),
        (np.float32([-INF, INF]), tf.int64, [-(2**63), 2**63 - 2**39]),
        (np.float64([-1, 1e30]), tf.uint64, [0, 2**64 - 2**11]),
    ],
)
def test_saturation_at_64_bits(values, dtype, expected):
    assert tf.saturate_cast(values, dtype).tolist() == expected


@pytest.mark.parametrize("function", [tf.maximum, tf.minimum, lambda x, y: tf.clip_by_value(x * y, -1, 1)])
def test_derivatives_of_clipping(function):
    inputs = [torch.tensor(x, dtype=torch.float64, requires_grad=True) for x in ([[0.3], [2.0]], [-1.0, 0.7])]
    assert torch.autograd.gradcheck(function, inputs, check_forward_ad=True, check_batched_grad=True)
    assert torch.autograd.gradgradcheck(function, inputs)


@pytest.mark.parametrize("limit", [5.0, np.float32(5)])
def test_a_norm_on_its_limit_has_tensorflows_gradient(limit):
    assert check(Record("clip_by_norm", None, ulps=4), call(T(np.float32([3, 4])), limit))
