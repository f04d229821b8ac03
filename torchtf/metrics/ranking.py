"""The two ops behind the accuracies: which class scores highest, and whether one is among the k highest."""

import math

import torch
from torch import Tensor

from torchtf._native import define


def _is_wide_float(scores: Tensor, *_: object) -> bool:
    return scores.dtype == torch.float32 or scores.dtype == torch.float64


def _top_class(scores: Tensor) -> Tensor:
    # torch's argmax would pick a NaN, which TensorFlow's passes over.
    return scores.nan_to_num(-math.inf, math.inf, -math.inf).argmax(-1)


def _among_top(scores: Tensor, labels: Tensor, k: int) -> Tensor:
    inside = labels.clamp(0, scores.shape[-1] - 1)
    higher = (scores > scores.gather(-1, inside.unsqueeze(-1))).sum(-1)
    return (higher < k) & (labels == inside) & (scores.abs().amax(-1) < math.inf)


# Floating scores [..., C] with C > 0, to the int64 position [...] of the first largest that is not NaN.
top_class = define("top_class(Tensor scores) -> Tensor", _top_class, accepts=_is_wide_float, inline=True)

# The same scores and int64 labels [...], to whether fewer than k classes score higher than the label. It is
# false where the label is no class, or a score is not finite.
among_top = define(
    "among_top(Tensor scores, Tensor labels, int k) -> Tensor",
    _among_top,
    accepts=_is_wide_float,
    inline=True,
)
