"""Branches on the value of a tensor. Like a Python `if`, each waits for that value."""

from typing import Any

from torch import Tensor

from torchtf._core.convert import TensorLike, to_tensor
from torchtf._core.dtypes import INTEGER
from torchtf._core.export import export
from torchtf._core.shapes import to_int
from torchtf.ops.runtime.callbacks import Function, require_callable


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
