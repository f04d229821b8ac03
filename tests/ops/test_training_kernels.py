"""The kernels and gradient rules of reductions, losses and matrices beside their formulas in float64."""

import threading
from functools import partial

import pytest
import torch
from torch.utils.checkpoint import checkpoint
from torch.utils.flop_counter import FlopCounterMode

import torchtf as tf
from tests.harness.compare import ON_X86, assert_same, leaves
from tests.ops.test_math_kernels import Unknown, draw, three_threads  # noqa: F401
from torchtf import _native
from torchtf.ops.linalg.blas import _SLOW_BLAS
from torchtf.ops.random import seeding

pytestmark = pytest.mark.routes


@pytest.fixture(params=_native.instruction_sets() or [None])
def isa(request):
    if request.param is None:
        yield
    else:
        with _native.use_instruction_set(request.param):
            yield


def derivatives(function, inputs, order):
    """The results, and the gradients of a fixed mix of them, taken `order` times."""
    inputs = [x.detach().requires_grad_() for x in inputs]
    found = outputs = leaves(function(*inputs))
    for step in range(order):
        outputs = [y for y in outputs if y.requires_grad]
        mix = [(torch.arange(y.numel()) % 7 - 2.0).view(y.shape).to(y.dtype) for y in outputs]
        outputs = torch.autograd.grad(
            outputs, inputs, mix, create_graph=step + 1 < order, materialize_grads=True
        )
        found = [*found, *outputs]
    return found


def check(function, *inputs, ulps=8, order=1):
    """Compare within `ulps` of each result's greatest finite element. The subclass takes the formulas."""
    wide = [x.double().as_subclass(Unknown) for x in inputs]
    for ours, exact in zip(
        derivatives(function, inputs, order), derivatives(function, wide, order), strict=True
    ):
        assert ours.dtype is inputs[0].dtype
        exact = exact.detach().as_subclass(torch.Tensor)
        bound = ulps * torch.finfo(ours.dtype).eps * exact.nan_to_num(0, 0, 0).abs().max().item()
        torch.testing.assert_close(ours.detach().double(), exact, rtol=0, atol=bound, equal_nan=True)


LAYOUTS = [
    ((70001,), [0]),
    ((2000, 3), [1]),
    ((12001, 3), [0]),
    ((300, 1100), [0]),
    ((3, 41, 37), [1]),
    ((5, 7, 9, 19), [3, 0, 2]),
    ((5, 7, 9, 19), [0, 2]),
    ((5, 7, 9, 19), [1, 3]),
]
SUMMARIES = [
    tf.reduce_max,
    tf.reduce_min,
    tf.nn.moments,
    tf.math.reduce_std,
    tf.math.l2_normalize,
    lambda x, axes: tf.clip_by_norm(x, 1.5, axes),
    lambda x, axes: tf.nn.moments(x, axes, keepdims=True)[0],
    lambda x, axes: tf.nn.l2_loss(x),
]


@pytest.mark.parametrize(("shape", "axes"), LAYOUTS)
def test_summaries(isa, shape, axes):
    x = draw(shape, torch.float32, special=False)
    for function in SUMMARIES:
        check(lambda x, function=function: function(x, axes), x)
    for function in (tf.reduce_max, tf.reduce_min, tf.nn.moments):
        check(lambda x, function=function: function(x, axes), draw(shape, torch.float32))


def test_summaries_of_a_permuted_tensor():
    x = torch.randn(5, 7, 9, 19).permute(0, 3, 1, 2)
    for axes in ([0, 2, 3], [1], [3, 0]):
        for function in SUMMARIES:
            check(lambda x, function=function, axes=axes: function(x, axes), x)


def test_moments_far_from_the_origin():
    x = torch.randn(3, 100_000) / 50 + 1e4
    check(lambda x: tf.math.reduce_variance(x, 1), x, ulps=2 if _native.instruction_sets() else 8)
    check(lambda x: tf.math.reduce_variance(x, 0), x.T.contiguous())


def test_norm_of_zeros_has_no_gradient():
    x = torch.zeros(2, 5000, requires_grad=True)
    assert not torch.autograd.grad(tf.norm(x, axis=1).sum(), x)[0].any()


def test_norm_of_many_complex_numbers():
    x = torch.randn(70, 80, dtype=torch.complex64).conj()
    for axis, keepdims in [(None, False), (0, True), (1, False)]:
        exact = torch.linalg.vector_norm(x.cdouble(), 2, axis, keepdims).cfloat()
        assert_same(tf.norm(x, axis=axis, keepdims=keepdims), exact, 4)


