"""The helpers against the TensorFlow behaviour that they stand for."""

import numpy as np
import pytest
import tensorflow
import torch
from hypothesis import given
from hypothesis import strategies as st

import torchtf as tf
from torchtf import bridge
from torchtf._core.dtypes import ALL, dtype_name

ENDS = st.none() | st.integers(-5, 5)
PARTS = st.builds(slice, ENDS, ENDS, st.sampled_from([None, -3, -1, 2])) | st.integers(-2, 1) | st.none()


@given(st.lists(PARTS, max_size=3), st.none() | st.integers(0, 3))
def test_sliced_indexes_as_numpy_does(parts, ellipsis):
    index = tuple(parts if ellipsis is None else [*parts[:ellipsis], ..., *parts[ellipsis:]])
    array = np.arange(24).reshape(2, 3, 4)
    variable = tf.Variable(array)
    part = bridge.sliced(variable)[index]
    variable.assign(-array)
    np.testing.assert_array_equal(part, array[index], strict=True)


@pytest.mark.parametrize("name", sorted(map(dtype_name, ALL)))
def test_dtype_attributes(name):
    ours, theirs = bridge.dtype(getattr(torch, name)), tensorflow.as_dtype(name)
    flags = [
        "is_bool",
        "is_complex",
        "is_floating",
        "is_integer",
        "is_numeric",
        "is_quantized",
        "is_unsigned",
    ]
    for attribute in [*flags, "name", "size", "as_numpy_dtype"]:
        assert getattr(ours, attribute) == getattr(theirs, attribute), attribute
    assert dtype_name(ours.real_dtype) == theirs.real_dtype.name
    assert repr(ours) == repr(theirs)
    for other in ("float32", np.int32, np.dtype("bool"), float, None, "nonsense"):
        assert (ours == other, other != ours) == (theirs == other, other != theirs), other
    if theirs.is_bool or theirs.is_complex:
        with pytest.raises(TypeError):
            _ = ours.max
    else:
        assert (ours.min, ours.max) == (theirs.min, theirs.max)
    if not theirs.is_complex and "float16" not in name:
        assert ours.limits == theirs.limits


def test_numpy_gives_its_own_memory():
    x = torch.ones(2)
    bridge.numpy(x)[0] = 5
    assert x.tolist() == [1, 1]
    assert type(bridge.numpy(x[0])) is np.float32


def test_op_names_a_bad_symbol():
    with pytest.raises(ValueError, match="not 'plus'"):
        bridge.op(1, "plus", 2)


def test_helpers_compile_into_one_graph():
    def ported(x):
        x = bridge.op(x, "+=", [1.0, 2.0])
        return bridge.op(bridge.sliced(x)[..., ::-1], "/=", 2)

    x = torch.ones(3, 2)
    assert torch.compile(ported, fullgraph=True, backend="aot_eager")(x).tolist() == [[1.5, 1]] * 3
