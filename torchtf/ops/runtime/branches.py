"""Branches and loops on the value of a tensor. Like a Python `if`, each waits for that value."""

from collections.abc import Callable, Sequence
from typing import Any

from torch import Tensor

from torchtf._core.convert import TensorLike, VariableBase, to_tensor
from torchtf._core.dtypes import INTEGER
from torchtf._core.export import export
from torchtf._core.shapes import IntLike, to_int
from torchtf.ops.constants import convert_to_tensor
from torchtf.ops.runtime.nest import flatten, map_structure, require_same_structure
from torchtf.ops.runtime.tensor_array import TensorArray

Function = Callable[..., Any]


def require_callable(op: str, /, **functions: Any) -> None:
    """Raise unless each named argument can be called."""
    for arg, value in functions.items():
        if not callable(value):
            raise TypeError(f"{op}: {arg} must be callable, not {type(value).__name__}")


def truth(op: str, arg: str, value: Any) -> bool:
    """Return the truth of a condition, which must have one element."""
    if isinstance(value, bool):
        return value
    x = to_tensor(op, arg, value, device="cpu")
    if x.numel() != 1:
        raise ValueError(f"{op}: {arg} must have one element, not shape {tuple(x.shape)}")
    return bool(x)


@export("cond")
def cond(
    pred: TensorLike,
    true_fn: Function | None = None,
    false_fn: Function | None = None,
    name: str | None = None,
) -> Any:
    """Return `true_fn()` if `pred` holds, else `false_fn()`. Only that branch runs.

    Unlike in `torch.cond`, the branches may return anything, and have side effects.

    >>> tf.cond(tf.constant(1) > 0, lambda: "yes", lambda: "no")
    'yes'
    """
    require_callable("cond", true_fn=true_fn, false_fn=false_fn)
    assert true_fn is not None and false_fn is not None
    return true_fn() if truth("cond", "pred", pred) else false_fn()


@export("compat.v1.cond")
def cond_v1(
    pred: TensorLike,
    true_fn: Function | None = None,
    false_fn: Function | None = None,
    strict: bool = False,
    name: str | None = None,
    fn1: Function | None = None,
    fn2: Function | None = None,
) -> Any:
    """`tf.cond` with TensorFlow 1's parameters. Unless `strict`, a list of one result is unpacked.

    >>> tf.compat.v1.cond(True, lambda: [1], lambda: [2])
    1
    """
    if (true_fn is not None and fn1 is not None) or (false_fn is not None and fn2 is not None):
        raise TypeError("cond: give true_fn and false_fn, or their old names fn1 and fn2, not both")
    result = cond(pred, true_fn if fn1 is None else fn1, false_fn if fn2 is None else fn2)
    return result[0] if not strict and isinstance(result, (list, tuple)) and len(result) == 1 else result


def _numbered(branch_fns: Any) -> list[Function]:
    if not branch_fns:
        raise ValueError("switch_case: branch_fns must hold at least one function")
    if not isinstance(branch_fns, (list, tuple, dict)):
        raise TypeError(
            f"switch_case: branch_fns must be a list, tuple or dict, not {type(branch_fns).__name__}"
        )
    items: list[Any] = list(branch_fns.items() if isinstance(branch_fns, dict) else branch_fns)
    if all(callable(item) for item in items):
        return items
    for item in items:
        if not (
            isinstance(item, tuple) and len(item) == 2 and isinstance(item[0], int) and callable(item[1])
        ):
            raise TypeError(
                f"switch_case: branch_fns must hold functions or (int, function) pairs, not {item!r}"
            )
    keys = sorted(key for key, _ in items)
    if keys != list(range(len(items))):
        raise ValueError(f"switch_case: the keys of branch_fns must count up from 0, but are {keys}")
    by_key = dict(items)
    return [by_key[key] for key in keys]


@export("switch_case")
def switch_case(
    branch_index: Tensor, branch_fns: Any, default: Function | None = None, name: str | None = "switch_case"
) -> Any:
    """Call the function at `branch_index`. Out of range it calls `default`, or else the last one.

    `branch_fns` is a list of functions, or a dict or list of `(index, function)` pairs.

    >>> tf.switch_case(tf.constant(5), [lambda: "a", lambda: "b"])
    'b'
    """
    if not isinstance(branch_index, Tensor) or branch_index.dtype not in INTEGER:
        raise TypeError(f"switch_case: branch_index must be an integer tensor, not {branch_index!r}")
    functions = _numbered(branch_fns) + ([] if default is None else [default])
    index = to_int("switch_case", "branch_index", branch_index)
    return functions[index if 0 <= index < len(functions) else -1]()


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
