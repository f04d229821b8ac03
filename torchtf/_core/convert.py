"""The one converter: whatever TensorFlow takes for a tensor, as a `torch.Tensor`.

Each function takes the names of the op and the argument, for its error messages.
"""

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from torchtf._core import literals
from torchtf._core.devices import DeviceLike, common_device, from_host, move
from torchtf._core.dtypes import INTEGER, dtype_name
from torchtf._core.errors import InvalidArgumentError
from torchtf._core.nesting import NUMBERS, NUMPY, SEQUENCES, flatten, is_sequence, unwrap
from torchtf._core.reading import read
from torchtf._core.tracing import same_shape

TensorLike: TypeAlias = Tensor | np.ndarray | np.generic | Sequence[Any] | complex


class VariableBase(torch.nn.Parameter):
    """The base of `tf.Variable`: a tensor that is written in place, so no result may share its memory."""


def snapshot(source: object, view: Tensor) -> Tensor:
    """Return `view`, or a copy if `source`, whose memory it may share, is a `tf.Variable`."""
    # `isinstance` would run Parameter's own check in Python, which costs a fifth of a view op.
    return view.clone() if type(source) is not Tensor and issubclass(type(source), VariableBase) else view


def to_tensor(
    op: str, arg: str, value: Any, dtype: torch.dtype | None = None, device: DeviceLike = None
) -> Tensor:
    """Convert one value. A tensor comes back as it is, and must have `dtype` if that is given.

    Anything else is made on `device`, or on torch's default device.
    """
    if isinstance(value, Tensor):
        if dtype is not None and value.dtype is not dtype:
            raise InvalidArgumentError(
                f"{op}: {arg} must have dtype {dtype_name(dtype)}, not {dtype_name(value.dtype)}; use tf.cast"
            )
        return value
    if type(value) in NUMBERS:
        return literals.from_number(op, arg, value, dtype, device)
    if isinstance(value, SEQUENCES):
        return _from_list(op, arg, value, dtype, device)
    if isinstance(value, NUMPY):
        return literals.from_numpy(op, arg, value, dtype, device)
    if isinstance(held := unwrap(value), Tensor):
        return to_tensor(op, arg, held, dtype)
    if isinstance(value, (int, float)):  # An enum, on which torch 2.10 cannot trace `hasattr`.
        return literals.from_number(op, arg, literals.as_number(op, arg, value), dtype, device)
    # In this order, since TensorFlow's own tensors have both, and `__tf_tensor__` returns them unchanged.
    if hasattr(value, "__array__"):
        return literals.from_numpy(op, arg, value, dtype, device)
    if hasattr(value, "__tf_tensor__"):
        return to_tensor(op, arg, value.__tf_tensor__(dtype), dtype, device)
    if is_sequence(value):
        return _from_list(op, arg, value, dtype, device)
    return literals.from_number(op, arg, literals.as_number(op, arg, value), dtype, device)


def _from_list(op: str, arg: str, value: Any, dtype: torch.dtype | None, device: DeviceLike) -> Tensor:
    if dtype is None and type(value) is list and value and issubclass(type(value[0]), Tensor):
        if _agree(value) and _share_shape(value):
            return torch.stack(value)
    elif (x := read(value, dtype)) is not None:
        return from_host(x, device)
    leaves, shape, types = flatten(op, arg, value)
    if types <= NUMBERS or not _holds_tensors(leaves, types):
        flat = literals.from_leaves(op, arg, leaves, types, dtype, device)
        return flat if len(shape) == 1 else flat.view(shape)
    if dtype is not None:
        leaves = [leaf.to(dtype) if isinstance(leaf, Tensor) else leaf for leaf in leaves]
    parts = to_tensor_list(op, arg, leaves)
    if all(part.dim() == parts[0].dim() for part in parts):
        return torch.stack(parts).reshape(shape)
    return torch.cat([part.reshape(-1) for part in parts]).view(shape)


def _share_shape(tensors: list[Tensor]) -> bool:
    shape = tensors[0].shape
    for tensor in tensors[1:]:  # noqa: SIM110
        if not same_shape(tensor.shape, shape):
            return False
    return True


def _holds_tensors(leaves: list[Any], types: set[type]) -> bool:
    if is_dynamo_compiling():
        return any(isinstance(leaf, Tensor) for leaf in leaves)
    return any(issubclass(each, Tensor) for each in types)


