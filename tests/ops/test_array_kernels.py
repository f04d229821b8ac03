"""The data-movement ops at sizes that reach their threads and fast paths, and their autograd rules."""

import numpy as np
import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck

import torchtf as tf
from torchtf import _native

pytestmark = pytest.mark.routes

DTYPES = ["bool", "int16", "float32", "float64", "complex128"]


def values(shape, dtype, seed=0):
    return np.random.default_rng(seed).integers(0, 2 if dtype == "bool" else 999, shape).astype(dtype)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("density", [0, 0.01, 0.5, 1])
@pytest.mark.parametrize(
    ("shape", "axis"), [((300_001,), 0), ((3, 40_001, 3), 1), ((5001, 37), 0), ((9001, 7), 1), ((99, 301), 1)]
)
def test_boolean_mask(dtype, density, shape, axis):
    array, mask = values(shape, dtype), np.random.default_rng(1).random(shape[axis]) < density
    x = torch.from_numpy(array).requires_grad_(dtype[0] in "fc")
    result = tf.boolean_mask(x, mask, axis)
    assert np.array_equal(result.detach(), np.compress(mask, array, axis))
    if x.requires_grad:
        result.backward(result.detach())
        assert np.array_equal(x.grad, array * mask.reshape([-1] + [1] * (len(shape) - axis - 1)))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("mode", ["constant", "reflect", "symmetric"])
@pytest.mark.parametrize(
    ("shape", "paddings"),
    [
        ((3, 131, 257), [[1, 2], [0, 130], [7, 1]]),
        ((2, 99, 101, 3), [[0, 0], [3, 3], [2, 5], [0, 0]]),
        ((40, 9001), [[3, 39], [0, 0]]),
        ((3,) * 8, [[1, 0], [0, 1]] * 4),
    ],
)
def test_pad(dtype, mode, shape, paddings):
    array = values(shape, dtype)
    constant = {"constant_values": array.dtype.type(1)} if mode == "constant" else {}
    assert np.array_equal(
        tf.pad(array, paddings, mode, **constant), np.pad(array, paddings, mode, **constant)
    )


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("width", [1, 8, 77])
def test_where_by_rows(dtype, width):
    flags, x, y = values(9001, "bool"), values((9001, width), dtype, 1), values((9001, width), dtype, 2)
    assert np.array_equal(tf.compat.v1.where(flags, x, y), np.where(flags[:, None], x, y))


@pytest.mark.parametrize("dtype", DTYPES)
def test_where(dtype):
    flags, x, y = values(100_003, "bool"), values(100_003, dtype, 1), values(100_003, dtype, 2)
    for isa in _native.instruction_sets() or [None]:
        with _native.use_instruction_set(isa) if isa else torch.no_grad():
            for a, b in [(x, y), (x[5], y), (x, y[5]), (x[5], y[5])]:
                assert np.array_equal(tf.where(flags, a, b), np.where(flags, a, b))


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int32", "int64", "uint64", "float32", "float64"])
@pytest.mark.parametrize("spread", [1, 2**13, 2**40])
def test_unique(dtype, spread):
    array = (np.random.default_rng(0).integers(-50_000, 50_000, 200_000) * spread).astype(dtype)
    y, idx, count = tf.unique_with_counts(array)
    _, first, counts = np.unique(array, return_index=True, return_counts=True)
    assert np.array_equal(y, array[np.sort(first)])
    assert np.array_equal(y.numpy()[idx], array)
    assert np.array_equal(count, counts[np.argsort(first)])


@pytest.mark.parametrize("threads", [1, 3])
def test_unique_of_many_floats_keeps_each_nan_and_joins_the_zeros(threads):
    x = torch.cat([torch.arange(1.0, 20_001), torch.tensor([-0.0, torch.nan, 0.0, 7.0, torch.nan])])
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        y, idx = tf.unique(x)
    finally:
        torch.set_num_threads(before)
    assert idx.tolist() == [*range(20_000), 20_000, 20_001, 20_000, 6, 20_002]
    assert y[20_000].signbit()


def test_large_zeros_like_keeps_the_layout_as_a_small_one_does():
    x = torch.empty(2**12, 2**11).T
    assert tf.zeros_like(x).stride() == x.stride()


def test_sparse_tensors_take_the_pytorch_route():
    x = torch.eye(3)
    assert torch.equal(tf.mergeavg([x.to_sparse(), (3 * x).to_sparse()]).to_dense(), 2 * x)


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_large_one_hot(axis):
    indices = torch.from_numpy(values((97, 101), "int64")) - 20
    expected = (indices[..., None] == torch.arange(901)).movedim(-1, axis)
    assert torch.equal(tf.one_hot(indices, 901, axis=axis), expected.float())
    assert torch.equal(tf.one_hot(indices, 901, 2.0, -1.0, axis), expected * 3.0 - 1)


def test_large_fills_overwrite_used_memory():
    size = 2**23 + 12_345
    for _ in range(2):
        assert tf.ones([size]).sum() == size
        assert not tf.zeros([size]).add_(1).sub(1).any()
        assert not tf.zeros_like(torch.empty(size, 1)).any()
        assert tf.fill([size], -0.0).signbit().all()


