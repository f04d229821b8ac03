"""What the kernels that move elements have in common."""

from typing import Any

from torch import Tensor

# Up to this size, one call of torch's costs less than a kernel's.
SMALL_ELEMENTS = 2**17
# torch copies longer runs of elements as fast as a kernel, until each result comes from the system afresh.
_SHORT_RUN = 32
_FRESH_BYTES = 32 << 20


def outruns_torch(x: Tensor, elements: int, run: int) -> bool:
    """Whether a kernel is faster in copying that many `elements` like those of `x`, `run` at a time."""
    return run <= _SHORT_RUN or elements * x.itemsize >= _FRESH_BYTES


def is_dense(x: Tensor, *_: object) -> bool:
    """Whether a kernel can read its first argument in place, where torch takes any strides."""
    return x.is_contiguous()


def keep_options(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    """The `setup` of an op whose gradient needs only the arguments after the first."""
    ctx.options = inputs[1:]


def keep_copies(ctx: Any, *indices: Tensor) -> None:
    """Save `indices` for the gradient so that the caller may change them, or make them in inference mode."""
    ctx.save_for_backward(*[index.clone() for index in indices])
