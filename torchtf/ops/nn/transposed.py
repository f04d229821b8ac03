"""Transposed convolutions: the gradient of a convolution with respect to its input."""

from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_compiling

from torchtf._core.arguments import either
from torchtf._core.convert import TensorLike, to_tensors
from torchtf._core.dtypes import require_dtype
from torchtf._core.errors import InvalidArgumentError
from torchtf._core.export import export
from torchtf._core.shapes import IntsLike, to_shape
from torchtf._core.tracing import known, same_shape
from torchtf._native import accelerate
from torchtf.ops.nn.convolving import (
    DTYPES,
    STEP_ERRORS,
    Plan,
    count_groups,
    direct_geometry,
    is_cramped,
    outside_autocast,
    torch_convolution,
    without_idle_strides,
)
from torchtf.ops.nn.plans import remembered
from torchtf.ops.nn.windows import (
    Padding,
    Windows,
    channels_first,
    crop_planes,
    fixed,
    from_planes,
    is_empty,
    pad_planes,
    per_axis,
    place_windows,
    require_named_padding,
    require_rank,
    result_shape,
    spatial_rank,
    to_planes,
    unflattened,
    zeros_from,
)


def _spread(x: Tensor, w: Tensor, first: bool, windows: Windows, groups: int, lengths: list[int]) -> Tensor:
    """Add each window's share to planes of the sizes `lengths`."""
    n, x = x.dim() - 2, to_planes(x, first)
    axes = list(zip(lengths, windows.before, windows.after, windows.covered(), strict=True))
    unreached = [length + before + after - covered for length, before, after, covered in axes]
    # Lengths that come from a tensor have no value under `torch.compile`.
    decided = all([known(each % 2 == 0) or known(each % 2 == 1) for each in lengths])  # noqa: C419
    if decided and not is_cramped(windows):
        # torch trims both ends alike, so the rest of an uneven padding is cropped afterwards.
        pad = fixed([min(before, after) for _, before, after, _ in axes])
        y = torch_convolution(x, w, first, windows, pad, groups, fixed(unreached))
    else:
        pad = [0] * len(axes)
        y = torch_convolution(x, w, first, without_idle_strides(windows), pad, groups, pad)
        y = pad_planes(y, pad, unreached if decided else windows.stride)
    start = [before - done for before, done in zip(windows.before, pad, strict=True)]
    return from_planes(crop_planes(y, start, lengths), n, first)


_direct = accelerate(
    "spread_windows(Tensor x, Tensor filters, int[] geometry, int[] lengths) -> Tensor",
    lambda x, w, geometry, lengths: _spread(x, w, False, unflattened(geometry), 1, lengths),
    outside_autocast,
)


def _plane_sizes(shape: list[int], first: bool) -> list[int]:
    return ([1] if len(shape) == 3 else []) + (shape[2:] if first else shape[1:-1])


@remembered
def _plan(operands: tuple[Any, ...], options: tuple[Any, ...]) -> Plan:
    dtype, given, filters = operands
    op, n, output_shape, strides, padding, data_format, dilations = options
    shape = to_shape(op, "output_shape", output_shape)
    n = n or spatial_rank(op, "output_shape", len(shape))
    if n != 2:
        require_named_padding(op, padding)
    if len(shape) != n + 2:
        raise InvalidArgumentError(f"{op}: output_shape must have {n + 2} entries, not {shape}")
    require_rank(op, "input", given, n + 2)
    require_rank(op, "filters", filters, n + 2)
    require_dtype(op, "input", dtype, DTYPES[n])
    first = channels_first(op, data_format, n)
    stride = per_axis(op, "strides", strides, n, first, STEP_ERRORS[n])
    gap = per_axis(op, "dilations", dilations, n, first, STEP_ERRORS[n])
    channels = shape[1 if first else -1]
    groups = count_groups(op, channels, filters)
    windows = place_windows(op, shape, fixed(filters[:n]), stride, gap, padding, first)
    expected = result_shape(shape[0], filters[-1], windows, n, first)
    if not same_shape(tuple(given), tuple(expected)):
        raise InvalidArgumentError(
            f"{op}: input of shape {tuple(given)} is not what filters of shape {tuple(filters)} give "
            f"on output_shape {shape}, with strides {stride} and padding {padding!r}"
        )
    empty = is_empty([*shape[1:], *expected[1:]])
    if is_compiling() and not empty:
        for size, wanted in zip([*given, filters[-2] * groups], [*expected, channels], strict=True):
            torch._check(size == wanted)
    windows = windows._replace(count=_plane_sizes(list(given), first))
    # The kernel turns the filters over first, which is worth about one more image.
    geometry = direct_geometry(dtype, first, windows, shape[0] + 1, filters[-1], channels)
    return Plan(first, windows, groups, shape, empty, geometry if groups == 1 else None)


def _transposed(
    op: str,
    n: int | None,
    input: TensorLike | None,
    filters: TensorLike | None,
    output_shape: IntsLike | None,
    strides: IntsLike | None,
    padding: Padding,
    data_format: str | None,
    dilations: IntsLike | None,
) -> Tensor:
    x, w = to_tensors(op, input=input, filters=filters)
    if isinstance(output_shape, Tensor):
        output_shape = to_shape(op, "output_shape", output_shape)
    first, windows, groups, shape, empty, geometry = _plan(
        (x.dtype, x.shape, w.shape), (op, n, output_shape, strides, padding, data_format, dilations)
    )
    if empty:
        return zeros_from(shape, x, w)
    lengths = _plane_sizes(shape, first)
    return _direct(x, w, geometry, lengths) if geometry else _spread(x, w, first, windows, groups, lengths)


