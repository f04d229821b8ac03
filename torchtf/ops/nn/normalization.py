"""Moments, and scaling and shifting by channel."""

import torch
from torch import Tensor

from torchtf._core.arguments import either
from torchtf._core.convert import TensorLike, to_tensor
from torchtf._core.devices import same_device
from torchtf._core.dtypes import FLOATING, INEXACT, NUMERIC, REAL
from torchtf._core.errors import InvalidArgumentError
from torchtf._core.export import export
from torchtf._core.shapes import IntsLike, broadcast_shape
from torchtf._core.tracing import known
from torchtf.ops.math.arithmetic import add, multiply, subtract
from torchtf.ops.math.casts import cast
from torchtf.ops.math.extrema import maximum
from torchtf.ops.math.operands import WIDE_FLOATS, narrowed, operand, pair
from torchtf.ops.math.reductions import reduce_mean, reduced_axes
from torchtf.ops.math.summaries import is_large, mean_and_variance


@export("nn.moments")
def moments(
    x: TensorLike,
    axes: IntsLike | None,
    shift: TensorLike | None = None,
    keepdims: bool | None = False,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """Return the mean and the variance over `axes`. `shift` has no effect, as in TensorFlow.

    Unlike `torch.var_mean`, the mean comes first and the variance divides by n.

    >>> tf.nn.moments([1.0, 3.0], [0])
    (tensor(2.), tensor(1.))
    """
    source = operand("moments", x, REAL)
    over = reduced_axes("moments", source, axes)
    if over and source.dtype in FLOATING:
        mean, variance = mean_and_variance(source, over, bool(keepdims))
        return narrowed(mean, source), narrowed(variance, source)
    mean = reduce_mean(source, over, True)
    deviations = subtract(source, mean.detach())
    error = reduce_mean(deviations, over, True)
    squares = reduce_mean(multiply(deviations, deviations), over, True)
    variance = maximum(subtract(squares, multiply(error, error)), 0)
    if keepdims:
        return mean, variance
    return (mean.squeeze(over), variance.squeeze(over)) if over else (mean.squeeze(), variance.squeeze())


@export("compat.v1.nn.moments")
def moments_v1(
    x: TensorLike,
    axes: IntsLike | None,
    shift: TensorLike | None = None,
    name: str | None = None,
    keep_dims: bool | None = None,
    keepdims: bool | None = None,
) -> tuple[Tensor, Tensor]:
    """`tf.nn.moments` with TensorFlow 1's parameters.

    >>> tf.compat.v1.nn.moments([1.0, 3.0], [0], keep_dims=True)
    (tensor([2.]), tensor([1.]))
    """
    return moments(x, axes, shift, either("moments", keepdims=keepdims, keep_dims=keep_dims))


def _span_both_ways(x: Tensor, factor: Tensor, *others: TensorLike | None) -> bool:
    """Whether statistics by row meet weights by column, as in a layer norm, so their product is large."""
    shapes = [
        each.shape if isinstance(each, Tensor) and each.dtype is x.dtype and each.is_cpu else None
        for each in (factor, *others)
    ]
    return x.dtype in WIDE_FLOATS and shapes == [(*x.shape[:-1], 1)] * 2 + [x.shape[-1:]] * 2


@export("nn.batch_normalization")
def batch_normalization(
    x: TensorLike,
    mean: TensorLike,
    variance: TensorLike,
    offset: TensorLike | None,
    scale: TensorLike | None,
    variance_epsilon: TensorLike,
    name: str | None = None,
) -> Tensor:
    """Return `(x - mean) / sqrt(variance + variance_epsilon) * scale + offset`, with broadcasting.

    The statistics may be in another float dtype than `x`. Unlike in `torch.batch_norm`, they get gradients.

    >>> tf.nn.batch_normalization([1.0, 3.0], 2.0, 4.0, 1.0, None, 0.0)
    tensor([0.5000, 1.5000])
    """
    op = "batch_normalization"
    x = operand(op, x, INEXACT)
    spread = to_tensor(op, "variance", variance, device=x.device)
    factor = add(*pair(op, spread, variance_epsilon, INEXACT, ("variance", "variance_epsilon"))).rsqrt()
    if scale is not None and is_large(x) and _span_both_ways(x, factor, mean, offset, scale):
        return (x.sub(mean) * factor).mul(scale).add_(offset)  # type: ignore[arg-type]
    if scale is not None:
        factor = multiply(*pair(op, factor, scale, INEXACT, ("variance", "scale")))
    shift = multiply(*pair(op, factor, mean, INEXACT, ("variance", "mean")))
    shift = -shift if offset is None else subtract(offset, shift)
    x, factor, shift = same_device(op, x=x, variance=cast(factor, x.dtype), mean=cast(shift, x.dtype))
    try:
        if x.requires_grad and x.dtype in WIDE_FLOATS and is_large(x) and factor.shape == shift.shape:
            # The gradient of addcmul takes one more pass.
            return (x * factor).add_(shift)
        return torch.addcmul(shift, x, factor)
    except RuntimeError:
        broadcast_shape(op, x=x.shape, statistics=shift.shape)
        raise


@export("nn.bias_add")
def bias_add(
    value: TensorLike, bias: TensorLike, data_format: str | None = None, name: str | None = None
) -> Tensor:
    """Add the vector `bias` along the channels: the last axis, or axis 1 for a `data_format` `"NC..."`.

    >>> tf.nn.bias_add(torch.zeros(1, 2), [1.0, 2.0])
    tensor([[1., 2.]])
    """
    op = "bias_add"
    x, b = pair(op, value, bias, NUMERIC, ("value", "bias"))
    first = data_format is not None and data_format.startswith("NC")
    if not (data_format is None or first or (data_format.startswith("N") and data_format.endswith("C"))):
        raise ValueError(f"{op}: data_format must be like 'N...C' or 'NC...', not {data_format!r}")
    if x.dim() < 2 or b.dim() != 1 or known(b.shape[0] != x.shape[1 if first else -1]):
        raise InvalidArgumentError(
            f"{op}: bias must be a vector as long as the channel axis of a value of rank 2 or more, "
            f"but their shapes are {tuple(b.shape)} and {tuple(x.shape)}"
        )
    return add(x, b.view(b.shape + (1,) * (x.dim() - 2)) if first else b)
