"""Every op record's sample, small and large, beside TensorFlow eager and plain torch.

Arguments filter by topic or name: `python -m benchmarks ops shapes/ gather`.
"""

import functools
import statistics
from collections.abc import Callable
from typing import Any

import tensorflow

import torchtf
from benchmarks.timing import Table, Work, read_bandwidth
from tests.harness import Call, Record, records
from tests.harness.oracle import tf_tensor

SMALL = 8


def _bound(function: Callable[..., object], call: Call, library: Any, tensors: list[Any]) -> Work:
    args, kwargs = call.bind(library, tensors)
    return functools.partial(function, *args, **kwargs)


def _row(table: Table, record: Record, n: int, targets: dict[str, float]) -> dict[str, float]:
    assert record.sample
    call = record.sample(n)
    inputs = [x.torch() for x in call.tensors()]
    theirs = [tf_tensor(x) for x in call.tensors()]
    peers = {"TensorFlow": _bound(record.function(tensorflow), call, tensorflow, theirs)}
    if record.torch:
        peers["torch"] = _bound(record.torch, call, torchtf, inputs)
    ours = _bound(record.function(torchtf), call, torchtf, inputs)
    return table.row(f"{record.id}, n = {n}", ours, peers, targets=targets)


def main() -> None:
    """Print both tables, each with its geometric mean and its worst ratios."""
    for size, peer, target, seconds in [("small", "TensorFlow", 2.0, 0.005), ("large", "torch", 0.9, 0.08)]:
        table = Table(f"Ops on {size} inputs", seconds)
        ratios = {}
        read_bandwidth()  # Idle threads are slow to start, which would count against the first row.
        for record in records():
            if record.applies("benchmark") and table.wants(record.id):
                row = _row(table, record, SMALL if size == "small" else record.large, {peer: target})
                if peer in row:
                    ratios[record.name] = row[peer]
        if ratios:
            worst = ", ".join(
                f"{name} {ratios[name]:.2f}x" for name in sorted(ratios, key=ratios.__getitem__)[:8]
            )
            met = sum(ratio >= target for ratio in ratios.values())
            print(
                f"\nBeside {peer}: geometric mean {statistics.geometric_mean(ratios.values()):.2f}x;", end=" "
            )
            print(f"{met} of {len(ratios)} reach {target:g}x. Worst: {worst}.")
