"""Matrix and tensor products."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torchtf._core.convert import TensorLike, to_tensor
from torchtf._core.dtypes import (
    INTEGER,
    NUMERIC,
    REAL,
    SIGNED_TWIN,
    DTypeLike,
    as_dtype_of,
    as_signed,
    dtype_name,
    to_dtype,
)
from torchtf._core.errors import FailedPreconditionError, InvalidArgumentError
from torchtf._core.export import export
from torchtf._core.shapes import broadcast_shape, to_axes, to_ints
from torchtf._core.tracing import known, same_shape
from torchtf.ops.linalg.blas import multiplied
from torchtf.ops.linalg.matrices import matrices, require_matrices
from torchtf.ops.math.operands import Kernel, pair
from torchtf.ops.math.reductions import reduce_sum

_ARGS = ("a", "b")
_MULTIPLIABLE = NUMERIC - {torch.int8}
_BYTES = (torch.int8, torch.uint8)
_MIXED_FLOATS = {(torch.bfloat16, torch.float32), (torch.float32, torch.bfloat16)}
# float64 holds a sum of this many products of 16-bit numbers exactly.
_EXACT_TERMS = 2**21


def integer_product(a: Tensor, b: Tensor, terms: int, contract: Kernel = torch.matmul) -> Tensor:
    """Return the wrapping `contract(a, b)`, of `terms` products a sum, from float64 products of digits.

    CUDA has no integer matmul.
    """
    width = 16 if known(terms <= _EXACT_TERMS) else 8
    shifts = range(0, 8 * a.dtype.itemsize, width)
    left, right = ([((x.long() >> shift) & 2**width - 1).double() for shift in shifts] for x in (a, b))
    total: Any = 0
    for i, digit in enumerate(left):
        for j in range(len(right) - i):
            total = total + (contract(digit, right[j]).long() << width * (i + j))
    return total.to(a.dtype)


def _product(op: str, a: Tensor, b: Tensor) -> Tensor:
    if a.dtype in SIGNED_TWIN:
        return as_dtype_of(_product(op, as_signed(a), as_signed(b)), a)
    if known(a.shape[-1] != b.shape[-2]):
        raise InvalidArgumentError(
            f"{op}: the inner sizes of a and b must agree, but the matrices to multiply have shapes "
            f"{tuple(a.shape)} and {tuple(b.shape)}"
        )
    try:
        if a.dtype in INTEGER and not a.is_cpu:
            return integer_product(a, b, a.shape[-1])
        return multiplied(a, b)
    except RuntimeError:
        broadcast_shape(op, **{"a's batch": a.shape[:-2], "b's batch": b.shape[:-2]})
        raise


def _oriented(op: str, arg: str, x: Tensor, transpose: bool, adjoint: bool) -> Tensor:
    if transpose and adjoint:
        raise ValueError(f"{op}: only one of transpose_{arg} and adjoint_{arg} may be true")
    require_matrices(op, arg, x, error=ValueError)
    return x.mT if transpose else x.mH if adjoint else x


def _factors(op: str, a: Any, b: Any, output_type: DTypeLike | None) -> tuple[Tensor, Tensor]:
    if output_type is not None:
        dtype, a = to_dtype(op, "output_type", output_type), to_tensor(op, "a", a)
        if dtype is torch.int32 and a.dtype in _BYTES and getattr(b, "dtype", None) in _BYTES:
            a, b = a.int(), b.int()
        elif dtype is not a.dtype:
            raise InvalidArgumentError(
                f"{op}: output_type must be the dtype of a, {dtype_name(a.dtype)}, or int32 for 8-bit "
                f"operands, not {dtype_name(dtype)}"
            )
    elif isinstance(a, Tensor) and isinstance(b, Tensor) and (a.dtype, b.dtype) in _MIXED_FLOATS:
        a, b = a.float(), b.float()
    return pair(op, a, b, _MULTIPLIABLE, _ARGS)


@export("matmul")
def matmul(
    a: TensorLike,
    b: TensorLike,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    output_type: DTypeLike | None = None,
    grad_a: bool = False,
    grad_b: bool = False,
    name: str | None = None,
) -> Tensor:
    """Multiply `[..., m, k]` by `[..., k, n]` into `[..., m, n]`. The batch axes broadcast.

    Unlike `torch.matmul` it refuses vectors (see `tf.linalg.matvec`), and takes integers on every device.
    The sparsity and `grad_` arguments are hints that change no result.

    >>> tf.matmul([[1, 2]], [[3, 4]], transpose_b=True)
    tensor([[11]], dtype=torch.int32)
    """
    op = "matmul"
    x, y = _factors(op, a, b, output_type)
    return _product(
        op, _oriented(op, "a", x, transpose_a, adjoint_a), _oriented(op, "b", y, transpose_b, adjoint_b)
    )


@export("linalg.matvec")
def matvec(
    a: TensorLike,
    b: TensorLike,
    transpose_a: bool = False,
    adjoint_a: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    name: str | None = None,
) -> Tensor:
    """Multiply matrices `[..., m, k]` by vectors `[..., k]` into `[..., m]`.

    The batch axes broadcast. `torch.matmul` would read a batch of vectors as one matrix.

    >>> tf.linalg.matvec([[1, 2], [3, 4]], [[1, 0], [0, 1]])
    tensor([[1, 3],
            [2, 4]], dtype=torch.int32)
    """
    op = "linalg.matvec"
    x, y = _factors(op, a, b, None)
    x = _oriented(op, "a", x, transpose_a, adjoint_a)
    if not y.dim():
        raise ValueError(f"{op}: b must have shape [..., k], but is a scalar")
    if x.dim() == 2 and y.dim() > 1:
        return _product(op, y, x.mT)
    return _product(op, x, y.unsqueeze(-1)).squeeze(-1)


def _contracted_axes(op: str, axes: Any, a: Tensor, b: Tensor) -> tuple[list[int], list[int]]:
    if isinstance(axes, (int, np.integer, torch.SymInt)):
        if not 0 <= axes <= min(a.dim(), b.dim()):
            raise ValueError(f"{op}: axes = {axes} is outside [0, {min(a.dim(), b.dim())}]")
        return list(range(a.dim() - axes, a.dim())), list(range(axes))
    pairs = axes if isinstance(axes, (list, tuple)) else to_tensor(op, "axes", axes, device="cpu").tolist()
    lists = [to_ints(op, "axes", each) for each in pairs] if isinstance(pairs, (list, tuple)) else []
    if len(lists) != 2 or len(lists[0]) != len(lists[1]):
        raise InvalidArgumentError(f"{op}: axes must be an int or two lists of one length, not {pairs}")
    return to_axes(op, "axes[0]", lists[0], a.dim()), to_axes(op, "axes[1]", lists[1], b.dim())


@export("tensordot")
def tensordot(
    a: TensorLike, b: TensorLike, axes: int | Sequence[Any] | Tensor | np.ndarray, name: str | None = None
) -> Tensor:
    """Sum products over the last `axes` axes of `a` and the first of `b`, or over two lists of axes.

    The result has the remaining axes of `a`, then those of `b`. `torch.tensordot` would also broadcast a
    summed axis of size 1.

    >>> tf.tensordot([[1, 2], [3, 4]], [1, 1], [0, 0])
    tensor([4, 6], dtype=torch.int32)
    """
    op = "tensordot"
    x, y = pair(op, a, b, _MULTIPLIABLE, _ARGS)
    x_axes, y_axes = _contracted_axes(op, axes, x, y)
    kept, summed = x.dim() - len(x_axes), len(y_axes)
    if summed:
        x, y = x.movedim(x_axes, list(range(kept, x.dim()))), y.movedim(y_axes, list(range(summed)))
    rows, columns = x.shape[:kept], y.shape[summed:]
    x = x.reshape(math.prod(rows), math.prod(x.shape[kept:]))
    y = y.reshape(math.prod(y.shape[:summed]), math.prod(columns))
    return _product(op, x, y).view(rows + columns)


@export("linalg.cross")
def cross(a: TensorLike, b: TensorLike, name: str | None = None) -> Tensor:
    """Return the cross products of two tensors of one shape `[..., 3]`.

    `torch.cross` takes the first axis of size 3; this always takes the last.

    >>> tf.linalg.cross([1, 0, 0], [0, 1, 0])
    tensor([0, 0, 1], dtype=torch.int32)
    """
    op = "linalg.cross"
    x, y = pair(op, a, b, REAL, _ARGS)
    if not same_shape(x.shape, y.shape) or not x.dim():
        raise InvalidArgumentError(
            f"{op}: a and b must have one shape [..., 3], not {tuple(x.shape)} and {tuple(y.shape)}"
        )
    if known(x.shape[-1] != 3):
        raise FailedPreconditionError(f"{op}: a and b must have shape [..., 3], not {tuple(x.shape)}")
    return as_dtype_of(torch.linalg.cross(as_signed(x), as_signed(y)), x)


@export("linalg.trace")
def trace(x: TensorLike, name: str | None = None) -> Tensor:
    """Sum the diagonal of each matrix: `[..., m, n]` gives `[...]`.

    `torch.trace` takes no batch, and widens integers.

    >>> tf.linalg.trace([[[1, 2], [3, 4]]])
    tensor([5], dtype=torch.int32)
    """
    return reduce_sum(matrices("linalg.trace", "x", x, allowed=NUMERIC).diagonal(0, -2, -1), -1)
