"""Discrete Fourier transforms over the last one or two axes."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torchtf._core.convert import TensorLike, to_tensor
from torchtf._core.dtypes import COMPLEX, require_dtype
from torchtf._core.errors import InvalidArgumentError
from torchtf._core.export import export
from torchtf._core.shapes import IntsLike, to_shape
from torchtf._core.tracing import known
from torchtf.ops.math.operands import WIDE_FLOATS

_COMPLEX_OF = {torch.float32: torch.complex64, torch.float64: torch.complex128}
_REAL_OF = {complex_: real for real, complex_ in _COMPLEX_OF.items()}


def _signal(op: str, value: Any, rank: int, preferred: torch.dtype) -> Tensor:
    """Convert the input. As in TensorFlow, what holds no tensor takes single precision."""
    x = to_tensor(op, "input", value)
    if isinstance(value, (np.ndarray, np.generic)):
        x = x.to(preferred) if preferred.is_complex or not x.is_complex() else x
    elif not isinstance(value, Tensor) and x.dtype not in COMPLEX and x.dtype is not torch.float64:
        x = x.to(preferred)
    require_dtype(op, "input", x.dtype, COMPLEX if preferred.is_complex else WIDE_FLOATS)
    if x.dim() < rank:
        raise InvalidArgumentError(f"{op}: input must have rank {rank} or more, not shape {tuple(x.shape)}")
    return x


def _complex(op: str, transform: Callable[[Tensor], Tensor], value: Any, rank: int) -> Tensor:
    x = _signal(op, value, rank, torch.complex64)
    return x.clone() if known(x.numel() == 0) else transform(x)


def _length(op: str, fft_length: Any, default: int) -> int:
    sizes = [default] if fft_length is None else to_shape(op, "fft_length", fft_length)
    if len(sizes) != 1:
        raise InvalidArgumentError(f"{op}: fft_length must hold one size, not {sizes}")
    return sizes[0]


def _from_nothing(x: Tensor, size: int, dtype: torch.dtype) -> Tensor:
    """Return the transform of no samples, for which torch raises: zeros that stay on the autograd graph."""
    return x[..., :0].sum(-1, keepdim=True).real.to(dtype).repeat_interleave(size, -1)


@export("signal.fft")
def fft(input: TensorLike, name: str | None = None) -> Tensor:
    """Return the Fourier transform along the last axis. Unlike `torch.fft.fft` it refuses a real tensor.

    >>> tf.signal.fft(tf.constant([1, 1], tf.complex64))
    tensor([2.+0.j, 0.+0.j])
    """
    return _complex("signal.fft", torch.fft.fft, input, 1)


@export("signal.ifft")
def ifft(input: TensorLike, name: str | None = None) -> Tensor:
    """Return the inverse of `tf.signal.fft`.

    >>> tf.signal.ifft(tf.constant([2, 0], tf.complex64)).real
    tensor([1., 1.])
    """
    return _complex("signal.ifft", torch.fft.ifft, input, 1)


@export("signal.fft2d")
def fft2d(input: TensorLike, name: str | None = None) -> Tensor:
    """Return the Fourier transform over the last two axes of a complex tensor.

    >>> tf.signal.fft2d(tf.ones([2, 2], tf.complex64))[0].real
    tensor([4., 0.])
    """
    return _complex("signal.fft2d", torch.fft.fft2, input, 2)


@export("signal.ifft2d")
def ifft2d(input: TensorLike, name: str | None = None) -> Tensor:
    """Return the inverse of `tf.signal.fft2d`.

    >>> tf.signal.ifft2d(tf.ones([2, 2], tf.complex64))[0].real
    tensor([1., 0.])
    """
    return _complex("signal.ifft2d", torch.fft.ifft2, input, 2)


@export("signal.rfft")
def rfft(input_tensor: TensorLike, fft_length: IntsLike | None = None, name: str | None = None) -> Tensor:
    """Return the `n // 2 + 1` distinct frequencies of real signals, cut or padded to `fft_length = [n]`.

    >>> tf.signal.rfft([1.0, 1.0], [4]).real
    tensor([2., 1., 0.])
    """
    op = "signal.rfft"
    x = _signal(op, input_tensor, 1, torch.float32)
    size = _length(op, fft_length, x.shape[-1])
    if known(x.numel() == 0) or known(size == 0):
        return _from_nothing(x, size // 2 + 1 if size else 0, _COMPLEX_OF[x.dtype])
    return torch.fft.rfft(x, size)


@export("signal.irfft")
def irfft(input_tensor: TensorLike, fft_length: IntsLike | None = None, name: str | None = None) -> Tensor:
    """Return the inverse of `tf.signal.rfft`: `[..., k]` gives `[..., 2 * (k - 1)]`, or `fft_length`.

    >>> tf.signal.irfft(tf.constant([2, 0], tf.complex64))
    tensor([1., 1.])
    """
    op = "signal.irfft"
    x = _signal(op, input_tensor, 1, torch.complex64)
    size = _length(op, fft_length, max(0, 2 * (x.shape[-1] - 1)))
    if known(x.numel() == 0):
        return _from_nothing(x, size, _REAL_OF[x.dtype])
    if known(size == 0):
        raise ValueError(f"{op}: fft_length must be positive, but is 0 for input of shape {tuple(x.shape)}")
    return torch.fft.irfft(x, size)
