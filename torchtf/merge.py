"""ND4J's merges: elementwise reductions over a list of tensors, with no stacked temporary."""

import operator
from collections.abc import Callable, Collection, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_compiling

from torchtf._core import dtypes
from torchtf._core.convert import TensorLike, to_tensor_list
from torchtf._core.dtypes import DTypeLike, as_dtype_of, as_signed, dtype_name, require_dtype, to_dtype
from torchtf._core.errors import InvalidArgumentError
from torchtf._core.export import export
from torchtf._core.tracing import same_shape
from torchtf._native import define
from torchtf.ops.math.unsigned import from_ordered, to_ordered

_KERNEL_DTYPES = dtypes.FLOATING | dtypes.INDEX
_ORDERED = dtypes.REAL | {torch.bool}
_RUN = 16


def _has_kernel(inputs: Sequence[Tensor]) -> bool:
    return inputs[0].dtype in _KERNEL_DTYPES


def _scaled_sum(inputs: Sequence[Tensor], scale: float, add: Callable[..., Tensor]) -> Tensor:
    """The sum, in at least float32. Halving a long list keeps the rounding error from growing with it."""
    if len(inputs) > _RUN:
        half = len(inputs) // 2
        return add(_scaled_sum(inputs[:half], scale, add), _scaled_sum(inputs[half:], scale, add))
    first = inputs[0].float() if inputs[0].dtype in dtypes.HALF else inputs[0]
    if len(inputs) == 1:
        return first.clone()
    total, done = (first + inputs[1], 2) if scale == 1 else (first * scale, 1)
    for tensor in inputs[done:]:
        total = add(total, tensor, alpha=scale)
    return total


def _sum(inputs: Sequence[Tensor], add: Callable[..., Tensor] = Tensor.add) -> Tensor:
    return _scaled_sum(inputs, 1, add).to(inputs[0].dtype)


def _mean(inputs: Sequence[Tensor], add: Callable[..., Tensor] = Tensor.add) -> Tensor:
    # Scaling by a power of two is exact, and stops the sum from overflowing where the mean would not.
    scale = 1 / (1 << (len(inputs) - 1).bit_length())
    total, divisor = _scaled_sum(inputs, scale, add), len(inputs) * scale
    return (total if divisor == 1 else total / divisor).to(inputs[0].dtype)


def _beats(candidate: Tensor, best: Tensor) -> Tensor:
    return candidate.le(best).logical_not().logical_and(best.eq(best))


def _max(inputs: Sequence[Tensor]) -> Tensor:
    best = inputs[0].clone()
    for tensor in inputs[1:]:
        best = torch.where(_beats(tensor, best), tensor, best)
    return best


def _max_in_place(inputs: Sequence[Tensor]) -> Tensor:
    best = torch.maximum(inputs[0], inputs[-1])
    for tensor in inputs[1:-1]:
        torch.maximum(best, tensor, out=best)
    return best


def _max_index(inputs: Sequence[Tensor]) -> Tensor:
    best, index = inputs[0], torch.zeros_like(inputs[0], dtype=torch.int32)
    for position, tensor in enumerate(inputs[1:], 1):
        index = torch.maximum(index, _beats(tensor, best).int() * position)
        best = torch.maximum(best, tensor)
    return index


def _spread(grad: Tensor, index: Tensor, count: int) -> Tensor:
    positions = torch.arange(count, dtype=index.dtype, device=index.device)
    return torch.where(positions.view(count, *[1] * index.ndim) == index, grad, 0)


def _save_count(ctx: Any, inputs: tuple[Sequence[Tensor]], output: Tensor) -> None:
    ctx.count = len(inputs[0])


def _save_winners(ctx: Any, inputs: tuple[Sequence[Tensor]], output: Tensor) -> None:
    ctx.count = len(inputs[0])
    ctx.save_for_backward(_mergemaxindex(inputs[0]))


_mergeadd = define(
    "mergeadd(Tensor[] inputs) -> Tensor",
    _sum,
    fallback=lambda inputs: _sum(inputs, Tensor.add_),
    accepts=_has_kernel,
    setup=_save_count,
    backward=lambda ctx, grad: [grad] * ctx.count,
    inline=True,
)
_mergeavg = define(
    "mergeavg(Tensor[] inputs) -> Tensor",
    _mean,
    fallback=lambda inputs: _mean(inputs, Tensor.add_),
    accepts=_has_kernel,
    setup=_save_count,
    backward=lambda ctx, grad: [grad / ctx.count] * ctx.count,
    inline=True,
)
_mergemax_backward = define(
    "mergemax_backward(Tensor grad, Tensor index, int count) -> Tensor",
    _spread,
    setup=lambda ctx, inputs, output: ctx.save_for_backward(inputs[1]),
    backward=lambda ctx, grad: (grad.gather(0, ctx.saved_tensors[0].long()[None])[0], None, None),
    inline=True,
)
_mergemax = define(
    "mergemax(Tensor[] inputs) -> Tensor",
    _max,
    fallback=_max_in_place,
    accepts=_has_kernel,
    setup=_save_winners,
    backward=lambda ctx, grad: list(_mergemax_backward(grad, *ctx.saved_tensors, ctx.count).unbind()),
    inline=True,
)
_mergemaxindex = define(
    "mergemaxindex(Tensor[] inputs) -> Tensor", _max_index, accepts=_has_kernel, inline=True
)


