"""Metrics whose terms are computed in the pass that sums them."""

from typing import ClassVar

from torch import Tensor

from torchtf._core.convert import TensorLike
from torchtf.metrics.inputs import require_broadcast, require_rows
from torchtf.metrics.weights import match_rank, spreads, to_weights
from torchtf.metrics.wrapper import PairMean


class FusedMean(PairMean):
    """Hands the pair straight to `accumulate`. Unusual shapes go through `_measure` instead."""

    _term: int
    # Whether a sample is the mean along the last axis, or one element.
    _by_rows: ClassVar[bool] = True

    def _number(self) -> float:
        """The constant in the term, if it has one."""
        return 0.0

    def _add_pair(self, y_true: Tensor, y_pred: Tensor, sample_weight: TensorLike | None) -> None:
        op, shape, by_rows = type(self).__name__, y_pred.shape, self._by_rows
        if not (y_true.shape == shape and shape and y_pred.numel() > 0):
            (require_rows if by_rows else require_broadcast)(op, y_true, y_pred)
            return super()._add_pair(y_true, y_pred, sample_weight)
        weights = None
        if sample_weight is not None:
            samples = shape[:-1] if by_rows else shape
            weights, moved = to_weights(op, sample_weight, y_pred)
            weights = match_rank(op, weights, samples)
            if moved is not y_pred or not spreads(weights, samples):
                return super()._add_pair(y_true, y_pred, sample_weight)
            if by_rows and weights.ndim:
                weights = weights.unsqueeze(-1)
        return self._add(y_pred, weights, shape[-1] if by_rows else 1, y_true, self._term, self._number())
