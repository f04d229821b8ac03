"""Convolutions over one to three spatial axes."""

import torch
from torch import Tensor

from torchtf._core.arguments import either
from torchtf._core.convert import TensorLike, to_tensors
from torchtf._core.dtypes import FLOATING, require_dtype
from torchtf._core.errors import InvalidArgumentError, UnimplementedError
from torchtf._core.export import export
from torchtf._core.shapes import IntsLike
from torchtf._core.tracing import known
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
    require_unstrided,
    spatial_rank,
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


def _convolution(
    op: str,
    n: int,
    input: TensorLike | None,
    filters: TensorLike | None,
    strides: IntsLike | None,
    padding: Padding | None,
    data_format: str | None,
    dilations: IntsLike | None,
) -> Tensor:
    x, w = to_tensors(op, input=input, filters=filters)
    first = channels_first(op, data_format, n)
    if n != 2:
        require_named_padding(op, padding)
    error = STEP_ERRORS[n]
    stride = per_axis(op, "strides", strides, n, first, error)
    return convolve(op, x, w, stride, padding, first, per_axis(op, "dilations", dilations, n, first, error))


@export("nn.conv1d")
def conv1d(
    input: TensorLike,
    filters: TensorLike,
    stride: IntsLike,
    padding: str,
    data_format: str | None = "NWC",
    dilations: IntsLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Convolve `[..., width, in]` with `[width, in / groups, out]`. See `conv2d`.

    >>> tf.nn.conv1d(torch.ones(1, 4, 1), torch.ones(3, 1, 1), 2, "SAME").flatten()
    tensor([3., 2.])
    """
    return _convolution("conv1d", 1, input, filters, stride, padding, data_format, dilations)


@export("nn.conv2d")
def conv2d(
    input: TensorLike,
    filters: TensorLike,
    strides: IntsLike,
    padding: Padding,
    data_format: str | None = "NHWC",
    dilations: IntsLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Convolve `[..., height, width, in]` with `[height, width, in / groups, out]`.

    `padding` is `"VALID"`, `"SAME"` or a pair for each of the four axes. Unlike in `torch.conv2d`,
    channels come last, the groups follow from the shapes, and `"SAME"` works with any stride.

    >>> tf.nn.conv2d(torch.ones(1, 4, 4, 1), torch.ones(3, 3, 1, 1), 2, "SAME")[0, :, :, 0]
    tensor([[9., 6.],
            [6., 4.]])
    """
    return _convolution("conv2d", 2, input, filters, strides, padding, data_format, dilations)


@export("nn.conv3d")
def conv3d(
    input: TensorLike,
    filters: TensorLike,
    strides: IntsLike,
    padding: str,
    data_format: str | None = "NDHWC",
    dilations: IntsLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Convolve `[..., depth, height, width, in]` with `[depth, height, width, in, out]`. See `conv2d`.

    >>> tf.nn.conv3d(torch.ones(1, 2, 2, 2, 1), torch.ones(2, 2, 2, 1, 1), [1] * 5, "VALID").flatten()
    tensor([8.])
    """
    return _convolution("conv3d", 3, input, filters, strides, padding, data_format, dilations)


@export("nn.convolution")
def convolution(
    input: TensorLike,
    filters: TensorLike,
    strides: IntsLike | None = None,
    padding: Padding = "VALID",
    data_format: str | None = None,
    dilations: IntsLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Convolve over as many axes as `filters`, `[*window, in, out]`, has. Strides exclude dilations.

    >>> tf.nn.convolution(torch.ones(1, 5, 1), torch.ones(2, 1, 1), padding="SAME", dilations=2).flatten()
    tensor([1., 2., 2., 2., 1.])
    """
    op = "convolution"
    x, w = to_tensors(op, input=input, filters=filters)
    n = spatial_rank(op, "filters", w.dim())
    first = channels_first(op, data_format, n)
    stride = per_axis(op, "strides", strides, n, first, STEP_ERRORS[n])
    gap = per_axis(op, "dilations", dilations, n, first)
    require_unstrided(op, stride, gap)
    return convolve(op, x, w, stride, padding, first, gap)


@export("compat.v1.nn.conv1d")
def conv1d_v1(
    value: TensorLike | None = None,
    filters: TensorLike | None = None,
    stride: IntsLike | None = None,
    padding: str | None = None,
    use_cudnn_on_gpu: bool | None = None,
    data_format: str | None = None,
    name: str | None = None,
    input: TensorLike | None = None,
    dilations: IntsLike | None = None,
) -> Tensor:
    """`tf.nn.conv1d` with TensorFlow 1's parameters.

    >>> tf.compat.v1.nn.conv1d(torch.ones(1, 2, 1), torch.ones(2, 1, 1), 1, "VALID")
    tensor([[[2.]]])
    """
    value = either("conv1d", input=input, value=value)
    return _convolution("conv1d", 1, value, filters, stride, padding, data_format, dilations)


@export("compat.v1.nn.conv2d")
def conv2d_v1(
    input: TensorLike,
    filter: TensorLike | None = None,
    strides: IntsLike | None = None,
    padding: Padding | None = None,
    use_cudnn_on_gpu: bool = True,
    data_format: str | None = "NHWC",
    dilations: IntsLike | None = (1, 1, 1, 1),
    name: str | None = None,
    filters: TensorLike | None = None,
) -> Tensor:
    """`tf.nn.conv2d` with TensorFlow 1's parameters.

    >>> tf.compat.v1.nn.conv2d(torch.ones(1, 2, 2, 1), torch.ones(2, 2, 1, 1), 1, "VALID")
    tensor([[[[4.]]]])
    """
    filters = either("conv2d", filters=filters, filter=filter)
    return _convolution("conv2d", 2, input, filters, strides, padding, data_format, dilations)


@export("compat.v1.nn.conv3d")
def conv3d_v1(
    input: TensorLike,
    filter: TensorLike | None = None,
    strides: IntsLike | None = None,
    padding: str | None = None,
    data_format: str | None = "NDHWC",
    dilations: IntsLike | None = (1, 1, 1, 1, 1),
    name: str | None = None,
    filters: TensorLike | None = None,
) -> Tensor:
    """`tf.nn.conv3d` with TensorFlow 1's parameters.

    >>> tf.compat.v1.nn.conv3d(torch.ones(1, 2, 2, 2, 1), torch.ones(2, 2, 2, 1, 1), [1] * 5, "VALID")
    tensor([[[[[8.]]]]])
    """
    x, w = to_tensors("conv3d", input=input, filters=either("conv3d", filters=filters, filter=filter))
    require_rank("conv3d", "input", x, 5)
    return _convolution("conv3d", 3, x, w, strides, padding, data_format, dilations)


@export("compat.v1.nn.convolution")
def convolution_v1(
    input: TensorLike,
    filter: TensorLike | None,
    padding: Padding,
    strides: IntsLike | None = None,
    dilation_rate: IntsLike | None = None,
    name: str | None = None,
    data_format: str | None = None,
    filters: TensorLike | None = None,
    dilations: IntsLike | None = None,
) -> Tensor:
    """`tf.nn.convolution` with TensorFlow 1's parameters.

    >>> tf.compat.v1.nn.convolution(torch.ones(1, 2, 1), torch.ones(2, 1, 1), "VALID")
    tensor([[[2.]]])
    """
    filters = either("convolution", filters=filters, filter=filter)
    dilations = either("convolution", dilations=dilations, dilation_rate=dilation_rate)
    return convolution(input, filters, strides, padding, data_format, dilations)
