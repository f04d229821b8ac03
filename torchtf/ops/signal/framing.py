"""Cutting signals into frames, and their short-time Fourier transform."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from torchtf._core.convert import TensorLike, to_tensor
from torchtf._core.devices import move
from torchtf._core.dtypes import as_dtype_of, as_signed
from torchtf._core.errors import InvalidArgumentError
from torchtf._core.export import export
from torchtf._core.shapes import IntLike, require_scalar, to_axis, to_int
from torchtf._core.tracing import known
from torchtf.ops.math.operands import WIDE_FLOATS, operand, pair
from torchtf.ops.signal.fourier import rfft
from torchtf.ops.signal.windows import hamming_window, hann_window


def _at_least(op: str, arg: str, value: Any, least: int) -> int:
    size = to_int(op, arg, value)
    if known(size < least):
        raise InvalidArgumentError(f"{op}: {arg} must be at least {least}, not {size}")
    return size


def _frames(op: str, x: Tensor, length: int, frame_step: Any, pad_value: Any, axis: Any) -> Tensor:
    """Return the frames, perhaps as a view in which they overlap. A `pad_value` of None means no padding."""
    if not x.dim():
        raise ValueError(f"{op}: the signal must have at least one axis, but is a scalar")
    step, axis = _at_least(op, "frame_step", frame_step, 1), to_axis(op, "axis", axis, x.dim(), IndexError)
    before, size, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    if pad_value is not None:
        value = move(op, "pad_value", to_tensor(op, "pad_value", pad_value, x.dtype, x.device), x.device)
        require_scalar(op, "pad_value", value, ValueError)
        missing = (size - 1) // step * step + length - size
        if size and missing > 0:
            x = torch.cat([x, value.detach().expand(*before, missing, *after)], axis)
    if x.shape[axis] < length or (pad_value is not None and not size):
        return x.narrow(axis, 0, 0).reshape(*before, 0, length, *after)
    frames = x.unfold(axis, length, step).movedim(-1, axis + 1)
    return frames if pad_value is None else frames.narrow(axis, 0, (size + step - 1) // step)


@export("signal.frame")
def frame(
    signal: TensorLike,
    frame_length: IntLike,
    frame_step: IntLike,
    pad_end: bool = False,
    pad_value: TensorLike = 0,
    axis: IntLike = -1,
    name: str | None = None,
) -> Tensor:
    """Replace `axis` by two axes, `[frames, frame_length]`, with a frame every `frame_step` samples.

    With `pad_end`, frames go on as long as they start inside the signal. Unlike `Tensor.unfold` it returns
    its own memory, and gives no frames for a short signal instead of raising.

    >>> tf.signal.frame([1, 2, 3], 2, 2, pad_end=True)
    tensor([[1, 2],
            [3, 0]], dtype=torch.int32)
    """
    op = "signal.frame"
    x, length = to_tensor(op, "signal", signal), _at_least(op, "frame_length", frame_length, 0)
    frames = _frames(op, x, length, frame_step, pad_value if pad_end else None, axis)
    return as_dtype_of(as_signed(frames).clone(memory_format=torch.contiguous_format), x)


@export("signal.stft")
def stft(
    signals: TensorLike,
    frame_length: IntLike,
    frame_step: IntLike,
    fft_length: IntLike | None = None,
    window_fn: Callable[..., TensorLike] | None = hann_window,
    pad_end: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return the spectra `[..., frames, fft_length // 2 + 1]` of windowed frames of real signals.

    `fft_length` defaults to the next power of two. Unlike `torch.stft`, it centres nothing, pads each frame
    on the right, has a window by default, and puts the frames before the frequencies.

    >>> tf.signal.stft(tf.ones([100]), frame_length=20, frame_step=10).shape
    torch.Size([9, 17])
    """
    op = "signal.stft"
    x, length = operand(op, signals, WIDE_FLOATS, "signals"), _at_least(op, "frame_length", frame_length, 1)
    size = 1 if fft_length is None else _at_least(op, "fft_length", fft_length, 1)
    while fft_length is None and size < length:
        size *= 2
    frames = _frames(op, x, length, frame_step, 0 if pad_end else None, -1)
    if window_fn is hann_window or window_fn is hamming_window:
        frames = frames * window_fn(length, dtype=x.dtype, device=x.device)
    elif window_fn is not None:
        window = window_fn(length, dtype=x.dtype)
        frames = torch.mul(*pair(op, frames, window, WIDE_FLOATS, ("signals", "the window")))
    return rfft(frames, [size])
