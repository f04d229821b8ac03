"""Devices whose values cannot be read, where any wait would raise, and compiled training steps."""

import numpy as np
import pytest
import torch
from torch._subclasses import FakeTensorMode

from tests.metrics.cases import CASES, VARIANTS, Case, bits, each, labels, reals
from torchtf import metrics
from torchtf.metrics.state import state_dtype
from torchtf.metrics.sync import exchange_device


def check_follows(case, batch, device):
    metric = case.build()
    assert metric.device.type == "cpu"
    rows = len(batch[0])
    for weights in (torch.ones(rows, device=device), None, 2, [1.0] * rows, torch.ones(rows)):
        metric.update_state(*batch, weights)
        assert metric(**case.keywords(batch), sample_weight=weights).device.type == device
    assert metric.device.type == metric.count.device.type == metric.result().device.type == device
    assert metric.total.dtype == torch.float64 and metric.result().dtype == torch.float32
    metric.reset()
    assert metric.device.type == device


@each(CASES + VARIANTS)
def test_the_state_follows_a_batch_to_meta(case):
    check_follows(case, case.tensors(np.random.default_rng(0), 3, "meta"), "meta")


@each(CASES)
def test_the_state_follows_a_batch_to_a_fake_gpu(case):
    real = case.tensors(np.random.default_rng(0), 3)
    with FakeTensorMode():
        check_follows(case, [torch.empty(x.shape, dtype=x.dtype, device="cuda") for x in real], "cuda")


@pytest.mark.parametrize("make", [metrics.Mean, metrics.MeanTensor])
def test_a_host_batch_does_not_pull_the_state_back(make):
    with FakeTensorMode():
        metric = make()
        assert metric(torch.ones((), device="cuda")).is_cuda
        metric.update(3.0), metric(torch.ones(()))
        assert metric.device.type == "cuda"


def test_a_metric_built_on_meta_takes_real_batches():
    with torch.device("meta"):
        updated, called, loaded, emptied = (metrics.Mean() for _ in range(4))
    assert updated.device.type == "meta"
    updated.update(torch.tensor(2.0)), called(torch.tensor(2.0))
    loaded.load_state_dict({"total": torch.tensor(4.0), "count": torch.tensor(2.0)})
    assert updated.result() == called.result() == loaded.result() == 2
    assert emptied.to_empty(device="cpu").metric_state == {"total": 0, "count": 0}


def test_a_device_without_float64():
    assert state_dtype(torch.device("mps")) == torch.float32


@pytest.mark.parametrize(
    ("backends", "own", "expected"),
    [
        ("cuda:nccl", "cpu", "cuda"),
        ("cuda:nccl", "cuda:1", "cuda:1"),
        ("cpu:gloo,cuda:nccl", "cuda:1", "cpu"),
        ("cpu:gloo,cuda:gloo", "cpu", "cpu"),
    ],
)
def test_all_processes_exchange_on_one_kind_of_device(backends, own, expected):
    assert exchange_device(backends, torch.device(own)) == torch.device(expected)


@pytest.mark.routes
def test_autocast_changes_nothing():
    batch = {"y_true": torch.tensor([0, 2]), "y_pred": torch.rand(2, 3).bfloat16()}
    expected = metrics.SparseCategoricalCrossentropy()(**batch)
    with torch.autocast("cpu"):
        assert metrics.SparseCategoricalCrossentropy()(**batch) == expected


@pytest.fixture
def fresh_compiler():
    torch.compiler.reset()


@each(
    [*CASES, Case("SparseCategoricalCrossentropy", (labels, reals), {"ignore_class": 1, "from_logits": True})]
)
@pytest.mark.usefixtures("fresh_compiler")
def test_each_update_compiles_once_to_one_graph(case):
    rng = np.random.default_rng(0)
    compiled, eager = case.build(), case.build()
    step = torch.compile(lambda *batch: compiled.update_state(*batch), backend="aot_eager", fullgraph=True)
    # MeanTensor's first batch sets the shape of its state.
    for stance in ["default"] * (1 + (case.name == "MeanTensor")) + ["fail_on_recompile"] * 2:
        batch = [*case.tensors(rng, 3), torch.rand(3)]
        with torch.compiler.set_stance(stance):
            step(*batch), eager.update_state(*batch)
    torch.testing.assert_close(compiled.result(), eager.result())
    assert (
        compiled.update_called
        and compiled.update_count == eager.update_count == compiled.clone().update_count
    )


