"""Sampling many regions of an image at once."""

import torch
from torch import Tensor

from torchtf._core.arguments import either
from torchtf._core.convert import TensorLike, to_tensor
from torchtf._core.devices import same_device
from torchtf._core.dtypes import as_dtype_of, as_signed, require_dtype
from torchtf._core.errors import InvalidArgumentError, OutOfRangeError
from torchtf._core.export import export
from torchtf._core.shapes import IntsLike, checked_shape
from torchtf._core.tracing import same_shape
from torchtf._native import accelerate
from torchtf.ops.arrays.indices import bounded, to_indices
from torchtf.ops.image.blending import blend_rows
from torchtf.ops.image.inputs import RESIZABLE, to_image, to_size
from torchtf.ops.image.taps import round_half_up
from torchtf.ops.math.operands import require
from torchtf.ops.nn.windows import (
    is_empty,
    per_axis,
    place_windows,
    require_named_padding,
    require_rank,
    to_planes,
    unfold_planes,
    zeros_from,
)


def _samples(
    boxes: Tensor, axis: int, length: int, count: int, nearest: bool
) -> tuple[Tensor, Tensor, Tensor]:
    """Return pixels and weights `[boxes, count, taps]` along one axis, and which samples are in the image."""
    start, end = boxes[:, axis : axis + 1], boxes[:, axis + 2 : axis + 3]
    if count > 1:
        step = (end - start) * (length - 1) / boxes.new_full((), count - 1)
        position = start * (length - 1) + torch.arange(count, device=boxes.device) * step
    else:
        position = (start + end) * 0.5 * (length - 1)
    inside = (position >= 0) & (position <= length - 1)
    position = position.where(inside, 0)
    if nearest:
        pixels = round_half_up(position.detach()).unsqueeze(2)
        return pixels.long(), torch.ones_like(pixels), inside
    low, high = position.detach().floor(), position.detach().ceil()
    fraction = position - low
    # The four corners of a sample, in reading order.
    sides = (0, 1, 0, 1) if axis else (0, 0, 1, 1)
    pixels, weights = (
        torch.stack([pair[i] for i in sides], 2) for pair in ((low, high), (1 - fraction, fraction))
    )
    return pixels.long(), weights, inside


def _crops(
    x: Tensor, boxes: Tensor, owners: Tensor, height: int, width: int, nearest: bool, fill: float
) -> Tensor:
    op, shape = "crop_and_resize", [boxes.shape[0], height, width, x.shape[3]]
    require(boxes.isfinite(), f"{op}: boxes must be finite")
    try:
        inside, valid = bounded(owners, [x.shape[0]], f"{op}: box_indices")
    except InvalidArgumentError as error:
        raise OutOfRangeError(str(error)) from None
    if is_empty([x.shape[0], shape[0]]):
        return zeros_from(shape, boxes, x)
    rows, row_weights, rows_inside = _samples(boxes, 0, x.shape[1], height, nearest)
    columns, column_weights, columns_inside = _samples(boxes, 1, x.shape[2], width, nearest)
    starts = (rows + inside.long().view(-1, 1, 1) * x.shape[1]) * x.shape[2]
    pixels = (starts.unsqueeze(2) + columns.unsqueeze(1)).flatten(0, 2)
    weights = (row_weights.unsqueeze(2) * column_weights.unsqueeze(1)).flatten(0, 2)
    crops = blend_rows(x.float().flatten(0, 2), pixels, weights).view(shape)
    if nearest and boxes.requires_grad:
        # TensorFlow gives the boxes the gradient of the bilinear method. This term is 0, with that gradient.
        smooth = _crops(x.detach(), boxes, owners, height, width, False, 0.0)
        crops = crops + (smooth - smooth.detach()).nan_to_num(0.0)
    rows_inside = rows_inside if valid is None else rows_inside & valid.unsqueeze(1)
    return crops.where(rows_inside[:, :, None, None] & columns_inside[:, None, :, None], fill)


_sample_boxes = accelerate(
    "sample_boxes(Tensor x, Tensor boxes, Tensor owners, int height, int width, bool nearest, float fill)"
    " -> Tensor",
    _crops,
)


