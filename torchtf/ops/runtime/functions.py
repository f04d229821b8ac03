"""`tf.function`: the function itself, with TensorFlow's conversions at its edges."""

import functools
import inspect
import logging
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np
import torch
from torch import Tensor
from torch.compiler import is_compiling

from torchtf._core.convert import VariableBase, to_tensor
from torchtf._core.export import export
from torchtf.ops.arrays.tensor_spec import TensorSpec
from torchtf.ops.constants import convert_to_tensor
from torchtf.ops.runtime.callbacks import Function, require_callable
from torchtf.ops.runtime.nest import flatten, is_nested, rebuild
from torchtf.ops.runtime.recording import any_active

_RESULTS = (int, float, complex, np.ndarray, np.generic, VariableBase)


def _converted(structure: Any, kinds: Any) -> Any:
    """Return `structure` with its atoms of those types as tensors. With none, it is the same object."""
    atoms = flatten(structure)
    chosen = [
        isinstance(x, kinds) and not (isinstance(x, (np.ndarray, np.generic)) and x.dtype.kind in "OSU")
        for x in atoms
    ]
    if not any(chosen):
        return structure
    return rebuild(
        structure, iter([convert_to_tensor(x) if pick else x for x, pick in zip(atoms, chosen, strict=True)])
    )


def _fitted(arg: str, spec: Any, value: Any) -> Any:
    if isinstance(spec, TensorSpec):
        x = value if isinstance(value, Tensor) else to_tensor("function", arg, value, spec.dtype)
        if not spec.is_compatible_with(x):
            raise TypeError(f"function: {arg} must fit {spec}, not {TensorSpec.from_tensor(x)}")
        return x
    if (
        not is_nested(value)
        or len(value) != len(spec)
        or (isinstance(spec, dict) and set(spec) != set(value))
    ):
        raise TypeError(f"function: {arg} must have the structure of {spec}")
    if isinstance(spec, dict):
        return {key: _fitted(arg, spec[key], item) for key, item in value.items()}
    items = [_fitted(arg, each, item) for each, item in zip(spec, value, strict=True)]
    return rebuild(spec, iter(flatten(items)))


def _with_signature(run: Function, func: Function, specs: Sequence[Any]) -> Function:
    signature = inspect.signature(func)
    skip = int(list(signature.parameters)[:1] in (["self"], ["cls"]))

    def checked(*args: Any, **kwargs: Any) -> Any:
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        values = list(bound.args)
        if len(values) - skip < len(specs):
            raise TypeError(
                f"function: input_signature needs {len(specs)} arguments, not {len(values) - skip}"
            )
        for index, spec in enumerate(specs):
            values[skip + index] = _fitted(f"argument {index}", spec, values[skip + index])
        return run(*values, **bound.kwargs)

    return checked


def _compiled(func: Function) -> Function:
    """Return `func`, compiled whole or not at all: pieces around a tape would lack second derivatives."""
    from torch._dynamo import exc, is_dynamo_supported

    if not is_dynamo_supported():
        return func
    fast, failed = torch.compile(func, fullgraph=True), False

    def run(*args: Any, **kwargs: Any) -> Any:
        nonlocal failed
        if is_compiling() or failed or any_active():
            return func(*args, **kwargs)
        try:
            return fast(*args, **kwargs)
        except (exc.TorchDynamoException, exc.FailOnRecompileLimitHit) as error:
            reason = str(error).partition("\n")[0]
        # Nothing has run yet. If the arguments were at fault this raises, and the next call compiles.
        result, failed = func(*args, **kwargs), True
        logging.getLogger("torchtf").warning("function: %r runs uncompiled: %s", func, reason)
        return result

    return run


def _no_concrete_function(*args: Any, **kwargs: Any) -> NoReturn:
    raise NotImplementedError("function: there are no concrete functions; call it, or use torch.export")


@export("function")
def function(
    func: Function | None = None,
    input_signature: Sequence[Any] | None = None,
    autograph: bool = True,
    jit_compile: bool | None = None,
    reduce_retracing: bool = False,
    experimental_implements: str | None = None,
    experimental_autograph_options: Any = None,
    experimental_attributes: Any = None,
    experimental_relax_shapes: bool | None = None,
    experimental_compile: bool | None = None,
    experimental_follow_type_hints: bool | None = None,
) -> Any:
    """Decorate a function so that it takes numpy arrays as tensors, and returns numbers as tensors.

    It runs eagerly, so Python side effects happen at every call. `jit_compile=True` runs it through
    `torch.compile` if it compiles whole. Arguments are converted to, and checked against, `input_signature`.
    The original is the result's `python_function`.

    >>> @tf.function(input_signature=[tf.TensorSpec([None], tf.float32)])
    ... def double(x):
    ...     return 2 * x
    >>> double([1, 2])
    tensor([2., 4.])
    """
    compile_it = bool(experimental_compile if jit_compile is None else jit_compile)
    specs = () if input_signature is None else input_signature
    if not isinstance(specs, (list, tuple)) or not all(isinstance(x, TensorSpec) for x in flatten(specs)):
        raise TypeError(f"function: input_signature must be a list of TensorSpecs, not {input_signature!r}")
    if func is None:
        return functools.partial(function, input_signature=input_signature, jit_compile=compile_it)
    require_callable("function", func=func)
    body = _compiled(func) if compile_it and not is_compiling() else func

    def converting(*args: Any, **kwargs: Any) -> Any:
        arrays = (np.ndarray, np.generic)
        args = tuple([x if isinstance(x, Tensor) else _converted(x, arrays) for x in args])
        result = body(*args, **{key: _converted(x, arrays) for key, x in kwargs.items()})
        return result if type(result) is Tensor else _converted(result, _RESULTS)

    decorated = _with_signature(converting, func, specs) if specs else converting
    if not is_compiling():
        functools.update_wrapper(decorated, func, updated=())
        decorated.__dict__.update(
            python_function=func,
            input_signature=tuple(specs) or None,
            get_concrete_function=_no_concrete_function,
        )
    return decorated
