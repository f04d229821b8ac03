"""How far the predictions are from the labels."""

from collections.abc import Sequence

from torch import Tensor

from torchtf._core.convert import TensorLike
from torchtf._core.shapes import to_axes
from torchtf.metrics.inputs import cast, cast_exactly, float_dtype, require_rows, to_floats, to_pair
from torchtf.metrics.rows import by_rows
from torchtf.metrics.terms import log_coshes, log_errors, percentage_errors
from torchtf.ops.math.extrema import clamped


def _errors(op: str, y_true: TensorLike, y_pred: TensorLike) -> tuple[Tensor, Tensor]:
    """The labels, and the predictions less the labels, which is taken before any integer can round."""
    y_true, y_pred = to_pair(op, y_true, y_pred)
    require_rows(op, y_true, y_pred)
    dtype = float_dtype(y_pred)
    y_true, y_pred = cast_exactly(y_true, y_pred, dtype)
    return cast(y_true, dtype), cast(y_pred - y_true, dtype)


def mean_absolute_error(y_true: TensorLike, y_pred: TensorLike) -> Tensor:
    """The mean of `abs(y_pred - y_true)` over the last axis alone: `[..., N]` to `[...]`.

    >>> tf.metrics.mean_absolute_error([[0, 1], [0, 0]], [[1.0, 1.0], [3.0, 1.0]])
    tensor([0.5000, 2.0000])
    """
    return _errors("mean_absolute_error", y_true, y_pred)[1].abs().mean(-1)


def mean_squared_error(y_true: TensorLike, y_pred: TensorLike) -> Tensor:
    """The mean of `(y_pred - y_true) ** 2` over the last axis alone: `[..., N]` to `[...]`.

    >>> tf.metrics.mean_squared_error([[0, 1], [0, 0]], [[1.0, 1.0], [3.0, 1.0]])
    tensor([0.5000, 5.0000])
    """
    return _errors("mean_squared_error", y_true, y_pred)[1].square().mean(-1)


def mean_absolute_percentage_error(y_true: TensorLike, y_pred: TensorLike) -> Tensor:
    """The mean of the errors in percent of the labels: `[..., N]` to `[...]`. torchmetrics gives a fraction.

    >>> tf.metrics.mean_absolute_percentage_error([[2, 4]], [[1.0, 4.0]])
    tensor([25.])
    """
    return percentage_errors(*_errors("mean_absolute_percentage_error", y_true, y_pred)).mean(-1)


def mean_squared_logarithmic_error(y_true: TensorLike, y_pred: TensorLike) -> Tensor:
    """The mean squared difference of `log(1 + y)`, with y at least 1e-7: `[..., N]` to `[...]`.

    >>> tf.metrics.mean_squared_logarithmic_error([[0, 1]], [[1.0, 1.0]])
    tensor([0.2402])
    """
    return log_errors(*to_floats("mean_squared_logarithmic_error", y_true, y_pred)).mean(-1)


def log_cosh(y_true: TensorLike, y_pred: TensorLike) -> Tensor:
    """The mean of `log(cosh(y_pred - y_true))`, which does not overflow: `[..., N]` to `[...]`.

    >>> tf.metrics.log_cosh([[0, 0]], [[1.0, 1000.0]])
    tensor([499.8703])
    """
    return log_coshes(_errors("log_cosh", y_true, y_pred)[1]).mean(-1)


def _cosine(y_true: Tensor, y_pred: Tensor, axis: int | Sequence[int]) -> Tensor:
    def total(x: Tensor, keepdim: bool) -> Tensor:
        axes = to_axes("cosine_similarity", "axis", axis, x.ndim)
        return x.sum(axes, keepdim) if axes else x

    y_true, y_pred = (y * clamped(total(y.square(), True), 1e-12).rsqrt() for y in (y_true, y_pred))
    return total(y_true * y_pred, False)


@by_rows
def _row_cosine(y_true: Tensor, y_pred: Tensor) -> Tensor:
    return _cosine(y_true, y_pred, -1)


def cosine_similarity(y_true: TensorLike, y_pred: TensorLike, axis: int | Sequence[int] = -1) -> Tensor:
    """The cosine of the angle between the two along `axis`, which goes. A norm counts as at least 1e-6.

    This is Keras's metric. Its loss of the same name has the opposite sign.

    >>> tf.metrics.cosine_similarity([[0, 1], [1, 1]], [[1.0, 0.0], [2.0, 0.0]])
    tensor([0.0000, 0.7071])
    """
    y_true, y_pred = to_floats("cosine_similarity", y_true, y_pred)
    if type(axis) is int and axis == -1:
        return _row_cosine(y_true, y_pred)
    return _cosine(y_true, y_pred, axis)
