"""Reductions and scans."""

from functools import partial

import numpy as np
import torch

from tests.harness import (
    ALL,
    COMPLEX,
    FLOATING,
    INEXACT,
    INTEGER,
    NUMERIC,
    REAL,
    Difference,
    bools,
    call,
    floats,
    record,
)
from tests.records.math_unary import draw_dtype, values, where


def draw_axes(d, rank):
    way = d.int(0, 4)
    if way == 0:
        return None
    if way == 1:
        return d.spell_int(d.axis(rank))
    if d.rarely():
        return d.choice([[d.axis(rank), d.axis(rank)], [[d.axis(rank)]], np.array([[d.axis(rank)]])])
    axes = d.permutation(range(rank))[: d.int(0, rank)]
    return d.spell_ints([axis - rank * d.int(0, 1) for axis in axes])


def draw_input(d, dtypes, high=4, special=True):
    """TensorFlow rounds half types at each step, so they get few elements."""
    dtype = draw_dtype(d, dtypes, (*REAL, "bool"))
    shape = d.shape(max_rank=2, high=3) if dtype in ("float16", "bfloat16") else d.shape(high=3)
    return values(d, shape, dtype, -high, high, special or dtype in INTEGER)


def reduction(d, dtypes, high=4, old=False):
    x = draw_input(d, dtypes, high)
    names = ["axis", "keepdims"]
    if old:
        names = [d.choice(["axis", "reduction_indices"]), d.choice(["keepdims", "keep_dims"])]
    options = {names[0]: draw_axes(d, len(x.shape)), names[1]: d.choice([False, True, None])}
    if old and d.rarely():
        options.update(keepdims=True, keep_dims=True)
    return call(d.spell(x), **options)


def rows(n):
    return call(floats(n, n, low=0.9, high=1.1), 1)


def bool_rows(n):
    return call(bools(n, n), 1)


# A sum of up to 243 terms of size 4 may cancel to nothing, and each partial sum is rounded.
SUM_ULPS = 64

for name, plain, dtypes, ulps, high, sample in [
    ("sum", torch.sum, NUMERIC, SUM_ULPS, 4, rows),
    ("prod", torch.prod, NUMERIC, 32, 2, rows),
    ("mean", torch.mean, NUMERIC, 4, 4, rows),
    ("max", torch.amax, REAL, 0, 4, rows),
    ("min", torch.amin, REAL, 0, 4, rows),
    ("any", torch.any, ("bool",), 0, 4, bool_rows),
    ("all", torch.all, ("bool",), 0, 4, bool_rows),
    ("logsumexp", torch.logsumexp, FLOATING, 4, 100, rows),
]:
    draw = partial(reduction, dtypes=dtypes, high=high)
    record(f"math.reduce_{name}", sample=sample, torch=plain, ulps=ulps)(draw)
    record(f"compat.v1.reduce_{name}", ulps=ulps)(partial(draw, old=True))


for name, plain in [("variance", torch.var), ("std", torch.std)]:
    record(f"math.reduce_{name}", sample=rows, torch=partial(plain, correction=0), ulps=8)(
        partial(reduction, dtypes=INEXACT)
    )


def count_nonzero(d, old=False):
    drawn = reduction(d, ALL, old=old)
    return call(*drawn.args, **drawn.kwargs, dtype=d.spell_dtype(d.dtype(("int64", *ALL))))


record("math.count_nonzero", sample=rows, torch=torch.count_nonzero)(count_nonzero)
record("compat.v1.count_nonzero")(partial(count_nonzero, old=True))


@record(
    "math.l2_normalize", sample=rows, torch=lambda x, axis: torch.nn.functional.normalize(x, dim=axis), ulps=4
)
def l2_normalize(d):
    x = draw_input(d, INEXACT)
    # The rounding error of the gradient grows as 1 / norm.
    x = where(x, abs(x.array) < 0.5, 0)
    options = {d.choice(["axis", "dim"]): draw_axes(d, len(x.shape))}
    # In float16 TensorFlow's default epsilon is 0.
    if x.dtype == "float16" or d.bool():
        options["epsilon"] = d.choice([0.01, 3.3])
    return call(d.spell(x), **options)


def scan(d, dtypes, high, special=True):
    x = draw_input(d, dtypes, high, special)
    return call(d.spell(x), d.spell_int(d.axis(len(x.shape))), d.bool(), d.bool())


record("math.cumsum", sample=rows, torch=torch.cumsum, ulps=4)(partial(scan, dtypes=NUMERIC, high=4))
record(
    "math.cumsum:exclusive",
    sample=lambda n: call(floats(n, n), 1, True, True),
    torch=lambda x, axis, *_: torch.nn.functional.pad(x.flip(axis).cumsum(axis), (1, -1)).flip(axis),
    ulps=4,
    routes=True,
)(partial(scan, dtypes=REAL, high=4))
record("math.cumprod", sample=rows, torch=torch.cumprod, ulps=4, routes=True)(
    partial(scan, dtypes=REAL, high=2, special=False)
)
record("math.cumprod:edges", ulps=4, gradient=False)(partial(scan, dtypes=FLOATING, high=2))
record("math.cumprod:complex", ulps=8, gradient=False)(partial(scan, dtypes=COMPLEX, high=2))
record("math.cumulative_logsumexp", sample=rows, torch=torch.logcumsumexp, ulps=4, large=256, routes=True)(
    partial(scan, dtypes=FLOATING, high=4, special=False)
)


Difference(
    "tf.cumsum(tf.ones(5000, tf.float16))[-1]",
    "2048.0",
    "5000.0",
    "Reductions, scans and segment ops on half types accumulate in float32. TensorFlow's CPU kernels "
    "often round each step.",
)
Difference(
    "tf.math.cumulative_logsumexp([np.nan, 1.0])",
    "[-inf, 1.0]",
    "[nan, nan]",
    "NaN propagates, as it does in `reduce_logsumexp`.",
)
