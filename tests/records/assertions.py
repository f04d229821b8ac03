"""Assertions, scopes, printing, and the names that only matter in a graph."""

import functools
import tempfile
from pathlib import Path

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


def run_names(tf, outer, inner, default):
    with tf.name_scope(outer) as first, tf.compat.v1.name_scope(inner, default) as second:
        return first, second, tf.Variable(1.0, name="v").name


@record("name_scope", run=run_names)
def name_scope(d):
    return call(d.choice(["a", "a/b", "a/", "", None]), d.choice(["c", "c/", None]), d.choice(["d", None]))


def within(name):
    def run(tf, x, *args):
        with resolve(tf, name)(*args):
            return x + tf.ones_like(x)

    return run


def scoped(name, *choices):
    def draw(d):
        return call(d.tensor([2], "float32"), *d.choice(choices))

    record(name, run=within(name.partition(":")[0]), sample=lambda n: call(floats(n, n), *choices[0]))(draw)


DEVICES = ["/CPU:0", "cpu", "/device:GPU:3", "gpu:0", "/job:localhost/task:0/device:CPU:0", "", None, "x", 3]
scoped("device", *[[name] for name in DEVICES])
scoped("compat.v1.device", *[[name] for name in DEVICES])
scoped("control_dependencies", [[None]], [None], [[]])
scoped("init_scope", [])
scoped("name_scope:traced", ["layer"])
scoped("compat.v1.name_scope", [None, "layer"])


@record("no_op")
@record("executing_eagerly")
@record("compat.v1.executing_eagerly")
@record("autograph.experimental.set_loop_options")
def nothing(d):
    return call()


@record("group")
@record("is_tensor")
@record("get_static_value", run=lambda tf, x: tf.get_static_value(x))
def anything(d):
    return call(
        d.operand(d.shape(max_rank=2), d.dtype(tuple(name for name in ALL if name != "bfloat16")))
        if d.bool()
        else d.choice([None, "a", 1])
    )


@record("compat.v1.tuple", run=lambda tf, items: tf.compat.v1.tuple(items))
@record("tuple", run=lambda tf, items: tf.tuple(items))
def tuple_(d):
    return call([d.tensor([2], "float32"), d.choice([None, d.tensor([]), [1]])])


@record(
    "autograph.experimental.do_not_convert",
    run=lambda tf, x, bare: (
        tf.autograph.experimental.do_not_convert if bare else tf.autograph.experimental.do_not_convert()
    )(tf.square)(x),
)
def do_not_convert(d):
    return call(d.tensor([2], "float32"), d.bool())


def printed(tf, *inputs, **kwargs):
    with tempfile.TemporaryDirectory() as folder:
        tf.print(*inputs, output_stream=f"file://{folder}/out", **kwargs)
        return Path(folder, "out").read_text()


@record("print", run=printed, gradient=False)
def print_(d):
    x = d.tensor(d.shape(max_rank=3, low=1, high=7), d.dtype((*REAL, "bool")), special=True)
    extra = d.choice([{}, {"summarize": d.choice([-1, 1, 2])}, {"sep": ", ", "end": "!"}, {"other": 1}])
    return call(d.choice(["text", 1.5, None]), d.choice([x, [x, "a"], {"k": (x, 1)}]), **extra)


Difference(
    "tf.Assert([False], [1])",
    "None",
    "InvalidArgumentError",
    "`Assert` looks into a list. To TensorFlow any list that is not empty is true.",
)
Difference(
    "tf.autograph.experimental.set_loop_options(None)",
    "None",
    "None",
    "Its defaults are None, where TensorFlow has a private marker.",
    signature=("autograph.experimental.set_loop_options",),
)
Difference(
    "tf.debugging.assert_positive([0, 1], summarize=-1)",
    "TypeError",
    "InvalidArgumentError",
    "`summarize=-1` shows every value in every assertion.",
)
Difference(
    "import tempfile; f = tempfile.NamedTemporaryFile('r'); "
    "tf.print(tf.constant(1j), output_stream='file://' + f.name); f.read().strip()",
    "?",
    "1j",
    "`print` shows complex numbers.",
)
