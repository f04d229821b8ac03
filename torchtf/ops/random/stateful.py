"""Random ops that give new numbers at each call."""

import torch
from torch import Tensor

from torchtf._core.convert import TensorLike, to_tensor
from torchtf._core.devices import DeviceLike
from torchtf._core.dtypes import DTypeLike, as_dtype_of, as_signed
from torchtf._core.export import export
from torchtf._core.shapes import IntLike, IntsLike
from torchtf.ops.random import distributions
from torchtf.ops.random.seeding import draw, op_key


@export("random.uniform")
def uniform(
    shape: IntsLike,
    minval: TensorLike = 0,
    maxval: TensorLike | None = None,
    dtype: DTypeLike = torch.float32,
    seed: int | None = None,
    name: str | None = None,
    *,
    device: DeviceLike = None,
) -> Tensor:
    """Draw evenly from `[minval, maxval)`. Integers need `maxval`; for floats it defaults to 1.

    Float bounds broadcast with `shape`. As in every stateful op, `seed` fixes a sequence of results, not
    one result: a second call gives new numbers, and `tf.random.set_seed` starts the sequence again.

    >>> tf.random.uniform([2], 7, 8, tf.int32)
    tensor([7, 7], dtype=torch.int32)
    """
    op = "random.uniform"
    return distributions.uniform(op, op_key(op, seed), shape, minval, maxval, dtype, device)


@export("random.normal")
def normal(
    shape: IntsLike,
    mean: TensorLike = 0.0,
    stddev: TensorLike = 1.0,
    dtype: DTypeLike = torch.float32,
    seed: int | None = None,
    name: str | None = None,
    *,
    device: DeviceLike = None,
) -> Tensor:
    """Draw from a normal distribution. `mean` and `stddev` broadcast with `shape`.

    Unlike `torch.normal`, it passes gradients to `mean` and `stddev`.

    >>> tf.random.normal([2], mean=[1.0, 2.0], stddev=0.0)
    tensor([1., 2.])
    """
    op = "random.normal"
    return distributions.normal(op, op_key(op, seed), shape, mean, stddev, dtype, device)


@export("random.truncated_normal")
def truncated_normal(
    shape: IntsLike,
    mean: TensorLike = 0.0,
    stddev: TensorLike = 1.0,
    dtype: DTypeLike = torch.float32,
    seed: int | None = None,
    name: str | None = None,
    *,
    device: DeviceLike = None,
) -> Tensor:
    """Draw from a normal distribution cut at `mean ± 2 * stddev`. Both broadcast with `shape`.

    `torch.nn.init.trunc_normal_` cuts at -2 and 2, whatever the deviation.

    >>> tf.random.truncated_normal([1000], stddev=0.1).abs().max() <= 0.2
    tensor(True)
    """
    op = "random.truncated_normal"
    return distributions.normal(op, op_key(op, seed), shape, mean, stddev, dtype, device, cut=True)


@export("random.gamma")
def gamma(
    shape: IntsLike,
    alpha: TensorLike,
    beta: TensorLike | None = None,
    dtype: DTypeLike = torch.float32,
    seed: int | None = None,
    name: str | None = None,
    *,
    device: DeviceLike = None,
) -> Tensor:
    """Draw from gamma distributions of concentration `alpha` and rate `beta`, with gradients for both.

    The result's shape is `shape` followed by the broadcast shape of `alpha` and `beta`.

    >>> tf.random.gamma([5], [0.5, 2.0]).shape
    torch.Size([5, 2])
    """
    op = "random.gamma"
    return distributions.gamma(op, op_key(op, seed), shape, alpha, beta, dtype, device)


@export("random.categorical")
def categorical(
    logits: TensorLike,
    num_samples: IntLike,
    dtype: DTypeLike | None = None,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Draw class indices `[batch, num_samples]`, with replacement, from logits `[batch, classes]`.

    `torch.multinomial` takes probabilities, and does not replace. A class whose logit is not finite is never
    drawn, and a row with no finite logit gives the number of classes.

    >>> tf.random.categorical([[-np.inf, 0.0]], 3)
    tensor([[1, 1, 1]])
    """
    op = "random.categorical"
    return distributions.categorical(op, op_key(op, seed), logits, num_samples, dtype)


@export("random.shuffle")
def shuffle(value: TensorLike, seed: int | None = None, name: str | None = None) -> Tensor:
    """Return the rows of `value` in a random order. As in TensorFlow, no gradient passes.

    >>> sorted(tf.random.shuffle([1, 2, 3]).tolist())
    [1, 2, 3]
    """
    op = "random.shuffle"
    x = to_tensor(op, "value", value).detach()
    if not x.dim():
        return x.clone()
    order = draw(op_key(op, seed), "permutation", x.shape[:1], torch.int64, x.device)
    return as_dtype_of(as_signed(x).index_select(0, order), x)
