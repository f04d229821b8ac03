"""Loops on the value of a tensor. Like a Python `while`, each waits for that value."""

from collections.abc import Sequence
from typing import Any

from torchtf._core.convert import VariableBase
from torchtf._core.export import export
from torchtf._core.shapes import IntLike, to_int
from torchtf.ops.constants import convert_to_tensor
from torchtf.ops.runtime.branches import truth
from torchtf.ops.runtime.callbacks import Function, require_callable
from torchtf.ops.runtime.nest import flatten, map_structure, require_same_structure
from torchtf.ops.runtime.tensor_array import TensorArray


def settled(state: Any) -> Any:
    """Return a loop's state with each atom but a `tf.TensorArray` as a tensor."""
    return map_structure(lambda x: x if isinstance(x, TensorArray) else convert_to_tensor(x), state)


def _loop(
    cond: Function, body: Function, loop_vars: Any, parallel_iterations: int, limit: Any, unpack: bool
) -> Any:
    op = "while_loop"
    require_callable(op, cond=cond, body=body)
    if parallel_iterations < 1:
        raise TypeError(f"{op}: parallel_iterations must be positive, not {parallel_iterations}")
    if not len(loop_vars):
        raise ValueError(f"{op}: loop_vars must not be empty")
    state = loop_vars
    if any(isinstance(x, VariableBase) for x in flatten(state)):
        state = map_structure(lambda x: x.clone() if isinstance(x, VariableBase) else x, state)
    remaining = None if limit is None else to_int(op, "maximum_iterations", limit)
    form, container = list(state), tuple if type(state) is tuple else list
    unpack = unpack and len(state) == 1
    bare = unpack and limit is not None
    while truth(op, "the result of cond", cond(*state)) and (remaining is None or remaining > 0):
        state = body(*state)
        if not isinstance(state, (list, tuple)) or (unpack and limit is not None):
            state, bare = container([state]), unpack
        require_same_structure(op, form, list(state))
        remaining = None if remaining is None else remaining - 1
    return settled(state[0] if bare else state)


@export("while_loop")
def while_loop(
    cond: Function,
    body: Function,
    loop_vars: Sequence[Any],
    shape_invariants: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    maximum_iterations: IntLike | None = None,
    name: str | None = None,
) -> Any:
    """Set `loop_vars = body(*loop_vars)` while `cond(*loop_vars)` holds, and return them as tensors.

    As in eager TensorFlow, shapes may change, and gradients pass whatever `back_prop` says.

    >>> tf.while_loop(lambda i, x: i < 3, lambda i, x: (i + 1, x * 2), (0, 1.0))
    (tensor(3, dtype=torch.int32), tensor(8.))
    """
    return _loop(cond, body, loop_vars, parallel_iterations, maximum_iterations, False)


@export("compat.v1.while_loop")
def while_loop_v1(
    cond: Function,
    body: Function,
    loop_vars: Sequence[Any],
    shape_invariants: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: str | None = None,
    maximum_iterations: IntLike | None = None,
    return_same_structure: bool = False,
) -> Any:
    """`tf.while_loop` with TensorFlow 1's parameters. A single variable that `body` returns bare stays so.

    >>> tf.compat.v1.while_loop(lambda x: x < 3, lambda x: x * 2, [1.0])
    tensor(4.)
    """
    return _loop(cond, body, loop_vars, parallel_iterations, maximum_iterations, not return_same_structure)
