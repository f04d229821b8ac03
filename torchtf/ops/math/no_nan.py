"""Products and quotients in which a zero wins over infinity and NaN."""

from torch import Tensor

from torchtf._core.convert import TensorLike
from torchtf._core.dtypes import FLOATING, INEXACT, NUMERIC
from torchtf._core.export import export
from torchtf.ops.math.derivatives import with_partials
from torchtf.ops.math.division import as_quotient
from torchtf.ops.math.elementwise import fused
from torchtf.ops.math.operands import Kernel, apply, differentiated, operand


def _quotient_unless(zero: Tensor, x: Tensor, y: Tensor) -> Tensor:
    if differentiated(x, y):
        # Masking only the result would still send 0 / 0 backward.
        return (x / y.masked_fill(zero, 1)).masked_fill(zero, 0)
    return (x / y).masked_fill_(zero, 0)


def _divide_formula(x: Tensor, y: Tensor) -> Tensor:
    return _quotient_unless(~y.bool(), as_quotient(x), as_quotient(y))


_divide = fused("divide_no_nan", _divide_formula, FLOATING, 0)
_reciprocal = fused("reciprocal_no_nan", lambda x: _divide_formula(x.new_ones(()), x), FLOATING, 0)
_xdivy = fused("xdivy", lambda x, y: _quotient_unless(~x.bool(), x, y), FLOATING, 0)
_multiply_formula = with_partials(
    "multiply_no_nan",
    lambda x, y: (x * y).masked_fill_(~y.bool(), 0),
    lambda change, x, y: _multiply(change, y),
    lambda change, x, y: _multiply(x, change),
)
_xlogy_formula = with_partials(
    "xlogy",
    lambda x, y: (x * y.log()).masked_fill_(~x.bool(), 0),
    lambda change, x, y: change * y.log(),
    lambda change, x, y: change * _xdivy(x, y),
)
_xlog1py_formula = with_partials(
    "xlog1py",
    lambda x, y: (x * y.log1p()).masked_fill_(~x.bool(), 0),
    lambda change, x, y: change * y.log1p(),
    lambda change, x, y: change * _xdivy(x, y + 1),
)
_multiply: Kernel = fused("multiply_no_nan", _multiply_formula, FLOATING, 0)
_xlogy = fused("xlogy", _xlogy_formula, least=0)
_xlog1py = fused("xlog1py", _xlog1py_formula, least=0)


@export("math.divide_no_nan")
def divide_no_nan(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return `x / y`, or 0 where `y` is 0, with broadcasting.

    There both gradients are 0 too, where `torch.where(y == 0, 0, x / y)` would send NaN backward.

    >>> tf.math.divide_no_nan([1.0, 1.0], [2.0, 0.0])
    tensor([0.5000, 0.0000])
    """
    return apply("divide_no_nan", _divide, x, y, NUMERIC)


@export("math.reciprocal_no_nan")
def reciprocal_no_nan(x: TensorLike, name: str | None = None) -> Tensor:
    """Return `1 / x`, or 0 where `x` is 0.

    >>> tf.math.reciprocal_no_nan([2.0, 0.0])
    tensor([0.5000, 0.0000])
    """
    return _reciprocal(operand("reciprocal_no_nan", x, INEXACT))


@export("math.multiply_no_nan")
def multiply_no_nan(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return `x * y`, or 0 where `y` is 0 even if `x` is infinite or NaN, with broadcasting.

    >>> tf.math.multiply_no_nan([2.0, float("inf")], [3.0, 0.0])
    tensor([6., 0.])
    """
    return apply("multiply_no_nan", _multiply, x, y, INEXACT)


@export("math.xdivy")
def xdivy(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return `x / y`, or 0 where `x` is 0, with broadcasting.

    >>> tf.math.xdivy([1.0, 0.0], [2.0, 0.0])
    tensor([0.5000, 0.0000])
    """
    return apply("xdivy", _xdivy, x, y, INEXACT)


@export("math.xlogy")
def xlogy(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return `x * log(y)`, or 0 where `x` is 0, with broadcasting.

    Unlike `torch.xlogy`, a zero in `x` also hides a NaN in `y`, and gives `y` a gradient of 0.

    >>> tf.math.xlogy([1.0, 0.0], [2.0, 0.0])
    tensor([0.6931, 0.0000])
    """
    return apply("xlogy", _xlogy, x, y, INEXACT)


@export("math.xlog1py")
def xlog1py(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return `x * log1p(y)`, or 0 where `x` is 0, with broadcasting.

    >>> tf.math.xlog1py([1.0, 0.0], [1.0, -1.0])
    tensor([0.6931, 0.0000])
    """
    return apply("xlog1py", _xlog1py, x, y, INEXACT)
