"""The element-wise mean of tensors of one shape."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torchmetrics.utilities.distributed import gather_all_tensors

from torchtf._core.convert import TensorLike
from torchtf._core.dtypes import DTypeLike
from torchtf._core.errors import InvalidArgumentError
from torchtf._core.shapes import to_shape
from torchtf.metrics.base import KerasMetric
from torchtf.metrics.inputs import to_operand
from torchtf.metrics.state import UNKNOWN_SHAPE, send
from torchtf.metrics.sync import on_group_device
from torchtf.metrics.weights import match_rank, misfit, spreads, to_weights


class MeanTensor(KerasMetric):
    """The element-wise weighted mean of tensors of one shape: `shape`, or else that of the first.

    >>> metric = tf.metrics.MeanTensor()
    >>> metric.update_state([0, 1, 2])
    >>> metric.update_state([4, 5, 6], sample_weight=[1, 3, 0])
    >>> metric.result()
    tensor([2., 4., 2.])
    """

    def __init__(
        self,
        name: str | None = "mean_tensor",
        dtype: DTypeLike | None = None,
        shape: Sequence[int] | None = None,
        **options: Any,
    ) -> None:
        super().__init__(name, dtype, **options)
        self._build(UNKNOWN_SHAPE if shape is None else to_shape(type(self).__name__, "shape", shape))

    def _build(self, shape: Sequence[int]) -> None:
        self.total = self.count = self.total.new_zeros(shape)

    def _accepts_shape(self, shape: torch.Size) -> bool:
        return self.total.shape in (shape, UNKNOWN_SHAPE) or shape == UNKNOWN_SHAPE

    def _require_shape(self, shape: torch.Size) -> None:
        if self.total.shape == UNKNOWN_SHAPE:
            self._build(shape)
        elif self.total.shape != shape:
            raise InvalidArgumentError(
                f"{type(self).__name__}: values must always have shape {tuple(self.total.shape)}, but have "
                f"{tuple(shape)}"
            )

    def update_state(self, values: TensorLike, sample_weight: TensorLike | None = None) -> None:
        """Add one tensor. `sample_weight` is a scalar, or is repeated to the tensor's shape."""
        op = type(self).__name__
        values = to_operand(op, "values", values)
        given, values = to_weights(op, 1.0 if sample_weight is None else sample_weight, values)
        weights = match_rank(op, given, values.shape)
        if not spreads(weights, values.shape):
            raise misfit(op, given, values.shape)
        if not self.dtype.is_floating_point:
            values, weights = values.to(self.dtype), weights.to(self.dtype)
        self._require_shape(values.shape)
        self._follow(values)
        values, weights = (send(tensor.to(self.total.dtype), self.device) for tensor in (values, weights))
        self._add_sums(values * weights, weights)
        self._note_update()

    def result(self) -> Tensor:
        """The mean of every tensor since the last reset, on all processes. Every process must call it."""
        if self.total.shape == UNKNOWN_SHAPE:
            raise ValueError(
                f"{type(self).__name__}: result needs a shape; add a batch first, or pass shape="
            )
        return self._as_mean(self._quotient())

    def _merge(self, later: dict[str, Any]) -> None:
        if later["total"].shape != UNKNOWN_SHAPE:
            self._require_shape(later["total"].shape)
            super()._merge(later)

    def _sync_dist(
        self, dist_sync_fn: Callable[..., Any] = gather_all_tensors, process_group: Any = None
    ) -> None:
        # A process that saw no data learns the shape from the others. The rank leads, so that none is empty.
        own = torch.tensor([self.total.ndim, *self.total.shape], device="cpu")
        gathered = on_group_device(dist_sync_fn)(own, group=process_group or self.process_group)
        shapes = {tuple(shape[1:].tolist()) for shape in gathered} - {UNKNOWN_SHAPE}
        if len(shapes) > 1:
            raise InvalidArgumentError(
                f"{type(self).__name__}: all processes must have one shape, but have {sorted(shapes)}"
            )
        if shapes:
            self._require_shape(torch.Size(shapes.pop()))
        super()._sync_dist(dist_sync_fn, process_group)
