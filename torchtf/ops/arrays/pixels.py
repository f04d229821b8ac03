"""Moving blocks of pixels to the channels, and back."""

from collections.abc import Callable
from typing import Any

from torch import Tensor

from torchtf._core.convert import TensorLike, snapshot, to_tensor
from torchtf._core.errors import InvalidArgumentError, NotFoundError
from torchtf._core.export import export
from torchtf._core.shapes import IntLike, checked_shape, to_int
from torchtf._core.tracing import known
from torchtf._native import accelerate
from torchtf.ops.arrays.blocks import image_and_block, require_image


def _swapped(op: str, x: Tensor, split: tuple[int, ...], shape: list[int]) -> Tensor:
    # Only beside a size of 0 can a block be so large that the others overflow.
    if known(x.numel() == 0):
        checked_shape(op, "the result", shape)
    return snapshot(x, x.view(*split).transpose(2, 3).reshape(*shape))


def _folded(x: Tensor, b: int) -> Tensor:
    op = "space_to_depth"
    require_image(op, x, b)
    batch, height, width, depth = x.shape
    if known(height % b != 0) or known(width % b != 0):
        raise InvalidArgumentError(f"{op}: block_size {b} must divide the height {height} and width {width}")
    rows, columns = height // b, width // b
    return _swapped(op, x, (batch, rows, b, columns, b, depth), [batch, rows, columns, b * b * depth])


def _unfolded(x: Tensor, b: int) -> Tensor:
    op = "depth_to_space"
    require_image(op, x, b)
    batch, height, width, depth = x.shape
    if known(depth % (b * b) != 0):
        raise InvalidArgumentError(f"{op}: the square of block_size {b} must divide the {depth} channels")
    depth //= b * b
    return _swapped(op, x, (batch, height, width, b, b, depth), [batch, height * b, width * b, depth])


_to_depth = accelerate("space_to_depth(Tensor x, int block) -> Tensor", _folded)
_to_space = accelerate("depth_to_space(Tensor x, int block) -> Tensor", _unfolded)


def _in_format(
    op: str, nhwc: Callable[[Tensor, int], Tensor], input: TensorLike, block_size: Any, data_format: str
) -> Tensor:
    if data_format == "NHWC" or data_format is None:
        return nhwc(to_tensor(op, "input", input), to_int(op, "block_size", block_size))
    if data_format == "NCHW_VECT_C":
        raise NotFoundError(f"{op}: data_format NCHW_VECT_C is for quantized tensors; use NHWC or NCHW")
    if data_format != "NCHW":
        raise InvalidArgumentError(f"{op}: data_format must be 'NHWC' or 'NCHW', not {data_format!r}")
    x, block = image_and_block(op, input, block_size)
    return nhwc(snapshot(x, x).permute(0, 2, 3, 1), block).permute(0, 3, 1, 2)


@export("nn.space_to_depth")
def space_to_depth(
    input: TensorLike, block_size: IntLike, data_format: str = "NHWC", name: str | None = None
) -> Tensor:
    """Fold each b x b block into the channels: `[B, H, W, C]` to `[B, H / b, W / b, b * b * C]`.

    The channel varies fastest. In `torch.pixel_unshuffle` it varies slowest.

    >>> tf.nn.space_to_depth([[[[1.0], [2.0]], [[3.0], [4.0]]]], 2)
    tensor([[[[1., 2., 3., 4.]]]])
    """
    return _in_format("space_to_depth", _to_depth, input, block_size, data_format)


@export("nn.depth_to_space")
def depth_to_space(
    input: TensorLike, block_size: IntLike, data_format: str = "NHWC", name: str | None = None
) -> Tensor:
    """Unfold the channels into b x b blocks: `[B, H, W, b * b * C]` to `[B, H * b, W * b, C]`.

    The channel varies fastest. In `torch.pixel_shuffle` it varies slowest.

    >>> tf.nn.depth_to_space([[[[1.0, 2.0, 3.0, 4.0]]]], 2)[0, :, :, 0]
    tensor([[1., 2.],
            [3., 4.]])
    """
    return _in_format("depth_to_space", _to_space, input, block_size, data_format)


@export("compat.v1.space_to_depth", "array_ops.space_to_depth")
def space_to_depth_v1(
    input: TensorLike, block_size: IntLike, name: str | None = None, data_format: str = "NHWC"
) -> Tensor:
    """`tf.nn.space_to_depth` with TensorFlow 1's parameters.

    >>> tf.compat.v1.space_to_depth(torch.zeros(1, 2, 4, 3), 2).shape
    torch.Size([1, 1, 2, 12])
    """
    return space_to_depth(input, block_size, data_format)


@export("compat.v1.depth_to_space", "array_ops.depth_to_space")
def depth_to_space_v1(
    input: TensorLike, block_size: IntLike, name: str | None = None, data_format: str = "NHWC"
) -> Tensor:
    """`tf.nn.depth_to_space` with TensorFlow 1's parameters.

    >>> tf.compat.v1.depth_to_space(torch.zeros(1, 1, 2, 12), 2).shape
    torch.Size([1, 2, 4, 3])
    """
    return depth_to_space(input, block_size, data_format)
