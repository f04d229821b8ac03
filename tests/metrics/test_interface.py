"""The two spellings, the order of the pair, names and errors."""

import importlib
import warnings

import numpy as np
import pytest
import torch
import torchmetrics

import torchtf as tf
from tests.metrics.cases import CASES, PAIR_CASES, each
from torchtf import metrics

SYMMETRIC = {
    *("Accuracy", "CategoricalAccuracy", "CosineSimilarity", "LogCoshError", "MeanAbsoluteError"),
    *("MeanRelativeError", "MeanSquaredError", "MeanSquaredLogarithmicError", "RootMeanSquaredError"),
}


def test_keras_metrics_is_the_same_module_by_every_spelling():
    import torchtf.keras.metrics as dotted
    from torchtf.keras import metrics as named
    from torchtf.keras.metrics import Mean

    assert (
        tf.keras.metrics is tf.metrics is dotted is named is importlib.import_module("torchtf.keras.metrics")
    )
    assert Mean is metrics.Mean and metrics.__name__ == "torchtf.metrics"


def test_missing_names_say_what_to_use():
    for name in ("layers", "Model", "optimizers"):
        with pytest.raises(AttributeError, match=rf"tf.keras.{name}; use torch.nn, or Keras 3 on its torch"):
            getattr(tf.keras, name)
    with pytest.raises(AttributeError, match=r"tf.metrics.AUC;.*Use torchmetrics"):
        _ = tf.metrics.AUC


@pytest.mark.parametrize(
    ("reduction", "expected"), [("sum", 6), ("sum_over_batch_size", 3), ("weighted_mean", 2)]
)
def test_reductions(reduction, expected):
    for given in (reduction, metrics.Reduction(reduction), metrics.Reduction[reduction.upper()]):
        metric = metrics.Reduce(given)
        assert isinstance(metric, torchmetrics.Metric) and metric.reduction is metrics.Reduction(reduction)
        assert (
            metric([1, 4], [2, 1])
            == metrics.Reduce.from_config(metric.get_config())([1, 4], [2, 1])
            == expected
        )


@each(CASES)
def test_both_spellings_agree_and_the_call_gives_the_batch(case):
    rng = np.random.default_rng(0)
    keras_way, torch_way, called = (case.build() for _ in range(3))
    for size in (5, 1, 3):
        batch = case.tensors(rng, size)
        originals = [tensor.clone() for tensor in batch]
        weights = torch.rand(len(batch[0]))
        alone = case.build()
        for metric in (keras_way, alone):
            metric.update_state(*batch, weights)
        torch_way.update(**case.keywords(batch), sample_weight=weights)
        assert torch.equal(called(**case.keywords(batch), sample_weight=weights), alone.result())
        assert all(map(torch.equal, batch, originals))
    assert torch.equal(keras_way.result(), torch_way.compute()) and torch.equal(
        called.compute(), keras_way.result()
    )
    assert called.update_count == 3
    keras_way.reset_state(), torch_way.reset(), called.reset_states()
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for metric in (keras_way, torch_way, called):
            assert not (metric.update_called or metric.count.any() or metric.compute().any())


def test_nothing_counted_gives_zero_and_nan_propagates():
    metric = metrics.Mean()
    assert metric(torch.empty(0)) == metric([5.0], [0.0]) == metric.result() == 0
    assert metric([1.0, torch.nan]).isnan() and metric(1.0) == 1 and metric.result().isnan()


@each([case for case in PAIR_CASES if case.name not in SYMMETRIC])
def test_where_the_order_matters_the_pair_comes_by_keyword(case):
    y_true, y_pred = case.tensors(np.random.default_rng(0), 4)
    metric = case.build()
    collection = torchmetrics.MetricCollection([metric])
    for call in (metric, metric.update, collection, collection.update):
        for arguments in ({}, {"y_pred": y_pred}):
            with pytest.raises(
                TypeError, match=r"y_true=labels, y_pred=outputs.*preds=outputs, target=labels"
            ):
                call(*(y_pred, y_true)[: 2 - len(arguments)], **arguments)
    assert not metric.update_called
    metric.update_state(y_true, y_pred)
    assert metric.result() == metric(preds=y_pred, target=y_true) == metric(y_true=y_true, y_pred=y_pred)


