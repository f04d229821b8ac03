"""What a plain subclass of `torchmetrics.Metric` gets wrong in real training."""

import gc
import weakref

import numpy as np
import pytest
import torch
import torchmetrics
from torchmetrics.utilities.exceptions import TorchMetricsUserError

from tests.metrics.cases import CASES, each
from torchtf import metrics

pytestmark = pytest.mark.routes


def test_a_collection_keeps_metrics_apart_whose_first_states_are_equal():
    collection = torchmetrics.MetricCollection([metrics.MeanAbsoluteError(), metrics.MeanSquaredError()])
    for each_collection in (collection.clone(), collection):
        for error in (1.0, 3.0):
            each_collection.update(torch.zeros(1, 1), torch.full((1, 1), error))
        assert each_collection.compute() == {"MeanAbsoluteError": 2, "MeanSquaredError": 5}


def test_a_collection_keeps_two_of_one_class_apart():
    collection = torchmetrics.MetricCollection(
        {f"top{k}": metrics.SparseTopKCategoricalAccuracy(k) for k in (1, 2)}
    )
    for label in (0, 1):
        collection.update(y_true=[label], y_pred=[[3.0, 2.0, 1.0]])
    assert collection.compute() == {"top1": 0.5, "top2": 1}


def test_a_collection_keeps_ours_apart_from_a_foreign_metric_with_the_same_states():
    class Squares(torchmetrics.Metric):
        def __init__(self):
            super().__init__()
            for name in ("total", "count"):
                self.add_state(name, torch.tensor(0.0, dtype=torch.float64), "sum")

        def update(self, value):
            self.total, self.count = self.total + value**2, self.count + 1

        def compute(self):
            return self.total / self.count

    collection = torchmetrics.MetricCollection({"a": Squares(), "b": metrics.Mean(), "c": Squares()})
    for value in (1.0, 3.0):
        collection.update(torch.tensor(value))
    assert collection.compute() == {"a": 5, "b": 2, "c": 5}


def test_metrics_that_the_user_groups_count_each_batch_once():
    pair = [metrics.MeanSquaredError(), metrics.MeanSquaredError()]
    collection = torchmetrics.MetricCollection(
        dict(zip("ab", pair, strict=True)), compute_groups=[["a", "b"]]
    )
    collection.update([[0.0]], [[1.0]])
    collection([[0.0]], [[3.0]])
    assert collection.compute() == {"a": 5, "b": 5}


@pytest.mark.parametrize(
    "cast",
    [
        lambda module: module.to(torch.bfloat16),
        lambda module: module.to("cpu", torch.float16),
        lambda module: module.type(torch.float16),
        torch.nn.Module.half,
        torch.nn.Module.float,
        torch.nn.Module.double,
    ],
)
@pytest.mark.parametrize("make", [metrics.Sum, metrics.MeanTensor])
def test_casting_a_parent_leaves_the_state_and_the_dtype(make, cast):
    parent = torch.nn.ModuleDict({"metric": make()})
    parent.metric.update(1001.0)
    cast(parent)
    assert parent.metric.total == 1001 and parent.metric.total.dtype == torch.float64
    parent.metric.reset()
    parent.metric.update(torch.tensor(3.0, dtype=torch.bfloat16), 259)
    assert parent.metric.total == 777 and parent.metric.result().dtype == parent.metric.dtype == torch.float32


def test_set_dtype_changes_the_result_alone():
    metric = metrics.Mean().set_dtype(torch.float16)
    metric.update(torch.full((100,), 1000.0))
    assert metric.total == 100_000 and metric.result() == 1000 and metric.result().dtype == torch.float16


@each(CASES)
@pytest.mark.parametrize("method", ["update", "update_state", "__call__"])
def test_a_refused_batch_leaves_the_state_as_it_was(case, method):
    rng = np.random.default_rng(0)
    metric, untouched = case.build(), case.build()
    first, second = (case.keywords(case.tensors(rng, 3)) for _ in range(2))
    metric.update(**first)
    with pytest.raises(ValueError, match=r"sample_weight has shape \(7,\) and the values \(3,"):
        getattr(metric, method)(**second, sample_weight=torch.ones(7))
    assert metric.update_count == 1
    metric(**second)
    untouched.update(**first), untouched.update(**second)
    assert torch.equal(metric.result(), untouched.result())


