"""Dropout and the random image ops have TensorFlow's distributions, and repeat under a seed."""

import numpy as np
import pytest
import tensorflow
import torch

import torchtf as tf

PIXELS = np.float32([[[0.5, 0.4, 0.3], [0.2, 0.6, 0.7]], [[0.1, 0.3, 0.2], [0.9, 0.8, 0.6]]])
CASES = {
    "dropout": lambda tf, seed: tf.nn.dropout(PIXELS, 0.3, seed=seed),
    "dropout_rows": lambda tf, seed: tf.nn.dropout(PIXELS, tf.constant(0.3), [None, 1, 1], seed),
    "dropout_v1": lambda tf, seed: tf.compat.v1.nn.dropout(PIXELS, 0.3, seed=seed),
    "brightness": lambda tf, seed: tf.image.random_brightness(PIXELS, 0.3, seed),
    "contrast": lambda tf, seed: tf.image.random_contrast(PIXELS, 0.2, 1.8, seed),
    "hue": lambda tf, seed: tf.image.random_hue(PIXELS, 0.2, seed),
    "saturation": lambda tf, seed: tf.image.random_saturation(PIXELS, 0.2, 1.8, seed),
    "flip_one": lambda tf, seed: tf.image.random_flip_left_right(PIXELS, seed),
    "flip_batch": lambda tf, seed: tf.image.random_flip_up_down(np.stack([PIXELS, PIXELS]), seed),
    "crop": lambda tf, seed: tf.image.random_crop(PIXELS, [1, 2, 1], seed),
}
COUNT = 400


def samples(library, case, seed, count=COUNT):
    library.random.set_seed(1)
    return np.stack([CASES[case](library, seed).numpy().ravel() for _ in range(count)])


def distance(a, b):
    """Return the Kolmogorov-Smirnov statistic, with values that differ only by rounding taken as equal."""
    points = np.concatenate([a, b]) + 1e-5
    return np.abs((a[:, None] <= points).mean(0) - (b[:, None] <= points).mean(0)).max()


@pytest.mark.parametrize("case", CASES)
def test_distribution(case):
    theirs = samples(tensorflow, case, None)
    # Random projections see how the elements vary together, such as whether a batch flips as one.
    size = theirs.shape[1]
    views = np.concatenate([np.eye(size), np.random.default_rng(0).normal(size=(size, 8))], 1)
    for seed in (None, 5):
        pairs = zip((samples(tf, case, seed) @ views).T, (theirs @ views).T, strict=True)
        # One comparison passes this bound by chance once in 100,000.
        assert max(distance(*pair) for pair in pairs) < 2.47 * np.sqrt(2 / COUNT)


@pytest.mark.parametrize("seed", [None, 5])
@pytest.mark.parametrize("case", CASES)
def test_set_seed_repeats_the_sequence(case, seed):
    first = samples(tf, case, seed, 20)
    np.testing.assert_array_equal(first, samples(tf, case, seed, 20))
    assert len(np.unique(first, axis=0)) > 1


@pytest.mark.parametrize("seed", [None, 5])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_dropout_rate_gradient_and_infinities(dtype, seed):
    tf.random.set_seed(0)
    x = torch.full([200_000], torch.inf, dtype=dtype, requires_grad=True)
    y = tf.nn.dropout(x, 0.2, seed=seed)
    assert not y.isnan().any()
    assert abs((y == 0).double().mean() - 0.2) < 0.004
    y.backward(torch.ones_like(y))
    assert torch.equal(x.grad, (y != 0).to(dtype) * 1.25)


def test_a_compiled_crop_is_a_block_from_anywhere():
    torch.compiler.reset()
    tf.random.set_seed(0)
    crop = torch.compile(lambda x: tf.image.random_crop(x, [2]), fullgraph=True, backend="aot_eager")
    assert {tuple(crop(torch.arange(4)).tolist()) for _ in range(50)} == {(0, 1), (1, 2), (2, 3)}
