"""Metrics that are the mean of a function of labels and predictions."""

from collections.abc import Callable
from typing import Any, ClassVar

import torch
from torch import Tensor
from typing_extensions import Self

from torchtf._core.convert import TensorLike
from torchtf._core.dtypes import DTypeLike, to_dtype
from torchtf._core.tracing import readable
from torchtf.metrics.inputs import WIDE_INTEGERS, cast, cast_exactly, to_operand, together
from torchtf.metrics.reduce import Mean, Reduce
from torchtf.metrics.weights import apply_mask, to_weights

_TORCHMETRICS_OPTIONS = (
    "compute_on_cpu",
    "compute_with_cache",
    "dist_sync_fn",
    "dist_sync_on_step",
    "distributed_available_fn",
    "process_group",
    "sync_on_compute",
)
_LARGEST_EXACT_IN_FLOAT32 = 2**24


class PairMean(Mean):
    """The weighted mean of the values that `_measure` gives for labels and predictions."""

    _takes_pair = True
    # Whether the labels are class indices.
    _sparse: ClassVar[bool] = False

    def set_dtype(self, dst_type: DTypeLike) -> Self:
        """Change the dtype of the result. The state keeps its own."""
        if not to_dtype(type(self).__name__, "dtype", dst_type).is_floating_point:
            raise TypeError(f"{type(self).__name__}: dtype must be a floating type, but is {dst_type}")
        return super().set_dtype(dst_type)

    def update_state(  # type: ignore[override]
        self, y_true: TensorLike, y_pred: TensorLike, sample_weight: TensorLike | None = None
    ) -> None:
        """Add a batch, in Keras's order. `sample_weight` is a scalar, or has one weight for each sample."""
        op = type(self).__name__
        y_true, y_pred = to_operand(op, "y_true", y_true), to_operand(op, "y_pred", y_pred)
        if not (y_true.is_cpu and y_pred.is_cpu):
            y_true, y_pred = together(op, y_true=y_true, y_pred=y_pred)
        extra = y_pred.ndim - y_true.ndim
        if extra == 1 and y_pred.shape[-1] == 1:
            # Keras squeezes here too, and so takes a batch of B samples for one sample of B features.
            if y_true.ndim == 1 and not self._sparse:
                y_true = y_true.unsqueeze(-1)
            else:
                y_pred = y_pred.squeeze(-1)
        elif extra == -1 and y_true.shape[-1] == 1:
            y_true = y_true.squeeze(-1)
        self._add_pair(*self._cast(y_true, y_pred, self._working_dtype()), sample_weight)

    def _working_dtype(self) -> torch.dtype:
        return torch.float64 if self._result_dtype == torch.float64 else torch.float32

    def _cast(self, y_true: Tensor, y_pred: Tensor, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
        return y_true if self._sparse else cast(y_true, dtype), cast(y_pred, dtype)

    def _measure(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        raise NotImplementedError

    def _add_pair(self, y_true: Tensor, y_pred: Tensor, sample_weight: TensorLike | None) -> None:
        values = self._measure(y_true, y_pred)
        mask = getattr(values, "_keras_mask", None)
        if mask is not None:
            op = type(self).__name__
            weights, mask = to_weights(op, 1.0 if sample_weight is None else sample_weight, mask)
            sample_weight = apply_mask(op, weights, mask)
        Reduce.update_state(self, values, sample_weight)


class MeanMetricWrapper(PairMean):
    """The weighted mean of `fn(y_true, y_pred, **kwargs)`, which gives one value for each sample.

    As in Keras, `fn` gets both in the metric's dtype. Where an integer might not be exact in that, it gets
    both in float64. Keywords that are options of `torchmetrics.Metric` do not go to `fn`.

    >>> worst = tf.metrics.MeanMetricWrapper(lambda y_true, y_pred: (y_true - y_pred).abs().amax(-1))
    >>> worst(y_true=[[0, 0], [0, 0]], y_pred=[[1.0, 2.0], [4.0, 3.0]])
    tensor(3.)
    """

    def __init__(
        self, fn: Callable[..., Any], name: str | None = None, dtype: DTypeLike | None = None, **kwargs: Any
    ) -> None:
        if not callable(fn):
            raise TypeError(f"{type(self).__name__}: fn must be callable, but is {fn!r}")
        options = {option: kwargs.pop(option) for option in _TORCHMETRICS_OPTIONS if option in kwargs}
        super().__init__(name, dtype, **options)
        self._fn = fn
        self._fn_kwargs = kwargs

    def _cast(self, y_true: Tensor, y_pred: Tensor, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
        if _fits_float32(y_true) and _fits_float32(y_pred):
            return cast(y_true, dtype), cast(y_pred, dtype)
        return cast_exactly(y_true, y_pred, dtype)

    def _measure(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        return self._fn(y_true, y_pred, **self._fn_kwargs)

    def get_config(self) -> dict[str, Any]:
        """The arguments from which `from_config` makes a metric like this one, with no state."""
        config = {**super().get_config(), **self._fn_kwargs}
        return {**config, "fn": self._fn} if type(self).__init__ is MeanMetricWrapper.__init__ else config

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        """The metric that `get_config`, here or in Keras, described. `fn` may be a function's name."""
        if isinstance(config.get("fn"), str):
            from torchtf.metrics.lookup import get  # It imports every metric, so it cannot come first.

            config = {**config, "fn": get(config["fn"])}
        return cls(**config)


def _fits_float32(tensor: Tensor) -> bool:
    if tensor.dtype not in WIDE_INTEGERS:
        return True
    return readable(tensor) and bool((tensor.double().abs() <= _LARGEST_EXACT_IN_FLOAT32).all())


class FunctionMean(MeanMetricWrapper):
    """A `MeanMetricWrapper` whose class names the function, so that no pickle has to."""

    _cast = PairMean._cast

    def __init__(
        self, name: str | None, dtype: DTypeLike | None, options: dict[str, Any], **kwargs: Any
    ) -> None:
        PairMean.__init__(self, name, dtype, **options)
        self._fn_kwargs = kwargs


class LossMean(FunctionMean):
    """The mean of a function that Keras also has as a loss."""

    higher_is_better = False
