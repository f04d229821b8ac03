"""reduce3 beside torch, `torch.compile`, XLA, faiss and NumKong: the targets, peak memory, and a sweep."""

import functools
import importlib.util
import multiprocessing
import resource
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

import torchtf as tf
from benchmarks.peers import xla
from benchmarks.timing import Table, Work, measure, read_bandwidth

Function = Callable[[Tensor, Tensor], Tensor]

# What a torch user would write, along an axis and for all pairs of rows.
ALONG = {
    "manhattan_distance": lambda x, y, axis: (x - y).abs().sum(axis),
    "euclidean_distance": lambda x, y, axis: torch.linalg.vector_norm(x - y, dim=axis),
    "dot": lambda x, y, axis: (x * y).sum(axis),
    "cosine_similarity": F.cosine_similarity,
    "jaccard_distance": lambda x, y, axis: 1 - torch.minimum(x, y).sum(axis) / torch.maximum(x, y).sum(axis),
    "hamming_distance": lambda x, y, axis: (x != y).sum(axis) / x.shape[axis],
    "equals_with_eps": lambda x, y, axis: torch.isclose(x, y).all(axis).float(),
}
PAIRS: dict[str, Function] = {
    "manhattan_distance": functools.partial(torch.cdist, p=1),
    "euclidean_distance": torch.cdist,
    "dot": lambda x, y: x @ y.mT,
    "cosine_similarity": lambda x, y: F.normalize(x, dim=-1) @ F.normalize(y, dim=-1).mT,
    "jaccard_distance": lambda x, y: 2 / (1 + (x.sum(-1)[:, None] + y.sum(-1)) / torch.cdist(x, y, p=1)),
    "hamming_distance": lambda x, y: torch.cdist(x, y, p=0) / x.shape[-1],
}

# The same for XLA, over `jax.numpy`.
ALONG_IN_XLA = {
    "manhattan_distance": lambda np, x, y, axis: abs(x - y).sum(axis),
    "euclidean_distance": lambda np, x, y, axis: np.sqrt(((x - y) ** 2).sum(axis)),
    "dot": lambda np, x, y, axis: (x * y).sum(axis),
    "cosine_similarity": lambda np, x, y, axis: (
        (x * y).sum(axis) / np.sqrt((x * x).sum(axis) * (y * y).sum(axis))
    ),
    "jaccard_distance": lambda np, x, y, axis: 1 - np.minimum(x, y).sum(axis) / np.maximum(x, y).sum(axis),
    "hamming_distance": lambda np, x, y, axis: (x != y).mean(axis, "float32"),
    "equals_with_eps": lambda np, x, y, axis: np.isclose(x, y).all(axis).astype("float32"),
}


def pairs_in_xla(name: str, np: Any, x: Any, y: Any) -> Any:
    """All pairs of rows, by a matrix product where torch would use one."""
    if name not in ("euclidean_distance", "dot", "cosine_similarity"):
        return ALONG_IN_XLA[name](np, x[..., :, None, :], y[..., None, :, :], -1)
    dots, x_squares, y_squares = x @ y.mT, (x * x).sum(-1)[..., None], (y * y).sum(-1)[..., None, :]
    if name == "euclidean_distance":
        return np.sqrt(np.maximum(x_squares + y_squares - 2 * dots, 0))
    return dots if name == "dot" else dots * x_squares**-0.5 * y_squares**-0.5


