"""The random ops have TensorFlow's distributions, and repeat as TensorFlow's do."""

import numpy as np
import pytest
import tensorflow
import torch

import torchtf as tf

N = 20_000
LOGITS = [[0.0, 1.0, -np.inf, -2.0, np.nan, 0.5]]
SAMPLERS = {
    "uniform": lambda r: r.uniform([N], -2, 5),
    "uniform, array bounds": lambda r: r.uniform([N // 2, 2], [0.0, 5.0], [1.0, 9.0]),
    "uniform int": lambda r: r.uniform([N], -3, 4, "int32"),
    "uniform wide int": lambda r: r.uniform([N], -(2**40), 2**50, "int64"),
    "uniform half": lambda r: r.uniform([N], dtype="float16"),
    "normal": lambda r: r.normal([N], 1.0, 3.0, "float64"),
    "truncated": lambda r: r.truncated_normal([N], 1.0, 0.1),
    "seeded": lambda r: r.normal([N], seed=4),
    "gamma": lambda r: r.gamma([N], 2.5, 4.0),
    "gamma below one": lambda r: r.gamma([N], 0.1),
    "categorical": lambda r: r.categorical(LOGITS, N),
    "shuffle": lambda r: r.shuffle(np.arange(N))[: N // 2],
    "stateless uniform": lambda r: r.stateless_uniform([N], [1, 2], 3, 4),
    "stateless bits": lambda r: r.stateless_uniform([N], [1, 2], None, None, "uint32"),
    "stateless long bits": lambda r: r.stateless_uniform([N], [1, 2], None, None, "int64"),
    "stateless normal": lambda r: r.stateless_normal([N], [1, 2], 2.0, 0.5),
    "stateless truncated": lambda r: r.stateless_truncated_normal([N], [1, 2]),
    "stateless categorical": lambda r: r.stateless_categorical(LOGITS, N, [1, 2]),
}


def assert_same_distribution(ours, theirs):
    """A Kolmogorov-Smirnov test, which equal distributions fail once in a million seeds."""
    a, b = (np.sort(np.asarray(x, "float64"), axis=None) for x in (ours, theirs))
    points = np.concatenate([a, b])
    gap = np.abs(np.searchsorted(a, points, "right") / len(a) - np.searchsorted(b, points, "right") / len(b))
    assert gap.max() < 2.7 * np.sqrt(1 / len(a) + 1 / len(b))


@pytest.fixture(autouse=True)
def _seeded():
    tf.random.set_seed(0)
    tensorflow.random.set_seed(0)


@pytest.mark.parametrize("name", SAMPLERS)
def test_distribution(name):
    assert_same_distribution(SAMPLERS[name](tf.random), SAMPLERS[name](tensorflow.random))


@pytest.mark.parametrize("low, high", [(-3, 4), (-(2**63), 2**63 - 1)])
def test_integer_bounds_that_cannot_be_read(low, high):
    draw = torch.compile(
        lambda a, b: tf.random.uniform([N], a, b, tf.int64), fullgraph=True, backend="aot_eager"
    )
    ours = draw(torch.tensor(low), torch.tensor(high))
    assert_same_distribution(ours, tensorflow.random.uniform([N], low, high, "int64"))


def test_gamma_gradient_is_that_of_the_mean():
    alpha, beta = tf.Variable(2.0), tf.Variable(4.0)
    eager = lambda: tf.random.gamma([N], alpha, beta, seed=1).mean()  # noqa: E731
    for mean in (eager, torch.compile(eager, fullgraph=True, backend="aot_eager")):
        gradients = torch.stack(torch.autograd.grad(mean(), [alpha, beta]))
        torch.testing.assert_close(gradients, torch.tensor([1 / 4, -2 / 16]), rtol=0.03, atol=0)


def test_gamma_gradient_compiles_with_dynamic_shapes():
    alpha = torch.full((3,), 2.0, requires_grad=True)
    sample = torch.compile(
        lambda a: tf.random.gamma([2], a), fullgraph=True, backend="aot_eager", dynamic=True
    )
    assert (torch.autograd.grad(sample(alpha).sum(), alpha)[0] > 0).all()


def test_gamma_and_categorical_at_the_edges():
    for edge in (
        lambda r: r.gamma([1], [0.0, -1.0, np.nan, np.inf]),
        lambda r: r.categorical([[-np.inf, -np.inf], [np.inf, 0], [0, np.nan], [1e30, 0]], 3),
    ):
        np.testing.assert_array_equal(edge(tf.random), edge(tensorflow.random))


def equalities(library):
    """Return which of a sequence of draws, with and without seeds, equal one another."""
    random, draws = library.random, []
    for global_seed, seeds in [
        (None, [1, 1, 2, None]),
        (None, [None, 2, 1]),
        (5, [None, 1, 1, None]),
        (5, [None, None, 1]),
        (6, [1]),
    ]:
        random.set_seed(global_seed)
        for seed in seeds:
            random.normal([], seed=1)
            draws.append(random.uniform([2], seed=seed).numpy().tolist())
    return [[a == b for b in draws] for a in draws]


def test_seeds_repeat_as_in_tensorflow():
    assert equalities(tf) == equalities(tensorflow)


def test_seeded_ops_leave_torchs_generator_alone():
    before = torch.get_rng_state()
    tf.random.uniform([3], seed=1), tf.random.stateless_normal([3], [1, 2])
    assert torch.equal(before, torch.get_rng_state())


def test_compiled_seeded_ops_continue_the_eager_sequence():
    def draws(pair):
        return [
            tf.random.uniform([2], seed=3),
            tf.random.uniform([2], seed=3),
            tf.random.stateless_normal([2], pair),
        ]

    pair = torch.tensor([1, 2])
    expected = [draws(pair), draws(pair)]
    tf.random.set_seed(0)
    compiled = torch.compile(draws, fullgraph=True, backend="aot_eager")
    torch.testing.assert_close([compiled(pair), compiled(pair)], expected, rtol=0, atol=0)


def test_stateless_ops_map_over_seeds():
    seeds = torch.tensor([[1, 2], [2, 1], [1, 2]])
    rows = tf.vectorized_map(lambda seed: tf.random.stateless_uniform([3], seed), seeds)
    assert torch.equal(rows, torch.stack([tf.random.stateless_uniform([3], seed) for seed in seeds]))
    assert not torch.equal(rows[0], rows[1])


@pytest.mark.parametrize("seed", [None, 3])
def test_recomputation_draws_the_same_numbers(seed):
    x = tf.Variable([1.0, 1.0])
    y = tf.recompute_grad(lambda a: a * tf.random.uniform([2], seed=seed))(x)
    assert torch.equal(torch.autograd.grad(y.sum(), x)[0], y)
    assert not torch.equal(tf.random.uniform([2], seed=seed), y)


@pytest.mark.routes
def test_a_few_categorical_samples_are_the_first_of_many():
    logits = [[0.5, -np.inf, 2.0, np.nan, -1.0]]
    few, many = (tf.random.stateless_categorical(logits, count, [1, 2], tf.int32) for count in (500, 5000))
    assert few.dtype is tf.int32 and few.tolist() == many[:, :500].tolist()


@pytest.mark.parametrize("seed", [[1, 2], (-5, 2**40), [2**63 - 1, -(2**63)]])
def test_a_stateless_seed_means_the_same_as_a_tensor(seed):
    assert torch.equal(
        tf.random.stateless_normal([4], seed), tf.random.stateless_normal([4], torch.tensor(seed))
    )
