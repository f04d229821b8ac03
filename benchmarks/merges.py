"""The merges beside a stack, an in-place loop, `torch.compile`, XLA and TensorFlow."""

import functools
import importlib.util
from collections.abc import Callable

import torch
from torch import Tensor

import torchtf as tf
from benchmarks.peers import xla
from benchmarks.timing import Table, Work, read_bandwidth

Merge = Callable[[list[Tensor]], Tensor]

STACKED: dict[str, Merge] = {
    "mergeavg": lambda inputs: torch.stack(inputs).mean(0),
    "mergeadd": lambda inputs: torch.stack(inputs).sum(0),
    "mergemax": lambda inputs: torch.stack(inputs).amax(0),
    "mergemaxindex": lambda inputs: torch.stack(inputs).max(0).indices,
}
CHAINED: dict[str, Merge] = {
    "mergeavg": lambda inputs: functools.reduce(torch.add, inputs) / len(inputs),
    "mergeadd": lambda inputs: functools.reduce(torch.add, inputs),
    "mergemax": lambda inputs: functools.reduce(torch.maximum, inputs),
}
IN_XLA = {
    "mergeavg": lambda np, *inputs: functools.reduce(np.add, inputs) / len(inputs),
    "mergeadd": lambda np, *inputs: functools.reduce(np.add, inputs),
    "mergemax": lambda np, *inputs: functools.reduce(np.maximum, inputs),
    "mergemaxindex": lambda np, *inputs: np.stack(inputs).argmax(0).astype("int32"),
}
LAYOUTS: dict[str, Callable[[int, Tensor], Tensor]] = {
    "": lambda i, x: x,
    "all transposed": lambda i, x: x.view(1000, -1).T,
    "one transposed": lambda i, x: x.view(1000, -1).T if i == 1 else x.view(-1, 1000),
    "halves of rows": lambda i, x: x.view(-1, 500)[:, :250],
}


def in_place_loop(name: str, inputs: list[Tensor]) -> Tensor:
    step = torch.maximum if name == "mergemax" else torch.add
    total = step(inputs[0], inputs[1])
    for x in inputs[2:]:
        step(total, x, out=total)
    return total.div_(len(inputs)) if name == "mergeavg" else total


def compiled(merge: Merge) -> Merge:
    return torch.compile(merge, dynamic=False, fullgraph=True)


def add_n(inputs: list[Tensor]) -> dict[str, Work]:
    """TensorFlow's sum, which spares itself the division."""
    if importlib.util.find_spec("tensorflow") is None:
        return {}
    import tensorflow

    constants = [tensorflow.constant(x.numpy()) for x in inputs]
    return {"tf.add_n": lambda: tensorflow.add_n(constants)}


def forward(
    table: Table,
    name: str,
    count: int,
    size: int,
    *,
    dtype: torch.dtype = torch.float32,
    layout: str = "",
    fused_peers: bool = False,
    targets: dict[str, float] | None = None,
) -> None:
    work = ", ".join(filter(None, [f"{name}, {count} x {size:,}", str(dtype)[6:], layout]))
    if not table.wants(work):
        return
    merge = getattr(tf, name)
    inputs = [LAYOUTS[layout](i, torch.randn(size, dtype=dtype)) for i in range(count)]
    peers: dict[str, Work] = {"stack": lambda: STACKED[name](inputs)}
    if name in CHAINED:
        peers["loop"] = lambda: in_place_loop(name, inputs)
    peers |= xla(IN_XLA[name], *inputs)
    if fused_peers:
        torch.compiler.reset()
        peers["compile"] = functools.partial(compiled(CHAINED[name]), inputs)
        peers |= add_n(inputs) if name == "mergeavg" else {}
    exact = STACKED[name]([x.double() for x in inputs])
    error = float((merge(inputs) - exact).abs().max() / exact.abs().max())
    moved = (count + 1) * inputs[0].nbytes
    floor = moved / read_bandwidth() if moved > 2**27 else None
    table.row(work, lambda: merge(inputs), peers, error=error, floor=floor, targets=targets)


def training(table: Table, name: str, count: int, size: int) -> None:
    inputs = [torch.randn(size, requires_grad=True) for _ in range(count)]
    grad = torch.randn(size)

    def step(merge: Merge) -> Work:
        return lambda: torch.autograd.grad(merge(inputs), inputs, grad)

    peers = {"stack": step(STACKED[name]), "chain": step(CHAINED[name])}
    peers |= xla(IN_XLA[name], *inputs, grad=grad)
    table.row(f"{name}, {count} x {size:,}, forward and backward", step(getattr(tf, name)), peers)


def under_compile(table: Table, count: int, size: int) -> None:
    inputs = [torch.randn(size) for _ in range(count)]
    torch.compiler.reset()
    ours, theirs = compiled(tf.mergeavg), compiled(CHAINED["mergeavg"])
    work = f"mergeavg, {count} x {size:,}, under torch.compile"
    table.row(work, lambda: ours(inputs), {"compile": lambda: theirs(inputs)})


def main() -> None:
    """Print the table."""
    torch.manual_seed(0)
    table = Table(f"Merges, on {tf.native_route()}")
    targets = {"stack": 3.0, "loop": 1.0}
    forward(table, "mergeavg", 8, 2**18, fused_peers=True, targets=targets)
    forward(table, "mergeavg", 8, 2**22, fused_peers=True, targets=targets | {"fastest": 1, "ceiling": 0.85})
    forward(table, "mergemax", 8, 2**22, fused_peers=True)
    for count, size in ((3, 64), (3, 32_771), (2, 20_000_003), (32, 1_000_003), (500, 1_001)):
        forward(table, "mergeavg", count, size)
    for dtype in (torch.float16, torch.bfloat16, torch.float64):
        forward(table, "mergeavg", 8, 1_000_003, dtype=dtype)
    for layout in filter(None, LAYOUTS):
        forward(table, "mergeavg", 4, 1_000_000, layout=layout)
    for name in ("mergeadd", "mergemax", "mergemaxindex"):
        forward(table, name, 5, 300_007)
    for name in ("mergeavg", "mergemax"):
        training(table, name, 3, 64)
        training(table, name, 8, 2**20)
    under_compile(table, 8, 2**18)
