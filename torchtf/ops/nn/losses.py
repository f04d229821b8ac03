"""Losses other than the cross-entropies, and their average over a batch."""

import math

import torch
from torch import Tensor

from torchtf._core.convert import TensorLike, to_tensor
from torchtf._core.dtypes import FLOATING, INEXACT, NUMERIC
from torchtf._core.errors import InvalidArgumentError
from torchtf._core.export import export
from torchtf._core.shapes import IntLike, to_int
from torchtf._core.tracing import known
from torchtf.ops.math.arithmetic import multiply
from torchtf.ops.math.casts import cast
from torchtf.ops.math.division import as_quotient
from torchtf.ops.math.no_nan import divide_no_nan
from torchtf.ops.math.operands import narrowed, operand, pair, widened
from torchtf.ops.math.reductions import over_axes, reduce_sum
from torchtf.ops.math.summaries import HALF_SQUARES, summary
from torchtf.ops.nn.cross_entropy import require_same_shape


@export("nn.l2_loss")
def l2_loss(t: TensorLike, name: str | None = None) -> Tensor:
    """Return half the sum of the squares of `t`.

    >>> tf.nn.l2_loss([3.0, 4.0])
    tensor(12.5000)
    """
    x = operand("l2_loss", t, FLOATING, "t")
    return narrowed(summary(*over_axes("l2_loss", widened(x), None, False), HALF_SQUARES), x)


@export("nn.log_poisson_loss")
def log_poisson_loss(
    targets: TensorLike, log_input: TensorLike, compute_full_loss: bool = False, name: str | None = None
) -> Tensor:
    """Return `exp(log_input) - targets * log_input`, for operands of one shape.

    `compute_full_loss` adds Stirling's approximation of `log(targets!)`, but for targets in `[0, 1]`.

    >>> tf.nn.log_poisson_loss([2.0], [0.0], compute_full_loss=True)
    tensor([1.6518])
    """
    op = "log_poisson_loss"
    x, z = pair(op, log_input, targets, FLOATING if compute_full_loss else INEXACT, ("log_input", "targets"))
    require_same_shape(op, log_input=x, targets=z)
    loss = torch.addcmul(x.exp(), x, z, value=-1)
    if not compute_full_loss:
        return loss
    small = (z >= 0) & (z <= 1)
    z = widened(z).masked_fill(small, 1)
    stirling = (z + 0.5) * z.log() - z + 0.5 * math.log(2 * math.pi)
    return narrowed(loss + stirling.masked_fill(small, 0), loss)


def _weighted(op: str, losses: Tensor, sample_weight: TensorLike) -> Tensor:
    weight = cast(to_tensor(op, "sample_weight", sample_weight, device=losses.device), torch.float32)
    if weight.dim() == losses.dim() + 1:
        if known(weight.shape[-1] != 1):
            raise InvalidArgumentError(
                f"{op}: sample_weight of shape {tuple(weight.shape)} has an axis that per_example_loss, "
                f"of shape {tuple(losses.shape)}, lacks"
            )
        weight = weight.squeeze(-1)
    elif weight.dim() == losses.dim() - 1:
        weight = weight.unsqueeze(-1)
    return cast(multiply(cast(losses, torch.float32), weight), losses.dtype)


@export("nn.compute_average_loss")
def compute_average_loss(
    per_example_loss: TensorLike,
    sample_weight: TensorLike | None = None,
    global_batch_size: IntLike | None = None,
) -> Tensor:
    """Return the weighted sum of `[batch, ...]` over `global_batch_size`, by default `batch`. Empty gives 0.

    It counts one replica. `DistributedDataParallel` averages gradients where TensorFlow sums them, so
    there leave `global_batch_size` out, or pass the size of this process's batch.

    >>> tf.nn.compute_average_loss([1.0, 3.0], global_batch_size=8)
    tensor(0.5000)
    """
    op = "compute_average_loss"
    losses = operand(op, per_example_loss, NUMERIC, "per_example_loss")
    if not losses.dim():
        raise ValueError(f"{op}: per_example_loss must have a batch axis, but is a scalar")
    if sample_weight is not None:
        losses = _weighted(op, losses, sample_weight)
    size = (
        losses.shape[0] if global_batch_size is None else to_int(op, "global_batch_size", global_batch_size)
    )
    if known(size < 0):
        raise InvalidArgumentError(f"{op}: global_batch_size must not be negative, but is {size}")
    if losses.dtype in FLOATING and known(size > 0):
        return narrowed(widened(losses).sum() / size, losses)
    total = reduce_sum(losses)
    if total.is_complex() and known(size > 0):
        # torch's complex division multiplies by a reciprocal, which rounds once more.
        return torch.complex(total.real / size, total.imag / size)
    count = torch.full((), size, device=total.device).to(total.dtype)
    return divide_no_nan(as_quotient(total), as_quotient(count))
