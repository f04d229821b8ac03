"""Padding with a constant, or with a mirror image."""

from typing import Any

import torch
from torch import Tensor

from torchtf._core.convert import TensorLike, to_tensor, to_tensors
from torchtf._core.dtypes import as_dtype_of, as_signed
from torchtf._core.errors import InvalidArgumentError
from torchtf._core.export import export
from torchtf._core.shapes import checked_shape, require_scalar, to_pairs
from torchtf._core.tracing import known
from torchtf._native import define

_CONSTANT, _REFLECT, _SYMMETRIC = range(3)
_MODES = {"CONSTANT": _CONSTANT, "REFLECT": _REFLECT, "SYMMETRIC": _SYMMETRIC}


def _padded_axes(paddings: list[int]) -> list[tuple[int, int, int]]:
    pairs = enumerate(zip(paddings[::2], paddings[1::2], strict=True))
    return [(axis, before, after) for axis, (before, after) in pairs if not known(before + after == 0)]


def _mirrored(x: Tensor, axis: int, before: int, after: int, mode: int) -> tuple[Tensor, Tensor]:
    """The two stretches of `x` that the margins mirror."""
    skip = int(mode == _REFLECT)
    return x.narrow(axis, skip, before), x.narrow(axis, x.shape[axis] - skip - after, after)


def _formula(x: Tensor, paddings: list[int], mode: int, value: Tensor | None) -> Tensor:
    axes = _padded_axes(paddings)
    if not axes:
        return x.clone()
    if mode == _CONSTANT and value is None:
        last_first = [paddings[2 * axis + side] for axis in reversed(range(x.dim())) for side in (0, 1)]
        return torch.constant_pad_nd(x, last_first)
    for axis, before, after in axes:
        if value is None:
            head, tail = [part.flip(axis) for part in _mirrored(x, axis, before, after, mode)]
        else:
            head, tail = [value.expand(*x.shape[:axis], n, *x.shape[axis + 1 :]) for n in (before, after)]
        x = torch.cat([head, x, tail], axis)
    return x


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.paddings, ctx.mode = inputs[1:3]


def _backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    axes = _padded_axes(ctx.paddings)
    # Each fold writes into a view of this one copy.
    grad = grad if ctx.mode == _CONSTANT else pad_with_zeros(grad, [0] * len(ctx.paddings))
    for axis, before, after in axes:
        size = grad.shape[axis] - before - after
        core = grad.narrow(axis, before, size)
        if ctx.mode != _CONSTANT:
            head, tail = _mirrored(core, axis, before, after, ctx.mode)
            head.add_(grad.narrow(axis, 0, before).flip(axis))
            tail.add_(grad.narrow(axis, before + size, after).flip(axis))
        grad = core
    return grad, None, None, None


_pad = define(
    "pad(Tensor x, SymInt[] paddings, int mode, Tensor? value) -> Tensor",
    _formula,
    setup=_save,
    backward=_backward,
    inline=True,
)


def pad_with_zeros(x: Tensor, paddings: list[int]) -> Tensor:
    """`pad`, for checked paddings in one flat list."""
    return as_dtype_of(_pad(as_signed(x), paddings, _CONSTANT, None), x)


@export("pad")
def pad(
    tensor: TensorLike,
    paddings: TensorLike,
    mode: str = "CONSTANT",
    constant_values: TensorLike = 0,
    name: str | None = None,
) -> Tensor:
    """Add `paddings[axis] = [before, after]` elements around each axis.

    `"REFLECT"` mirrors around the edge element, and `"SYMMETRIC"` repeats it. Unlike `F.pad`, the
    paddings start with the first axis and cover all of them, and every mode works at any rank.

    >>> tf.pad([1.0, 2.0, 3.0], [[2, 1]], "SYMMETRIC")
    tensor([2., 1., 1., 2., 3., 3.])
    """
    kind = _MODES.get(mode.upper()) if isinstance(mode, str) else None
    if kind is None:
        raise ValueError(f"pad: mode must be CONSTANT, REFLECT or SYMMETRIC, not {mode!r}")
    if kind != _CONSTANT or (isinstance(constant_values, (int, float)) and known(constant_values == 0)):
        x, value = to_tensor("pad", "tensor", tensor), None
    else:
        x, value = to_tensors("pad", tensor=tensor, constant_values=constant_values)
        require_scalar("pad", "constant_values", value)
        value = as_signed(value.detach())

    sizes = x.shape
    pairs = to_pairs("pad", "paddings", paddings, len(sizes))
    flat, shape, skip = [], [], 1 if kind == _REFLECT else 0
    for axis, (before, after) in enumerate(pairs):
        size = sizes[axis]
        if known(before < 0) or known(after < 0):
            raise InvalidArgumentError(f"pad: paddings must not be negative, but are {pairs}")
        if kind != _CONSTANT and (known(before > size - skip) or known(after > size - skip)):
            raise InvalidArgumentError(
                f"pad: in mode {mode}, paddings must be {'below' if kind == _REFLECT else 'at most'} "
                f"the sizes {tuple(x.shape)}, but are {pairs}"
            )
        flat += pairs[axis]
        shape.append(before + size + after)
    checked_shape("pad", "the result's shape", shape)
    return as_dtype_of(_pad(as_signed(x), flat, kind, value), x)


@export("compat.v1.pad", "array_ops.pad")
def pad_v1(
    tensor: TensorLike,
    paddings: TensorLike,
    mode: str = "CONSTANT",
    name: str | None = None,
    constant_values: TensorLike = 0,
) -> Tensor:
    """`tf.pad` with TensorFlow 1's order of parameters.

    >>> tf.compat.v1.pad([1.0], [[1, 0]], constant_values=9)
    tensor([9., 1.])
    """
    return pad(tensor, paddings, mode, constant_values)
