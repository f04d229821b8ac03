"""Pooling under TensorFlow 1's parameters."""

from collections.abc import Sequence

from torch import Tensor

from torchtf._core.arguments import either
from torchtf._core.convert import TensorLike
from torchtf._core.export import export
from torchtf._core.shapes import IntsLike
from torchtf.ops.nn.pooling import avg_pool2d, max_pool2d, pool
from torchtf.ops.nn.windows import Padding


@export("compat.v1.nn.max_pool")
def max_pool_v1(
    value: TensorLike | None,
    ksize: IntsLike,
    strides: IntsLike,
    padding: Padding,
    data_format: str | None = "NHWC",
    name: str | None = None,
    input: TensorLike | None = None,
) -> Tensor:
    """`tf.nn.max_pool2d` with TensorFlow 1's parameters.

    >>> tf.compat.v1.nn.max_pool(torch.arange(4.0).view(1, 2, 2, 1), 2, 2, "VALID")
    tensor([[[[3.]]]])
    """
    return max_pool2d(either("max_pool", input=input, value=value), ksize, strides, padding, data_format)


@export("compat.v1.nn.avg_pool")
def avg_pool_v1(
    value: TensorLike | None,
    ksize: IntsLike,
    strides: IntsLike,
    padding: str,
    data_format: str | None = "NHWC",
    name: str | None = None,
    input: TensorLike | None = None,
) -> Tensor:
    """`tf.nn.avg_pool2d` with TensorFlow 1's parameters.

    >>> tf.compat.v1.nn.avg_pool(torch.arange(4.0).view(1, 2, 2, 1), 2, 2, "VALID")
    tensor([[[[1.5000]]]])
    """
    return avg_pool2d(either("avg_pool", input=input, value=value), ksize, strides, padding, data_format)


@export("compat.v1.nn.pool")
def pool_v1(
    input: TensorLike,
    window_shape: Sequence[int],
    pooling_type: str,
    padding: str,
    dilation_rate: Sequence[int] | None = None,
    strides: Sequence[int] | None = None,
    name: str | None = None,
    data_format: str | None = None,
    dilations: Sequence[int] | None = None,
) -> Tensor:
    """`tf.nn.pool` with TensorFlow 1's parameters.

    >>> tf.compat.v1.nn.pool(torch.arange(2.0).view(1, 2, 1), [2], "MAX", "VALID")
    tensor([[[1.]]])
    """
    dilations = either("pool", dilations=dilations, dilation_rate=dilation_rate)
    return pool(input, window_shape, pooling_type, strides, padding, data_format, dilations)
