"""One step of the training example, beside the same step in plain torch, eager and compiled."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
import torchmetrics
from torch import Tensor

import torchtf as tf
from benchmarks.timing import Table, Work
from examples.train_digits import BATCH, CLASSES, MARGIN, Embedder, contrastive_loss

Loss = Callable[[Embedder, Tensor, Tensor], Tensor]


def _ours(model: Embedder, images: Tensor, labels: Tensor) -> Tensor:
    return contrastive_loss(model(images), labels)


def _plain(model: Embedder, images: Tensor, labels: Tensor) -> Tensor:
    embeddings = torch.stack([tower(images) for tower in model.towers]).mean(0)
    distances = torch.cdist(embeddings, embeddings)
    classes = F.one_hot(labels, CLASSES).float()
    gaps = torch.where(classes @ classes.T > 0, distances, MARGIN - distances)
    return gaps[gaps > 0].square().mean()


def _step(loss_of: Loss, mean: torchmetrics.Metric, batch: int) -> Work:
    torch.manual_seed(0)
    model, images, labels = Embedder(), torch.rand(batch, 64), torch.randint(CLASSES, [batch])
    # The weights barely move, so every step does the same work.
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-9)

    def step() -> None:
        loss = loss_of(model, images, labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        mean.update(loss.detach(), batch)

    return step


def main() -> None:
    """Print the table."""
    table = Table("Training step", seconds=0.5)
    for batch in (BATCH, 1001):
        compiled = torch.compile(_plain, fullgraph=True, dynamic=False)
        peers = {
            "torch": _step(_plain, torchmetrics.MeanMetric(), batch),
            "compile": _step(compiled, torchmetrics.MeanMetric(), batch),
        }
        ours = _step(_ours, tf.metrics.Mean(), batch)
        table.row(f"digits, batch of {batch}", ours, peers, targets={"fastest": 1.0})
