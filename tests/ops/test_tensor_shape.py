"""`TensorShape`, `Dimension` and `TensorSpec`, method by method against TensorFlow's."""

import itertools
import operator
import pickle

import numpy as np
import pytest
import tensorflow
import torch

import torchtf
from tests.harness.compare import assert_same

SHAPES = [None, [], [2], [None], [0, 3], [2, 3], [None, 3], [2, None, 1]]
SIZES = [None, 0, 2, 3]


def assert_agree(function, *arguments):
    def outcome(tf):
        try:
            return repr(function(tf, *arguments))
        except (TypeError, ValueError, IndexError, ZeroDivisionError) as error:
            return type(error).__name__

    assert outcome(torchtf) == outcome(tensorflow), arguments


@pytest.mark.parametrize(
    "dims", [*SHAPES, 3, np.int8(3), np.array([1, 2]), range(3), [-1], [1.5], [[1]], "a"]
)
def test_construction(dims):
    assert_agree(lambda tf: tf.TensorShape(dims))


def test_construction_from_tensors_and_dimensions():
    assert_agree(lambda tf: tf.TensorShape(tf.shape(tf.zeros([2, 3]))))
    assert_agree(lambda tf: tf.TensorShape(tf.zeros([2, 3]).shape))
    assert_agree(lambda tf: tf.TensorShape([tf.constant(2), tf.compat.v1.Dimension(None)]))


UNARY = [
    *map(operator.attrgetter, ["rank", "ndims", "dims"]),
    *map(operator.methodcaller, ["as_list", "num_elements", "is_fully_defined", "assert_is_fully_defined"]),
    *map(
        operator.itemgetter, [0, -1, 2, slice(1, None), slice(2), slice(1, 3), slice(-2, 5), slice(0, 3, 2)]
    ),
    *[
        operator.methodcaller(name, rank)
        for name in ["with_rank", "with_rank_at_least", "with_rank_at_most", "assert_has_rank"]
        for rank in range(3)
    ],
    *[str, len, list, bool, lambda shape: pickle.loads(pickle.dumps(shape))],
    lambda shape: [7] + shape,
    lambda shape: hash(shape) == hash(tuple(shape)),
]


def test_methods_of_one_shape():
    for method, dims in itertools.product(UNARY, SHAPES):
        assert_agree(lambda tf, method, dims: method(tf.TensorShape(dims)), method, dims)


@pytest.mark.parametrize(
    "name",
    [
        "__eq__",
        "__ne__",
        "__add__",
        "concatenate",
        "merge_with",
        "is_compatible_with",
        "assert_is_compatible_with",
        "assert_same_rank",
        "is_subtype_of",
        "most_specific_compatible_shape",
    ],
)
def test_methods_of_two_shapes(name):
    def method(tf, first, second, wrap):
        return getattr(tf.TensorShape(first), name)(tf.TensorShape(second) if wrap else second)

    for arguments in itertools.product(SHAPES, SHAPES, [True, False]):
        assert_agree(method, *arguments)


def test_common_supertype():
    def supertype(tf, first, *others):
        return tf.TensorShape(first).most_specific_common_supertype([tf.TensorShape(s) for s in others])

    for arguments in itertools.product(SHAPES, repeat=3):
        assert_agree(supertype, *arguments)


@pytest.mark.parametrize(
    "function",
    [
        *[
            getattr(operator, name)
            for name in [
                "eq",
                "ne",
                "lt",
                "le",
                "gt",
                "ge",
                "add",
                "sub",
                "mul",
                "floordiv",
                "mod",
                "truediv",
            ]
        ],
        *[lambda a, b: a.merge_with(b), lambda a, b: a.is_compatible_with(b)],
        *[
            lambda a, b: (str(a), bool(a), a.value),
            lambda a, b: int(a),
            lambda a, b: 5 - a,
            lambda a, b: 5 % a,
        ],
    ],
)
def test_dimension(function):
    def apply(tf, first, second, wrap):
        return function(tf.compat.v1.Dimension(first), tf.compat.v1.Dimension(second) if wrap else second)

    for arguments in itertools.product(SIZES, SIZES, [True, False]):
        assert_agree(apply, *arguments)


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b: (a, a.shape, a.name, a == b, hash(a) == hash(type(a).from_spec(a))),
        lambda a, b: (a.is_compatible_with(b), a.is_subtype_of(b)),
        lambda a, b: a.most_specific_common_supertype([b]),
        lambda a, b: a.from_spec(b, a.name),
    ],
)
def test_tensor_spec(function):
    specs = list(itertools.product([None, [2], [None], [2, 3]], ["float32", "int32"], [None, "x"]))
    for pair in itertools.product(specs, specs):
        assert_agree(lambda tf, a, b: function(tf.TensorSpec(*a), tf.TensorSpec(*b)), *pair)


def test_tensor_spec_and_tensors():
    assert_agree(lambda tf: tf.TensorSpec.from_tensor(tf.zeros([2, 3], tf.int32)))
    assert_agree(lambda tf: [tf.TensorSpec(s).is_compatible_with(tf.zeros([2, 3])) for s in SHAPES])


@pytest.mark.parametrize(
    "use",
    [
        lambda tf, shape: tf.convert_to_tensor(shape),
        lambda tf, shape: tf.convert_to_tensor(shape, tf.int64),
        lambda tf, shape: tf.convert_to_tensor(shape[:0]),
        lambda tf, shape: tf.convert_to_tensor(shape + [2**31]),
        lambda tf, shape: tf.concat([shape, [1]], 0),
        lambda tf, shape: tf.zeros(shape),
        lambda tf, shape: tf.fill(shape, 7),
        lambda tf, shape: tf.reshape(tf.range(6), shape),
        lambda tf, shape: tf.reshape(tf.range(6), shape.dims),
        lambda tf, shape: tf.broadcast_to(1, shape),
        lambda tf, shape: tf.tile([[1]], shape),
    ],
)
def test_a_known_shape_is_a_shape_and_a_tensor(use):
    assert_same(*[use(tf, tf.TensorShape([2, 3])) for tf in (torchtf, tensorflow)])


def test_a_partial_shape_is_no_tensor():
    with pytest.raises(ValueError, match="not fully known"):
        torchtf.reshape(torch.zeros(6), torchtf.TensorShape([None, 3]))
