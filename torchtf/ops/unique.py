"""The distinct values of a vector, in the order in which they first appear."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from torchtf._core.convert import TensorLike, to_tensor
from torchtf._core.dtypes import INDEX, REAL, DTypeLike, as_dtype_of, as_signed, require_dtype, to_dtype
from torchtf._core.errors import InvalidArgumentError, NotFoundError
from torchtf._core.export import export
from torchtf._core.tracing import known
from torchtf._native import accelerate, define

_ORDERED = REAL | {torch.bool}


class Unique(NamedTuple):
    """The result of `tf.unique`."""

    y: Tensor
    idx: Tensor


class UniqueWithCounts(NamedTuple):
    """The result of `tf.unique_with_counts`."""

    y: Tensor
    idx: Tensor
    count: Tensor  # type: ignore[assignment]


def _by_sorting(x: Tensor) -> tuple[Tensor, Tensor]:
    values, order = x.detach().sort(stable=True)
    starts = values != values.roll(1)
    starts[:1] = True
    first, by_appearance = order[starts].sort()
    numbers = by_appearance.argsort()[starts.cumsum(0) - 1]
    return first.int(), torch.empty_like(numbers).scatter(0, order, numbers).int()


def _fake(x: Tensor) -> tuple[Tensor, Tensor]:
    count = torch.library.get_ctx().new_dynamic_size()
    return x.new_empty(count, dtype=torch.int32), x.new_empty(x.shape, dtype=torch.int32)


# Gives each distinct value's first position, and each element's number among the distinct values.
_unique = define("unique(Tensor x) -> (Tensor, Tensor)", _by_sorting, fake=_fake)


def _gathered(x: Tensor) -> tuple[Tensor, Tensor]:
    first, numbers = _unique(x)
    return x.index_select(0, first), numbers


_unique_values = accelerate("unique_values(Tensor x) -> (Tensor, Tensor)", _gathered)


def _counted(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    y, numbers = _unique_values(x)
    return y, numbers, numbers.new_zeros(y.shape).index_add(0, numbers, torch.ones_like(numbers))


_unique_counts = accelerate("unique_counts(Tensor x) -> (Tensor, Tensor, Tensor)", _counted)


def _distinct(op: str, find: Callable[..., Any], value: TensorLike, out_idx: DTypeLike) -> list[Tensor]:
    x, dtype = to_tensor(op, "x", value), to_dtype(op, "out_idx", out_idx)
    require_dtype(op, "out_idx", dtype, INDEX)
    require_dtype(op, "x", x.dtype, _ORDERED, NotFoundError)
    if x.dim() != 1 or known(x.numel() >= 2**31):
        raise InvalidArgumentError(f"{op}: x must be a vector of under 2^31 elements, not {tuple(x.shape)}")
    y, *numbers = find(as_signed(x))
    return [as_dtype_of(y, x), *(numbers if dtype is torch.int32 else [each.long() for each in numbers])]


@export("unique", "array_ops.unique")
def unique(x: TensorLike, out_idx: DTypeLike = torch.int32, name: str | None = None) -> Unique:
    """Return the distinct values `y` of a vector, and `idx` such that `y[idx]` is `x`.

    Unlike `torch.unique`, `y` is in first-seen order. Each NaN is distinct.

    >>> tf.unique([9, 2, 9])
    Unique(y=tensor([9, 2], dtype=torch.int32), idx=tensor([0, 1, 0], dtype=torch.int32))
    """
    return Unique(*_distinct("unique", _unique_values, x, out_idx))


@export("unique_with_counts", "array_ops.unique_with_counts")
def unique_with_counts(
    x: TensorLike, out_idx: DTypeLike = torch.int32, name: str | None = None
) -> UniqueWithCounts:
    """Return what `tf.unique` does, and how often each distinct value occurs.

    >>> tf.unique_with_counts([9, 2, 9]).count
    tensor([2, 1], dtype=torch.int32)
    """
    return UniqueWithCounts(*_distinct("unique_with_counts", _unique_counts, x, out_idx))
