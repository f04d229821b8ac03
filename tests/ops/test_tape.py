"""`GradientTape` beside TensorFlow's, and beside torch's own autograd."""

import weakref
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import tensorflow
import torch

import torchtf as tf
from tests.harness.compare import assert_same

SCENARIOS = []


def scenario(function):
    SCENARIOS.append(function)
    return function


@scenario
def state_carried_between_steps(tf):
    w, state, results = tf.Variable([[0.5]]), tf.ones([1, 1]), []
    for _ in range(3):
        with tf.GradientTape() as tape:
            state = tf.tanh(tf.matmul(state, w))
        results.append(tape.gradient(state, w))
        w.assign_sub(results[-1])
    return results


@scenario
def two_tapes_over_one_computation(tf):
    a, b = tf.Variable(2.0), tf.Variable(3.0)
    with tf.GradientTape() as first, tf.GradientTape() as second:
        y = tf.sin(a * b)
    return first.gradient(y, a), second.gradient(y, b)


@scenario
def update_between_gradients(tf):
    a, b = tf.Variable([[2.0, 1.0]]), tf.Variable([[3.0, 4.0]])
    with tf.GradientTape(persistent=True) as tape:
        y = tf.matmul(a, b, transpose_b=True) ** 2
    a.assign_sub(tape.gradient(y, a))
    b.assign_sub(tape.gradient(y, b))
    return a.read_value(), b.read_value()


@scenario
def moving_average_inside_the_tape(tf):
    v, scale = tf.Variable(2.0), tf.Variable(4.0, trainable=False)
    with tf.GradientTape() as tape:
        y = v / scale
        scale.assign(y)
        y = y * scale
    return tape.gradient(y, v), scale.read_value()


@scenario
def watch_after_use_and_reset(tf):
    x, v = tf.constant(3.0), tf.Variable(2.0)
    with tf.GradientTape() as tape:
        dropped = v * v
        tape.reset()
        early = x * 2
        tape.watch(x)
        y = early * x * dropped * v
    return tape.gradient(y, [x, v, early, dropped])


@scenario
def watched_view_of_a_watched_tensor(tf):
    x = tf.constant([1.0, 2.0])
    column = tf.reshape(x, [2, 1])
    with tf.GradientTape() as tape:
        tape.watch([x, column])
        y = x * column * column
    return tape.gradient(y, [x, column])


@scenario
def third_derivative_on_one_tape(tf):
    x = tf.constant(0.5)
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(x)
        second = tape.gradient(tape.gradient(tf.sin(x) * x, x), x)
    return tape.gradient(second, x)


@scenario
def jacobians(tf):
    x, unused = tf.constant([[1.0, 2.0], [3.0, 4.0]]), tf.Variable(1.0)
    with tf.GradientTape() as outer:
        outer.watch(x)
        with tf.GradientTape(persistent=True) as tape:
            tape.watch(x)
            y = tf.stack([x * x, tf.sin(tf.reverse(x, [1]))], 1)
        batched = tape.batch_jacobian(y, x, experimental_use_pfor=False)
    return (
        tape.jacobian(y, {"x": x, "u": unused}, experimental_use_pfor=False),
        batched,
        outer.gradient(batched, x),
    )


@scenario
def per_example_gradients(tf):
    w = tf.Variable([1.0, 2.0])

    def one(x):
        with tf.GradientTape() as tape:
            y = tf.reduce_sum(w * x) ** 2
        return tape.gradient(y, w)

    return tf.vectorized_map(one, tf.constant([[1.0, 0.0], [1.0, 1.0]]))


