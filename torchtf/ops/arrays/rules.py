"""What the kernels that move elements have in common."""

from typing import Any

from torch import Tensor

# Up to this size, one call of torch's costs less than a kernel's.
SMALL_ELEMENTS = 2**17


def is_dense(x: Tensor, *_: object) -> bool:
    """Whether a kernel can read its first argument in place, where torch takes any strides."""
    return x.is_contiguous()


def keep_options(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    """The `setup` of an op whose gradient needs only the arguments after the first."""
    ctx.options = inputs[1:]
