"""Random changes to images. They have TensorFlow's distributions, but not its streams."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from torchtf._core.convert import TensorLike, snapshot, to_tensor
from torchtf._core.devices import from_host
from torchtf._core.dtypes import as_dtype_of, as_signed
from torchtf._core.errors import InvalidArgumentError
from torchtf._core.export import export
from torchtf._core.shapes import IntsLike, to_ints
from torchtf._core.tracing import known, readable
from torchtf._native import define
from torchtf.ops.arrays.rules import keep_options
from torchtf.ops.arrays.slicing import flipped
from torchtf.ops.image.adjustments import adjust_brightness, adjust_contrast, adjust_hue, adjust_saturation
from torchtf.ops.image.inputs import to_image
from torchtf.ops.random.distributions import uniform
from torchtf.ops.random.seeding import draw, op_key
from torchtf.ops.where import where


def _uniform(op: str, image: TensorLike, low: float, high: float, seed: int | None) -> tuple[Tensor, Tensor]:
    x = to_tensor(op, "image", image)
    return x, uniform(op, op_key(op, seed), [], low, high, torch.float32, x.device)


def _delta(
    op: str, image: TensorLike, max_delta: float, limit: float, seed: int | None
) -> tuple[Tensor, Tensor]:
    if not 0 <= max_delta <= limit:
        raise ValueError(f"{op}: max_delta must be in [0, {limit}], not {max_delta}")
    return _uniform(op, image, -max_delta, max_delta, seed)


def _factor(
    op: str, image: TensorLike, lower: float, upper: float, seed: int | None
) -> tuple[Tensor, Tensor]:
    if not 0 <= lower < upper:
        raise ValueError(f"{op}: 0 <= lower < upper must hold, but they are {lower} and {upper}")
    return _uniform(op, image, lower, upper, seed)


@export("image.random_brightness")
def random_brightness(image: TensorLike, max_delta: float, seed: int | None = None) -> Tensor:
    """`adjust_brightness` by one delta from `[-max_delta, max_delta)`, the same for a whole batch.

    >>> bool(tf.image.random_brightness(torch.zeros(2, 2, 3), 0.1).abs().max() <= 0.1)
    True
    """
    return adjust_brightness(*_delta("random_brightness", image, max_delta, math.inf, seed))


@export("image.random_hue")
def random_hue(image: TensorLike, max_delta: float, seed: int | None = None) -> Tensor:
    """`adjust_hue` by one delta from `[-max_delta, max_delta)`, the same for a whole batch.

    >>> tf.image.random_hue([[[1.0, 0.0, 0.0]]], 0.5).max()
    tensor(1.)
    """
    return adjust_hue(*_delta("random_hue", image, max_delta, 0.5, seed))


@export("image.random_contrast")
def random_contrast(image: TensorLike, lower: float, upper: float, seed: int | None = None) -> Tensor:
    """`adjust_contrast` by one factor from `[lower, upper)`, the same for a whole batch.

    >>> tf.image.random_contrast([[[-1.0], [1.0]]], 0.5, 2.0).sign().flatten()
    tensor([-1.,  1.])
    """
    return adjust_contrast(*_factor("random_contrast", image, lower, upper, seed))


@export("image.random_saturation")
def random_saturation(image: TensorLike, lower: float, upper: float, seed: int | None = None) -> Tensor:
    """`adjust_saturation` by one factor from `[lower, upper)`, the same for a whole batch.

    >>> tf.image.random_saturation([[[1.0, 0.5, 0.5]]], 0.5, 2.0).max()
    tensor(1.)
    """
    return adjust_saturation(*_factor("random_saturation", image, lower, upper, seed))


# It is its own transpose, so the gradient takes the same two passes.
_flip_some: Callable[..., Tensor] = define(
    "flip_some(Tensor x, Tensor flips, int axis) -> Tensor",
    lambda x, flips, axis: where(flips, flipped(x, [axis]), x),
    setup=keep_options,
    backward=lambda ctx, grad: (_flip_some(grad, *ctx.options), None, None),
    inline=True,
)


def _random_flip(op: str, image: TensorLike, axis: int, seed: int | None) -> Tensor:
    x = to_image(op, "image", image)
    flips = draw(op_key(op, seed), "uniform", [*x.shape[:-3], 1, 1, 1], torch.float32, x.device) < 0.5
    if readable(flips) and flips.numel() == 1:
        return flipped(x, [axis]) if flips else snapshot(x, x)
    return _flip_some(x, flips, axis)


@export("image.random_flip_left_right")
def random_flip_left_right(image: TensorLike, seed: int | None = None) -> Tensor:
    """Reverse the columns with probability 1/2. Each image of a batch is flipped by itself.

    >>> tf.image.random_flip_left_right([[[1.0], [2.0]]]).flatten().tolist() in ([1, 2], [2, 1])
    True
    """
    return _random_flip("random_flip_left_right", image, -2, seed)


@export("image.random_flip_up_down")
def random_flip_up_down(image: TensorLike, seed: int | None = None) -> Tensor:
    """Reverse the rows with probability 1/2. Each image of a batch is flipped by itself.

    >>> tf.image.random_flip_up_down([[[1.0]], [[2.0]]]).flatten().tolist() in ([1, 2], [2, 1])
    True
    """
    return _random_flip("random_flip_up_down", image, -3, seed)


@export("image.random_crop")
def random_crop(
    value: TensorLike, size: IntsLike, seed: int | None = None, name: str | None = None
) -> Tensor:
    """Return a block of shape `size` from a uniformly chosen place. `size` covers every axis.

    >>> tf.image.random_crop(torch.ones(8, 8, 3), [2, 4, 3]).shape
    torch.Size([2, 4, 3])
    """
    op = "random_crop"
    x, sizes = to_tensor(op, "value", value), to_ints(op, "size", size)
    if len(sizes) != x.dim() or any(
        known(n < 0) or known(n > m) for n, m in zip(sizes, x.shape, strict=True)
    ):
        raise InvalidArgumentError(f"{op}: size must fit within the shape {tuple(x.shape)}, but is {sizes}")
    noise = draw(op_key(op, seed), "integer", [x.dim()], torch.int64, "cpu", (0, 2**62))
    starts = noise.tolist() if readable(noise) else None
    y = as_signed(x)
    for axis, (length, kept) in enumerate(zip(x.shape, sizes, strict=True)):
        if known(length == kept):
            continue
        if starts is None:
            positions = torch.arange(kept, device="cpu") + noise[axis] % (length - kept + 1)
            y = y.index_select(axis, from_host(positions, x.device))
        else:
            y = y.narrow(axis, starts[axis] % (length - kept + 1), kept)
    return snapshot(x, as_dtype_of(y, x))