def to_tensors(op: str, /, **values: Any) -> list[Tensor]:
    """Convert operands to one dtype and device: the tensors' if there are any, else the first's."""
    operands = [*values.values()]
    if len(operands) == 2 and isinstance(x := operands[0], Tensor):
        y = operands[1]
        if type(y) is Tensor and x.dtype is y.dtype and x.is_cpu and y.is_cpu:
            return operands
        if type(y) in NUMBERS:
            return [x, literals.from_number(op, [*values][1], y, x.dtype, x.device)]
    return operands if _agree(operands) else _beside_host(operands) or _unify(op, [*values], operands)


def to_tensor_list(op: str, arg: str, values: Iterable[Any]) -> list[Tensor]:
    """Convert the items of a list argument, by the rules of `to_tensors`."""
    operands = [*values]
    if not operands or _agree(operands):
        return operands
    return _beside_host(operands) or _unify(op, [f"{arg}[{i}]" for i in range(len(operands))], operands)


def _agree(values: list[Any]) -> bool:
    first = values[0]
    if not isinstance(first, Tensor):
        return False
    dtype, on_cpu = first.dtype, first.is_cpu
    for value in values[1:]:
        if not isinstance(value, Tensor) or value.dtype is not dtype:
            return False
        if not (value.is_cpu if on_cpu else value.device == first.device):
            return False
    return True


def _beside_host(values: list[Any]) -> list[Tensor] | None:
    """`_unify` for CPU tensors of one dtype and literals that need only be read. Else None."""
    for anchor in values:
        if type(anchor) is Tensor:
            break
    else:
        return None
    dtype, tensors = anchor.dtype, []
    for value in values if anchor.is_cpu else ():
        x = value if type(value) is Tensor else read(value, dtype)
        if x is None or x.dtype is not dtype or not x.is_cpu:
            return None
        tensors.append(x)
    return tensors or None


def _unify(op: str, args: list[str], values: list[Any]) -> list[Tensor]:
    values = [value if type(value) is Tensor else unwrap(value) for value in values]
    device = common_device(values)
    dtype = _common_dtype(op, args, values, device)
    tensors = []
    for arg, value in zip(args, values, strict=True):
        if isinstance(value, Tensor):
            x = value if dtype is None or value.dtype is dtype else value.to(dtype)
        elif dtype in INTEGER and _is_array(value):
            x = to_tensor(op, arg, _untruncated(op, arg, value, dtype), dtype, device)
        else:
            x = to_tensor(op, arg, value, dtype, device)
        dtype = x.dtype
        tensors.append(x)
    # A list may have held tensors from yet another device.
    if not all([x.is_cpu for x in tensors]) and (device := common_device(tensors)):  # noqa: C419
        return [move(op, arg, x, device) for arg, x in zip(args, tensors, strict=True)]
    return tensors


def _common_dtype(
    op: str, args: list[str], values: list[Any], device: torch.device | None
) -> torch.dtype | None:
    dtype, first = None, ""
    for arg, value in zip(args, values, strict=True):
        if not isinstance(value, Tensor) or value.dtype is dtype:
            continue
        if dtype is None:
            dtype, first = value.dtype, arg
        elif dtype.is_floating_point and value.is_floating_point() and _autocasting(device):
            dtype = torch.promote_types(dtype, value.dtype)
        else:
            raise InvalidArgumentError(
                f"{op}: {arg} must have the dtype of {first}, {dtype_name(dtype)}, "
                f"not {dtype_name(value.dtype)}; use tf.cast"
            )
    return dtype


def _autocasting(device: torch.device | None) -> bool:
    return device is not None and device.type != "meta" and torch.is_autocast_enabled(device.type)


def _is_array(value: Any) -> bool:
    if isinstance(value, NUMPY):
        return True
    return type(value) not in NUMBERS and not isinstance(value, SEQUENCES) and hasattr(value, "__array__")


def _untruncated(op: str, arg: str, value: Any, dtype: torch.dtype) -> Any:
    if is_dynamo_compiling():
        lossy = torch.as_tensor(value).dtype not in INTEGER | {torch.bool}
    else:
        value, name = np.asarray(value), dtype_name(dtype)
        if value.dtype.kind == "O":
            value = np.array(value.tolist())
        if value.dtype.kind not in "iufcV" or np.can_cast(value.dtype, name):
            return value
        with np.errstate(invalid="ignore"):
            lossy = bool((value.real.astype(name) != value).any())
    if lossy:
        raise TypeError(f"{op}: {arg} is a numpy array with values that {dtype_name(dtype)} cannot hold")
    return value
