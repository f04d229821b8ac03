"""Slices, and reversing or rotating axes."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._C._functorch import is_legacy_batchedtensor
from torch.compiler import is_compiling

from torchtf._core.convert import TensorLike, snapshot, to_tensor
from torchtf._core.dtypes import as_dtype_of, as_signed
from torchtf._core.errors import InvalidArgumentError
from torchtf._core.export import export
from torchtf._core.shapes import IntsLike, to_axes, to_axis, to_int, to_ints, to_shape
from torchtf._core.tracing import known, readable, same_shape
from torchtf._native import accelerate, define
from torchtf.ops.arrays.rules import SMALL_ELEMENTS, is_dense, keep_options, outruns_torch

# torch would overflow in multiplying the memory stride by a longer one.
_LONG_STEP = 2**30


@export("slice", "array_ops.slice")
def slice_(input_: TensorLike, begin: IntsLike, size: IntsLike, name: str | None = None) -> Tensor:
    """Return the block of shape `size` that starts at `begin`. A size of -1 runs to the end.

    Unlike a Python slice, it must lie inside `input_`, and `begin` must not be negative.

    >>> tf.slice([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]], [1, 1], [1, -1])
    tensor([[5., 6.]])
    """
    x = to_tensor("slice", "input_", input_)
    starts, counts, sizes = to_ints("slice", "begin", begin), to_ints("slice", "size", size), x.shape
    if not len(starts) == len(counts) == len(sizes):
        raise InvalidArgumentError(
            f"slice: begin {starts} and size {counts} must have one entry for each axis of {tuple(sizes)}"
        )
    if is_compiling():
        return snapshot(x, _traced_block(x, starts, counts))
    key, whole = [], True
    for axis, total in enumerate(sizes):
        start, count = starts[axis], counts[axis]
        count = total - start if count == -1 else count
        if start < 0 or count < 0 or start + count > total:
            raise InvalidArgumentError(
                f"slice: begin {starts} and size {counts} reach outside axis {axis} of input_ {tuple(sizes)}"
            )
        key.append(slice(start, start + count))
        whole = whole and count == total
    return snapshot(x, x if whole else x[tuple(key)])


def _traced_block(x: Tensor, starts: list[int], counts: list[int]) -> Tensor:
    for axis, (start, count, total) in enumerate(zip(starts, counts, x.shape, strict=True)):
        # A size read from a tensor may turn out to be the -1.
        if not known(count >= 0) and not known(count < -1):
            count = torch.sym_max(count, -count * (total - start))
        torch._check(start >= 0)
        x = x.narrow(axis, start, count)
    return x


def _after(position: int, size: int) -> int:
    """Return the slice bound just past `position`, which counts from the end if it is negative."""
    bound = position + 1
    # The end, in place of 0. As arithmetic, it also holds for a position that tracing cannot see.
    return bound if known(bound != 0) else bound + size * (1 - torch.sym_min(abs(bound), 1))


def _ascending(part: slice, size: int) -> slice:
    """Return the slice that picks the same elements from first to last, by a step that torch can take."""
    picked = range(size)[part]
    if len(picked) < 2:
        return slice(picked[0], picked[0] + 1) if picked else slice(0)
    return slice(picked[-1], picked[0] + 1, -part.step) if part.step < 0 else part


def _window(
    x: Tensor, begin: Sequence[int], end: Sequence[int], strides: Sequence[int], masks: Sequence[int]
) -> tuple[Tensor, list[int]]:
    """Return the selected elements as a view, and the axes of it that are still to be reversed."""
    begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask = masks
    sizes, count = x.shape, len(begin)
    unsliced, tracing = ellipsis_mask | new_axis_mask, is_compiling()
    consumed = sum([not unsliced >> entry & 1 for entry in range(count)]) if unsliced else count
    if consumed > len(sizes):
        raise InvalidArgumentError(f"strided_slice: begin {begin} slices more axes than {tuple(sizes)} has")
    key: list[Any] = []
    backwards, thinned, axis, dropped = [], [], 0, 0
    for entry, step in enumerate(strides):
        bit = 1 << entry
        if unsliced & bit:
            skipped = len(sizes) - consumed if ellipsis_mask & bit else 0
            key += [slice(None)] * skipped if ellipsis_mask & bit else [None]
            axis += skipped
            continue
        if known(step == 0):
            raise InvalidArgumentError(f"strided_slice: strides[{entry}] must not be 0")
        first, last = None if begin_mask & bit else begin[entry], None if end_mask & bit else end[entry]
        size = sizes[axis]
        if shrink_axis_mask & bit:
            if known(step < 0) or known(begin[entry] < -size) or known(begin[entry] >= size):
                raise InvalidArgumentError(
                    f"strided_slice: to drop axis {axis} of {tuple(sizes)}, begin[{entry}] = {begin[entry]} "
                    f"must lie inside it, and strides[{entry}] = {step} be positive"
                )
            x = x.select(axis - dropped, begin[entry])
            dropped += 1
        elif not tracing and type(size) is int:
            if step < 0:
                backwards.append(len(key))
            part = slice(first, last, step)
            key.append(part if 0 < step <= _LONG_STEP else _ascending(part, size))
        else:
            length = min(abs(step), size + 1) if known(abs(step) > _LONG_STEP) else abs(step)
            if known(step < 0):
                backwards.append(len(key))
                thinned.append((len(key), length))
                key.append(slice(*[None if at is None else _after(at, size) for at in (last, first)]))
            else:
                torch._check(step > 0)
                key.append(slice(first, last, length))
        axis += 1
    # Batched gradients have no rule for the alias that a key of whole axes would give.
    batched = not tracing and is_legacy_batchedtensor(x)
    view = x[(*key, None)].squeeze(len(key)) if batched else x[tuple(key)]
    for axis, step in thinned:
        if step != 1:
            view = view[(*[slice(None)] * axis, slice((view.shape[axis] - 1) % step, None, step))]
    return view, backwards


_flip: Callable[..., Tensor] = accelerate(
    "flip(Tensor x, int[] axes) -> Tensor",
    torch.flip,
    is_dense,
    setup=keep_options,
    backward=lambda ctx, grad: (_flip(grad, *ctx.options), None),
)


def flipped(x: Tensor, axes: list[int]) -> Tensor:
    """Reverse `axes`, for any dtype. With no axes it returns `x` itself."""
    if not axes:
        return x
    flip = torch.flip
    if readable(x) and x.numel() > SMALL_ELEMENTS:
        last = max(axis % x.dim() for axis in axes)
        run = math.prod(x.shape[min(last + 1, x.dim() - 1) :])
        flip = _flip if outruns_torch(x, x.numel(), run) else flip
    return as_dtype_of(flip(as_signed(x), axes), x)


def _slice_formula(x: Tensor, *spec: Sequence[int]) -> Tensor:
    view, backwards = _window(x, *spec)
    return flipped(view, backwards) if backwards else view


def _scattered(shape: Sequence[int], dy: Tensor, *spec: Sequence[int]) -> Tensor:
    result = dy.new_zeros(shape)
    view, backwards = _window(result, *spec)
    if not same_shape(view.shape, dy.shape):
        raise InvalidArgumentError(
            f"strided_slice_grad: dy must have the slice's shape, {tuple(view.shape)}, not {tuple(dy.shape)}"
        )
    view.copy_(flipped(dy, backwards))
    return result


def _save_spec(ctx: Any, inputs: Sequence[Any], output: Tensor) -> None:
    ctx.shape, ctx.spec = inputs[0].shape, inputs[1:]


_strided_slice = define(
    "strided_slice(Tensor input, SymInt[] begin, SymInt[] end, SymInt[] strides, int[] masks) -> Tensor",
    _slice_formula,
    setup=_save_spec,
    backward=lambda ctx, grad: (_scattered(ctx.shape, grad, *ctx.spec), None, None, None, None),
    inline=True,
)


def _spec(op: str, begin: Any, end: Any, strides: Any, *masks: Any) -> tuple[list[int], ...]:
    firsts, lasts = to_ints(op, "begin", begin), to_ints(op, "end", end)
    steps = [1] * len(firsts) if strides is None else to_ints(op, "strides", strides)
    if not len(firsts) == len(lasts) == len(steps):
        raise InvalidArgumentError(f"{op}: begin {firsts}, end {lasts} and strides {steps} differ in length")
    bits = []
    for mask in masks:
        bits.append(int(to_int(op, "a mask", mask)) if mask else 0)
    if bits[2] & (bits[2] - 1):
        raise InvalidArgumentError(f"{op}: ellipsis_mask may have one bit set, but is {bits[2]:#b}")
    return firsts, lasts, steps, bits


@export("strided_slice", "array_ops.strided_slice")
def strided_slice(
    input_: TensorLike,
    begin: IntsLike,
    end: IntsLike,
    strides: IntsLike | None = None,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
    var: None = None,
    name: str | None = None,
) -> Tensor:
    """Return `input_[begin[0]:end[0]:strides[0], ...]`. Unlike in torch, a stride may be negative.

    Bit i of a mask turns entry i into an open start, an open end, `...`, `None` or the index `begin[i]`.
    Where bits collide, the ellipsis wins over the new axis, and that over the index.

    >>> tf.strided_slice([1.0, 2.0, 3.0, 4.0], [-1], [0], [-2], end_mask=1)
    tensor([4., 2.])
    """
    op = "strided_slice"
    if var is not None:
        raise TypeError(f"{op}: var is not supported, as a torch slice has no `assign`; assign to var itself")
    x = to_tensor(op, "input_", input_)
    spec = _spec(
        op, begin, end, strides, begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask
    )
    return snapshot(x, _strided_slice(x, *spec))


@export("raw_ops.StridedSliceGrad", "strided_slice_grad", "array_ops.strided_slice_grad")
def strided_slice_grad(
    shape: IntsLike,
    begin: IntsLike,
    end: IntsLike,
    strides: IntsLike,
    dy: TensorLike,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
    name: str | None = None,
) -> Tensor:
    """Return zeros of `shape`, with `dy` in the places that `strided_slice` would read.

    >>> tf.strided_slice_grad([5], [4], [0], [-2], [1.0, 2.0])
    tensor([0., 0., 2., 0., 1.])
    """
    op = "strided_slice_grad"
    spec = _spec(
        op, begin, end, strides, begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask
    )
    return _scattered(to_shape(op, "shape", shape), to_tensor(op, "dy", dy), *spec)


@export("reverse", "array_ops.reverse", "array_ops.reverse_v2")
def reverse(tensor: TensorLike, axis: IntsLike, name: str | None = None) -> Tensor:
    """Reverse the order of the elements along each of the listed axes.

    >>> tf.reverse([[1.0, 2.0], [3.0, 4.0]], [-1])
    tensor([[2., 1.],
            [4., 3.]])
    """
    x = to_tensor("reverse", "tensor", tensor)
    axes = to_axes("reverse", "axis", axis, x.dim())
    return flipped(x, axes) if axes else x.clone()


_roll: Callable[..., Tensor] = accelerate(
    "roll(Tensor x, int shift, int axis) -> Tensor",
    torch.roll,
    is_dense,
    setup=keep_options,
    backward=lambda ctx, grad: (_roll(grad, -ctx.options[0], ctx.options[1]), None, None),
)


@export("roll")
def roll(input: TensorLike, shift: IntsLike, axis: IntsLike, name: str | None = None) -> Tensor:
    """Rotate each listed axis towards higher indices by its shift. Shifts along one axis add up.

    >>> tf.roll([1.0, 2.0, 3.0], shift=1, axis=0)
    tensor([3., 1., 2.])
    """
    x = to_tensor("roll", "input", input)
    shifts = to_ints("roll", "shift", shift)
    axes = to_ints("roll", "axis", axis)
    for place, each in enumerate(axes):
        axes[place] = to_axis("roll", "axis", each, x.dim())
    if len(shifts) != len(axes):
        raise InvalidArgumentError(f"roll: shift {shifts} and axis {axes} must have the same length")
    if axes and readable(x) and x.numel() > SMALL_ELEMENTS:
        result = as_signed(x)
        for step, along in zip(shifts, axes, strict=True):
            result = _roll(result, step % x.shape[along], along)
        return as_dtype_of(result, x)
    return as_dtype_of(as_signed(x).roll(shifts, axes), x) if axes else x.clone()
