"""The CUDA kernels of reduce3 against those of the CPU, which run in float64 here."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.test_merge import FLOATS, LAYOUTS

CPU = torch.ops.torchtf_kernels
OPS = range(8)
MANHATTAN, EUCLIDEAN, DOT, COSINE, COSINE_DISTANCE, JACCARD, HAMMING, EQUALS = OPS


def sample(shape, dtype=torch.float32, seed=0):
    """Values in [0.5, 1.5), so that no sum cancels, with many ties."""
    values = torch.rand(shape, generator=torch.Generator().manual_seed(seed), dtype=torch.float64) + 0.5
    return torch.where(values > 1.3, 1, values).to(dtype)


def assert_agree(kernel, op, x, y, axes, keepdims=False, wanted=(True, True), grad_scale=1.0):
    wide, mask = x.dtype == torch.float64, sum(1 << axis for axis in axes)
    tolerance = 1e-12 if wide else 1e-6
    result = kernel("reduce3", x, y, op, mask, keepdims, wide, 0.3)
    expected = CPU.reduce3(x.double(), y.double(), op, mask, keepdims, True, 0.3).to(result.dtype)
    bounded = op in (COSINE, COSINE_DISTANCE, JACCARD)
    torch.testing.assert_close(result, expected, rtol=tolerance, atol=tolerance * bounded, equal_nan=True)
    if op >= HAMMING:
        return
    grad = sample(result.shape, result.dtype, seed=2) * grad_scale
    grads = kernel("reduce3_backward", grad, x, y, result, op, mask, keepdims, *wanted)
    exact = CPU.reduce3_backward(grad.double(), x.double(), y.double(), None, op, mask, keepdims, *wanted)
    for got, want in zip(grads, exact, strict=True):
        finite = want.nan_to_num(0, 0, 0).abs()
        # A cosine's gradient is a difference of terms of about 1 / |x|, which may cancel to 0.
        scale = max(float(finite.max()) if finite.numel() else 0, 1e-2 * bounded * (x.numel() < 200))
        bound = max(tolerance, torch.finfo(x.dtype).eps)
        torch.testing.assert_close(got, want.to(x.dtype), rtol=bound, atol=bound * scale, equal_nan=True)


@st.composite
def problems(draw):
    shape = draw(st.lists(st.sampled_from([1, 2, 3, 4, 9, 0]), max_size=4))
    dtype, operands = draw(st.sampled_from(FLOATS)), []
    for seed in range(2):
        own = [size if draw(st.integers(0, 3)) else 1 for size in shape]
        operands.append(LAYOUTS[draw(st.sampled_from(list(LAYOUTS)))](sample(own, dtype, seed)))
    axes = [axis for axis in range(len(shape)) if draw(st.booleans())]
    return (
        *operands,
        axes,
        draw(st.booleans()),
        draw(st.sampled_from([(True, True), (True, False), (False, True)])),
    )


@settings(max_examples=250)
@given(op=st.sampled_from(OPS), problem=problems())
def test_any_axes_broadcast_dtype_and_layout(kernel, op, problem):
    assert_agree(kernel, op, *problem)


GEOMETRIES = {
    "more short rows than the grid has threads": ((17_000, 3), (17_000, 3), [1]),
    "part of a warp a row": ((70, 41), (70, 41), [1]),
    "a warp a row": ((65, 516), (65, 516), [1]),
    "a block a row": ((9, 1030), (9, 1030), [1]),
    "several blocks a row": ((2, 20_001), (2, 20_001), [1]),
    "columns": ((9, 2100), (9, 2100), [0]),
    "several blocks a column": ((700, 35), (700, 35), [0]),
    "few columns": ((5000, 3), (5000, 3), [0]),
    "outer and inner axes": ((11, 5, 37), (11, 5, 37), [0, 2]),
    "rows against one": ((900, 33), (1, 33), [1]),
    "thin pairs": ((3, 1, 20), (1, 70, 20), [2]),
    "pairs": ((65, 1, 21), (1, 70, 21), [2]),
    "pairs of columns": ((70, 17, 1), (70, 1, 18), [0]),
    "batched pairs": ((3, 17, 1, 16), (3, 1, 19, 16), [3]),
    "pairs over two axes": ((2, 16, 1, 1, 17), (2, 1, 3, 18, 17), [0, 4]),
}


@pytest.mark.parametrize("geometry", GEOMETRIES)
@pytest.mark.parametrize("op", OPS)
def test_each_launch_geometry(kernel, op, geometry):
    x_shape, y_shape, axes = GEOMETRIES[geometry]
    assert_agree(kernel, op, sample(x_shape), sample(y_shape, seed=1), axes)


@pytest.mark.parametrize("dtype", FLOATS)
def test_more_tiles_than_blocks(kernel, dtype):
    assert_agree(kernel, EUCLIDEAN, sample((66, 16, 1, 4), dtype), sample((66, 1, 16, 4), dtype, 1), [3])


def test_deep_tiles_do_not_drift(kernel):
    x, y = torch.full((16, 1, 4000), 0.1), torch.zeros(1, 16, 4000)
    result = kernel("reduce3", x, y, MANHATTAN, 4, False, False, 0.0)
    torch.testing.assert_close(result, torch.full((16, 16), 400.0), rtol=3e-7, atol=0)


@pytest.mark.parametrize("pairs", [False, True])
@pytest.mark.parametrize("op", [MANHATTAN, EUCLIDEAN, DOT, COSINE, JACCARD])
@pytest.mark.parametrize(
    ("dtype", "scale", "offset"),
    [
        (torch.float32, 1e-22, 0),
        (torch.float32, 1e25, 0),
        (torch.float32, 1, 1000),
        (torch.float64, 1e-200, 0),
        (torch.float64, 1e200, 0),
    ],
)
def test_extreme_scales(kernel, pairs, op, dtype, scale, offset):
    x, y = (sample((16, 16), dtype, seed) * scale + offset for seed in range(2))
    x[0], y[1] = y[0], 0
    assert_agree(kernel, op, x[:, None], y[None] if pairs else y[:, None], [2])


def test_weights_too_small_for_float(kernel):
    x, y = sample((16, 1, 16)) * 1e15, sample((1, 16, 16), seed=1) * 1e15
    assert_agree(kernel, EUCLIDEAN, x, y, [2], grad_scale=1e-28)


@pytest.mark.parametrize("pairs", [False, True])
@pytest.mark.parametrize("op", OPS)
def test_nan_and_infinity_stay_in_their_own_cells(kernel, pairs, op):
    x, y = sample((17, 18)), sample((17, 18), seed=1)
    x[0, 0], x[1, 1], y[1, 1], y[2, 17] = torch.nan, torch.inf, torch.inf, -torch.inf
    assert_agree(kernel, op, x[:, None], y[None] if pairs else y[:, None], [2])


@pytest.mark.parametrize("pairs", [False, True])
@pytest.mark.parametrize(
    "name", ["bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
)
def test_integers(kernel, pairs, name):
    bits = torch.randint(2 if name == "bool" else 256, (17, 40), dtype=torch.uint8)
    near = bits.clone()
    near[:, 0] ^= 1
    x, y = bits.view(getattr(torch, name)), near.view(getattr(torch, name))
    for op in (MANHATTAN, EUCLIDEAN, HAMMING):
        args = x[:, None], y[None] if pairs else y[:, None], op, 4, False, True, 0.0
        torch.testing.assert_close(kernel("reduce3", *args), CPU.reduce3(*args), rtol=1e-12, atol=0)


@pytest.mark.parametrize("axes", [[1], [2], [0, 2]])
def test_offsets_past_32_bits(kernel, axes):
    # Only the touched pages of this buffer ever get memory.
    far = torch.empty(2**31 + 2**28, dtype=torch.int8).as_strided((16, 1, 5), (2**27 + 2**24, 0, 1))
    far.copy_(torch.randint(100, far.shape))
    args = (
        torch.randint(100, (1, 16, 5), dtype=torch.int8),
        MANHATTAN,
        sum(1 << i for i in axes),
        False,
        False,
        0.0,
    )
    assert torch.equal(kernel("reduce3", far, *args), CPU.reduce3(far.contiguous(), *args))
