"""Joining tensors along an axis, and taking them apart again."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from torchtf._core.convert import TensorLike, snapshot, to_tensor, to_tensor_list
from torchtf._core.errors import InvalidArgumentError
from torchtf._core.export import export
from torchtf._core.shapes import IntLike, IntsLike, to_axis, to_int, to_ints
from torchtf._core.tracing import known, readable
from torchtf._native import accelerate
from torchtf.ops.arrays.reshaping import one_axis
from torchtf.ops.arrays.rules import SMALL_ELEMENTS, keep_options, outruns_torch

MAX_PARTS = 2**24


def _require_matching(op: str, parts: list[Tensor], axis: int | None) -> None:
    first = parts[0].shape
    for index, part in enumerate(parts):
        if part.dim() != len(first) or any(
            known(a != b) for i, (a, b) in enumerate(zip(part.shape, first, strict=True)) if i != axis
        ):
            raise InvalidArgumentError(
                f"{op}: values[{index}] must have the shape of values[0], {tuple(first)}, "
                f"{'' if axis is None else f'outside axis {axis}, '}not {tuple(part.shape)}"
            ) from None


def _all_dense(parts: list[Tensor], axis: int) -> bool:
    return all(map(Tensor.is_contiguous, parts))


def _save_sizes(ctx: Any, inputs: tuple[list[Tensor], int], output: Tensor) -> None:
    ctx.options = [part.shape[inputs[1]] for part in inputs[0]], inputs[1]


_concat = accelerate(
    "concat(Tensor[] parts, int axis) -> Tensor",
    torch.cat,
    _all_dense,
    setup=_save_sizes,
    backward=lambda ctx, grad: (grad.split_with_sizes(*ctx.options), None),
)
_stack = accelerate(
    "stack(Tensor[] parts, int axis) -> Tensor",
    torch.stack,
    _all_dense,
    setup=keep_options,
    backward=lambda ctx, grad: (grad.unbind(*ctx.options), None),
)


def _pays(parts: list[Tensor], axis: int) -> bool:
    first, count = parts[0], len(parts)
    if not readable(first) or (total := sum(map(Tensor.numel, parts))) <= SMALL_ELEMENTS * (1 + count // 16):
        return False
    return outruns_torch(first, total, total // max(1, count * math.prod(first.shape[:axis])))


@export("concat", "array_ops.concat")
def concat(values: Sequence[TensorLike] | Tensor, axis: IntsLike, name: str | None = "concat") -> Tensor:
    """Join tensors of one dtype along an existing axis.

    Unlike `torch.cat`, it never promotes, and it returns a copy of a tensor given in place of the list.

    >>> tf.concat([[1, 2], [3]], axis=0)
    tensor([1, 2, 3], dtype=torch.int32)
    """
    parts = to_tensor_list("concat", "values", values if isinstance(values, (list, tuple)) else [values])
    if len(parts) == 1:
        return parts[0].clone()
    if not parts or not (rank := parts[0].dim()):
        raise InvalidArgumentError(
            "concat: values must hold tensors of rank 1 or more; tf.stack joins scalars"
        )
    index = one_axis("concat", axis, rank)
    # torch.cat skips an empty vector, whatever the rank of the others.
    for part in parts:
        if part.dim() != rank:
            _require_matching("concat", parts, index)
    try:
        return (_concat if _pays(parts, index) else torch.cat)(parts, index)
    except RuntimeError:
        _require_matching("concat", parts, index)
        raise


@export("stack", "array_ops.stack")
def stack(values: Sequence[TensorLike] | Tensor, axis: IntLike = 0, name: str | None = "stack") -> Tensor:
    """Join N tensors of one shape and dtype along a new axis of size N.

    Unlike `torch.stack`, it takes numbers beside tensors, as in `tf.stack([tf.shape(x)[0], -1])`.

    >>> tf.stack([[1, 2], [3, 4]], axis=1)
    tensor([[1, 3],
            [2, 4]], dtype=torch.int32)
    """
    axis = to_int("stack", "axis", axis)
    listed = isinstance(values, (list, tuple))
    if axis == 0 and not (listed and len(values) and isinstance(values[0], Tensor)):
        x = to_tensor("stack", "values", values)
        return x.clone() if x is values else x
    if not listed and isinstance(values, Tensor):
        raise TypeError(f"stack: values must be a list of tensors for axis = {axis}, not one tensor")
    parts = to_tensor_list("stack", "values", values)
    if not parts:
        raise IndexError(f"stack: values must not be empty for axis = {axis}")
    index = to_axis("stack", "axis", axis, parts[0].dim() + 1)
    try:
        return (_stack if _pays(parts, index) else torch.stack)(parts, index)
    except RuntimeError:
        _require_matching("stack", parts, None)
        raise


@export("unstack", "array_ops.unstack")
def unstack(
    value: TensorLike, num: IntLike | None = None, axis: IntLike = 0, name: str | None = "unstack"
) -> list[Tensor]:
    """Return the list of the slices along `axis`, of which there must be `num` if that is given.

    >>> tf.unstack([[1.0, 2.0], [3.0, 4.0]], axis=1)
    [tensor([1., 3.]), tensor([2., 4.])]
    """
    x = to_tensor("unstack", "value", value)
    index = to_axis("unstack", "axis", axis, x.dim())
    if num is not None and to_int("unstack", "num", num) != x.shape[index]:
        raise InvalidArgumentError(
            f"unstack: num = {num} is not the size of axis {index} of {tuple(x.shape)}"
        )
    return [*snapshot(x, x).unbind(index)]


def _is_scalar(value: Any) -> bool:
    if isinstance(value, (int, torch.SymInt, list, tuple)):
        return not isinstance(value, (list, tuple))
    return to_tensor("split", "num_or_size_splits", value, device="cpu").dim() == 0


@export("split", "array_ops.split")
def split(
    value: TensorLike,
    num_or_size_splits: IntsLike,
    axis: IntsLike = 0,
    num: IntLike | None = None,
    name: str | None = "split",
) -> list[Tensor]:
    """Cut `axis` into a number of equal parts, or into parts of the listed sizes, one of which may be -1.

    An integer is the number of parts. In `torch.split` it is their size.

    >>> tf.split([1.0, 2.0, 3.0, 4.0], [1, -1])
    [tensor([1.]), tensor([2., 3., 4.])]
    """
    op, arg = "split", "num_or_size_splits"
    x = to_tensor(op, "value", value)
    index = one_axis(op, axis, x.dim())
    total = x.shape[index]
    sizes = to_ints(op, arg, num_or_size_splits)
    if type(num_or_size_splits) is int or _is_scalar(num_or_size_splits):
        (count,) = sizes
        if not 0 < count <= MAX_PARTS or known(total % count != 0):
            raise InvalidArgumentError(
                f"{op}: {arg} = {count} must be in [1, 2^24] "
                f"and divide axis {index} of value {tuple(x.shape)}"
            )
        sizes = [total // count] * count
    else:
        free = [i for i, size in enumerate(sizes) if known(size == -1)]
        given = sizes
        if len(free) == 1:
            sizes = [total - sum(given) - 1 if i == free[0] else size for i, size in enumerate(given)]
        if not sizes or any(known(size < 0) for size in sizes) or known(sum(sizes) != total):
            raise InvalidArgumentError(
                f"{op}: {arg} = {given} must add up to the size of axis {index} of value {tuple(x.shape)}, "
                "with at most one -1 and no other negative size"
            )
    if num is not None and to_int(op, "num", num) != len(sizes):
        raise InvalidArgumentError(f"{op}: num = {num}, but {arg} gives {len(sizes)} parts")
    return [*snapshot(x, x).split_with_sizes(sizes, index)]