def row_functions(x):
    classes = torch.randint(x.shape[-1], x.shape[:-1])
    weights = (torch.rand(x.shape) * 4 / x.shape[-1]).to(x.dtype)
    return [
        (tf.nn.softmax, x),
        (tf.nn.log_softmax, x),
        (partial(tf.reduce_logsumexp, axis=-1), x),
        (partial(tf.nn.sparse_softmax_cross_entropy_with_logits, classes), x),
        (tf.nn.softmax_cross_entropy_with_logits, weights, x),
    ]


@pytest.mark.parametrize(
    "shape", [(1101, 1), (3, 601, 10), (70, 17), (41, 32), (41, 48), (41, 49), (40, 1031)]
)
def test_rows(isa, shape):
    # Without kernels this is torch's own softmax, whose running sums have only four lanes on aarch64.
    ulps = 8 if ON_X86 or _native.instruction_sets() else 32
    for dtype in (torch.float32, torch.bfloat16, torch.float16):
        for function, *inputs in row_functions((torch.randn(shape) * 2).to(dtype)):
            check(function, *inputs, ulps=ulps)
    for function, *inputs in row_functions(draw(shape, torch.float32, 3)):
        if shape[-1] > 1:
            check(function, *inputs, ulps=ulps)


def test_sparse_loss_is_float32_under_autocast():
    with torch.autocast("cpu"):
        loss = tf.nn.sparse_softmax_cross_entropy_with_logits([1], torch.ones(1, 2, dtype=torch.bfloat16))
    assert loss.dtype is torch.float32


def grouped(name, x):
    ids = torch.arange(len(x)) * 7 % 23 - 2
    if name.startswith("unsorted"):
        return getattr(tf.math, name)(x, ids, 21)
    return getattr(tf.math, name)(x, (ids.abs() * 2).sort().values)


SEGMENTS = [f"{kind}segment_{name}" for kind in ("", "unsorted_") for name in ("sum", "mean", "max", "min")]
RULES = [
    *[partial(grouped, name) for name in [*SEGMENTS, "unsorted_segment_sqrt_n"]],
    *[partial(tf.cumsum, axis=1, exclusive=a, reverse=b) for a in (False, True) for b in (False, True)],
]


def test_rules_at_special_values():
    for function in RULES:
        check(function, draw((300, 20), torch.float32))


def test_second_derivatives_and_batched_gradients():
    x = torch.randn(300, 20)
    cases = [(lambda x, f=f: f(x, [0]), x) for f in SUMMARIES] + [(f, x) for f in RULES] + row_functions(x)
    cases += [(tf.matmul, torch.randn(128, 130), torch.randn(130, 131))]
    cases += [(tf.linalg.triangular_solve, torch.rand(30, 30) + 9 * torch.eye(30), torch.randn(30, 20))]
    for function, *inputs in cases:
        check(lambda *xs, f=function: [y * y for y in leaves(f(*xs))], *inputs, ulps=64, order=2)
        inputs = [x.detach().requires_grad_() for x in inputs]
        y = leaves(function(*inputs))[-1]
        mixes = torch.randn(2, *y.shape)
        batched = torch.autograd.grad(y, inputs, mixes, retain_graph=True, is_grads_batched=True)
        assert_same([each[1] for each in batched], list(torch.autograd.grad(y, inputs, mixes[1])), 256)


@pytest.mark.parametrize("method", ["nearest", "bilinear", "bicubic", "area", "lanczos3"])
@pytest.mark.parametrize("size", [[131, 90], [9, 200]])
def test_gradient_of_resize(method, size):
    x = torch.randn(2, 50, 61, 3)

    def by_channel(x):
        return torch.cat([tf.image.resize(each, size, method) for each in x.split(1, 3)], 3)

    def squared(resize):
        return derivatives(lambda x: resize(x).square(), [x], 2)

    assert_same(squared(lambda x: tf.image.resize(x, size, method)), squared(by_channel), 2048)


@pytest.mark.parametrize("flip", [tf.image.random_flip_left_right, tf.image.random_flip_up_down])
def test_gradient_of_random_flips(flip):
    x = torch.randn(40, 5, 6, 3, requires_grad=True)
    y = flip(x)
    assert torch.equal(torch.autograd.grad(y, x, y)[0], x)


