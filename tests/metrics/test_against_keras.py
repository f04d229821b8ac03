"""Every class and function gives what Keras 2 gives, and refuses what it refuses."""

import inspect
import itertools
import math

import numpy as np
import pytest
import tensorflow
import tf_keras
import torch
from tf_keras.src.metrics import base_metric

from tests.metrics import cases
from tests.metrics.cases import CASES, PAIR_CASES, VARIANTS, each
from torchtf import metrics

pytestmark = pytest.mark.routes
REFUSALS = (ValueError, tensorflow.errors.InvalidArgumentError)


class keras:
    """Keras's metrics, with the one that it does not export."""

    SumOverBatchSize = base_metric.SumOverBatchSize


for _name in dir(tf_keras.metrics):
    if not _name.startswith("_"):
        setattr(keras, _name, getattr(tf_keras.metrics, _name))


def assert_close(ours, theirs, note=""):
    theirs = np.asarray(theirs)
    assert ours.shape == theirs.shape and ours.detach().numpy().dtype == theirs.dtype, note
    np.testing.assert_allclose(ours.detach().numpy(), theirs, rtol=2e-5, atol=2e-6, err_msg=note)


def update_both(ours, theirs, batch, weights):
    """Give both the batch, and compare. Returns whether Keras took it."""
    note = f"batch {[np.shape(part) for part in batch]}, weights {np.shape(weights)}"
    try:
        theirs.update_state(*batch, sample_weight=weights)
    except REFUSALS:
        before = ours.total.clone(), ours.count.clone()
        with pytest.raises(ValueError, match=r"\(.*\).*\(.*\)"):
            ours.update_state(*batch, sample_weight=weights)
        assert torch.equal(ours.total, before[0]) and torch.equal(ours.count, before[1]), note
        return False
    ours.update_state(*batch, sample_weight=weights)
    assert_close(ours.result(), theirs.result(), note)
    if hasattr(theirs, "count"):
        np.testing.assert_allclose(ours.count, theirs.count.numpy(), rtol=1e-5, err_msg=note)
    return True


def test_every_reduce_class_is_here_and_has_a_case():
    members = inspect.getmembers(tf_keras.metrics, inspect.isclass)
    expected = {name: cls for name, cls in members if issubclass(cls, base_metric.Reduce)}
    assert len(expected) == 25
    assert {case.name for case in CASES} == {*expected, "SumOverBatchSize", "MeanTensor"}
    for name, cls in expected.items():
        for base in ("Mean", "MeanMetricWrapper"):
            assert issubclass(getattr(metrics, name), getattr(metrics, base)) == issubclass(
                cls, expected[base]
            )


@each(CASES + VARIANTS)
@pytest.mark.parametrize("middle", [(), (2,)], ids=["flat", "sequence"])
def test_stream_of_uneven_batches_with_every_form_of_weights(case, middle):
    rng = np.random.default_rng(0)
    ours, theirs = case.build(), case.build(keras)
    taken = 0
    for size in (5, 1, 0):
        batch = case.draw(rng, size, middle)
        full = batch[-1].shape
        shapes = [full[:rank] + tail for rank in range(len(full) + 1) for tail in ((), (1,))]
        shapes += [(1,) + full[1:-1], (1,) + full[1:], (7,)]
        forms = [None, 2, rng.random(full[:1]) < 0.7, *(rng.uniform(0, 2, shape) for shape in shapes)]
        for weights in forms if size > 1 else forms[:6]:
            taken += update_both(ours, theirs, case.draw(rng, size, middle), weights)
    assert taken >= 8


@pytest.mark.parametrize("name", ["Sum", "Mean", "SumOverBatchSize"])
def test_every_small_shape_of_values_against_every_small_shape_of_weights(name):
    rng = np.random.default_rng(1)
    shapes = [shape for rank in range(4) for shape in itertools.product((1, 2), repeat=rank)]
    shapes += [(3,), (0,), (2, 0), (0, 2), (2, 3, 2, 2)]
    ours, theirs = getattr(metrics, name)(), getattr(keras, name)()
    for values, weights in itertools.product(shapes, shapes):
        update_both(ours, theirs, [rng.uniform(1, 2, values)], rng.uniform(1, 2, weights))
        if math.isnan(ours.total):
            ours.reset_state(), theirs.reset_state()


