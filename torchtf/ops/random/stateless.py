"""Random ops whose result depends on their arguments and the kind of device alone."""

from typing import Any

import torch
from torch import Tensor

from torchtf._core.convert import TensorLike
from torchtf._core.devices import DeviceLike
from torchtf._core.dtypes import INDEX, DTypeLike, to_dtype
from torchtf._core.errors import UnimplementedError
from torchtf._core.export import export
from torchtf._core.shapes import IntLike, IntsLike
from torchtf.ops.random import distributions
from torchtf.ops.random.seeding import Key, stateless_key

_FULL_RANGE = INDEX | {torch.uint32, torch.uint64}


def _key(op: str, seed: Any, alg: str | int) -> Key:
    if alg in ("threefry", 2):
        raise UnimplementedError(f"{op}: alg must be 'auto_select' or 'philox'; ThreeFry needs XLA")
    if alg not in ("auto_select", "philox", 1, 3):
        raise ValueError(f"{op}: alg must be 'auto_select' or 'philox', not {alg!r}")
    return stateless_key(op, seed)


@export("random.stateless_uniform")
def stateless_uniform(
    shape: IntsLike,
    seed: TensorLike,
    minval: TensorLike | None = 0,
    maxval: TensorLike | None = None,
    dtype: DTypeLike = torch.float32,
    name: str | None = None,
    alg: str = "auto_select",
    *,
    device: DeviceLike = None,
) -> Tensor:
    """`tf.random.uniform` as a pure function of `seed`, a pair of integers.

    With both bounds None, an integer type is drawn over its whole range.

    >>> torch.equal(tf.random.stateless_uniform([3], [1, 2]), tf.random.stateless_uniform([3], [1, 2]))
    True
    """
    op = "random.stateless_uniform"
    key = _key(op, seed, alg)
    if minval is None and maxval is None and (kind := to_dtype(op, "dtype", dtype)) in _FULL_RANGE:
        return distributions.full_range(op, key, shape, kind, device)
    return distributions.uniform(op, key, shape, minval, maxval, dtype, device)


@export("random.stateless_normal")
def stateless_normal(
    shape: IntsLike,
    seed: TensorLike,
    mean: TensorLike = 0.0,
    stddev: TensorLike = 1.0,
    dtype: DTypeLike = torch.float32,
    name: str | None = None,
    alg: str = "auto_select",
    *,
    device: DeviceLike = None,
) -> Tensor:
    """`tf.random.normal` as a pure function of `seed`, a pair of integers.

    >>> tf.random.stateless_normal([2, 3], [1, 2]).shape
    torch.Size([2, 3])
    """
    op = "random.stateless_normal"
    return distributions.normal(op, _key(op, seed, alg), shape, mean, stddev, dtype, device)


@export("random.stateless_truncated_normal")
def stateless_truncated_normal(
    shape: IntsLike,
    seed: TensorLike,
    mean: TensorLike = 0.0,
    stddev: TensorLike = 1.0,
    dtype: DTypeLike = torch.float32,
    name: str | None = None,
    alg: str = "auto_select",
    *,
    device: DeviceLike = None,
) -> Tensor:
    """`tf.random.truncated_normal` as a pure function of `seed`, a pair of integers.

    >>> tf.random.stateless_truncated_normal([100], [1, 2]).abs().max() <= 2
    tensor(True)
    """
    op = "random.stateless_truncated_normal"
    return distributions.normal(op, _key(op, seed, alg), shape, mean, stddev, dtype, device, cut=True)


@export("random.stateless_categorical")
def stateless_categorical(
    logits: TensorLike,
    num_samples: IntLike,
    seed: TensorLike,
    dtype: DTypeLike = torch.int64,
    name: str | None = None,
) -> Tensor:
    """`tf.random.categorical` as a pure function of `seed`, a pair of integers.

    >>> tf.random.stateless_categorical([[0.0, -np.inf]], 2, [1, 2])
    tensor([[0, 0]])
    """
    op = "random.stateless_categorical"
    return distributions.categorical(op, stateless_key(op, seed), logits, num_samples, dtype)
