"""Reductions that take several steps: spreads, log-sum-exp and normalization."""

import torch
from torch import Tensor

from torchtf._core.arguments import either
from torchtf._core.convert import TensorLike
from torchtf._core.dtypes import COMPLEX, FLOATING, INEXACT
from torchtf._core.export import export
from torchtf._core.shapes import IntsLike
from torchtf._core.tracing import known
from torchtf.ops.math.extrema import maximum
from torchtf.ops.math.operands import differentiated, narrowed, operand, pair, widened
from torchtf.ops.math.reductions import reduce_max, reduce_sum, reduced_axes

# torch's norm needs no temporary, but it adds in sequence, so its error grows with longer rows.
_SHORT = 2048


def _squared_magnitude(x: Tensor) -> Tensor:
    return x.real.square() + x.imag.square() if x.dtype in COMPLEX else x.square()


def _variance(op: str, x: Tensor, axis: IntsLike | None, keepdims: bool | None) -> Tensor:
    axes = reduced_axes(op, x, axis)
    wide = widened(x)
    # Two vectorized passes, which beat the single scalar pass of torch.var.
    deviations = wide - (wide.mean(axes, True) if axes else wide)
    plain = x.dtype in FLOATING and not differentiated(x)
    squares = deviations.mul_(deviations) if plain else _squared_magnitude(deviations)
    return squares.mean(axes, bool(keepdims)) if axes else squares


@export("math.reduce_variance")
def reduce_variance(
    input_tensor: TensorLike,
    axis: IntsLike | None = None,
    keepdims: bool | None = False,
    name: str | None = None,
) -> Tensor:
    """Return the mean squared deviation over `axis`, which is as in `tf.reduce_sum`.

    It divides by n, where `torch.var` divides by n - 1.

    >>> tf.math.reduce_variance([1.0, 3.0])
    tensor(1.)
    """
    x = operand("reduce_variance", input_tensor, INEXACT, "input_tensor")
    return narrowed(_variance("reduce_variance", x, axis, keepdims), x)


@export("math.reduce_std")
def reduce_std(
    input_tensor: TensorLike,
    axis: IntsLike | None = None,
    keepdims: bool | None = False,
    name: str | None = None,
) -> Tensor:
    """Return the square root of `tf.math.reduce_variance`. It divides by n, where `torch.std` uses n - 1.

    >>> tf.math.reduce_std([1.0, 5.0])
    tensor(2.)
    """
    x = operand("reduce_std", input_tensor, INEXACT, "input_tensor")
    return narrowed(_variance("reduce_std", x, axis, keepdims).sqrt(), x)


@export("math.reduce_logsumexp")
def reduce_logsumexp(
    input_tensor: TensorLike,
    axis: IntsLike | None = None,
    keepdims: bool | None = False,
    name: str | None = None,
) -> Tensor:
    """Return `log(sum(exp(input_tensor)))` over `axis`, without overflow. `axis` is as in `tf.reduce_sum`.

    The gradient sums to 1 even for inputs such as -1e9, where that of `torch.logsumexp` does not.

    >>> tf.reduce_logsumexp([1000.0, 1000.0])
    tensor(1000.6932)
    """
    op = "reduce_logsumexp"
    x = operand(op, input_tensor, FLOATING, "input_tensor")
    axes = reduced_axes(op, x, axis)
    if not axes:
        x, axes, keepdims = x[..., None], [x.dim()], False
    wide = widened(x)
    shift = reduce_max(wide.detach(), axes, True).nan_to_num(0.0, 0.0, 0.0)
    result = (wide - shift).exp_().sum(axes, True).log() + shift
    return narrowed(result if keepdims else result.squeeze(axes), x)


@export("math.l2_normalize")
def l2_normalize(
    x: TensorLike,
    axis: IntsLike | None = None,
    epsilon: TensorLike = 1e-12,
    name: str | None = None,
    dim: IntsLike | None = None,
) -> Tensor:
    """Return `x / sqrt(max(sum(abs(x) ** 2), epsilon))`, with the sum over `axis` (old name `dim`).

    Unlike `torch.nn.functional.normalize`, the default is all axes, and `epsilon` bounds the squared norm.

    >>> tf.math.l2_normalize([3.0, 4.0])
    tensor([0.6000, 0.8000])
    """
    op = "l2_normalize"
    x = operand(op, x, INEXACT)
    axes = reduced_axes(op, x, axis if dim is None else either(op, axis=axis, dim=dim))
    wide = widened(x)
    if (
        axes == [x.dim() - 1]
        and x.dtype in FLOATING
        and not differentiated(x)
        and known(x.shape[-1] <= _SHORT)
    ):
        squares = torch.linalg.vector_norm(wide, 2, -1, True).square()
    else:
        squares = reduce_sum(_squared_magnitude(wide), axes, True)
    squares, floor = pair(
        op, squares, widened(epsilon) if isinstance(epsilon, Tensor) else epsilon, FLOATING, ("x", "epsilon")
    )
    return narrowed(wide * maximum(squares, floor).rsqrt(), x)
