"""What every reduce3 function does: convert, check, align, compute."""

import torch
from torch import Tensor

from torchtf._core.convert import TensorLike, to_tensors
from torchtf._core.dtypes import FLOATING, REAL, dtype_name, require_dtype
from torchtf._core.errors import InvalidArgumentError
from torchtf._core.shapes import IntsLike
from torchtf.reduce3._align import align, as_rows, pair_axes
from torchtf.reduce3._formulas import FORMULAS
from torchtf.reduce3._ops import reduce3

_DTYPES = REAL | {torch.bool}


def call(
    name: str,
    op: int,
    x: TensorLike,
    y: TensorLike,
    axis: IntsLike | None,
    keepdims: bool,
    all_distances: bool,
    out: Tensor | None,
    eps: float = 0.0,
) -> Tensor:
    """Run the op numbered `op`, which users know as `name`."""
    sharded = False
    if not (type(x) is Tensor and type(y) is Tensor and x.dtype is y.dtype and x.is_cpu and y.is_cpu):
        x, y = to_tensors(name, x=x, y=y)
        sharded = hasattr(x, "device_mesh") or hasattr(y, "device_mesh")
    dtype = x.dtype
    if dtype not in FLOATING:
        require_dtype(name, "x", dtype, _DTYPES)
        dtype = torch.get_default_dtype()
    if not FORMULAS[op].differentiable:
        x, y = x.detach(), y.detach()
    if out is not None:
        x, y = _apart_from(name, out, x, y)
    wide = dtype is torch.float64
    if sharded:
        result = _on_shards(name, op, x, y, axis, bool(keepdims), all_distances, wide, eps)
    elif all_distances:
        result = _all_pairs(op, x, y, pair_axes(name, x, y, axis), wide, eps)
    else:
        x, y, mask = align(name, x, y, axis)
        result = reduce3(x, y, op, mask, bool(keepdims), wide, eps)
    if result.dtype is not dtype:
        result = result.to(dtype)
    return result if out is None else _write(name, result, out)


def _all_pairs(
    op: int, x: Tensor, y: Tensor, axes: tuple[list[int], list[int]], wide: bool, eps: float
) -> Tensor:
    return reduce3(
        as_rows(x, axes[0]).unsqueeze(1), as_rows(y, axes[1]).unsqueeze(0), op, 0b100, False, wide, eps
    )


def _on_shards(
    name: str,
    op: int,
    x: Tensor,
    y: Tensor,
    axis: IntsLike | None,
    keepdims: bool,
    all_distances: bool,
    wide: bool,
    eps: float,
) -> Tensor:
    # Importing DTensor takes a good part of a second, so only those who use it pay.
    from torchtf.reduce3 import _sharded

    if all_distances:
        axes = pair_axes(name, x, y, axis)
        return _sharded.all_pairs(name, lambda a, b: _all_pairs(op, a, b, axes, wide, eps), x, y, axes[0])
    x, y, mask = align(name, x, y, axis)
    return _sharded.broadcast(
        name, lambda a, b: reduce3(a, b, op, mask, keepdims, wide, eps), x, y, mask, keepdims
    )


def _apart_from(name: str, out: Tensor, x: Tensor, y: Tensor) -> list[Tensor]:
    """x and y, copied if the backward pass will need them after `out` has overwritten them."""
    if not isinstance(out, Tensor):
        raise TypeError(f"{name}: out must be a tensor, not {type(out).__name__}")
    if not (torch.is_grad_enabled() and (x.requires_grad or y.requires_grad)):
        return [x, y]
    return [side.clone() if _may_overlap(side, out) else side for side in (x, y)]


def _may_overlap(a: Tensor, b: Tensor) -> bool:
    return torch.compiler.is_compiling() or torch._C._is_alias_of(a, b)  # type: ignore[attr-defined]


def _write(name: str, result: Tensor, out: Tensor) -> Tensor:
    if out.shape != result.shape or out.dtype is not result.dtype or out.device != result.device:
        expected, came = (
            f"{dtype_name(t.dtype)} of shape {tuple(t.shape)} on {t.device}" for t in (result, out)
        )
        raise InvalidArgumentError(f"{name}: out must be {expected}, but is {came}")
    if out.requires_grad and torch.is_grad_enabled():
        if out.is_leaf:
            raise InvalidArgumentError(f"{name}: out must not be a leaf that requires a gradient, but is one")
        # A buffer that is used again would lead the backward pass into the last step's freed graph.
        if not torch.compiler.is_compiling() and out._base is None:
            out.detach_()
    return out.copy_(result)
