"""Solvers, determinants and decompositions, on matrices whose condition number is at most 5."""

import functools

import numpy as np
import torch

from tests.harness import COMPLEX, Difference, T, call, floats, record

FACTORABLE = ("float32", "float64", *COMPLEX)
# About size x condition number for a solve. Vectors, and their gradients, also divide by a gap once or twice.
SOLVE_ULPS, VECTOR_ULPS = 64, 1024
solver = functools.partial(record, ulps=SOLVE_ULPS, large=256)
factoring = functools.partial(record, ulps=VECTOR_ULPS, large=128)
spectral = functools.partial(factoring, routes=True)


def conditioned(shape, dtype="float32", seed=0, kind="general"):
    """Return matrices with well separated singular values in [0.5, 2.5]."""
    *batch, rows, columns = shape
    rng, count = np.random.default_rng(seed), min(rows, columns)

    def basis(size):
        parts = rng.normal(size=(2, *batch, size, size))
        return np.linalg.qr(parts[0] + 1j * parts[1] if dtype in COMPLEX else parts[0])[0][..., :count]

    left = basis(rows)
    right = basis(columns) if kind == "general" else left
    x = (left * np.linspace(0.5, 2.5, count)) @ right.conj().swapaxes(-1, -2)
    if kind == "lower":
        x = x + np.triu(rng.normal(size=shape), 1)
    if kind == "diagonalizable":
        skew = np.eye(rows) + rng.uniform(-0.2, 0.2, shape)
        x = skew @ x @ np.linalg.inv(skew)
    return T(x.astype(dtype))


def matrices(d, square=True, kind="general", dtypes=FACTORABLE):
    rows = d.size()
    shape = [*d.shape(max_rank=2, high=2), rows, rows if square else d.size()]
    return conditioned(shape, d.dtype(dtypes), d.int(0, 2**16), kind)


def one_argument(d, **kwargs):
    if d.rarely():
        bad = [d.tensor([2], "float32"), d.tensor([2, 2], "int32"), d.tensor([2, 2], "bfloat16")]
        return d.choice(bad + ([d.tensor([2, 3], "float32")] if kwargs.get("square", True) else []))
    return matrices(d, **kwargs)


def singular(d, x):
    """Zero a row, so that no rounding can hide the singularity."""
    if x.array.ndim >= 2 and x.array.size:
        x.array[..., d.int(0, x.shape[-2] - 1), :] = 0
    return x


def right_side(d, a, broadcast):
    batch = [*d.choice([[], [2]]), *d.broadcastable(a.shape[:-2])] if broadcast else list(a.shape[:-2])
    shape = [*batch, a.shape[-2], d.size()]
    if d.rarely():
        shape = d.choice([shape[-2:-1], [*batch, 5, 1], [3] * (len(batch) + 1) + shape[-2:]])
    return d.tensor(shape, a.dtype, -1, 1)


def square_sample(kind="general"):
    return lambda n: call(conditioned([n, n], kind=kind))


def system_sample(kind="general"):
    return lambda n: call(conditioned([n, n], kind=kind), floats(n, n))


@solver("linalg.inv", routes=True, sample=square_sample(), torch=torch.linalg.inv)
def inv(d):
    x = one_argument(d, dtypes=(*FACTORABLE, "float16"))
    return call(singular(d, x) if d.rarely() else x, d.bool())


@solver("linalg.solve", routes=True, sample=system_sample(), torch=torch.linalg.solve)
def solve(d):
    a = matrices(d, square=not d.rarely())
    return call(singular(d, a) if d.rarely() else a, right_side(d, a, False), d.bool())


def triangular(d):
    a = matrices(d, kind="hermitian")
    a.array[...] += np.triu(d.tensor(a.shape, a.dtype, -0.2, 0.2).array, 1)
    return a, right_side(d, a, True)


@solver(
    "linalg.triangular_solve",
    sample=system_sample("hermitian"),
    torch=functools.partial(torch.linalg.solve_triangular, upper=False),
)
def triangular_solve(d):
    return call(*triangular(d), d.bool(), d.bool())


