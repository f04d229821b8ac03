"""The converter: rare spellings beside TensorFlow, and its rules for devices, autocast, limits and memory."""

import array
import collections
import enum
import sysconfig
from pathlib import Path

import numpy as np
import pytest
import tensorflow
import torch

import torchtf as tf
from torchtf._core import reading
from torchtf._core.convert import to_tensor_list, to_tensors
from torchtf._core.shapes import to_axes, to_int, to_shape
from torchtf._core.tracing import readable

pytestmark = pytest.mark.routes
Invalid = tf.errors.InvalidArgumentError


class Colour(enum.IntEnum):
    RED = 1


class Column:
    def __array__(self, dtype=None, copy=None):
        return np.array([1.5, 2.0])


SPELLINGS = [
    Colour.RED,
    [Colour.RED, 2.5],
    collections.deque([1, 2]),
    [collections.deque([1.5, 2])] * 2,
    array.array("f", [1, 2]),
    Column(),
    3.4028235e38,
    [np.uint64(2**60 + 1), -1],
    [1, np.float64(0.1)],
    [np.float64(0.1), 1],
    [np.float16(1), 0.1],
    [[1, 2], np.ones(2)],
    [np.arange(2)] * 3,
    [0.1, float("inf")] * 50,
    [300, True] * 50,
    [2**40] * 99,
    [True] * 99,
    [1j] * 99,
    [np.float32(0.1)] * 99,
    [np.int64(3)] * 99,
    np.arange(5000.0),
    tensorflow.constant([1.5]),
]


@pytest.mark.parametrize("value", SPELLINGS, ids=range(len(SPELLINGS)))
def test_rare_spellings(value):
    np.testing.assert_array_equal(tf.constant(value).numpy(), tensorflow.constant(value).numpy(), strict=True)


@pytest.mark.parametrize("count", [1, 99])
def test_short_and_long_lists_follow_the_same_rules(count):
    assert tf.constant([300, -1] * count, tf.uint8).tolist() == [44, 255] * count
    assert tf.constant([2**63] * count, tf.uint64).tolist() == [2**63] * count
    for value in (1e39, 2**63):
        with pytest.raises(ValueError, match="constant: value holds"):
            tf.constant([value] * count)
    with pytest.raises(TypeError, match="must convert to int32"):
        tf.constant([1.0] * count, tf.int32)


def test_lists_of_things_like_arrays_keep_their_shape():
    assert tf.constant([Column(), Column()]).tolist() == [[1.5, 2]] * 2
    assert tf.constant([tf.TensorShape([1, 2]), [3, 4]]).tolist() == [[1, 2], [3, 4]]


class Weight(Column):
    """As Keras has them: no tensor, and a numpy array on request."""

    def __init__(self):
        self.value = torch.nn.Parameter(torch.ones(2))


@pytest.mark.parametrize(
    "use",
    [
        tf.constant,
        tf.identity,
        lambda w: tf.add(torch.ones(2), w),
        lambda w: tf.add(1, w),
        lambda w: tf.convert_to_tensor([w, [1, 2]]),
        lambda w: tf.convert_to_tensor([[1, 2], w]),
        lambda w: tf.mergeadd([w, torch.ones(2)]),
    ],
)
def test_a_keras_weight_keeps_its_gradient(use):
    weight = Weight()
    result = use(weight)
    result.sum().backward()
    assert weight.value.grad.tolist() == [1, 1]
    assert result.data_ptr() != weight.value.data_ptr()


def test_float_tensors_in_a_list_of_sizes_are_cast():
    assert tf.zeros([1, torch.tensor(2.5), torch.tensor(3)]).shape == (1, 2, 3)


@pytest.mark.filterwarnings("ignore")
def test_values_are_not_readable_while_a_trace_records():
    traced = torch.jit.trace(lambda x: x + int(readable(x)), torch.zeros(1), check_trace=False)
    assert traced(torch.zeros(1)) == 0


def test_an_array_of_objects_converts_to_a_given_dtype():
    assert tf.constant(np.array([True, 2.5], object), tf.float32).tolist() == [1, 2.5]
    with pytest.raises(ValueError, match="constant: value must hold bools or numbers"):
        tf.constant(np.array(["a"], object), tf.float32)


