"""The converter's rules that TensorFlow cannot be asked about: devices, autocast, limits and memory."""

import numpy as np
import pytest
import torch

import torchtf as tf
from torchtf._core.convert import to_tensor_list, to_tensors
from torchtf._core.shapes import to_axes, to_int, to_shape

Invalid = tf.errors.InvalidArgumentError


def test_literals_take_the_tensors_dtype_without_passing_through_float32():
    x = torch.zeros(1, dtype=torch.float64)
    for value in (0.1, [0.1], np.array([0.1]), [np.float64(0.1)]):
        assert to_tensors("op", a=value, b=x)[0].flatten().tolist() == [0.1]
    assert to_tensors("op", a=[2**53 + 1], b=x.long())[0].tolist() == [2**53 + 1]


@pytest.mark.parametrize("value", [1.0, [1, 2.0], np.array([1.5]), np.array([np.nan]), np.array([2**40])])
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


def test_a_numpy_array_is_copied():
    array = np.zeros(2, ">f4")
    x = tf.convert_to_tensor(array)
    array[0] = 1
    assert x.tolist() == [0, 0]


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
        values = [x, 2, [1, 2.5], array, [x[0], 1], [x.shape[0], 1]]
        return sum(to_tensor_list("op", "values", values))

    x, array = torch.ones(2), np.array([1.0, 2.0])
    compiled = torch.compile(function, fullgraph=True, dynamic=dynamic, backend="aot_eager")
    assert compiled(x, array).tolist() == function(x, array).tolist() == [8, 9.5]