@solver(
    "linalg.cholesky_solve", sample=system_sample("hermitian"), torch=lambda a, b: torch.cholesky_solve(b, a)
)
def cholesky_solve(d):
    return call(*triangular(d))


@solver(
    "linalg.lstsq",
    sample=lambda n: call(conditioned([2 * n, n]), floats(2 * n, 2)),
    torch=torch.linalg.lstsq,
    ulps=4 * SOLVE_ULPS,
)
def lstsq(d):
    a = matrices(d, square=False)
    fast = d.bool() or not a.shape[-2]
    penalty = 0.0 if a.dtype == "complex128" else d.choice([0.0, 0.5, 2])
    if not fast and d.int(0, 2) == 1:
        a = singular(d, a) if a.shape[-2] <= a.shape[-1] else a
    return call(a, right_side(d, a, fast), penalty, fast)


@solver(
    "linalg.pinv",
    sample=lambda n: call(conditioned([2 * n, n])),
    torch=torch.linalg.pinv,
    large=128,
    ulps=VECTOR_ULPS,
)
def pinv(d):
    return call(one_argument(d, square=False, dtypes=FACTORABLE[:3] if d.rarely() else FACTORABLE[:2]))


@solver("linalg.pinv:cut", gradient=False)
def pinv_of_low_rank(d):
    a = matrices(d, square=False, dtypes=FACTORABLE[:2])
    if d.rarely() and a.array.size:
        a.array.flat[0] = np.nan
    if d.bool() and a.shape[-2] <= a.shape[-1]:
        return call(singular(d, a))
    return call(a, d.choice([0.3, 0.9, T(np.full(a.shape[:-2], 0.55, a.dtype))]))


@solver(
    "linalg.det",
    routes=True,
    sample=lambda n: call(floats(n, n, 3, 3)),
    torch=torch.linalg.det,
    large=64,
    ulps=4 * SOLVE_ULPS,
)
def det(d):
    x = one_argument(d)
    return call(singular(d, x) if d.int(0, 3) == 1 else x)


@solver("linalg.logdet", routes=True, sample=square_sample("hermitian"), torch=torch.logdet)
@solver("linalg.slogdet", routes=True, sample=square_sample(), torch=torch.linalg.slogdet)
def slogdet(d):
    return call(one_argument(d, dtypes=FACTORABLE[:2]))


def run_slogdet(tf, x):
    sign, size = tf.linalg.slogdet(x)
    return sign, tf.math.real(size), tf.math.real(tf.linalg.logdet(x)), tf.stop_gradient(size)


@solver("linalg.slogdet:complex", run=run_slogdet)
def slogdet_of_complex(d):
    return call(matrices(d, dtypes=COMPLEX))


@solver("linalg.slogdet:singular", gradient=False)
def slogdet_of_singular(d):
    x = singular(d, matrices(d, dtypes=FACTORABLE[:2]))
    return call(T(x.array + np.nan) if d.rarely() else x)


@solver("linalg.cholesky", sample=square_sample("hermitian"), torch=torch.linalg.cholesky)
def cholesky(d):
    return call(one_argument(d, kind="lower"))


def lower_cholesky(tf, x):
    """TensorFlow leaves the upper triangle of a failed factor unset."""
    return tf.linalg.band_part(tf.linalg.cholesky(x), -1, 0)


@solver("linalg.cholesky:indefinite", run=lower_cholesky, gradient=False)
def cholesky_of_indefinite(d):
    x = conditioned([2, *[d.size(1)] * 2], d.dtype(FACTORABLE[:2]), d.int(0, 99), "lower")
    x.array[0, -1, -1] = -1
    return call(x)


def projectors(tf, left, right):
    """Return the outer product of each pair of columns, which no choice of sign or phase changes."""
    return left[..., :, None, :] * tf.math.conj(right)[..., None, :, :]


def run_qr(tf, x, full):
    q, r = tf.linalg.qr(x, full)
    count = min(x.shape[-2:])
    rows = tf.linalg.matrix_transpose(r[..., :count, :], conjugate=True)
    return projectors(tf, q[..., :count], rows), tf.matmul(q, q, adjoint_b=True), tf.shape(r)


