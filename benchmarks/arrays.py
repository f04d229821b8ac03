"""The data-movement ops that have kernels, beside torch and TensorFlow."""

from collections.abc import Callable
from functools import partial
from typing import Any

import tensorflow
import torch
import torch.nn.functional as F
from torch import Tensor

import torchtf
from benchmarks.timing import Table, Work, copy_bandwidth


def _row(table: Table, work: str, op: str, args: list[Any], plain: Work | None, **options: Any) -> None:
    theirs = [tensorflow.constant(arg.numpy()) if isinstance(arg, Tensor) else arg for arg in args]
    peers: dict[str, Work] = {"TensorFlow": partial(getattr(tensorflow, op), *theirs)}
    if plain:
        peers["torch"] = plain
    table.row(work, partial(getattr(torchtf, op), *args), peers, **options)


def _with_backward(function: Callable[[Tensor], Tensor], x: Tensor) -> Work:
    leaf = x.clone().requires_grad_()
    weights = torch.ones_like(function(x))
    return lambda: torch.autograd.grad(function(leaf), leaf, weights)


def _masks(table: Table) -> None:
    twice = {"fastest": 2.0}
    x, mask = torch.randn(2**22), torch.rand(2**22) < 0.5
    _row(table, "boolean_mask, 4M", "boolean_mask", [x, mask], lambda: x[mask], targets=twice)
    table.row(
        "boolean_mask, 4M, with backward",
        _with_backward(lambda x: torchtf.boolean_mask(x, mask), x),
        {"torch": _with_backward(lambda x: x[mask], x)},
    )
    rows, keep = torch.randn(30_001, 129), torch.rand(30_001) < 0.3
    _row(table, "boolean_mask, rows of 30001 x 129", "boolean_mask", [rows, keep], lambda: rows[keep])
    columns = torch.rand(129) < 0.5
    _row(table, "boolean_mask, its columns", "boolean_mask", [rows, columns, 1], lambda: rows[:, columns])
    _row(table, "where, 4M", "where", [mask, x, 0.0], lambda: torch.where(mask, x, 0.0))


def _unique(table: Table) -> None:
    for what, x in [
        ("integers below 1000", torch.randint(1000, [10**6])),
        ("integers below 1M", torch.randint(10**6, [10**6])),
        ("integers below 2^62", torch.randint(2**62, [10**6])),
        ("floats", torch.randn(10**6)),
    ]:
        plain = partial(torch.unique, x, return_inverse=True)
        _row(table, f"unique, 1M {what}", "unique", [x], plain, targets={"fastest": 2.0})


def _pads(table: Table) -> None:
    planes, pixels = torch.randn(24, 512, 512), torch.randn(8, 512, 512, 3)
    margins, floor = [[0, 0], [8, 8], [8, 8]], 2 * planes.nbytes / copy_bandwidth()
    options = {"floor": floor, "targets": {"fastest": 2.0, "ceiling": 0.85}}
    reflect = partial(F.pad, planes, (8, 8, 8, 8), "reflect")
    _row(table, "pad, reflect, 24 x 512 x 512", "pad", [planes, margins, "REFLECT"], reflect, **options)
    _row(table, "pad, symmetric, 24 x 512 x 512", "pad", [planes, margins, "SYMMETRIC"], None, **options)
    reflect = partial(F.pad, pixels.permute(0, 3, 1, 2), (8, 8, 8, 8), "reflect")
    args = [pixels, [*margins, [0, 0]], "REFLECT"]
    _row(table, "pad, reflect, 8 x 512 x 512 x 3", "pad", args, reflect, **options)


def _fills(table: Table) -> None:
    labels = torch.randint(1000, [16384])
    plain = lambda: torch.zeros(16384, 1000).scatter_(1, labels[:, None], 1.0)  # noqa: E731
    _row(table, "one_hot, 16384 x 1000", "one_hot", [labels, 1000], plain, targets={"fastest": 1.0})
    _row(table, "ones, 16384 x 1000", "ones", [[16384, 1000]], lambda: torch.ones(16384, 1000))


def _lists(table: Table) -> None:
    floats = torch.rand(10**6)
    for what, value in [
        ("1M floats", floats.tolist()),
        ("500,000 pairs", floats.view(-1, 2).tolist()),
        ("1M numpy scalars", list(floats.numpy())),
    ]:
        _row(table, f"constant, a list of {what}", "constant", [value], partial(torch.tensor, value))


def main() -> None:
    """Print the table."""
    torch.manual_seed(0)
    table = Table("Array kernels")
    for section in (_masks, _unique, _pads, _fills, _lists):
        section(table)
