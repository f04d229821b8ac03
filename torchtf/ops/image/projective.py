"""Projective transforms of images: what rotating, shearing and translating augmentations are built on."""

from typing import Any

import torch
from torch import Tensor

from torchtf._core.convert import TensorLike, to_tensor
from torchtf._core.devices import move
from torchtf._core.dtypes import FLOATING, require_dtype
from torchtf._core.errors import InvalidArgumentError
from torchtf._core.export import export
from torchtf._core.shapes import IntsLike, require_scalar, to_shape
from torchtf._core.tracing import known
from torchtf._native import accelerate
from torchtf.ops.math.operands import differentiated

_OP = "ImageProjectiveTransformV3"
_DTYPES = FLOATING | {torch.uint8, torch.int32, torch.int64}
_FILL_MODES = ("CONSTANT", "REFLECT", "WRAP", "NEAREST")


def _folded(at: Tensor, size: int, fill_mode: str) -> Tensor:
    """Bring coordinates from outside an axis back into it."""
    if fill_mode == "CONSTANT":
        return at
    if fill_mode == "REFLECT":
        turn = at.abs().fmod(2 * size)
        below = torch.where(turn > size, 2 * size - turn, turn - 1)
        at = torch.where(at < 0, below, torch.where(turn >= size, 2 * size - turn - 1, turn))
    elif fill_mode == "WRAP" and size > 1:
        turns = (at / (size - 1)).trunc()
        at = torch.where(at < 0, at + size * (1 - turns), torch.where(at > size - 1, at - size * turns, at))
    return at.clamp(0, size - 1)


def _formula(
    images: Tensor, transforms: Tensor, fill: Tensor, height: int, width: int, bilinear: bool, mode: int
) -> Tensor:
    batch, rows, columns, channels = images.shape
    y = torch.arange(height, dtype=torch.float32, device=images.device)[:, None]
    x = torch.arange(width, dtype=torch.float32, device=images.device)
    a0, a1, a2, b0, b1, b2, c0, c1 = transforms[:, :, None, None].unbind(1)
    depth = c0 * x + c1 * y + 1
    from_x = _folded((a0 * x + a1 * y + a2) / depth, columns, _FILL_MODES[mode])
    from_y = _folded((b0 * x + b1 * y + b2) / depth, rows, _FILL_MODES[mode])
    # The fill is one more pixel after all the others, so that a single lookup serves inside and outside.
    pixels = torch.cat([images.flatten(0, 2), fill.expand(1, channels)])
    first = torch.arange(batch, device=images.device)[:, None, None] * (rows * columns)

    def read(row: Tensor, column: Tensor) -> Tensor:
        inside = (row >= 0) & (row < rows) & (column >= 0) & (column < columns) & (depth != 0)
        index = torch.where(inside, first + (row.long() * columns + column.long()), batch * rows * columns)
        return pixels.index_select(0, index.flatten()).view(batch, height, width, channels)

    if not bilinear:
        return read(*[at.trunc() + (at.frac() * 2).trunc() for at in (from_y, from_x)])
    top, left = from_y.floor(), from_x.floor()
    to_left, to_right = (left + 1 - from_x)[..., None], (from_x - left)[..., None]
    upper, lower = [
        to_left * read(row, left).float() + to_right * read(row, left + 1).float() for row in (top, top + 1)
    ]
    mixed = (top + 1 - from_y)[..., None] * upper + (from_y - top)[..., None] * lower
    return torch.where((depth == 0)[..., None], fill, mixed.to(images.dtype))


_warp = accelerate(
    "warp(Tensor images, Tensor transforms, Tensor fill, int height, int width, bool bilinear, int mode)"
    " -> Tensor",
    _formula,
    lambda images, *_: images.dtype is torch.float32 or images.dtype is torch.uint8,
)


