"""Comparisons and boolean logic. Operands broadcast and share one dtype; results are bool."""

import torch
from torch import Tensor

from torchtf._core.convert import TensorLike
from torchtf._core.dtypes import ALL, FLOATING, INDEX, REAL, SIGNED_TWIN
from torchtf._core.export import export
from torchtf.ops.math import unsigned
from torchtf.ops.math.elementwise import fused
from torchtf.ops.math.operands import BOOL, Kernel, apply, operand


def _ordering(compare: Kernel) -> Kernel:
    def kernel(x: Tensor, y: Tensor) -> Tensor:
        if x.dtype in SIGNED_TWIN:
            return compare(unsigned.to_ordered(x), unsigned.to_ordered(y))
        return compare(x, y)

    return kernel


_FUSED = FLOATING | INDEX
_equal, _not_equal = fused("equal", torch.eq, _FUSED), fused("not_equal", torch.ne, _FUSED)
_less = fused("less", _ordering(torch.lt), _FUSED)
_less_equal = fused("less_equal", _ordering(torch.le), _FUSED)
_greater = fused("greater", _ordering(torch.gt), _FUSED)
_greater_equal = fused("greater_equal", _ordering(torch.ge), _FUSED)
RELATIONS = {
    "==": _equal,
    "!=": _not_equal,
    "<": _less,
    "<=": _less_equal,
    ">": _greater,
    ">=": _greater_equal,
}


@export("math.equal")
def equal(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return `x == y` for each element, with broadcasting. `torch.equal` returns one bool for the whole.

    >>> tf.math.equal([1, 2], 2)
    tensor([False,  True])
    """
    return apply("equal", _equal, x, y, ALL)


@export("math.not_equal")
def not_equal(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return `x != y` for each element, with broadcasting.

    >>> tf.math.not_equal([1, 2], 2)
    tensor([ True, False])
    """
    return apply("not_equal", _not_equal, x, y, ALL)


@export("math.less")
def less(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return `x < y`, with broadcasting.

    >>> tf.math.less([1, 2, 3], 2)
    tensor([ True, False, False])
    """
    return apply("less", _less, x, y, REAL)


@export("math.less_equal")
def less_equal(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return `x <= y`, with broadcasting.

    >>> tf.math.less_equal([1, 2, 3], 2)
    tensor([ True,  True, False])
    """
    return apply("less_equal", _less_equal, x, y, REAL)


@export("math.greater")
def greater(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return `x > y`, with broadcasting.

    >>> tf.math.greater([1, 2, 3], 2)
    tensor([False, False,  True])
    """
    return apply("greater", _greater, x, y, REAL)


@export("math.greater_equal")
def greater_equal(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return `x >= y`, with broadcasting.

    >>> tf.math.greater_equal([1, 2, 3], 2)
    tensor([False,  True,  True])
    """
    return apply("greater_equal", _greater_equal, x, y, REAL)


@export("math.logical_and")
def logical_and(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return where both `x` and `y` hold, with broadcasting. Unlike torch's, it takes only bools.

    >>> tf.math.logical_and([True, False], True)
    tensor([ True, False])
    """
    return apply("logical_and", torch.bitwise_and, x, y, BOOL)


@export("math.logical_or")
def logical_or(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return where `x` or `y` holds, with broadcasting. Unlike torch's, it takes only bools.

    >>> tf.math.logical_or([True, False], False)
    tensor([ True, False])
    """
    return apply("logical_or", torch.bitwise_or, x, y, BOOL)


@export("math.logical_xor")
def logical_xor(x: TensorLike, y: TensorLike, name: str | None = "LogicalXor") -> Tensor:
    """Return where just one of `x` and `y` holds, with broadcasting. Unlike torch's, it takes only bools.

    >>> tf.math.logical_xor([True, False], True)
    tensor([False,  True])
    """
    return apply("logical_xor", torch.bitwise_xor, x, y, BOOL)


@export("math.logical_not")
def logical_not(x: TensorLike, name: str | None = None) -> Tensor:
    """Return where `x` does not hold. Unlike torch's, it takes only bools.

    >>> tf.math.logical_not([True, False])
    tensor([False,  True])
    """
    return torch.logical_not(operand("logical_not", x, BOOL))
