"""Moving blocks of the spatial axes to the batch axis or the channels, and back."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from torchtf._core.arguments import either
from torchtf._core.convert import TensorLike, snapshot, to_tensor
from torchtf._core.errors import InvalidArgumentError, NotFoundError
from torchtf._core.export import export
from torchtf._core.shapes import IntLike, IntsLike, checked_shape, to_int, to_ints, to_pairs
from torchtf._core.tracing import known
from torchtf._native import accelerate


def _arguments(
    op: str, input: TensorLike, block_shape: Any, arg: str, margins: Any
) -> tuple[Tensor, list[int], list[list[int]]]:
    x = to_tensor(op, "input", input)
    blocks = to_ints(op, "block_shape", block_shape)
    if len(blocks) >= x.dim() or any(known(block < 1) for block in blocks):
        raise InvalidArgumentError(
            f"{op}: block_shape {blocks} must be positive, and shorter than input's shape {tuple(x.shape)}"
        )
    pairs = to_pairs(op, arg, margins, len(blocks))
    if any(known(before < 0) or known(after < 0) for before, after in pairs):
        raise InvalidArgumentError(f"{op}: {arg} must not be negative, but is {pairs}")
    return x, checked_shape(op, "block_shape", blocks), pairs


@export("space_to_batch_nd", "array_ops.space_to_batch_nd")
def space_to_batch_nd(
    input: TensorLike, block_shape: IntsLike, paddings: TensorLike, name: str | None = None
) -> Tensor:
    """Pad the M axes after the first with zeros, and give each offset within a block its own batch.

    `[B, *spatial, ...]` becomes `[prod(block_shape) * B, *(padded / block_shape), ...]`.
    `paddings` is `[M, 2]`.

    >>> tf.space_to_batch_nd([[1.0, 2.0, 3.0]], [2], [[1, 0]])
    tensor([[0., 2.],
            [1., 3.]])
    """
    op = "space_to_batch"
    x, blocks, pairs = _arguments(op, input, block_shape, "paddings", paddings)
    count = len(blocks)
    batch, rest = x.shape[0], x.shape[count + 1 :]
    padded = [x.shape[axis] + before + after for axis, (before, after) in enumerate(pairs, 1)]
    if any(known(size % block != 0) for size, block in zip(padded, blocks, strict=True)):
        raise InvalidArgumentError(f"{op}: block_shape {blocks} must divide the padded sizes {padded}")
    coarse = [size // block for size, block in zip(padded, blocks, strict=True)]
    shape = checked_shape(op, "the result", [batch * math.prod(blocks), *coarse, *rest])
    source = x
    if not all(known(before + after == 0) for before, after in pairs):
        x = torch.constant_pad_nd(x, [0, 0] * len(rest) + [side for pair in pairs[::-1] for side in pair])
    split = [size for pair in zip(coarse, blocks, strict=True) for size in pair]
    order = [*range(2, 2 * count + 1, 2), 0, *range(1, 2 * count, 2), 2 * count + 1]
    return snapshot(source, x.reshape(batch, *split, math.prod(rest)).permute(order).reshape(shape))


@export("compat.v1.batch_to_space_nd", "batch_to_space_nd", "array_ops.batch_to_space_nd")
def batch_to_space_nd(
    input: TensorLike, block_shape: IntsLike, crops: TensorLike, name: str | None = None
) -> Tensor:
    """Undo `space_to_batch_nd`: interleave the batches over the M axes after the first, and crop those.

    `[prod(block_shape) * B, *spatial, ...]` becomes `[B, *(spatial * block_shape - crops), ...]`.

    >>> tf.batch_to_space_nd([[0.0, 2.0], [1.0, 3.0]], [2], [[1, 0]])
    tensor([[1., 2., 3.]])
    """
    op = "batch_to_space"
    x, blocks, pairs = _arguments(op, input, block_shape, "crops", crops)
    count, cells = len(blocks), math.prod(blocks)
    if known(x.shape[0] % cells != 0):
        raise InvalidArgumentError(
            f"{op}: the product of block_shape {blocks} must divide the batch, {x.shape[0]}"
        )
    batch, coarse, rest = x.shape[0] // cells, x.shape[1 : count + 1], x.shape[count + 1 :]
    fine = [size * block for size, block in zip(coarse, blocks, strict=True)]
    shape = checked_shape(op, "the result", [batch, *fine, *rest])
    order = [count, *[axis for i in range(count) for axis in (count + 1 + i, i)], 2 * count + 1]
    result = x.reshape(*blocks, batch, *coarse, math.prod(rest)).permute(order).reshape(shape)
    for axis, (before, after) in enumerate(pairs, 1):
        if known(before + after > shape[axis]):
            raise InvalidArgumentError(f"{op}: crops {pairs} exceed the uncropped sizes {fine}")
        if not known(before + after == 0):
            result = result.narrow(axis, before, shape[axis] - before - after)
    return snapshot(x, result)


@export("space_to_batch")
def space_to_batch(
    input: TensorLike, block_shape: IntsLike, paddings: TensorLike, name: str | None = None
) -> Tensor:
    """`space_to_batch_nd`, where an int for `block_shape` means a square block.

    >>> tf.space_to_batch(torch.zeros(1, 4, 6, 3), [2, 2], [[0, 0], [0, 0]]).shape
    torch.Size([4, 2, 3, 3])
    """
    return space_to_batch_nd(
        input, [block_shape] * 2 if isinstance(block_shape, int) else block_shape, paddings
    )


@export("batch_to_space")
def batch_to_space(
    input: TensorLike, block_shape: IntsLike, crops: TensorLike, name: str | None = None
) -> Tensor:
    """`batch_to_space_nd`, where an int for `block_shape` means a square block.

    >>> tf.batch_to_space(torch.zeros(4, 2, 3, 3), 2, [[0, 0], [0, 1]]).shape
    torch.Size([1, 4, 5, 3])
    """
    return batch_to_space_nd(input, [block_shape] * 2 if isinstance(block_shape, int) else block_shape, crops)


def _image_and_block(op: str, input: TensorLike, block_size: Any, least: int = 2) -> tuple[Tensor, int]:
    x, block = to_tensor(op, "input", input), to_int(op, "block_size", block_size)
    _require_image(op, x, block, least)
    return x, block


def _require_image(op: str, x: Tensor, block: int, least: int = 2) -> None:
    if x.dim() != 4 or block < least:
        raise InvalidArgumentError(
            f"{op}: input must have rank 4 and block_size be {least} or more, "
            f"not {tuple(x.shape)} and {block}"
        )


@export("compat.v1.space_to_batch", "array_ops.space_to_batch")
def space_to_batch_v1(
    input: TensorLike,
    paddings: TensorLike,
    block_size: IntLike | None = None,
    name: str | None = None,
    block_shape: IntLike | None = None,
) -> Tensor:
    """`tf.space_to_batch` with TensorFlow 1's parameters, for images `[B, H, W, C]` and square blocks.

    >>> tf.compat.v1.space_to_batch(torch.zeros(1, 4, 6, 3), [[0, 0], [0, 0]], 2).shape
    torch.Size([4, 2, 3, 3])
    """
    op = "space_to_batch"
    x, block = _image_and_block(op, input, either(op, block_shape=block_shape, block_size=block_size), 1)
    return space_to_batch_nd(x, [block, block], paddings)


@export("compat.v1.batch_to_space", "array_ops.batch_to_space")
def batch_to_space_v1(
    input: TensorLike,
    crops: TensorLike,
    block_size: IntLike | None,
    name: str | None = None,
    block_shape: IntLike | None = None,
) -> Tensor:
    """`tf.batch_to_space` with TensorFlow 1's parameters, for images `[B, H, W, C]` and square blocks.

    >>> tf.compat.v1.batch_to_space(torch.zeros(4, 2, 3, 3), [[0, 0], [0, 0]], 2).shape
    torch.Size([1, 4, 6, 3])
    """
    op = "batch_to_space"
    x, block = _image_and_block(op, input, either(op, block_shape=block_shape, block_size=block_size))
    return batch_to_space_nd(x, [block, block], crops)


def _swapped(op: str, x: Tensor, split: tuple[int, ...], shape: list[int]) -> Tensor:
    # Only beside a size of 0 can a block be so large that the others overflow.
    if known(x.numel() == 0):
        checked_shape(op, "the result", shape)
    return snapshot(x, x.view(*split).transpose(2, 3).reshape(*shape))


def _folded(x: Tensor, b: int) -> Tensor:
    op = "space_to_depth"
    _require_image(op, x, b)
    batch, height, width, depth = x.shape
    if known(height % b != 0) or known(width % b != 0):
        raise InvalidArgumentError(f"{op}: block_size {b} must divide the height {height} and width {width}")
    rows, columns = height // b, width // b
    return _swapped(op, x, (batch, rows, b, columns, b, depth), [batch, rows, columns, b * b * depth])


def _unfolded(x: Tensor, b: int) -> Tensor:
    op = "depth_to_space"
    _require_image(op, x, b)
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
    x, block = _image_and_block(op, input, block_size)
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
