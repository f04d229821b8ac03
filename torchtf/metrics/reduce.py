"""`Reduce`, and the metrics that are nothing more than a choice of reduction."""

import enum
from typing import Any

from torch import Tensor
from torch.compiler import is_compiling

from torchtf._core.convert import TensorLike
from torchtf._core.dtypes import DTypeLike
from torchtf.metrics.accumulate import accumulate
from torchtf.metrics.base import KerasMetric
from torchtf.metrics.inputs import to_operand
from torchtf.metrics.terms import VALUE
from torchtf.metrics.weights import fit, to_weights


class Reduction(str, enum.Enum):
    """What `Reduce` divides the weighted sum by: nothing, the number of values, or their weight."""

    SUM = "sum"
    SUM_OVER_BATCH_SIZE = "sum_over_batch_size"
    WEIGHTED_MEAN = "weighted_mean"


class Reduce(KerasMetric):
    """A running weighted sum or mean of values of any shape.

    `reduction` is a `Reduction` or its value. Other keywords are the options of `torchmetrics.Metric`.
    Unlike torchmetrics' aggregators, it lines weights up with the leading axes and keeps NaN.

    >>> metric = tf.metrics.Reduce("sum_over_batch_size")
    >>> metric.update_state([1, 2, 3, 4], sample_weight=[1, 1, 0, 0])
    >>> metric.result()
    tensor(0.7500)
    """

    def __init__(
        self,
        reduction: Reduction | str,
        name: str | None = None,
        dtype: DTypeLike | None = None,
        **options: Any,
    ) -> None:
        choices = [choice.value for choice in Reduction]
        if reduction not in choices:
            raise ValueError(
                f"{type(self).__name__}: reduction must be one of {choices}, but is {reduction!r}"
            )
        super().__init__(name, dtype, **options)
        self._reduction: str = Reduction(reduction).value

    @property
    def reduction(self) -> Reduction:
        """How the values are reduced."""
        return Reduction(self._reduction)

    def update_state(self, values: TensorLike, sample_weight: TensorLike | None = None) -> None:
        """Add a batch of values. `sample_weight` is a scalar, or lines up with their leading axes."""
        op = type(self).__name__
        values = to_operand(op, "values", values)
        if not self._result_dtype.is_floating_point:
            values = values.to(self._result_dtype)
            if sample_weight is not None:
                sample_weight = to_operand(op, "sample_weight", sample_weight).to(self._result_dtype)
        if sample_weight is None:
            self._add(values)
            return
        # Compiled code takes a number as a tensor, or it would compile again for each.
        if (type(sample_weight) is int or type(sample_weight) is float) and not is_compiling():
            self._add(values, number=float(sample_weight))
            return
        weights, values = to_weights(op, sample_weight, values)
        group = 1
        if weights.ndim and weights.shape != values.shape:
            values, weights, group = fit(op, values, weights, self._reduction)
        self._add(values, weights, group)

    def _add(
        self,
        values: Tensor,
        weights: Tensor | None = None,
        group: int = 1,
        targets: Tensor | None = None,
        term: int = VALUE,
        number: float = 1.0,
    ) -> None:
        if not (values.is_cpu and self.total.is_cpu):
            self._follow(values)
        total, count = self._writable()
        count_weights = self._reduction == "weighted_mean"
        accumulate(total, count, values, targets, weights, term, number, group, count_weights)
        self._note_update()

    def result(self) -> Tensor:
        """The value over every batch since the last reset, on all processes. Every process must call it."""
        if self._reduction == "sum":
            return self.total.to(dtype=self._result_dtype, copy=True)
        return self._as_mean(self._quotient())

    def get_config(self) -> dict[str, Any]:
        """The arguments from which `from_config` makes a metric like this one, with no state."""
        config = super().get_config()
        return {"reduction": self._reduction, **config} if type(self).__init__ is Reduce.__init__ else config


class Sum(Reduce):
    """The weighted sum of the values.

    >>> metric = tf.metrics.Sum()
    >>> metric.update_state([1, 3, 5, 7], sample_weight=[1, 1, 0, 0])
    >>> metric.result()
    tensor(4.)
    """

    def __init__(self, name: str | None = "sum", dtype: DTypeLike | None = None, **options: Any) -> None:
        super().__init__(Reduction.SUM, name, dtype, **options)


class Mean(Reduce):
    """The weighted mean of the values.

    >>> metric = tf.metrics.Mean()
    >>> metric(torch.tensor([1.0, 3.0])), metric(8.0), metric.result()
    (tensor(2.), tensor(8.), tensor(4.))
    """

    def __init__(self, name: str | None = "mean", dtype: DTypeLike | None = None, **options: Any) -> None:
        super().__init__(Reduction.WEIGHTED_MEAN, name, dtype, **options)


class SumOverBatchSize(Reduce):
    """The weighted sum of the values, divided by their number and not by their weight.

    >>> tf.metrics.SumOverBatchSize()([2, 6], sample_weight=[1, 0])
    tensor(1.)
    """

    def __init__(
        self, name: str | None = "sum_over_batch_size", dtype: DTypeLike | None = None, **options: Any
    ) -> None:
        super().__init__(Reduction.SUM_OVER_BATCH_SIZE, name, dtype, **options)
