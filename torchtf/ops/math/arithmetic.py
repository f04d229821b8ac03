"""Sums, differences and products. Operands broadcast and share one dtype, which the result keeps."""

from collections.abc import Iterable

import torch
from torch import Tensor

from torchtf._core.convert import TensorLike, snapshot, to_tensor
from torchtf._core.dtypes import COMPLEX, FLOATING, INDEX, INEXACT, NUMERIC
from torchtf._core.export import export
from torchtf.merge import mergeadd
from torchtf.ops.math import unsigned
from torchtf.ops.math.elementwise import fused
from torchtf.ops.math.operands import apply, differentiated, operand, pair

_add = unsigned.wrapping(torch.add)
_multiply = unsigned.wrapping(torch.mul)
_subtract = unsigned.wrapping(torch.sub)
_square = fused("square", torch.square, FLOATING)


def float_square(x: Tensor) -> Tensor:
    """Return `x * x` for floats. Only the gradient gains from the kernel."""
    return _square(x) if x.requires_grad else torch.square(x)


@export("math.add")
def add(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return `x + y`, with broadcasting.

    Unlike `torch.add`, dtypes never promote: a number or list takes the dtype of the tensor beside it.

    >>> tf.math.add([1, 2], 10)
    tensor([11, 12], dtype=torch.int32)
    """
    return apply("add", _add, x, y, NUMERIC)


@export("math.subtract")
def subtract(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return `x - y`, with broadcasting and no dtype promotion.

    >>> tf.math.subtract([1, 2], 10)
    tensor([-9, -8], dtype=torch.int32)
    """
    return apply("subtract", _subtract, x, y, NUMERIC)


@export("math.multiply")
def multiply(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return `x * y`, with broadcasting and no dtype promotion.

    >>> tf.math.multiply([1, 2], 10)
    tensor([10, 20], dtype=torch.int32)
    """
    return apply("multiply", _multiply, x, y, NUMERIC)


@export("math.scalar_mul", "compat.v1.scalar_mul")
def scalar_mul(scalar: TensorLike, x: TensorLike, name: str | None = None) -> Tensor:
    """Return `scalar * x` for a `scalar` of rank 0, in the dtype of `x`.

    >>> tf.scalar_mul(2, torch.tensor([1.0, 2.0]))
    tensor([2., 4.])
    """
    op = "scalar_mul"
    x, scalar = pair(op, operand(op, x, NUMERIC), scalar, NUMERIC, ("x", "scalar"))
    if scalar.dim():
        raise ValueError(f"{op}: scalar must have rank 0, not shape {tuple(scalar.shape)}")
    return _multiply(x, scalar)


def _squared_formula(x: Tensor, y: Tensor) -> Tensor:
    difference = x - y
    if x.dtype in COMPLEX:
        return difference * difference.conj()
    return float_square(difference) if differentiated(difference) else difference.mul_(difference)


_SQUARABLE = INDEX | INEXACT
# The formula's gradient needs only the difference, so the operands may change before the backward pass.
_squared_difference = fused("squared_difference", _squared_formula, FLOATING, 0, gradient=False)


@export("math.squared_difference")
def squared_difference(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return `(x - y) ** 2`, with broadcasting. A complex difference is multiplied by its conjugate.

    >>> tf.math.squared_difference([1, 2], 4)
    tensor([9, 4], dtype=torch.int32)
    """
    return apply("squared_difference", _squared_difference, x, y, _SQUARABLE)


@export("math.add_n")
def add_n(inputs: Iterable[TensorLike], name: str | None = None) -> Tensor:
    """Return the sum of one or more tensors of one shape and dtype. Nothing broadcasts.

    >>> tf.add_n([[1, 2], [10, 20], [100, 200]])
    tensor([111, 222], dtype=torch.int32)
    """
    op = "add_n"
    terms = list(inputs) if hasattr(inputs, "__iter__") else []
    if not terms:
        raise ValueError(f"{op}: inputs must be a list of at least one tensor, not {inputs!r}")
    if len(terms) == 1:
        only = to_tensor(op, "inputs[0]", terms[0])
        return snapshot(only, only)
    try:
        return mergeadd(terms)
    except (TypeError, ValueError) as error:
        raise type(error)(str(error).replace("mergeadd", op)) from None
