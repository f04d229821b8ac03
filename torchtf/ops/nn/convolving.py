"""What all convolutions share: checking the filters, and calling torch on channels-last memory."""

import torch
from torch import Tensor

from torchtf._core.dtypes import FLOATING, require_dtype
from torchtf._core.errors import InvalidArgumentError, UnimplementedError
from torchtf._core.tracing import known
from torchtf.ops.nn.windows import (
    Padding,
    Windows,
    crop_planes,
    fixed,
    from_planes,
    is_empty,
    pad_planes,
    place_windows,
    require_rank,
    to_planes,
)

DTYPES = {1: FLOATING | {torch.int32}, 2: FLOATING | {torch.int32}, 3: FLOATING}
# What a stride or a dilation along the batch or the channels raises.
STEP_ERRORS = {1: UnimplementedError, 2: UnimplementedError, 3: InvalidArgumentError}


def count_groups(op: str, channels: int, filters: Tensor) -> int:
    """Return the number of groups in which `filters` convolves that many channels."""
    inputs, outputs = filters.shape[-2:]
    if not is_empty(filters.shape[:-1]) and not known(channels != inputs):
        # This includes a number that comes from a tensor, which the compiler cannot see.
        return 1
    if is_empty(filters.shape[:-1]) or channels % inputs or (channels and outputs % (channels // inputs)):
        raise InvalidArgumentError(
            f"{op}: filters of shape {tuple(filters.shape)} do not divide {channels} channels into groups; "
            "they must be [*window, channels / groups, a multiple of groups]"
        )
    return channels // inputs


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


def convolve(
    op: str,
    x: Tensor,
    filters: Tensor,
    stride: list[int],
    padding: Padding | None,
    first: bool,
    gap: list[int],
) -> Tensor:
    """Convolve converted operands. Any further leading axes of `x` are batch axes."""
    n = len(stride)
    if x.dim() > n + 2:
        y = convolve(op, x.flatten(0, -n - 2), filters, stride, padding, first, gap)
        return y.unflatten(0, x.shape[: -n - 1])
    require_rank(op, "input", x, n + 2)
    require_rank(op, "filters", filters, n + 2)
    require_dtype(op, "input", x.dtype, DTYPES[n])
    shape = x.shape
    groups = count_groups(op, shape[1 if first else -1], filters)
    *size, _, outputs = fixed(filters.shape)
    windows = place_windows(op, shape, size, stride, gap, padding, first)
    if is_empty([*shape[1:], *windows.count, outputs]):
        return from_planes(x.new_zeros([shape[0], outputs, *windows.count]), n, first)
    x, pad = to_planes(x, first), windows.before
    cramped = is_cramped(windows)
    if cramped or pad != windows.after:
        x, pad = pad_planes(x, pad, windows.after), [0] * len(pad)
    if cramped:
        windows = without_idle_strides(windows)
        x = crop_planes(x, pad, windows.covered())
    return from_planes(torch_convolution(x, filters, first, windows, pad, groups), n, first)
