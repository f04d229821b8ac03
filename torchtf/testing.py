"""Proving that a ported function computes what the original does. It needs TensorFlow installed."""

import copy
import dataclasses
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils._pytree import keystr, tree_flatten_with_path, tree_unflatten

import torchtf
from torchtf import bridge
from torchtf._core.convert import VariableBase
from torchtf._core.dtypes import dtype_name

__all__ = ["compare"]

_RTOL = {"bfloat16": 3e-2, "float16": 4e-3, "float32": 1e-5, "float64": 1e-10}
_RTOL |= {"complex64": _RTOL["float32"], "complex128": _RTOL["float64"]}
_MOST_LINES = 10


class _Array(NamedTuple):
    """A tensor of either library, or a numpy array. bfloat16 is held as float32."""

    kind: str
    dtype: str
    values: np.ndarray


class _Tolerance(NamedTuple):
    rtol: float | None
    atol: float | None


def compare(
    tf_function: Callable[..., Any],
    ported_function: Callable[..., Any],
    *inputs: Any,
    kwargs: Mapping[str, Any] | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    gradients: bool = True,
) -> None:
    """Run both functions on the same inputs, and raise `AssertionError` unless they agree.

    Numpy arrays and tensors of either library, also within lists, tuples and dicts, reach each function
    as its own tensors, and Variables as its own Variables. Other inputs are copied. The outputs must agree
    in structure, dtype, shape and value, as must each float output's gradient for each float input. No
    input tensor may change, and Variables must end up equal. An error of the original is not caught.

    `rtol` defaults by dtype, to 1e-5 for float32. `atol` defaults to `rtol` times the size of the values,
    so that small values get no free pass.

    >>> import tensorflow
    >>> tf.testing.compare(tensorflow.tanh, tf.tanh, np.float32([1, 2]))
    >>> tf.testing.compare(tensorflow.floor, torch.trunc, np.float32([1.5, -1.5]))
    Traceback (most recent call last):
    AssertionError: output: 1 of 2 elements differ, the worst at [1]: ported -1.0, TensorFlow -2.0, ...
    """
    import tensorflow

    paths, structure = tree_flatten_with_path((inputs, dict(kwargs or {})))
    labels = [f"input{keystr(path[1:])}" for path, _ in paths]
    arrays = {i: array for i, (_, leaf) in enumerate(paths) if (array := _as_array(leaf))}
    theirs: list[Any] = [None if i in arrays else copy.deepcopy(leaf) for i, (_, leaf) in enumerate(paths)]
    ours = copy.deepcopy(theirs)
    sources: dict[int, torch.Tensor] = {}
    for i, array in arrays.items():
        theirs[i], ours[i] = _tensors(array)
        is_variable = isinstance(paths[i][1], (tensorflow.Variable, VariableBase))
        if is_variable:
            theirs[i], ours[i] = tensorflow.Variable(theirs[i]), torchtf.Variable(ours[i])
        if gradients and array.dtype in _RTOL:
            sources[i] = ours[i].requires_grad_()
            # torch refuses a write to a leaf. A write to this copy goes through, and is reported below.
            ours[i] = ours[i] if is_variable else ours[i].clone()

    their_call, our_call = (tree_unflatten(leaves, structure) for leaves in (theirs, ours))
    with tensorflow.GradientTape(persistent=True) as tape:
        tape.watch([theirs[i] for i in sources])
        expected = tf_function(*their_call[0], **their_call[1])
    try:
        with torch.enable_grad():
            got = ported_function(*our_call[0], **our_call[1])
    except Exception as error:
        raise AssertionError(f"the ported function raised {type(error).__name__}: {error}") from error

    tolerance = _Tolerance(rtol, atol)
    outputs = list(_pairs("output", got, expected))
    faults = [fault for pair in outputs for fault in _differences(*pair, tolerance)]
    for i in arrays:
        limit = tolerance if isinstance(ours[i], VariableBase) else _Tolerance(0, 0)
        faults += _differences(f"{labels[i]} was changed", ours[i], theirs[i], limit)
    if not faults:
        for pair in _pairs("after the call, input", our_call[0], their_call[0]):
            faults += _differences(*pair, tolerance)
    if sources and not faults:
        watched = [(labels[i], sources[i], theirs[i]) for i in sources]
        faults = [
            fault for pair in outputs for fault in _gradient_differences(*pair, watched, tape, tolerance)
        ]
    if faults:
        more = [f"and {len(faults) - _MOST_LINES} more"] * (len(faults) > _MOST_LINES)
        raise AssertionError("\n".join(faults[:_MOST_LINES] + more))


def _as_array(value: Any) -> _Array | None:
    import tensorflow

    if isinstance(value, torch.Tensor):
        return _Array("a tensor", dtype_name(value.dtype), np.asarray(bridge.numpy(value)))
    if isinstance(value, (tensorflow.Tensor, tensorflow.Variable, tensorflow.IndexedSlices)):
        kind, values = "a tensor", np.asarray(tensorflow.convert_to_tensor(value))
    elif isinstance(value, (np.ndarray, np.generic)):
        kind, values = "a numpy array", np.asarray(value)
    else:
        return None
    name = values.dtype.name
    return _Array(kind, name, values.astype(np.float32) if name == "bfloat16" else values)


def _tensors(array: _Array) -> tuple[Any, torch.Tensor]:
    """An array as a tensor of TensorFlow and one of torch."""
    import tensorflow

    ours = torchtf.constant(array.values).to(torchtf.as_dtype(array.dtype))
    return tensorflow.cast(tensorflow.constant(array.values.copy()), array.dtype), ours