class _Warp(torch.autograd.Function):
    """TensorFlow's gradient is the inverse warp of the incoming one, which is not the exact derivative."""

    generate_vmap_rule = True

    @staticmethod
    def forward(
        images: Tensor, transforms: Tensor, fill: Tensor, height: int, width: int, bilinear: bool, mode: int
    ) -> Tensor:
        return _warp(images, transforms, fill, height, width, bilinear, mode)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.save_for_backward(inputs[1])
        ctx.options = (*inputs[0].shape[1:3], *inputs[5:])

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (transforms,) = ctx.saved_tensors
        # The adjugate is the inverse up to scale. Pivoting would round, and could move a tie by a pixel.
        rows = torch.nn.functional.pad(transforms, (0, 1), value=1).view(-1, 3, 3)
        inverse = torch.linalg.cross(rows.roll(-1, 1), rows.roll(-2, 1)).mT.flatten(1)
        back = inverse[:, :8] / inverse[:, 8:]
        return _Warp.apply(grad, back, grad.new_zeros(()), *ctx.options), *[None] * 6


@export("raw_ops.ImageProjectiveTransformV3")
def image_projective_transform_v3(
    images: TensorLike,
    transforms: TensorLike,
    output_shape: IntsLike,
    fill_value: TensorLike,
    interpolation: str,
    fill_mode: str = "CONSTANT",
    name: str | None = None,
) -> Tensor:
    """Warp `[batch, height, width, channels]` images, each by a row of `[batch or 1, 8]` transforms.

    With the row `[a0, a1, a2, b0, b1, b2, c0, c1]`, output pixel (x, y) reads the input at
    `(a0 x + a1 y + a2, b0 x + b1 y + b2) / (c0 x + c1 y + 1)`. Unlike `grid_sample`, coordinates are in
    pixels, and halves round away from zero.

    >>> shift = dict(transforms=[[1, 0, 1, 0, 1, 0, 0, 0]], fill_value=9, interpolation="NEAREST")
    >>> images = tf.reshape([1, 2, 3], [1, 1, 3, 1])
    >>> tf.raw_ops.ImageProjectiveTransformV3(images=images, output_shape=[1, 3], **shift).flatten()
    tensor([2, 3, 9], dtype=torch.int32)
    """
    x = to_tensor(_OP, "images", images)
    require_dtype(_OP, "images", x.dtype, _DTYPES)
    rows = move(_OP, "transforms", to_tensor(_OP, "transforms", transforms, torch.float32).detach(), x.device)
    fill = move(_OP, "fill_value", to_tensor(_OP, "fill_value", fill_value, torch.float32).detach(), x.device)
    size = to_shape(_OP, "output_shape", output_shape)
    if x.dim() != 4:
        raise InvalidArgumentError(f"{_OP}: images must have rank 4, not shape {tuple(x.shape)}")
    if rows.dim() != 2 or rows.shape[1] != 8 or (rows.shape[0] != 1 and rows.shape[0] != x.shape[0]):
        raise InvalidArgumentError(
            f"{_OP}: transforms must have shape ({x.shape[0]}, 8) or (1, 8), not {tuple(rows.shape)}"
        )
    if len(size) != 2 or known(size[0] == 0) or known(size[1] == 0):
        raise InvalidArgumentError(f"{_OP}: output_shape must be a positive height and width, not {size}")
    require_scalar(_OP, "fill_value", fill)
    if interpolation not in ("NEAREST", "BILINEAR"):
        raise InvalidArgumentError(f"{_OP}: interpolation must be NEAREST or BILINEAR, not {interpolation!r}")
    if fill_mode not in _FILL_MODES:
        raise InvalidArgumentError(
            f"{_OP}: fill_mode must be CONSTANT, REFLECT, WRAP or NEAREST, not {fill_mode!r}"
        )
    warp = _Warp.apply if differentiated(x) else _warp
    return warp(x, rows, fill.to(x.dtype), *size, interpolation == "BILINEAR", _FILL_MODES.index(fill_mode))
