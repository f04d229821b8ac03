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
    x, y = to_tensors(name, x=x, y=y)
    dtype = x.dtype
    if dtype not in FLOATING:
        require_dtype(name, "x", dtype, _DTYPES)
        dtype = torch.get_default_dtype()
    if not FORMULAS[op].differentiable:
        x, y = x.detach(), y.detach()
    if all_distances:
        result = _all_pairs(name, op, x, y, axis, dtype is torch.float64, eps)
    else:
        x, y, mask = align(name, x, y, axis)
        result = reduce3(x, y, op, mask, bool(keepdims), dtype is torch.float64, eps)
    if result.dtype is not dtype:
        result = result.to(dtype)
    return result if out is None else _write(name, result, out)


def _all_pairs(
    name: str, op: int, x: Tensor, y: Tensor, axis: IntsLike | None, wide: bool, eps: float
) -> Tensor:
    x_axes, y_axes = pair_axes(name, x, y, axis)

    def local(x: Tensor, y: Tensor) -> Tensor:
        return reduce3(
            as_rows(x, x_axes).unsqueeze(1), as_rows(y, y_axes).unsqueeze(0), op, 0b100, False, wide, eps
        )

    if not (hasattr(x, "device_mesh") or hasattr(y, "device_mesh")):
        return local(x, y)
    # Importing DTensor takes a good part of a second, so only those who use it pay.
    from torchtf.reduce3 import _sharded

    return _sharded.all_pairs(name, local, x, y, x_axes)


def _write(name: str, result: Tensor, out: Tensor) -> Tensor:
    if not isinstance(out, Tensor):
        raise TypeError(f"{name}: out must be a tensor, not {type(out).__name__}")
    if out.shape != result.shape or out.dtype is not result.dtype or out.device != result.device:
        expected, came = (
            f"{dtype_name(t.dtype)} of shape {tuple(t.shape)} on {t.device}" for t in (result, out)
        )
        raise InvalidArgumentError(f"{name}: out must be {expected}, but is {came}")
    return out.copy_(result)
