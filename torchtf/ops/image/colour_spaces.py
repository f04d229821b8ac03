"""Conversions between RGB, HSV and grayscale. The last axis holds the channels."""

import torch
from torch import Tensor

from torchtf._core.convert import TensorLike, to_tensor
from torchtf._core.dtypes import FLOATING, as_dtype_of, as_signed
from torchtf._core.errors import FailedPreconditionError
from torchtf._core.export import export
from torchtf._core.tracing import readable
from torchtf._native import accelerate
from torchtf.ops.image.inputs import require_channels
from torchtf.ops.image.pixel_types import converted, to_pixels
from torchtf.ops.math.extrema import clamped
from torchtf.ops.math.operands import differentiated, narrowed, operand, widened

TO_HSV, TO_RGB, TURN_HUE, SCALE_SATURATION = range(4)


def _extremes(red: Tensor, green: Tensor, blue: Tensor) -> tuple[Tensor, Tensor]:
    """Return the greatest and the least channel. In a tie, red is the greater and blue the lesser."""
    if not differentiated(red):
        return red.maximum(green).maximum(blue), red.minimum(green).minimum(blue)
    high, low = torch.where(green > red, green, red), torch.where(green > red, red, green)
    return torch.where(blue > high, blue, high), torch.where(blue > low, low, blue)


def _sixths_of_hue(red: Tensor, green: Tensor, blue: Tensor, top: Tensor, spread: Tensor) -> Tensor:
    """Return the hue in `[-1, 5]`, where 0, 2 and 4 are red, green and blue. Gray is 0."""
    others = torch.where(green == top, (blue - red).add(spread, alpha=2), (red - green).add(spread, alpha=4))
    return torch.where(red == top, green - blue, others) / (spread + (spread == 0))


def _from_hue(sixths: Tensor, low: Tensor, top: Tensor) -> Tensor:
    """Return RGB pixels of a hue in `[0, 6]`, with these least and greatest channels."""
    ramps = [(sixths - 3).abs() - 1, 2 - (sixths - 2).abs(), 2 - (sixths - 4).abs()]
    return torch.stack([torch.lerp(low, top, clamped(ramp, 0, 1)) for ramp in ramps], -1)


def _formula(x: Tensor, kind: int, amount: float | Tensor) -> Tensor:
    # Each channel gets memory of its own, as torch vectorizes nothing that strides.
    channels = x.movedim(-1, 0).contiguous().unbind()
    if kind == TO_RGB:
        hue, saturation, value = channels
        return _from_hue(hue * 6, (1 - saturation) * value, value)
    red, green, blue = channels
    top, low = _extremes(red, green, blue)
    spread = top - low
    if kind == SCALE_SATURATION:
        # Each channel moves away from the greatest, until the least of them reaches 0.
        factor = (top / (spread + (spread == 0))).clamp(max=amount).relu()
        return torch.stack([torch.addcmul(top, each - top, factor) for each in channels], -1)
    sixths = _sixths_of_hue(red, green, blue, top, spread)
    if kind == TURN_HUE:
        return _from_hue((sixths + amount * 6) % 6, low, top)
    hue, lit = sixths / 6, top > 0
    return torch.stack([hue + (hue < 0), spread * lit / top.where(lit, 1), top], -1)


_recolour = accelerate(
    "recolour(Tensor x, int kind, float amount) -> Tensor", _formula, lambda x, *_: x.dtype is torch.float32
)


def recoloured(x: Tensor, kind: int, amount: float | Tensor = 0.0) -> Tensor:
    """Convert or adjust float pixels of three channels."""
    if isinstance(amount, Tensor):
        if differentiated(amount) or not readable(amount):
            return _formula(x, kind, amount)
        amount = amount.item()
    return _recolour(x, kind, amount)


def _triples(op: str, images: TensorLike) -> Tensor:
    x = images if isinstance(images, Tensor) else to_tensor(op, "images", images, torch.float32)
    require_channels(op, "images", operand(op, x, FLOATING, "images"), 3, error=FailedPreconditionError)
    return x


@export("image.rgb_to_hsv")
def rgb_to_hsv(images: TensorLike, name: str | None = None) -> Tensor:
    """Convert `[..., 3]` floats in `[0, 1]` to hue, saturation and value, each in `[0, 1]`.

    >>> tf.image.rgb_to_hsv([0.0, 0.5, 0.5])
    tensor([0.5000, 1.0000, 0.5000])
    """
    x = _triples("rgb_to_hsv", images)
    return narrowed(recoloured(widened(x), TO_HSV), x)


@export("image.hsv_to_rgb")
def hsv_to_rgb(images: TensorLike, name: str | None = None) -> Tensor:
    """Convert `[..., 3]` hue, saturation and value to RGB. As in TensorFlow, no gradient passes through.

    >>> tf.image.hsv_to_rgb([0.5, 1.0, 0.5])
    tensor([0.0000, 0.5000, 0.5000])
    """
    x = _triples("hsv_to_rgb", images)
    return narrowed(recoloured(widened(x.detach()), TO_RGB), x)


@export("image.rgb_to_grayscale")
def rgb_to_grayscale(images: TensorLike, name: str | None = None) -> Tensor:
    """Convert `[..., 3]` to `[..., 1]` of the same dtype, by the weights 0.2989, 0.587 and 0.114.

    >>> tf.image.rgb_to_grayscale([[0.0, 1.0, 0.0]])
    tensor([[0.5870]])
    """
    x = to_pixels("rgb_to_grayscale", "images", images)
    require_channels("rgb_to_grayscale", "images", x, 3)
    red, green, blue = converted(x, torch.float32).chunk(3, -1)
    return converted((red * 0.2989).add_(green, alpha=0.587).add_(blue, alpha=0.114), x.dtype)


@export("image.grayscale_to_rgb")
def grayscale_to_rgb(images: TensorLike, name: str | None = None) -> Tensor:
    """Repeat the one channel of `[..., width, 1]` three times, in new memory.

    >>> tf.image.grayscale_to_rgb([[0.5]])
    tensor([[0.5000, 0.5000, 0.5000]])
    """
    x = to_tensor("grayscale_to_rgb", "images", images)
    require_channels("grayscale_to_rgb", "images", x, 1, 2)
    return as_dtype_of(torch.cat([as_signed(x)] * 3, -1), x)
