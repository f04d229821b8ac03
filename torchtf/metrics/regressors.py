"""The running metrics of how far the predictions are from the labels."""

from typing import Any

import torch
from torch import Tensor

from torchtf._core.convert import TensorLike
from torchtf._core.dtypes import DTypeLike
from torchtf._core.errors import InvalidArgumentError
from torchtf.metrics import regression
from torchtf.metrics.fused import FusedMean
from torchtf.metrics.inputs import (
    broadcasts,
    cast_exactly,
    require_same_shape,
    to_operand,
)
from torchtf.metrics.state import send
from torchtf.metrics.terms import ABSOLUTE_ERROR, LOG_COSH, LOG_ERROR, PERCENTAGE_ERROR, SQUARED_ERROR
from torchtf.metrics.wrapper import FunctionMean, PairMean


class _Distance(PairMean):
    """A metric of the difference of the pair, which is taken before any integer can round."""

    higher_is_better = False
    _symmetric = True

    def _cast(self, y_true: Tensor, y_pred: Tensor, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
        return cast_exactly(y_true, y_pred, dtype)


class MeanAbsoluteError(_Distance, FusedMean, FunctionMean):
    """The mean of `mean_absolute_error`.

    >>> tf.metrics.MeanAbsoluteError()([[0, 1], [0, 0]], [[1.0, 1.0], [3.0, 1.0]])
    tensor(1.2500)
    """

    _term = ABSOLUTE_ERROR
    _fn = staticmethod(regression.mean_absolute_error)

    def __init__(
        self, name: str | None = "mean_absolute_error", dtype: DTypeLike | None = None, **options: Any
    ) -> None:
        super().__init__(name, dtype, options)


class MeanSquaredError(_Distance, FusedMean, FunctionMean):
    """The mean of `mean_squared_error`.

    >>> tf.metrics.MeanSquaredError()([[0, 1], [0, 0]], [[1.0, 1.0], [3.0, 1.0]])
    tensor(2.7500)
    """

    _term = SQUARED_ERROR
    _fn = staticmethod(regression.mean_squared_error)

    def __init__(
        self, name: str | None = "mean_squared_error", dtype: DTypeLike | None = None, **options: Any
    ) -> None:
        super().__init__(name, dtype, options)


class RootMeanSquaredError(_Distance, FusedMean):
    """The square root of the mean of every element's squared error.

    >>> tf.metrics.RootMeanSquaredError()([0, 0], [1.0, 7.0])
    tensor(5.)
    """

    _term = SQUARED_ERROR
    _by_rows = False

    def __init__(
        self, name: str | None = "root_mean_squared_error", dtype: DTypeLike | None = None, **options: Any
    ) -> None:
        super().__init__(name, dtype, **options)

    def _measure(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        return (y_pred - y_true).square()

    def result(self) -> Tensor:
        """The value over every batch since the last reset, on all processes. Every process must call it."""
        return self._as_mean(self._quotient().sqrt_())


class MeanRelativeError(_Distance):
    """The mean of `abs(y_pred - y_true) / normalizer`, which is 0 where the normalizer is.

    >>> tf.metrics.MeanRelativeError(normalizer=[1, 4])([1, 4], [2.0, 6.0])
    tensor(0.7500)
    """

    def __init__(
        self, normalizer: TensorLike, name: str | None = None, dtype: DTypeLike | None = None, **options: Any
    ) -> None:
        super().__init__(name, dtype, **options)
        given = to_operand(type(self).__name__, "normalizer", normalizer)
        self.normalizer = given.to(self._working_dtype(), copy=True)

    def _measure(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        op = type(self).__name__
        require_same_shape(op, y_true, y_pred)
        errors = (y_pred - y_true).abs()
        normalizer = send(self.normalizer, errors.device)
        if normalizer.ndim == errors.ndim + 1 and normalizer.shape[-1] == 1:
            normalizer = normalizer.squeeze(-1)
        elif errors.ndim == normalizer.ndim + 1 and errors.shape[-1] == 1:
            normalizer = normalizer.unsqueeze(-1)
        if not broadcasts(errors.shape, normalizer.shape):
            raise InvalidArgumentError(
                f"{op}: normalizer must broadcast with the errors, but has shape "
                f"{tuple(self.normalizer.shape)} and they have {tuple(errors.shape)}"
            )
        return (errors / normalizer).masked_fill_(normalizer == 0, 0)

    def get_config(self) -> dict[str, Any]:
        """The arguments from which `from_config` makes a metric like this one, with no state."""
        return {**super().get_config(), "normalizer": self.normalizer.tolist()}


class LogCoshError(_Distance, FusedMean, FunctionMean):
    """The mean of `log_cosh`.

    >>> tf.metrics.LogCoshError()([[0, 1]], [[1.0, 1.0]])
    tensor(0.2169)
    """

    _term = LOG_COSH
    _fn = staticmethod(regression.log_cosh)

    def __init__(self, name: str | None = "logcosh", dtype: DTypeLike | None = None, **options: Any) -> None:
        super().__init__(name, dtype, options)


class MeanAbsolutePercentageError(_Distance, FusedMean, FunctionMean):
    """The mean of `mean_absolute_percentage_error`.

    >>> tf.metrics.MeanAbsolutePercentageError()(y_true=[[2, 4]], y_pred=[[1.0, 4.0]])
    tensor(25.)
    """

    _symmetric = False
    _term = PERCENTAGE_ERROR
    _fn = staticmethod(regression.mean_absolute_percentage_error)

    def __init__(
        self,
        name: str | None = "mean_absolute_percentage_error",
        dtype: DTypeLike | None = None,
        **options: Any,
    ) -> None:
        super().__init__(name, dtype, options)


class MeanSquaredLogarithmicError(FusedMean, FunctionMean):
    """The mean of `mean_squared_logarithmic_error`.

    >>> tf.metrics.MeanSquaredLogarithmicError()([[0, 1]], [[1.0, 1.0]])
    tensor(0.2402)
    """

    higher_is_better = False
    _symmetric = True
    _term = LOG_ERROR
    _fn = staticmethod(regression.mean_squared_logarithmic_error)

    def __init__(
        self,
        name: str | None = "mean_squared_logarithmic_error",
        dtype: DTypeLike | None = None,
        **options: Any,
    ) -> None:
        super().__init__(name, dtype, options)


class CosineSimilarity(FunctionMean):
    """The mean of `cosine_similarity`.

    >>> tf.metrics.CosineSimilarity()([[0, 1], [1, 1]], [[1.0, 0.0], [2.0, 2.0]])
    tensor(0.5000)
    """

    higher_is_better = True
    _symmetric = True
    _fn = staticmethod(regression.cosine_similarity)

    def __init__(
        self,
        name: str | None = "cosine_similarity",
        dtype: DTypeLike | None = None,
        axis: int = -1,
        **options: Any,
    ) -> None:
        super().__init__(name, dtype, options, axis=axis)
