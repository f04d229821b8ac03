"""The inputs on which float32 arithmetic goes wrong, and the values at the edges."""

import math

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import torchtf as tf
from tests.reduce3.reference import DIFFERENTIABLE, NAMES, assert_near, check, data, reference, run
from torchtf.reduce3 import _operands, _pytorch

pytestmark = pytest.mark.routes

NAN, INF = math.nan, math.inf


def both_ways(name, x, y, dtype=torch.float32, **options):
    """The value for two vectors, which must be the same by rows and among all pairs."""
    x, y = torch.tensor(x, dtype=dtype), torch.tensor(y, dtype=dtype)
    value = run(name, x, y, **options)
    pairs = run(name, x.repeat(9, 1), y.repeat(9, 1), 1, all_distances=True, **options)
    torch.testing.assert_close(pairs, value.expand(9, 9), equal_nan=True, atol=0, rtol=1e-6)
    return value.item()


def test_rows_of_ten_million():
    x, y = torch.full((10**7,), 0.1), torch.full((10**7,), 0.3)
    a, b = x[0].item(), y[0].item()
    expected = [1e7 * (b - a), 1e7**0.5 * (b - a), 1e7 * a * b, 1, 0, 1 - a / b, 1, 0]
    for name, value in zip(NAMES, expected, strict=True):
        assert run(name, x, y).item() == pytest.approx(value, rel=2e-7, abs=1e-7)


@pytest.mark.parametrize("name", DIFFERENTIABLE)
@pytest.mark.parametrize("length", [32, 256, 20_000])
def test_all_pairs_of_constant_rows(name, length):
    # Equal terms round the same way each time, which is the worst case for a running sum.
    x, y = (torch.rand(12, 1, generator=torch.Generator().manual_seed(seed)) for seed in (0, 1))
    value, size = reference(name, x[:, None], y[None], [2])
    growth = {"manhattan_distance": length, "dot": length, "euclidean_distance": length**0.5}.get(name, 1)
    actual = run(name, x.repeat(1, length), y.repeat(1, length), 1, all_distances=True)
    assert_near(actual, value * growth, size * growth, 1e-6)


@pytest.mark.parametrize("name", DIFFERENTIABLE)
@pytest.mark.parametrize(
    ("scale", "offset"), [(1e-25, 0), (1e25, 0), (1e-12, 0), (1e14, 0), (1, 100), (1, 1e5)]
)
def test_scales_and_offsets(name, scale, offset):
    x, y = (data((20, 70), seed=seed, signed=False) * scale + offset for seed in (0, 1))
    y[:3] = x[:3]
    check(name, x, y, [1])
    check(name, x[:, None], y[None], [2])


@pytest.mark.parametrize("name", DIFFERENTIABLE)
@pytest.mark.parametrize("rest", [2e-7, 6e-4])
def test_all_pairs_of_smoothed_one_hot_rows(name, rest):
    # Each small term is rounded at the size of the first, and all in one direction.
    x = torch.ones(40, 1, 256)
    x[..., 1:] = torch.linspace(0, rest, 40)[:, None, None]
    y = torch.cat([x[::4], 0 * x[:1]]).transpose(0, 1)
    assert_near(run(name, x, y, 2), *reference(name, x, y, [2]), 1.3e-6)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("gap", [0, 1e-3, 1e-30])