def test_pixels_that_resize_skips_have_no_gradient():
    x = torch.randn(1, 90, 90, 3, requires_grad=True)
    y = tf.image.resize(x, [9, 9], "nearest")
    assert torch.autograd.grad(y, x, y * torch.nan)[0].count_nonzero() == y.numel()


@pytest.mark.parametrize("statistics", [(70, 1), (90,)])
def test_normalization_of_layers_and_batches(statistics):
    inputs = [torch.rand(shape) + 1 for shape in [(70, 90), statistics, statistics, (90,), (90,)]]
    check(lambda *inputs: tf.nn.batch_normalization(*inputs, 1e-3), *inputs, ulps=16)


@pytest.mark.parametrize(
    "dtype", [torch.float32, torch.float64, torch.int32, torch.int64, torch.int8, torch.bfloat16]
)
def test_first_extremes(isa, dtype):
    x = draw((37, 5, 603), dtype)
    x[0], x[1, 0] = -torch.inf if dtype.is_floating_point else torch.iinfo(dtype).min, x.max()
    for each in (x, -x, x[..., :10], x.mT, x.permute(1, 2, 0)):
        for axis in range(3):
            for function in (tf.argmax, tf.argmin):
                assert_same(function(each, axis), function(each.as_subclass(Unknown), axis))


@pytest.mark.parametrize(
    "function",
    [
        partial(tf.reduce_logsumexp, axis=-1),
        partial(tf.math.reduce_variance, axis=-1),
        partial(tf.nn.sparse_softmax_cross_entropy_with_logits, [0, 8, 2, 2, 5]),
        partial(tf.nn.softmax_cross_entropy_with_logits, torch.eye(5, 9)),
    ],
)
def test_the_input_may_change_afterwards(function):
    def in_place(x):
        y = x + 0
        return y.sub_(function(y).unsqueeze(-1))

    check(in_place, torch.randn(5, 9))


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((131, 300), (300, 77)),
        ((9, 700), (700, 731)),
        ((2, 21, 4100), (2, 4100, 170)),
        ((1601, 20), (20, 70)),
        ((5, 201, 140), (140, 17)),
        ((2, 3, 55, 129), (2, 3, 129, 65)),
    ],
)
@pytest.mark.skipif(not _SLOW_BLAS, reason="the product is that of torch")
def test_products(isa, a, b):
    x, y = torch.randn(a), torch.randn(b)
    check(tf.matmul, x, y)
    check(partial(tf.matmul, transpose_a=True, transpose_b=True), x.mT.contiguous(), y.mT.contiguous())
    check(lambda x, y: tf.matmul(x[..., ::2], y[..., ::2, :1].expand(*b[:-2], -1, 300)), x, y)


def test_threads_change_no_result():
    x, y = torch.randn(333, 170), torch.randn(170, 590)
    works = [partial(tf.matmul, x, y), partial(tf.nn.moments, y, [0, 1]), partial(tf.norm, y)]
    first = [work() for work in works]
    for count in (1, 7, 16):
        torch.set_num_threads(count)
        assert_same([work() for work in works], first, 0 if _SLOW_BLAS else 256)


@pytest.mark.parametrize("shape", [(3, 100, 20), (2, 20, 14, 9), (2, 8, 6, 10, 7)])
def test_convolution_with_uneven_padding(shape):
    x, filters = torch.randn(shape), torch.randn(*[3] * (len(shape) - 2), shape[-1], 4)
    layout = "NC" + "DHW"[5 - len(shape) :]
    ours = derivatives(lambda x, w: tf.nn.convolution(x, w, 2, "SAME"), [x, filters], 1)
    planes = lambda x, w: tf.nn.convolution(x.movedim(-1, 1), w, 2, "SAME", layout).movedim(1, -1)  # noqa: E731
    assert_same(ours, derivatives(planes, [x, filters], 1), 512)


@pytest.mark.parametrize("function", [tf.nn.max_pool, tf.nn.avg_pool])
def test_pooling_of_half_types(function):
    check(lambda x: function(x, 3, 2, "SAME"), torch.randn(2, 9, 8, 5).bfloat16(), ulps=1)


