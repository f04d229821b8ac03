"""Non-maximum suppression. Each choice depends on the one before, so it runs on the host."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torchtf._core.convert import TensorLike, to_tensor
from torchtf._core.errors import InvalidArgumentError
from torchtf._core.export import export
from torchtf._core.shapes import IntLike, require_scalar, to_int
from torchtf._core.tracing import same_shape
from torchtf._native import define
from torchtf.ops.math.operands import pair

_DTYPES = frozenset({torch.float32, torch.float16})
_BLOCK = 64


def _corners(boxes: np.ndarray) -> np.ndarray:
    """Return the rows top, left, bottom, right and area, in float32."""
    first, second = boxes.T.astype(np.float32).reshape(2, 2, -1)
    low, high = np.minimum(first, second), np.maximum(first, second)
    return np.concatenate([low, high, (high[:1] - low[:1]) * (high[1:] - low[1:])])


def _overlaps(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return the intersection over union of each of the corners `a` with each of `b`."""
    a, b = a[:, :, None], b[:, None]
    sides = np.maximum(np.minimum(a[2:4], b[2:4]) - np.maximum(a[:2], b[:2]), 0)
    shared = sides[0] * sides[1]
    return np.fmax(shared / (a[4] + b[4] - shared), 0)


def _hard(corners: np.ndarray, scores: np.ndarray, limit: int, threshold: np.floating) -> list[int]:
    order = np.argsort(-scores, kind="stable")
    kept: list[int] = []
    for start in range(0, len(order), _BLOCK):
        if len(kept) >= limit:
            break
        block = order[start : start + _BLOCK]
        if kept:
            overlaps = _overlaps(corners[:, kept], corners[:, block]).astype(scores.dtype, copy=False)
            block = block[~(overlaps > threshold).any(0)]
        own = corners[:, block]
        clashes = _overlaps(own, own).astype(scores.dtype, copy=False) > threshold
        dropped = np.zeros(len(block), bool)
        for position, box in enumerate(block.tolist()):
            if not dropped[position]:
                kept.append(box)
                dropped |= clashes[position]
    return kept[:limit]


def _soft(corners: np.ndarray, scores: np.ndarray, limit: int, floor: np.floating, sigma: float) -> list[int]:
    """Return the choices, and leave the decayed score of each in `scores`."""
    original, waiting = scores.copy(), np.arange(len(scores))
    scale = np.float32(-0.5) / np.float32(sigma)
    kept: list[int] = []
    while len(waiting) and len(kept) < limit:
        # Decay raises a negative score, but TensorFlow takes such boxes in their first order.
        best = waiting[np.minimum(scores[waiting], original[waiting]).argmax()]
        kept.append(best)
        waiting = waiting[waiting != best]
        overlap = _overlaps(corners[:, best : best + 1], corners[:, waiting])[0]
        scores[waiting] *= np.exp(scale * overlap * overlap)
        waiting = waiting[scores[waiting] > floor]
    return kept


def _select(
    boxes: Tensor, scores: Tensor, limit: int, iou_threshold: float, score_threshold: float, sigma: float
) -> tuple[Tensor, Tensor]:
    values = scores.numpy(force=True)
    with np.errstate(all="ignore"):
        floor, threshold = values.dtype.type(score_threshold), values.dtype.type(iou_threshold)
        candidates = np.flatnonzero(values > floor)
        corners, values = _corners(boxes.numpy(force=True)[candidates]), values[candidates]
        kept = (
            _soft(corners, values, limit, floor, sigma) if sigma else _hard(corners, values, limit, threshold)
        )
    chosen = torch.from_numpy(candidates[kept].astype(np.int32))
    return chosen.to(scores.device), torch.from_numpy(values[kept]).to(scores.device)


def _unknown_count(boxes: Tensor, scores: Tensor, *_: Any) -> tuple[Tensor, Tensor]:
    count = torch.library.get_ctx().new_dynamic_size()
    return scores.new_empty(count, dtype=torch.int32), scores.new_empty(count)


