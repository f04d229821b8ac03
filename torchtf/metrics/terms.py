"""The element-wise terms that `accumulate` can compute while it sums them."""

import math

import torch
from torch import Tensor

from torchtf.metrics.inputs import EPSILON
from torchtf.ops.math.extrema import clamped

# The kernel's `Term` has the same order. It takes float64 up to SQUARED_ERROR.
(
    VALUE,
    ABSOLUTE_ERROR,
    SQUARED_ERROR,
    BINARY_MATCH,
    PERCENTAGE_ERROR,
    LOG_ERROR,
    LOG_COSH,
    CROSSENTROPY,
    LOGIT_CROSSENTROPY,
    DIVERGENCE,
    POISSON,
    HINGE,
    SQUARED_HINGE,
) = range(13)


def clip(probabilities: Tensor) -> Tensor:
    """Keep probabilities away from 0 and 1."""
    return clamped(probabilities, EPSILON, 1 - EPSILON)


def smooth(y_true: Tensor, smoothing: float, classes: int) -> Tensor:
    """Spread a share of each label over all classes."""
    return y_true * (1 - smoothing) + smoothing / classes if smoothing else y_true


def percentage_errors(y_true: Tensor, errors: Tensor) -> Tensor:
    """The sizes of the errors, in percent of the labels."""
    return 100 * (errors.abs() / clamped(y_true.abs(), EPSILON))


def log_errors(y_true: Tensor, y_pred: Tensor) -> Tensor:
    """The squared difference of `log(1 + y)`."""
    return (clamped(y_pred, EPSILON).log1p() - clamped(y_true, EPSILON).log1p()).square()


def log_coshes(errors: Tensor) -> Tensor:
    """`log(cosh(errors))`, which does not overflow."""
    size = errors.abs()
    return size + torch.nn.functional.softplus(-2 * size) - math.log(2)


def log_likelihoods(y_true: Tensor, y_pred: Tensor, from_logits: bool, smoothing: float) -> Tensor:
    """The binary cross-entropies, negated."""
    y_true = smooth(y_true, smoothing, 2)
    if from_logits:
        # `where`, since the kinks of relu and abs would give the wrong gradient at 0.
        positive = y_pred >= 0
        tail = torch.where(positive, -y_pred, y_pred).exp().log1p()
        return y_pred * y_true - torch.where(positive, y_pred, 0) - tail
    y_pred = clip(y_pred)
    return torch.addcmul(y_true * (y_pred + EPSILON).log_(), 1 - y_true, (1 - y_pred).add_(EPSILON).log_())


def divergences(y_true: Tensor, y_pred: Tensor) -> Tensor:
    """`y_true * log(y_true / y_pred)`, with both clipped."""
    y_true, y_pred = clamped(y_true, EPSILON, 1), clamped(y_pred, EPSILON, 1)
    return y_true * (y_true / y_pred).log()


def poisson_terms(y_true: Tensor, y_pred: Tensor) -> Tensor:
    """`y_pred - y_true * log(y_pred + epsilon)`."""
    return torch.addcmul(y_pred, y_true, (y_pred + EPSILON).log_(), value=-1)


def shortfalls(y_true: Tensor, y_pred: Tensor) -> Tensor:
    """`max(1 - y_true * y_pred, 0)`, where a label of 0 means -1 if every label is 0 or 1."""
    # It stays a tensor, since a branch on it would wait for the device.
    binary = torch.addcmul(y_true, y_true, y_true, value=-1).detach().abs_().sum().eq(0).to(y_true.dtype)
    signs = torch.addcmul(-binary, y_true, 1 + binary)
    return clamped(torch.addcmul(torch.ones_like(binary), signs, y_pred, value=-1), 0)


def pair_terms(term: int, y_true: Tensor, y_pred: Tensor, number: float, wide: torch.dtype) -> Tensor:
    """The terms of a pair with no graph. `number` is the threshold of a match, or the labels' smoothing."""
    if term <= SQUARED_ERROR:
        errors = y_pred.to(dtype=wide, copy=True).sub_(y_true)
        return errors.square_() if term == SQUARED_ERROR else errors.abs_()
    if term == BINARY_MATCH:
        return y_true == (y_pred > number)
    if term == PERCENTAGE_ERROR:
        return percentage_errors(y_true, y_pred - y_true)
    if term == LOG_ERROR:
        return log_errors(y_true, y_pred)
    if term == LOG_COSH:
        return log_coshes(y_pred - y_true)
    if term <= LOGIT_CROSSENTROPY:
        return log_likelihoods(y_true, y_pred, term == LOGIT_CROSSENTROPY, number).neg_()
    if term == DIVERGENCE:  # A row's value is its sum, where that of the others is its mean.
        return divergences(y_true, y_pred) * y_pred.shape[-1]
    if term == POISSON:
        return poisson_terms(y_true, y_pred)
    terms = shortfalls(y_true, y_pred)
    return terms if term == HINGE else terms.square_()