MASK = torch.tensor([[True, False, True], [False, False, True]])
DIFFERENTIABLE = {
    "fill": lambda x: tf.fill([2, 2], x[0, 0]),
    "boolean_mask": lambda x: tf.boolean_mask(x, MASK),
    "boolean_mask on an axis": lambda x: tf.boolean_mask(x, MASK[0], 1),
    "where": lambda x: tf.where(MASK, x, x[0] ** 2),
    "where by rows": lambda x: tf.compat.v1.where(MASK[:, 0], x, x**2),
    "pad": lambda x: tf.pad(x, [[1, 0], [2, 1]], constant_values=3),
    "reflect": lambda x: tf.pad(x, [[1, 1], [2, 1]], "REFLECT"),
    "symmetric": lambda x: tf.pad(x, [[2, 1], [3, 2]], "SYMMETRIC"),
    "gather": lambda x: tf.gather(x.repeat(700, 1), [2, 0, 2]),
    "gather_nd": lambda x: tf.gather_nd(x, [[1, 2], [0, 0], [1, 2]]),
    "gather_nd of one row": lambda x: tf.gather_nd(x, [1]),
    "scatter_nd": lambda x: tf.scatter_nd([[2], [2]], x, [3, 3]),
    "scatter update": lambda x: tf.tensor_scatter_nd_update(x, [[0, 1], [1, 1]], x[:, 2] ** 2),
    "scatter sub": lambda x: tf.tensor_scatter_nd_sub(x, [[0], [0]], x**2),
    "scatter max": lambda x: tf.tensor_scatter_nd_max(x, [[0]], 4.5 - x[1:]) + 0,
    "reverse_sequence": lambda x: tf.reverse_sequence(x, [2, 3], 1),
    "space_to_batch": lambda x: tf.space_to_batch(x, [2], [[1, 0]]),
    "depth_to_space": lambda x: tf.nn.depth_to_space(x[:, :2].reshape(1, 1, 1, 4), 2),
    "tile": lambda x: tf.tile(x, [2, 3]),
    "repeat": lambda x: tf.repeat(x, 2, 1),
    "concat, reverse and roll": lambda x: tf.roll(
        tf.reverse(tf.concat([x.repeat(22_000, 1)] * 2, 1), [1]), 1, 0
    )[:2],
    "no padding": lambda x: tf.pad(x, [[0, 0], [0, 0]]),
}


@pytest.mark.parametrize("function", DIFFERENTIABLE.values(), ids=DIFFERENTIABLE)
def test_derivatives(function):
    x = torch.arange(6.0, dtype=torch.float64).view(2, 3).requires_grad_()
    assert gradcheck(function, x, check_forward_ad=True, check_batched_grad=True)
    assert gradgradcheck(function, x)
    assert torch.equal(
        torch.func.jvp(function, (x,), (x,))[1], torch.autograd.functional.jvp(function, x, x)[1]
    )
    assert torch.equal(torch.vmap(function)(x[None])[0], function(x))
    function(x).relu_().sum().backward()


INDEXED = {
    "gather_nd": (tf.gather_nd, [[1, 2], [0, 1]]),
    "gather by batch": (lambda x, i: tf.gather(x.repeat(1, 2**15), i, batch_dims=1), [[1], [2]]),
    "gather of a slice": (lambda x, i: tf.gather(x.repeat(2**10, 1), i[:, :2]), [[1, 0, 0], [1, 1, 0]]),
    "scatter_nd": (lambda x, i: tf.scatter_nd(i, x, [2, 2, 3]), [[1, 0], [0, 1]]),
    "scatter update": (lambda x, i: tf.tensor_scatter_nd_update(x, i, x[0, :1]), [[1, 2]]),
    "partition": (lambda x, i: tf.dynamic_partition(x, i, 2)[1], [0, 1]),
    "stitch": (lambda x, i: tf.dynamic_stitch([i], [x]), [1, 0]),
    "reverse_sequence": (lambda x, i: tf.reverse_sequence(x, i, 1), [2, 3]),
}


@pytest.mark.parametrize(("function", "indices"), INDEXED.values(), ids=INDEXED)
def test_indices_may_change_before_the_backward_pass(function, indices):
    def gradient(index):
        x = torch.arange(6.0).view(2, 3).requires_grad_()
        y = function(x, index)
        with torch.inference_mode():
            index.zero_()
        return torch.autograd.grad(y, x, torch.arange(y.numel()).view(y.shape))[0]

    index = torch.tensor(indices, dtype=torch.int32)
    with torch.inference_mode():
        unsaveable = index.clone()
    y, pull_back = torch.func.vjp(lambda x: function(x, index), torch.arange(6.0).view(2, 3))
    (expected,) = pull_back(torch.arange(y.numel()).view(y.shape))
    assert torch.equal(gradient(index), expected)
    assert torch.equal(gradient(unsaveable), expected)


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32])
def test_searchsorted_stops_before_the_nans_of_a_long_row(dtype):
    row = torch.arange(2000, dtype=dtype)
    assert tf.searchsorted(row, row[[7, 1500]]).tolist() == [7, 1500]
    keys, row[900:] = row[[7, 1500]], torch.nan
    assert tf.searchsorted(row, keys).tolist() == [7, 900]


