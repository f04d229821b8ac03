"""Scopes, printing, and the names that only matter in a graph."""

import tempfile
from pathlib import Path

from tests.harness import ALL, REAL, Difference, call, floats, record
from tests.harness.registry import resolve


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
    "tf.autograph.experimental.set_loop_options(None)",
    "None",
    "None",
    "Its defaults are None, where TensorFlow has a private marker.",
    signature=("autograph.experimental.set_loop_options",),
)
Difference(
    "import tempfile; f = tempfile.NamedTemporaryFile('r'); "
    "tf.print(tf.constant(1j), output_stream='file://' + f.name); f.read().strip()",
    "?",
    "1j",
    "`print` shows complex numbers.",
)
