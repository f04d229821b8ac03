"""Converting and checking images and their sizes."""

from typing import Any

import torch
from torch import Tensor

from torchtf._core.convert import to_tensor
from torchtf._core.dtypes import REAL
from torchtf._core.errors import InvalidArgumentError
from torchtf._core.shapes import to_ints
from torchtf._core.tracing import known
from torchtf.ops.nn.windows import is_empty

RESIZABLE = REAL - {torch.uint32, torch.uint64}


def to_image(op: str, arg: str, value: Any, ranks: tuple[int, ...] = (3, 4)) -> Tensor:
    """Return `[height, width, channels]` or a batch of them, none of the three empty."""
    x = to_tensor(op, arg, value)
    if x.dim() not in ranks or is_empty(x.shape[-3:]):
        batch = "[batch,] " if 3 in ranks else "batch, "
        raise InvalidArgumentError(
            f"{op}: {arg} must be a non-empty [{batch}height, width, channels], not {tuple(x.shape)}"
        )
    return x


def to_size(op: str, arg: str, value: Any) -> list[int]:
    """Return a positive height and width."""
    size = to_ints(op, arg, value)
    if len(size) != 2 or known(size[0] < 1) or known(size[1] < 1):
        raise InvalidArgumentError(f"{op}: {arg} must be a positive height and width, not {size}")
    return size


def require_channels(
    op: str,
    arg: str,
    x: Tensor,
    channels: int,
    min_rank: int = 1,
    error: type[Exception] = InvalidArgumentError,
) -> None:
    """Refuse pixels with another number of channels."""
    if x.dim() < min_rank or known(x.shape[-1] != channels):
        raise error(
            f"{op}: {arg} must have rank {min_rank} or more and a last axis of size {channels}, "
            f"but has shape {tuple(x.shape)}"
        )
