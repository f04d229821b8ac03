"""How often the predictions match the labels."""

from typing import Any

import torch
from torch import Tensor

from torchtf._core.convert import TensorLike
from torchtf._core.dtypes import DTypeLike
from torchtf._core.shapes import to_int
from torchtf.metrics.fused import FusedMean
from torchtf.metrics.inputs import (
    broadcasts,
    cast,
    exact_dtype,
    float_dtype,
    pair_error,
    require_rows,
    require_same_shape,
    to_indices,
    to_pair,
)
from torchtf.metrics.rows import top_class
from torchtf.metrics.terms import BINARY_MATCH
from torchtf.metrics.wrapper import FunctionMean
from torchtf.ops.math.comparisons import equal
from torchtf.ops.math.ranking import among_top


def _equal(y_true: Tensor, y_pred: Tensor, dtype: torch.dtype) -> Tensor:
    """Compare two integer tensors as integers, and anything else in a type that rounds no integer."""
    if y_true.dtype.is_floating_point or y_pred.dtype.is_floating_point:
        dtype = exact_dtype(y_true, y_pred, dtype)
    else:
        dtype = torch.int64
    return equal(cast(y_true, dtype), cast(y_pred, dtype))


def _scores(op: str, scores: Tensor, y_true: Tensor, y_pred: Tensor) -> Tensor:
    if scores.ndim == 0 or scores.shape[-1] == 0:
        raise pair_error(op, "the last axis must hold at least one class", y_true, y_pred)
    return cast(scores, float_dtype(scores))


def _class_matches(op: str, labels: Tensor, y_true: Tensor, y_pred: Tensor) -> Tensor:
    chosen = top_class(_scores(op, y_pred, y_true, y_pred))
    if labels.ndim == y_pred.ndim:
        chosen = chosen.unsqueeze(-1)
        fits = labels.shape[-1] == 1 and all(
            c in (1, n) for c, n in zip(chosen.shape, labels.shape, strict=True)
        )
    else:
        fits = labels.shape == chosen.shape or broadcasts(labels.shape, chosen.shape)
    if not fits:
        raise pair_error(op, "there must be one label for each row of predictions", y_true, y_pred)
    return _equal(labels, chosen, torch.float32)


def _top_k_matches(op: str, labels: Tensor, y_true: Tensor, y_pred: Tensor, k: int) -> Tensor:
    scores = _scores(op, y_pred, y_true, y_pred)
    if scores.ndim < 2:
        raise pair_error(op, "the predictions must have a batch axis", y_true, y_pred)
    if labels.shape == scores.shape[:-1]:
        return among_top(scores, to_indices(labels), k)
    if labels.numel() * scores.shape[-1] != scores.numel():
        raise pair_error(op, "there must be one label for each row of predictions", y_true, y_pred)
    return among_top(scores, to_indices(labels).reshape(scores.shape[:-1]), k).reshape(labels.shape)


def _hot_class(op: str, y_true: Tensor, y_pred: Tensor) -> Tensor:
    return top_class(_scores(op, y_true, y_true, y_pred))


def accuracy(y_true: TensorLike, y_pred: TensorLike) -> Tensor:
    """1.0 where the two, of one shape, are equal, and 0.0 elsewhere.

    >>> tf.metrics.accuracy([1, 2, 3], [1, 0, 3])
    tensor([1., 0., 1.])
    """
    y_true, y_pred = to_pair("accuracy", y_true, y_pred)
    require_same_shape("accuracy", y_true, y_pred)
    return _equal(y_true, y_pred, float_dtype(y_pred)).float()


def binary_accuracy(y_true: TensorLike, y_pred: TensorLike, threshold: float = 0.5) -> Tensor:
    """The share of the last axis in which `y_pred > threshold` is the label: `[..., N]` to `[...]`.

    Unlike torchmetrics, it never applies a sigmoid. For logits, use a threshold of 0.

    >>> tf.metrics.binary_accuracy([[1, 0], [1, 1]], [[0.9, 0.2], [0.5, 0.6]])
    tensor([1.0000, 0.5000])
    """
    y_true, y_pred = to_pair("binary_accuracy", y_true, y_pred)
    require_rows("binary_accuracy", y_true, y_pred)
    dtype = float_dtype(y_pred)
    return (cast(y_true, dtype) == (cast(y_pred, dtype) > threshold)).float().mean(-1)


def categorical_accuracy(y_true: TensorLike, y_pred: TensorLike) -> Tensor:
    """1.0 where the one-hot label's class scores highest: `[..., C]` to `[...]`. A NaN never scores highest.

    >>> tf.metrics.categorical_accuracy([[0, 1], [1, 0]], [[0.2, 0.8], [0.4, 0.6]])
    tensor([1., 0.])
    """
    op = "categorical_accuracy"
    y_true, y_pred = to_pair(op, y_true, y_pred)
    return _class_matches(op, _hot_class(op, y_true, y_pred), y_true, y_pred).float()


def sparse_categorical_accuracy(y_true: TensorLike, y_pred: TensorLike) -> Tensor:
    """1.0 where the label scores highest: labels `[...]` or `[..., 1]` and scores `[..., C]` to `[...]`.

    >>> tf.metrics.sparse_categorical_accuracy([1, 0], [[0.2, 0.8], [0.4, 0.6]])
    tensor([1., 0.])
    """
    op = "sparse_categorical_accuracy"
    y_true, y_pred = to_pair(op, y_true, y_pred)
    matches = _class_matches(op, y_true, y_true, y_pred).float()
    return matches.squeeze(-1) if matches.ndim > 1 else matches