def _plain(value: Any) -> Any:
    """A value in a form that both libraries share."""
    import tensorflow

    if isinstance(value, (tensorflow.TensorShape, torchtf.TensorShape)):
        return None if value.rank is None else value.as_list()
    if isinstance(value, (torch.dtype, tensorflow.DType)):
        return f"dtype {bridge.dtype(value).name}"
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return value


def _pairs(label: str, got: Any, expected: Any) -> Iterator[tuple[str, Any, Any]]:
    """The matching parts of two nested values, as deep as their structures agree."""
    got, expected = _plain(got), _plain(expected)
    if isinstance(got, Mapping) and isinstance(expected, Mapping) and got.keys() == expected.keys():
        for key in expected:
            yield from _pairs(f"{label}[{key!r}]", got[key], expected[key])
    elif isinstance(got, (list, tuple)) and isinstance(expected, (list, tuple)) and len(got) == len(expected):
        for index, pair in enumerate(zip(got, expected, strict=True)):
            yield from _pairs(f"{label}[{index}]", *pair)
    else:
        yield label, got, expected


def _described(value: Any) -> str:
    if isinstance(value, Mapping):
        return f"a dict with keys {list(value)}"
    if isinstance(value, (list, tuple)):
        return f"a sequence of length {len(value)}"
    return array.kind if (array := _as_array(value)) else repr(value)


def _differences(label: str, got: Any, expected: Any, tolerance: _Tolerance) -> Iterator[str]:
    if type(got) is type(expected) is float:
        got, expected = np.float64(got), np.float64(expected)
        # A Python float often comes from a float32 tensor.
        tolerance = tolerance._replace(rtol=_RTOL["float32"] if tolerance.rtol is None else tolerance.rtol)
    ours, theirs = _as_array(got), _as_array(expected)
    if not ours or not theirs or ours.kind != theirs.kind:
        nested = any(isinstance(value, (Mapping, list, tuple)) for value in (got, expected))
        if ours or theirs or nested or type(got) is not type(expected) or got != expected:
            yield f"{label}: ported {_described(got)}, TensorFlow {_described(expected)}"
    elif ours.dtype != theirs.dtype:
        yield f"{label}: ported dtype {ours.dtype}, TensorFlow {theirs.dtype}"
    elif ours.values.shape != theirs.values.shape:
        yield f"{label}: ported shape {ours.values.shape}, TensorFlow {theirs.values.shape}"
    elif fault := _value_difference(ours.values, theirs.values, theirs.dtype, tolerance):
        yield f"{label}: {fault}"


def _value_difference(ours: np.ndarray, theirs: np.ndarray, dtype: str, tolerance: _Tolerance) -> str | None:
    allowed = ""
    if dtype in _RTOL:
        wide = np.result_type(theirs, np.float64)
        sizes = np.abs(theirs[np.isfinite(theirs)].astype(wide))
        # A low quantile, since huge values, such as a mask's -1e9, must not excuse the rest.
        scale = min(sizes.max(), max(1.0, np.quantile(sizes, 0.1, method="lower"))) if sizes.any() else 1.0
        rtol = _RTOL[dtype] if tolerance.rtol is None else tolerance.rtol
        atol = rtol * scale if tolerance.atol is None else tolerance.atol
        wrong = ~np.isclose(ours.astype(wide), theirs.astype(wide), rtol, atol, equal_nan=True)
        allowed = f" (rtol {rtol:g}, atol {atol:.3g})"
    else:
        wrong, wide = ours != theirs, np.dtype(object)
    if not wrong.any():
        return None
    with np.errstate(invalid="ignore"):
        errors = np.abs(ours[wrong].astype(wide) - theirs[wrong].astype(wide)).astype(np.float64)
    worst = errors.argmax()
    at = np.argwhere(wrong)[worst].tolist()
    return (
        f"{wrong.sum()} of {wrong.size} elements differ, the worst at {at}: ported {ours[tuple(at)]!s}, "
        f"TensorFlow {theirs[tuple(at)]!s}, off by {errors[worst]:.3g}{allowed}"
    )


def _gradient_differences(
    label: str, got: Any, expected: Any, watched: list[tuple[str, Any, Any]], tape: Any, tolerance: _Tolerance
) -> Iterator[str]:
    """Compare one output's gradients, with uneven weights, so that errors cannot cancel."""
    array = _as_array(expected)
    if not array or array.dtype not in _RTOL or not isinstance(got, torch.Tensor):
        return
    weights = np.random.default_rng(0).uniform(0.5, 1.5, array.values.shape).astype(array.values.dtype)
    their_weights, our_weights = _tensors(array._replace(values=weights))
    names, our_sources, their_sources = zip(*watched, strict=True)
    try:
        theirs = tape.gradient(expected, their_sources, their_weights, unconnected_gradients="zero")
    except LookupError:
        # TensorFlow defines no gradient here, so there is nothing to agree with.
        return
    ours: Any = [torch.zeros_like(source) for source in our_sources]
    if got.requires_grad:
        try:
            ours = torch.autograd.grad(
                got, our_sources, our_weights, retain_graph=True, materialize_grads=True
            )
        except Exception as error:
            yield f"gradient of {label}: the ported function raised {type(error).__name__}: {error}"
            return
    for name, mine, reference in zip(names, ours, theirs, strict=True):
        # A gradient has passed through the output's dtype as well as the input's.
        rtol = max(_RTOL[array.dtype], _RTOL[dtype_name(mine.dtype)])
        limit = tolerance._replace(rtol=rtol) if tolerance.rtol is None else tolerance
        yield from _differences(f"gradient of {label} for {name}", mine, reference, limit)
