"""Evenly spaced values."""

import torch

from tests.harness import FLOATING, INDEX, NUMERIC, Difference, call, floats, record
from tests.harness.compare import ON_X86
from tests.records.math_unary import draw_dtype


@record(
    "range",
    sample=lambda n: call(n * n),
    torch=lambda n: torch.arange(n, dtype=torch.int32),
    ulps=0 if ON_X86 else 2,
)
@record(
    "range:float",
    sample=lambda n: call(0.5, n * n / 8, 0.125),
    torch=torch.arange,
    ulps=0 if ON_X86 else 2,
)
def range_(d):
    kinds = d.choice([INDEX, INDEX + FLOATING[:2], FLOATING[:2]])

    def spelled(tenths):
        dtype = d.choice(kinds)
        value = tenths if dtype in INDEX else tenths / 10
        if d.bool():
            return value
        x = d.tensor([], dtype)
        x.array[...] = value
        return d.spell(x)

    start, delta = d.int(-20, 20), d.int(-7, 7)
    limit = start + d.int(-1, 30) * delta + d.choice([0, 0, 1])
    args = [
        spelled(tenths) for tenths in d.choice([[abs(limit)], [start, limit], *[[start, limit, delta]] * 3])
    ]
    return call(*args, dtype=d.choice([None, None, d.spell_dtype(d.choice(INDEX + FLOATING))]))


@record(
    "linspace",
    sample=lambda n: call(floats(n), floats(n, seed=1), n),
    torch=lambda start, stop, n: start + (stop - start) / (n - 1) * torch.arange(float(n))[:, None],
    ulps=8,
)
def linspace(d):
    dtype, shape = draw_dtype(d, NUMERIC), d.shape(max_rank=3)
    start, stop = (d.tensor(d.broadcastable(shape), dtype) for _ in range(2))
    if dtype.startswith("uint"):
        stop.array += 4
    if dtype in ("float32", "int32") and start.array.size and stop.array.size:
        start, stop = d.spell(start), d.spell(stop)
    return call(
        start, stop, d.spell_int(d.int(-1, 9), ["int32"]), axis=d.axis(len(shape) + 1) if d.bool() else 0
    )


Difference(
    "tf.linspace(np.uint8(2), np.uint8(0), 3)",
    "[2.0, 129.0, 0.0]",
    "[2.0, 1.0, 0.0]",
    "Integer ends become floats before they are subtracted, so the step cannot wrap.",
)
Difference(
    "tf.range(tf.constant(2, tf.uint8))",
    "AssertionError",
    "InvalidArgumentError",
    "An unsupported dtype raises the same error, whether it is inferred or given.",
)