@each(PAIR_CASES)
def test_last_axes_of_one_are_squeezed_as_in_keras(case):
    rng = np.random.default_rng(2)
    for true_shape, pred_shape in [((4,), (4,)), ((4, 1), (4,)), ((3, 4, 1), (3, 4)), ((3, 4), (3, 4, 1))]:
        batch = [cases.bits(rng, true_shape), cases.chances(rng, pred_shape)]
        update_both(case.build(), case.build(keras), batch, None)


@each([case for case in PAIR_CASES if "Sparse" not in case.name and case.name != "MeanRelativeError"])
def test_a_vector_of_labels_against_a_column_gives_what_a_column_gives(case):
    rng = np.random.default_rng(3)
    ours, theirs = case.build(), case.build(keras)
    for size in (5, 2):
        y_true, y_pred, weights = (
            cases.bits(rng, (size,)),
            cases.distribution(rng, (size, 1)),
            rng.random(size),
        )
        ours.update_state(y_true, y_pred, weights)
        theirs.update_state(y_true[:, None], y_pred, weights)
    assert_close(ours.result(), theirs.result())


@each(CASES)
def test_nan_and_infinity_go_where_they_go_in_keras(case):
    rng = np.random.default_rng(4)
    for special, weight in [(np.nan, None), (np.nan, 0.0), (np.inf, None)]:
        batch = case.draw(rng, 4)
        batch[-1][1, 0] = special
        update_both(case.build(), case.build(keras), batch, weight)


@each(CASES)
def test_signature_config_and_dtype(case):
    def described(cls):
        parameters = inspect.signature(cls.__init__).parameters.values()
        return [(p.name, p.default) for p in parameters if p.kind == p.POSITIONAL_OR_KEYWORD]

    assert described(getattr(metrics, case.name)) == described(getattr(keras, case.name))
    ours, theirs = case.build(name="m", dtype="float64"), case.build(keras, name="m", dtype="float64")
    np.testing.assert_equal(ours.get_config(), theirs.get_config())
    copy = type(ours).from_config(theirs.get_config())
    assert type(ours).from_config(ours.get_config()).get_config() == ours.get_config() == copy.get_config()
    if "TopK" not in case.name:  # Keras has no float64 kernel for these.
        assert update_both(copy, theirs, case.draw(np.random.default_rng(5), 6), None)


@pytest.mark.parametrize("name", ["Sum", "Mean", "MeanTensor"])
@pytest.mark.parametrize("dtype", ["int32", "int64", "float16"])
def test_other_dtypes(name, dtype):
    ours, theirs = getattr(metrics, name)(dtype=dtype), getattr(keras, name)(dtype=dtype)
    assert update_both(ours, theirs, [[1.5, 2.5]], [1.5, 3.5])


FUNCTIONS = [
    ("binary_accuracy", cases.tied, cases.chances, {"threshold": 0.3}),
    ("categorical_accuracy", cases.one_hot, cases.tied, {}),
    ("sparse_categorical_accuracy", cases.labels, cases.tied, {}),
    ("sparse_categorical_accuracy", cases.label_column, cases.tied, {}),
    ("top_k_categorical_accuracy", cases.one_hot, cases.tied, {"k": 2}),
    ("sparse_top_k_categorical_accuracy", cases.label_column, cases.tied, {"k": 2}),
    ("mean_absolute_error", cases.tied, cases.tied, {}),
    ("mean_squared_error", cases.bits, cases.reals, {}),
    ("mean_absolute_percentage_error", cases.reals, cases.reals, {}),
    ("mean_squared_logarithmic_error", cases.reals, cases.reals, {}),
    ("log_cosh", cases.tied, cases.tied, {}),
    ("binary_crossentropy", cases.bits, cases.chances, {"axis": 0}),
    ("binary_crossentropy", cases.bits, cases.tied, {"from_logits": True, "label_smoothing": 0.1}),
    ("categorical_crossentropy", cases.one_hot, cases.distribution, {"label_smoothing": 0.1}),
    ("categorical_crossentropy", cases.one_hot, cases.reals, {"from_logits": True}),
    ("sparse_categorical_crossentropy", cases.labels, cases.distribution, {"ignore_class": 2}),
    ("sparse_categorical_crossentropy", cases.label_column, cases.reals, {"from_logits": True}),
    ("kl_divergence", cases.chances, cases.distribution, {}),
    ("poisson", cases.tied, cases.chances, {}),
    ("hinge", cases.bits, cases.tied, {}),
    ("squared_hinge", cases.signs, cases.reals, {}),
    ("categorical_hinge", cases.one_hot, cases.reals, {}),
]


