"""Variables, tapes and custom gradients."""

import contextlib

from tests.harness import ALL, Difference, call, floats, record

NOT_TRACED = {
    "compile export vmap": "a tape drives autograd itself, as torch.autograd.grad does",
    "meta": "autograd on a fake CUDA tensor aborts torch's CPU build",
}
MAKES_A_LEAF = {"compile export vmap meta": "a Variable is made from real data, outside a traced function"}


def assignments(name):
    def run(tf, initial, steps):
        variable, reads = (tf.compat.v1.Variable if name == "v1" else tf.Variable)(initial), []
        for method, value in steps:
            reads.append(tf.identity(variable))
            if name in ("method", "v1"):
                getattr(variable, method)(value)
            else:
                getattr(tf.compat.v1, name)(variable, value)
        return reads, variable.read_value(), variable.numpy().shape

    return run


def assign_sample(n):
    return call(floats(n, n), [("assign_add", floats(n, n, seed=1))] * 2)


@record("compat.v1.assign", run=assignments("assign"), gradient=False)
@record("compat.v1.assign_add", run=assignments("assign_add"), gradient=False)
@record("compat.v1.assign_sub", run=assignments("assign_sub"), gradient=False)
@record("compat.v1.Variable", run=assignments("v1"), gradient=False)
@record("Variable", run=assignments("method"), sample=assign_sample, gradient=False, exempt=MAKES_A_LEAF)
def variable(d):
    x = d.tensor(d.shape(max_rank=3), d.dtype(ALL))
    steps = []
    for _ in range(d.int(0, 3)):
        value = d.operand(x.shape, x.dtype) if x.array.size else x
        if d.rarely():
            value = d.choice([d.tensor([5], x.dtype), d.tensor(x.shape, "int8")])
        steps.append((d.choice(["assign", "assign_add", "assign_sub"]), value))
    return call(x, steps)


def run_program(tf, values, steps, queries):
    """Mix ops, watches, pauses and assignments over two persistent tapes, then ask each for gradients."""
    pool = [values[0], values[1], tf.Variable(values[2]), tf.Variable(values[3], trainable=False)]
    tapes = [tf.GradientTape(True), tf.GradientTape(True, watch_accessed_variables=False)]
    used = set()
    with tapes[0], tapes[1]:
        pass
    for recording, actions in steps:
        with contextlib.ExitStack() as stack:
            for index in recording:
                stack.enter_context(tapes[index])
            for action, i, j in actions:
                a, b = pool[i % len(pool)], pool[j % len(pool)]
                if action == "watch" and recording:
                    # Watching a tensor after a recorded op has used it is a row of the differences.
                    tapes[recording[j % len(recording)]].watch([] if id(a) in used else a)
                    continue
                used.update([id(a), id(b)] if recording else [])
                if action == "assign":
                    pool[2 + i % 2].assign(tf.sin(b))
                elif action == "pause" and recording:
                    with tapes[recording[0]].stop_recording():
                        pool.append(tf.sin(a) * b)
                else:
                    pool.append(tf.sin(a * b) if action == "sin" else a * b)
    return [tapes[tape].gradient(pool[-1 - target % (len(pool) - 3)], pool) for tape, target in queries]


@record("GradientTape:programs", run=run_program, gradient=False, ulps=64)
def programs(d):
    kinds = ["multiply", "sin", "watch", "multiply", "watch", "assign", "pause"]
    steps = [
        (
            d.choice([[0], [0, 1], [1], [], [1, 0]]),
            [(d.choice(kinds), d.int(-4, 6), d.int(-4, 6)) for _ in range(d.int(1, 4))],
        )
        for _ in range(d.int(1, 4))
    ]
    values = [d.tensor([2], "float64", -1, 1) for _ in range(4)]
    return call(
        values, [*steps, ([0, 1], [("sin", -1, d.int(-4, 3))])], [(0, 0), (1, 0), (d.int(0, 1), d.int(0, 2))]
    )


