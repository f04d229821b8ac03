"""Reductions and counts with TensorFlow 1's parameters."""

from typing import Any

import torch
from torch import Tensor

from torchtf._core.arguments import either
from torchtf._core.convert import TensorLike
from torchtf._core.dtypes import DTypeLike
from torchtf._core.export import export
from torchtf._core.shapes import IntLike, IntsLike
from torchtf.ops.math import counting, ranking, reductions, statistics


def _merged(
    op: str,
    axis: IntsLike | None,
    reduction_indices: IntsLike | None,
    keepdims: bool | None,
    keep_dims: bool | None,
) -> tuple[Any, Any]:
    return either(op, axis=axis, reduction_indices=reduction_indices), either(
        op, keepdims=keepdims, keep_dims=keep_dims
    )


@export("compat.v1.reduce_sum")
def reduce_sum(
    input_tensor: TensorLike,
    axis: IntsLike | None = None,
    keepdims: bool | None = None,
    name: str | None = None,
    reduction_indices: IntsLike | None = None,
    keep_dims: bool | None = None,
) -> Tensor:
    """`tf.reduce_sum` with TensorFlow 1's parameters.

    >>> tf.compat.v1.reduce_sum([[1.0, 2.0]], reduction_indices=1)
    tensor([3.])
    """
    return reductions.reduce_sum(
        input_tensor, *_merged("reduce_sum", axis, reduction_indices, keepdims, keep_dims)
    )


@export("compat.v1.reduce_prod")
def reduce_prod(
    input_tensor: TensorLike,
    axis: IntsLike | None = None,
    keepdims: bool | None = None,
    name: str | None = None,
    reduction_indices: IntsLike | None = None,
    keep_dims: bool | None = None,
) -> Tensor:
    """`tf.reduce_prod` with TensorFlow 1's parameters.

    >>> tf.compat.v1.reduce_prod([[1.0, 2.0]], reduction_indices=1)
    tensor([2.])
    """
    return reductions.reduce_prod(
        input_tensor, *_merged("reduce_prod", axis, reduction_indices, keepdims, keep_dims)
    )


@export("compat.v1.reduce_mean")
def reduce_mean(
    input_tensor: TensorLike,
    axis: IntsLike | None = None,
    keepdims: bool | None = None,
    name: str | None = None,
    reduction_indices: IntsLike | None = None,
    keep_dims: bool | None = None,
) -> Tensor:
    """`tf.reduce_mean` with TensorFlow 1's parameters.

    >>> tf.compat.v1.reduce_mean([[1.0, 2.0]], reduction_indices=1)
    tensor([1.5000])
    """
    return reductions.reduce_mean(
        input_tensor, *_merged("reduce_mean", axis, reduction_indices, keepdims, keep_dims)
    )


@export("compat.v1.reduce_max")
def reduce_max(
    input_tensor: TensorLike,
    axis: IntsLike | None = None,
    keepdims: bool | None = None,
    name: str | None = None,
    reduction_indices: IntsLike | None = None,
    keep_dims: bool | None = None,
) -> Tensor:
    """`tf.reduce_max` with TensorFlow 1's parameters.

    >>> tf.compat.v1.reduce_max([[1.0, 2.0]], reduction_indices=1)
    tensor([2.])
    """
    return reductions.reduce_max(
        input_tensor, *_merged("reduce_max", axis, reduction_indices, keepdims, keep_dims)
    )


@export("compat.v1.reduce_min")
def reduce_min(
    input_tensor: TensorLike,
    axis: IntsLike | None = None,
    keepdims: bool | None = None,
    name: str | None = None,
    reduction_indices: IntsLike | None = None,
    keep_dims: bool | None = None,
) -> Tensor:
    """`tf.reduce_min` with TensorFlow 1's parameters.

    >>> tf.compat.v1.reduce_min([[1.0, 2.0]], reduction_indices=1)
    tensor([1.])
    """
    return reductions.reduce_min(
        input_tensor, *_merged("reduce_min", axis, reduction_indices, keepdims, keep_dims)
    )


@export("compat.v1.reduce_any")
def reduce_any(
    input_tensor: TensorLike,
    axis: IntsLike | None = None,
    keepdims: bool | None = None,
    name: str | None = None,
    reduction_indices: IntsLike | None = None,
    keep_dims: bool | None = None,
) -> Tensor:
    """`tf.reduce_any` with TensorFlow 1's parameters.

    >>> tf.compat.v1.reduce_any([[True, False]], reduction_indices=1)
    tensor([True])
    """
    return reductions.reduce_any(
        input_tensor, *_merged("reduce_any", axis, reduction_indices, keepdims, keep_dims)
    )


