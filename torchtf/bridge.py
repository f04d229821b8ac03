"""The few helpers that ported code calls where TensorFlow has no name for what it does.

`torchtf port` writes them where the source does not show what a value is. Each gives a tensor, shape,
dtype or metric TensorFlow's meaning, and leaves any other value to Python.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

import torchtf as tf
from torchtf._core.convert import to_tensors
from torchtf._dtype_view import DTypeView
from torchtf.ops.runtime.eager import to_numpy

__all__ = ["dtype", "numpy", "op", "running", "shape", "sliced"]

_ARITHMETIC = {
    **{"+": "add", "-": "sub", "*": "mul", "/": "truediv", "//": "floordiv", "%": "mod", "**": "pow"},
    **{"@": "matmul", "&": "and", "|": "or", "^": "xor"},
}
_COMPARISONS = {"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}
_PLAIN = {symbol: getattr(operator, f"__{name}__") for symbol, name in (_ARITHMETIC | _COMPARISONS).items()}
_IN_PLACE = {f"{symbol}=": getattr(operator, f"__i{name}__") for symbol, name in _ARITHMETIC.items()}


def op(x: Any, symbol: str, y: Any) -> Any:
    """Apply a binary operator, an augmented one such as `"+="`, or `"in"`, as TensorFlow would.

    A tensor is never written to, takes a list or numpy array as its partner, and divides integers in
    float64. A shape or dtype compares as TensorFlow's does. Lists and arrays still change in place.

    >>> x = torch.tensor([1.0, 2.0])
    >>> tf.bridge.op(x, "+=", [10, 20]), x
    (tensor([11., 22.]), tensor([1., 2.]))
    >>> tf.bridge.op([1], "+=", [2])
    [1, 2]
    """
    if symbol in ("in", "not in"):
        found = any(op(x, "==", member) for member in y) if isinstance(y, (list, tuple)) else x in y
        return found == (symbol == "in")
    plain = symbol[:-1] if symbol in _IN_PLACE else symbol
    if plain not in _PLAIN:
        raise ValueError(f"bridge.op: symbol must be a binary operator such as '+' or '+=', not {symbol!r}")
    if plain in ("==", "!=") and type(x) is type(y) and type(x) in (list, tuple):
        equal = len(x) == len(y) and all(a is b or op(a, "==", b) for a, b in zip(x, y, strict=True))
        return equal == (plain == "==")
    if plain in ("+", "==", "!=") and (isinstance(x, torch.Size) or not isinstance(x, Tensor)):
        x, y = (value if isinstance(value, Tensor) else dtype(shape(value)) for value in (x, y))
        if isinstance(x, tf.TensorShape):
            return _PLAIN[plain](x, y)
    if not (isinstance(x, Tensor) or isinstance(y, Tensor)) or isinstance(x, (str, bytes)):
        return _IN_PLACE.get(symbol, _PLAIN[plain])(x, y)
    if plain in ("/", "//"):
        return tf.truediv(x, y) if plain == "/" else tf.math.floordiv(x, y)
    converted = (list, tuple, np.ndarray, np.generic, tf.TensorShape)
    if isinstance(x, converted) or isinstance(y, converted):
        x, y = to_tensors(f"operator {symbol}", x=x, y=y)
    return _PLAIN[plain](x, y)


def shape(value: Any) -> Any:
    """Return a `torch.Size` as a `tf.TensorShape`, and anything else as it is.

    >>> tf.bridge.shape(torch.ones(2, 3).shape) == [2, 3]
    True
    """
    return tf.TensorShape(value) if isinstance(value, torch.Size) else value


def dtype(value: Any) -> Any:
    """Give a `torch.dtype` the attributes and equality of a `tf.DType`. Return anything else as it is.

    >>> tf.bridge.dtype(torch.uint8).max, tf.bridge.dtype(torch.float32) == np.float32
    (255, True)
    """
    return DTypeView(value) if isinstance(value, torch.dtype) else value


def numpy(value: Any) -> Any:
    """Do what `value.numpy()` does in TensorFlow: return a copy, or a numpy scalar for rank 0.

    Unlike torch's method, it takes a tensor that needs a gradient or is on a GPU. bfloat16, which numpy
    lacks, comes back as float32. A list or tuple is converted item by item.

    >>> tf.bridge.numpy(torch.ones(2, requires_grad=True))
    array([1., 1.], dtype=float32)
    """
    if isinstance(value, Tensor):
        return to_numpy(value)
    if type(value) in (list, tuple):
        return type(value)(map(numpy, value))
    return value.numpy() if hasattr(value, "numpy") else value


def running(metric: Any) -> Callable[..., Any]:
    """Return a metric as Keras calls it: update, then give the value over all batches so far.

    Calling the metric itself gives the batch's value, as in torchmetrics.

    >>> mean = tf.metrics.Mean()
    >>> [float(tf.bridge.running(mean)(x)) for x in (1.0, 3.0)]
    [1.0, 2.0]
    """
    if not (hasattr(metric, "update_state") and hasattr(metric, "compute")):
        return metric

    def call(*args: Any, **kwargs: Any) -> Any:
        metric.update_state(*args, **kwargs)
        return metric.result()

    return call


def sliced(value: Any) -> Any:
    """Let a tensor be subscripted as in TensorFlow. Return anything else as it is.

    Steps may be negative, and a list is read as a tuple.

    >>> tf.bridge.sliced(torch.arange(5))[3:0:-1]
    tensor([3, 2, 1])
    """
    return _Sliced(value) if isinstance(value, Tensor) else value


class _Sliced:
    def __init__(self, tensor: Tensor) -> None:
        self._tensor = tensor

    def __getitem__(self, index: Any) -> Tensor:
        ascending, flipped = _ascending(self._tensor, index)
        part = self._tensor[ascending]
        return tf.reverse(part, flipped) if flipped else part


def _ascending(x: Tensor, index: Any) -> tuple[tuple[Any, ...], list[int]]:
    """Split an index into one with positive steps, and the axes of its result to reverse."""
    parts = list(index) if isinstance(index, (list, tuple)) else [index]
    skipped = x.dim() - sum([part is not None and part is not ... for part in parts])
    axis, result_axis, flipped = 0, 0, []
    for position, part in enumerate(parts):
        if isinstance(part, slice) and part.step is not None and part.step < 0 and axis < x.dim():
            taken = range(x.shape[axis])[part]
            parts[position] = slice(taken[-1], taken[0] + 1, -taken.step) if taken else slice(0, 0)
            flipped.append(result_axis)
        axis += skipped if part is ... else part is not None
        result_axis += skipped if part is ... else part is None or isinstance(part, slice)
    return tuple(parts), flipped
