"""The element-wise terms that `accumulate` can compute while it sums them."""

import torch
from torch import Tensor

# The kernel's `Term` has the same order.
VALUE, ABSOLUTE_ERROR, SQUARED_ERROR, BINARY_MATCH, POISSON, HINGE, SQUARED_HINGE = range(7)


def poisson_terms(y_true: Tensor, y_pred: Tensor, epsilon: float) -> Tensor:
    """`y_pred - y_true * log(y_pred + epsilon)`."""
    return torch.addcmul(y_pred, y_true, (y_pred + epsilon).log_(), value=-1)


def shortfalls(y_true: Tensor, y_pred: Tensor) -> Tensor:
    """`max(1 - y_true * y_pred, 0)`, where a label of 0 means -1 if every label is 0 or 1."""
    # It stays a tensor, since a branch on it would wait for the device.
    binary = torch.addcmul(y_true, y_true, y_true, value=-1).detach().abs_().sum().eq(0).to(y_true.dtype)
    signs = torch.addcmul(-binary, y_true, 1 + binary)
    return torch.addcmul(torch.ones_like(binary), signs, y_pred, value=-1).clamp_min(0)


def pair_terms(term: int, y_true: Tensor, y_pred: Tensor, number: float, wide: torch.dtype) -> Tensor:
    """The terms of a pair with no graph. `number` is the threshold of a match, or Poisson's epsilon."""
    if term == BINARY_MATCH:
        return y_true == (y_pred > number)
    if term == POISSON:
        return poisson_terms(y_true, y_pred, number)
    if term >= HINGE:
        terms = shortfalls(y_true, y_pred)
        return terms if term == HINGE else terms.square_()
    errors = y_pred.to(dtype=wide, copy=True).sub_(y_true)
    return errors.square_() if term == SQUARED_ERROR else errors.abs_()
