"""Inverses and linear systems."""

from typing import Any

import torch
from torch import Tensor

from torchtf._core.convert import TensorLike, to_tensor
from torchtf._core.devices import move
from torchtf._core.errors import InvalidArgumentError
from torchtf._core.export import export
from torchtf._core.shapes import broadcast_shape
from torchtf._core.tracing import known, same_shape
from torchtf._native import accelerate
from torchtf.ops.linalg.blas import multiplied, substituted
from torchtf.ops.linalg.decompositions import cholesky
from torchtf.ops.linalg.matrices import FACTORABLE, is_small, matrices, on_finite, require_matrices
from torchtf.ops.math.operands import WIDE_FLOATS, narrowed, pair, require, widened

_INVERTIBLE = FACTORABLE | {torch.float16}


def _system(op: str, matrix: Any, rhs: Any, square: bool, broadcast: bool) -> tuple[Tensor, Tensor]:
    a, b = pair(op, matrix, rhs, FACTORABLE, ("matrix", "rhs"))
    require_matrices(op, "matrix", a, square)
    require_matrices(op, "rhs", b)
    if not same_shape(a.shape[:-1], b.shape[:-1]):
        if not broadcast or known(a.shape[-2] != b.shape[-2]):
            raise InvalidArgumentError(
                f"{op}: matrix and rhs must agree in their {'rows' if broadcast else 'batch and rows'}, but "
                f"have shapes {tuple(a.shape)} and {tuple(b.shape)}"
            )
        broadcast_shape(op, **{"matrix's batch": a.shape[:-2], "rhs's batch": b.shape[:-2]})
    return a, b


def _solution(a: Tensor, b: Tensor | None) -> Tensor:
    """Solve `a @ x = b`, or with no `b` invert `a`."""
    if b is None:
        x, info = torch.linalg.inv_ex(a)
        require(info == 0, "linalg.inv: input must be invertible, but is singular")
        return x
    x, info = torch.linalg.solve_ex(a, b)
    if not known(b.shape[-1] == 0):
        require(info == 0, "linalg.solve: matrix must be invertible, but is singular")
    return x


_solve = accelerate("small_solve(Tensor a, Tensor? b) -> Tensor", _solution, is_small)


@export("linalg.inv")
def inv(input: TensorLike, adjoint: bool = False, name: str | None = None) -> Tensor:
    """Invert each matrix `[..., n, n]`, or its conjugate transpose.

    A singular matrix raises on the CPU. Other devices are not waited for, and give infinities or NaN.

    >>> tf.linalg.inv([[2.0, 0.0], [0.0, 4.0]]).diagonal()
    tensor([0.5000, 0.2500])
    """
    x = matrices("linalg.inv", "input", input, True, _INVERTIBLE)
    return narrowed(_solve(widened(x.mH if adjoint else x), None), x)


@export("linalg.solve")
def solve(matrix: TensorLike, rhs: TensorLike, adjoint: bool = False, name: str | None = None) -> Tensor:
    """Solve `matrix @ x = rhs` for `[..., n, n]` and `[..., n, k]`, which share their batch axes.

    Unlike in `torch.linalg.solve`, `rhs` is never a vector. Singular matrices are as in `tf.linalg.inv`.

    >>> tf.linalg.solve([[2.0, 0.0], [0.0, 4.0]], [[2.0], [2.0]]).flatten()
    tensor([1.0000, 0.5000])
    """
    a, b = _system("linalg.solve", matrix, rhs, True, False)
    return _solve(a.mH if adjoint else a, b)


@export("linalg.triangular_solve")
def triangular_solve(
    matrix: TensorLike, rhs: TensorLike, lower: bool = True, adjoint: bool = False, name: str | None = None
) -> Tensor:
    """Solve `matrix @ x = rhs` from one triangle of `[..., n, n]`, for `[..., n, k]`. Batches broadcast.

    `torch.triangular_solve` takes its operands the other way round, and the upper triangle by default.

    >>> tf.linalg.triangular_solve([[1.0, 9.0], [1.0, 1.0]], [[1.0], [3.0]]).flatten()
    tensor([1., 2.])
    """
    a, b = _system("linalg.triangular_solve", matrix, rhs, True, True)
    return substituted(a.mH if adjoint else a, b, bool(lower) != bool(adjoint))


