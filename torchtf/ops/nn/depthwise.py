"""Convolutions that filter each channel by itself."""

from torch import Tensor

from torchtf._core.arguments import either
from torchtf._core.convert import TensorLike, to_tensors
from torchtf._core.dtypes import FLOATING, require_dtype
from torchtf._core.errors import InvalidArgumentError
from torchtf._core.export import export
from torchtf._core.shapes import IntsLike
from torchtf.ops.nn.convolving import convolve
from torchtf.ops.nn.windows import Padding, channels_first, require_rank


def _depthwise(
    op: str,
    x: Tensor,
    w: Tensor,
    strides: IntsLike,
    padding: Padding,
    data_format: str | None,
    dilations: IntsLike | None,
) -> Tensor:
    require_rank(op, "input", x.shape, 4)
    require_rank(op, "the depthwise filter", w.shape, 4)
    require_dtype(op, "input", x.dtype, FLOATING)
    if w.shape[2] != x.shape[1 if channels_first(op, data_format, 2) else 3]:
        raise InvalidArgumentError(
            f"{op}: the depthwise filter must be [height, width, channels, multiplier] for input of shape "
            f"{tuple(x.shape)}, not {tuple(w.shape)}"
        )
    grouped = w.flatten(2).unsqueeze(2)
    return convolve(op, 2, x, grouped, strides, padding, data_format, dilations, True, InvalidArgumentError)


@export("nn.depthwise_conv2d")
def depthwise_conv2d(
    input: TensorLike,
    filter: TensorLike,
    strides: IntsLike,
    padding: Padding,
    data_format: str | None = None,
    dilations: IntsLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Convolve each channel of `[batch, height, width, in]` with its `[height, width, in, multiplier]`.

    The result has `in * multiplier` channels, as from `torch.conv2d` with `groups=in`.

    >>> tf.nn.depthwise_conv2d([[[[1.0, 10.0]]]], [[[[1.0, 2.0], [3.0, 4.0]]]], [1, 1, 1, 1], "SAME")
    tensor([[[[ 1.,  2., 30., 40.]]]])
    """
    op = "depthwise_conv2d"
    x, w = to_tensors(op, input=input, filter=filter)
    return _depthwise(op, x, w, strides, padding, data_format, dilations)


@export("nn.separable_conv2d")
def separable_conv2d(
    input: TensorLike,
    depthwise_filter: TensorLike,
    pointwise_filter: TensorLike,
    strides: IntsLike,
    padding: Padding,
    data_format: str | None = None,
    dilations: IntsLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Apply `depthwise_conv2d`, then mix the channels with a `[1, 1, in * multiplier, out]` filter.

    >>> x, w = torch.ones(1, 2, 2, 3), torch.ones(2, 2, 3, 1)
    >>> tf.nn.separable_conv2d(x, w, torch.ones(1, 1, 3, 1), [1, 1, 1, 1], "VALID")
    tensor([[[[12.]]]])
    """
    op = "separable_conv2d"
    x, w, mix = to_tensors(
        op, input=input, depthwise_filter=depthwise_filter, pointwise_filter=pointwise_filter
    )
    if mix.dim() != 4 or mix.shape[:2] != (1, 1):
        raise ValueError(f"{op}: pointwise_filter must be [1, 1, in, out], not of shape {tuple(mix.shape)}")
    y = _depthwise(op, x, w, strides, padding, data_format, dilations)
    return convolve(op, 2, y, mix, None, "VALID", data_format, None)


@export("compat.v1.nn.depthwise_conv2d")
def depthwise_conv2d_v1(
    input: TensorLike,
    filter: TensorLike,
    strides: IntsLike,
    padding: Padding,
    rate: IntsLike | None = None,
    name: str | None = None,
    data_format: str | None = None,
    dilations: IntsLike | None = None,
) -> Tensor:
    """`tf.nn.depthwise_conv2d` with TensorFlow 1's parameters.

    >>> tf.compat.v1.nn.depthwise_conv2d([[[[2.0]]]], [[[[1.0, 3.0]]]], [1, 1, 1, 1], "SAME")
    tensor([[[[2., 6.]]]])
    """
    dilations = either("depthwise_conv2d", dilations=dilations, rate=rate)
    return depthwise_conv2d(input, filter, strides, padding, data_format, dilations)


@export("compat.v1.nn.separable_conv2d")
def separable_conv2d_v1(
    input: TensorLike,
    depthwise_filter: TensorLike,
    pointwise_filter: TensorLike,
    strides: IntsLike,
    padding: Padding,
    rate: IntsLike | None = None,
    name: str | None = None,
    data_format: str | None = None,
    dilations: IntsLike | None = None,
) -> Tensor:
    """`tf.nn.separable_conv2d` with TensorFlow 1's parameters.

    >>> tf.compat.v1.nn.separable_conv2d([[[[2.0]]]], [[[[3.0]]]], [[[[4.0]]]], [1, 1, 1, 1], "SAME")
    tensor([[[[24.]]]])
    """
    dilations = either("separable_conv2d", dilations=dilations, rate=rate)
    return separable_conv2d(
        input, depthwise_filter, pointwise_filter, strides, padding, data_format, dilations
    )
