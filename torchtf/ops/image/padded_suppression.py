"""Non-maximum suppression over a batch, with a result of fixed size."""

import math

import torch
from torch import Tensor

from torchtf._core.convert import TensorLike, to_tensor
from torchtf._core.devices import same_device
from torchtf._core.errors import InvalidArgumentError
from torchtf._core.export import export
from torchtf._core.shapes import IntLike, to_shape


def _choose(boxes: Tensor, limit: int, threshold: float) -> Tensor:
    """Mark the boxes that survive, in each row of `[batch, n, 4]` boxes that are sorted best first."""
    low, high = boxes[..., :2], boxes[..., 2:]
    areas = (high - low).prod(-1)
    # As in TensorFlow, a box with no positive coordinate is padding, though it may still suppress others.
    real, waiting = (boxes > 0).any(-1), (boxes != 0).any(-1)
    kept = torch.zeros_like(real)
    rows = torch.arange(len(boxes), device=boxes.device)
    while (waiting := waiting & (kept.sum(1, keepdim=True) < limit)).any():
        best = rows, waiting.byte().argmax(1)
        kept[best] |= waiting[best] & real[best]
        waiting[best] = False
        sides = torch.minimum(high, high[best][:, None]) - torch.maximum(low, low[best][:, None])
        shared = sides.clamp_min(0).prod(-1)
        overlap = shared / (areas + areas[best][:, None] - shared + 1e-8)
        waiting &= (overlap < threshold) | (overlap == 0)
    return kept


@export("image.non_max_suppression_padded")
def non_max_suppression_padded(
    boxes: TensorLike,
    scores: TensorLike,
    max_output_size: IntLike,
    iou_threshold: float = 0.5,
    score_threshold: float = -math.inf,
    pad_to_max_output_size: bool = False,
    name: str | None = None,
    sorted_input: bool = False,
    canonicalized_coordinates: bool = False,
    tile_size: int = 512,
) -> tuple[Tensor, Tensor]:
    """Choose among `[..., n, 4]` boxes by `[..., n]` scores. Return the indices, and how many are valid.

    With `pad_to_max_output_size`, which a batch needs, zeros pad the indices to `[..., max_output_size]`.
    Unlike in `non_max_suppression`, an overlap equal to the threshold suppresses, and the first box decides
    the order of the corners for all. `tile_size` only tunes TensorFlow's speed.

    >>> boxes, scores = [[0.0, 0, 4, 4], [0, 0, 4, 3], [5, 5, 6, 6]], [0.5, 0.9, 0.1]
    >>> tf.image.non_max_suppression_padded(boxes, scores, 3, pad_to_max_output_size=True)
    (tensor([1, 2, 0], dtype=torch.int32), tensor(2, dtype=torch.int32))
    """
    op = "non_max_suppression_padded"
    x, ranks = same_device(op, boxes=to_tensor(op, "boxes", boxes), scores=to_tensor(op, "scores", scores))
    (limit,) = to_shape(op, "max_output_size", max_output_size)
    if x.dim() < 2 or x.shape[-1] != 4 or ranks.numel() * 4 != x.numel() or not ranks.numel():
        raise InvalidArgumentError(
            f"{op}: boxes and scores must have shapes (..., n, 4) and (..., n) and not be empty, "
            f"not {tuple(x.shape)} and {tuple(ranks.shape)}"
        )
    if x.dim() > 2 and not pad_to_max_output_size:
        raise ValueError(f"{op}: boxes of shape {tuple(x.shape)} are a batch, so set pad_to_max_output_size")
    batch, count = x.shape[:-2], x.shape[-2]
    x, ranks = x.detach().reshape(-1, count, 4).float(), ranks.detach().reshape(-1, count)
    if score_threshold != -math.inf:
        passed = ranks > score_threshold
        x, ranks = x * passed[..., None], ranks * passed
    if not canonicalized_coordinates:
        x = torch.where((x[0, 0, :2] <= x[0, 0, 2:]).repeat(2), x, x.roll(2, -1))
    order = (torch.zeros_like(ranks) if sorted_input else ranks).argsort(dim=1, descending=True, stable=True)
    kept = _choose(x.take_along_dim(order[..., None], 1), limit, iou_threshold)
    # Each survivor goes to its place among the survivors, and all the others to one spare column.
    places = torch.where(kept, kept.cumsum(1) - 1, limit)
    indices = order.new_zeros(len(x), limit + 1).scatter(1, places, order)[:, :limit].int()
    valid = kept.sum(1, dtype=torch.int32).view(batch)
    return indices.reshape(*batch, limit) if pad_to_max_output_size else indices[0, : int(valid)], valid
