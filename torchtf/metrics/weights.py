"""How Keras lines `sample_weight` up with the values."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from torchtf._core.errors import InvalidArgumentError
from torchtf.metrics.inputs import WIDE_INTEGERS, broadcasts, to_operand, together
from torchtf.metrics.state import state_dtype


def to_weights(op: str, sample_weight: Any, values: Tensor) -> tuple[Tensor, Tensor]:
    """The weights as float32 or float64, and the values, on one device. A scalar may stay on the host."""
    if type(sample_weight) is int:
        sample_weight = float(sample_weight)
    weights = to_operand(op, "sample_weight", sample_weight)
    if not (weights.is_cpu and (values.is_cpu or weights.ndim == 0)):
        weights, values = together(op, sample_weight=weights, values=values)
    dtype = weights.dtype
    if dtype != torch.float32 and dtype != torch.float64:
        weights = weights.to(state_dtype(weights.device) if dtype in WIDE_INTEGERS else torch.float32)
    return weights, values


def misfit(op: str, weights: Tensor, shape: Sequence[int]) -> InvalidArgumentError:
    """The error for weights that do not fit values of this shape."""
    return InvalidArgumentError(
        f"{op}: sample_weight must be a scalar, or line up with the leading axes of the values, but "
        f"sample_weight has shape {tuple(weights.shape)} and the values {tuple(shape)}"
    )


def match_rank(op: str, weights: Tensor, shape: torch.Size) -> Tensor:
    """Add or drop a last axis of 1, where the weights are one axis away from values of this shape."""
    extra = weights.ndim - len(shape)
    if weights.ndim == 0 or extra not in (1, -1):
        return weights
    if extra == -1:
        return weights.unsqueeze(-1)
    if weights.shape[-1] != 1:
        raise misfit(op, weights, shape)
    return weights.squeeze(-1)


def spreads(weights: Tensor, shape: torch.Size) -> bool:
    """Whether the weights give each value of this shape one weight, by being repeated."""
    if weights.ndim == 0:
        return True
    return weights.ndim == len(shape) and all(w in (1, v) for w, v in zip(weights.shape, shape, strict=True))


def apply_mask(op: str, weights: Tensor, mask: Tensor) -> Tensor:
    """The weights, made 0 where `mask` is false."""
    matched = match_rank(op, weights, mask.shape)
    if not broadcasts(matched.shape, mask.shape):
        raise misfit(op, weights, mask.shape)
    return matched * mask.to(torch.float32)


def fit(op: str, values: Tensor, weights: Tensor, reduction: str) -> tuple[Tensor, Tensor, int]:
    """Values, weights that spread over them, and how many of those values count as one."""
    matched = match_rank(op, weights, values.shape)
    if spreads(matched, values.shape):
        return values, matched, 1

    # Keras folds the axes that the weights lack, and then multiplies by numpy's rules.
    leading, trailing = values.shape[: matched.ndim], values.shape[matched.ndim :]
    if not broadcasts(matched.shape, leading):
        raise misfit(op, weights, values.shape)
    group = 1 if reduction == "sum" else math.prod(trailing)
    if matched.shape == leading and group > 0:
        return values, matched.reshape(*leading, *[1] * len(trailing)), group
    values = values.to(state_dtype(values.device))
    if trailing:
        values = values.flatten(matched.ndim).sum(-1) / group
    values, spread = torch.broadcast_tensors(values, matched)
    if reduction == "weighted_mean":  # Here a weight counts once, however many values it meets.
        return values.sum_to_size(matched.shape), matched, 1
    return values, spread, 1
