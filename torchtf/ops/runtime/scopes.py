"""Scopes: of names, of the default device, and those that only order a graph."""

import contextlib
import re
import threading
from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import Any

import torch
from torch.compiler import is_compiling
from torch.utils._device import DeviceContext

from torchtf._core.export import export


class _Names(threading.local):
    prefix = ""


_names = _Names()


def scoped_name(name: str) -> str:
    """Return `name` after the names of the scopes that are open."""
    return _names.prefix + name


@export("name_scope")
class name_scope:
    """A context whose name goes before those of the Variables made in it. It changes no result.

    >>> with tf.name_scope("block"), tf.name_scope("layer") as scope:
    ...     scope
    'block/layer/'
    """

    def __init__(self, name: str) -> None:
        if not isinstance(name, str):
            raise ValueError(f"name_scope: name must be a string, not {type(name).__name__}")
        self.name = name
        self._outer: list[str] = []

    def __enter__(self) -> str:
        whole = not self.name or self.name.endswith("/")
        if is_compiling():
            return self.name if whole else self.name + "/"
        self._outer.append(_names.prefix)
        _names.prefix = self.name if whole else scoped_name(self.name + "/")
        return _names.prefix

    def __exit__(self, *exception: object) -> None:
        if self._outer:
            _names.prefix = self._outer.pop()


@export("compat.v1.name_scope")
class name_scope_v1(name_scope):
    """`tf.name_scope` with TensorFlow 1's parameters.

    >>> with tf.compat.v1.name_scope(None, "layer") as scope:
    ...     scope
    'layer/'
    """

    def __init__(self, name: str | None, default_name: str | None = None, values: Any = None) -> None:
        super().__init__((default_name or "") if name is None else name)


@export("init_scope")
def init_scope() -> AbstractContextManager[None]:
    """Return a context in which code runs eagerly, as it always does, and no gradient is recorded.

    >>> with tf.init_scope():
    ...     (tf.Variable(1.0) * 2).requires_grad
    False
    """
    return torch.no_grad()


@export("control_dependencies")
def control_dependencies(control_inputs: Iterable[Any] | None) -> AbstractContextManager[None]:
    """Call those of `control_inputs` that are functions, and return a context that does nothing.

    Ops run in the order in which they are written, so the others have run already.

    >>> with tf.control_dependencies([tf.debugging.assert_positive(1.0)]):
    ...     tf.identity(1.0)
    tensor(1.)
    """
    for item in () if control_inputs is None else control_inputs:
        if not isinstance(item, torch.Tensor) and callable(item):
            item()
    return contextlib.nullcontext()


def _torch_device(name: str) -> str:
    """Return torch's name for the device that a TensorFlow name stands for, or "" if it names none."""
    chosen = ""
    for part in name.split("/"):
        if not part or re.fullmatch(r"(job|replica|task):\w+", part):
            continue
        match = re.fullmatch(r"(?:device:(\w+)|(cpu|gpu|tpu))(?::(\d+|\*))?", part, re.IGNORECASE)
        if match is None:
            raise ValueError(f"device: device_name must look like '/CPU:0' or '/device:GPU:1', not {name!r}")
        count = torch.cuda.device_count() if (match[1] or match[2]).upper() == "GPU" else 0
        index = int(match[3]) if match[3] and match[3] != "*" else 0
        chosen = f"cuda:{index if index < count else 0}" if count else "cpu"
    return chosen


# `assume_constant_result` sets this mark too, but imports the whole compiler to do so.
_torch_device._dynamo_marked_constant = True  # type: ignore[attr-defined]


def _default(name: str | torch.device) -> AbstractContextManager[Any]:
    # torch.compile cannot enter a `torch.device`, but can enter the mode behind it.
    return DeviceContext(name) if is_compiling() else torch.device(name)


@export("device")
def device(device_name: str | torch.device | None) -> AbstractContextManager[Any]:
    """Return a context that sets torch's default device, such as `"/GPU:0"` or a tensor's `.device`.

    Ops with no data operand follow it; other ops run where their data is. With no GPU, a GPU's name gives
    the CPU, as in TensorFlow.

    >>> with tf.device("/CPU:0"):
    ...     tf.zeros([1]).device
    device(type='cpu')
    """
    if isinstance(device_name, torch.device):
        return _default(device_name)
    if callable(device_name):
        raise RuntimeError("device: device_name must be a name; device functions need a graph")
    if device_name is not None and not isinstance(device_name, str):
        raise ValueError(f"device: device_name must be a string, not {type(device_name).__name__}")
    name = _torch_device(device_name or "")
    return _default(name) if name else contextlib.nullcontext()


@export("compat.v1.device")
def device_v1(device_name_or_function: str | torch.device | None) -> AbstractContextManager[Any]:
    """`tf.device` with TensorFlow 1's parameter.

    >>> with tf.compat.v1.device("/cpu:0"):
    ...     tf.zeros([1]).device
    device(type='cpu')
    """
    return device(device_name_or_function)
