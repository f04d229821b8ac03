"""How unlikely the labels are under the predicted distributions."""

import math

import torch
from torch import Tensor

from torchtf._core.convert import TensorLike
from torchtf._core.errors import InvalidArgumentError
from torchtf._core.shapes import to_axis, to_int
from torchtf._core.tracing import readable
from torchtf.metrics.inputs import (
    cast,
    float_dtype,
    pair_error,
    require_same_shape,
    to_floats,
    to_indices,
    to_pair,
)
from torchtf.metrics.rows import by_rows
from torchtf.metrics.terms import clip, divergences, log_likelihoods, poisson_terms, smooth


def binary_crossentropy(
    y_true: TensorLike,
    y_pred: TensorLike,
    from_logits: bool = False,
    label_smoothing: float = 0.0,
    axis: int = -1,
) -> Tensor:
    """The mean over `axis` of each element's cross-entropy: `[..., N]` to `[...]`.

    Probabilities are kept 1e-7 away from 0 and 1, so a sure miss costs about 15.4, not torch's 100.

    >>> tf.metrics.binary_crossentropy([[0, 1]], [[0.5, 0.5]])
    tensor([0.6931])
    """
    op = "binary_crossentropy"
    y_true, y_pred = to_floats(op, y_true, y_pred)
    if from_logits:
        require_same_shape(op, y_true, y_pred)
    logs = log_likelihoods(y_true, y_pred, from_logits, label_smoothing)
    return -logs.mean(to_axis(op, "axis", axis, logs.ndim))


@by_rows
def _row_crossentropy(y_true: Tensor, y_pred: Tensor) -> Tensor:
    return -(y_true * clip(y_pred / y_pred.sum(-1, keepdim=True)).log()).sum(-1)


def categorical_crossentropy(
    y_true: TensorLike,
    y_pred: TensorLike,
    from_logits: bool = False,
    label_smoothing: float = 0.0,
    axis: int = -1,
) -> Tensor:
    """The cross-entropy of one-hot or soft labels along `axis`: `[..., C]` to `[...]`.

    Unlike `torch.nn.functional.cross_entropy`, it takes probabilities by default, and classes come last.

    >>> tf.metrics.categorical_crossentropy([[0, 1], [1, 0]], [[0.5, 0.5], [0.1, 0.9]])
    tensor([0.6931, 2.3026])
    """
    op = "categorical_crossentropy"
    y_true, y_pred = to_floats(op, y_true, y_pred)
    require_same_shape(op, y_true, y_pred)
    axis = to_axis(op, "axis", axis, y_pred.ndim)
    y_true = smooth(y_true, label_smoothing, y_true.shape[axis])
    if from_logits:
        return -(y_true * y_pred.log_softmax(axis)).sum(axis)
    if axis != y_pred.ndim - 1:
        y_true, y_pred = y_true.movedim(axis, -1), y_pred.movedim(axis, -1)
    return _row_crossentropy(y_true, y_pred)


def sparse_categorical_crossentropy(
    y_true: TensorLike,
    y_pred: TensorLike,
    from_logits: bool = False,
    axis: int = -1,
    ignore_class: int | None = None,
) -> Tensor:
    """The cross-entropy of class indices `[...]` or `[..., 1]`, with classes along `axis`: to `[...]`.

    Unlike `torch.nn.functional.cross_entropy`, it takes probabilities by default, and classes come last.
    A label of `ignore_class` gives 0, and a metric does not count it. Any other label that is no class
    raises on the CPU, and gives NaN on another device or in compiled code.

    >>> y_pred = [[0.5, 0.5], [0.1, 0.9], [0.5, 0.5]]
    >>> tf.metrics.sparse_categorical_crossentropy([1, 0, -1], y_pred, ignore_class=-1)
    tensor([0.6931, 2.3026, 0.0000])
    """
    op = "sparse_categorical_crossentropy"
    y_true, y_pred = to_pair(op, y_true, y_pred)
    scores = cast(y_pred, float_dtype(y_pred)).movedim(to_axis(op, "axis", axis, y_pred.ndim), -1)
    samples, classes = scores.shape[:-1], scores.shape[-1]
    fits = y_true.shape == samples if y_true.ndim == len(samples) else y_true.numel() == math.prod(samples)
    if not fits or classes == 0:
        raise pair_error(op, "there must be one label for each row of predictions", y_true, y_pred)

    labels = to_indices(y_true).reshape(samples)
    kept = None if ignore_class is None else labels != to_int(op, "ignore_class", ignore_class)
    if kept is not None:
        labels = labels * kept
    inside = labels.clamp(0, classes - 1)
    checked = readable(labels)
    if checked and not torch.equal(labels, inside):
        raise InvalidArgumentError(
            f"{op}: y_true holds {labels[labels != inside][0].item()}, which is outside [0, {classes}) for "
            f"y_pred with shape {tuple(y_pred.shape)}"
        )
    if from_logits:
        losses = -scores.log_softmax(-1).gather(-1, inside.unsqueeze(-1)).squeeze(-1)
    else:
        scores = clip(scores)
        losses = (scores.sum(-1) / scores.gather(-1, inside.unsqueeze(-1)).squeeze(-1)).log()
    if not checked:
        losses = losses.masked_fill(labels != inside, math.nan)
    if kept is None:
        return losses if samples else losses.reshape([1] if y_true.ndim else [])
    losses = torch.where(kept, losses, 0)
    # As in Keras, so that the mask reaches a `MeanMetricWrapper` through the user's own function.
    losses._keras_mask = kept  # type: ignore[attr-defined]
    return losses


def kl_divergence(y_true: TensorLike, y_pred: TensorLike) -> Tensor:
    """The sum of `y_true * log(y_true / y_pred)`, both clipped to [1e-7, 1]: `[..., C]` to `[...]`.

    Unlike `torch.nn.functional.kl_div`, it takes the labels first and no logarithms.

    >>> tf.metrics.kl_divergence([[0, 1]], [[0.5, 0.5]])
    tensor([0.6931])
    """
    return divergences(*to_floats("kl_divergence", y_true, y_pred)).sum(-1)


def poisson(y_true: TensorLike, y_pred: TensorLike) -> Tensor:
    """The mean of `y_pred - y_true * log(y_pred + 1e-7)`: `[..., N]` to `[...]`.

    Unlike `torch.nn.functional.poisson_nll_loss`, it takes the rate and not its logarithm.

    >>> tf.metrics.poisson([[0, 1]], [[2.0, 1.0]])
    tensor([1.5000])
    """
    return poisson_terms(*to_floats("poisson", y_true, y_pred)).mean(-1)
