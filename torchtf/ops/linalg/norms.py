"""Vector and matrix norms, and clipping by them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torchtf._core.arguments import either
from torchtf._core.convert import TensorLike, snapshot, to_tensor, to_tensor_list
from torchtf._core.devices import move, same_device
from torchtf._core.dtypes import COMPLEX, FLOATING, INEXACT, SIGNED, require_dtype
from torchtf._core.errors import ArgumentTypeError
from torchtf._core.export import export
from torchtf._core.shapes import IntsLike, broadcast_shape
from torchtf._core.tracing import same_shape
from torchtf.ops.linalg.decompositions import svd
from torchtf.ops.math.division import as_quotient
from torchtf.ops.math.extrema import clamped, maximum
from torchtf.ops.math.operands import narrowed, operand, widened
from torchtf.ops.math.reductions import reduce_max, reduce_sum, reduced_axes
from torchtf.ops.math.summaries import NORM, is_large, summary

_SIGNED_NUMBERS = INEXACT | SIGNED


def _euclidean(x: Tensor, axes: list[int], keepdims: bool) -> Tensor:
    """Return the real 2-norm over `axes`. Its gradient at zero is zero."""
    if not axes:
        return x.abs()
    if not is_large(x):
        return torch.linalg.vector_norm(x, 2, axes, keepdims)
    if x.dtype in COMPLEX:
        result = summary(torch.view_as_real(x.resolve_conj()), [*axes, x.dim()], keepdims, NORM)
        return result.squeeze(-1) if keepdims else result
    return narrowed(summary(widened(x), axes, keepdims, NORM), x)


def _vector_norm(op: str, x: Tensor, order: Any, axes: list[int], keepdims: bool) -> Tensor:
    if order == 1:
        return reduce_sum(x.abs(), axes, keepdims)
    if order == math.inf:
        return reduce_max(x.abs(), axes, keepdims)
    require_dtype(op, "tensor", x.dtype, INEXACT, ArgumentTypeError)
    if order not in ("euclidean", "fro", 2):
        return torch.linalg.vector_norm(x, order, axes, keepdims)
    result = _euclidean(x, axes, keepdims)
    return result.to(x.dtype) if x.dtype in COMPLEX else result


def _matrix_norm(op: str, x: Tensor, order: Any, axes: list[int], keepdims: bool) -> Tensor:
    if order in ("euclidean", "fro"):
        return _vector_norm(op, x, order, axes, keepdims)
    if order == 2:
        largest = reduce_max(svd(x.movedim(axes, (-2, -1)), compute_uv=False), -1)
        return largest[..., None, None].movedim((-2, -1), axes) if keepdims else largest
    return reduce_max(reduce_sum(x.abs(), axes[0 if order == 1 else 1], True), axes, keepdims)


def _norm(op: str, x: Tensor, order: Any, axis: Any, keepdims: bool) -> Tensor:
    if isinstance(axis, (list, tuple)):
        if len(axis) != 2:
            raise ValueError(f"{op}: axis must be None, an int or a pair of ints, not {axis}")
        if order not in ("euclidean", "fro", 1, 2, math.inf):
            raise ValueError(f"{op}: a matrix's ord must be 'euclidean', 'fro', 1, 2 or inf, not {order!r}")
        return _matrix_norm(op, x, order, reduced_axes(op, x, axis), keepdims)
    if order != "euclidean" and (isinstance(order, str) or not order > 0):
        raise ValueError(f"{op}: a vector's ord must be 'euclidean' or a positive number, not {order!r}")
    if isinstance(axis, (Tensor, np.ndarray)) and axis.ndim:
        raise ValueError(f"{op}: axis must be None, an int or a pair of ints, not an array {axis}")
    return _vector_norm(op, x, order, reduced_axes(op, x, axis), keepdims)


@export("norm")
def norm(
    tensor: TensorLike,
    ord: str | float = "euclidean",
    axis: int | Sequence[int] | None = None,
    keepdims: bool | None = None,
    name: str | None = None,
) -> Tensor:
    """Return the vector norm of everything or along one axis, or the matrix norm over a pair of axes.

    `torch.linalg.norm(x, 1)` is a matrix norm if `x` is a matrix; here that takes `axis=(0, 1)`. The
    Euclidean norm of complex numbers is complex, and its gradient at zero is zero.

    >>> tf.norm([[3.0, 4.0], [0.0, 0.0]], ord=1)
    tensor(7.)
    """
    return _norm("norm", operand("norm", tensor, _SIGNED_NUMBERS, "tensor"), ord, axis, bool(keepdims))


@export("compat.v1.norm")
def norm_v1(
    tensor: TensorLike,
    ord: str | float = "euclidean",
    axis: int | Sequence[int] | None = None,
    keepdims: bool | None = None,
    name: str | None = None,
    keep_dims: bool | None = None,
) -> Tensor:
    """`tf.norm` with TensorFlow 1's parameters.

    >>> tf.compat.v1.norm([3.0, 4.0], keep_dims=True)
    tensor([5.])
    """
    return norm(tensor, ord, axis, either("norm", keepdims=keepdims, keep_dims=keep_dims))


@export("linalg.normalize")
def normalize(
    tensor: TensorLike,
    ord: str | float = "euclidean",
    axis: int | Sequence[int] | None = None,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """Return `tensor / norm` and that norm, which keeps its reduced axes.

    `torch.nn.functional.normalize` works along axis 1 with an epsilon; here a zero vector gives NaN.

    >>> tf.linalg.normalize([3.0, 4.0])
    (tensor([0.6000, 0.8000]), tensor([5.]))
    """
    op = "linalg.normalize"
    x = operand(op, tensor, _SIGNED_NUMBERS, "tensor")
    size = _norm(op, x, ord, axis, True).to(x.dtype)
    return as_quotient(x) / as_quotient(size), size


def _limit(op: str, clip_norm: Any, like: Tensor) -> Tensor:
    if isinstance(clip_norm, Tensor):
        return move(op, "clip_norm", clip_norm, like.device).to(like.dtype)
    return to_tensor(op, "clip_norm", clip_norm, like.dtype, like.device)


def _shrink(size: Tensor, limit: Tensor) -> Tensor:
    """Return the factor that brings a norm of `size` within `limit`, which may be infinite."""
    unlimited = limit == math.inf
    limit = torch.where(unlimited, 1, limit)
    return torch.where(unlimited, 1, limit / maximum(size, limit))


@export("clip_by_norm")
def clip_by_norm(
    t: TensorLike, clip_norm: TensorLike, axes: IntsLike | None = None, name: str | None = None
) -> Tensor:
    """Scale `t` down, where needed, so that its 2-norm over `axes` is at most `clip_norm`.

    `torch.renorm` names the axis to keep, not those to sum, and adds an epsilon.

    >>> tf.clip_by_norm([[3.0, 4.0], [0.3, 0.4]], 1.0, axes=1)
    tensor([[0.6000, 0.8000],
            [0.3000, 0.4000]])
    """
    op = "clip_by_norm"
    x = operand(op, t, FLOATING, "t")
    if isinstance(clip_norm, (int, float)) and clip_norm > torch.finfo(x.dtype).max:
        return snapshot(x, x)
    size = _euclidean(widened(x), reduced_axes(op, x, axes), True)
    if isinstance(clip_norm, (int, float)) and clip_norm > 0:
        return narrowed(x * torch.div(clip_norm, clamped(size, clip_norm)), x)
    limit = clamped(_limit(op, clip_norm, size), 0)
    if not same_shape(tuple(broadcast_shape(op, t=x.shape, clip_norm=limit.shape)), x.shape):
        raise ValueError(f"{op}: clip_norm {tuple(limit.shape)} must broadcast to t's shape {tuple(x.shape)}")
    return narrowed(x * _shrink(size, limit), x)


def _present(op: str, t_list: Any) -> list[Tensor | None]:
    if not isinstance(t_list, Sequence) or isinstance(t_list, str):
        raise TypeError(f"{op}: t_list must be a sequence of tensors, not {type(t_list).__name__}")
    return [None if t is None else operand(op, t, FLOATING, "t_list") for t in t_list]


def _global_norm(op: str, tensors: list[Tensor | None]) -> Tensor:
    present = to_tensor_list(op, "t_list", [x for x in tensors if x is not None])
    if not present:
        return torch.zeros((), dtype=torch.float32)
    norms = [_euclidean(widened(x), list(range(x.dim())), False) for x in present]
    return narrowed(torch.linalg.vector_norm(torch.stack(norms)), present[0])


@export("linalg.global_norm")
def global_norm(t_list: Sequence[TensorLike | None], name: str | None = None) -> Tensor:
    """Return the 2-norm of all the elements of several tensors. Each None is skipped.

    >>> tf.linalg.global_norm([[3.0], None, 4.0])
    tensor(5.)
    """
    return _global_norm("linalg.global_norm", _present("linalg.global_norm", t_list))


@export("clip_by_global_norm")
def clip_by_global_norm(
    t_list: Sequence[TensorLike | None],
    clip_norm: TensorLike,
    use_norm: TensorLike | None = None,
    name: str | None = None,
) -> tuple[list[Tensor | None], Tensor]:
    """Return the tensors, scaled together to a global norm of at most `clip_norm`, and their former norm.

    Unlike `torch.nn.utils.clip_grad_norm_` it writes to nothing and adds no epsilon. Each None stays None.
    If the norm is not finite, every result is NaN.

    >>> tf.clip_by_global_norm([[3.0], None, [4.0]], 1.0)
    ([tensor([0.6000]), None, tensor([0.8000])], tensor(5.))
    """
    op = "clip_by_global_norm"
    tensors = _present(op, t_list)
    total = _global_norm(op, tensors) if use_norm is None else operand(op, use_norm, FLOATING, "use_norm")
    size = widened(total)
    limit = _limit(op, clip_norm, size)
    # A zero norm needs no clipping, and neither does a negative limit in TensorFlow.
    scale = torch.where((limit < 0) | (size == 0), 1, _shrink(size, limit)) + (size - size)

    def scaled(x: Tensor) -> Tensor:
        if x.dtype is scale.dtype and x.is_cpu and scale.is_cpu:
            return x * scale
        return torch.mul(*same_device(op, t_list=x, use_norm=scale)).to(x.dtype)

    return [None if x is None else scaled(x) for x in tensors], snapshot(use_norm, total)
