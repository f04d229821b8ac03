"""Moving blocks of the spatial axes to the batch axis, and back."""

import math
from collections.abc import Callable
from typing import Any

from torch import Tensor

from torchtf._core.arguments import either
from torchtf._core.convert import TensorLike, snapshot, to_tensor
from torchtf._core.errors import InvalidArgumentError
from torchtf._core.export import export
from torchtf._core.shapes import IntLike, IntsLike, checked_shape, to_int, to_ints, to_pairs
from torchtf._core.tracing import known
from torchtf._native import accelerate
from torchtf.ops.arrays.rules import keep_options
from torchtf.ops.padding import pad_with_zeros


def _arguments(
    op: str, input: TensorLike, block_shape: Any, arg: str, margins: Any
) -> tuple[Tensor, list[int], list[list[int]] | None]:
    """Return the input, the blocks, and the margins, which are None if all are 0."""
    x = to_tensor(op, "input", input)
    blocks = to_ints(op, "block_shape", block_shape)
    if len(blocks) >= x.dim() or (blocks and known(min(blocks) < 1)):
        raise InvalidArgumentError(
            f"{op}: block_shape {blocks} must be positive, and shorter than input's shape {tuple(x.shape)}"
        )
    pairs, blank = to_pairs(op, arg, margins, len(blocks)), True
    for before, after in pairs:
        if known(before < 0) or known(after < 0):
            raise InvalidArgumentError(f"{op}: {arg} must not be negative, but is {pairs}")
        blank = blank and known(before + after == 0)
    return x, blocks, None if blank else pairs


def _dealt(x: Tensor, blocks: list[int]) -> Tensor:
    op, count = "space_to_batch", len(blocks)
    batch, fine, rest = x.shape[0], list(x.shape[1 : count + 1]), x.shape[count + 1 :]
    checked_shape(op, "block_shape", blocks)
    if any(known(size % block != 0) for size, block in zip(fine, blocks, strict=True)):
        raise InvalidArgumentError(f"{op}: block_shape {blocks} must divide the padded sizes {fine}")
    coarse = [size // block for size, block in zip(fine, blocks, strict=True)]
    shape = checked_shape(op, "the result", [batch * math.prod(blocks), *coarse, *rest])
    split = [size for pair in zip(coarse, blocks, strict=True) for size in pair]
    order = [*range(2, 2 * count + 1, 2), 0, *range(1, 2 * count, 2), 2 * count + 1]
    return snapshot(x, x.reshape(batch, *split, math.prod(rest)).permute(order).reshape(shape))


def _interleaved(x: Tensor, blocks: list[int]) -> Tensor:
    op, count = "batch_to_space", len(blocks)
    cells = math.prod(checked_shape(op, "block_shape", blocks))
    if known(x.shape[0] % cells != 0):
        raise InvalidArgumentError(
            f"{op}: the product of block_shape {blocks} must divide the batch, {x.shape[0]}"
        )
    batch, coarse, rest = x.shape[0] // cells, x.shape[1 : count + 1], x.shape[count + 1 :]
    fine = [size * block for size, block in zip(coarse, blocks, strict=True)]
    shape = checked_shape(op, "the result", [batch, *fine, *rest])
    order = [count, *[axis for i in range(count) for axis in (count + 1 + i, i)], 2 * count + 1]
    return snapshot(x, x.reshape(*blocks, batch, *coarse, math.prod(rest)).permute(order).reshape(shape))


_to_batch: Callable[..., Tensor] = accelerate(
    "space_to_batch(Tensor x, int[] blocks) -> Tensor",
    _dealt,
    setup=keep_options,
    backward=lambda ctx, grad: (_from_batch(grad, *ctx.options), None),
)
_from_batch: Callable[..., Tensor] = accelerate(
    "batch_to_space(Tensor x, int[] blocks) -> Tensor",
    _interleaved,
    setup=keep_options,
    backward=lambda ctx, grad: (_to_batch(grad, *ctx.options), None),
)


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
    if pairs:
        shape = list(x.shape)
        for axis, pair in enumerate(pairs, 1):
            shape[axis] += sum(pair)
        checked_shape(op, "the padded input", shape)
        sides = [0, 0, *[side for pair in pairs for side in pair]] + [0, 0] * (len(shape) - 1 - len(pairs))
        x = pad_with_zeros(x, sides)
    return _to_batch(x, blocks)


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
    result = _from_batch(x, blocks)
    for axis, (before, after) in enumerate(pairs or (), 1):
        size = result.shape[axis]
        if known(before + after > size):
            raise InvalidArgumentError(f"{op}: crops {pairs} exceed the uncropped size {size} of axis {axis}")
        if not known(before + after == 0):
            result = result.narrow(axis, before, size - before - after)
    return result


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
    require_image(op, x, block, least)
    return x, block


def require_image(op: str, x: Tensor, block: int, least: int = 2) -> None:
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