_suppress = define(
    "suppress_boxes(Tensor boxes, Tensor scores, SymInt limit, float iou_threshold, float score_threshold, "
    "float sigma) -> (Tensor, Tensor)",
    _select,
    accepts=lambda boxes, *_: boxes.dtype is torch.float32,
    fake=_unknown_count,
)


def _number(op: str, arg: str, value: Any) -> float:
    if type(value) is float:
        return value
    scalar = to_tensor(op, arg, value, device="cpu")
    require_scalar(op, arg, scalar)
    return float(scalar.detach())


def _suppression(
    op: str,
    boxes: Any,
    scores: Any,
    max_output_size: Any,
    iou_threshold: Any,
    score_threshold: Any,
    sigma: Any,
) -> tuple[Tensor, Tensor]:
    if not isinstance(boxes, Tensor) and not isinstance(scores, Tensor):
        boxes = to_tensor(op, "boxes", boxes, torch.float32)
    boxes, scores = pair(op, boxes, scores, _DTYPES, ("boxes", "scores"))
    if scores.dim() != 1 or not same_shape(boxes.shape, (scores.shape[0], 4)):
        raise InvalidArgumentError(
            f"{op}: boxes and scores must be [n, 4] and [n], "
            f"not {tuple(boxes.shape)} and {tuple(scores.shape)}"
        )
    limit = to_int(op, "max_output_size", max_output_size)
    overlap, sigma = _number(op, "iou_threshold", iou_threshold), _number(op, "soft_nms_sigma", sigma)
    if not 0 <= overlap <= 1:
        raise InvalidArgumentError(f"{op}: iou_threshold must be in [0, 1], not {overlap}")
    if limit < 0 or not sigma >= 0:
        arg, value = ("max_output_size", limit) if limit < 0 else ("soft_nms_sigma", sigma)
        raise InvalidArgumentError(f"{op}: {arg} must not be negative, but is {value}")
    return _suppress(boxes, scores, limit, overlap, _number(op, "score_threshold", score_threshold), sigma)


@export("image.non_max_suppression")
def non_max_suppression(
    boxes: TensorLike,
    scores: TensorLike,
    max_output_size: IntLike,
    iou_threshold: TensorLike = 0.5,
    score_threshold: TensorLike = -math.inf,
    name: str | None = None,
) -> Tensor:
    """Return the int32 indices of the best of `[n, 4]` boxes, dropping any that overlaps a better one.

    A box is any two opposite corners, `(y1, x1, y2, x2)`. Of equal scores the first wins. It waits for the
    device, since the length of the result depends on the values.

    >>> tf.image.non_max_suppression([[0, 0, 4, 4], [0, 0, 4, 3], [5, 5, 6, 6]], [0.5, 0.9, 0.1], 10)
    tensor([1, 2], dtype=torch.int32)
    """
    op = "non_max_suppression"
    return _suppression(op, boxes, scores, max_output_size, iou_threshold, score_threshold, 0.0)[0]


@export("image.non_max_suppression_with_scores")
def non_max_suppression_with_scores(
    boxes: TensorLike,
    scores: TensorLike,
    max_output_size: IntLike,
    iou_threshold: TensorLike = 0.5,
    score_threshold: TensorLike = -math.inf,
    soft_nms_sigma: TensorLike = 0.0,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """Return the indices of `non_max_suppression` and their scores, which have no gradient.

    With `soft_nms_sigma > 0` an overlap drops no box, but scales its score by `exp(-iou^2 / (2 * sigma))`.

    >>> tf.image.non_max_suppression_with_scores([[0, 0, 1, 1]] * 2, [1.0, 1.0], 10, soft_nms_sigma=0.5)
    (tensor([0, 1], dtype=torch.int32), tensor([1.0000, 0.3679]))
    """
    op = "non_max_suppression_with_scores"
    return _suppression(op, boxes, scores, max_output_size, iou_threshold, score_threshold, soft_nms_sigma)