def _operands(op: str, inputs: Sequence[TensorLike], allowed: Collection[torch.dtype]) -> list[Tensor]:
    if type(inputs) is not list and (isinstance(inputs, Tensor) or not hasattr(inputs, "__iter__")):
        raise TypeError(f"{op}: inputs must be a list of tensors, not a {type(inputs).__name__}")
    tensors = to_tensor_list(op, "inputs", inputs)
    if not tensors:
        raise InvalidArgumentError(f"{op}: inputs must hold at least one tensor, but is empty")
    require_dtype(op, "inputs", tensors[0].dtype, allowed)
    shape = tensors[0].shape
    agree = same_shape if is_compiling() else operator.eq
    for i in range(1, len(tensors)):
        if not agree(tensors[i].shape, shape):
            raise InvalidArgumentError(
                f"{op}: inputs must share one shape, but inputs[0] has {tuple(shape)} "
                f"and inputs[{i}] has {tuple(tensors[i].shape)}"
            )
    return tensors


def _comparable(tensors: list[Tensor]) -> list[Tensor]:
    return [to_ordered(x) for x in tensors] if tensors[0].dtype in dtypes.SIGNED_TWIN else tensors


@export("mergeadd")
def mergeadd(inputs: Sequence[TensorLike]) -> Tensor:
    """The elementwise sum of one or more tensors of one shape, dtype and device.

    Unlike `torch.stack(inputs).sum(0)`, it makes no stacked copy, and integers keep their dtype (and wrap).
    Half types are summed in float32 and rounded once.

    >>> tf.mergeadd([torch.tensor([1, 2]), torch.tensor([10, 20])])
    tensor([11, 22])
    """
    tensors = _operands("mergeadd", inputs, dtypes.NUMERIC)
    if tensors[0].dtype in dtypes.SIGNED_TWIN:
        return as_dtype_of(_mergeadd([as_signed(x) for x in tensors]), tensors[0])
    return _mergeadd(tensors)


@export("mergeavg")
def mergeavg(inputs: Sequence[TensorLike]) -> Tensor:
    """The elementwise mean of N floating tensors of one shape, dtype and device. Each gets `grad / N`.

    Unlike `torch.stack(inputs).mean(0)`, it makes no stacked copy, and never overflows on finite inputs.

    >>> tf.mergeavg([torch.tensor([1.0, 2.0]), torch.tensor([3.0, 6.0])])
    tensor([2., 4.])
    """
    return _mergeavg(_operands("mergeavg", inputs, dtypes.FLOATING))


@export("mergemax")
def mergemax(inputs: Sequence[TensorLike]) -> Tensor:
    """The elementwise maximum of one or more tensors of one shape, dtype and device. NaN propagates.

    The first maximum gets the whole gradient, where `torch.stack(inputs).amax(0)` shares it among ties.

    >>> tf.mergemax([torch.tensor([1.0, 5.0]), torch.tensor([3.0, 2.0])])
    tensor([3., 5.])
    """
    tensors = _operands("mergemax", inputs, _ORDERED)
    return from_ordered(_mergemax(_comparable(tensors)), tensors[0])


@export("mergemaxindex")
def mergemaxindex(inputs: Sequence[TensorLike], dtype: DTypeLike = torch.int32) -> Tensor:
    """For each element, the position in `inputs` of the first maximum, or of the first NaN.

    It is `torch.stack(inputs).argmax(0)` with no stacked copy, in the integer type `dtype`.

    >>> tf.mergemaxindex([torch.tensor([1.0, 5.0]), torch.tensor([3.0, 5.0])])
    tensor([1, 0], dtype=torch.int32)
    """
    tensors = _comparable(_operands("mergemaxindex", inputs, _ORDERED))
    kind = to_dtype("mergemaxindex", "dtype", dtype)
    if kind == torch.int32:
        return _mergemaxindex(tensors)
    last = len(tensors) - 1
    if kind not in dtypes.INTEGER or torch.iinfo(kind).max < last:
        raise InvalidArgumentError(
            f"mergemaxindex: dtype must be an integer type that holds {last}, not {dtype_name(kind)}"
        )
    return _mergemaxindex(tensors).to(kind)
