"""Every op record's sample beside TensorFlow eager, XLA and plain torch."""

import argparse
import contextlib
import functools
import statistics
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import tensorflow
import torch
from torch.utils._pytree import tree_leaves

import torchtf
from benchmarks.timing import Table, Work, read_bandwidth
from tests.harness import Call, Record, T, records
from tests.harness.oracle import tf_tensor


@dataclass
class Variant:
    """One way to run each sample. `size` gives n from the record's large n."""

    size: Callable[[int], int] = lambda large: large
    dtype: str = "float32"
    transposed: bool = False
    backward: bool = False


VARIANTS = {
    "small": Variant(lambda large: 8),
    "large": Variant(),
    "backward": Variant(backward=True),
    "small-backward": Variant(lambda large: 8, backward=True),
    "odd": Variant(lambda large: large * 3 // 10 | 1),
    "huge": Variant(lambda large: 4 * large),
    "float64": Variant(dtype="float64"),
    "bfloat16": Variant(dtype="bfloat16"),
    "transposed": Variant(transposed=True),
}


def _torch_work(function: Callable[..., object], call: Call, inputs: list[T], variant: Variant) -> Work:
    tensors = [x.torch() for x in inputs]
    if variant.transposed:
        tensors = [x.mT.contiguous().mT if x.dim() > 1 else x for x in tensors]
    args, kwargs = call.bind(torchtf, tensors)
    forward = functools.partial(function, *args, **kwargs)
    if not variant.backward:
        return forward
    sources = [x.requires_grad_() for x in tensors if x.is_floating_point()]
    results = tree_leaves(forward())
    wanted = [i for i, result in enumerate(results) if getattr(result, "requires_grad", False)]
    grads = [torch.ones(results[i].shape, dtype=results[i].dtype) for i in wanted]

    def with_backward() -> object:
        result = forward()
        outputs = [result] if isinstance(result, torch.Tensor) else [tree_leaves(result)[i] for i in wanted]
        return torch.autograd.grad(outputs, sources, grads, allow_unused=True)

    return with_backward


def _tensorflow_works(record: Record, call: Call, inputs: list[T], variant: Variant) -> dict[str, Work]:
    function, tensors = record.function(tensorflow), [tf_tensor(x) for x in inputs]

    def forward(*tensors: Any) -> Any:
        args, kwargs = call.bind(tensorflow, tensors)
        return function(*args, **kwargs)

    def inexact(values: Any) -> list[Any]:
        return [x for x in tensorflow.nest.flatten(values) if x.dtype.is_floating or x.dtype.is_complex]

    def with_backward(tensors: list[Any], grads: list[Any]) -> Any:
        sources = [x for x in tensors if x.dtype.is_floating]
        with tensorflow.GradientTape() as tape:
            tape.watch(sources)
            results = inexact(forward(*tensors))
        return results, tape.gradient(results, sources, grads)

    step: Callable[..., Any] = forward
    if variant.backward:
        step, tensors = (
            with_backward,
            [tensors, [tensorflow.ones_like(x) for x in inexact(forward(*tensors))]],
        )
        eager = functools.partial(step, *tensors)
    else:
        args, kwargs = call.bind(tensorflow, tensors)
        eager = functools.partial(function, *args, **kwargs)
    # XLA takes minutes over some gradients in linalg, and of ops whose sizes depend on data.
    if variant.backward and (record.topic == "linalg" or not record.applies("meta")):
        return {"TensorFlow": eager}
    jitted = tensorflow.function(step, jit_compile=True, autograph=False)
    return {"TensorFlow": eager, "XLA": functools.partial(jitted, *tensors)}


def _runs(make: Callable[[], dict[str, Work]]) -> dict[str, Work]:
    """The works that run: an op may have no gradient, refuse a dtype, or be beyond a compiler."""
    found = {}
    with contextlib.suppress(Exception):
        for name, work in make().items():
            with contextlib.suppress(Exception):
                work()
                found[name] = work
    return found


def _row(table: Table, record: Record, variant: Variant, compiled: bool) -> dict[str, float]:
    assert record.sample
    call = record.sample(n := variant.size(record.large))
    inputs = [replace(x, dtype=variant.dtype) if x.dtype == "float32" else x for x in call.tensors()]
    if (variant.backward or variant.dtype != "float32") and all(x.dtype != variant.dtype for x in inputs):
        return {}

    def in_torch(name: str, function: Callable[..., object]) -> dict[str, Work]:
        return _runs(lambda: {name: _torch_work(function, call, inputs, variant)})

    if not (ours := in_torch("torchtf", record.function(torchtf))):
        return {}
    peers = _runs(lambda: _tensorflow_works(record, call, inputs, variant))
    if record.torch:
        peers |= in_torch("torch", record.torch)
        if compiled:
            torch.compiler.reset()
            peers |= in_torch("compile", torch.compile(record.torch, dynamic=False))
    return table.row(f"{record.id}, n = {n}", ours["torchtf"], peers)


def _summarise(peer: str, ratios: dict[str, float]) -> None:
    worst = ", ".join(f"{name} {ratios[name]:.2f}x" for name in sorted(ratios, key=ratios.__getitem__)[:12])
    reach = "; ".join(f"{sum(r >= least for r in ratios.values())} reach {least}x" for least in (0.9, 2))
    mean = statistics.geometric_mean(ratios.values())
    print(f"\n{peer}: {len(ratios)} samples, geometric mean {mean:.2f}x; {reach}. Worst: {worst}.")


def main() -> None:
    """Print a table for each variant that is asked for."""
    parser = argparse.ArgumentParser("python -m benchmarks ops", description=__doc__)
    parser.add_argument("words", nargs="*", help="time only the records whose topic/name holds one")
    parser.add_argument("--as", dest="variants", action="append", choices=VARIANTS, help="small and large")
    parser.add_argument("--compile", action="store_true", help="add torch.compile, at seconds a row")
    options = parser.parse_args()
    for name in options.variants or ["small", "large"]:
        table = Table(f"Ops, {name}", 0.005 if "small" in name else 0.05, options.words)
        read_bandwidth()  # Idle threads are slow to start, which would count against the first row.
        by_peer: dict[str, dict[str, float]] = defaultdict(dict)
        for record in records():
            wanted = record.applies("benchmark") and table.wants(record.id)
            if wanted and (row := _row(table, record, VARIANTS[name], options.compile)):
                for peer, ratio in {**row, "The fastest peer": min(row.values())}.items():
                    by_peer[peer][record.name] = ratio
        for peer, ratios in by_peer.items():
            _summarise(peer, ratios)
