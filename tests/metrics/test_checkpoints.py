"""Saving and loading mid-epoch, and the stored formats, which every later release must open."""

import copy
import gzip
import io
import pickle
from pathlib import Path

import numpy as np
import pytest
import torch

from tests.metrics.cases import CASES, each
from torchtf import metrics


def through_state_dict(metric, case):
    saved, file = torch.nn.ModuleDict({"metric": metric}), io.BytesIO()
    metric.persistent(True)
    torch.save(saved.state_dict(), file)
    # The target has a result of its own, which must not survive.
    loaded = torch.nn.ModuleDict({"metric": case.build()})
    loaded.metric(**case.keywords(case.tensors(np.random.default_rng(9), 2)))
    loaded.metric.compute()
    loaded.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    return loaded.metric


@each(CASES)
@pytest.mark.parametrize(
    "reload",
    [through_state_dict, lambda m, _: pickle.loads(pickle.dumps(m)), lambda m, _: copy.deepcopy(m)],
    ids=["state_dict", "pickle", "deepcopy"],
)
def test_resuming_is_exact(case, reload):
    rng = np.random.default_rng(0)
    first, second = (case.keywords(case.tensors(rng, size)) for size in (5, 2))
    metric = case.build()
    metric.update(**first, sample_weight=0.3)
    midway = metric.compute()
    resumed = reload(metric, case)
    metric.update(**second)
    assert resumed.update_called and torch.equal(resumed.compute(), midway)
    resumed.update(**second)
    assert torch.equal(resumed.total, metric.total) and torch.equal(resumed.compute(), metric.compute())


def test_a_state_dict_is_empty_unless_persistent_and_is_a_snapshot():
    metric = metrics.Mean()
    metric.update(3.0)
    assert metric.state_dict() == {}
    metric.persistent(True)
    saved, other = metric.state_dict(), metrics.Mean()
    other.load_state_dict(saved)
    metric.update(1.0), other.update(1.0)
    assert saved.pop("share").tolist() == [0, 1] and saved == {"total": 3, "count": 1}
    assert {tensor.dtype for tensor in saved.values()} == {torch.float64}


def test_a_checkpoint_without_the_metric_loads():
    metric = metrics.Mean()
    metric.persistent(True)
    metric.load_state_dict({})
    assert metric.count == 0


@pytest.mark.parametrize(
    ("state", "message"),
    [
        ({"total": torch.tensor(1.0)}, "must be tensors, but are Tensor and NoneType"),
        ({"total": torch.ones(2), "count": torch.ones(2)}, r"must have shape \(\), but have \(2,\)"),
    ],
)
def test_a_bad_state_dict_is_refused_whole(state, message):
    metric = metrics.Mean()
    metric.update(3.0)
    with pytest.raises(RuntimeError, match=message):
        metric.load_state_dict(state)
    assert (metric.total, metric.count) == (3, 1)


def test_mean_tensor_takes_its_shape_from_a_checkpoint():
    saved, loaded = metrics.MeanTensor(), metrics.MeanTensor()
    saved.persistent(True)
    loaded.load_state_dict(saved.state_dict())
    saved.update([1.0, 2.0])
    loaded.load_state_dict(saved.state_dict())
    loaded.update([3.0, 4.0])
    assert loaded.result().tolist() == [2, 3]


def test_options_survive_a_pickle():
    metric = metrics.Sum("tokens", "int64", sync_on_compute=False, dist_sync_on_step=True)
    metric.persistent(True)
    loaded = pickle.loads(pickle.dumps(metric.eval()))
    assert loaded.get_config() == {"name": "tokens", "dtype": "int64"}
    assert (loaded.sync_on_compute, loaded._to_sync, loaded.dist_sync_on_step) == (False, False, True)
    assert list(loaded.state_dict()) == ["total", "count", "share"] and not loaded.training


def test_a_pickle_holds_only_what_the_manual_lists():
    metric = metrics.SparseTopKCategoricalAccuracy()
    metric(y_true=[0], y_pred=[[1.0, 0.0]])
    assert set(metric.__getstate__()) == {
        *("format", "total", "count", "name", "_result_dtype", "_reduction"),
        *("_fn_kwargs", "_persistent", "_update_count"),
    }


def test_a_pickle_from_a_later_release_is_refused():
    with pytest.raises(ValueError, match="reads pickle format 1, but the pickle has format 2"):
        metrics.Mean().__setstate__({"format": 2})


def test_a_state_dict_of_the_first_release_loads():
    model = torch.nn.ModuleDict({"loss": metrics.Mean(), "grid": metrics.MeanTensor()})
    stored = {"loss.total": 7.5, "loss.count": 3.0, "grid.total": [2.0, 9.0], "grid.count": [1.0, 3.0]}
    model.load_state_dict({key: torch.tensor(value, dtype=torch.float64) for key, value in stored.items()})
    assert model.loss.result() == 2.5 and model.grid.result().tolist() == [2, 3]


def test_a_pickle_of_the_first_release_loads():
    # Never write this file again: add another beside it when the format changes.
    stored = pickle.loads(gzip.decompress(Path(__file__).with_name("format_1.pickle.gz").read_bytes()))
    assert stored["functions"] == [getattr(metrics, function.__name__) for function in stored["functions"]]
    assert {type(metric).__name__ for metric in stored["metrics"]} >= {"Reduce", "Mean", "Hinge"}
    for metric, config in zip(stored["metrics"], stored["configs"], strict=True):
        assert type(metric) is getattr(metrics, type(metric).__name__) and metric.get_config() == config
        assert metric.result() == (4 if isinstance(metric, metrics.Sum) else 1)
        if "y_true" in metric._update_signature.parameters:
            y_true = [1] if "Sparse" in type(metric).__name__ else [[0.0, 1.0]]
            batch = {"y_true": y_true, "y_pred": [[0.25, 0.75]]}
        else:
            batch = {"values": 3.0}
        assert metric(**batch) == type(metric).from_config(config)(**batch) and metric.count > 4