@export("compat.v1.reduce_all")
def reduce_all(
    input_tensor: TensorLike,
    axis: IntsLike | None = None,
    keepdims: bool | None = None,
    name: str | None = None,
    reduction_indices: IntsLike | None = None,
    keep_dims: bool | None = None,
) -> Tensor:
    """`tf.reduce_all` with TensorFlow 1's parameters.

    >>> tf.compat.v1.reduce_all([[True, False]], reduction_indices=1)
    tensor([False])
    """
    return reductions.reduce_all(
        input_tensor, *_merged("reduce_all", axis, reduction_indices, keepdims, keep_dims)
    )


@export("compat.v1.reduce_logsumexp")
def reduce_logsumexp(
    input_tensor: TensorLike,
    axis: IntsLike | None = None,
    keepdims: bool | None = None,
    name: str | None = None,
    reduction_indices: IntsLike | None = None,
    keep_dims: bool | None = None,
) -> Tensor:
    """`tf.reduce_logsumexp` with TensorFlow 1's parameters.

    >>> tf.compat.v1.reduce_logsumexp([[1.0, 2.0]], reduction_indices=1)
    tensor([2.3133])
    """
    return statistics.reduce_logsumexp(
        input_tensor, *_merged("reduce_logsumexp", axis, reduction_indices, keepdims, keep_dims)
    )


@export("compat.v1.count_nonzero")
def count_nonzero(
    input_tensor: TensorLike | None = None,
    axis: IntsLike | None = None,
    keepdims: bool | None = None,
    dtype: DTypeLike = torch.int64,
    name: str | None = None,
    reduction_indices: IntsLike | None = None,
    keep_dims: bool | None = None,
    input: TensorLike | None = None,
) -> Tensor:
    """`tf.math.count_nonzero` with TensorFlow 1's parameters.

    >>> tf.compat.v1.count_nonzero([0, 2, 3])
    tensor(2)
    """
    x = either("count_nonzero", input=input, input_tensor=input_tensor)
    return reductions.count_nonzero(
        x, *_merged("count_nonzero", axis, reduction_indices, keepdims, keep_dims), dtype
    )


@export("compat.v1.argmax")
def argmax(
    input: TensorLike,
    axis: IntLike | None = None,
    name: str | None = None,
    dimension: IntLike | None = None,
    output_type: DTypeLike = torch.int64,
) -> Tensor:
    """`tf.argmax` with TensorFlow 1's parameters.

    >>> tf.compat.v1.argmax([[1, 5], [3, 2]], dimension=1)
    tensor([1, 0])
    """
    return ranking.argmax(input, either("argmax", axis=axis, dimension=dimension), output_type)


@export("compat.v1.argmin")
def argmin(
    input: TensorLike,
    axis: IntLike | None = None,
    name: str | None = None,
    dimension: IntLike | None = None,
    output_type: DTypeLike = torch.int64,
) -> Tensor:
    """`tf.argmin` with TensorFlow 1's parameters.

    >>> tf.compat.v1.argmin([[1, 5], [3, 2]], dimension=1)
    tensor([0, 1])
    """
    return ranking.argmin(input, either("argmin", axis=axis, dimension=dimension), output_type)


@export("compat.v1.math.in_top_k")
def in_top_k(predictions: TensorLike, targets: TensorLike, k: IntLike, name: str | None = None) -> Tensor:
    """`tf.math.in_top_k` with the predictions first.

    >>> tf.compat.v1.math.in_top_k([[0.1, 0.9]], [1], 1)
    tensor([True])
    """
    return ranking.in_top_k(targets, predictions, k)


@export("compat.v1.math.bincount")
def bincount(
    arr: TensorLike,
    weights: TensorLike | None = None,
    minlength: IntLike | None = None,
    maxlength: IntLike | None = None,
    dtype: DTypeLike = torch.int32,
) -> Tensor:
    """`tf.math.bincount` with TensorFlow 1's parameters.

    >>> tf.compat.v1.math.bincount([1, 1, 3])
    tensor([0, 2, 0, 1], dtype=torch.int32)
    """
    return counting.bincount(arr, weights, minlength, maxlength, dtype)


@export("compat.v1.confusion_matrix")
def confusion_matrix(
    labels: TensorLike,
    predictions: TensorLike,
    num_classes: IntLike | None = None,
    dtype: DTypeLike = torch.int32,
    name: str | None = None,
    weights: TensorLike | None = None,
) -> Tensor:
    """`tf.math.confusion_matrix` with TensorFlow 1's order of parameters.

    >>> tf.compat.v1.confusion_matrix([0, 1], [1, 1])
    tensor([[0, 1],
            [0, 1]], dtype=torch.int32)
    """
    return counting.confusion_matrix(labels, predictions, num_classes, weights, dtype)
