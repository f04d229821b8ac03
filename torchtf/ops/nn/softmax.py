"""Softmax and its logarithm."""

import torch
from torch import Tensor

from torchtf._core.arguments import either
from torchtf._core.convert import TensorLike
from torchtf._core.dtypes import FLOATING
from torchtf._core.errors import InvalidArgumentError
from torchtf._core.export import export
from torchtf._core.shapes import IntLike, to_axis
from torchtf.ops.math.operands import operand
from torchtf.ops.math.softmax_rows import has_kernel, softmax_rows

# Up to this many elements, a backward pass in Python costs more than the kernels save.
_FEW = 1024


def _softmax(op: str, logits: TensorLike, axis: IntLike | None, log: bool) -> Tensor:
    x = operand(op, logits, FLOATING, "logits")
    if not x.dim():
        raise InvalidArgumentError(f"{op}: logits must have at least one axis, but is a scalar")
    last = x.dim() - 1
    axis = last if axis is None else to_axis(op, "axis", axis, x.dim())
    if axis == last and has_kernel(x) and (x.numel() > _FEW or not x.requires_grad):
        return softmax_rows(x, log)
    return torch.log_softmax(x, axis) if log else torch.softmax(x, axis)


@export("nn.softmax")
def softmax(logits: TensorLike, axis: IntLike | None = None, name: str | None = None) -> Tensor:
    """Return `exp(logits)`, scaled to sum to 1 along `axis`, by default the last.

    >>> tf.nn.softmax([0.0, 1.0])
    tensor([0.2689, 0.7311])
    """
    return _softmax("softmax", logits, axis, False)


@export("nn.log_softmax")
def log_softmax(logits: TensorLike, axis: IntLike | None = None, name: str | None = None) -> Tensor:
    """Return the logarithm of `softmax`, without underflow.

    >>> tf.nn.log_softmax([0.0, 1.0])
    tensor([-1.3133, -0.3133])
    """
    return _softmax("log_softmax", logits, axis, True)


@export("compat.v1.nn.softmax")
def softmax_v1(
    logits: TensorLike, axis: IntLike | None = None, name: str | None = None, dim: IntLike | None = None
) -> Tensor:
    """`tf.nn.softmax` with TensorFlow 1's parameters.

    >>> tf.compat.v1.nn.softmax([0.0, 0.0], dim=0)
    tensor([0.5000, 0.5000])
    """
    return softmax(logits, either("softmax", axis=axis, dim=dim))


@export("compat.v1.nn.log_softmax")
def log_softmax_v1(
    logits: TensorLike, axis: IntLike | None = None, name: str | None = None, dim: IntLike | None = None
) -> Tensor:
    """`tf.nn.log_softmax` with TensorFlow 1's parameters.

    >>> tf.compat.v1.nn.log_softmax([0.0, 0.0], dim=0)
    tensor([-0.6931, -0.6931])
    """
    return log_softmax(logits, either("log_softmax", axis=axis, dim=dim))