@scenario
def recomputed_after_the_tape_has_closed(tf):
    x, v = tf.constant(0.5), tf.Variable(2.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.recompute_grad(lambda a: tf.sin(a * v) * a)(x)
    return tape.gradient(y, [x, v])


@scenario
def paused_by_init_scope(tf):
    v = tf.Variable(2.0)
    with tf.GradientTape() as tape:
        with tf.init_scope():
            constant = v * v
        y = constant * v
    return tape.gradient(y, v)


@scenario
def gradient_penalty_in_a_jitted_step(tf):
    w, scale = tf.Variable([[0.5], [-0.3]]), tf.Variable(2.0)

    def critic(x):
        return tf.tanh(tf.matmul(x, w))

    def step(z):
        with tf.GradientTape() as first, tf.GradientTape() as second:
            fake = z * scale
            with tf.GradientTape() as tape:
                tape.watch(fake)
                score = critic(fake)
            loss = score + tf.square(tf.norm(tape.gradient(score, fake)) - 1)
        w.assign_sub(0.1 * first.gradient(loss, w))
        scale.assign_add(0.1 * second.gradient(score, scale))

    step = step if tf is tensorflow else tf.function(step, jit_compile=True)
    for _ in range(2):
        step(tf.constant([[0.3, 0.2]]))
    return w.read_value(), scale.read_value()


@scenario
def custom_gradient_as_a_method(tf):
    class Layer:
        @tf.custom_gradient
        def call(self, x):
            return x * 2, lambda upstream: upstream * 7

    v = tf.Variable(1.0)
    with tf.GradientTape() as tape:
        y = Layer().call(v)
    return tape.gradient(y, v)


@pytest.mark.parametrize("function", SCENARIOS, ids=lambda each: each.__name__)
def test_agrees_with_tensorflow(function):
    expected = function(tensorflow)
    assert_same(function(tf), expected, ulps=8)
    with torch.no_grad():
        assert_same(function(tf), expected, ulps=8)
        assert not torch.is_grad_enabled()


@torch.autograd.set_multithreading_enabled(True)
def test_leaves_tensors_as_it_found_them():
    layer, x = torch.nn.Linear(2, 1), torch.ones(2)
    layer.bias.requires_grad_(False)
    layer.weight.grad = torch.full((1, 2), 7.0)
    with pytest.raises(KeyError), tf.GradientTape() as tape:
        tape.watch([x, layer.bias])
        y = layer(x)
        raise KeyError
    assert not x.requires_grad
    grads = tape.gradient(y, [layer.weight, layer.bias])
    assert [each.numpy().tolist() for each in grads] == [[[1.0, 1.0]], [1.0]]
    assert not x.requires_grad and not layer.bias.requires_grad and layer.weight.requires_grad
    assert x.grad is None and layer.bias.grad is None and layer.weight.grad.tolist() == [[7.0, 7.0]]
    assert torch.autograd.is_multithreading_enabled()


def test_gradient_penalty_reaches_backward():
    w, x = tf.Variable(3.0), torch.tensor(2.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = w * x * x
    (y + tape.gradient(y, x) ** 2).backward()
    assert w.grad == 4 + 2 * 12 * 4 and x.grad is None


def test_a_used_tape_frees_the_activations():
    w, x = tf.Variable([1.0]), torch.ones(1)
    with tf.GradientTape() as tape:
        loss = w * x
    saved = weakref.ref(x.untyped_storage())
    tape.gradient(loss, w)
    del x
    assert saved() is None
    with pytest.raises(RuntimeError, match="not persistent"):
        tape.gradient(loss, w)


def test_an_idle_tape_keeps_one_old_value():
    v = tf.Variable(1.0)
    with tf.GradientTape(persistent=True) as tape:
        y = v * v
    for _ in range(5):
        v.assign(v * 2)
    assert sum(each.value is not None for each in tape._recording.overwritten) == 1
    assert tape.gradient(y, v) == 2 and v == 32


def test_a_write_that_the_tape_cannot_undo_raises():
    v = tf.Variable(1.0)
    with tf.GradientTape() as tape:
        y = v * v
    with torch.no_grad():
        v.mul_(2)
    with pytest.raises(RuntimeError, match="inplace"):
        tape.gradient(y, v)


def test_refuses_where_it_cannot_record():
    with torch.inference_mode(), pytest.raises(RuntimeError, match="inference_mode"), tf.GradientTape():
        pass


def test_inside_a_compiled_function():
    def step(v, x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            hidden = tf.sin(v * x)
            loss = tf.reduce_sum(hidden * hidden)
        grads = tape.gradient(loss, [v, x, hidden])
        v.assign_sub(grads[0])
        return grads, v.read_value()

    compiled = torch.compile(step, backend="aot_eager")
    x, ours, theirs = torch.tensor([1.0, 2.0]), tf.Variable([0.5, 1.0]), tf.Variable([0.5, 1.0])
    for _ in range(2):
        assert_same(compiled(ours, x), step(theirs, x), ulps=4)
    assert not x.requires_grad and torch.is_grad_enabled()


def test_on_meta():
    v = tf.Variable(torch.empty(3, device="meta"))
    with tf.GradientTape() as tape:
        y = v * v
    assert v.assign_sub(tape.gradient(y, v)).is_meta


def test_casts_that_autocast_has_kept():
    v, x = tf.Variable([[1.0]]), torch.ones(1, 1)
    with torch.autocast("cpu"):
        tf.matmul(x, v)
        with tf.GradientTape() as tape:
            y = tf.matmul(x, v)
        assert tape.gradient(y, v) == 1 and tf.matmul(x, v) == 1
        assert tf.matmul(x, v.assign([[2.0]])) == 2


def test_takes_parameters_as_modules_and_keras_give_them():
    layer = torch.nn.Linear(1, 1)
    with tf.GradientTape(persistent=True, watch_accessed_variables=False) as tape:
        tape.watch(layer.parameters())
        y = layer(torch.tensor([3.0]))
    assert [each.item() for each in tape.gradient(y, layer.parameters())] == [3.0, 1.0]
    assert tape.gradient(y, SimpleNamespace(value=layer.weight)) == 3


def test_gradients_are_safe_to_write_to():
    a, b, c = (tf.Variable([0.0, 0.0]) for _ in range(3))
    weights = torch.ones(2)
    with tf.GradientTape() as tape:
        targets = [a + b, tf.reduce_sum(c)]
    for grad in tape.gradient(targets, [a, b, c], [weights, None]):
        assert grad.mul_(2).tolist() == [2.0, 2.0]
    assert weights.tolist() == [1.0, 1.0]


def test_gradient_ascent_on_an_input_frees_its_activations():
    w, x, activations = tf.Variable([2.0]), torch.ones(1), []
    for _ in range(4):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = tf.tanh(w * x)
        x = x + 0.1 * tape.gradient(y, x)
        activations.append(weakref.ref(y.untyped_storage()))
    del y
    assert [each() for each in activations[1:]] == [None] * 3
    assert torch.autograd.grad(x.detach() * w + 0 * x, w, retain_graph=True)[0] == x
    with pytest.raises(RuntimeError, match="outer tape"):
        torch.autograd.grad(x, w)


def in_a_new_thread(function, *args):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function, *args).result()


def age(v, ops):
    """Move this thread's clock on."""
    for _ in range(ops):
        v * 1.0


@pytest.mark.parametrize("during", [False, True], ids=["before", "during"])
@pytest.mark.parametrize(
    "make",
    [
        lambda tf, v: v * v,
        lambda tf, v: v + 1.0,
        lambda tf, v: tf.custom_gradient(lambda x: (x * x, lambda upstream: upstream))(v),
    ],
    ids=["product", "sum", "function"],
)
def test_ops_of_another_thread_are_constants(make, during):
    def program(tf, lead):
        v = tf.Variable(2.0)

        def act():
            age(v, lead)
            return make(tf, v)

        def learn(target):
            with tf.GradientTape() as tape:
                age(v, 8)
                target = in_a_new_thread(act) if during else target
                y = v * target
            return tape.gradient(y, v)

        return in_a_new_thread(learn, in_a_new_thread(act))

    expected = program(tensorflow, 0)
    for lead in range(16):
        assert_same(program(tf, lead), expected)


def test_leaves_another_threads_graph_whole():
    v = tf.Variable(2.0)

    def learn(target):
        with tf.GradientTape() as tape:
            y = v * target
        return tape.gradient(y, v)

    target = in_a_new_thread(lambda: (age(v, 50), v * v)[1])
    assert in_a_new_thread(learn, target) == 4
    assert torch.autograd.grad(target, v)[0] == 4


def test_only_its_own_thread_records_but_any_may_ask():
    v = tf.Variable(2.0)
    with tf.GradientTape() as tape:
        y = v * v
    for step in (tape.__enter__, lambda: tape.watch(v)):
        with pytest.raises(RuntimeError, match="only the thread"):
            in_a_new_thread(step)
    assert in_a_new_thread(tape.gradient, y, v) == 4
