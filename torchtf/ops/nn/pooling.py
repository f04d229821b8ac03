"""Pooling over one to three spatial axes."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.compiler import is_compiling

from torchtf._core.convert import TensorLike, to_tensor
from torchtf._core.dtypes import FLOATING, HALF, REAL, require_dtype
from torchtf._core.errors import ArgumentTypeError, InvalidArgumentError, UnimplementedError
from torchtf._core.export import export
from torchtf._core.shapes import IntsLike, to_ints
from torchtf._native import accelerate
from torchtf.ops.math.operands import narrowed, widened
from torchtf.ops.nn.plans import remembered
from torchtf.ops.nn.window_reductions import window_maxima, window_means
from torchtf.ops.nn.windows import (
    Padding,
    Windows,
    channels_first,
    from_planes,
    is_empty,
    per_axis,
    place_windows,
    require_named_padding,
    require_rank,
    require_unstrided,
    result_shape,
    spatial_rank,
    to_planes,
    unflattened,
    zeros_from,
)

_ORDERED = REAL - {torch.uint32, torch.uint64}


class _Plan(NamedTuple):
    first: bool
    windows: Windows
    #: The shape of the result, if the input or the result has no pixel or no channel.
    empty: list[int] | None
    #: The windows for the kernel, if it suits.
    geometry: list[int] | None


@remembered
def _plan(operands: tuple[Any, ...], options: tuple[Any, ...]) -> _Plan | None:
    """Check the arguments and place the windows, unless they lie across the channels."""
    dtype, shape = operands
    op, maximum, n, ksize, strides, padding, data_format, dilation = options
    n = n or spatial_rank(op, "input", len(shape))
    require_rank(op, "input", shape, n + 2)
    first = channels_first(op, data_format, n)
    general = maximum and n < 3
    require_dtype(op, "input", dtype, _ORDERED if general else FLOATING, ArgumentTypeError)
    sizes = to_ints(op, "ksize", ksize)
    if not general:
        require_named_padding(op, padding)
    elif len(sizes) == n + 2 and not first and sizes[-1] > 1:
        return None
    size, stride = per_axis(op, "ksize", sizes, n, first), per_axis(op, "strides", strides, n, first)
    windows = place_windows(op, shape, size, stride, dilation or [1] * n, padding, first)
    explicit = not isinstance(padding, str)
    if explicit and any(max(pads) >= k for k, *pads in zip(windows.size, *windows[3:5], strict=True)):
        raise InvalidArgumentError(f"{op}: padding {padding} must be smaller than the window, {size}")
    if is_empty([*shape[1:], *windows.count]):
        return _Plan(
            first, windows, result_shape(shape[0], shape[1 if first else -1], windows, n, first), None
        )
    # On a few channels, copying a half type to float32 and back pays.
    suits = dtype is torch.float32 or (dtype in HALF and shape[-1] < 32)
    suits = suits and not (first or explicit or is_compiling())
    # torch's own loop is the faster for large windows over many channels.
    if suits and shape[-1] >= 64 and math.prod(size) > 9 and math.prod(shape) > 2**15:
        suits = False
    return _Plan(first, windows, None, windows.flat() if suits else None)


def _through_torch(x: Tensor, windows: Windows, maximum: bool, first: bool, explicit: bool) -> Tensor:
    planes = to_planes(x, first)
    y = window_maxima(planes, windows, explicit) if maximum else window_means(planes, windows)
    return from_planes(y, x.dim() - 2, first)


_direct = accelerate(
    "pool_windows(Tensor x, int[] geometry, bool maximum) -> Tensor",
    lambda x, geometry, maximum: _through_torch(x, unflattened(geometry), maximum, False, False),
)


def _pool(
    op: str,
    maximum: bool,
    n: int | None,
    x: Any,
    ksize: IntsLike,
    strides: IntsLike | None,
    padding: Padding,
    data_format: str | None,
    dilation: list[int] | None = None,
) -> Tensor:
    if not isinstance(x, Tensor):
        # TensorFlow's 2-d max pooling reads a numpy array of any dtype as float32.
        as_float = maximum and dilation is None and isinstance(x, np.ndarray) and x.ndim == 4
        x = to_tensor(op, "input", x, torch.float32 if as_float else None)
    plan = _plan((x.dtype, x.shape), (op, maximum, n, ksize, strides, padding, data_format, dilation))
    if plan is None:
        return _channel_maxima(op, x, to_ints(op, "ksize", ksize), strides, padding)
    if plan.geometry and x.is_cpu:
        return narrowed(_direct(widened(x), plan.geometry, maximum), x)
    if plan.empty:
        return zeros_from(plan.empty, x)
    return _through_torch(x, plan.windows, maximum, plan.first, not isinstance(padding, str))


def _channel_maxima(
    op: str, x: Tensor, sizes: list[int], strides: IntsLike | None, padding: Padding
) -> Tensor:
    require_named_padding(op, padding)
    if (
        sizes[:-1] != [1] * (x.dim() - 1)
        or to_ints(op, "strides", strides) != sizes
        or x.shape[-1] % sizes[-1]
    ):
        raise UnimplementedError(
            f"{op}: a window across channels must be 1 elsewhere, equal strides and divide the channels, "
            f"but ksize is {sizes} and strides {strides} for input of shape {tuple(x.shape)}"
        )
    rows = x.reshape(x.numel() // sizes[-1], sizes[-1], 1)
    return _pool(op, True, 1, rows, sizes[-1], 1, "VALID", None).view(*x.shape[:-1], x.shape[-1] // sizes[-1])


@export("nn.max_pool")
def max_pool(
    input: TensorLike,
    ksize: IntsLike,
    strides: IntsLike,
    padding: Padding,
    data_format: str | None = None,
    name: str | None = None,
) -> Tensor:
    """Return the maximum of each window of `[batch, *spatial, channels]`.

    Unlike in `torch.max_pool2d`, channels come last and `"SAME"` may pad the end more than the start.

    >>> tf.nn.max_pool(torch.arange(3.0).view(1, 3, 1), 2, 2, "SAME").flatten()
    tensor([1., 2.])
    """
    return _pool("max_pool", True, None, input, ksize, strides, padding, data_format)


@export("nn.max_pool1d")
def max_pool1d(
    input: TensorLike,
    ksize: IntsLike,
    strides: IntsLike,
    padding: Padding,
    data_format: str | None = "NWC",
    name: str | None = None,
) -> Tensor:
    """Return the maximum of each window of `[batch, width, channels]`. See `max_pool`.

    >>> tf.nn.max_pool1d(torch.arange(3.0).view(1, 3, 1), 2, 2, "SAME").flatten()
    tensor([1., 2.])
    """
    return _pool("max_pool1d", True, 1, input, ksize, strides, padding, data_format)


@export("nn.max_pool2d")
def max_pool2d(
    input: TensorLike,
    ksize: IntsLike,
    strides: IntsLike,
    padding: Padding,
    data_format: str | None = "NHWC",
    name: str | None = None,
) -> Tensor:
    """Return the maximum of each window of `[batch, height, width, channels]`. See `max_pool`.

    >>> tf.nn.max_pool2d(torch.arange(3.0).view(1, 1, 3, 1), 2, 2, "SAME").flatten()
    tensor([1., 2.])
    """
    return _pool("max_pool2d", True, 2, input, ksize, strides, padding, data_format)


@export("nn.max_pool3d")
def max_pool3d(
    input: TensorLike,
    ksize: IntsLike,
    strides: IntsLike,
    padding: str,
    data_format: str | None = "NDHWC",
    name: str | None = None,
) -> Tensor:
    """Return the maximum of each window of `[batch, depth, height, width, channels]`. See `max_pool`.

    >>> tf.nn.max_pool3d(torch.arange(3.0).view(1, 1, 1, 3, 1), 2, 2, "SAME").flatten()
    tensor([1., 2.])
    """
    return _pool("max_pool3d", True, 3, input, ksize, strides, padding, data_format)


@export("nn.avg_pool")
def avg_pool(
    input: TensorLike,
    ksize: IntsLike,
    strides: IntsLike,
    padding: str,
    data_format: str | None = None,
    name: str | None = None,
) -> Tensor:
    """Return the mean of each window of `[batch, *spatial, channels]`.

    Unlike in torch's `avg_pool2d`, channels come last and padding is left out of the count.

    >>> tf.nn.avg_pool(torch.arange(3.0).view(1, 3, 1), 2, 2, "SAME").flatten()
    tensor([0.5000, 2.0000])
    """
    return _pool("avg_pool", False, None, input, ksize, strides, padding, data_format)


@export("nn.avg_pool1d")
def avg_pool1d(
    input: TensorLike,
    ksize: IntsLike,
    strides: IntsLike,
    padding: str,
    data_format: str | None = "NWC",
    name: str | None = None,
) -> Tensor:
    """Return the mean of each window of `[batch, width, channels]`. See `avg_pool`.

    >>> tf.nn.avg_pool1d(torch.arange(3.0).view(1, 3, 1), 2, 2, "SAME").flatten()
    tensor([0.5000, 2.0000])
    """
    return _pool("avg_pool1d", False, 1, input, ksize, strides, padding, data_format)


@export("nn.avg_pool2d")
def avg_pool2d(
    input: TensorLike,
    ksize: IntsLike,
    strides: IntsLike,
    padding: str,
    data_format: str | None = "NHWC",
    name: str | None = None,
) -> Tensor:
    """Return the mean of each window of `[batch, height, width, channels]`. See `avg_pool`.

    >>> tf.nn.avg_pool2d(torch.arange(3.0).view(1, 1, 3, 1), 2, 2, "SAME").flatten()
    tensor([0.5000, 2.0000])
    """
    return _pool("avg_pool2d", False, 2, input, ksize, strides, padding, data_format)


@export("nn.avg_pool3d")
def avg_pool3d(
    input: TensorLike,
    ksize: IntsLike,
    strides: IntsLike,
    padding: str,
    data_format: str | None = "NDHWC",
    name: str | None = None,
) -> Tensor:
    """Return the mean of each window of `[batch, depth, height, width, channels]`. See `avg_pool`.

    >>> tf.nn.avg_pool3d(torch.arange(3.0).view(1, 1, 1, 3, 1), 2, 2, "SAME").flatten()
    tensor([0.5000, 2.0000])
    """
    return _pool("avg_pool3d", False, 3, input, ksize, strides, padding, data_format)


@export("nn.pool")
def pool(
    input: TensorLike,
    window_shape: Sequence[int],
    pooling_type: str,
    strides: Sequence[int] | None = None,
    padding: str = "VALID",
    data_format: str | None = None,
    dilations: Sequence[int] | None = None,
    name: str | None = None,
) -> Tensor:
    """Pool `[batch, *spatial, channels]` by `"MAX"` or `"AVG"`. Dilations need `"VALID"` and no strides.

    >>> tf.nn.pool(torch.arange(4.0).view(1, 4, 1), [2], "AVG", dilations=[2]).flatten()
    tensor([1., 2.])
    """
    op = "pool"
    if pooling_type not in ("MAX", "AVG"):
        raise ValueError(f"{op}: pooling_type must be 'MAX' or 'AVG', not {pooling_type!r}")
    size = to_ints(op, "window_shape", window_shape)
    n = spatial_rank(op, "window_shape, with the batch and the channels,", len(size) + 2)
    stride = [1] * n if strides is None else to_ints(op, "strides", strides)
    gap = [1] * n if dilations is None else to_ints(op, "dilations", dilations)
    if len(stride) != n or len(gap) != n or min(*stride, *gap) < 1:
        raise ValueError(f"{op}: strides and dilations must be {n} positive ints, not {stride} and {gap}")
    require_unstrided(op, stride, gap)
    if any(step > length for step, length in zip(stride, size, strict=True)):
        raise ValueError(f"{op}: strides {stride} must be at most window_shape, {size}")
    if max(gap) > 1 and padding != "VALID":
        raise ValueError(f"{op}: padding must be 'VALID' with dilations {gap}, not {padding!r}")
    return _pool(op, pooling_type == "MAX", n, input, size, stride, padding, data_format, gap)
