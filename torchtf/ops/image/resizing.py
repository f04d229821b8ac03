"""Resizing images."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from torchtf._core.convert import TensorLike
from torchtf._core.dtypes import as_dtype_of, as_signed, require_dtype
from torchtf._core.export import export
from torchtf._core.shapes import IntsLike, checked_shape, to_ints
from torchtf._core.tracing import known, readable
from torchtf._native import accelerate
from torchtf.ops.image.blending import blend_axis, lerp_axis
from torchtf.ops.image.inputs import RESIZABLE, to_image, to_size
from torchtf.ops.image.taps import CORNER, HALF_PIXEL, inverted, taps
from torchtf.ops.math.operands import differentiated
from torchtf.ops.nn.activations import round_to_float32
from torchtf.ops.nn.windows import fixed


@export("image.ResizeMethod")
class ResizeMethod:
    """The values of `method` in `tf.image.resize`."""

    BILINEAR = "bilinear"
    NEAREST_NEIGHBOR = "nearest"
    BICUBIC = "bicubic"
    AREA = "area"
    LANCZOS3 = "lanczos3"
    LANCZOS5 = "lanczos5"
    GAUSSIAN = "gaussian"
    MITCHELLCUBIC = "mitchellcubic"


_METHODS = tuple(value for key, value in vars(ResizeMethod).items() if key.isupper())
_ANTIALIASED = {"bilinear": "triangle", "bicubic": "keyscubic"}


def _picked(x: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    return as_dtype_of(as_signed(x).index_select(1, rows[:, 0]).index_select(2, columns[:, 0]), x)


def _has_kernel(x: Tensor, *_: object) -> bool:
    """A gradient needs the taps inverted, which only a large image repays."""
    return not differentiated(x) or (x.dtype is torch.float32 and x.numel() >= 2**14)


def _save_taps(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    x, *ctx.taps = inputs
    ctx.sizes = x.shape[1:3]


def _backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    given = ctx.taps
    axes = [(pixels, None) for pixels in given] if len(given) == 2 else [given[:2], given[2:4]]
    (*rows, idle_rows), (*columns, idle_columns) = (
        inverted(pixels, weights, old) for (pixels, weights), old in zip(axes, ctx.sizes, strict=True)
    )
    by_x = _resample(grad, *rows, *columns, False)
    for axis, idle in enumerate([idle_rows, idle_columns], 1):
        # Their weights of 0 would not keep a NaN out.
        by_x = by_x.index_fill_(axis, idle, 0) if len(idle) else by_x
    return by_x, *[None] * len(ctx.taps)


_pick = accelerate(
    "pick_pixels(Tensor x, Tensor rows, Tensor columns) -> Tensor",
    _picked,
    _has_kernel,
    setup=_save_taps,
    backward=_backward,
)


def _blended(
    x: Tensor, rows: Tensor, row_weights: Tensor, columns: Tensor, column_weights: Tensor, linear: bool
) -> Tensor:
    down, across = (1, rows, row_weights), (2, columns, column_weights)
    if linear and not differentiated(x):
        return lerp_axis(lerp_axis(x.float(), *across), *down)
    # Columns cost more than rows, so they go where the image has the fewest rows.
    first, second = (across, down) if known(rows.shape[0] > x.shape[1]) else (down, across)
    return blend_axis(blend_axis(x.float(), *first), *second)


def _suits_resampling(x: Tensor, rows: Tensor, row_weights: Tensor, columns: Tensor, *_: object) -> bool:
    """The kernel's vectors lie across the channels, so a wide filter on a large grey image wastes them."""
    return _has_kernel(x) and (x.shape[3] > 1 or columns.shape[1] < 8 or x.numel() < 2**14)


_resample = accelerate(
    "resample(Tensor x, Tensor rows, Tensor row_weights, Tensor columns, Tensor column_weights, bool linear)"
    " -> Tensor",
    _blended,
    _suits_resampling,
    setup=_save_taps,
    backward=_backward,
)


def resized(op: str, x: Tensor, size: list[int], method: str, grid: str, antialias: bool = False) -> Tensor:
    """Resize an image or a batch. The result is float32, but for the method "nearest"."""
    if x.dim() == 3:
        return resized(op, x.unsqueeze(0), size, method, grid, antialias).squeeze(0)
    require_dtype(op, "images", x.dtype, RESIZABLE)
    checked_shape(op, "the result", [x.shape[0], *to_size(op, "size", size), x.shape[3]])
    if method == "bilinear" and known(x.shape[1] == size[0]) and known(x.shape[2] == size[1]):
        return x.to(torch.float32, copy=True)
    linear = method == "bilinear"
    # torch's own is the faster on feature maps, on other devices and for the gradient of a small image.
    for_torch = not readable(x) or not _has_kernel(x) or x.shape[3] >= 64
    if linear and grid != CORNER and x.is_floating_point() and for_torch:
        planes = x.float().permute(0, 3, 1, 2)
        return F.interpolate(planes, size, mode=method, align_corners=grid != HALF_PIXEL).permute(0, 2, 3, 1)
    rows, columns = taps(x, 1, size[0], method, grid, antialias), taps(x, 2, size[1], method, grid, antialias)
    if method == "nearest":
        return _pick(x, rows[0], columns[0])
    return _resample(x if x.dtype is torch.uint8 else x.float(), *rows, *columns, linear)


def target_size(op: str, x: Tensor, size: IntsLike, preserve_aspect_ratio: bool) -> list[int]:
    """Return `size`, or the largest size within it that has the proportions of `x`."""
    bounds = to_ints(op, "size", size)
    if not preserve_aspect_ratio or len(bounds) != 2:
        return bounds
    height, width, *bounds = fixed([*x.shape[-3:-1], *bounds])
    ratios = [bound / side for bound, side in zip(bounds, (height, width), strict=True) if side]
    scale = round_to_float32(min(ratios or [1.0]))
    return [round(round_to_float32(scale * side)) for side in (height, width)]


@export("image.resize")
def resize(
    images: TensorLike,
    size: IntsLike,
    method: str = ResizeMethod.BILINEAR,
    preserve_aspect_ratio: bool = False,
    antialias: bool = False,
    name: str | None = None,
) -> Tensor:
    """Resize `[batch, height, width, channels]`, or one image, to `size`. Only "nearest" keeps the dtype.

    The others give float32. `antialias` widens the filter when shrinking. Beside torch's `interpolate`,
    "nearest" takes pixel centres, "bicubic" has a = -0.5, and "area" weighs pixels that it half covers.

    >>> tf.image.resize([[[0], [4]]], [1, 4]).flatten()
    tensor([0., 1., 3., 4.])
    """
    op = "resize"
    x = to_image(op, "images", images)
    if method not in _METHODS:
        raise ValueError(f"{op}: method must be one of {', '.join(_METHODS)}, not {method!r}")
    method = _ANTIALIASED.get(method, method) if antialias else method
    return resized(
        op, x, target_size(op, x, size, preserve_aspect_ratio), method, HALF_PIXEL, bool(antialias)
    )
