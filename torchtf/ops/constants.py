"""Making a tensor from a value."""

import math

from torch import Tensor

from torchtf._core.arguments import either
from torchtf._core.convert import TensorLike, snapshot, to_tensor
from torchtf._core.devices import DeviceLike
from torchtf._core.dtypes import DTypeLike, dtype_name, to_dtype
from torchtf._core.errors import InvalidArgumentError
from torchtf._core.export import export
from torchtf._core.nesting import unwrap
from torchtf._core.shapes import IntsLike, to_shape
from torchtf._core.tracing import known, same_shape

newaxis = None


def _constant(
    value: TensorLike, dtype: DTypeLike | None, shape: IntsLike | None, device: DeviceLike, exact: bool
) -> Tensor:
    dtype = None if dtype is None else to_dtype("constant", "dtype", dtype)
    if type(value) is not Tensor and (type(value) is list or not isinstance(value := unwrap(value), Tensor)):
        x = to_tensor("constant", "value", value, dtype, device)
    elif dtype is None or dtype is value.dtype:
        x = value.clone() if device is None else value.to(device, copy=True)
    else:
        raise TypeError(f"constant: value has dtype {dtype_name(value.dtype)}, not {dtype}; use tf.cast")
    if shape is None:
        return x
    sizes = to_shape("constant", "shape", shape)
    if not exact and known(x.numel() == 1):
        if x.dim() > 1 and known(math.prod(sizes) != 1):
            raise InvalidArgumentError(f"constant: a value to repeat must be a scalar, not {tuple(x.shape)}")
        return x.reshape(()).expand(sizes).clone()
    if same_shape(tuple(x.shape), tuple(sizes)) if exact else not known(x.numel() != math.prod(sizes)):
        return x.reshape(sizes)
    raise TypeError(f"constant: value of shape {tuple(x.shape)} does not fill shape {tuple(sizes)}")


@export("constant", "array_ops.constant")
def constant(
    value: TensorLike,
    dtype: DTypeLike | None = None,
    shape: IntsLike | None = None,
    name: str | None = "Const",
    *,
    device: DeviceLike = None,
) -> Tensor:
    """Return `value` as a tensor with its own memory, reshaped or repeated to `shape`.

    Unlike `torch.tensor`, Python ints become int32, and a float never becomes an int.

    >>> tf.constant(7, shape=[2])
    tensor([7, 7], dtype=torch.int32)
    """
    return _constant(value, dtype, shape, device, False)


@export("compat.v1.constant")
def constant_v1(
    value: TensorLike,
    dtype: DTypeLike | None = None,
    shape: IntsLike | None = None,
    name: str | None = "Const",
    verify_shape: bool = False,
    *,
    device: DeviceLike = None,
) -> Tensor:
    """`tf.constant` with TensorFlow 1's parameters.

    >>> tf.compat.v1.constant([1.0, 2.0], shape=[2], verify_shape=True)
    tensor([1., 2.])
    """
    return _constant(value, dtype, shape, device, verify_shape)


@export("convert_to_tensor")
def convert_to_tensor(
    value: TensorLike,
    dtype: DTypeLike | None = None,
    dtype_hint: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Return `value` as a tensor. A tensor comes back as it is, and a Variable's value is copied.

    `dtype` must hold; `dtype_hint` is used where the value converts to it. Unlike `torch.as_tensor`,
    it never casts a tensor, and a list of tensors is stacked with its gradients.

    >>> tf.convert_to_tensor([torch.tensor(1.5), 2])
    tensor([1.5000, 2.0000])
    """
    op = "convert_to_tensor"
    if dtype is not None:
        return snapshot(value, to_tensor(op, "value", value, to_dtype(op, "dtype", dtype)))
    if dtype_hint is not None and not isinstance(value, Tensor):
        hint = to_dtype(op, "dtype_hint", dtype_hint)
        try:
            return to_tensor(op, "value", value, hint)
        except (TypeError, ValueError):
            pass
    return snapshot(value, to_tensor(op, "value", value))


@export("compat.v1.convert_to_tensor")
def convert_to_tensor_v1(
    value: TensorLike,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    preferred_dtype: DTypeLike | None = None,
    dtype_hint: DTypeLike | None = None,
) -> Tensor:
    """`tf.convert_to_tensor` with TensorFlow 1's parameters.

    >>> tf.compat.v1.convert_to_tensor(1, preferred_dtype=tf.float32)
    tensor(1.)
    """
    return convert_to_tensor(
        value, dtype, either("convert_to_tensor", dtype_hint=dtype_hint, preferred_dtype=preferred_dtype)
    )
