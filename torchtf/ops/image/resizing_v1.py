"""TensorFlow 1's resizing, which by default puts pixel 0 of both images at the same point."""

import operator

from torch import Tensor

from torchtf._core.convert import TensorLike, snapshot, to_tensor
from torchtf._core.errors import InvalidArgumentError
from torchtf._core.export import export
from torchtf._core.shapes import IntsLike, to_ints
from torchtf._core.tracing import known
from torchtf.ops.image.inputs import to_image
from torchtf.ops.image.resizing import resized, target_size
from torchtf.ops.image.taps import ALIGNED, CORNER, HALF_PIXEL


@export("compat.v1.image.ResizeMethod")
class ResizeMethodV1:
    """The values of `method` in `tf.compat.v1.image.resize`."""

    BILINEAR = 0
    NEAREST_NEIGHBOR = 1
    BICUBIC = 2
    AREA = 3


_METHODS = ("bilinear", "nearest", "bicubic", "area")


@export("compat.v1.image.resize")
def resize_v1(
    images: TensorLike,
    size: IntsLike,
    method: int | str = ResizeMethodV1.BILINEAR,
    align_corners: bool = False,
    preserve_aspect_ratio: bool = False,
    name: str | None = None,
) -> Tensor:
    """Resize as `tf.image.resize` does, but sampling at `index * scale`, not at pixel centres.

    Images that have the size already come back as they are, in their own dtype.

    >>> tf.compat.v1.image.resize([[[0], [4]]], [1, 4]).flatten()
    tensor([0., 2., 4., 4.])
    """
    op = "resize"
    x = to_tensor(op, "images", images)
    if x.dim() not in (3, 4):
        raise InvalidArgumentError(f"{op}: images must have rank 3 or 4, but has shape {tuple(x.shape)}")
    target = target_size(op, x, size, preserve_aspect_ratio)
    if len(target) == 2 and known(x.shape[-3] == target[0]) and known(x.shape[-2] == target[1]):
        return snapshot(x, x)
    if not isinstance(method, str) and 0 <= method < len(_METHODS):
        method = _METHODS[operator.index(method)]
    if not isinstance(method, str) or method not in _METHODS:
        raise ValueError(f"{op}: method must be 0 to 3 or one of {', '.join(_METHODS)}, not {method!r}")
    return resized(op, to_image(op, "images", x), target, method, ALIGNED if align_corners else CORNER)


def _resize(op: str, method: str, images: TensorLike, size: IntsLike, aligned: bool, centres: bool) -> Tensor:
    if aligned and centres:
        raise InvalidArgumentError(f"{op}: align_corners and half_pixel_centers cannot both be True")
    grid = ALIGNED if aligned else HALF_PIXEL if centres else CORNER
    target = to_ints(op, "size", size)
    return resized(op, to_image(op, "images", images, (4,)), target, method, grid)


@export("compat.v1.image.resize_bilinear")
def resize_bilinear(
    images: TensorLike,
    size: IntsLike,
    align_corners: bool = False,
    name: str | None = None,
    half_pixel_centers: bool = False,
) -> Tensor:
    """Resize `[batch, height, width, channels]` linearly, to float32.

    `half_pixel_centers=True` is torch's `align_corners=False`. torch has nothing like the default.

    >>> tf.compat.v1.image.resize_bilinear([[[[0.0], [4.0]]]], [1, 4]).flatten()
    tensor([0., 2., 4., 4.])
    """
    return _resize("resize_bilinear", "bilinear", images, size, align_corners, half_pixel_centers)


@export("compat.v1.image.resize_nearest_neighbor")
def resize_nearest_neighbor(
    images: TensorLike,
    size: IntsLike,
    align_corners: bool = False,
    name: str | None = None,
    half_pixel_centers: bool = False,
) -> Tensor:
    """Resize `[batch, height, width, channels]` by picking pixels, in the same dtype.

    >>> tf.compat.v1.image.resize_nearest_neighbor([[[[0.0], [4.0]]]], [1, 4]).flatten()
    tensor([0., 0., 4., 4.])
    """
    return _resize("resize_nearest_neighbor", "nearest", images, size, align_corners, half_pixel_centers)


@export("compat.v1.image.resize_bicubic")
def resize_bicubic(
    images: TensorLike,
    size: IntsLike,
    align_corners: bool = False,
    name: str | None = None,
    half_pixel_centers: bool = False,
) -> Tensor:
    """Resize `[batch, height, width, channels]` by cubic interpolation, to float32.

    >>> tf.compat.v1.image.resize_bicubic([[[[0.0], [4.0]]]], [1, 4]).flatten()
    tensor([0.0000, 2.0000, 4.0000, 4.3750])
    """
    return _resize("resize_bicubic", "bicubic", images, size, align_corners, half_pixel_centers)


@export("compat.v1.image.resize_area")
def resize_area(
    images: TensorLike, size: IntsLike, align_corners: bool = False, name: str | None = None
) -> Tensor:
    """Resize `[batch, height, width, channels]` by averaging what each new pixel covers, to float32.

    >>> tf.compat.v1.image.resize_area([[[[0.0], [4.0]]]], [1, 4]).flatten()
    tensor([0., 0., 4., 4.])
    """
    return _resize("resize_area", "area", images, size, align_corners, False)
