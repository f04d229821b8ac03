"""Users' subclasses, in Keras's style and in torchmetrics'."""

import pytest
import torch
import torchmetrics

from tests.metrics.cases import Holder
from torchtf import metrics


class Perplexity(metrics.Mean):
    """A subclass as Keras users write them."""

    def update_state(self, y_true, y_pred, sample_weight=None):
        super().update_state(metrics.sparse_categorical_crossentropy(y_true, y_pred), sample_weight)

    def result(self):
        return super().result().exp()


def test_a_keras_subclass_gets_the_torchmetrics_spelling_and_the_keyword_rule():
    metric = Perplexity()
    assert metric(preds=[[0.5, 0.5]], target=[0]) == pytest.approx(2)
    metric.update(y_true=[0], y_pred=[[0.125, 0.875]])
    assert metric.compute() == pytest.approx(4)
    with pytest.raises(TypeError, match="by keyword"):
        metric([[0.5, 0.5]], [0])


def test_a_subclass_with_its_own_arguments_loses_the_symmetry_of_its_parent():
    class Scaled(metrics.MeanSquaredError):
        def update_state(self, y_true, y_pred, scale=1):
            super().update_state(y_true, y_pred * scale)

    collection = torchmetrics.MetricCollection([Scaled()])
    assert collection(target=torch.zeros(1), preds=torch.ones(1), scale=3, unrelated=0) == {"Scaled": 9}
    with pytest.raises(TypeError, match="by keyword"):
        collection(torch.zeros(1), torch.ones(1))


def test_reset_reaches_the_metrics_that_a_subclass_holds():
    metric = metrics.Mean()
    metric.inner = metrics.Sum()
    metric.inner.update(2.0)
    metric.reset_state()
    assert metric.inner.result() == 0


class Spread(metrics.Mean):
    """A subclass as torchmetrics users write them."""

    def __init__(self):
        super().__init__()
        self.add_state("largest", torch.tensor(-torch.inf), "max")
        self.add_state("seen", [], "cat")

    def update(self, values):
        super().update(values)
        self.largest = torch.maximum(self.largest, values.max())
        self.seen.append(values)

    def compute(self):
        return self.largest - super().compute()


def test_a_torchmetrics_subclass_keeps_its_own_states():
    metric = Spread()
    assert metric(torch.tensor([2.0, 8.0])) == 3
    metric = metric.clone()
    assert metric(torch.tensor([1.0, 1.0])) == 0 and metric.compute() == 5
    assert torch.cat(metric.seen).tolist() == [2, 8, 1, 1]
    metric.reset()
    assert metric.seen == [] and metric.largest == -torch.inf


class Renamed(metrics.Poisson):
    def update_state(self, truth, rate, sample_weight=None):
        super().update_state(truth, rate, sample_weight)


class Forwarding(metrics.Poisson):
    def update_state(self, *args, **kwargs):
        super().update_state(*args, **kwargs)


class Labelled(metrics.Mean):
    def update_state(self, labels, outputs):
        super().update_state(metrics.poisson(labels, outputs))


class PoissonMixin:
    def update_state(self, y_true, y_pred, *, sample_weight=1.0):
        super().update_state(metrics.poisson(y_true, y_pred), sample_weight * 2)


class Mixed(PoissonMixin, metrics.Mean):
    pass


@pytest.mark.parametrize(
    ("make", "names"),
    [
        (Renamed, ("truth", "rate")),
        (Forwarding, ("target", "preds")),
        (Labelled, ("labels", "outputs")),
        (Mixed, ("target", "preds")),
    ],
)
def test_a_swap_is_never_silent_however_update_state_is_spelled(make, names):
    pair = torch.zeros(1, 1), torch.full((1, 1), 3.0)
    collection = torchmetrics.MetricCollection({"rate": make()})
    with pytest.raises(TypeError, match=f"by keyword.*{names[0]}="):
        collection(*pair[::-1])
    assert collection(**dict(zip(names, pair, strict=True))) == collection.compute() == {"rate": 3}


def test_the_call_covers_the_metrics_that_a_subclass_holds():
    metric = Holder()
    assert (metric([1.0, 3.0]), metric([6.0, 6.0]), metric.result()) == (1, 0, 4.5)
    with pytest.raises(ValueError, match="sample_weight"):
        metric([9.0, 9.0], [1.0] * 3)
    assert metric.result() == 4.5


def test_the_states_of_a_subclass_hold_no_graph():
    metric, values = Spread(), torch.ones(2, requires_grad=True)
    metric.update(values), metric(values)
    assert not metric.largest.requires_grad


@pytest.mark.parametrize("overridden", ["reset_state", "reset_states"])
@pytest.mark.parametrize("called", ["reset", "reset_state", "reset_states"])
def test_an_override_of_either_keras_reset_runs_once(overridden, called):
    def restart(self):
        getattr(metrics.Sum, overridden)(self)
        self.update_state(1.0)

    metric = type("FromOne", (metrics.Sum,), {overridden: restart})()
    metric.update(5.0)
    getattr(metric, called)()
    assert metric.result() == 1
