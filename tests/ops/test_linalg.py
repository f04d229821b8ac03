"""Linear algebra where well-conditioned draws do not reach: repeated values, long axes, autocast."""

import numpy as np
import pytest
import tensorflow
import torch

import torchtf as tf
from torchtf.ops.linalg.products import integer_product


def gradient(library, function, x):
    x = library.constant(x)
    with library.GradientTape() as tape:
        tape.watch(x)
        y = function(library, x)
    return tape.gradient(y, x).numpy()


def rebuilt_from_svd(library, x):
    s, u, v = library.linalg.svd(x)
    return library.reduce_sum(s) + library.reduce_sum(library.matmul(u, u, transpose_b=True) + v * 0)


@pytest.mark.parametrize(
    "function, x",
    [
        (rebuilt_from_svd, np.eye(3)),
        (lambda lib, x: lib.linalg.logdet(x), np.array([[[1.0, 2.0], [3.0, 6.0]], [[2.0, 5.0], [1.0, 3.0]]])),
        (lambda lib, x: lib.reduce_sum(lib.linalg.eigh(x)[1] ** 2) + lib.linalg.eigh(x)[0], np.eye(3)),
        (lambda lib, x: lib.linalg.det(x), np.array([[1.0, 2.0], [2.0, 4.0]])),
        (lambda lib, x: lib.linalg.det(x), np.zeros((3, 3))),
        (lambda lib, x: lib.norm(x, axis=1), np.array([[0.0, 0.0], [3.0, 4.0]])),
        (lambda lib, x: lib.clip_by_norm(x, 5.0, 1), np.array([[0.0, 0.0], [3.0, 4.0]])),
    ],
)
def test_gradient_at_a_degenerate_point(function, x):
    ours = gradient(tf, function, x)
    assert np.isfinite(ours).all()
    np.testing.assert_allclose(ours, gradient(tensorflow, function, x), atol=1e-12)


@pytest.mark.parametrize(
    "function",
    [
        tf.linalg.det,
        lambda x: tf.linalg.eigh(x)[1] ** 2,
        lambda x: [part**2 for part in tf.linalg.svd(x[:2])],
    ],
)
def test_second_derivatives(function):
    x = torch.randn(3, 3, dtype=torch.float64, generator=torch.Generator().manual_seed(0), requires_grad=True)
    flat = lambda x: tuple(tf.nest.flatten(function(x)))  # noqa: E731
    assert torch.autograd.gradcheck(flat, x, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(flat, x)


@pytest.mark.parametrize(
    "shape, axis", [((3_000_001,), None), ((1_000_003, 2), 0), ((2, 3, 300_007), (2, 0))]
)
def test_norm_of_long_axes_keeps_its_digits(shape, axis):
    x = torch.rand(shape, generator=torch.Generator().manual_seed(0)) + 1
    for keepdims in (False, True):
        exact = torch.linalg.vector_norm(x.double(), 2, axis, keepdims)
        torch.testing.assert_close(tf.norm(x, axis=axis, keepdims=keepdims), exact.float(), rtol=2e-6, atol=0)


@pytest.mark.parametrize("dtype", [torch.int16, torch.int32, torch.int64])
def test_integer_product_for_devices_without_one(dtype):
    limits, generator = torch.iinfo(dtype), torch.Generator().manual_seed(0)
    a, b = (
        torch.randint(limits.min, limits.max, shape, dtype=dtype, generator=generator)
        for shape in [(2, 3, 50), (50, 4)]
    )
    assert torch.equal(integer_product(a, b, a.shape[-1]), a @ b)
    assert torch.equal(integer_product(a[..., :0], b[:0], 0), a[..., :0] @ b[:0])
    assert tf.matmul(a.to("meta"), b.to("meta")).dtype is dtype


def test_lstsq_keeps_its_precision_under_autocast():
    a = torch.randn(8, 3, generator=torch.Generator().manual_seed(0))
    with torch.autocast("cpu"):
        x = tf.linalg.lstsq(a, a)
    torch.testing.assert_close(x, torch.eye(3))


def test_svd_of_a_batch_confines_nan_to_its_matrix():
    s, u, v = tf.linalg.svd([[[np.nan]], [[2.0]]])
    assert [part.isnan().flatten().tolist() for part in (s, u, v)] == [[True, False]] * 3


@pytest.mark.routes
@pytest.mark.parametrize("size", [1, 7, 16, 17])
def test_batches_of_small_matrices(size):
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(600, size, size)).transpose(0, 2, 1), rng.normal(size=(600, size, 3))
    x = torch.from_numpy(a)
    np.testing.assert_allclose(tf.linalg.det(x), np.linalg.det(a), 1e-9)
    np.testing.assert_allclose(tf.stack(tf.linalg.slogdet(x)), np.linalg.slogdet(a), atol=1e-9)
    np.testing.assert_allclose(a @ tf.linalg.solve(x, b).numpy(), b, atol=1e-9)
    np.testing.assert_allclose(a @ tf.linalg.inv(x).numpy() - np.eye(size), 0, atol=1e-9)
    x[-1, 0] = 0
    assert tf.linalg.det(x)[-1] == 0
    with pytest.raises(tf.errors.InvalidArgumentError, match="singular"):
        tf.linalg.inv(x)


@pytest.mark.parametrize(
    "equation", ["ij,jk->ik", "ji,kj->ki", "bhqd,bhkd->bhqk", "bqhd,bkhd->hbkq", "ibj,jkb->kib", "ij,jk->i"]
)
def test_einsum_of_two_matrices(equation):
    sizes, rng = dict(zip("ijkbhqd", range(2, 9), strict=True)), np.random.default_rng(0)
    a, b = (rng.normal(size=[sizes[label] for label in term]) for term in equation.split("->")[0].split(","))
    np.testing.assert_allclose(tf.einsum(equation, a, b), np.einsum(equation, a, b), atol=1e-12)
    for axis in [index for index, label in enumerate(equation.split(",")[0]) if label in "jbhd"]:
        with pytest.raises(tf.errors.InvalidArgumentError, match="size"):
            tf.einsum(equation, a.take([0], axis), b)


def test_host_tensors_follow_a_global_norm_to_its_device():
    (clipped,), _ = tf.clip_by_global_norm([torch.ones(2)], 1.0, torch.ones((), device="meta"))
    assert clipped.is_meta
