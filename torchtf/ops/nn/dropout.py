"""Dropout."""

import math
from collections.abc import Sequence
from numbers import Real

import torch
from torch import Tensor

from torchtf._core.arguments import either
from torchtf._core.convert import TensorLike, snapshot
from torchtf._core.dtypes import FLOATING
from torchtf._core.errors import InvalidArgumentError
from torchtf._core.export import export
from torchtf._core.shapes import IntsLike, broadcast_shape, to_shape
from torchtf._core.tracing import readable
from torchtf.ops.math.operands import operand, pair
from torchtf.ops.random.seeding import BULK, draw, drawn_key, op_key

_BAD_RATE = "dropout: rate must be a scalar in [0, 1)"


def _noise_shape(x: Tensor, noise_shape: IntsLike | None) -> Sequence[int]:
    if noise_shape is None:
        return x.shape
    if isinstance(noise_shape, (list, tuple)) and len(noise_shape) == x.dim():
        noise_shape = [own if size is None else size for size, own in zip(noise_shape, x.shape, strict=True)]
    shape = to_shape("dropout", "noise_shape", noise_shape)
    broadcast_shape("dropout", x=x.shape, noise_shape=shape)
    return shape


@export("nn.dropout")
def dropout(
    x: TensorLike,
    rate: float | Tensor,
    noise_shape: IntsLike | None = None,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Zero each element with probability `rate`, and divide the others by `1 - rate`.

    The mask has `noise_shape` and broadcasts. Unlike torch's, it has no evaluation mode, and a dropped
    infinity or NaN gives 0.

    >>> tf.nn.dropout(torch.ones(100), 0.5).unique()
    tensor([0., 2.])
    """
    x = operand("dropout", x, FLOATING)
    if isinstance(rate, Tensor):
        x, rate = pair("dropout", x, rate, FLOATING, ("x", "rate"))
        if rate.dim():
            raise InvalidArgumentError(f"{_BAD_RATE}, not of shape {tuple(rate.shape)}")
    elif not isinstance(rate, (float, Real)) or not 0 <= rate < 1:
        raise ValueError(f"{_BAD_RATE}, not {rate!r}")
    key = op_key("nn.dropout", seed)
    if not isinstance(rate, Tensor) and rate == 0:
        return snapshot(x, x)
    shape = _noise_shape(x, noise_shape)
    if key is None and readable(x) and math.prod(shape) >= BULK:
        key = drawn_key()
    noise = draw(key, "uniform", shape, torch.float32, x.device)
    # The derivative of relu zeroes where its second operand is not positive, and is faster than `where`.
    keep = torch.ops.aten.threshold_backward.default
    if isinstance(rate, Tensor):
        # As in TensorFlow, its value is not checked: 1 drops everything, and 0 nothing.
        return keep(x / (1 - rate), (1 - rate.detach().float() - noise).to(x.dtype), 0)
    return keep(x, noise.sub_(rate).to(x.dtype), 0).div_(1 - rate)


@export("compat.v1.nn.dropout")
def dropout_v1(
    x: TensorLike,
    keep_prob: float | Tensor | None = None,
    noise_shape: IntsLike | None = None,
    seed: int | None = None,
    name: str | None = None,
    rate: float | Tensor | None = None,
) -> Tensor:
    """`tf.nn.dropout` with TensorFlow 1's parameters: the second is the probability of keeping an element.

    >>> tf.compat.v1.nn.dropout(torch.ones(2), 1.0)
    tensor([1., 1.])
    """
    rate = either("dropout", rate=rate, keep_prob=None if keep_prob is None else 1.0 - keep_prob)
    return dropout(x, rate, noise_shape, seed)