def random(*shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
    """Positive values, so that Jaccard distances are meaningful."""
    return (torch.rand(shape) * (1 if dtype.is_floating_point else 4)).to(dtype)


def error_of(name: str, ours: Tensor, x: Tensor, y: Tensor, axis: int | tuple[int, ...]) -> float:
    """The largest error against float64: absolute for the ops that are bounded, else relative."""
    exact = ALONG[name](x.detach().double(), y.detach().double(), axis)
    bounded = name not in ("manhattan_distance", "euclidean_distance", "dot")
    return ((ours.detach() - exact).abs() / (1 if bounded else exact.abs().clamp(min=1e-30))).max().item()


def timed(function: Function, x: Tensor, y: Tensor, backward: bool) -> Work:
    """One call, with its backward pass if asked."""
    if not backward:
        return lambda: function(x, y)
    x, y = x.detach().requires_grad_(), y.detach().requires_grad_()
    grad = torch.rand_like(function(x, y))
    return lambda: torch.autograd.grad(function(x, y), (x, y), grad)


@functools.cache
def multiply_add_rate() -> float:
    """The multiply-adds a second of the faster of torch's two matrix libraries."""
    x = random(1024, 1024)
    works: dict[str, Work] = {"blas": lambda: x @ x}
    if torch.backends.mkldnn.is_available():
        blocked = x.to_mkldnn()
        works["onednn"] = lambda: F.linear(blocked, blocked)
    return 1024**3 / min(measure(works).values())


def numkong_cosines(x: Tensor, y: Tensor) -> dict[str, Work]:
    """NumKong has no threads of its own, so it runs both alone and on a share of the rows in each thread."""
    if not importlib.util.find_spec("numkong"):
        return {}
    import numkong

    whole, threads = (x.numpy(), y.numpy()), torch.get_num_threads()
    first, *rest = ((a.numpy(), b.numpy()) for a, b in zip(x.chunk(threads), y.chunk(threads), strict=True))
    pool = ThreadPoolExecutor(threads)

    def shared() -> object:
        futures = [pool.submit(numkong.angular, *share) for share in rest]
        return numkong.angular(*first), [future.result() for future in futures]

    return {"NumKong": lambda: numkong.angular(*whole), "NumKong in threads": shared}


def faiss_distances(x: Tensor, y: Tensor, metric: str) -> dict[str, Work]:
    """For "L2" faiss gives squared distances, from a matrix product."""
    if not importlib.util.find_spec("faiss"):
        return {}
    import faiss

    faiss.omp_set_num_threads(torch.get_num_threads())
    return {
        "faiss": lambda: faiss.pairwise_distances(x.numpy(), y.numpy(), getattr(faiss, f"METRIC_{metric}"))
    }


def along_row(
    table: Table,
    name: str,
    shape: tuple[int, ...],
    axis: int | tuple[int, ...] = -1,
    *,
    y_shape: tuple[int, ...] | None = None,
    dtype: torch.dtype = torch.float32,
    transposed: str = "",
    backward: bool = False,
    rivals: bool = False,
    compiled: bool = False,
    targets: dict[str, float] | None = None,
) -> None:
    """Time an op along `axis`. `rivals` adds the peers that take long to set up. `compiled` is about ours."""
    work = f"{name}, {shape}" + f" and {y_shape}" * bool(y_shape) + f", axis {axis}"
    if not table.wants(work := work + suffix(dtype, transposed, backward) + ", compiled" * compiled):
        return
    x, y = operands(shape, y_shape or shape, dtype, transposed)
    ours, plain = (lambda a, b, f=f: f(a, b, axis) for f in (getattr(tf.reduce3, name), ALONG[name]))
    peers = {"torch": timed(plain, x, y, backward)}
    peers |= xla(
        functools.partial(ALONG_IN_XLA[name], axis=axis), x, y, grad=ours(x, y) if backward else None
    )
    if rivals:
        peers["compile"] = timed(torch.compile(plain, dynamic=False), x, y, backward)
        peers |= numkong_cosines(x, y) if name == "cosine_similarity" and not backward else {}
    if compiled:
        peers["torchtf eager"] = timed(ours, x, y, backward)
        ours = torch.compile(ours, dynamic=False, fullgraph=True)
    from_memory = x.nbytes + y.nbytes >= 2**28 and not backward
    error = error_of(name, ours(x, y), x, y, axis)
    floor = (x.nbytes + y.nbytes) / read_bandwidth() if from_memory else None
    table.row(work, timed(ours, x, y, backward), peers, error=error, floor=floor, targets=targets)
    torch.compiler.reset()


def pairs_row(
    table: Table,
    name: str,
    shape: tuple[int, ...],
    *,
    dtype: torch.dtype = torch.float32,
    transposed: str = "",
    backward: bool = False,
    faiss_metric: str = "",
    targets: dict[str, float] | None = None,
) -> None:
    """Time an op for all pairs. `shape` is any batch sizes, the rows of x and of y, and their length."""
    work = f"{name}, all pairs, {' x '.join(map(str, shape))}{suffix(dtype, transposed, backward)}"
    if not table.wants(work):
        return
    *batch, rows, columns, depth = shape
    x, y = operands((*batch, rows, depth), (*batch, columns, depth), dtype, transposed)
    function = getattr(tf.reduce3, name)

    def ours(a: Tensor, b: Tensor) -> Tensor:
        return function(a[:, :, None], b[:, None], -1) if batch else function(a, b, 1, all_distances=True)

    def plain(a: Tensor, b: Tensor) -> Tensor:
        return (
            PAIRS[name](a, b)
            if dtype.itemsize >= 4 and a.is_floating_point()
            else PAIRS[name](a.float(), b.float())
        )

    peers = {
        "torch": timed(plain, x, y, backward),
        **(faiss_distances(x, y, faiss_metric) if faiss_metric else {}),
    }
    peers |= xla(functools.partial(pairs_in_xla, name), x, y, grad=ours(x, y) if backward else None)
    error = error_of(name, ours(x, y)[..., :8, :], x[..., :8, None, :], y[..., None, :, :], -1)
    floor = None
    if targets and not backward:
        # Where adders run beside the multiply-adders, a difference is free, and `abs` costs half as much.
        floor = rows * columns * depth * (1.5 if name == "manhattan_distance" else 1) / multiply_add_rate()
    table.row(work, timed(ours, x, y, backward), peers, error=error, floor=floor, targets=targets)


def operands(
    x_shape: tuple[int, ...], y_shape: tuple[int, ...], dtype: torch.dtype, transposed: str
) -> list[Tensor]:
    """x and y, each column-major if `transposed` names it."""
    sides = {"x": random(*x_shape, dtype=dtype), "y": random(*y_shape, dtype=dtype)}
    return [side.mT.contiguous().mT if name in transposed else side for name, side in sides.items()]


def suffix(dtype: torch.dtype, transposed: str, backward: bool) -> str:
    """The end of a row's name."""
    kind = f", {str(dtype).removeprefix('torch.')}" * (dtype is not torch.float32)
    return kind + f", transposed {transposed}" * bool(transposed) + ", with backward" * backward


def peak_memory(name: str, rows: int, depth: int) -> float:
    """The growth of this process over a forward and backward pass, in sizes of the result."""
    x, y = (random(rows, depth).requires_grad_() for _ in range(2))
    function = getattr(tf.reduce3, name)
    function(x[:64], y[:64], 1, all_distances=True).backward(torch.ones(64, 64))
    before = int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()
    result = function(x, y, 1, all_distances=True)
    result.backward(torch.ones_like(result))
    peak = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
    return (int(peak) * 1024 - before) / result.nbytes


def targets() -> None:
    """The works that have a target."""
    table = Table(f"reduce3 on {tf.native_route()}", seconds=0.25)
    along_row(table, "cosine_similarity", (4096, 256), rivals=True, targets={"torch": 4, "fastest": 2})
    along_row(table, "cosine_similarity", (4096, 256), backward=True, rivals=True)
    for backward in (False, True):
        along_row(table, "cosine_similarity", (4096, 256), backward=backward, rivals=True, compiled=True)
    along_row(table, "cosine_similarity", (65536, 512), rivals=True, targets={"ceiling": 0.85, "fastest": 1})
    for name in ("manhattan_distance", "euclidean_distance", "dot", "jaccard_distance"):
        along_row(table, name, (65536, 512), targets={"ceiling": 0.85})
    size = (2048, 2048, 256)
    pairs_row(table, "manhattan_distance", size, faiss_metric="L1", targets={"torch": 20, "faiss": 2})
    pairs_row(table, "euclidean_distance", size, faiss_metric="L2", targets={"torch": 0.9, "faiss": 0.9})
    pairs_row(table, "manhattan_distance", (1024, 1024, 256), backward=True, targets={"torch": 8})
    for name in ("manhattan_distance", "euclidean_distance"):
        work = f"{name}, all pairs, 8192 x 8192 x 256, with backward: peak extra memory"
        if table.wants(work) and Path("/proc/self/statm").exists():
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
                ratio = fresh.submit(peak_memory, name, 8192, 256).result()
            verdict = "met" if ratio <= 3 else "**missed**"
            print(f"| {work} | {ratio:.2f}x the result, its gradient included | | | | 3x: {verdict} |")


def sweep() -> None:
    """Other ops, shapes, layouts and dtypes, to show any cliff."""
    table, cosine, euclidean = Table("reduce3 sweep", seconds=0.03), "cosine_similarity", "euclidean_distance"
    for name in ALONG:
        along_row(table, name, (4001, 250))
    shape: tuple[int, ...]
    for shape in ((3,), (32, 128), (333_333, 3), (60_000, 17), (5, 200_001), (2**20 + 1,)):
        along_row(table, euclidean, shape)
        along_row(table, cosine, shape)
    for backward in (False, True):
        along_row(table, euclidean, (64, 96), backward=backward)
        along_row(table, euclidean, (3001, 300), backward=backward)
        along_row(table, cosine, (250, 4001), 0, backward=backward)
        along_row(table, cosine, (333_333, 3), 0, backward=backward)
        along_row(table, cosine, (16, 64, 31, 31), 1, backward=backward)
        along_row(table, euclidean, (16, 64, 961), (0, 2), backward=backward)
        along_row(table, cosine, (4001, 250), y_shape=(250,), backward=backward)
        along_row(table, "dot", (2000, 5, 100), y_shape=(2000, 1, 100), backward=backward)
        for transposed in ("x", "xy"):
            along_row(table, cosine, (4001, 250), transposed=transposed, backward=backward)
        for dtype in (torch.float64, torch.float16, torch.bfloat16):
            along_row(table, cosine, (4001, 250), dtype=dtype, backward=backward)
    for dtype in (torch.uint8, torch.int32, torch.int64):
        along_row(table, "hamming_distance", (4001, 250), dtype=dtype)
    for backward in (False, True):
        for name in list(PAIRS)[: -1 if backward else None]:
            pairs_row(table, name, (500, 501, 100), backward=backward)
        shapes = [
            (8, 8, 16),
            (64, 64, 32),
            (2000, 2000, 3),
            (50_000, 10, 64),
            (3, 50_000, 64),
            (30, 30, 50_000),
        ]
        for shape in [*shapes, (1000, 1000, 768), (32, 100, 100, 64), (2000, 6, 7, 32)]:
            pairs_row(table, euclidean, shape, backward=backward)
        pairs_row(table, euclidean, (500, 501, 100), transposed="xy", backward=backward)
        for dtype in (torch.float64, torch.bfloat16):
            pairs_row(table, euclidean, (500, 501, 100), dtype=dtype, backward=backward)
    for dtype in (torch.uint8, torch.int64):
        pairs_row(table, "hamming_distance", (500, 501, 100), dtype=dtype)


def main() -> None:
    """Print both tables."""
    torch.manual_seed(0)
    targets()
    sweep()
