"""`IndexedSlices`, for code that asks whether a gradient is sparse."""

import torch
from torch import Tensor

from torchtf._core.convert import TensorLike, to_tensor
from torchtf._core.export import export
from torchtf._core.shapes import to_shape
from torchtf.ops.arrays.tensor_shape import TensorShape
from torchtf.ops.math.segments import unsorted_segment_sum


@export("IndexedSlices")
class IndexedSlices:
    """Some rows of a tensor of `dense_shape`: `values[i]` adds to row `indices[i]`, and the rest is zero.

    Every op takes it as that dense tensor. No gradient is one: those of `gather` are dense here.

    >>> tf.convert_to_tensor(tf.IndexedSlices([1.0, 2.0], [2, 2], [3]))
    tensor([0., 0., 3.])
    """

    def __init__(
        self, values: TensorLike, indices: TensorLike, dense_shape: TensorLike | None = None
    ) -> None:
        self.values = to_tensor("IndexedSlices", "values", values)
        self.indices = indices
        self.dense_shape = dense_shape

    @property
    def dtype(self) -> torch.dtype:
        """The dtype of the values."""
        return self.values.dtype

    @property
    def shape(self) -> TensorShape:
        """The dense shape, which may be unknown."""
        known = self.dense_shape is not None
        return TensorShape(to_shape("IndexedSlices", "dense_shape", self.dense_shape) if known else None)

    def __neg__(self) -> "IndexedSlices":
        return IndexedSlices(-self.values, self.indices, self.dense_shape)

    def __tf_tensor__(self, dtype: torch.dtype | None = None) -> Tensor:
        if self.dense_shape is None:
            raise ValueError("IndexedSlices: dense_shape must be given to make a tensor, not None")
        rows = to_shape("IndexedSlices", "dense_shape", self.dense_shape)[0]
        return unsorted_segment_sum(self.values, self.indices, rows)
