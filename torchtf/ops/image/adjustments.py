"""Changing the tones and colours of images.

Integer pixels are adjusted as float32 in [0, 1] and truncated. The CPU kernel for hue and saturation rounds
as TensorFlow does. Otherwise a pixel on the border between two levels can land on the other one.
"""

import math
from typing import Any

import torch
from torch import Tensor

from torchtf._core.convert import TensorLike, to_tensor
from torchtf._core.devices import move
from torchtf._core.dtypes import REAL
from torchtf._core.errors import InvalidArgumentError
from torchtf._core.export import export
from torchtf._core.shapes import require_scalar
from torchtf._core.tracing import readable
from torchtf.ops.image.colour_spaces import SCALE_SATURATION, TURN_HUE, recoloured
from torchtf.ops.image.inputs import require_channels, to_image
from torchtf.ops.image.pixel_types import converted, to_pixels
from torchtf.ops.math.arithmetic import add, multiply
from torchtf.ops.math.casts import cast
from torchtf.ops.math.extrema import clamped
from torchtf.ops.math.operands import operand
from torchtf.ops.math.summaries import mean_and_variance


def _scalar(op: str, arg: str, value: Any, x: Tensor) -> Any:
    """Return a Python number as it is, and anything else as a float32 scalar beside `x`."""
    if type(value) is float or type(value) is int:
        return value
    scalar = to_tensor(op, arg, value, torch.float32, x.device)
    require_scalar(op, arg, scalar)
    return move(op, arg, scalar, x.device)


def _require_within(op: str, arg: str, value: Any, low: float, high: float) -> None:
    if (not isinstance(value, Tensor) or readable(value)) and (value < low or value > high):
        raise InvalidArgumentError(f"{op}: {arg} must be in [{low}, {high}], not {value}")


@export("image.adjust_brightness")
def adjust_brightness(image: TensorLike, delta: TensorLike) -> Tensor:
    """Add `delta` to every pixel. Integers saturate, and floats are not clipped.

    torchvision's function of this name multiplies.

    >>> tf.image.adjust_brightness(tf.constant([0, 200], tf.uint8), 0.5)
    tensor([127, 255], dtype=torch.uint8)
    """
    x = to_pixels("adjust_brightness", "image", image)
    floats = x if x.dtype is torch.float16 else converted(x, torch.float32)
    if type(delta) is not float:
        delta = cast(to_tensor("adjust_brightness", "delta", delta, device=x.device), floats.dtype)
    return converted(add(floats, delta), x.dtype, True)


@export("image.adjust_contrast")
def adjust_contrast(images: TensorLike, contrast_factor: TensorLike) -> Tensor:
    """Scale each pixel's distance from the mean of its channel, in `[..., height, width, channels]`.

    torchvision's function of this name takes one gray mean for all channels.

    >>> tf.image.adjust_contrast([[[1.0], [3.0]]], 2.0).flatten()
    tensor([0., 4.])
    """
    op = "adjust_contrast"
    x = to_pixels(op, "images", images)
    if x.dim() < 3:
        raise InvalidArgumentError(
            f"{op}: images must be [..., height, width, channels], not {tuple(x.shape)}"
        )
    floats, factor = converted(x, torch.float32), _scalar(op, "contrast_factor", contrast_factor, x)
    # Whole rows of pixels vectorize, where the few channels of one pixel do not.
    mean = floats.mean(-3, True).mean(-2, True)
    row = mean.expand(*x.shape[:-3], 1, *x.shape[-2:]).contiguous()
    return converted(torch.lerp(row, floats, factor), x.dtype, True)


@export("image.adjust_gamma")
def adjust_gamma(image: TensorLike, gamma: TensorLike = 1, gain: TensorLike = 1) -> Tensor:
    """Return `gain * image ** gamma`, for a scalar `gamma >= 0`. Integers saturate.

    >>> tf.image.adjust_gamma([0.25], 0.5)
    tensor([0.5000])
    """
    op = "adjust_gamma"
    x = to_pixels(op, "image", image)
    gamma = _scalar(op, "gamma", gamma, x)
    _require_within(op, "gamma", gamma, 0, math.inf)
    floats = (x if x.dtype is torch.float16 else converted(x, torch.float32)) ** gamma
    return converted(floats if type(gain) is int and gain == 1 else multiply(floats, gain), x.dtype, True)


def _rgb(op: str, image: TensorLike) -> Tensor:
    x = to_pixels(op, "image", image)
    require_channels(op, "image", x, 3, 3)
    return x


@export("image.adjust_hue")
def adjust_hue(image: TensorLike, delta: TensorLike, name: str | None = None) -> Tensor:
    """Turn the hue of `[..., height, width, 3]` by `delta` of a full circle, in `[-1, 1]`.

    >>> tf.image.adjust_hue([[[1.0, 0.0, 0.0]]], 0.5)
    tensor([[[0., 1., 1.]]])
    """
    op = "adjust_hue"
    x = _rgb(op, image)
    delta = _scalar(op, "delta", delta, x)
    _require_within(op, "delta", delta, -1, 1)
    return converted(recoloured(converted(x, torch.float32), TURN_HUE, delta), x.dtype)


@export("image.adjust_saturation")
def adjust_saturation(image: TensorLike, saturation_factor: TensorLike, name: str | None = None) -> Tensor:
    """Multiply the HSV saturation of `[..., height, width, 3]`, keeping it within `[0, 1]`.

    torchvision's function of this name blends with gray instead, which changes the value too.

    >>> tf.image.adjust_saturation([[[1.0, 0.5, 0.0]]], 0.5)
    tensor([[[1.0000, 0.7500, 0.5000]]])
    """
    op = "adjust_saturation"
    x = _rgb(op, image)
    factor = _scalar(op, "saturation_factor", saturation_factor, x)
    return converted(recoloured(converted(x, torch.float32), SCALE_SATURATION, factor), x.dtype)


@export("image.per_image_standardization")
def per_image_standardization(image: TensorLike) -> Tensor:
    """Give each `[height, width, channels]` mean 0 and variance 1, as float32. A flat image gives zeros.

    >>> tf.image.per_image_standardization([[[1], [5]]]).flatten()
    tensor([-1.,  1.])
    """
    op = "per_image_standardization"
    x = operand(op, image, REAL, "image")
    x = to_image(op, "image", x, (max(x.dim(), 3),)).float()
    mean, variance = mean_and_variance(x, [x.dim() - 3, x.dim() - 2, x.dim() - 1], True)
    return (x - mean) / clamped(variance, 1 / math.prod(x.shape[-3:])).sqrt()
