"""Names that build or inspect a graph in TensorFlow, and have little to do when code runs eagerly."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch._C import _are_functorch_transforms_active
from torch._subclasses import FakeTensor
from torch.compiler import is_compiling

from torchtf._core.convert import VariableBase
from torchtf._core.export import export
from torchtf.ops.runtime.nest import is_nested

_Items = TypeVar("_Items", bound=Sequence[Any])


@export("executing_eagerly", "compat.v1.executing_eagerly")
def executing_eagerly() -> bool:
    """Return True, also inside `tf.function`.

    >>> tf.executing_eagerly()
    True
    """
    return True


@export("is_tensor")
def is_tensor(x: Any) -> bool:
    """Whether `x` is a tensor or a Variable.

    >>> tf.is_tensor(tf.Variable(1.0)), tf.is_tensor(np.ones(1))
    (True, False)
    """
    return isinstance(x, Tensor)


@export("get_static_value")
def get_static_value(tensor: Any, partial: bool = False) -> Any:
    """Return a tensor's value as a numpy copy, and anything but a tensor as it is.

    It gives None for a Variable, and for a tensor whose values tracing cannot see. bfloat16, which numpy
    lacks, comes as float32.

    >>> tf.get_static_value(tf.constant([1, 2]))
    array([1, 2], dtype=int32)
    """
    if not isinstance(tensor, Tensor):
        return tensor
    if is_compiling() or _are_functorch_transforms_active():
        return None
    return None if isinstance(tensor, (VariableBase, FakeTensor)) or tensor.is_meta else to_numpy(tensor)


def to_numpy(x: Tensor) -> Any:
    """Return a numpy copy of `x`, and for rank 0 a numpy scalar."""
    return (x.float() if x.dtype is torch.bfloat16 else x).numpy(force=True).copy()[()]


@export("no_op")
def no_op(name: str | None = None) -> None:
    """Do nothing.

    >>> tf.no_op()
    """


@export("group")
def group(*inputs: Any, **kwargs: Any) -> None:
    """Do nothing: the ops behind `inputs` have run already.

    >>> tf.group(tf.Variable(1).assign_add(1))
    """


@export("tuple")
def tuple_(tensors: _Items, control_inputs: Any = None, name: str | None = None) -> _Items:
    """Return `tensors`, a flat sequence, as it is: each has been computed already.

    >>> tf.tuple([tf.constant(1.0)])
    [tensor(1.)]
    """
    if any(is_nested(item) for item in tensors):
        raise TypeError("tuple: tensors must be a flat sequence, but is nested")
    return tensors


@export("compat.v1.tuple")
def tuple_v1(tensors: _Items, name: str | None = None, control_inputs: Any = None) -> _Items:
    """`tf.tuple` with TensorFlow 1's parameters.

    >>> tf.compat.v1.tuple([tf.constant(1.0)])
    [tensor(1.)]
    """
    return tuple_(tensors)


@export("autograph.experimental.do_not_convert")
def do_not_convert(func: Callable[..., Any] | None = None) -> Callable[..., Any]:
    """Return `func` as it is, since nothing is converted. It decorates with or without parentheses.

    >>> tf.autograph.experimental.do_not_convert(abs)(-1)
    1
    """
    return do_not_convert if func is None else func


@export("autograph.experimental.set_loop_options")
def set_loop_options(
    parallel_iterations: int | None = None,
    swap_memory: bool | None = None,
    maximum_iterations: int | None = None,
    shape_invariants: Any = None,
) -> None:
    """Do nothing, as in eager TensorFlow: the loop around it stays a Python loop, with no limit.

    >>> tf.autograph.experimental.set_loop_options(parallel_iterations=4)
    """
