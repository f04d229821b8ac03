"""Turning a metric's arguments into tensors, and checking that their shapes go together."""

import math
from typing import Any

import torch
from torch import Tensor

from torchtf._core.convert import TensorLike, to_tensor
from torchtf._core.devices import common_device, same_device
from torchtf._core.errors import InvalidArgumentError
from torchtf.metrics.state import state_dtype

# Keras's `backend.epsilon()`.
EPSILON = 1e-7

_CPU = torch.device("cpu")

# The integer types that hold values which float32 does not.
WIDE_INTEGERS = frozenset({torch.int32, torch.int64, torch.uint32, torch.uint64})


def _require_real_and_dense(op: str, arg: str, value: Tensor) -> None:
    if value.dtype.is_complex:
        raise TypeError(f"{op}: {arg} must be real, but has dtype {value.dtype}")
    if value.layout is not torch.strided or value.is_nested:
        kind = "is nested" if value.is_nested else f"has layout {value.layout}"
        raise TypeError(f"{op}: {arg} must be a dense tensor, but {kind}")


def to_operand(op: str, arg: str, value: Any) -> Tensor:
    """A real tensor with no graph. Python floats keep all their digits."""
    if not isinstance(value, Tensor):
        if type(value) is float:
            if torch.compiler.is_compiling():  # A product takes any number; a constant compiles for each.
                return torch.ones((), dtype=torch.float64, device=_CPU) * value
            return torch.scalar_tensor(value, dtype=torch.float64, device=_CPU)
        tensor = to_tensor(op, arg, value, device="cpu")
        if tensor.dtype == torch.float32 and isinstance(value, list | tuple):
            tensor = to_tensor(op, arg, value, state_dtype(tensor.device), "cpu")
        value = tensor
    _require_real_and_dense(op, arg, value)
    return value.detach() if value.requires_grad else value


def together(op: str, **tensors: Tensor) -> list[Tensor]:
    """The tensors on one device. float64 from the host narrows if that device lacks it."""
    device = common_device(tensors.values())
    widest = state_dtype(device) if device else torch.float64
    return same_device(
        op, **{arg: cast(x, widest) if x.dtype == torch.float64 else x for arg, x in tensors.items()}
    )


def to_pair(op: str, y_true: TensorLike, y_pred: TensorLike) -> tuple[Tensor, Tensor]:
    """Both as real tensors on one device, each with its own dtype and its graph."""
    if not isinstance(y_true, Tensor):
        y_true = to_operand(op, "y_true", y_true)
    if not isinstance(y_pred, Tensor):
        y_pred = to_tensor(op, "y_pred", y_pred)
    _require_real_and_dense(op, "y_true", y_true)
    _require_real_and_dense(op, "y_pred", y_pred)
    if y_true.is_cpu and y_pred.is_cpu:
        return y_true, y_pred
    y_true, y_pred = together(op, y_true=y_true, y_pred=y_pred)
    return y_true, y_pred


def cast(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    """`tensor.to(dtype)`, several times quicker when there is nothing to do."""
    return tensor if tensor.dtype == dtype else tensor.to(dtype=dtype)


def float_dtype(y_pred: Tensor) -> torch.dtype:
    """The dtype of a function's result: that of the predictions, or float32 if they are not floating."""
    return y_pred.dtype if y_pred.dtype.is_floating_point else torch.float32


def exact_dtype(y_true: Tensor, y_pred: Tensor, dtype: torch.dtype) -> torch.dtype:
    """`dtype`, or float64 if an integer of the pair might round in it."""
    if y_true.dtype in WIDE_INTEGERS or y_pred.dtype in WIDE_INTEGERS:
        return state_dtype(y_pred.device)
    return dtype


def cast_exactly(y_true: Tensor, y_pred: Tensor, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    """Both in `exact_dtype`."""
    dtype = exact_dtype(y_true, y_pred, dtype)
    return cast(y_true, dtype), cast(y_pred, dtype)


def to_indices(labels: Tensor) -> Tensor:
    """Class labels as int64. Floats are truncated, and a NaN becomes no class on any processor."""
    if labels.dtype.is_floating_point:
        labels = labels.to(state_dtype(labels.device)).nan_to_num(-math.inf).clamp(-(2.0**62), 2.0**62)
    return cast(labels, torch.int64)


def to_floats(op: str, y_true: TensorLike, y_pred: TensorLike) -> tuple[Tensor, Tensor]:
    """Both in the dtype of the result, with shapes that broadcast and a last axis to reduce."""
    y_true, y_pred = to_pair(op, y_true, y_pred)
    require_rows(op, y_true, y_pred)
    dtype = float_dtype(y_pred)
    return cast(y_true, dtype), cast(y_pred, dtype)


def broadcasts(first: torch.Size, second: torch.Size) -> bool:
    """Whether two shapes broadcast together."""
    return all(a == b or a == 1 or b == 1 for a, b in zip(first[::-1], second[::-1], strict=False))


def pair_error(op: str, expected: str, y_true: Tensor, y_pred: Tensor) -> InvalidArgumentError:
    """The error for labels and predictions whose shapes do not go together."""
    return InvalidArgumentError(
        f"{op}: {expected}, but y_true has shape {tuple(y_true.shape)} and y_pred {tuple(y_pred.shape)}"
    )


def require_broadcast(op: str, y_true: Tensor, y_pred: Tensor) -> None:
    """Raise unless the two broadcast together."""
    if y_true.shape != y_pred.shape and not broadcasts(y_true.shape, y_pred.shape):
        raise pair_error(op, "the shapes must broadcast together", y_true, y_pred)


def require_rows(op: str, y_true: Tensor, y_pred: Tensor) -> None:
    """Raise unless the two broadcast together, to a shape that has a last axis."""
    require_broadcast(op, y_true, y_pred)
    if y_true.ndim == 0 and y_pred.ndim == 0:
        raise pair_error(op, "there must be an axis to reduce", y_true, y_pred)


def require_same_shape(op: str, y_true: Tensor, y_pred: Tensor) -> None:
    """Raise unless the two have one shape."""
    if y_true.shape != y_pred.shape:
        raise pair_error(op, "the shapes must be equal", y_true, y_pred)
