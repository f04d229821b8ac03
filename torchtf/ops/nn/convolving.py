"""What all convolutions share: checking the filters, and calling torch on channels-last memory."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.compiler import is_compiling

from torchtf._core.dtypes import FLOATING, require_dtype
from torchtf._core.errors import InvalidArgumentError, UnimplementedError
from torchtf._core.shapes import IntsLike
from torchtf._core.tracing import known
from torchtf._native import accelerate
from torchtf.ops.math.summaries import is_large
from torchtf.ops.nn.plans import remembered
from torchtf.ops.nn.windows import (
    Padding,
    Windows,
    channels_first,
    crop_planes,
    explicit_padding,
    fixed,
    from_planes,
    is_empty,
    pad_planes,
    per_axis,
    place_windows,
    require_rank,
    require_unstrided,
    result_shape,
    to_planes,
    unflattened,
    zeros_from,
)
from torchtf.ops.padding import pad_with_zeros

DTYPES = {1: FLOATING | {torch.int32}, 2: FLOATING | {torch.int32}, 3: FLOATING}
# What a stride or a dilation along the batch or the channels raises.
STEP_ERRORS = {1: UnimplementedError, 2: UnimplementedError, 3: InvalidArgumentError}
# The vector operations that the direct kernel does in the time that torch takes to set a convolution up.
_DIRECT_WORK = 2**16


class Plan(NamedTuple):
    """How to run a convolution or its transpose."""

    first: bool
    windows: Windows
    groups: int
    #: The shape of the result.
    shape: list[int]
    #: Whether there is nothing to sum.
    empty: bool
    #: The windows for the direct kernel, if it suits.
    geometry: list[int] | None


def count_groups(op: str, channels: int, filters: Sequence[int]) -> int:
    """Return the number of groups in which filters of that shape convolve that many channels."""
    inputs, outputs = filters[-2:]
    if not is_empty(filters[:-1]) and not known(channels != inputs):
        # This includes a number that comes from a tensor, which the compiler cannot see.
        return 1
    if is_empty(filters[:-1]) or channels % inputs or (channels and outputs % (channels // inputs)):
        raise InvalidArgumentError(
            f"{op}: filters of shape {tuple(filters)} do not divide {channels} channels into groups; "
            "they must be [*window, channels / groups, a multiple of groups]"
        )
    return channels // inputs


def direct_geometry(
    dtype: torch.dtype, first: bool, windows: Windows, batch: int, inputs: int, outputs: int
) -> list[int] | None:
    """Return the windows for the direct kernel, if it is the faster. An output sums `inputs` channels."""
    if dtype is not torch.float32 or first or is_compiling():
        return None
    work = math.prod([batch, *windows.count, *windows.size]) * (inputs + 3) * (outputs // 8 + outputs % 8)
    return windows.flat() if work <= _DIRECT_WORK else None


def outside_autocast(*_: Any) -> bool:
    """Whether torch would convolve float32 as it is on the CPU."""
    return not torch.is_autocast_enabled("cpu")


def is_cramped(windows: Windows) -> bool:
    """Whether an axis has one window and a stride, or is padded and shorter than the window.

    There torch's oneDNN kernels can give wrong values, so such a call is put in a form with neither.
    """
    for step, before, after, count in zip(windows.stride, *windows[3:], strict=True):
        if (step > 1 and known(count == 1)) or known((count - 1) * step < before + after):
            return True
    return False


def without_idle_strides(windows: Windows) -> Windows:
    """Set the stride to 1 along each axis that has one window."""
    axes = zip(windows.stride, windows.count, strict=True)
    return windows._replace(stride=[1 if known(count == 1) else step for step, count in axes])


def torch_convolution(
    x: Tensor,
    filters: Tensor,
    first: bool,
    windows: Windows,
    pad: list[int],
    groups: int,
    extra: list[int] | None = None,
) -> Tensor:
    """Call torch on planes and TensorFlow's filters. With `extra`, the output padding, it is transposed."""
    if x.dtype is torch.int32:
        # torch has no integer kernels on most devices. float64 is exact well past int32's range.
        return (
            torch_convolution(x.double(), filters.double(), first, windows, pad, groups, extra).long().int()
        )
    stride, dilation = windows.stride, windows.dilation
    flat = len(pad) == 2
    # The weight gets the input's layout here: on a bare permutation torch's backward pass can fail.
    weight = filters.movedim((-1, -2), (0, 1)) if first else filters.movedim(-1, 0)
    weight = to_planes(weight.clone(memory_format=torch.contiguous_format), first)
    if extra is None:
        return (torch.conv2d if flat else torch.conv3d)(x, weight, None, stride, pad, dilation, groups)
    transposed = torch.conv_transpose2d if flat else torch.conv_transpose3d
    return transposed(x, weight, None, stride, pad, extra, groups, dilation)