def leaf(*shape):
    return torch.ones(shape, requires_grad=True)


@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("fill", (leaf(), [2, 3])),
        ("one_hot", (torch.tensor([1, 5]), 3, torch.tensor(1.0), torch.tensor(0.0), 0)),
        ("boolean_mask", (leaf(2, 3, 2), MASK, 0)),
        ("boolean_unmask", (leaf(3, 2), MASK, 0)),
        ("select", (MASK, leaf(2, 3), leaf(3))),
        ("pad", (leaf(2, 3), [1, 0, 2, 1], 1, None)),
        ("unique", (torch.tensor([3, 1, 3]),)),
    ],
)
def test_opcheck(name, args):
    torch.library.opcheck(getattr(torch.ops.torchtf, name), args)


ONE, INDEX = torch.tensor(1.0), torch.tensor([1])


@pytest.mark.skipif(not _native.instruction_sets(), reason="no kernels")
@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("fill", (torch.ones(0), [2])),
        ("fill", (ONE, [-1])),
        ("fill", (ONE, [2**40, 2**40])),
        ("one_hot", (INDEX, -1, ONE, ONE, 0)),
        ("one_hot", (INDEX, 2, ONE, ONE, 2)),
        ("one_hot", (INDEX, 2, ONE.double(), ONE, 0)),
        ("one_hot", (INDEX.char(), 2, ONE, ONE, 0)),
        ("boolean_mask", (torch.ones(2, 2), MASK, 0)),
        ("boolean_mask", (torch.ones(2, 3), MASK, -1)),
        ("boolean_mask", (torch.ones(2, 3), MASK.int(), 0)),
        ("boolean_mask", (torch.ones(3), MASK, 0)),
        ("boolean_unmask", (torch.ones(2), MASK, 0)),
        ("boolean_unmask", (torch.ones(3), MASK, 1)),
        ("select", (MASK, torch.ones(2), ONE)),
        ("coordinates", (MASK.int(),)),
        ("coordinates", (MASK[0, 0],)),
        ("take", (torch.ones(1), INDEX, 0, 0)),
        ("take", (torch.ones(2), -INDEX, 0, 0)),
        ("take", (torch.ones(2), INDEX, 1, 0)),
        ("take", (torch.ones(2, 2), INDEX, 1, 1)),
        ("untake", (torch.ones(1), INDEX, [1], 0, 0)),
        ("untake", (torch.ones(2, 1), INDEX, [2, 1], 1, 0)),
        ("untake", (torch.ones(2), INDEX, [2], 0, 0)),
        ("searchsorted", (torch.ones(2, 2), torch.ones(3, 2), True, True)),
        ("searchsorted", (ONE, ONE, True, True)),
        ("concat", ([torch.ones(2, 2), torch.ones(2, 3)], 0)),
        ("concat", ([torch.ones(2, 2), torch.ones(2)], 1)),
        ("concat", ([INDEX, INDEX.char()], 0)),
        ("stack", ([torch.ones(2), torch.ones(3)], 0)),
        ("stack", ([INDEX], 2)),
        ("roll", (INDEX, 1, 1)),
        ("flip", (INDEX, [-2])),
        ("sequence_mask", (INDEX, -1)),
        ("select", (MASK, ONE.double(), ONE)),
        ("select", (MASK, ONE.cdouble(), ONE.cdouble())),
        ("select_rows", (MASK[0], torch.ones(2, 3), torch.ones(2, 3))),
        ("select_rows", (MASK[0], torch.ones(3, 3), torch.ones(3, 2))),
        ("select_rows", (MASK[0], ONE, ONE)),
        ("pad", (torch.ones(2), [2, 0], 1, None)),
        ("pad", (torch.ones(2), [-1, 0], 0, None)),
        ("pad", (torch.ones(2), [2**62, 2**62], 0, None)),
        ("pad", (torch.ones(0, 2**64 // 3 + 1), [0, 0, 2**64 // 3 + 1, 2**64 // 3 + 1], 2, None)),
        ("pad", (torch.ones(2), [1], 0, None)),
        ("pad", (torch.ones(2), [1, 1], 3, None)),
        ("pad", (torch.ones(2), [1, 1], 0, ONE.half())),
        ("unique", (torch.ones(2, 2),)),
        ("unique", (torch.ones(2).cfloat(),)),
    ],
)
def test_kernels_refuse_what_they_cannot_read(name, args):
    with pytest.raises(ValueError, match=f"{name}: |no tensor can have shape"):
        getattr(torch.ops.torchtf_kernels, name)(*args)


@pytest.mark.parametrize("columns", [63, 64, 65, 80, 2047, 2048, 2049])
def test_pad_around_the_row_lengths_that_are_prefetched(columns):
    x = torch.arange(3.0 * columns).view(3, columns)
    expected = torch.nn.functional.pad(x, (2, 5), "reflect")
    assert torch.equal(tf.pad(x, [[0, 0], [2, 5]], "REFLECT"), expected)