@each([case for case in PAIR_CASES if case.name in SYMMETRIC])
@pytest.mark.parametrize("shapes", [((4, 4), (4, 4)), ((4,), (4, 1)), ((3, 4), (3, 4, 1)), ((4,), (4,))])
def test_elsewhere_a_swap_changes_nothing(case, shapes):
    torch.manual_seed(0)
    first, second = (
        torch.randint(3, shapes[0]),
        torch.randint(3, shapes[1]) + (torch.rand(shapes[1]) < 0.5) * 0.3,
    )
    one, other, named = case.build(), case.build(), case.build()
    one.update(first, second), other(second, first), named.update(y_true=first, y_pred=second)
    assert one.metric_state == other.metric_state == named.metric_state


def test_a_collection_mixes_ours_with_torchmetrics():
    both = {
        "ours": metrics.SparseCategoricalAccuracy(),
        "theirs": torchmetrics.Accuracy("multiclass", num_classes=2),
    }
    found = torchmetrics.MetricCollection(both)(preds=torch.eye(2), target=torch.tensor([0, 0]))
    assert found == {"ours": 0.5, "theirs": 0.5}
    means = torchmetrics.MetricCollection([metrics.Mean(), torchmetrics.MeanMetric()])
    assert means(value=torch.tensor([1.0, 5.0]), weight=torch.tensor([3.0, 1.0])) == {
        "Mean": 2,
        "MeanMetric": 2,
    }


@pytest.mark.routes
@pytest.mark.parametrize("convert", [torch.tensor, np.array, list])
def test_integer_labels_never_round(convert):
    odd, even = convert([[2**24 + 1]]), convert([[2**24]])
    assert metrics.Accuracy()(odd, even) == metrics.accuracy(odd, even) == 0
    assert metrics.Accuracy()(convert([2**53 + 1]), convert([2**53])) == 0
    assert metrics.Accuracy()(odd, np.array([[2.0**24 + 1]])) == 1
    for y_pred in (even, torch.tensor([[2.0**24]])):
        for name in ("MeanAbsoluteError", "MeanSquaredError", "RootMeanSquaredError"):
            assert getattr(metrics, name)()(odd, y_pred) == 1
        assert metrics.mae(odd, y_pred) == 1 and metrics.mape(odd, y_pred) > 0
        assert metrics.MeanMetricWrapper(torch.ne)(y_true=odd, y_pred=y_pred) == 1


def test_sparse_labels_never_round():
    scores = torch.zeros(1, 2**24 + 2)
    scores[0, -1] = 100
    batch = {"y_true": torch.tensor([2**24 + 1]), "y_pred": scores}
    assert (
        metrics.SparseCategoricalAccuracy()(**batch) == metrics.SparseTopKCategoricalAccuracy(1)(**batch) == 1
    )
    assert metrics.SparseCategoricalCrossentropy(from_logits=True)(**batch) == 0


def test_a_wrapped_function_gets_the_metric_dtype():
    def same_dtype(y_true, y_pred):
        return y_true.dtype == y_pred.dtype == torch.float32

    assert metrics.MeanMetricWrapper(same_dtype)(y_true=[1], y_pred=torch.ones(1).half()) == 1


@pytest.mark.parametrize("make", [metrics.Mean, metrics.MeanTensor])
def test_merge_state_in_both_styles(make):
    metric, one, five = make(), make(), make()
    one.update(1.0), five.update(5.0)
    metric.merge_state([one, make(), five])
    assert metric.result() == 3
    metric.merge_state(five), metric.merge_state(five.metric_state)
    assert metric.result() == 4 and five.count == 1
    with pytest.raises(ValueError, match="but got a Sum"):
        metric.merge_state([one, metrics.Sum()])
    assert metric.result() == 4


def test_merging_tensors_of_two_shapes_changes_nothing():
    metric = metrics.MeanTensor()
    with pytest.raises(ValueError, match="shape"):
        metric.merge_state([metrics.MeanTensor(shape=[2]), metrics.MeanTensor(shape=[3])])
    assert metric([1.0]) == 1


