"""The ops that have CUDA kernels, beside torch. `TORCHTF_TEST_DEVICE=cpu` runs it small, with no GPU."""

import os
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

import torchtf as tf
from benchmarks.timing import Table, Work, copy_bandwidth

DEVICE = os.environ.get("TORCHTF_TEST_DEVICE", "cuda")
SHRINK = 1 if DEVICE == "cuda" else 64
BANDWIDTH = {"ceiling": 0.85}

Distance = Callable[[Tensor, Tensor], Tensor]


def randn(*shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
    return torch.randn(shape, dtype=dtype, device=DEVICE)


def floor(*moved: Tensor) -> float:
    return sum(x.nbytes for x in moved) / copy_bandwidth(DEVICE)


def with_backward(distance: Distance, x: Tensor, y: Tensor) -> Work:
    leaves = [x.detach().requires_grad_(), y.detach().requires_grad_()]
    return lambda: torch.autograd.grad(distance(*leaves).sum(), leaves)


def rows(table: Table, count: int, length: int, axis: int, dtype: torch.dtype = torch.float32) -> None:
    x, y = randn(2, count, length, dtype=dtype)
    work = f"cosine, {count} x {length}, axis {axis}, {str(dtype)[6:]}"

    def ours(a: Tensor, b: Tensor) -> Tensor:
        return tf.reduce3.cosine_similarity(a, b, axis)

    def theirs(a: Tensor, b: Tensor) -> Tensor:
        return F.cosine_similarity(a, b, axis)

    error = float((ours(x, y) - theirs(x.double(), y.double())).abs().max())
    peers: dict[str, Work] = {"torch": lambda: theirs(x, y)}
    table.row(work, lambda: ours(x, y), peers, error=error, floor=floor(x, y), targets=BANDWIDTH)
    table.row(
        f"{work}, forward and backward", with_backward(ours, x, y), {"torch": with_backward(theirs, x, y)}
    )


def pairs(table: Table, count: int) -> None:
    x, y = randn(2, count, 256)
    size = f"all pairs, {count} x {count} x 256"

    def ours(name: str) -> Distance:
        return lambda a, b: getattr(tf.reduce3, name)(a, b, 1, all_distances=True)

    def error(name: str, p: int) -> float:
        return float((ours(name)(x[:64], y) / torch.cdist(x[:64].double(), y.double(), p) - 1).abs().max())

    fused = torch.compile(lambda a, b: (a[:, None] - b).abs().sum(-1))
    table.row(
        f"Manhattan, {size}",
        lambda: ours("manhattan_distance")(x, y),
        {"cdist": lambda: torch.cdist(x, y, 1), "torch.compile": lambda: fused(x, y)},
        error=error("manhattan_distance", 1),
        targets={"cdist": 10, "torch.compile": 2},
    )
    exact = "donot_use_mm_for_euclid_dist"
    table.row(
        f"Euclidean, {size}",
        lambda: ours("euclidean_distance")(x, y),
        {"exact cdist": lambda: torch.cdist(x, y, compute_mode=exact), "cdist": lambda: torch.cdist(x, y)},
        error=error("euclidean_distance", 2),
        targets={"exact cdist": 10},
    )
    table.row(
        f"cosine, {size}",
        lambda: ours("cosine_similarity")(x, y),
        {"matmul": lambda: F.normalize(x) @ F.normalize(y).T},
    )
    # The backward pass of cdist stores every difference, so it gets a smaller size.
    a, b = x[: count // 8], y[: count // 8]
    table.row(
        f"Manhattan, all pairs, {len(a)} x {len(b)} x 256, forward and backward",
        with_backward(ours("manhattan_distance"), a, b),
        {"cdist": with_backward(lambda u, v: torch.cdist(u, v, 1), a, b)},
    )


def merges(table: Table, count: int, size: int, dtype: torch.dtype = torch.float32) -> None:
    inputs = [randn(size, dtype=dtype) for _ in range(count)]
    table.row(
        f"mergeavg, {count} x {size}, {str(dtype)[6:]}",
        lambda: tf.mergeavg(inputs),
        {"stack": lambda: torch.stack(inputs).mean(0)},
        floor=floor(*inputs, inputs[0]),
        targets=BANDWIDTH,
    )


def arrays(table: Table, count: int) -> None:
    labels = torch.randint(1000, (count,), device=DEVICE)
    peers: dict[str, Work] = {"torch": lambda: F.one_hot(labels, 1000).float()}
    table.row(f"one_hot, {count} x 1000", lambda: tf.one_hot(labels, 1000), peers)
    x = randn(count, 256)
    masks = {"elements": x > 0, "rows": x[:, 0] > 0}
    for kind, mask in masks.items():
        peers = {"torch": lambda mask=mask: x[mask]}
        table.row(f"boolean_mask, {kind} of {count} x 256", lambda mask=mask: tf.boolean_mask(x, mask), peers)


def main() -> None:
    """Print the table."""
    torch.manual_seed(0)
    name = torch.cuda.get_device_name() if DEVICE == "cuda" else DEVICE
    table = Table(f"{name}, on {tf.native_route(DEVICE)}", seconds=0.2 if SHRINK == 1 else 0.01)
    size = 2**27 // SHRINK
    for length, axis in ((512, 1), (257, 1), (8, 1), (size // 4, 1), (512, 0)):
        rows(table, size // length, length, axis)
    rows(table, size // 512, 512, 1, torch.bfloat16)
    pairs(table, 8192 // SHRINK)
    merges(table, 8, size // 8)
    merges(table, 8, size // 8, torch.bfloat16)
    merges(table, 100, size // 64)
    arrays(table, 65536 // SHRINK)
