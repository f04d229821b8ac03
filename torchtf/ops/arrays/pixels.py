"""Moving blocks of pixels to the channels, and back."""

from collections.abc import Callable

from torch import Tensor

from torchtf._core.convert import TensorLike, snapshot, to_tensor
from torchtf._core.errors import InvalidArgumentError, NotFoundError
from torchtf._core.export import export
from torchtf._core.shapes import IntLike, checked_shape, to_int
from torchtf._core.tracing import known
from torchtf._native import accelerate
from torchtf.ops.arrays.blocks import require_image
from torchtf.ops.arrays.rules import keep_options


def _regrouped(op: str, x: Tensor, split: list[int], order: list[int], shape: list[int]) -> Tensor:
    # Only beside a size of 0 can a block be so large that the others overflow.
    if known(x.numel() == 0):
        checked_shape(op, "the result", shape)
    return snapshot(x, x.view(*split).permute(*order).reshape(*shape))


def _sizes(op: str, x: Tensor, b: int, nchw: bool) -> tuple[int, ...]:
    """Return the batch, height, width and depth."""
    require_image(op, x, b)
    sizes = x.shape
    return (sizes[0], sizes[2], sizes[3], sizes[1]) if nchw else sizes


def _folded(x: Tensor, b: int, nchw: bool = False) -> Tensor:
    op = "space_to_depth"
    n, height, width, c = _sizes(op, x, b, nchw)
    if known(height % b != 0) or known(width % b != 0):
        raise InvalidArgumentError(f"{op}: block_size {b} must divide the height {height} and width {width}")
    h, w = height // b, width // b
    if nchw:
        return _regrouped(op, x, [n, c, h, b, w, b], [0, 3, 5, 1, 2, 4], [n, b * b * c, h, w])
    return _regrouped(op, x, [n, h, b, w, b, c], [0, 1, 3, 2, 4, 5], [n, h, w, b * b * c])


def _unfolded(x: Tensor, b: int, nchw: bool = False) -> Tensor:
    op = "depth_to_space"
    n, h, w, depth = _sizes(op, x, b, nchw)
    if known(depth % (b * b) != 0):
        raise InvalidArgumentError(f"{op}: the square of block_size {b} must divide the {depth} channels")
    c = depth // (b * b)
    if nchw:
        return _regrouped(op, x, [n, b, b, c, h, w], [0, 3, 4, 1, 5, 2], [n, c, h * b, w * b])
    return _regrouped(op, x, [n, h, w, b, b, c], [0, 1, 3, 2, 4, 5], [n, h * b, w * b, c])


_to_depth: Callable[..., Tensor] = accelerate(
    "space_to_depth(Tensor x, int block) -> Tensor",
    _folded,
    setup=keep_options,
    backward=lambda ctx, grad: (_to_space(grad, *ctx.options), None),
)
_to_space: Callable[..., Tensor] = accelerate(
    "depth_to_space(Tensor x, int block) -> Tensor",
    _unfolded,
    setup=keep_options,
    backward=lambda ctx, grad: (_to_depth(grad, *ctx.options), None),
)


def _is_nchw(op: str, data_format: str) -> bool:
    if data_format == "NHWC" or data_format is None:
        return False
    if data_format == "NCHW_VECT_C":
        raise NotFoundError(f"{op}: data_format NCHW_VECT_C is for quantized tensors; use NHWC or NCHW")
    if data_format != "NCHW":
        raise InvalidArgumentError(f"{op}: data_format must be 'NHWC' or 'NCHW', not {data_format!r}")
    return True


@export("nn.space_to_depth")
def space_to_depth(
    input: TensorLike, block_size: IntLike, data_format: str = "NHWC", name: str | None = None
) -> Tensor:
    """Fold each b x b block into the channels: `[B, H, W, C]` to `[B, H / b, W / b, b * b * C]`.

    The channel varies fastest. In `torch.pixel_unshuffle` it varies slowest.

    >>> tf.nn.space_to_depth([[[[1.0], [2.0]], [[3.0], [4.0]]]], 2)
    tensor([[[[1., 2., 3., 4.]]]])
    """
    op = "space_to_depth"
    x, block = to_tensor(op, "input", input), to_int(op, "block_size", block_size)
    return _folded(x, block, nchw=True) if _is_nchw(op, data_format) else _to_depth(x, block)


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
    op = "depth_to_space"
    x, block = to_tensor(op, "input", input), to_int(op, "block_size", block_size)
    return _unfolded(x, block, nchw=True) if _is_nchw(op, data_format) else _to_space(x, block)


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
