"""Raised-cosine windows."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from torchtf._core.devices import DeviceLike
from torchtf._core.dtypes import FLOATING, HALF, DTypeLike, require_dtype, to_dtype
from torchtf._core.export import export
from torchtf._core.shapes import IntLike, checked_shape, to_int


def _window(
    op: str, make: Callable[..., Tensor], length: Any, periodic: Any, dtype: DTypeLike, device: DeviceLike
) -> Tensor:
    dtype = to_dtype(op, "dtype", dtype)
    require_dtype(op, "dtype", dtype, FLOATING, ValueError)
    (size,) = checked_shape(op, "window_length", [to_int(op, "window_length", length)])
    wide = torch.float32 if dtype in HALF else dtype
    if periodic and size % 2 == 0:
        return make(size, True, dtype=wide, device=device).to(dtype)
    return make(size, False, dtype=wide, device=device).to(dtype)


@export("signal.hann_window")
def hann_window(
    window_length: IntLike,
    periodic: bool = True,
    dtype: DTypeLike = torch.float32,
    name: str | None = None,
    *,
    device: DeviceLike = None,
) -> Tensor:
    """Return a Hann window `[window_length]`.

    Unlike `torch.hann_window`, a window of odd length is symmetric even if `periodic`.

    >>> tf.signal.hann_window(3)
    tensor([0., 1., 0.])
    """
    return _window("signal.hann_window", torch.hann_window, window_length, periodic, dtype, device)


@export("signal.hamming_window")
def hamming_window(
    window_length: IntLike,
    periodic: bool = True,
    dtype: DTypeLike = torch.float32,
    name: str | None = None,
    *,
    device: DeviceLike = None,
) -> Tensor:
    """Return a Hamming window `[window_length]`, which at an odd length is symmetric even if `periodic`.

    >>> tf.signal.hamming_window(3)
    tensor([0.0800, 1.0000, 0.0800])
    """
    return _window("signal.hamming_window", torch.hamming_window, window_length, periodic, dtype, device)