def _cholesky_solve(factor: Tensor, b: Tensor) -> Tensor:
    return substituted(factor.mH, substituted(factor, b, True), False)


@export("linalg.cholesky_solve")
def cholesky_solve(chol: TensorLike, rhs: TensorLike, name: str | None = None) -> Tensor:
    """Solve `a @ x = rhs`, given the lower Cholesky factor `[..., n, n]` of `a`, for `[..., n, k]`.

    `torch.cholesky_solve` takes its operands the other way round.

    >>> tf.linalg.cholesky_solve([[2.0]], [[8.0]])
    tensor([[2.]])
    """
    return _cholesky_solve(*_system("linalg.cholesky_solve", chol, rhs, True, True))


def _pseudo_inverse(a: Tensor, cutoff: Any) -> Tensor:
    return on_finite(lambda x: (torch.linalg.pinv(x, rtol=cutoff),), a)[0]


@export("linalg.pinv")
def pinv(
    a: TensorLike, rcond: TensorLike | None = None, validate_args: bool = False, name: str | None = None
) -> Tensor:
    """Return the pseudo-inverse `[..., n, m]` of each real matrix `[..., m, n]`.

    Singular values up to `rcond` times the largest count as zero. `rcond` defaults to
    `10 * max(m, n) * eps`, ten times that of `torch.linalg.pinv`.

    >>> tf.linalg.pinv([[2.0, 0.0]]).flatten()
    tensor([0.5000, 0.0000])
    """
    op = "linalg.pinv"
    x = matrices(op, "a", a, allowed=WIDE_FLOATS)
    if rcond is None:
        rcond = 10 * max(x.shape[-2], x.shape[-1]) * torch.finfo(x.dtype).eps
    cutoff = move(op, "rcond", to_tensor(op, "rcond", rcond, x.dtype, x.device).detach(), x.device)
    broadcast_shape(op, **{"a's batch": x.shape[:-2], "rcond": cutoff.shape})
    return _pseudo_inverse(x, cutoff)


def _least_squares(a: Tensor, b: Tensor, penalty: Tensor | None, fast: bool) -> Tensor:
    rows, columns = a.shape[-2:]
    if not fast:
        return _pseudo_inverse(a, max(rows, columns) * torch.finfo(a.dtype).eps) @ b
    gram = multiplied(a.mH, a) if rows >= columns else multiplied(a, a.mH)
    if penalty is not None:
        gram = gram + penalty * torch.eye(gram.shape[-1], dtype=a.dtype, device=a.device)
    factor = cholesky(gram)
    if rows >= columns:
        return _cholesky_solve(factor, multiplied(a.mH, b))
    return multiplied(a.mH, _cholesky_solve(factor, b))


@export("linalg.lstsq")
def lstsq(
    matrix: TensorLike,
    rhs: TensorLike,
    l2_regularizer: TensorLike = 0.0,
    fast: bool = True,
    name: str | None = None,
) -> Tensor:
    """Return the x `[..., n, k]` that minimises `|matrix @ x - rhs|^2 + l2_regularizer * |x|^2`.

    `matrix` is `[..., m, n]` and `rhs` `[..., m, k]`. `fast` solves the normal equations, which needs full
    rank or a regulariser, else it gives NaN. `fast=False` takes any rank and gives the shortest solution; as
    in TensorFlow it does not regularise. `torch.linalg.lstsq` returns a tuple and has no regulariser.

    >>> tf.linalg.lstsq([[1.0], [1.0]], [[2.0], [6.0]], l2_regularizer=2.0)
    tensor([[2.]])
    """
    op = "linalg.lstsq"
    a, b = _system(op, matrix, rhs, False, fast)
    penalty = None
    if isinstance(l2_regularizer, Tensor):
        penalty = move(op, "l2_regularizer", l2_regularizer, a.device).to(a.dtype)
    elif l2_regularizer != 0:
        penalty = to_tensor(op, "l2_regularizer", l2_regularizer, a.dtype, a.device)
    if penalty is not None and not fast:
        require(penalty.real >= 0, f"{op}: l2_regularizer must not be negative")
    if a.is_meta or not torch.is_autocast_enabled(a.device.type):
        return _least_squares(a, b, penalty, fast)
    # The normal equations square the condition number, which half precision cannot bear.
    with torch.autocast(a.device.type, enabled=False):
        return _least_squares(a, b, penalty, fast)