@pytest.mark.parametrize(
    ("name", "make_true", "make_pred", "options"), FUNCTIONS, ids=[f[0] for f in FUNCTIONS]
)
def test_function_value_gradient_and_signature(name, make_true, make_pred, options):
    ours, theirs = (
        getattr(metrics, name),
        getattr(tf_keras.metrics, name, None) or getattr(tf_keras.losses, name),
    )
    signatures = [
        [(p.name, p.default) for p in inspect.signature(f).parameters.values()] for f in (ours, theirs)
    ]
    assert signatures[0] == signatures[1]
    rng = np.random.default_rng(6)
    for shape in [(5, 4), (2, 3, 4)]:
        y_true, y_pred = make_true(rng, shape), make_pred(rng, shape)
        watched, leaf = tensorflow.Variable(y_pred), torch.tensor(y_pred, requires_grad=True)
        with tensorflow.GradientTape() as tape:
            expected = theirs(y_true, watched, **options)
        found = ours(y_true, leaf, **options)
        assert_close(found, expected)
        if "accuracy" not in name:
            gradient = tensorflow.convert_to_tensor(tape.gradient(expected, watched))
            assert_close(torch.autograd.grad(found.sum(), leaf)[0], gradient)


def test_function_aliases():
    for name in metrics.__all__:
        theirs = getattr(tf_keras.metrics, name, None)
        if inspect.isfunction(theirs):
            assert getattr(metrics, name).__name__ == theirs.__name__


@pytest.mark.parametrize(
    "row", [[np.nan, 1, 2], [3, 2, np.nan], [np.nan] * 3, [-np.inf, np.nan, -np.inf], [1, 1, 1]]
)
def test_ranking_of_odd_scores_and_labels(row):
    y_true, y_pred = np.float32([-1, 0, 0.5, 1, 2, 3]), np.float32([row] * 6)
    assert_close(
        metrics.sparse_categorical_accuracy(y_true, y_pred), keras.sparse_categorical_accuracy(y_true, y_pred)
    )
    for k in (0, 1, 5):
        expected = keras.sparse_top_k_categorical_accuracy(y_true, y_pred, k)
        assert_close(metrics.sparse_top_k_categorical_accuracy(y_true, y_pred, k), expected)


def test_classes_on_another_axis_and_an_ignored_class_through_a_wrapper():
    rng = np.random.default_rng(7)
    batch = [rng.integers(-1, 3, size=(4, 2, 5)), cases.reals(rng, (4, 3, 2, 5))]

    def wrapped(module):
        def fn(y_true, y_pred):
            return module.sparse_categorical_crossentropy(y_true, y_pred, True, axis=1, ignore_class=-1)

        return module.MeanMetricWrapper(fn)

    for weights in (None, rng.random((4, 2))):
        assert update_both(wrapped(metrics), wrapped(keras), batch, weights)


def test_what_keras_serializes_loads_here():
    for theirs in (keras.TopKCategoricalAccuracy(k=3), keras.MeanRelativeError([1.0, 2.0], name="r")):
        np.testing.assert_equal(metrics.get(keras.serialize(theirs)).get_config(), theirs.get_config())
    wrapper = metrics.get(keras.serialize(keras.MeanMetricWrapper(keras.mse)))
    assert wrapper.get_config()["fn"] is metrics.mse
