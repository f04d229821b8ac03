"""Branches, loops, maps, `TensorArray` and `function`."""

import numpy as np

from tests.harness import Difference, DType, T, call, floats, record
from tests.harness.registry import resolve

READS_A_VALUE = {"compile export vmap meta": "it branches on a tensor's value, as a Python `if` does"}


def values(d, *leading):
    return d.tensor([*leading, *d.shape(max_rank=2, low=1, high=2)], d.dtype(("float32", "float64")), -1, 1)


def run_cond(name):
    return lambda tf, pred, x, **kwargs: resolve(tf, name)(pred, lambda: [x * x], lambda: (x, -x), **kwargs)


def predicate(d):
    if d.rarely():
        return d.tensor([2], "bool")
    return d.operand(d.choice([[], [], [1]]), d.choice(["bool", "bool", "int32"]), 0, 1)


@record("cond", run=run_cond("cond"), sample=lambda n: call(T(np.True_), floats(n, n)), exempt=READS_A_VALUE)
def cond(d):
    return call(predicate(d), values(d))


@record("compat.v1.cond", run=run_cond("compat.v1.cond"))
def cond_v1(d):
    return call(predicate(d), values(d), **({"fn1": abs} if d.rarely() else {"strict": d.bool()}))


def run_switch(tf, index, x, keys, form, default):
    pairs = [(key, lambda key=key: x * (key + 2)) for key in keys]
    branches = {"pairs": pairs, "dict": dict(pairs), "list": [function for _, function in pairs]}[form]
    return tf.switch_case(index, branches, (lambda: -x) if default else None)


@record(
    "switch_case",
    run=run_switch,
    sample=lambda n: call(T(np.int32(1)), floats(n, n), [0, 1], "list", False),
    exempt=READS_A_VALUE,
)
def switch_case(d):
    index = d.choice([1, d.tensor([], "float32")]) if d.rarely() else d.tensor([], "int32", -1, 4)
    keys = d.choice([[], [1, 2], [0, 0, 1]]) if d.rarely() else d.permutation(range(d.int(1, 3)))
    return call(index, values(d), keys, d.choice(["pairs", "dict", "list"]), d.bool())


def run_while(name):
    def run(tf, x, count, form, limit=None):
        loop = resolve(tf, name)
        if form == "nested":
            state = [0, {"x": x, "all": tf.TensorArray(x.dtype, 0, dynamic_size=True).write(0, x)}]
            body = lambda i, s: [i + 1, {"x": tf.sin(s["x"]), "all": s["all"].write(i + 1, s["x"])}]  # noqa: E731
            i, state = loop(lambda i, s: i < count, body, state, maximum_iterations=limit)
            return i, state["x"], state["all"].stack()
        if form in ("pair", "value"):
            pair = loop(lambda i, y: i < count, lambda i, y: (i + 1, y * x), (0, x), maximum_iterations=limit)
            return pair if form == "pair" else pair[1]
        bodies = {"bare": lambda i: i + 1, "single": lambda i: [i + 1], "grows": lambda i: (i + 1, i)}
        result = loop(lambda i: i < count, bodies[form], (tf.constant(0),), maximum_iterations=limit)
        return result, type(result).__name__ if isinstance(result, (list, tuple)) else "tensor"

    return run


@record("while_loop", run=run_while("while_loop"), sample=lambda n: call(floats(n, n), 3, "value"), ulps=4)
def while_loop(d, limited=("pair", "nested", "grows")):
    form = "grows" if d.rarely() else d.choice(["pair", "nested", "bare", "single"])
    limit = d.choice([None, None, d.spell_int(d.int(0, 2), ["int32"])])
    return call(values(d), d.int(0, 3), form, limit if form in limited else None)


@record("compat.v1.while_loop", run=run_while("compat.v1.while_loop"), ulps=4)
def while_loop_v1(d):
    return while_loop(d, ("pair", "nested", "grows", "bare", "single"))


def run_map(name):
    def run(tf, elems, form="same", **kwargs):
        functions = {
            "same": lambda row: tf.nest.map_structure(tf.sin, row),
            "merged": lambda row: tf.add_n(tf.nest.flatten(row)),
            "mixed": lambda row: (tf.cast(tf.nest.flatten(row)[0] > 0, tf.int32), 1.0),
        }
        return resolve(tf, name)(functions[form], elems, **kwargs)

    return run


def rows(d, low=0):
    x = values(d, d.size(low))
    other = d.tensor([5, *x.shape[1:]] if d.rarely() and x.shape[0] > 1 else x.shape, x.dtype, -1, 1)
    return x, d.choice([x, x.array, (x, other), {"b": x, "a": [other]}])


def row_sample(n):
    return call(floats(8, n, n))