def top_k_categorical_accuracy(y_true: TensorLike, y_pred: TensorLike, k: int = 5) -> Tensor:
    """1.0 where the one-hot label's class is among the `k` highest: `[..., C]` to `[...]`.

    Unlike with `torch.topk`, all classes that tie count, and a row with a score that is not finite misses.

    >>> tf.metrics.top_k_categorical_accuracy([[0, 1, 0], [1, 0, 0]], [[0.1, 0.3, 0.6]] * 2, k=2)
    tensor([1., 0.])
    """
    op = "top_k_categorical_accuracy"
    y_true, y_pred = to_pair(op, y_true, y_pred)
    return _top_k_matches(op, _hot_class(op, y_true, y_pred), y_true, y_pred, to_int(op, "k", k)).float()


def sparse_top_k_categorical_accuracy(y_true: TensorLike, y_pred: TensorLike, k: int = 5) -> Tensor:
    """1.0 where the label is among the `k` highest of the scores `[..., C]`, in the shape of the labels.

    Unlike with `torch.topk`, all classes that tie count, and a row with a score that is not finite misses.

    >>> tf.metrics.sparse_top_k_categorical_accuracy([1, 0], [[0.1, 0.3, 0.6]] * 2, k=2)
    tensor([1., 0.])
    """
    op = "sparse_top_k_categorical_accuracy"
    y_true, y_pred = to_pair(op, y_true, y_pred)
    return _top_k_matches(op, y_true, y_true, y_pred, to_int(op, "k", k)).float()


class _Matches(FunctionMean):
    higher_is_better = True


class Accuracy(_Matches):
    """The share of elements in which the predictions equal the labels. It takes no argmax.

    >>> tf.metrics.Accuracy()([1, 2, 3, 4], [0, 2, 3, 4])
    tensor(0.7500)
    """

    _symmetric = True

    def __init__(self, name: str | None = "accuracy", dtype: DTypeLike | None = None, **options: Any) -> None:
        super().__init__(name, dtype, options)

    def _cast(self, y_true: Tensor, y_pred: Tensor, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
        return y_true, y_pred

    def _measure(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        require_same_shape(type(self).__name__, y_true, y_pred)
        return _equal(y_true, y_pred, self._working_dtype())


class BinaryAccuracy(FusedMean, _Matches):
    """The share of elements in which `y_pred > threshold` is the label.

    >>> tf.metrics.BinaryAccuracy()(y_true=[1, 1, 0, 0], y_pred=[0.9, 0.7, 0.0, 0.6])
    tensor(0.7500)
    """

    _term = BINARY_MATCH
    _by_rows = False

    def __init__(
        self,
        name: str | None = "binary_accuracy",
        dtype: DTypeLike | None = None,
        threshold: float = 0.5,
        **options: Any,
    ) -> None:
        super().__init__(name, dtype, options, threshold=float(threshold))

    def _number(self) -> float:
        return self._fn_kwargs["threshold"]

    def _measure(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        return y_true == (y_pred > self._number())


class CategoricalAccuracy(_Matches):
    """The mean of `categorical_accuracy`.

    >>> tf.metrics.CategoricalAccuracy()([[0, 1], [1, 0]], [[0.2, 0.8], [0.4, 0.6]])
    tensor(0.5000)
    """

    _symmetric = True

    def __init__(
        self, name: str | None = "categorical_accuracy", dtype: DTypeLike | None = None, **options: Any
    ) -> None:
        super().__init__(name, dtype, options)

    def _measure(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        op = type(self).__name__
        return _class_matches(op, _hot_class(op, y_true, y_pred), y_true, y_pred)


class SparseCategoricalAccuracy(_Matches):
    """The mean of `sparse_categorical_accuracy`.

    >>> tf.metrics.SparseCategoricalAccuracy()(y_true=[1, 0], y_pred=[[0.2, 0.8], [0.4, 0.6]])
    tensor(0.5000)
    """

    _sparse = True

    def __init__(
        self, name: str | None = "sparse_categorical_accuracy", dtype: DTypeLike | None = None, **options: Any
    ) -> None:
        super().__init__(name, dtype, options)

    def _measure(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        return _class_matches(type(self).__name__, y_true, y_true, y_pred)


class TopKCategoricalAccuracy(_Matches):
    """The mean of `top_k_categorical_accuracy`.

    >>> tf.metrics.TopKCategoricalAccuracy(k=2)(y_true=[[0, 1, 0], [1, 0, 0]], y_pred=[[0.1, 0.3, 0.6]] * 2)
    tensor(0.5000)
    """

    def __init__(
        self,
        k: int = 5,
        name: str | None = "top_k_categorical_accuracy",
        dtype: DTypeLike | None = None,
        **options: Any,
    ) -> None:
        super().__init__(name, dtype, options, k=to_int(type(self).__name__, "k", k))

    def _measure(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        op = type(self).__name__
        return _top_k_matches(op, _hot_class(op, y_true, y_pred), y_true, y_pred, self._fn_kwargs["k"])


class SparseTopKCategoricalAccuracy(_Matches):
    """The mean of `sparse_top_k_categorical_accuracy`.

    >>> tf.metrics.SparseTopKCategoricalAccuracy(k=2)(y_true=[1, 0], y_pred=[[0.1, 0.3, 0.6]] * 2)
    tensor(0.5000)
    """

    _sparse = True

    def __init__(
        self,
        k: int = 5,
        name: str | None = "sparse_top_k_categorical_accuracy",
        dtype: DTypeLike | None = None,
        **options: Any,
    ) -> None:
        super().__init__(name, dtype, options, k=to_int(type(self).__name__, "k", k))

    def _measure(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        return _top_k_matches(type(self).__name__, y_true, y_true, y_pred, self._fn_kwargs["k"])
