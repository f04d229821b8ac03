"""By how much the predictions fall short of a margin of 1."""

from typing import Any

from torch import Tensor

from torchtf._core.convert import TensorLike
from torchtf._core.dtypes import DTypeLike
from torchtf.metrics.fused import FusedMean
from torchtf.metrics.inputs import pair_error, to_floats
from torchtf.metrics.rows import by_rows
from torchtf.metrics.terms import HINGE, SQUARED_HINGE, shortfalls
from torchtf.metrics.wrapper import LossMean
from torchtf.ops.math.extrema import clamped


def hinge(y_true: TensorLike, y_pred: TensorLike) -> Tensor:
    """The mean of `max(1 - y_true * y_pred, 0)`: `[..., N]` to `[...]`.

    Labels are -1 or 1. If every label of the batch is 0 or 1, a 0 means -1.

    >>> tf.metrics.hinge([[0, 1]], [[0.5, 0.5]])
    tensor([1.])
    """
    return shortfalls(*to_floats("hinge", y_true, y_pred)).mean(-1)


def squared_hinge(y_true: TensorLike, y_pred: TensorLike) -> Tensor:
    """The mean of `max(1 - y_true * y_pred, 0) ** 2`, with labels as for `hinge`: `[..., N]` to `[...]`.

    >>> tf.metrics.squared_hinge([[0, 1]], [[0.5, 0.5]])
    tensor([1.2500])
    """
    return shortfalls(*to_floats("squared_hinge", y_true, y_pred)).square().mean(-1)


@by_rows
def _row_hinge(y_true: Tensor, y_pred: Tensor) -> Tensor:
    return clamped(((1 - y_true) * y_pred).amax(-1) - (y_true * y_pred).sum(-1) + 1, 0)


def categorical_hinge(y_true: TensorLike, y_pred: TensorLike) -> Tensor:
    """How far the one-hot label's score is from leading the others, and 0, by 1: `[..., C]` to `[...]`.

    >>> tf.metrics.categorical_hinge([[0, 1]], [[0.25, 0.75]])
    tensor([0.5000])
    """
    y_true, y_pred = to_floats("categorical_hinge", y_true, y_pred)
    if any(y.shape[-1:] == (0,) for y in (y_true, y_pred)):
        raise pair_error("categorical_hinge", "the last axis must hold at least one class", y_true, y_pred)
    return _row_hinge(y_true, y_pred)


class Hinge(FusedMean, LossMean):
    """The mean of `hinge`.

    >>> tf.metrics.Hinge()(y_true=[[0, 1]], y_pred=[[0.5, 0.5]])
    tensor(1.)
    """

    _term = HINGE
    _fn = staticmethod(hinge)

    def __init__(self, name: str | None = "hinge", dtype: DTypeLike | None = None, **options: Any) -> None:
        super().__init__(name, dtype, options)


class SquaredHinge(FusedMean, LossMean):
    """The mean of `squared_hinge`.

    >>> tf.metrics.SquaredHinge()(y_true=[[0, 1]], y_pred=[[0.5, 0.5]])
    tensor(1.2500)
    """

    _term = SQUARED_HINGE
    _fn = staticmethod(squared_hinge)

    def __init__(
        self, name: str | None = "squared_hinge", dtype: DTypeLike | None = None, **options: Any
    ) -> None:
        super().__init__(name, dtype, options)


class CategoricalHinge(LossMean):
    """The mean of `categorical_hinge`.

    >>> tf.metrics.CategoricalHinge()(y_true=[[0, 1]], y_pred=[[0.25, 0.75]])
    tensor(0.5000)
    """

    _fn = staticmethod(categorical_hinge)

    def __init__(
        self, name: str | None = "categorical_hinge", dtype: DTypeLike | None = None, **options: Any
    ) -> None:
        super().__init__(name, dtype, options)