@export("image.crop_and_resize")
def crop_and_resize(
    image: TensorLike,
    boxes: TensorLike,
    box_indices: TensorLike,
    crop_size: IntsLike,
    method: str = "bilinear",
    extrapolation_value: float = 0.0,
    name: str | None = None,
) -> Tensor:
    """Sample `[n, 4]` boxes from the images that `box_indices` names, as float32 `[n, *crop_size, channels]`.

    A box is `(y1, x1, y2, x2)`, where 0 and 1 are the centres of the first and last pixel. Unlike in
    `roi_align`, the samples include the box's corners. `method` is "bilinear" or "nearest".

    >>> image = torch.arange(3.0).view(1, 1, 3, 1)
    >>> tf.image.crop_and_resize(image, [[0, 0.5, 0, 1.25]], [0], [1, 4], extrapolation_value=-1).flatten()
    tensor([ 1.0000,  1.5000,  2.0000, -1.0000])
    """
    op = "crop_and_resize"
    x = to_image(op, "image", image, (4,))
    require_dtype(op, "image", x.dtype, RESIZABLE)
    boxes = to_tensor(op, "boxes", boxes, torch.float32, x.device)
    owners, x = to_indices(op, "box_indices", box_indices, x)
    x, boxes, owners = same_device(op, image=x, boxes=boxes, box_indices=owners)
    if boxes.dim() == 2 and is_empty(boxes.shape[:1]):
        boxes = boxes.reshape(0, 4)
    if owners.dim() != 1 or not same_shape(boxes.shape, (owners.shape[0], 4)):
        raise InvalidArgumentError(
            f"{op}: boxes and box_indices must be [n, 4] and [n], "
            f"not {tuple(boxes.shape)} and {tuple(owners.shape)}"
        )
    if method not in ("bilinear", "nearest"):
        raise InvalidArgumentError(f"{op}: method must be 'bilinear' or 'nearest', not {method!r}")
    size = to_size(op, "crop_size", crop_size)
    checked_shape(op, "the result", [boxes.shape[0], *size, x.shape[3]])
    x = x if x.dtype is torch.uint8 else x.float()
    return _sample_boxes(x, boxes, owners, *size, method == "nearest", float(extrapolation_value))


@export("compat.v1.image.crop_and_resize")
def crop_and_resize_v1(
    image: TensorLike,
    boxes: TensorLike,
    box_ind: TensorLike | None = None,
    crop_size: IntsLike | None = None,
    method: str = "bilinear",
    extrapolation_value: float = 0,
    name: str | None = None,
    box_indices: TensorLike | None = None,
) -> Tensor:
    """`tf.image.crop_and_resize` with TensorFlow 1's parameters.

    >>> tf.compat.v1.image.crop_and_resize([[[[0], [2]]]], [[0, 0, 1, 1]], box_ind=[0], crop_size=[1, 1])
    tensor([[[[1.]]]])
    """
    box_indices = either("crop_and_resize", box_indices=box_indices, box_ind=box_ind)
    return crop_and_resize(image, boxes, box_indices, crop_size, method, extrapolation_value)  # type: ignore[arg-type]


def _patches(
    images: TensorLike,
    sizes: IntsLike | None,
    strides: IntsLike | None,
    rates: IntsLike | None,
    padding: str | None,
) -> Tensor:
    op = "extract_patches"
    x = to_tensor(op, "images", images)
    require_named_padding(op, padding)
    if sizes is None:
        raise TypeError(f"{op}: sizes must be given")
    size, stride = per_axis(op, "sizes", sizes, 2, False), per_axis(op, "strides", strides, 2, False)
    require_rank(op, "images", x.shape, 4)
    windows = place_windows(op, x.shape, size, stride, per_axis(op, "rates", rates, 2, False), padding, False)
    shape = checked_shape(op, "the result", [x.shape[0], *windows.count, size[0] * size[1] * x.shape[3]])
    if is_empty(shape[1:]):
        return zeros_from(shape, x)
    patches = unfold_planes(to_planes(as_signed(x), False), windows).permute(0, 2, 3, 4, 5, 1)
    return as_dtype_of(patches.clone(memory_format=torch.contiguous_format).view(shape), x)


@export("image.extract_patches")
def extract_patches(
    images: TensorLike,
    sizes: IntsLike,
    strides: IntsLike,
    rates: IntsLike,
    padding: str,
    name: str | None = None,
) -> Tensor:
    """Return each window of `[batch, height, width, channels]`, as `[batch, rows, columns, patch]`.

    `sizes`, `strides` and `rates` are `[1, rows, columns, 1]`. Within a patch the channel varies fastest,
    where in torch's `unfold` it varies slowest.

    >>> image = torch.arange(6).view(1, 1, 3, 2)
    >>> tf.image.extract_patches(image, [1, 1, 2, 1], [1, 1, 1, 1], [1, 1, 1, 1], "VALID")
    tensor([[[[0, 1, 2, 3],
              [2, 3, 4, 5]]]])
    """
    return _patches(images, sizes, strides, rates, padding)


@export("compat.v1.image.extract_image_patches")
def extract_image_patches(
    images: TensorLike,
    ksizes: IntsLike | None = None,
    strides: IntsLike | None = None,
    rates: IntsLike | None = None,
    padding: str | None = None,
    name: str | None = None,
    sizes: IntsLike | None = None,
) -> Tensor:
    """`tf.image.extract_patches` with TensorFlow 1's parameters.

    >>> tf.compat.v1.extract_image_patches(torch.ones(1, 1, 2, 1), [1, 1, 2, 1], [1] * 4, [1] * 4, "VALID")
    tensor([[[[1., 1.]]]])
    """
    return _patches(images, either("extract_patches", sizes=sizes, ksizes=ksizes), strides, rates, padding)
