"""Which TensorFlow names torchtf has, asked of the package itself."""

import inspect
from collections.abc import Mapping
from functools import cache, reduce
from types import ModuleType
from typing import NamedTuple

import torch

import torchtf

ROOTS = ("tensorflow", "tensorflow.compat.v1", "tensorflow.compat.v2")

# The private modules of TensorFlow that have a public twin.
MOVED = {
    "tensorflow.python.ops.array_ops": "torchtf.array_ops",
    "tensorflow.python.framework.constant_op.constant": "torchtf.constant",
    "tensorflow.python.framework.dtypes": "torchtf.dtypes",
    "tensorflow.python.framework.errors": "torchtf.errors",
    "tensorflow.python.framework.tensor_shape.TensorShape": "torchtf.TensorShape",
    "tensorflow.python.util.nest": "torchtf.nest",
}
# The first prefix that matches counts.
_HOMES = {**MOVED, "tensorflow": "torchtf", "tf_keras": "torchtf.keras", "torchtf": "torchtf"}
KERAS_ADVICE = (
    "Keras is not part of torchtf, its metrics aside. Use Keras 3 on its torch back end (`import keras` "
    "with KERAS_BACKEND=torch), whose layers can call torchtf, or write a torch.nn.Module."
)


class Entry(NamedTuple):
    """What a dotted name means in torchtf: the object, or advice if there is none."""

    covered: bool
    target: object = None
    advice: str = ""


def within(path: str, prefix: str) -> bool:
    """Whether a dotted name is `prefix` or lies under it."""
    return path == prefix or path.startswith(prefix + ".")


@cache
def home(path: str) -> str | None:
    """The dotted name in torchtf that stands for `path`, or None if `path` is not TensorFlow's."""
    return next((new + path[len(old) :] for old, new in _HOMES.items() if within(path, old)), None)


def is_keras(path: str) -> bool:
    """Whether a name belongs to Keras, under any of its spellings."""
    return "keras" in (home(path) or "").split(".")


def spelled(path: str) -> str:
    """A dotted name as people write it."""
    package, dot, rest = path.partition(".")
    return f"tf.{rest}" if dot and package in ("tensorflow", "torchtf") else path


@cache
def lookup(path: str) -> Entry:
    """Find a TensorFlow name in torchtf."""
    parts = (home(path) or "").split(".")[1:]
    try:
        return Entry(True, reduce(getattr, parts, torchtf))
    except AttributeError as error:
        if is_keras(path):
            advice = KERAS_ADVICE
        elif parts[0] in ("python", "core", "compiler", "tools"):
            advice = "This is private to TensorFlow. Use the public tf name that does the same."
        elif parts[0] != "compat" and lookup(".".join(["tensorflow.compat.v1", *parts])).covered:
            advice = "This is a TensorFlow 1 name. Use it from tf.compat.v1."
        else:
            advice = str(error)
        return Entry(False, advice=advice)


def is_module(path: str) -> bool:
    """Whether torchtf has this name, as a namespace."""
    return isinstance(lookup(path).target, ModuleType)


@cache
def is_metric(path: str) -> bool:
    """Whether the name is a metric class."""
    target = lookup(path).target
    return isinstance(target, type) and hasattr(target, "update_state")


@cache
def signature(path: str) -> inspect.Signature | None:
    """The signature of torchtf's function or class of this name, if it is one."""
    target = lookup(path).target
    if not getattr(target, "__module__", "").startswith("torchtf") or not callable(target):
        return None
    if isinstance(target, type) and issubclass(target, BaseException | torch.Tensor):
        return None
    return inspect.signature(target)


def parameters(path: str) -> Mapping[str, inspect.Parameter]:
    """The parameters of torchtf's function of this name, in order."""
    found = signature(path)
    return found.parameters if found else {}
