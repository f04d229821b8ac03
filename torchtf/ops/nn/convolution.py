"""Convolutions over one to three spatial axes."""

from torch import Tensor

from torchtf._core.arguments import either
from torchtf._core.convert import TensorLike, to_tensors
from torchtf._core.export import export
from torchtf._core.shapes import IntsLike
from torchtf.ops.nn.convolving import convolve
from torchtf.ops.nn.windows import (
    Padding,
    require_named_padding,
    require_rank,
    spatial_rank,
)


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
    if n != 2:
        require_named_padding(op, padding)
    return convolve(op, n, x, w, strides, padding, data_format, dilations)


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
    return convolve(op, n, x, w, strides, padding, data_format, dilations, exclusive=True)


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
    require_named_padding("conv3d", padding)
    require_rank("conv3d", "input", x.shape, 5)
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
