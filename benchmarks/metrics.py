"""The metrics beside torchmetrics and Keras 2, eager and compiled."""

import functools
from typing import Any

import tensorflow
import tf_keras
import torch
import torchmetrics
from torch import Tensor

from benchmarks.timing import Table, Work
from torchtf import metrics

SMALL, LARGE = 64, 1_000_000
OTHERS = [
    *("Accuracy", "CategoricalAccuracy", "CategoricalCrossentropy", "CategoricalHinge", "CosineSimilarity"),
    *("Hinge", "KLDivergence", "LogCoshError", "MeanAbsolutePercentageError", "MeanSquaredLogarithmicError"),
    *("Poisson", "RootMeanSquaredError", "SquaredHinge", "TopKCategoricalAccuracy"),
]


def keras_works(metric: Any, *batch: Tensor, called: bool = False) -> dict[str, Work]:
    """Keras's update, eager, as a graph, and compiled by XLA."""
    arguments = [tensorflow.constant(tensor.numpy()) for tensor in batch]
    step = metric if called else metric.update_state

    def graph(*arguments: Any) -> Any:
        result = step(*arguments)
        return result if called else None

    works = {
        "Keras": step,
        "Keras graph": tensorflow.function(graph),
        "Keras XLA": tensorflow.function(graph, jit_compile=True),
    }
    return {name: functools.partial(work, *arguments) for name, work in works.items()}


def means(table: Table) -> None:
    for size, least in ((SMALL, 3), (LARGE, 5)):
        for batch in ([torch.rand(size)], [torch.rand(size), torch.rand(size)]):
            label = f"{size:,} values" + ", weighted" * (len(batch) == 2)
            ours, peer, keras = metrics.Mean(), torchmetrics.MeanMetric(), tf_keras.metrics.Mean()
            weights = batch[-1].double() if len(batch) == 2 else torch.ones(size, dtype=torch.float64)
            exact = (batch[0] * weights).sum() / weights.sum()
            table.row(
                f"Mean.update, {label}",
                functools.partial(ours.update, *batch),
                {"torchmetrics": functools.partial(peer.update, *batch), **keras_works(keras, *batch)},
                error=abs(ours(*batch) / exact - 1).item(),
                targets={"fastest": least},
            )
            table.row(
                f"Mean(), {label}",
                functools.partial(ours, *batch),
                {"torchmetrics": functools.partial(peer, *batch), **keras_works(keras, *batch, called=True)},
                targets={"fastest": 3},
            )
    loss, ours, peer = torch.rand((), requires_grad=True), metrics.Mean(), torchmetrics.MeanMetric()
    table.row(
        "Mean.update, a loss and a batch size",
        lambda: ours.update(loss, 32),
        {"torchmetrics": lambda: peer.update(loss, 32)},
        targets={"fastest": 3},
    )


def pairs(table: Table) -> None:
    for rows, columns in ((64, 10), (100_000, 10), (1_000, 1_000)):
        scores, truth = torch.rand(2, rows, columns)
        labels = torch.randint(columns, (rows,))
        accuracy = functools.partial(torchmetrics.Accuracy, "multiclass", num_classes=columns)
        works: list[tuple[str, Tensor, Any]] = [
            ("MeanSquaredError", truth, torchmetrics.MeanSquaredError()),
            ("MeanAbsoluteError", truth, torchmetrics.MeanAbsoluteError()),
            ("SparseCategoricalAccuracy", labels, accuracy(validate_args=False)),
            ("SparseTopKCategoricalAccuracy", labels, accuracy(top_k=5, validate_args=False)),
            ("SparseCategoricalCrossentropy", labels, None),
            ("BinaryAccuracy", truth.round(), torchmetrics.Accuracy("binary", validate_args=False)),
            ("BinaryCrossentropy", truth.round(), None),
        ]
        if rows == 100_000:
            one_hot = torch.nn.functional.one_hot(labels, columns).float()
            works += [(name, one_hot, None) for name in OTHERS]
        for name, y_true, peer in works:
            peers = keras_works(getattr(tf_keras.metrics, name)(), y_true, scores)
            if peer is not None:
                peers = {"torchmetrics": functools.partial(peer.update, scores, y_true), **peers}
            table.row(
                f"{name}.update, {rows:,} x {columns:,}",
                functools.partial(getattr(metrics, name)().update, y_true=y_true, y_pred=scores),
                peers,
                targets={"fastest": 2},
            )


def compiled(table: Table) -> None:
    for size in (SMALL, LARGE):
        work = f"Mean.update, compiled, {size:,} values, weighted"
        if table.wants(work):
            batch = torch.rand(size), torch.rand(size)
            ours, peer = metrics.Mean(), torchmetrics.MeanMetric(nan_strategy="disable")
            step = torch.compile(ours.update, fullgraph=True, dynamic=False)
            peers = {"torchmetrics, eager with no NaN check": functools.partial(peer.update, *batch)}
            table.row(work, functools.partial(step, *batch), peers)


def main() -> None:
    torch.manual_seed(0)
    table = Table("Metrics", seconds=0.05)
    means(table)
    pairs(table)
    compiled(table)
