"""Reductions that take several steps: spreads, log-sum-exp and normalization."""

import math

from torch import Tensor

from torchtf._core.arguments import either
from torchtf._core.convert import TensorLike
from torchtf._core.dtypes import COMPLEX, FLOATING, INEXACT
from torchtf._core.export import export
from torchtf._core.shapes import IntsLike
from torchtf.ops.math.extrema import clamped, maximum
from torchtf.ops.math.operands import narrowed, operand, pair, widened
from torchtf.ops.math.reductions import over_axes
from torchtf.ops.math.softmax_rows import cross_entropy_rows, has_kernel, log_sum
from torchtf.ops.math.summaries import SQUARES, mean_and_variance, spared, summary


def _variance(op: str, x: Tensor, axis: IntsLike | None, keepdims: bool | None) -> Tensor:
    if x.dtype in COMPLEX:
        return _variance(op, x.real, axis, keepdims) + _variance(op, x.imag, axis, keepdims)
    return mean_and_variance(*over_axes(op, x, axis, keepdims))[1]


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
    x, axes, keepdims = over_axes(op, x, axis, keepdims)
    if axes == [x.dim() - 1] and has_kernel(x):
        result = cross_entropy_rows(spared(x), None)
        if not math.isnan(result.sum().item()):
            return result.unsqueeze(-1) if keepdims else result
    result = log_sum(x, axes)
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
    wide = widened(x)
    terms, axes, keepdims = over_axes(op, wide, axis if dim is None else either(op, axis=axis, dim=dim), True)
    if x.dtype in COMPLEX:
        squares = (terms.real.square() + terms.imag.square()).sum(axes, keepdims)
    else:
        squares = summary(terms, axes, keepdims, SQUARES)
    if type(epsilon) is float and 0 <= epsilon <= 1:
        return narrowed(wide * clamped(squares, epsilon).rsqrt(), x)
    squares, floor = pair(
        op, squares, widened(epsilon) if isinstance(epsilon, Tensor) else epsilon, FLOATING, ("x", "epsilon")
    )
    return narrowed(wide * maximum(squares, floor).rsqrt(), x)