@record("compat.v1.map_fn", run=run_map("compat.v1.map_fn"), ulps=4)
@record("map_fn", run=run_map("map_fn"), sample=row_sample, ulps=4, large=256)
def map_fn(d):
    (x, elems), form = rows(d), d.choice(["same", "merged", "mixed"])
    signature = {"same": None, "merged": DType(x.dtype), "mixed": (DType("int32"), DType("float32"))}[form]
    if d.rarely():
        elems, signature = d.choice([(elems, None), ([1.0, 2.0], None), ([], None), (x, DType("int8"))])
    return call(elems, form, **{d.choice(["dtype", "fn_output_signature"]): signature})


@record("vectorized_map", run=run_map("vectorized_map"), sample=row_sample, ulps=4, large=256)
def vectorized_map(d):
    x, elems = rows(d, low=1)
    single = (x, d.tensor([1, *x.shape[1:]], x.dtype))
    # "mixed" reads one tensor, and TensorFlow does not check the length of those it never reads.
    form = d.choice(["same", "merged", "mixed"])
    return call(single if d.rarely() else x if form == "mixed" else elems, form)


def run_fold(name):
    def run(tf, elems, initializer=None, **kwargs):
        def step(total, row):
            return tf.nest.map_structure(lambda each: tf.sin(each) * tf.add_n(tf.nest.flatten(row)), total)

        return resolve(tf, name)(step, elems, initializer, **kwargs)

    return run


def fold_arguments(d):
    x = values(d, d.size())
    start = d.tensor(x.shape[1:], x.dtype, -1, 1)
    return d.choice([x, (x, x), {"a": x}]), d.choice([None, start, [start, {"k": start}]])


@record("compat.v1.foldl", run=run_fold("compat.v1.foldl"), ulps=16)
@record("foldl", run=run_fold("foldl"), sample=row_sample, ulps=16, large=256)
def foldl(d):
    return call(*fold_arguments(d))


@record("compat.v1.scan", run=run_fold("compat.v1.scan"), ulps=16)
@record("scan", run=run_fold("scan"), sample=row_sample, ulps=16, large=256)
def scan(d):
    return call(*fold_arguments(d), reverse=d.bool())


def run_array(tf, options, steps):
    array, results = tf.TensorArray(tf.float32, **options), []
    for method, *args in steps:
        result = getattr(array, method)(*args)
        results.append(None if isinstance(result, tf.TensorArray) else result)
    return results


def array_sample(n):
    return call({"size": 2}, [("write", 0, floats(n, n)), ("write", 1, floats(n, n, seed=1)), ("stack",)])


@record("TensorArray", run=run_array, sample=array_sample)
def tensor_array(d):
    size, shape = d.int(1, 3), d.shape(1, 2, 1, 2)
    options = {
        "size": d.spell_int(size),
        "dynamic_size": d.bool(),
        "clear_after_read": d.bool(),
    }

    def index():
        return d.choice([-1, size]) if d.rarely() else d.spell_int(d.int(0, size - 1))

    def step():
        element = d.tensor([5], d.choice(["float32", "int32"])) if d.rarely() else d.tensor(shape, "float32")
        return d.choice(
            [
                ("write", index(), element),
                ("read", index()),
                ("stack",),
                ("concat",),
                ("size",),
                ("gather", [d.int(0, size - 1), 0]),
                ("scatter", [size - 1, 0], d.tensor([2, *shape], "float32")),
                ("unstack", d.tensor([size, *shape], "float32")),
                ("split", d.tensor([size * shape[0], *shape[1:]], "float32"), [shape[0]] * size),
            ]
        )

    return call(
        options | {"element_shape": d.choice([None, shape, shape])}, [step() for _ in range(d.int(1, 5))]
    )


def run_function(tf, x, shape=None, extras=False):
    signature = None if shape is None else [tf.TensorSpec(shape, tf.float32)]
    body = lambda a, factor=2.0: {"y": a * factor, "n": [1, None, 0.5]} if extras else a * factor  # noqa: E731
    return tf.function(input_signature=signature, autograph=False)(body)(x)


@record(
    "function",
    run=run_function,
    sample=lambda n: call(floats(n, n)),
    exempt={"benchmark": "TensorFlow would trace it at each call"},
)
def function(d):
    x = d.tensor(d.shape(max_rank=2, low=1), "float32")
    if d.bool():
        return call(d.choice([x, x.array]), None, d.bool())
    shape = [7] if d.rarely() else [d.choice([size, None]) for size in x.shape]
    return call(
        d.tensor(x.shape, "float64") if d.rarely() else d.choice([x, x.array.tolist()]), shape, d.bool()
    )


Difference(
    "calls = []; f = tf.function(lambda: calls.append(1), autograph=False); f(); f(); len(calls)",
    "1",
    "2",
    "`tf.function` runs eagerly, so Python side effects happen at every call.",
)
Difference(
    "tf.while_loop(lambda i: i < 9, lambda i: [i + 1], (0,), maximum_iterations=2)",
    "TypeError",
    "[2]",
    "With `maximum_iterations`, `body` may return the same forms as without it.",
)
Difference(
    "a = tf.TensorArray(tf.int32, 1).write(0, 7); a.read(0) + a.read(0)",
    "InvalidArgumentError",
    "14",
    "By default a read clears nothing, as inside `tf.function`, for which most such code is written.",
)
