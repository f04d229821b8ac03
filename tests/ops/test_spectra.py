"""Eigenvalues and singular values of small matrices, by reconstruction and beside LAPACK in float64."""

import numpy as np
import pytest
import torch

import torchtf as tf

pytestmark = pytest.mark.routes
DTYPES = pytest.mark.parametrize("dtype", [np.float32, np.float64])
SIZES = pytest.mark.parametrize("n", [1, 2, 3, 4, 5, 8, 13, 16, 17])


def families(m, n, dtype, count=12):
    """Yield batches of ordinary and of awkward matrices, each with the power of two that scales it."""
    rng = np.random.default_rng(m * 100 + n)
    x, eye = rng.normal(size=(count, m, n)), np.eye(m, n)
    turns = np.linalg.qr(rng.normal(size=(count, m, m)))[0]
    grades = 10.0 ** rng.uniform(-12, 0, (count, m, 1))
    for batch in [
        x,
        np.stack([0 * eye, eye, -eye, np.ones((m, n)), np.roll(eye, 1, 0), np.eye(m, n, 1), eye[::-1]]),
        np.stack([2 * eye + np.eye(m, n, -1), np.eye(m, n, 1) - np.eye(m, n, -1)]),
        np.round(x / 2),
        x * (rng.random(x.shape) < 0.2),
        np.triu(x),
        np.tril(x),
        x[..., :1] * x[..., :1, :],
        turns @ eye,
        (turns * rng.integers(0, 3, (count, 1, m))) @ turns.swapaxes(1, 2) @ eye,
        eye + 1e-9 * x,
        x * grades,
        x * np.logspace(-30, 0, n) * np.logspace(-30, 0, m)[:, None],
    ]:
        yield batch.astype(dtype), 1.0
    for exponent in (np.finfo(dtype).minexp + 30, np.finfo(dtype).maxexp - 10):
        yield x.astype(dtype), 2.0**exponent


def wide(x):
    return x.numpy().astype(np.complex128 if x.is_complex() else np.float64)


def assert_small(error, a, size=None):
    """Backward stability: errors of a few roundings for each row, beside the norm of the matrix."""
    size = np.linalg.norm(a.astype(float), axis=(1, 2)) if size is None else size
    worst = np.abs(error).reshape(len(a), -1).max(1)
    assert (worst <= 8 * max(a.shape[1:]) * np.finfo(a.dtype).eps * size).all(), worst


def assert_orthonormal(columns, a):
    assert_small(columns.swapaxes(1, 2) @ columns - np.eye(columns.shape[2]), a, 1)


@DTYPES
@pytest.mark.parametrize(
    "m, n", [(1, 1), (1, 5), (2, 2), (3, 3), (4, 3), (3, 7), (8, 8), (16, 2), (13, 16), (16, 16), (17, 3)]
)
def test_svd(m, n, dtype):
    for a, scale in families(m, n, dtype):
        exact = np.linalg.svd(a.astype(float), compute_uv=False)
        assert_small(wide(tf.linalg.svd(a * dtype(scale), compute_uv=False)) / scale - exact, a)
        for full in (False, True):
            s, u, v = map(wide, tf.linalg.svd(a * dtype(scale), full))
            s, count = s / scale, min(m, n)
            assert (u.shape[2], v.shape[2]) == ((m, n) if full else (count, count))
            assert (np.diff(s) <= 0).all() and (s >= 0).all()
            assert_small((u[..., :count] * s[:, None]) @ v[..., :count].swapaxes(1, 2) - a, a)
            assert_orthonormal(u, a)
            assert_orthonormal(v, a)


@DTYPES
@SIZES
def test_eigh(n, dtype):
    for a, scale in families(n, n, dtype):
        whole = np.tril(a) + np.tril(a, -1).swapaxes(1, 2)
        given = np.where(np.tri(n, dtype=bool), a * dtype(scale), dtype(np.nan))
        values, vectors = map(wide, tf.linalg.eigh(given))
        assert (np.diff(values) >= 0).all()
        assert_small((vectors * (values / scale)[:, None]) @ vectors.swapaxes(1, 2) - whole, whole)
        assert_orthonormal(vectors, a)
        assert_small(wide(tf.linalg.eigvalsh(given)) / scale - np.linalg.eigvalsh(whole.astype(float)), whole)