@pytest.mark.usefixtures("fresh_compiler")
def test_a_training_step_with_uneven_batches_resets_and_inference_mode():
    class Model(torch.nn.Linear):
        def __init__(self):
            super().__init__(4, 4)
            self.loss, self.error = metrics.Mean(), metrics.MeanSquaredError()

        def forward(self, x, y):
            out = super().forward(x)
            loss = (out - y).square().mean()
            self.loss.update(loss, x.shape[0])
            return loss, self.error(y, out), self.loss.result()

    model, stance = Model(), "default"
    step = torch.compile(model, backend="aot_eager", fullgraph=True, dynamic=True)
    for _ in range(2):
        batches = [torch.randn(2, size, 4).unbind() for size in (5, 3, 7)]
        for x, y in batches:
            with torch.compiler.set_stance(stance):
                loss, error, running = step(x.clone(), y.clone())
            stance = "fail_on_recompile"
            loss.backward()
            torch.testing.assert_close(error, loss)
        x, y = map(torch.cat, zip(*batches, strict=True))
        expected = (torch.nn.Linear.forward(model, x) - y).square().mean()
        for found in (running, model.loss.result(), model.error.result()):
            torch.testing.assert_close(found, expected)
        with torch.inference_mode():
            model.loss.reset(), model.error.reset()


@pytest.mark.usefixtures("fresh_compiler")
@pytest.mark.parametrize("method", ["update", "__call__"])
def test_state_that_compiled_code_made_in_inference_mode_updates_outside_it(method):
    metric = metrics.MeanTensor()
    with torch.inference_mode():
        torch.compile(lambda x: getattr(metric, method)(x), backend="aot_eager", fullgraph=True)(
            torch.ones(2)
        )
    metric.update([3.0, 5.0])
    assert metric.result().tolist() == [2, 3]


@pytest.mark.usefixtures("fresh_compiler")
def test_python_numbers_that_change_do_not_recompile():
    metric = metrics.Sum()
    step = torch.compile(lambda x, w: metric.update(x, w), backend="aot_eager", fullgraph=True)
    for i, stance in enumerate(["default"] * 2 + ["fail_on_recompile"] * 2):
        with torch.compiler.set_stance(stance):
            step(i + 0.5, i + 2)
    assert metric.result() == 0.5 * 2 + 1.5 * 3 + 2.5 * 4 + 3.5 * 5


@pytest.mark.usefixtures("fresh_compiler")
def test_the_state_moves_inside_compiled_code():
    metric = metrics.Mean()
    step = torch.compile(lambda x: metric(x), backend="aot_eager", fullgraph=True)
    for _ in range(2):
        assert step(torch.ones(3, device="meta")).is_meta and metric.total.is_meta


@pytest.mark.usefixtures("fresh_compiler")
def test_a_label_that_is_no_class_gives_nan_where_it_cannot_be_read():
    function = torch.compile(metrics.sparse_categorical_crossentropy, backend="aot_eager", fullgraph=True)
    assert function(torch.tensor([1, 2, -1]), torch.ones(3, 2)).isnan().tolist() == [False, True, True]


@pytest.mark.usefixtures("fresh_compiler")
def test_inductor():
    rng = np.random.default_rng(0)
    compiled, eager = ([metrics.Mean(), metrics.BinaryAccuracy(), metrics.Mean()] for _ in range(2))
    scale = torch.ones((), requires_grad=True)

    def step(three, y_true, y_pred):
        outputs = y_pred * scale
        three[0].update(outputs, y_true)
        three[2].reset()
        return outputs[0], three[1](y_true=y_true, y_pred=outputs)

    fast = torch.compile(step, fullgraph=True)
    for _ in range(2):
        batch = [torch.from_numpy(make(rng, (50,))) for make in (bits, reals)]
        assert fast(compiled, *batch) == step(eager, *batch)
    # The two zeros of a compiled reset must not have become one tensor.
    compiled[2].update(5.0), eager[2].update(5.0)
    torch.testing.assert_close([m.metric_state for m in compiled], [m.metric_state for m in eager])
