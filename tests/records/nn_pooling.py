"""Pooling and patches."""

import functools

import numpy as np
import torch.nn.functional as F

from tests.harness import ALL, FLOATING, NUMERIC, REAL, T, call, floats, record
from tests.records.nn_windows import (
    LAST,
    padding_of,
    per_axis,
    planes,
    renamed,
    some,
    spatial,
    spoiled,
    untracked_if_empty,
    volume,
    window_faults,
    within_reach,
)


def pooled_input(d, n, maximum):
    dtype = d.dtype(ALL if d.rarely() else REAL if maximum else FLOATING)
    shape = [d.size(high=2), *spatial(d, n), d.int(1, 4)]
    if n < 3 or not maximum:
        return d.tensor(shape, dtype, special=dtype not in FLOATING)
    # Over three axes TensorFlow gives every tied maximum the whole gradient: see the row in nn_windows.
    order = np.random.default_rng(d.int(0, 99)).permutation(np.prod(shape)).reshape(shape)
    return T(order.astype("float32") - 256, d.choice(["float32", "bfloat16"]))


def pooling(n, maximum, d):
    n = n or d.int(1, 3)
    x = pooled_input(d, n, maximum)
    window = some(d, n, 4)
    strides = within_reach(some(d, n), window)
    arguments = {
        "input": x,
        "ksize": per_axis(d, window),
        "strides": per_axis(d, strides),
        "padding": padding_of(d, n, maximum and n < 3),
        "data_format": d.choice([LAST[n], None]),
    }
    if d.rarely():
        across = [1] * (n + 1) + [2]
        return call(x, across, d.choice([across, across, 1]), "VALID")
    untracked_if_empty(arguments, x, window, strides, None)
    spoiled(d, arguments, ksize=[0, [2] + [1] * (n + 1) if n > 1 else []], **window_faults(n))
    return call(*arguments.values())


def plain_pooling(kind, x, *_):
    return getattr(F, f"{kind}_pool{x.dim() - 2}d")(planes(x), 2).movedim(1, -1)


def pooling_sample(rank, n):
    return call(volume(n, rank, 16), 2, 2, "VALID")


for kind in ("max", "avg"):
    ulps = 0 if kind == "max" else 8
    plain = functools.partial(plain_pooling, kind)
    for n in (1, 2, 3, None):
        name = f"nn.{kind}_pool{n}d" if n else f"nn.{kind}_pool"
        sample = functools.partial(pooling_sample, n or 2)
        record(name, sample=sample, torch=plain, ulps=ulps, fresh=True)(
            functools.partial(pooling, n, kind == "max")
        )
    record(f"compat.v1.nn.{kind}_pool", ulps=ulps)(functools.partial(pooling, 2, kind == "max"))


def pool_arguments(d):
    n, kind = d.int(1, 3), d.choice(["MAX", "AVG"])
    window = some(d, n)
    arguments = {"input": pooled_input(d, n, kind == "MAX"), "window_shape": window, "pooling_type": kind}
    if d.bool():
        arguments |= {"strides": [d.int(1, size) for size in window], "padding": padding_of(d, n, False)}
    else:
        arguments |= {"dilations": some(d, n, 2), "padding": "VALID"}
    strides = arguments.get("strides", [1] * n)
    untracked_if_empty(arguments, arguments["input"], window, strides, arguments.get("dilations"))
    faults = {"pooling_type": ["SUM"], "window_shape": [[1] * 4, []], "strides": [[4] * n, [1] * 4]}
    return spoiled(d, arguments, dilations=[[2] * n, [0] * n], padding=["SAME"], **faults)


@record(
    "nn.pool",
    sample=lambda n: call(volume(n, 2, 16), [2, 2], "MAX", [2, 2]),
    torch=functools.partial(plain_pooling, "max"),
    ulps=8,
)
def pool(d):
    return call(**pool_arguments(d))


@record("compat.v1.nn.pool", ulps=8)
def pool_v1(d):
    return renamed(pool_arguments(d), dilations=d.choice(["dilations", "dilation_rate"]))


def plain_patches(x, *_):
    return x.unfold(1, 2, 2).unfold(2, 2, 2).permute(0, 1, 2, 4, 5, 3).flatten(3)


@record("compat.v1.image.extract_image_patches")
@record(
    "image.extract_patches",
    sample=lambda n: call(floats(1, n, n, 3), [1, 2, 2, 1], [1, 2, 2, 1], [1, 1, 1, 1], "VALID"),
    torch=plain_patches,
    fresh=True,
    large=512,
)
def extract_patches(d):
    x = d.tensor([d.size(high=2), *spatial(d, 1 if d.rarely() else 2), d.size(high=3)], d.dtype(NUMERIC))
    arguments = {key: per_axis(d, some(d, 2), full=True) for key in ("sizes", "strides", "rates")}
    arguments["padding"] = padding_of(d, 2, False)
    faults = window_faults(2)
    return call(x, *spoiled(d, arguments, strides=faults["strides"][:1], padding=faults["padding"]).values())