@pytest.mark.skipif(not _native.instruction_sets(), reason="no kernels")
def test_kernels_refuse_what_would_be_unsafe():
    kernels, x = torch.ops.torchtf_kernels, torch.ones(3, 4)
    for call in [
        lambda: kernels.cross_entropy(x, torch.tensor([0, 1, 4])),
        lambda: kernels.cross_entropy(x, torch.tensor([0, -1, 2])),
        lambda: kernels.cross_entropy(x, x[:2]),
        lambda: kernels.cross_entropy_gradient(x, None, x[0]),
        lambda: kernels.softmax(x[:, :0], False),
        lambda: kernels.softmax_gradient(x, False, x.half()),
        lambda: kernels.summary(x[:0], [0], False, 0),
        lambda: kernels.summary(x, [0], False, 5),
        lambda: kernels.summary_gradient(x, [0], 0, x[:, 0], None),
        lambda: kernels.first_extreme(x, 2, True),
        lambda: kernels.triangular_solve(x, x, True),
        lambda: kernels.cholesky(x[0]),
        lambda: kernels.uniform(torch.get_rng_state()[1:], [9]),
    ]:
        with pytest.raises(ValueError, match=": "):
            call()


def test_einsum_with_groups_of_axes():
    x, y = torch.randn(3, 40, 8, 16), torch.randn(16, 9, 8, 31)
    exact = torch.einsum("bshk,kdhe->ebds", x.double(), y.double()).float()
    assert_same(tf.einsum("bshk,kdhe->ebds", x, y), exact, 128)


def test_products_keep_torchs_modes():
    x = torch.randn(160, 160)
    assert_same(tf.matmul(x.relu().to_sparse(), x), x.relu() @ x, 256)
    with torch.autocast("cpu"):
        assert tf.matmul(x, x).dtype is torch.bfloat16


@pytest.mark.parametrize(
    ("batch", "n", "k"), [((300,), 1, 2), ((7, 9), 5, 3), ((3,), 31, 70), ((), 102, 130)]
)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_triangles(isa, batch, n, k, dtype):
    a, b = torch.rand(*batch, n, n, dtype=dtype) + n * torch.eye(n), torch.randn(*batch, n, k, dtype=dtype)
    for lower in (False, True):
        check(partial(tf.linalg.triangular_solve, lower=lower), a, b)
        check(partial(tf.linalg.triangular_solve, lower=lower, adjoint=True), a, b.mT.contiguous().mT)
    check(tf.linalg.cholesky_solve, a, b)
    for each in (a, a.mT):
        assert_same(tf.linalg.cholesky(each), torch.linalg.cholesky(each.double()).to(dtype), 4)
    a.view(-1)[-1] = -1
    assert tf.linalg.cholesky(a).view(-1, n, n)[:, 0, 0].isnan().nonzero().tolist() == [
        [a.numel() // n**2 - 1]
    ]


def test_uniform_numbers_are_those_of_torch():
    def stream(uniform):
        torch.manual_seed(3)
        sizes = [(2**14,), (5,), (2**14 + 1,), (171, 190)]
        return [part for size in sizes for part in (uniform(size), torch.randn(1))], torch.get_rng_state()

    assert_same(stream(tf.random.uniform), stream(torch.rand))


def test_a_seed_gives_the_same_numbers_on_each_route(isa):
    for shape in ([], [0, 3], [624], [70, 90]):
        state = seeding._twister([1, 2])
        assert_same(tf.random.stateless_uniform(shape, [1, 2]), seeding._uniform_formula(state, shape), 0)


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpoints_draw_a_large_mask_again(reentrant):
    x = torch.ones(200, 100, requires_grad=True)
    # Only the forward pass runs under a dispatch mode.
    with FlopCounterMode(display=False):
        y = checkpoint(tf.nn.dropout, x, 0.5, use_reentrant=reentrant)
    y.sum().backward()
    assert torch.equal(x.grad, y)
    assert abs(y.mean() - 1) < 0.05
    assert not torch.equal(y, tf.nn.dropout(x, 0.5))


def test_a_long_row_loses_no_digits(isa):
    x = torch.zeros(1, 2**20)
    check(partial(tf.nn.softmax_cross_entropy_with_logits, torch.full_like(x, 1e-6)), x, ulps=8, order=0)


def test_threads_share_no_numbers():
    firsts = []

    def work():
        firsts.extend(tuple(tf.nn.dropout(torch.ones(2**14), 0.5)[:64].tolist()) for _ in range(200))

    threads = [threading.Thread(target=work) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(set(firsts)) == 400


def test_tangent_of_l2_loss_keeps_its_dtype():
    x = torch.ones(3)
    assert_same(torch.func.jvp(tf.nn.l2_loss, (x,), (x,))[1], torch.tensor(3.0))