@export("nn.conv1d_transpose")
def conv1d_transpose(
    input: TensorLike,
    filters: TensorLike,
    output_shape: IntsLike,
    strides: IntsLike,
    padding: str = "SAME",
    data_format: str | None = "NWC",
    dilations: IntsLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Transpose `conv1d`: `[batch, width, in]` and `[width, out, in]` give `output_shape`.

    >>> tf.nn.conv1d_transpose(torch.ones(1, 2, 1), torch.ones(3, 1, 1), [1, 4, 1], 2).flatten()
    tensor([1., 1., 2., 1.])
    """
    op = "conv1d_transpose"
    return _transposed(op, 1, input, filters, output_shape, strides, padding, data_format, dilations)


@export("nn.conv2d_transpose")
def conv2d_transpose(
    input: TensorLike,
    filters: TensorLike,
    output_shape: IntsLike,
    strides: IntsLike,
    padding: Padding = "SAME",
    data_format: str | None = "NHWC",
    dilations: IntsLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Transpose `conv2d`: `[batch, height, width, in]` and `[height, width, out, in]` give `output_shape`.

    An uneven `"SAME"` trims the end, where `torch.conv_transpose2d` with `output_padding` trims the start.

    >>> tf.nn.conv2d_transpose(torch.ones(1, 1, 2, 1), torch.ones(1, 3, 1, 1), [1, 1, 4, 1], 2).flatten()
    tensor([1., 1., 2., 1.])
    """
    op = "conv2d_transpose"
    return _transposed(op, 2, input, filters, output_shape, strides, padding, data_format, dilations)


@export("nn.conv3d_transpose")
def conv3d_transpose(
    input: TensorLike,
    filters: TensorLike,
    output_shape: IntsLike,
    strides: IntsLike,
    padding: str = "SAME",
    data_format: str | None = "NDHWC",
    dilations: IntsLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Transpose `conv3d`, with filters `[depth, height, width, out, in]`. See `conv2d_transpose`.

    >>> tf.nn.conv3d_transpose(torch.ones(1, 1, 1, 1, 1), torch.ones(2, 2, 2, 3, 1), [1, 2, 2, 2, 3], 2).shape
    torch.Size([1, 2, 2, 2, 3])
    """
    op = "conv3d_transpose"
    return _transposed(op, 3, input, filters, output_shape, strides, padding, data_format, dilations)


@export("nn.conv_transpose")
def conv_transpose(
    input: TensorLike,
    filters: TensorLike,
    output_shape: IntsLike,
    strides: IntsLike,
    padding: Padding = "SAME",
    data_format: str | None = None,
    dilations: IntsLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Transpose `convolution`, over as many axes as `output_shape` has. See `conv2d_transpose`.

    >>> tf.nn.conv_transpose(torch.ones(1, 2, 1), torch.ones(3, 1, 1), [1, 5, 1], 2, "VALID").flatten()
    tensor([1., 1., 2., 1., 1.])
    """
    op = "conv_transpose"
    return _transposed(op, None, input, filters, output_shape, strides, padding, data_format, dilations)


@export("compat.v1.nn.conv2d_transpose")
def conv2d_transpose_v1(
    value: TensorLike | None = None,
    filter: TensorLike | None = None,
    output_shape: IntsLike | None = None,
    strides: IntsLike | None = None,
    padding: Padding = "SAME",
    data_format: str | None = "NHWC",
    name: str | None = None,
    input: TensorLike | None = None,
    filters: TensorLike | None = None,
    dilations: IntsLike | None = None,
) -> Tensor:
    """`tf.nn.conv2d_transpose` with TensorFlow 1's parameters.

    >>> tf.compat.v1.nn.conv2d_transpose([[[[2.0]]]], [[[[3.0]]]], [1, 1, 2, 1], 2).flatten()
    tensor([6., 0.])
    """
    op = "conv2d_transpose"
    input, filters = either(op, input=input, value=value), either(op, filters=filters, filter=filter)
    return _transposed(op, 2, input, filters, output_shape, strides, padding, data_format, dilations)


@export("compat.v1.nn.conv3d_transpose")
def conv3d_transpose_v1(
    value: TensorLike | None,
    filter: TensorLike | None = None,
    output_shape: IntsLike | None = None,
    strides: IntsLike | None = None,
    padding: str = "SAME",
    data_format: str | None = "NDHWC",
    name: str | None = None,
    input: TensorLike | None = None,
    filters: TensorLike | None = None,
    dilations: IntsLike | None = None,
) -> Tensor:
    """`tf.nn.conv3d_transpose` with TensorFlow 1's parameters.

    >>> tf.compat.v1.nn.conv3d_transpose([[[[[2.0]]]]], [[[[[3.0]]]]], [1, 1, 1, 2, 1], 2).flatten()
    tensor([6., 0.])
    """
    op = "conv3d_transpose"
    input, filters = either(op, input=input, value=value), either(op, filters=filters, filter=filter)
    return _transposed(op, 3, input, filters, output_shape, strides, padding, data_format, dilations)