def test_whole_numpy_floats_are_sizes():
    assert tf.zeros(np.ceil([1.5, 1])).shape == (2, 1)
    assert tf.pad([1], np.ones((1, 2))).tolist() == [0, 1, 0]
    for value in (np.array([1.5]), np.array([np.nan]), np.array([np.inf]), torch.ones(1)):
        with pytest.raises(TypeError, match="zeros: shape must hold integers"):
            tf.zeros(value)


def test_literals_take_the_tensors_dtype_without_passing_through_float32():
    x = torch.zeros(1, dtype=torch.float64)
    for value in (0.1, [0.1], np.array([0.1]), [np.float64(0.1)]):
        assert to_tensors("op", a=value, b=x)[0].flatten().tolist() == [0.1]
    assert to_tensors("op", a=[2**53 + 1], b=x.long())[0].tolist() == [2**53 + 1]


@pytest.mark.parametrize(
    "value", [1.0, [1, 2.0], np.array([1.5]), np.array([np.nan]), np.array([2**40]), Column()]
)
def test_nothing_is_truncated_beside_an_int_tensor(value):
    with pytest.raises(TypeError, match=r"op: b .*int32"):
        to_tensors("op", a=torch.zeros(1, dtype=torch.int32), b=value)


def test_whole_numpy_floats_convert_beside_an_int_tensor():
    assert to_tensors("op", a=torch.zeros(1, dtype=torch.int32), b=np.array([3.0]))[1].tolist() == [3]


def test_mixed_floats_promote_only_under_autocast():
    half, single = torch.ones(1, dtype=torch.bfloat16), torch.ones(1)
    with pytest.raises(Invalid, match="op: b must have the dtype of a, bfloat16, not float32"):
        to_tensors("op", a=half, b=single)
    with torch.autocast("cpu"):
        assert [x.dtype for x in to_tensor_list("op", "xs", [0.1, half, single])] == [torch.float32] * 3
        with pytest.raises(Invalid):
            to_tensors("op", a=half, b=single.int())


def test_host_values_follow_the_other_operands():
    meta = torch.ones(2, device="meta")
    for value in (1, [1, 2], np.ones(2), torch.ones(2), [torch.ones(()), 2]):
        assert to_tensors("op", a=value, b=meta)[0].is_meta
    assert to_tensors("op", a=torch.ones(2), b=[meta[0], 1])[0].is_meta
    with pytest.raises(Invalid, match="op: a is on cpu but another operand is on meta"):
        to_tensors("op", a=torch.ones(2, requires_grad=True), b=meta)


def test_values_with_no_operand_follow_the_default_device():
    with torch.device("meta"):
        assert all(tf.constant(value).is_meta for value in (1, [1], np.ones(1), 1e30))
        assert tf.zeros([2]).is_meta
        assert tf.fill([2], 1).is_meta
        assert tf.zeros([2], device="cpu").is_cpu
        assert to_tensors("op", a=torch.ones(1, device="cpu"), b=[1])[1].is_cpu
        assert to_shape("op", "shape", np.array([2, 3])) == [2, 3]


def test_torchs_default_dtype_changes_nothing():
    torch.set_default_dtype(torch.float64)
    try:
        results = [tf.constant(1.0), tf.constant([1.0]), tf.zeros(1), tf.one_hot(0, 1)]
    finally:
        torch.set_default_dtype(torch.float32)
    assert {x.dtype for x in results} == {torch.float32}


@pytest.mark.parametrize("dtype", [None, tf.float32])
@pytest.mark.parametrize("source", [np.zeros(2, ">f4"), np.zeros(2, "f4"), np.zeros(5000, "f4")])
def test_a_numpy_array_is_copied(source, dtype):
    for value in (source, [source]):
        tf.convert_to_tensor(value, dtype).add_(1)
    assert not source.any()


def nested(depth, width=1):
    value = 1
    for _ in range(depth):
        value = [value] * width
    return value


def test_limits_on_lists():
    assert tf.constant(nested(64)).dim() == 64
    cycle = []
    cycle.append(cycle)
    for value in (nested(65), nested(100_000), cycle):
        with pytest.raises(ValueError, match="nested more than 64 deep"):
            tf.constant(value)
    for value in (nested(40, 2), range(2**40)):
        with pytest.raises(ValueError, match="above the limit of 2"):
            tf.constant(value)
    for value in ([1, cycle], [[1], [1, 2]], [torch.ones(2), nested(40, 2)]):
        with pytest.raises(ValueError, match=r"constant: value is ragged"):
            tf.constant(value)


