"""`IndexedSlices` against TensorFlow's."""

from functools import partial

import numpy as np
import pytest
import tensorflow

import torchtf
from torchtf.testing import compare


def densify(tf, values, indices, shape):
    slices = tf.IndexedSlices(values, indices, shape)
    return tf.convert_to_tensor(-slices), tf.reduce_sum(slices, 0), slices.shape, slices.dtype


def test_it_converts_to_the_dense_tensor():
    values = np.float32([[1, 2], [3, 4], [5, 6]])
    compare(
        partial(densify, tensorflow), partial(densify, torchtf), values, np.int32([3, 0, 3]), np.int32([4, 2])
    )


@pytest.mark.parametrize("tf", [tensorflow, torchtf])
def test_it_needs_a_dense_shape_to_convert(tf):
    slices = tf.IndexedSlices(tf.ones([1, 2]), tf.constant([0]))
    assert slices.shape.rank is None
    with pytest.raises(ValueError, match="dense_shape"):
        tf.convert_to_tensor(slices)