def test_unnamed_metrics_get_distinct_names():
    first, second = (metrics.KLDivergence(name=None).name for _ in range(2))
    assert first != second and first.startswith("kl_divergence") and second.startswith("kl_divergence_")


@each(CASES)
def test_serialize_and_get(case):
    metric = case.build()
    custom = {function.__name__: function for function in case.options.values() if callable(function)}
    assert metrics.deserialize(metrics.serialize(metric), custom).get_config() == metric.get_config()
    assert metrics.get(metric) is metric


def test_get_by_name():
    assert type(metrics.get("Mean")) is metrics.Mean and metrics.get("acc") is metrics.accuracy
    assert metrics.MeanMetricWrapper.from_config({"fn": "mae"})(y_true=[1], y_pred=[4]) == 3


def test_mean_tensor_keeps_its_shape():
    metric = metrics.MeanTensor()
    with pytest.raises(ValueError, match="result needs a shape"):
        metric.result()
    metric.update([1.0, 2.0])
    metric.reset()
    assert metric.result().tolist() == [0, 0] == metrics.MeanTensor(shape=[2]).result().tolist()
    with pytest.raises(ValueError, match=r"must always have shape \(2,\), but have \(3,\)"):
        metric([1.0, 2.0, 3.0])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: metrics.Reduce("mean"), ValueError, "reduction must be one of .* but is 'mean'"),
        (lambda: metrics.Mean(dtype="complex64"), TypeError, "Mean: dtype must be a floating or integer"),
        (lambda: metrics.Hinge(dtype="int32"), TypeError, "Hinge: dtype must be a floating type"),
        (lambda: metrics.Mean(torch.float64), TypeError, "name must be a string"),
        (lambda: metrics.Hinge(margin=2), ValueError, "margin"),
        (lambda: metrics.Mean(compute_with_cache=True), ValueError, "compute_with_cache must be False"),
        (lambda: metrics.MeanMetricWrapper("mse"), TypeError, "fn must be callable"),
        (lambda: metrics.Mean()(), ValueError, "Mean: values"),
        (lambda: metrics.Mean()(torch.eye(2).to_sparse()), TypeError, "Mean: values must be a dense tensor"),
        (lambda: metrics.mse(torch.eye(2).to_sparse(), torch.eye(2)), TypeError, "y_true must be a dense"),
        (lambda: metrics.Mean()([1j]), TypeError, "values must be real"),
        (lambda: metrics.Mean()(1.0, value=2.0), TypeError, "expected values or value, but got both"),
        (lambda: metrics.Hinge()(y_true=[1]), TypeError, "needs both of the pair"),
        (lambda: metrics.Hinge()(y_true=[1], target=[1], preds=[1]), TypeError, "y_true or target"),
        (lambda: metrics.Accuracy()([1], y_pred=[1]), TypeError, "all by position or all by keyword"),
        (lambda: metrics.Accuracy()([1], [1, 2]), ValueError, r"y_true has shape \(1,\) and y_pred \(2,\)"),
        (lambda: metrics.mse([1, 2], [1, 2, 3]), tf.errors.InvalidArgumentError, "must broadcast"),
        (lambda: metrics.MeanSquaredError()(1.0, 2.0), tf.errors.InvalidArgumentError, "an axis to reduce"),
        (
            lambda: metrics.sparse_categorical_accuracy([0, 1], torch.eye(3)),
            ValueError,
            "one label for each row",
        ),
        (
            lambda: metrics.sparse_categorical_accuracy([0], torch.ones(1, 0)),
            ValueError,
            "at least one class",
        ),
        (
            lambda: metrics.sparse_categorical_crossentropy([2], [[0.5, 0.5]]),
            ValueError,
            r"2, which is outside \[0, 2\)",
        ),
        (lambda: metrics.sparse_categorical_crossentropy([np.nan], [[1.0]]), ValueError, "outside"),
        (
            lambda: metrics.MeanRelativeError([1, 2, 3])([1, 2], [1, 2]),
            ValueError,
            "normalizer must broadcast",
        ),
        (lambda: metrics.get("os.system"), ValueError, "expected the name of a metric"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call()
