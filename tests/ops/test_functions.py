"""`function`, `custom_gradient`, assertions, scopes and `nest` beside torch's transforms."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

import torchtf as tf


def test_function_as_a_method_with_a_signature():
    class Scaler:
        factor = 2

        @tf.function(input_signature=[{"x": tf.TensorSpec([None])}, tf.TensorSpec([], tf.int32)])
        def __call__(self, batch, offset=1):
            return batch["x"] * self.factor, offset

    y, offset = Scaler()(batch={"x": np.ones(2)})
    assert (y.tolist(), y.dtype, offset.dtype) == ([2.0, 2.0], tf.float32, tf.int32)
    with pytest.raises(TypeError, match="structure"):
        Scaler()({"y": [1.0]})


def test_jit_compile_compiles_but_not_under_a_tape():
    cube = tf.function(lambda x: (x**3, torch.compiler.is_compiling()), jit_compile=True)
    x = tf.constant(2.0)
    assert [each.item() for each in cube(x)] == [8.0, True]
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(x)
        slope = tape.gradient(cube(x)[0], x)
    assert tape.gradient(slope, x) == 12


def test_jit_compile_runs_without_a_compiler():
    with torch._inductor.config.patch({"cpp.cxx": (None, "/nonexistent"), "fx_graph_cache": False}):
        assert tf.function(lambda x: x * 5 + 1, jit_compile=True)(tf.constant([1.0])).tolist() == [6.0]


@tf.custom_gradient
def scale_gradient(x, y):
    return x + y, lambda upstream: (upstream * 2, upstream * 3)


def test_custom_gradient_under_transforms():
    x = torch.ones(2, requires_grad=True)
    twice = lambda x: scale_gradient(x, x).relu_().sum()  # noqa: E731
    for loss in (twice, torch.compile(twice, fullgraph=True, backend="aot_eager")):
        assert torch.autograd.grad(loss(x), x)[0].tolist() == [5.0, 5.0]
    assert torch.func.grad(twice)(x).tolist() == [5.0, 5.0]
    assert torch.autograd.grad(tf.vectorized_map(twice, x).sum(), x)[0].tolist() == [5.0, 5.0]


@tf.custom_gradient
def weighted_round(x, weight):
    return tf.round(x), lambda upstream: (upstream * x, upstream * x * weight)


def test_custom_gradient_under_vmap():
    x, w = torch.tensor([[1.0, 2.0]], requires_grad=True), torch.tensor([3.0], requires_grad=True)
    grads = torch.autograd.grad(torch.vmap(weighted_round, (1, None))(x, w).sum(), [x, w])
    assert [each.tolist() for each in grads] == [[[1.0, 2.0]], [9.0]]
    per_row = torch.vmap(torch.func.grad(weighted_round, 1), (0, None))(x[0], w[0])
    assert per_row.tolist() == [3.0, 6.0]


def test_forward_mode_does_not_skip_a_custom_gradient():
    with pytest.raises(NotImplementedError, match="jvp"):
        torch.func.jvp(lambda x: scale_gradient(x, x), (torch.ones(1),), (torch.ones(1),))


def test_compiled_custom_gradient_reaches_variables():
    v = tf.Variable(2.0)

    @tf.custom_gradient
    def scaled(x):
        return x * v, lambda upstream, variables: (upstream, [upstream * 7])

    loss = torch.compile(lambda x: scaled(x) + x, backend="aot_eager")(tf.constant(1.0))
    assert torch.autograd.grad(loss, v)[0] == 7


def checked(x):
    with tf.name_scope("check"), tf.control_dependencies([tf.debugging.assert_positive(x, "too low")]):
        return x * 2


def test_assertions_hold_under_transforms():
    bad = torch.tensor([1.0, -1.0])
    with pytest.raises(RuntimeError, match="too low"):
        torch.compile(checked, fullgraph=True, backend="aot_eager")(bad)
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"too low: x > 0 does not hold, first at \[1\]"):
        tf.vectorized_map(checked, bad)


def test_vectorized_map_falls_back_to_a_loop():
    branch = lambda x: tf.cond(x > 0, lambda: x, lambda: -x)  # noqa: E731
    assert tf.vectorized_map(branch, tf.constant([-1.0, 2.0])).tolist() == [1.0, 2.0]
    with pytest.raises(ValueError, match="cannot batch"):
        tf.vectorized_map(branch, tf.constant([-1.0, 2.0]), fallback_to_while_loop=False)


def test_device_sets_the_default(monkeypatch):
    with tf.device(torch.device("meta")):
        assert tf.zeros([1]).is_meta and tf.Variable(1.0).is_meta
        with tf.device("/CPU:0"):
            assert tf.random.normal([1]).is_cpu
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    assert [str(tf.device(name)) for name in ("/GPU:1", "gpu", "/device:GPU:7")] == [
        "cuda:1",
        "cuda:0",
        "cuda:0",
    ]


def test_a_structure_that_holds_itself_is_refused():
    loop = []
    loop.append(loop)
    with pytest.raises(ValueError, match="holds itself"):
        tf.nest.flatten(loop)


def test_nest_looks_into_attrs_classes():
    class Pair:
        __attrs_attrs__ = (SimpleNamespace(name="b"), SimpleNamespace(name="a"))

        def __init__(self, b, a):
            self.b, self.a = b, a

    total = tf.nest.map_structure(lambda x, y: x + y, Pair(1, [2]), Pair(10, [20]))
    assert (type(total), tf.nest.flatten(total)) == (Pair, [11, 22])


def test_print_shows_the_sign_of_a_nan(capsys):
    tf.print(tf.constant([float("nan"), -float("nan")]))
    assert capsys.readouterr().err == "[nan -nan]\n"


def test_a_cleared_element_reads_as_zeros_after_a_stack():
    array = tf.TensorArray(tf.float32, 1, clear_after_read=True).write(0, [3.0])
    assert [array.read(0).tolist(), array.stack().tolist(), array.read(0).tolist()] == [[3], [[0]], [0]]
