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