def test_an_interrupted_call_leaves_the_state_as_it_was():
    class Interrupted(metrics.Sum):
        def result(self):
            raise KeyboardInterrupt

    metric = Interrupted()
    metric.update(2.0)
    with pytest.raises(KeyboardInterrupt):
        metric(5.0)
    assert (metric.total, metric.count) == (2, 1)


@pytest.mark.parametrize("make", [metrics.Mean, metrics.MeanTensor])
@pytest.mark.parametrize(
    "step",
    [
        lambda metric: type(metric)(),
        lambda metric: metric.reset() or metric,
        lambda metric: metric.update(4.0) or metric,
        lambda metric: (metric(4.0), metric)[1],
        lambda metric: metric.clone(),
        lambda metric: metric.to("meta").to_empty(device="cpu"),
        lambda metric: metric.merge_state({"total": torch.tensor(4.0), "count": torch.tensor(1.0)}) or metric,
        lambda metric: (metric.load_state_dict({"total": torch.tensor(4), "count": torch.tensor(1)}), metric)[
            1
        ],
    ],
    ids=["create", "reset", "update", "call", "clone", "move", "merge", "load"],
)
def test_state_from_inference_mode_updates_outside_it(make, step):
    metric = make()
    with torch.inference_mode():
        metric, batch = step(metric), torch.tensor(4.0)
    metric.update(batch)
    assert metric(batch) == metric.result() == 4
    assert not metric.total.is_inference() and not metric.count.is_inference()


@each(CASES)
@pytest.mark.parametrize("method", ["update", "__call__"])
def test_the_state_holds_no_graph(case, method):
    *rest, last = case.tensors(np.random.default_rng(0), 3)
    leaf = last.clone().requires_grad_()
    alive = weakref.ref(leaf)
    metric = case.build()
    getattr(metric, method)(**case.keywords([*rest, leaf * 1]), sample_weight=leaf.sum().abs())
    del leaf
    assert alive() is None
    assert not (metric.total.requires_grad or metric.count.requires_grad or metric.result().requires_grad)


def test_a_metric_is_freed_without_the_cycle_collector():
    gc.disable()
    try:
        alive = weakref.ref(metrics.Mean())
        assert alive() is None
    finally:
        gc.enable()


@pytest.mark.parametrize("make", [metrics.Sum, metrics.Mean, metrics.MeanTensor])
def test_total_and_count_grow_past_2_to_the_24(make):
    metric = make()
    metric.update(torch.tensor(1.0), 2**24)
    for _ in range(3):
        metric.update(torch.tensor(1.0)), metric(torch.tensor(1.0))
    assert metric.total == 2**24 + 6
    assert make is metrics.Sum or metric.count == 2**24 + 6


def test_one_batch_is_summed_in_float64_too():
    metric = metrics.Mean()
    metric.update(torch.tensor([2.0**24] + [1.0] * 1001))
    assert metric.total == 2**24 + 1001
    assert metrics.Mean()(torch.full((4,), 3e38)) == torch.tensor(3e38)
    assert metrics.Sum(dtype="float64")([0.1, 0.2]) == 0.1 + 0.2


@pytest.mark.parametrize("make", [metrics.Sum, metrics.Mean, metrics.MeanTensor])
def test_results_and_inputs_share_no_memory_with_the_state(make):
    metric, batch = make(dtype="float64"), torch.tensor(2.0, dtype=torch.float64)
    step, result = metric(batch), metric.result()
    metric.update(batch * 5)
    assert batch == step == result == 2


def test_torchmetrics_wrappers_and_arithmetic():
    running = torchmetrics.wrappers.Running(metrics.Mean(), window=2)
    doubled = metrics.Mean() * 2
    for value in (1.0, 2.0, 4.0):
        running.update(value), doubled.update(value)
    assert running.compute() == 3
    assert doubled.compute() == pytest.approx(14 / 3)


@pytest.mark.parametrize("method", ["update", "__call__"])
def test_a_batch_is_refused_while_the_metric_is_synced(method):
    metric = metrics.Sum(
        distributed_available_fn=lambda: True, dist_sync_fn=lambda state, group: [state, state]
    )
    metric.update(1.0)
    with metric.sync_context(metric.dist_sync_fn), pytest.raises(TorchMetricsUserError, match="unsync"):
        getattr(metric, method)(5.0)
    assert metric.total == 1 and metric.result() == 2


def test_autograd_notices_an_update_of_a_state_that_it_saved():
    metric, leaf = metrics.Mean(), torch.ones((), requires_grad=True)
    scaled = leaf * metric.count
    metric.update(1.0)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        scaled.backward()
