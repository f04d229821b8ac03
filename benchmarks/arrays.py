"""The data-movement ops that have kernels, beside TensorFlow, XLA, torch and torch.compile."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import tensorflow
import torch
import torch.nn.functional as F
from torch import Tensor

import torchtf
from benchmarks.timing import Table, Work, copy_bandwidth

Function = Callable[..., Any]


def _in_torch(function: Function, tensors: Sequence[Tensor], backward: bool) -> Work:
    if not backward:
        return partial(function, *tensors)
    inputs = [x.detach().requires_grad_(x.is_floating_point()) for x in tensors]
    sources, result = [x for x in inputs if x.requires_grad], function(*inputs)
    grads = [torch.ones(y.shape, dtype=y.dtype) for y in (result if type(result) is list else [result])]
    return lambda: torch.autograd.grad(function(*inputs), sources, grads)


def _in_tensorflow(function: Function, tensors: Sequence[Tensor], backward: bool) -> dict[str, Work]:
    def with_backward(grads: Any, *inputs: Any) -> Any:
        sources = [x for x in inputs if x.dtype.is_floating]
        with tensorflow.GradientTape() as tape:
            tape.watch(sources)
            result = function(*inputs)
        # A gradient of slices is made dense, as torch's is.
        return result, [tensorflow.convert_to_tensor(x) for x in tape.gradient(result, sources, grads)]

    inputs = [
        tensorflow.constant(x.float().numpy(), "bfloat16") if x.dtype is torch.bfloat16 else x.numpy()
        for x in tensors
    ]
    inputs, step = [tensorflow.constant(x) for x in inputs], function
    if backward:
        inputs, step = (
            [tensorflow.nest.map_structure(tensorflow.ones_like, step(*inputs)), *inputs],
            with_backward,
        )
    jitted = tensorflow.function(step, jit_compile=True, autograph=False)
    return {"TensorFlow": partial(step, *inputs), "XLA": partial(jitted, *inputs)}


def _runs(work: Work) -> bool:
    try:
        work()
    except tensorflow.errors.OpError:
        return False
    return True


def compare(
    table: Table,
    work: str,
    call: Function,
    tensors: Sequence[Tensor],
    plain: Function | None = None,
    *,
    backward: bool = False,
    compilers: Sequence[str] = ("XLA", "compile"),
    **options: Any,
) -> dict[str, float]:
    """Time `call(tf, *tensors)` with either library as `tf`, beside `plain(*tensors)`."""
    if not table.wants(work):
        return {}
    peers = _in_tensorflow(partial(call, tensorflow), tensors, backward)
    if "XLA" not in compilers or not _runs(peers["XLA"]):
        del peers["XLA"]
    if plain:
        peers["torch"] = _in_torch(plain, tensors, backward)
    if plain and "compile" in compilers:
        torch.compiler.reset()
        peers["compile"] = _in_torch(torch.compile(plain, dynamic=False), tensors, backward)
    return table.row(work, _in_torch(partial(call, torchtf), tensors, backward), peers, **options)


def _masks(table: Table) -> None:
    x, mask = torch.randn(2**22), torch.rand(2**22) < 0.5
    masked = lambda tf, x, mask: tf.boolean_mask(x, mask)  # noqa: E731
    # torch.compile runs an op whose size depends on the data eagerly.
    row = partial(compare, table, plain=lambda x, mask: x[mask], compilers=["XLA"])
    row("boolean_mask, 4M", masked, [x, mask], targets={"fastest": 2.0})
    row("boolean_mask, 4M, with backward", masked, [x, mask], backward=True, compilers=[])
    for backward in (False, True):
        call, plain = lambda tf, c, x: tf.where(c, x, 0.0), lambda c, x: torch.where(c, x, 0.0)
        compare(table, "where, 4M" + ", with backward" * backward, call, [mask, x], plain, backward=backward)


def _unique(table: Table) -> None:
    for what, x in [
        ("integers below 1000", torch.randint(1000, [10**6])),
        ("integers below 1M", torch.randint(10**6, [10**6])),
        ("integers below 2^62", torch.randint(2**62, [10**6])),
        ("floats", torch.randn(10**6)),
    ]:
        call, plain = lambda tf, x: tf.unique(x), partial(torch.unique, return_inverse=True)
        # XLA's takes seconds.
        compare(table, f"unique, 1M {what}", call, [x], plain, compilers=[], targets={"fastest": 2.0})


def _pads(table: Table) -> None:
    planes, pixels = torch.randn(24, 512, 512), torch.randn(8, 512, 512, 3)
    margins, floor = [[0, 0], [8, 8], [8, 8]], 2 * planes.nbytes / copy_bandwidth(size=planes.nbytes)
    row = partial(compare, table, floor=floor, targets={"fastest": 2.0, "ceiling": 0.85})
    reflect = lambda x: F.pad(x, (8, 8, 8, 8), "reflect")  # noqa: E731
    mirror = torch.cat([torch.arange(8).flip(0), torch.arange(512), torch.arange(504, 512).flip(0)])
    row("pad, reflect, 24 x 512 x 512", lambda tf, x: tf.pad(x, margins, "REFLECT"), [planes], reflect)
    call, plain = lambda tf, x: tf.pad(x, margins, "SYMMETRIC"), lambda x: x[:, mirror[:, None], mirror]
    row("pad, symmetric, 24 x 512 x 512", call, [planes], plain)
    call, plain = lambda tf, x: tf.pad(x, [*margins, [0, 0]], "REFLECT"), lambda x: reflect(x.movedim(3, 1))
    row("pad, reflect, 8 x 512 x 512 x 3", call, [pixels], plain)


def _fills(table: Table) -> None:
    labels = torch.randint(1000, [16384])
    call = lambda tf, labels: tf.one_hot(labels, 1000)  # noqa: E731
    plain = lambda labels: torch.zeros(16384, 1000).scatter_(1, labels[:, None], 1.0)  # noqa: E731
    compare(table, "one_hot, 16384 x 1000", call, [labels], plain, targets={"fastest": 1.0})
    compare(
        table, "ones, 16384 x 1000", lambda tf: tf.ones([16384, 1000]), [], lambda: torch.ones(16384, 1000)
    )


def _lists(table: Table) -> None:
    floats = torch.rand(10**6)
    for what, value in [
        ("1M floats", floats.tolist()),
        ("500,000 pairs", floats.view(-1, 2).tolist()),
        ("1M numpy scalars", list(floats.numpy())),
    ]:
        peers = {"TensorFlow": partial(tensorflow.constant, value), "torch": partial(torch.tensor, value)}
        table.row(f"constant, a list of {what}", partial(torchtf.constant, value), peers)


def main() -> None:
    """Print the table."""
    torch.manual_seed(0)
    table = Table("Array kernels")
    for section in (_masks, _unique, _pads, _fills, _lists):
        section(table)