def run_tape(tf, x, w, weights=None, way="gradient"):
    with tf.GradientTape() as outer:
        outer.watch([x, w])
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = tf.sin(x * w) * x
        first = tape.gradient(y, [x, w], weights, "zero" if way == "zero" else "none")
    return (first, outer.gradient(first[0], (x, w))) if way == "nested" else first


def run_step(tf, x, w):
    with tf.GradientTape() as tape:
        tape.watch(w)
        loss = tf.reduce_sum(tf.square(tf.matmul(x, w)))
    return tape.gradient(loss, w)


@record(
    "GradientTape:step",
    run=run_step,
    sample=lambda n: call(floats(n, n, low=0, high=1), floats(n, n, low=0, high=1)),
    ulps=64,
    exempt=NOT_TRACED,
    large=256,
)
def step(d):
    return call(d.tensor([2, 3], "float32", 0, 1), d.tensor([3, 2], "float32", 0, 1))


@record("GradientTape", run=run_tape, ulps=64)
def tape(d):
    shape, dtype = d.shape(max_rank=2, low=1, high=2), d.dtype(("float32", "float64", "complex128"))
    x, w, weights = (d.tensor(shape, dtype, -1, 1) for _ in range(3))
    return call(x, w, d.choice([None, weights]), d.choice(["gradient", "zero", "nested"]))


def run_custom(tf, x, y, way):
    scale = tf.Variable(2.0, dtype=x.dtype)

    @tf.custom_gradient
    def pair(a, b, factor=1.0):
        product = a * b

        def grad(first, second):
            grads = [first * b * factor, second + product * first]
            return grads[:1] if way == "too few" else grads

        return {"p": tf.round(product), "q": [a]}, grad

    @tf.custom_gradient
    def scaled(a):
        def with_variables(upstream, variables):
            return upstream * 3, [tf.reduce_sum(upstream * a) * 5 for _ in variables]

        return a * tf.stop_gradient(
            scale
        ), with_variables if way == "variables" else lambda upstream: upstream

    with tf.GradientTape() as tape:
        tape.watch([x, y])
        if way == "keywords":
            result = pair(a=x, b=y)["q"]
        else:
            result = scaled(x) if "variables" in way else pair(x, x if way == "twice" else y, factor=2.0)
    return result, tape.gradient(result, [x, y, scale])


def straight_through(tf, x):
    return tf.custom_gradient(lambda a: (tf.round(a), lambda upstream: upstream * a))(x)


def one_tensor(d):
    return call(d.tensor(d.shape(max_rank=3), d.dtype(("float32", "float64")), -1, 1))


def square(n):
    return call(floats(n, n))


record("custom_gradient", run=straight_through, sample=square)(one_tensor)
record(
    "recompute_grad",
    run=lambda tf, x: tf.recompute_grad(lambda a, power: tf.sin(a) ** power)(x, power=2),
    sample=square,
    ulps=4,
)(one_tensor)


@record("custom_gradient:rules", run=run_custom, ulps=16)
def custom_rules(d):
    shape = d.shape(max_rank=2, low=1)
    way = d.choice(["plain", "twice", "keywords", "variables", "too few", "forgets variables"])
    return call(d.tensor(shape, "float32", -1, 1), d.tensor(shape, "float32", -1, 1), way)


Difference(
    "tf.Variable(1).trainable",
    "True",
    "False",
    "torch has no trainable integers. Neither library gives them a gradient.",
)
Difference(
    "t = tf.GradientTape(); t.__enter__(); t.__exit__(None, None, None); t.watched_variables()",
    "[]",
    "NotImplementedError",
    "torch does not say which Variables an op has read.",
)
Difference(
    "x = tf.constant(2.0); v = tf.Variable(3.0); t = tf.GradientTape(); t.__enter__(); y = x * v; "
    "t.watch(x); t.gradient(y, x)",
    "3.0",
    "None",
    "`watch` counts from when it is called. TensorFlow also reaches back into ops recorded for other inputs.",
)
