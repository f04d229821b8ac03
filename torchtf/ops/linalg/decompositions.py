"""Factoring batches of matrices."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from torchtf._core.convert import TensorLike
from torchtf._core.export import export
from torchtf._core.tracing import known, readable
from torchtf._native import accelerate
from torchtf.ops.linalg.blas import has_triangle_kernel
from torchtf.ops.linalg.matrices import FACTORABLE, has_small_sides, matrices, on_finite, surely_finite
from torchtf.ops.linalg.spectra import from_lower, hermitian_decomposition, singular_decomposition
from torchtf.ops.math.operands import differentiated, narrowed, require, widened


class Qr(NamedTuple):
    """The result of `tf.linalg.qr`."""

    q: Tensor
    r: Tensor


def _lower_factor(x: Tensor) -> Tensor:
    if x.is_complex() and differentiated(x):
        # torch's gradient is not quite Hermitian.
        change = x - x.detach()
        x = x.detach() + (change + change.mH) / 2
    factor, info = torch.linalg.cholesky_ex(x)
    if readable(info) and not info.any():
        return factor
    return (factor * torch.where(info != 0, math.nan, 1.0)[..., None, None].to(factor.dtype)).tril()


_cholesky = accelerate("cholesky(Tensor a) -> Tensor", _lower_factor, has_triangle_kernel)


@export("linalg.cholesky")
def cholesky(input: TensorLike, name: str | None = None) -> Tensor:
    """Return the lower Cholesky factor of each matrix `[..., n, n]`, read from its lower triangle.

    Where `torch.linalg.cholesky` raises, for a matrix that is not positive definite, this gives NaN.

    >>> tf.linalg.cholesky([[[4.0]], [[-1.0]]]).flatten()
    tensor([2., nan])
    """
    return _cholesky(matrices("linalg.cholesky", "input", input, True))


@export("linalg.qr")
def qr(input: TensorLike, full_matrices: bool = False, name: str | None = None) -> Qr:
    """Factor `[..., m, n]` into an orthonormal `q` `[..., m, k]` and an upper triangular `r` `[..., k, n]`.

    k is `min(m, n)`, or m with `full_matrices`.

    >>> tf.linalg.qr([[3.0], [4.0]]).r
    tensor([[-5.]])
    """
    x = matrices("linalg.qr", "input", input, allowed=FACTORABLE | {torch.float16})
    q, r = torch.linalg.qr(widened(x), "complete" if full_matrices else "reduced")
    return Qr(narrowed(q, x), narrowed(r, x))


_svdvals = accelerate(
    "small_svdvals(Tensor a) -> Tensor",
    lambda x: on_finite(lambda finite: (torch.linalg.svdvals(finite),), x)[0],
    has_small_sides,
)


@export("linalg.svd")
def svd(
    tensor: TensorLike, full_matrices: bool = False, compute_uv: bool = True, name: str | None = None
) -> Tensor | tuple[Tensor, Tensor, Tensor]:
    """Factor `[..., m, n]` into `(s, u, v)`, so that `tensor = u @ diag(s) @ v.mH`, or return `s` alone.

    `s` is `[..., k]` in falling order, `u` `[..., m, k]` and `v` `[..., n, k]`, for `k = min(m, n)`.
    `torch.linalg.svd` returns `(u, s, v.mH)`, with full matrices by default, and raises on NaN.

    >>> s, u, v = tf.linalg.svd([[3.0, 0.0, 0.0], [0.0, 4.0, 0.0]])
    >>> s, v.shape
    (tensor([4., 3.]), torch.Size([3, 2]))
    """
    x = matrices("linalg.svd", "tensor", tensor)
    if compute_uv:
        return singular_decomposition(x, bool(full_matrices))
    return _svdvals(x)


def _finite(op: str, x: Tensor) -> Tensor:
    if not surely_finite(x):
        require(x.isfinite(), f"{op}: tensor must be finite, but holds NaN or an infinity")
    return x


def _hermitian(op: str, x: Tensor) -> Tensor:
    return x if surely_finite(x) else _finite(op, x.tril())


def _hermitian_pairs(x: Tensor) -> tuple[Tensor, Tensor]:
    values, vectors = hermitian_decomposition(_hermitian("linalg.eigh", x))
    return values.to(vectors.dtype), vectors


def _hermitian_values(x: Tensor) -> Tensor:
    x = _hermitian("linalg.eigvalsh", x)
    return torch.linalg.eigvalsh(from_lower(x) if differentiated(x) else x).to(x.dtype)


def _moderated(op: str, x: Tensor) -> tuple[Tensor, Tensor | int]:
    """Return matrices that LAPACK need not rescale, and the power of two to multiply their eigenvalues by.

    The LAPACK in torch's aarch64 builds does not undo its own scaling.
    """
    if known(x.numel() == 0):
        return x, 1
    limits, size = torch.finfo(x.dtype), _finite(op, x).detach().abs().flatten(-2).amax(-1, keepdim=True)
    reach = int(math.log2(limits.eps / math.sqrt(limits.tiny))) - 2
    exponent = size.clamp_max(limits.max).frexp().exponent
    scale = (exponent - exponent.clamp(-reach, reach)).to(size.dtype).exp2()
    return x * scale.reciprocal().unsqueeze(-1), scale


def _general_pairs(x: Tensor) -> tuple[Tensor, Tensor]:
    x, scale = _moderated("linalg.eig", x)
    values, vectors = torch.linalg.eig(x)
    values = values * scale
    if not x.is_complex():
        return values, vectors
    order = values.abs().argsort(stable=True)
    return values.gather(-1, order), vectors.gather(-1, order.unsqueeze(-2).expand(vectors.shape))


def _general_values(x: Tensor) -> Tensor:
    x, scale = _moderated("linalg.eigvals", x)
    values = torch.linalg.eigvals(x) * scale
    return values.gather(-1, values.abs().argsort(stable=True)) if x.is_complex() else values


_eigh = accelerate("small_eigh(Tensor a) -> (Tensor, Tensor)", _hermitian_pairs, has_small_sides)
_eigvalsh = accelerate("small_eigvalsh(Tensor a) -> Tensor", _hermitian_values, has_small_sides)
_eig = accelerate("small_eig(Tensor a) -> (Tensor, Tensor)", _general_pairs, has_small_sides)
_eigvals = accelerate("small_eigvals(Tensor a) -> Tensor", _general_values, has_small_sides)


@export("linalg.eigh")
def eigh(tensor: TensorLike, name: str | None = None) -> tuple[Tensor, Tensor]:
    """Return the rising eigenvalues `[..., n]` and the eigenvectors, as columns, of Hermitian matrices.

    Only the lower triangle is read. Unlike in `torch.linalg.eigh`, only that triangle gets a gradient, and
    the eigenvalues of a complex matrix are complex.

    >>> tf.linalg.eigh([[2.0, 0.0], [1.0, 2.0]])[0]
    tensor([1., 3.])
    """
    return _eigh(matrices("linalg.eigh", "tensor", tensor, True))


@export("linalg.eigvalsh")
def eigvalsh(tensor: TensorLike, name: str | None = None) -> Tensor:
    """Return the eigenvalues that `tf.linalg.eigh` gives.

    >>> tf.linalg.eigvalsh([[2.0, 0.0], [1.0, 2.0]])
    tensor([1., 3.])
    """
    return _eigvalsh(matrices("linalg.eigvalsh", "tensor", tensor, True))


@export("linalg.eig")
def eig(tensor: TensorLike, name: str | None = None) -> tuple[Tensor, Tensor]:
    """Return the complex eigenvalues `[..., n]` and unit eigenvectors, as columns, of square matrices.

    Those of a complex matrix come in rising order of modulus, those of a real one in no fixed order.

    >>> tf.linalg.eig(tf.constant([[0.0, 1.0], [-1.0, 0.0]]))[0]
    tensor([0.+1.j, 0.-1.j])
    """
    return _eig(matrices("linalg.eig", "tensor", tensor, True))


@export("linalg.eigvals")
def eigvals(tensor: TensorLike, name: str | None = None) -> Tensor:
    """Return the eigenvalues that `tf.linalg.eig` gives.

    >>> tf.linalg.eigvals(tf.constant([[2.0]]))
    tensor([2.+0.j])
    """
    return _eigvals(matrices("linalg.eigvals", "tensor", tensor, True))