def test_shape_and_axis_errors_name_the_argument():
    with pytest.raises(Invalid, match=r"op: shape .* overflows"):
        to_shape("op", "shape", [2**40, 0, 2**40])
    with pytest.raises(Invalid, match=r"op: axis = \[0, -2\] names an axis twice"):
        to_axes("op", "axis", [0, -2], 2)
    with pytest.raises(TypeError, match="op: size must hold integers, not float32"):
        to_int("op", "size", 2.0)


@pytest.mark.parametrize("dynamic", [False, True])
def test_every_spelling_compiles(dynamic):
    def function(x, array):
        values = [x, 2, [1, 2.5], array, [x[0], 1], [x.shape[0], 1], Colour.RED, [array[1], 1]]
        return sum(to_tensor_list("op", "values", values))

    x, array = torch.ones(2), np.array([1.0, 2.0])
    compiled = torch.compile(function, fullgraph=True, dynamic=dynamic, backend="aot_eager")
    assert compiled(x, array).tolist() == function(x, array).tolist() == [11, 11.5]


def test_sizes_that_tracing_cannot_see_compile():
    def function(x):
        mean = tf.mergeavg([tf.boolean_mask(x, x > 0), tf.boolean_mask(x, x != 0)])
        return mean, tf.constant(1e39, tf.float32, tf.shape(x)), tf.constant(1j)

    compiled = torch.compile(function, fullgraph=True, backend="aot_eager")
    assert [x.tolist() for x in compiled(torch.tensor([1.0, 0.0]))] == [[1], [torch.inf] * 2, 1j]
    with pytest.raises(RuntimeError):
        compiled(torch.tensor([1.0, -1.0]))


def outcome(value, dtype, beside):
    try:
        x = (
            to_tensors("op", a=value, b=torch.zeros(1, dtype=dtype))[0]
            if beside
            else tf.constant(value, dtype)
        )
    except (TypeError, ValueError) as error:
        return type(error), str(error)
    return x.dtype, x.shape, x.reshape(-1).view(torch.uint8).tolist()


LEAVES = [True, 0, -3, 300, 2**31, -(2**31), 2**24 + 1, 2**53 + 1, 2**63, -(2**63), 0.1, -0.0, 1e39, 1e-50]
LEAVES += [float("inf"), 1j, Colour.RED, None, np.float32(0.1), np.float64(0.1), np.float64(1e39)]
LEAVES += [np.int8(-1), np.uint32(2**31), np.int64(2**40), np.True_, np.float16(0.1), [1], (), [[2.5, 1]]]
DTYPES = [
    None,
    tf.bool,
    tf.uint8,
    tf.int32,
    tf.int64,
    tf.uint64,
    tf.float16,
    tf.float32,
    tf.float64,
    tf.complex64,
]


@pytest.mark.skipif(reading._reader is None, reason="no native reader")
@pytest.mark.parametrize("beside", [False, True])
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_the_native_reader_changes_no_result_and_no_error(dtype, beside, monkeypatch):
    values = [*LEAVES, *([a, b] for a in LEAVES for b in LEAVES), *(([a, 1], (a, a)) for a in LEAVES)]
    values += [range(-2, 3), range(0), range(2**31 - 1, 2**31 + 1), torch.Size([2, 3]), torch.Size([])]
    quick = [outcome(value, dtype, beside) for value in values]
    monkeypatch.setattr(reading, "_reader", None)
    assert [(v, q) for v, q in zip(values, quick, strict=True) if q != outcome(v, dtype, beside)] == []


@pytest.mark.skipif(not Path(sysconfig.get_path("include"), "Python.h").exists(), reason="no Python.h")
def test_the_native_reader_is_loaded_with_the_kernels():
    assert (reading.read([[1, 2.5]], None) is not None) == tf.native_route().startswith("native")


def test_a_number_an_empty_list_and_a_variable_can_be_resized():
    for x in tf.constant(1.5), tf.constant(2), tf.size([1]), tf.constant([]), tf.Variable([1.0]).detach():
        assert x.resize_(50).shape == (50,)