@remembered
def _plan(operands: tuple[Any, ...], options: tuple[Any, ...]) -> Plan:
    dtype, shape, filters, error = operands
    op, n, strides, padding, data_format, dilations, exclusive = options
    first = channels_first(op, data_format, n)
    stride = per_axis(op, "strides", strides, n, first, error)
    gap = per_axis(op, "dilations", dilations, n, first, error)
    if exclusive:
        require_unstrided(op, stride, gap)
    require_rank(op, "input", shape, n + 2)
    require_rank(op, "filters", filters, n + 2)
    # As in TensorFlow, bad padding is reported before a bad dtype or filter.
    explicit_padding(op, padding, n, first)
    require_dtype(op, "input", dtype, DTYPES[n])
    groups = count_groups(op, shape[1 if first else -1], filters)
    *size, inputs, outputs = fixed(filters)
    windows = place_windows(op, shape, size, stride, gap, padding, first)
    result = result_shape(shape[0], outputs, windows, n, first)
    simple = groups == 1 or (inputs == 1 and outputs == groups)
    geometry = direct_geometry(dtype, first, windows, shape[0], inputs, outputs) if simple else None
    return Plan(first, windows, groups, result, is_empty([*shape[1:], *result[1:]]), geometry)


def _through_torch(x: Tensor, filters: Tensor, first: bool, windows: Windows, groups: int) -> Tensor:
    planes, pad = to_planes(x, first), windows.before
    cramped = is_cramped(windows)
    if cramped or pad != windows.after:
        if first or not is_large(x):
            planes = pad_planes(planes, pad, windows.after)
        else:
            # torch would fill all of the result before copying, and copy the gradient too.
            sides = [side for pair in zip(pad, windows.after, strict=True) for side in pair]
            planes = to_planes(pad_with_zeros(x, [0, 0, *sides[4 - 2 * x.dim() :], 0, 0]), first)
        pad = [0] * len(pad)
    if cramped:
        windows = without_idle_strides(windows)
        planes = crop_planes(planes, pad, windows.covered())
    return from_planes(torch_convolution(planes, filters, first, windows, pad, groups), x.dim() - 2, first)


_direct = accelerate(
    "convolve_windows(Tensor x, Tensor filters, int[] geometry) -> Tensor",
    lambda x, w, geometry: _through_torch(
        x, w, False, unflattened(geometry), int(x.shape[-1] // w.shape[-2])
    ),
    outside_autocast,
)


def convolve(
    op: str,
    n: int,
    x: Tensor,
    filters: Tensor,
    strides: IntsLike | None,
    padding: Padding | None,
    data_format: str | None,
    dilations: IntsLike | None,
    exclusive: bool = False,
    error: type[Exception] | None = None,
) -> Tensor:
    """Convolve converted operands over `n` axes. Any further leading axes of `x` are batch axes.

    `exclusive` refuses strides with dilations. `error` replaces the one in `STEP_ERRORS`.
    """
    shape = x.shape
    if len(shape) > n + 2:
        rows = x.flatten(0, -n - 2)
        y = convolve(op, n, rows, filters, strides, padding, data_format, dilations, exclusive, error)
        return y.unflatten(0, shape[: -n - 1])
    first, windows, groups, result, empty, geometry = _plan(
        (x.dtype, shape, filters.shape, error or STEP_ERRORS[n]),
        (op, n, strides, padding, data_format, dilations, exclusive),
    )
    if empty:
        return zeros_from(result, x, filters)
    return _direct(x, filters, geometry) if geometry else _through_torch(x, filters, first, windows, groups)