def run_svd(tf, x, full, compute_uv):
    if not compute_uv:
        return tf.linalg.svd(x, full, False)
    s, u, v = tf.linalg.svd(x, full)
    count = s.shape[-1]
    rest = [tf.matmul(each[..., count:], each[..., count:], adjoint_b=True) for each in (u, v)]
    return s, projectors(tf, u[..., :count], v[..., :count]), rest


def run_eigh(tf, x):
    values, vectors = tf.linalg.eigh(x)
    return values, projectors(tf, vectors, vectors)


def by_real_part(tf, x, values, *others):
    if x.dtype.is_complex:
        return values, others
    order, batch = tf.argsort(tf.math.real(values)), len(values.shape) - 1
    return [tf.gather(each, order, axis=-1, batch_dims=batch) for each in (values, *others)]


def run_eig(tf, x):
    values, vectors = tf.linalg.eig(x)
    return by_real_part(tf, x, values, projectors(tf, vectors, vectors))


@factoring("linalg.qr:factors", run=run_qr)
def qr(d):
    return call(one_argument(d, square=False), d.bool())


@spectral("linalg.svd:factors", run=run_svd)
def svd(d):
    return call(one_argument(d, square=False), d.bool(), d.int(0, 2) > 0)


@spectral("linalg.svd:nan", gradient=False)
def svd_of_nan(d):
    x = conditioned([2, d.size(1), d.size(1)], d.dtype(FACTORABLE[:2]))
    x.array[0, 0, 0] = d.choice([np.nan, np.inf])
    return call(x, compute_uv=False)


def hermitian(d):
    x = one_argument(d, kind="lower")
    if d.rarely() and x.array.size and x.array.ndim > 1 and x.shape[-1] > 1 and x.dtype in FACTORABLE:
        x.array[..., -1, 0] = np.nan
    return call(x)


record("linalg.eigh:factors", run=run_eigh, ulps=VECTOR_ULPS, routes=True)(hermitian)
spectral("linalg.eigvalsh", sample=square_sample("hermitian"), torch=torch.linalg.eigvalsh)(hermitian)


@spectral("linalg.eigvals:sorted", run=lambda tf, x: by_real_part(tf, x, tf.linalg.eigvals(x)))
@spectral("linalg.eig:factors", run=run_eig)
def eig(d):
    return call(one_argument(d, kind="diagonalizable"))


# The factors as they come, whose signs and order may differ from TensorFlow's.
@factoring("linalg.qr", sample=square_sample(), torch=torch.linalg.qr, values=False)
@spectral("linalg.svd", sample=square_sample(), torch=lambda x: torch.linalg.svd(x, False), values=False)
@spectral("linalg.eigh", sample=square_sample("hermitian"), torch=torch.linalg.eigh, values=False)
@spectral("linalg.eig", sample=square_sample(), torch=torch.linalg.eig, values=False, large=64)
@spectral("linalg.eigvals", sample=square_sample(), torch=torch.linalg.eigvals, values=False, large=64)
def factors(d):
    return call(matrices(d))


Difference(
    "tf.linalg.inv([[np.nan, 2.0], [2.0, 4.0]])[0]",
    "InvalidArgumentError",
    "[nan, nan]",
    "NaN fills the result of `linalg.inv`, `solve` or `cholesky`. In TensorFlow that depends on its place.",
)
Difference(
    "tf.math.real(tf.linalg.lstsq(tf.ones([1, 1], tf.complex128), tf.ones([1, 1], tf.complex128), 3.0))",
    "NotImplementedError",
    "[[0.25]]",
    "`linalg.lstsq` regularises complex128 as it does the other dtypes.",
)
Difference(
    "x = tf.Variable([[1 + 0j]]); t = tf.GradientTape(); t.__enter__(); "
    "tf.math.imag(t.gradient(tf.math.imag(tf.linalg.logdet(x)), x, unconnected_gradients='zero'))",
    "[[1.0]]",
    "[[0.0]]",
    "The imaginary part of a log-determinant is always 0, so it has no gradient.",
)
Difference(
    "tf.linalg.lstsq(tf.zeros([0, 1]), tf.zeros([0, 1]), fast=False)",
    "unset memory",
    "[[0.0]]",
    "With no equations the shortest solution is zero.",
    run_theirs=False,
)
