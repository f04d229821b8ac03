"""The real processes behind `test_processes.py`. Each saves what it found in each scenario."""

import datetime
import importlib
import os
import pickle
import sys
import warnings
from pathlib import Path

import lightning
import numpy as np
import torch
import torch.distributed as dist
import torchmetrics

from tests.metrics.cases import CASES, Holder
from torchtf import metrics

# The batch sizes of each process. The last sees no data.
SHARES = [(5, 1, 3), (2,), ()]


def feed(metric, case, rank):
    rng = np.random.default_rng(rank)
    for size in SHARES[rank]:
        batch = case.draw(rng, size)
        metric.update_state(*batch, rng.random(len(batch[0])))


def every_class(rank):
    results = {}
    for case in CASES:
        metric = case.build()
        feed(metric, case, rank)
        results[case.name] = metric.result(), metric.compute()
    return results


def only_one_goes_on(rank):
    metric = metrics.Mean()
    metric.update(float(rank))
    first = metric.compute()
    if rank == 0:
        metric.update(9.0)
    return first, metric.compute(), metric.count


def calls(rank):
    local, shared, unsynced = (
        metrics.Mean(**options) for options in ({}, {"dist_sync_on_step": True}, {"sync_on_compute": False})
    )
    return [
        (metric(torch.full((rank + 1,), 6.0 * rank)), metric.result()) for metric in (local, shared, unsynced)
    ]


def subgroup(rank):
    group = dist.new_group([0, 2])
    if rank == 1:
        return None
    metric = metrics.MeanTensor(process_group=group)
    metric.update([rank, 1.0])
    return metric.result().tolist()


def collection(rank):
    both = torchmetrics.MetricCollection([metrics.MeanAbsoluteError(), metrics.MeanSquaredError()])
    for error in [(1.0, 3.0), (2.0,), ()][rank]:
        both.update([[0.0]], [[error]])
    return both.compute()


def subclass(rank):
    class Doubled(metrics.Mean):
        def result(self):
            return super().result() + self.total / self.count

    metric = Doubled()
    metric.update(float(rank))
    return metric.result(), metric.compute()


def inside_ddp(rank):
    model = torch.nn.Linear(1, 1)
    model.seen = metrics.Sum()
    model.register_buffer("something_to_broadcast", torch.zeros(1))
    wrapped = torch.nn.parallel.DistributedDataParallel(model)
    for _ in range(2):
        wrapped(torch.ones(1)).backward()
        model.seen.update(float(rank))
    return model.seen.result()


def inference_mode_and_checkpoints(rank):
    metric = metrics.Sum()
    metric.persistent(True)
    metric.update(float(rank))
    with torch.inference_mode():
        metric.compute()
    metric.update(1.0)
    with metric.sync_context():
        whole, own = metric.state_dict(), pickle.loads(pickle.dumps(metric))
    return whole["total"], own.total, own.result(), metric.result()


def shapes_that_disagree(rank):
    metric = metrics.MeanTensor()
    metric.update(torch.ones([2] * rank))
    try:
        metric.result()
    except ValueError as error:
        return str(error), metric.total.shape


def loading(rank):
    def resumed(saved):
        metric = metrics.Sum()
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            metric.load_state_dict(saved)
        return metric.result(), len(caught)

    metric = metrics.Sum()
    metric.persistent(True)
    metric.update(rank + 1.0)
    with metric.sync_context():
        whole = metric.state_dict()
    first = [metric.state_dict() if rank == 0 else None]
    dist.broadcast_object_list(first)
    return {"own": resumed(metric.state_dict()), "whole": resumed(whole), "first": resumed(first[0])}


class Counter(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.weight, self.seen = torch.nn.Parameter(torch.ones(())), metrics.Sum()
        self.seen.persistent(True)

    def training_step(self, batch, index):
        self.seen.update(self.global_rank + 1.0)
        return self.weight * batch

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0)


def lightning_resumes(rank):
    # The group exists already, so Lightning opens no port.
    os.environ.update(LOCAL_RANK=str(rank), MASTER_ADDR="127.0.0.1", MASTER_PORT="0")
    path, results = Path(sys.argv[1]) / "midway.ckpt", []
    for steps, start in [(2, None), (5, path)]:
        module = Counter()
        trainer = lightning.Trainer(
            accelerator="cpu", strategy="ddp", devices=len(SHARES), max_steps=steps, barebones=True
        )
        trainer.fit(module, [1.0] * 9, ckpt_path=start)
        trainer.save_checkpoint(path)
        results.append(module.seen.result())
    return results


def holder(rank):
    metric = Holder()
    for _ in range(rank):
        metric([1.0, 3.0])
    return metric.result()


SCENARIOS = [
    every_class,
    only_one_goes_on,
    calls,
    subgroup,
    collection,
    subclass,
    inside_ddp,
    inference_mode_and_checkpoints,
    shapes_that_disagree,
    loading,
    holder,
    lightning_resumes,
]


def run(rank, folder):
    meeting = (folder / "store").as_uri()
    dist.init_process_group("gloo", meeting, datetime.timedelta(seconds=120), len(SHARES), rank)
    found = {scenario.__name__: scenario(rank) for scenario in SCENARIOS}
    (folder / f"{rank}.pickle").write_bytes(pickle.dumps(found))
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    # Forked, so that the processes share the cost of the imports. DistributedDataParallel loads dynamo.
    importlib.import_module("torch._dynamo")
    torch.multiprocessing.start_processes(run, (Path(sys.argv[1]),), len(SHARES), start_method="fork")