@pytest.mark.parametrize("clusters", [3, 18])
def test_near_duplicates_in_clusters_far_apart(gap, dtype, clusters):
    x = (1e4 * data((2, clusters, 1, 2, 8))).repeat(1, 36 // clusters, 1, 1, 1)
    x[..., 0] = gap * data((2, 36, 1, 2), seed=1)
    check("euclidean_distance", x.to(dtype), x.transpose(1, 2)[:, :, :9].to(dtype), [3, 4])
    check("euclidean_distance", x[:1].to(dtype), x.transpose(1, 2).to(dtype), [4])


@pytest.mark.parametrize("bad", [NAN, INF])
def test_a_point_that_is_not_finite_spoils_only_its_own_pairs(bad):
    x, y = data((9, 5)), data((8, 5), seed=1)
    x[0, 2] = bad
    outcomes = []
    for rows in (x, x[1:]):
        distances = tf.reduce3.euclidean_distance(
            rows := rows.clone().requires_grad_(), y, 1, all_distances=True
        )
        outcomes.append((distances[-8:], torch.autograd.grad(distances.sum(), rows)[0][-8:]))
    torch.testing.assert_close(*outcomes)


@pytest.mark.parametrize("name", ["dot", "cosine_similarity"])
def test_opposite_scales(name):
    check(name, data((20, 1, 9)) * 1e25, data((1, 20, 9), seed=1) * 1e-25, [2])


@pytest.mark.parametrize("name", ["euclidean_distance", "cosine_similarity"])
@pytest.mark.parametrize("scale", [2.0**-700, 2.0**700])
@pytest.mark.parametrize("shapes", [((9, 20), (9, 20)), ((9, 1, 20), (1, 9, 20))])
def test_float64_squares_out_of_range(name, scale, shapes):
    x, y = (data(shape, torch.float64, seed).requires_grad_() for seed, shape in enumerate(shapes))
    plain, scaled = run(name, x, y, -1), run(name, x * scale, y * scale, -1)
    scaled = scaled / scale if name == "euclidean_distance" else scaled
    torch.testing.assert_close(scaled, plain)
    torch.testing.assert_close(*(torch.autograd.grad(result.sum(), (x, y)) for result in (scaled, plain)))


def test_points_that_differ_only_in_a_tiny_element():
    x = torch.ones(12, 2)
    x[:, 1] = torch.arange(12) * 1e-30
    x[8:, 0] = torch.arange(4)
    check("euclidean_distance", x[:, None], x[None], [2])


def test_distance_to_itself_is_zero_with_zero_gradient():
    x = (data((40, 256)) + 100).requires_grad_()
    diagonal = tf.reduce3.euclidean_distance(x, x, axis=1, all_distances=True).diagonal()
    assert not diagonal.any()
    assert not torch.autograd.grad(diagonal.sum(), x)[0].any()


def test_cosines_stay_within_their_range():
    x = data((50, 33)) + 0.1
    for options in ({}, {"all_distances": True}):
        assert tf.reduce3.cosine_similarity(x, 3 * x, 1, **options).max() <= 1
        assert tf.reduce3.cosine_similarity(x, -3 * x, 1, **options).min() >= -1
        assert tf.reduce3.cosine_distance(x, 3 * x, 1, **options).min() >= 0


@pytest.mark.parametrize("name", NAMES)
def test_autocast_and_reduced_matmul_precision_change_nothing(name):
    x, y = data((20, 1, 64)), data((1, 20, 64), seed=1)
    expected, before = run(name, x, y, 2), torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("medium")
    try:
        with torch.autocast("cpu"):
            assert torch.equal(run(name, x, y, 2), expected)
            assert run(name, x, y.bfloat16(), 2).dtype is torch.float32
    finally:
        torch.set_float32_matmul_precision(before)


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_zero_vectors(name):
    x, y = data((9, 5), signed=False), data((9, 5), seed=1, signed=False)
    x[:2], y[1:3] = 0, 0
    check(name, x, y, [1])
    check(name, x[:, None], y[None], [2])
    assert both_ways(name, [0, 0], [0, 0]) == (name == "cosine_distance")


@pytest.mark.parametrize("name", NAMES)
def test_empty_reduction(name):
    expected = float(name in ("cosine_distance", "equals_with_eps"))
    assert both_ways(name, [], []) == expected


@pytest.mark.parametrize("name", NAMES[:-1])
@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.float64])
def test_nan_propagates(name, dtype):
    for x, y in (([1, NAN], [1, 2]), ([0, 0], [NAN, 2]), ([NAN], [NAN])):
        assert math.isnan(both_ways(name, x, y, dtype))
        assert math.isnan(both_ways(name, y, x, dtype))
    x = data((9, 4), dtype)
    x[2, 1] = NAN
    assert run(name, x, x, 1, all_distances=True).isnan().sum() == 17


def test_infinities():
    for name in ("manhattan_distance", "euclidean_distance", "dot"):
        assert both_ways(name, [INF, 1], [2, 1]) == INF
    assert both_ways("jaccard_distance", [INF, 1], [2, 1]) == 1
    assert both_ways("hamming_distance", [INF, INF, INF, 1], [INF, -INF, 1, 1]) == 0.5
    assert both_ways("euclidean_distance", [3e38], [1e38]) == pytest.approx(2e38)


