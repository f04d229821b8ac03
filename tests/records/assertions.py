"""Assertions."""

import functools

import numpy as np

from tests.harness import ALL, COMPLEX, FLOATING, INTEGER, REAL, Difference, T, call, floats, record
from tests.harness.registry import resolve

# For each comparison, a gap between x and y at which it holds.
GAPS = {"equal": 0, "none_equal": 1, "less": 1, "less_equal": 0, "greater": -1, "greater_equal": 0}
SIGNS = {"positive": (1, 3), "non_negative": (0, 3), "negative": (-3, -1), "non_positive": (-3, 0)}


def passing(name):
    """Return the first operand after the assertion, so that a traced graph has a result to keep."""

    def run(tf, *args, **kwargs):
        return resolve(tf, name)(*args, **kwargs), tf.identity(args[0])

    return run


def assertion(name, draw, sample):
    record(f"compat.v1.{name}")(draw)
    record(f"debugging.{name}")(draw)
    record(f"debugging.{name}:traced", run=passing(f"debugging.{name}"), sample=sample)(lambda d: sample(2))


def options(d):
    return d.choice([{}, {"message": "note"}, {"summarize": 1}])


def comparison(gap, d):
    x = d.tensor(d.shape(max_rank=3), d.dtype(ALL if d.rarely() else REAL), 1, 3, special=d.rarely())
    if x.dtype == "bool" or d.int(0, 2) == 1:
        shape, dtype = ([5, 5], "int8") if d.rarely() else (d.broadcastable(x.shape), x.dtype)
        return call(x, d.tensor(shape, d.choice([dtype, x.dtype]), 0, 4), **options(d))
    with np.errstate(over="ignore"):
        return call(x, T(x.array + np.array(gap).astype(x.array.dtype), x.dtype), **options(d))


def sign(low, high, d):
    low, high = (-1, 1) if d.int(0, 2) == 1 else (low, high)
    return call(d.operand(d.shape(max_rank=3), d.dtype(ALL if d.rarely() else REAL), low, high), **options(d))


def near(d):
    x = d.tensor(
        d.shape(max_rank=2), d.dtype(INTEGER if d.rarely() else FLOATING[:3] + COMPLEX), special=d.rarely()
    )
    y = T(x.array + np.array(d.choice([0, 0, 1e-7, 1e-4, 0.25])).astype(x.array.dtype), x.dtype)
    return call(x, y, d.choice([None, 0.0, 0.11]), d.choice([None, 0.0, 0.3]), **options(d))


def rank(d):
    x = d.operand(d.shape(max_rank=2, low=1))
    return call(x, [1] if d.rarely() else d.spell_int(d.int(0, 2), ["int32"]))


def ranks(d):
    return call(d.operand(d.shape(max_rank=3)), [d.spell_int(d.int(0, 3), ["int32"]) for _ in range(3)])


for _name, _gap in GAPS.items():
    assertion(
        f"assert_{_name}",
        functools.partial(comparison, _gap),
        lambda n, gap=_gap: call(floats(n, n), T(floats(n, n).array + np.float32(gap))),
    )
for _name, (_low, _high) in SIGNS.items():
    assertion(
        f"assert_{_name}",
        functools.partial(sign, _low, _high),
        lambda n, low=_low, high=_high: call(floats(n, n, low=low, high=high)),
    )
assertion("assert_near", near, lambda n: call(floats(n, n), floats(n, n)))
assertion("assert_rank", rank, lambda n: call(floats(n, n), 2))
assertion("assert_rank_at_least", rank, lambda n: call(floats(n, n), 1))
assertion("assert_rank_in", ranks, lambda n: call(floats(n, n), (1, 2)))
assertion(
    "assert_integer",
    lambda d: call(d.operand([2], d.dtype(INTEGER + ALL))),
    lambda n: call(T(np.ones(n, "int32"))),
)


@record("Assert", run=passing("Assert"), sample=lambda n: call(T(np.True_), ["x:", floats(n)]))
def assert_(d):
    return call(
        d.tensor(d.choice([[], [], [1], [2]]), "bool"), ["x:", d.tensor([2], "float32")], d.choice([None, 1])
    )


Difference(
    "tf.Assert([False], [1])",
    "None",
    "InvalidArgumentError",
    "`Assert` looks into a list. To TensorFlow any list that is not empty is true.",
)
Difference(
    "tf.debugging.assert_positive([0, 1], summarize=-1)",
    "TypeError",
    "InvalidArgumentError",
    "`summarize=-1` shows every value in every assertion.",
)