@DTYPES
@SIZES
def test_eig(n, dtype):
    for index, (a, scale) in enumerate(families(n, n, dtype)):
        values, vectors = map(wide, tf.linalg.eig(a * dtype(scale)))
        values, alone = values / scale, wide(tf.linalg.eigvals(a * dtype(scale))) / scale
        assert_small(np.linalg.norm(vectors, axis=1) - 1, a, 1)
        for found in (values, alone):
            shifted = a[:, None] - found[..., None, None] * np.eye(n)
            assert_small(np.linalg.svd(shifted, compute_uv=False)[..., -1], a)
            assert_small(found.sum(1) - np.trace(a.astype(float), 0, 1, 2), a)
        # Balancing bounds the residual of a badly scaled matrix only in the balanced basis.
        if index not in (11, 12):
            assert_small(a @ vectors - vectors * values[:, None], a)


def test_eigenvalues_survive_bad_scaling_and_triangles_are_exact():
    rng = np.random.default_rng(0)
    a = rng.normal(size=(6, 6))
    for span in (20, 140):
        scales = np.logspace(0, span, 6)
        found = tf.linalg.eigvals((a + a.T) * scales / scales[:, None]).numpy()
        np.testing.assert_allclose(np.sort(found), np.linalg.eigvalsh(a + a.T), atol=1e-12)
    assert tf.linalg.eigvals(np.tril(a, -1) + 3 * np.eye(6)).tolist() == [3] * 6
    assert tf.linalg.svd(np.diag([1e-200, 1.0]), compute_uv=False).tolist() == [1, 1e-200]


@pytest.mark.parametrize("function", [tf.linalg.svd, tf.linalg.eigh])
def test_strides_batching_and_gradients_leave_the_vectors_alone(function):
    x = torch.randn(300, 4, 4, generator=torch.Generator().manual_seed(0), dtype=torch.float64).mT
    whole = function(x)
    torch.testing.assert_close(function(x.contiguous().requires_grad_()), whole)
    torch.testing.assert_close(function(x[-1]), tuple(part[-1] for part in whole))
    assert [part.shape[0] for part in function(x[:0])] == [0] * len(whole)


@pytest.mark.parametrize("name", ["eig", "eigvals", "eigh", "eigvalsh"])
@pytest.mark.parametrize("bad", [np.nan, -np.inf])
def test_eigenvalues_need_finite_matrices(name, bad):
    with pytest.raises(tf.errors.InvalidArgumentError, match=f"linalg.{name}: tensor must be finite"):
        getattr(tf.linalg, name)([[[1.0, 0.0], [0.0, 1.0]], [[1.0, 0.0], [bad, 1.0]]])


@pytest.mark.parametrize(
    "name",
    ["small_eig", "small_eigvals", "small_eigh", "small_eigvalsh", "small_svdvals", "singular_decomposition"],
)
def test_kernels_refuse_bad_arguments(name):
    if not torch._C._dispatch_has_kernel_for_dispatch_key(f"torchtf_kernels::{name}", "CPU"):
        pytest.skip("the kernels are not loaded")
    shrunk = torch.ones(4, 4)
    shrunk.untyped_storage().resize_(8)
    bad = [torch.ones(shape) for shape in [(), (3,), (0, 0), (17, 17), (2, 17), (17, 2)]]
    bad += [shrunk, torch.ones(2, 2).half(), torch.ones(2, 2).long(), torch.ones(2, 2).cfloat()]
    for a in bad + [torch.ones(2, 3)] * ("eig" in name):
        with pytest.raises((ValueError, RuntimeError), match=f"{name}: a "):
            getattr(torch.ops.torchtf_kernels, name)(a, *[True] * (name == "singular_decomposition"))