@pytest.mark.parametrize(
    ("x", "y", "eps", "expected"),
    [
        (0, 1e-5, 1e-5, 1),
        (0, 2e-5, 1e-5, 0),
        (1e6, 1e6 + 9, 1e-5, 1),
        (1e6, 1e6 + 11, 1e-5, 0),
        (1, 1, 0, 1),
        (1, 1.5, 0.5, 1),
        (NAN, NAN, 1, 0),
        (NAN, 1, INF, 0),
        (INF, INF, 0, 1),
        (INF, -INF, 5, 0),
        (INF, 1e38, 5, 0),
    ],
)
def test_equals_with_eps(x, y, eps, expected):
    assert both_ways("equals_with_eps", [x, 1], [y, 1], torch.float64, eps=eps) == expected
    assert both_ways("equals_with_eps", [y, 1], [x, 1], eps=eps) == expected


@pytest.mark.parametrize(
    "dtype",
    [
        torch.int8,
        torch.uint8,
        torch.int16,
        torch.uint16,
        torch.int32,
        torch.uint32,
        torch.int64,
        torch.uint64,
    ],
)
def test_integers_neither_wrap_nor_round(dtype):
    low, high = torch.iinfo(dtype).min, torch.iinfo(dtype).max
    assert both_ways("manhattan_distance", [low, high], [high, low], dtype) == pytest.approx(2 * (high - low))
    assert both_ways("euclidean_distance", [low], [high], dtype) == pytest.approx(high - low)
    assert both_ways("dot", [high], [high // 2], dtype) == pytest.approx(high * (high // 2))
    for name, expected in (("manhattan_distance", 1), ("euclidean_distance", 1), ("hamming_distance", 0.5)):
        assert both_ways(name, [high, 0], [high - 1, 0], dtype) == expected
    assert both_ways("equals_with_eps", [high], [high - 1], dtype, eps=0) == 0


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_types_accumulate_wider(dtype):
    assert both_ways("manhattan_distance", [1] * 4096, [0] * 4096, dtype) == 4096
    assert both_ways("euclidean_distance", [3072, 4096], [0, 0], dtype) == 5120


@pytest.mark.parametrize("name", DIFFERENTIABLE)
@pytest.mark.parametrize("scale", [1e-25, 1e25])
def test_the_formulas_hold_on_a_device_without_float64(name, scale, monkeypatch):
    for module in (_operands, _pytorch):
        monkeypatch.setattr(module, "work_dtype", lambda x: torch.float32)
    x, y = data((9, 1, 70), signed=False) * scale, data((1, 8, 70), seed=1, signed=False) * scale
    actual = _pytorch.result_in_blocks(x, y, NAMES.index(name), 0b100, False, False, 0.0)
    assert_near(actual, *reference(name, x, y, [2]), 1e-6)


class LargestTensor(TorchDispatchMode):
    """Records the most bytes that any op's result newly holds."""

    bytes = 0

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        result = op(*args, **(kwargs or {}))
        if not op.is_view and not op._schema.is_mutable:
            self.bytes = max([self.bytes, *(getattr(t, "nbytes", 0) for t in tree_leaves(result))])
        return result


@pytest.mark.parametrize("op", range(8))
@pytest.mark.parametrize(
    "shapes", [((32, 1, 48), (1, 32, 48)), ((32, 1, 1), (1, 32, 48)), ((32, 32, 48),) * 2]
)
def test_the_pytorch_route_stores_no_broadcast_and_no_float_copy(op, shapes, monkeypatch):
    monkeypatch.setattr(_pytorch, "_CPU_BLOCK", 4096)
    x, y = (data(shape, torch.float16) for shape in shapes)
    with LargestTensor() as largest:
        result = _pytorch.result_in_blocks(x, y, op, 0b100, False, False, 0.0)
        if op < len(DIFFERENTIABLE):
            _pytorch.gradients_in_blocks(result, x, y, None, op, 0b100, False, True, True)
    assert largest.bytes <= max(8 * 4096, x.nbytes)
