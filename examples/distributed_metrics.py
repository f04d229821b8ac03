"""Keras's metrics under DistributedDataParallel.

    torchrun --standalone --nproc-per-node 2 examples/distributed_metrics.py

Each process scores its own share of the validation set, and `result` gives the value over all of it. The
shares are uneven, so no sample has to be repeated or dropped.
"""

import os

import torch
import torch.distributed as dist
from torch import Tensor
from torch.nn.parallel import DistributedDataParallel

import torchtf as tf

FEATURES, CLASSES, EPOCHS, BATCH = 16, 4, 3, 32


def make_data(size: int, device: torch.device) -> tuple[Tensor, Tensor]:
    labels = torch.randint(CLASSES, (size,))
    features = torch.randn(size, FEATURES) + 2 * torch.eye(CLASSES, FEATURES)[labels]
    return features.to(device), labels.to(device)


def train(model: DistributedDataParallel, features: Tensor, labels: Tensor) -> None:
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    mean_loss = tf.metrics.Mean()
    for epoch in range(1, EPOCHS + 1):
        with model.join():  # The processes may have different numbers of batches.
            for x, y in zip(features.split(BATCH), labels.split(BATCH), strict=True):
                losses = tf.metrics.sparse_categorical_crossentropy(y, model(x), from_logits=True)
                optimizer.zero_grad()
                losses.mean().backward()
                optimizer.step()
                mean_loss.update_state(losses)
        report(f"epoch {epoch}: loss {mean_loss.result():.4f}")
        mean_loss.reset_state()


@torch.inference_mode()
def score(model: torch.nn.Module, features: Tensor, labels: Tensor, sync: bool) -> str:
    metrics = [
        tf.metrics.SparseCategoricalAccuracy("accuracy", sync_on_compute=sync),
        tf.metrics.SparseCategoricalCrossentropy("loss", from_logits=True, sync_on_compute=sync),
    ]
    for x, y in zip(features.split(BATCH), labels.split(BATCH), strict=True):
        logits = model(x)
        for metric in metrics:
            metric.update_state(y, logits)
    return ", ".join(f"{metric.name} {metric.result():.4f}" for metric in metrics)


def report(line: str) -> None:
    """Print once. Every process must still compute the line, since `result` is a collective call."""
    if dist.get_rank() == 0:
        print(line, flush=True)


def main() -> None:
    on_gpu = torch.cuda.device_count() >= int(os.environ["LOCAL_WORLD_SIZE"])
    device = torch.device(f"cuda:{os.environ['LOCAL_RANK']}" if on_gpu else "cpu")
    if on_gpu:
        torch.cuda.set_device(device)
    dist.init_process_group("nccl" if on_gpu else "gloo")
    share = slice(dist.get_rank(), None, dist.get_world_size())

    torch.manual_seed(0)
    (train_x, train_y), (test_x, test_y) = make_data(1025, device), make_data(333, device)
    model = torch.nn.Linear(FEATURES, CLASSES).to(device)
    train(DistributedDataParallel(model), train_x[share], train_y[share])
    report(f"all processes: {score(model, test_x[share], test_y[share], sync=True)}")
    report(f"one process:   {score(model, test_x, test_y, sync=False)}")
    # gloo aborts if Python exits while one of its threads still holds the last collective's tensors.
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
