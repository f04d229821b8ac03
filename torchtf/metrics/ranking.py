"""The op behind the accuracies: which class scores highest."""

import math

import torch
from torch import Tensor

from torchtf._native import define


def _is_wide_float(scores: Tensor, *_: object) -> bool:
    return scores.dtype == torch.float32 or scores.dtype == torch.float64


def _top_class(scores: Tensor) -> Tensor:
    # torch's argmax would pick a NaN, which TensorFlow's passes over.
    return scores.nan_to_num(-math.inf, math.inf, -math.inf).argmax(-1)


# Floating scores [..., C] with C > 0, to the int64 position [...] of the first largest that is not NaN.
top_class = define("top_class(Tensor scores) -> Tensor", _top_class, accepts=_is_wide_float, inline=True)
