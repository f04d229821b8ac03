"""The values and the errors of the merges."""

import contextlib
import math

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import torchtf as tf
from torchtf import _native

pytestmark = pytest.mark.routes

MERGES = [tf.mergeadd, tf.mergeavg, tf.mergemax, tf.mergemaxindex]
FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
INTEGERS = ["uint8", "int8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
LAYOUTS = {
    "contiguous": lambda x: x,
    "reversed axes": lambda x: (
        x.permute(list(range(x.ndim))[::-1]).contiguous().permute(list(range(x.ndim))[::-1])
    ),
    "every other": lambda x: torch.stack([x, x], -1)[..., 1],
    "cut from wider rows": lambda x: torch.cat([x, x], -1)[..., : x.shape[-1]] if x.ndim else x,
    "unaligned": lambda x: torch.cat([x.new_zeros(1), x.flatten()])[1:].view(x.shape),
    "broadcast": lambda x: x[:1].expand(x.shape) if x.ndim else x,
}


@pytest.fixture(params=_native.instruction_sets() or [None], scope="module")
def each_isa(request):
    with _native.use_instruction_set(request.param) if request.param else contextlib.nullcontext():
        yield


@st.composite
def operands(draw):
    shape = draw(
        st.lists(st.sampled_from([0, 1, 2, 3, 17]), max_size=3) | st.sampled_from([[4099], [67, 131]])
    )
    dtype = draw(st.sampled_from(FLOATS))
    layouts = draw(st.lists(st.sampled_from(list(LAYOUTS)), min_size=1, max_size=3))
    count = draw(st.sampled_from([1, 2, 3, 8, 9, 17, 33, 70]))
    generator = torch.Generator().manual_seed(draw(st.integers(0, 99)))
    values = torch.randn([count, *shape], generator=generator, dtype=torch.float64)
    if draw(st.booleans()):
        values = values.round()
    return [LAYOUTS[layouts[i % len(layouts)]](value) for i, value in enumerate(values.to(dtype))]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(inputs=operands())
def test_agrees_with_float64(each_isa, inputs):
    dtype, stacked = inputs[0].dtype, torch.stack(inputs).double()
    for merge, reduce in ((tf.mergeadd, torch.sum), (tf.mergeavg, torch.mean)):
        result, expected = merge(inputs), reduce(stacked, 0)
        assert (result.dtype, result.shape) == (dtype, expected.shape)
        summing = (1e-14 if dtype == torch.float64 else 5e-7) * reduce(stacked.abs(), 0)
        rounding = torch.finfo(dtype).eps / 2 * expected.abs().clamp(min=torch.finfo(dtype).tiny)
        assert ((result - expected).abs() <= summing + rounding).all()
    torch.testing.assert_close(tf.mergemax(inputs), stacked.amax(0).to(dtype), rtol=0, atol=0)
    torch.testing.assert_close(tf.mergemaxindex(inputs), stacked.argmax(0).int())


@pytest.mark.parametrize("name", INTEGERS)
def test_integers_agree_with_numpy_over_their_whole_range(each_isa, name):
    limits = np.iinfo(name)
    values = np.random.default_rng(0).integers(limits.min, limits.max, (11, 150), name, endpoint=True)
    inputs = list(torch.from_numpy(values))
    np.testing.assert_array_equal(tf.mergeadd(inputs).numpy(), values.sum(0, name), strict=True)
    np.testing.assert_array_equal(tf.mergemax(inputs).numpy(), values.max(0), strict=True)
    np.testing.assert_array_equal(tf.mergemaxindex(inputs, tf.int64).numpy(), values.argmax(0), strict=True)


def test_complex_numbers_add_and_booleans_compare():
    z = torch.tensor([1 + 2j, -1j])
    assert tf.mergeadd([z, z.conj(), z]).tolist() == [3 + 2j, -1j]
    flags = [torch.tensor([False, True, False]), torch.tensor([True, True, False])]
    assert tf.mergemax(flags).tolist() == [True, True, False]
    assert tf.mergemaxindex(flags).tolist() == [1, 0, 0]


def test_a_lazily_negated_view_counts_as_negative():
    negated = torch.tensor([1 + 2j, 3j]).conj().imag
    assert negated.is_neg()
    assert tf.mergeadd([negated, negated]).tolist() == [-4, -6]


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("count", [2, 3, 7, 12, 40])
def test_the_mean_of_the_largest_number_does_not_overflow(each_isa, dtype, count):
    largest = torch.full((70,), torch.finfo(dtype).max, dtype=dtype)
    torch.testing.assert_close(tf.mergeavg([largest] * count), largest)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
def test_error_does_not_grow_with_the_number_of_inputs(dtype):
    tenth = torch.full((5,), 0.1, dtype=dtype)
    torch.testing.assert_close(tf.mergeavg([tenth] * 5000), tenth, rtol=1e-6, atol=0)


@pytest.mark.parametrize("dtype", FLOATS)
def test_the_first_nan_is_the_maximum(each_isa, dtype):
    nan, inf = math.nan, math.inf
    rows = [[nan, 1, -inf, 1], [2, nan, -inf, inf], *[[0, 0, -inf, 0]] * 8, [nan, nan, -inf, nan]]
    inputs = list(torch.tensor(rows, dtype=dtype).repeat(1, 20))
    assert tf.mergemaxindex(inputs).tolist() == [0, 1, 0, 10] * 20
    assert tf.mergemax(inputs).isnan().tolist() == [True, True, False, True] * 20


@pytest.mark.parametrize("merge", MERGES)
def test_results_repeat_bit_for_bit_with_any_number_of_threads(merge):
    inputs = list(torch.randn(11, 100_003, generator=torch.Generator().manual_seed(0)))
    before, results = torch.get_num_threads(), []
    try:
        for threads in (1, 2, 3, 3):
            torch.set_num_threads(threads)
            results.append(merge(inputs))
    finally:
        torch.set_num_threads(before)
    assert all(torch.equal(result, results[0]) for result in results)


@pytest.mark.parametrize("merge", MERGES)
@pytest.mark.parametrize("count", [1, 2, 20])
def test_the_result_is_new_memory(merge, count):
    x = torch.ones(3)
    merge([x] * count).fill_(7)
    assert x.tolist() == [1, 1, 1]


@pytest.mark.parametrize("merge", MERGES)
def test_channels_last_stays_channels_last(merge):
    x = torch.randn(2, 3, 4, 5).contiguous(memory_format=torch.channels_last)
    assert merge([x, x, x]).stride() == x.stride()


def test_literals_and_arrays_take_the_dtype_of_the_tensor():
    result = tf.mergeavg(([1, 2], np.array([3.0, 4.0]), torch.tensor([5.0, 6.0], dtype=torch.float64)))
    torch.testing.assert_close(result, torch.tensor([3.0, 4.0], dtype=torch.float64))


def test_mixed_floats_promote_under_autocast():
    with torch.autocast("cpu"):
        result = tf.mergeavg([torch.ones(2, dtype=torch.bfloat16), torch.zeros(2)])
    torch.testing.assert_close(result, torch.full((2,), 0.5))


@pytest.mark.parametrize("merge", MERGES)
@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ([], "at least one"),
        ([torch.ones(2), torch.ones(2), torch.ones(1)], r"inputs\[0\] has \(2,\) and inputs\[2\] has \(1,\)"),
        ([torch.ones(2), torch.ones(2).double()], "float64"),
        ([torch.ones(2, requires_grad=True), torch.ones(2, device="meta")], "meta"),
    ],
)
def test_inputs_that_do_not_match_are_refused(merge, inputs, message):
    with pytest.raises(tf.errors.InvalidArgumentError, match=f"{merge.__name__}: .*{message}"):
        merge(inputs)


@pytest.mark.parametrize(
    ("merge", "dtype"),
    [
        (tf.mergeavg, torch.int32),
        (tf.mergeavg, torch.complex64),
        (tf.mergeadd, torch.bool),
        (tf.mergemax, torch.complex64),
        (tf.mergemaxindex, torch.complex64),
    ],
)
def test_a_dtype_without_the_operation_is_refused(merge, dtype):
    with pytest.raises(
        tf.errors.InvalidArgumentError, match=f"{merge.__name__}: inputs must have .* {str(dtype)[6:]}$"
    ):
        merge([torch.ones(2, dtype=dtype)])


@pytest.mark.parametrize("dtype", [torch.float32, torch.bool, torch.int8])
def test_an_index_dtype_must_hold_every_position(dtype):
    with pytest.raises(tf.errors.InvalidArgumentError, match="dtype must be an integer type that holds 128"):
        tf.mergemaxindex([torch.ones(1)] * 129, dtype)


@pytest.mark.parametrize("inputs", [torch.ones(2, 3), 3.0, None])
def test_inputs_must_be_a_list(inputs):
    with pytest.raises(TypeError, match="mergeavg: inputs must be a list of tensors"):
        tf.mergeavg(inputs)
