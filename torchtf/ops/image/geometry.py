"""Flipping, turning, cropping and padding `[height, width, channels]`, or a batch of such images."""

import torch
from torch import Tensor

from torchtf._core.convert import TensorLike, snapshot
from torchtf._core.dtypes import NUMERIC, as_dtype_of, as_signed
from torchtf._core.errors import InvalidArgumentError
from torchtf._core.export import export
from torchtf._core.shapes import IntLike, checked_shape, to_int
from torchtf._core.tracing import known
from torchtf.ops.arrays.slicing import flipped
from torchtf.ops.image.inputs import to_image, to_size
from torchtf.ops.math.arithmetic import subtract
from torchtf.ops.math.operands import operand
from torchtf.ops.nn.windows import require_rank


@export("image.flip_left_right")
def flip_left_right(image: TensorLike) -> Tensor:
    """Reverse the columns of an image, or of each in a batch.

    >>> tf.image.flip_left_right([[[1.0], [2.0]]]).flatten()
    tensor([2., 1.])
    """
    return flipped(to_image("flip_left_right", "image", image), [-2])


@export("image.flip_up_down")
def flip_up_down(image: TensorLike) -> Tensor:
    """Reverse the rows of an image, or of each in a batch.

    >>> tf.image.flip_up_down([[[1.0]], [[2.0]]]).flatten()
    tensor([2., 1.])
    """
    return flipped(to_image("flip_up_down", "image", image), [-3])


@export("image.transpose")
def transpose(image: TensorLike, name: str | None = None) -> Tensor:
    """Swap the rows and the columns of an image, or of each in a batch.

    >>> tf.image.transpose(torch.ones(2, 5, 3)).shape
    torch.Size([5, 2, 3])
    """
    x = to_image("transpose", "image", image)
    return snapshot(x, x.transpose(-3, -2))


@export("image.rot90")
def rot90(image: TensorLike, k: IntLike = 1, name: str | None = None) -> Tensor:
    """Turn an image, or each in a batch, by `k` quarters counter-clockwise.

    >>> tf.image.rot90([[[1.0], [2.0]]])[..., 0]
    tensor([[2.],
            [1.]])
    """
    x = to_image("rot90", "image", image)
    return as_dtype_of(torch.rot90(as_signed(x), to_int("rot90", "k", k) % 4, (-3, -2)), x)


def _box(op: str, top: IntLike, left: IntLike, height: IntLike, width: IntLike) -> list[int]:
    offsets = [to_int(op, "offset_height", top), to_int(op, "offset_width", left)]
    if known(offsets[0] < 0) or known(offsets[1] < 0):
        raise InvalidArgumentError(f"{op}: offset_height and offset_width must not be negative: {offsets}")
    return offsets + to_size(op, "target_height, target_width", [height, width])


def _padded(op: str, x: Tensor, top: int, left: int, height: int, width: int) -> Tensor:
    checked_shape(op, "the result", [*x.shape[:-3], height, width, x.shape[-1]])
    margins = [0, 0, left, width - left - x.shape[-2], top, height - top - x.shape[-3]]
    return as_dtype_of(torch.constant_pad_nd(as_signed(x), margins), x)


@export("image.crop_to_bounding_box")
def crop_to_bounding_box(
    image: TensorLike,
    offset_height: IntLike,
    offset_width: IntLike,
    target_height: IntLike,
    target_width: IntLike,
) -> Tensor:
    """Return a view of a box, which must lie within the image or the images.

    >>> tf.image.crop_to_bounding_box(torch.arange(6).view(2, 3, 1), 1, 1, 1, 2).flatten()
    tensor([4, 5])
    """
    op = "crop_to_bounding_box"
    x = to_image(op, "image", image)
    top, left, height, width = _box(op, offset_height, offset_width, target_height, target_width)
    if known(top + height > x.shape[-3]) or known(left + width > x.shape[-2]):
        raise InvalidArgumentError(
            f"{op}: a {height} x {width} box at ({top}, {left}) leaves an image of shape {tuple(x.shape)}"
        )
    return snapshot(x, x.narrow(-3, top, height).narrow(-2, left, width))


@export("image.pad_to_bounding_box")
def pad_to_bounding_box(
    image: TensorLike,
    offset_height: IntLike,
    offset_width: IntLike,
    target_height: IntLike,
    target_width: IntLike,
) -> Tensor:
    """Place an image, or each in a batch, at an offset on a canvas of zeros.

    >>> tf.image.pad_to_bounding_box([[[5.0]]], 0, 1, 1, 3).flatten()
    tensor([0., 5., 0.])
    """
    op = "pad_to_bounding_box"
    x = to_image(op, "image", image)
    top, left, height, width = _box(op, offset_height, offset_width, target_height, target_width)
    if known(top + x.shape[-3] > height) or known(left + x.shape[-2] > width):
        raise InvalidArgumentError(
            f"{op}: an image of shape {tuple(x.shape)} at ({top}, {left}) does not fit in {height} x {width}"
        )
    return _padded(op, x, top, left, height, width)


@export("image.resize_with_crop_or_pad")
def resize_with_crop_or_pad(image: TensorLike, target_height: IntLike, target_width: IntLike) -> Tensor:
    """Crop or pad with zeros about the centre. An odd row or column goes or comes at the end.

    >>> tf.image.resize_with_crop_or_pad([[[1.0], [2.0], [3.0], [4.0]]], 2, 1)[..., 0]
    tensor([[2.],
            [0.]])
    """
    op = "resize_with_crop_or_pad"
    x = to_image(op, "image", image)
    size = to_size(op, "target_height, target_width", [target_height, target_width])
    height, width = size[0] - x.shape[-3], size[1] - x.shape[-2]
    # A negative margin crops. Either way, the half that goes first is rounded towards zero.
    top, left = [max(more, 0) // 2 - max(-more, 0) // 2 for more in (height, width)]
    return _padded(op, x, top, left, *size)


@export("image.central_crop")
def central_crop(image: TensorLike, central_fraction: float) -> Tensor:
    """Return a view of the middle of an image, or of each in a batch, rounded outwards.

    >>> tf.image.central_crop(torch.ones(8, 6, 3), 0.5).shape
    torch.Size([4, 4, 3])
    """
    x = y = to_image("central_crop", "image", image)
    fraction = float(central_fraction)
    if not 0 < fraction <= 1:
        raise ValueError(f"central_crop: central_fraction must be in (0, 1], not {fraction}")
    for axis in (-3, -2):
        margin = int((x.shape[axis] - x.shape[axis] * fraction) / 2)
        y = y.narrow(axis, margin, x.shape[axis] - 2 * margin)
    return snapshot(x, y)


@export("image.image_gradients")
def image_gradients(image: TensorLike) -> tuple[Tensor, Tensor]:
    """Return `(dy, dx)`, the step to the next row and column of `[batch, height, width, channels]`.

    Both have the image's shape, with zeros in the last row or column.

    >>> tf.image.image_gradients([[[[1.0], [4.0]]]])[1].flatten()
    tensor([3., 0.])
    """
    op = "image_gradients"
    x = operand(op, image, NUMERIC, "image")
    require_rank(op, "image", x.shape, 4)
    _, height, width, _ = x.shape
    dy = _padded(op, subtract(x[:, 1:], x[:, :-1]), 0, 0, height, width)
    return dy, _padded(op, subtract(x[:, :, 1:], x[:, :, :-1]), 0, 0, height, width)
