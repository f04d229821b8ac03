"""The running metrics of how unlikely the labels are under the predicted distributions."""

from typing import Any

from torchtf._core.dtypes import DTypeLike
from torchtf.metrics import likelihood
from torchtf.metrics.fused import FusedMean
from torchtf.metrics.terms import CROSSENTROPY, DIVERGENCE, LOGIT_CROSSENTROPY, POISSON
from torchtf.metrics.wrapper import LossMean


class BinaryCrossentropy(FusedMean, LossMean):
    """The mean of `binary_crossentropy`.

    >>> tf.metrics.BinaryCrossentropy()(y_true=[[0, 1]], y_pred=[[0.5, 0.5]])
    tensor(0.6931)
    """

    _fn = staticmethod(likelihood.binary_crossentropy)

    def __init__(
        self,
        name: str | None = "binary_crossentropy",
        dtype: DTypeLike | None = None,
        from_logits: bool = False,
        label_smoothing: float = 0,
        **options: Any,
    ) -> None:
        super().__init__(name, dtype, options, from_logits=from_logits, label_smoothing=label_smoothing)

    @property
    def _term(self) -> int:  # type: ignore[override]
        return LOGIT_CROSSENTROPY if self._fn_kwargs["from_logits"] else CROSSENTROPY

    def _number(self) -> float:
        return float(self._fn_kwargs["label_smoothing"] or 0)


class CategoricalCrossentropy(LossMean):
    """The mean of `categorical_crossentropy`.

    >>> tf.metrics.CategoricalCrossentropy()(y_true=[[0, 1]], y_pred=[[0.9, 0.1]])
    tensor(2.3026)
    """

    _fn = staticmethod(likelihood.categorical_crossentropy)

    def __init__(
        self,
        name: str | None = "categorical_crossentropy",
        dtype: DTypeLike | None = None,
        from_logits: bool = False,
        label_smoothing: float = 0,
        axis: int = -1,
        **options: Any,
    ) -> None:
        super().__init__(
            name, dtype, options, from_logits=from_logits, label_smoothing=label_smoothing, axis=axis
        )


class SparseCategoricalCrossentropy(LossMean):
    """The mean of `sparse_categorical_crossentropy`, over the samples whose label is not `ignore_class`.

    >>> tf.metrics.SparseCategoricalCrossentropy(ignore_class=-1)(y_true=[1, -1], y_pred=[[0.9, 0.1]] * 2)
    tensor(2.3026)
    """

    _sparse = True
    _fn = staticmethod(likelihood.sparse_categorical_crossentropy)

    def __init__(
        self,
        name: str | None = "sparse_categorical_crossentropy",
        dtype: DTypeLike | None = None,
        from_logits: bool = False,
        ignore_class: int | None = None,
        axis: int = -1,
        **options: Any,
    ) -> None:
        super().__init__(name, dtype, options, from_logits=from_logits, ignore_class=ignore_class, axis=axis)


class KLDivergence(FusedMean, LossMean):
    """The mean of `kl_divergence`.

    >>> tf.metrics.KLDivergence()(y_true=[[0, 1]], y_pred=[[0.5, 0.5]])
    tensor(0.6931)
    """

    _term = DIVERGENCE
    _fn = staticmethod(likelihood.kl_divergence)

    def __init__(
        self, name: str | None = "kullback_leibler_divergence", dtype: DTypeLike | None = None, **options: Any
    ) -> None:
        super().__init__(name, dtype, options)


class Poisson(FusedMean, LossMean):
    """The mean of `poisson`.

    >>> tf.metrics.Poisson()(y_true=[[0, 1]], y_pred=[[2.0, 1.0]])
    tensor(1.5000)
    """

    _term = POISSON
    _fn = staticmethod(likelihood.poisson)

    def __init__(self, name: str | None = "poisson", dtype: DTypeLike | None = None, **options: Any) -> None:
        super().__init__(name, dtype, options)
