"""Calling a function on each row of tensors."""

from typing import Any

import torch
from torch import Tensor

from torchtf._core.convert import snapshot, to_tensor
from torchtf._core.dtypes import to_dtype
from torchtf._core.errors import InvalidArgumentError, OutOfRangeError
from torchtf._core.export import export
from torchtf.ops.arrays.joining import stack
from torchtf.ops.arrays.tensor_spec import TensorSpec
from torchtf.ops.runtime.callbacks import Function, require_callable
from torchtf.ops.runtime.loops import settled
from torchtf.ops.runtime.nest import flatten, rebuild, require_same_structure
from torchtf.ops.runtime.tensor_array import to_element


def _columns(op: str, fn: Function, elems: Any, error: type[Exception] = IndexError) -> list[Tensor]:
    """Return the atoms of `elems` as tensors that have rows."""
    require_callable(op, fn=fn)
    columns = [snapshot(atom, to_tensor(op, "elems", atom)) for atom in flatten(elems)]
    if not columns or any(x.dim() == 0 for x in columns):
        shapes = [tuple(x.shape) for x in columns]
        raise error(f"{op}: elems must hold tensors of rank 1 or more, but has the shapes {shapes}")
    return columns


def _rows(op: str, elems: Any, columns: list[Tensor]) -> list[Any]:
    lengths = [x.shape[0] for x in columns]
    if any(length != lengths[0] for length in lengths):
        raise InvalidArgumentError(f"{op}: the tensors in elems must have one length, not {lengths}")
    return [rebuild(elems, iter(row)) for row in zip(*[x.unbind() for x in columns], strict=True)]


def _typed(op: str, form: Any, dtypes: list[torch.dtype], result: Any) -> list[Tensor]:
    require_same_structure(op, form, result)
    atoms = zip(flatten(result), dtypes, strict=True)
    return [to_element(op, "the result of fn", atom, dtype) for atom, dtype in atoms]


def _stacked(form: Any, results: list[list[Any]]) -> Any:
    columns = zip(*results, strict=True)
    return rebuild(form, iter([None if column[0] is None else stack(list(column)) for column in columns]))


@export("map_fn", "compat.v1.map_fn")
def map_fn(
    fn: Function,
    elems: Any,
    dtype: Any = None,
    parallel_iterations: int | None = None,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    name: str | None = None,
    fn_output_signature: Any = None,
) -> Any:
    """Call `fn` on each row of `elems`, a tensor or a structure of tensors, and stack the results.

    If the results differ from the rows in structure or dtype, `fn_output_signature` must give their dtypes
    or `tf.TensorSpec`s. It is a Python loop; `tf.vectorized_map` is the one like `torch.vmap`.

    >>> tf.map_fn(lambda row: row[0] * row[1], tf.constant([[1.0, 2.0], [3.0, 4.0]]))
    tensor([ 2., 12.])
    """
    op = "map_fn"
    columns = _columns(op, fn, elems, ValueError)
    signature = dtype if fn_output_signature is None else fn_output_signature
    form, specs = (elems, columns) if signature is None else (signature, flatten(signature))
    dtypes = [
        each.dtype if isinstance(each, (Tensor, TensorSpec)) else to_dtype(op, "fn_output_signature", each)
        for each in specs
    ]
    results = [_typed(op, form, dtypes, fn(row)) for row in _rows(op, elems, columns)]
    if not results:
        known = [
            each.shape.as_list() if isinstance(each, TensorSpec) and each.shape.is_fully_defined() else []
            for each in specs
        ]
        empty = [
            columns[0].new_zeros([0, *shape], dtype=kind) for shape, kind in zip(known, dtypes, strict=True)
        ]
        return rebuild(form, iter(empty))
    for spec, x in zip(specs, results[0], strict=True):
        if isinstance(spec, TensorSpec) and not spec.is_compatible_with(x):
            raise ValueError(f"{op}: the result of fn must fit {spec}, but has shape {tuple(x.shape)}")
    return _stacked(form, results)


@export("vectorized_map")
def vectorized_map(fn: Function, elems: Any, fallback_to_while_loop: bool = True, warn: bool = True) -> Any:
    """Return what `tf.map_fn` does, by running `fn` once under `torch.vmap`. A length of 1 broadcasts.

    What vmap cannot batch, such as a branch on a value or a `tf.GradientTape`, makes it start again with a
    loop over the rows, or raise if `fallback_to_while_loop` is false. Each row has its own random numbers.

    >>> tf.vectorized_map(lambda pair: pair[0] + pair[1], (tf.constant([1.0, 2.0]), tf.constant([10.0])))
    tensor([11., 12.])
    """
    op = "vectorized_map"
    columns = _columns(op, fn, elems)
    count = max([x.shape[0] for x in columns])
    columns = [x.expand(count, *x.shape[1:]) if x.shape[0] == 1 else x for x in columns]
    forms = []

    def atoms_of(row: Any) -> list[Tensor | None]:
        forms.append(fn(row))
        return [
            x if x is None else snapshot(x, to_tensor(op, "the result of fn", x)) for x in flatten(forms[-1])
        ]

    def batched(*row: Tensor) -> list[Tensor]:
        return [x for x in atoms_of(rebuild(elems, iter(row))) if x is not None]

    try:
        if all(x.shape[0] == count for x in columns):
            outputs = iter(torch.vmap(batched, randomness="different")(*columns))
            atoms = [None if x is None else next(outputs).contiguous() for x in flatten(forms[0])]
            return rebuild(forms[0], iter(atoms))
    except RuntimeError as error:
        if not fallback_to_while_loop or not count:
            raise ValueError(f"{op}: torch.vmap cannot batch fn: {error}") from error
    results = [atoms_of(row) for row in _rows(op, elems, columns)]
    return _stacked(forms[-1], results)


def _start(op: str, rows: list[Any], initializer: Any) -> Any:
    if initializer is not None:
        return initializer
    if not rows:
        raise OutOfRangeError(f"{op}: elems has no rows, so initializer must be given")
    return rows.pop(0)


@export("scan", "compat.v1.scan")
def scan(
    fn: Function,
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    reverse: bool = False,
    name: str | None = None,
) -> Any:
    """Run `total = fn(total, row)` over the rows of `elems`, and stack each total in its row's place.

    The total starts from `initializer`, or else from the first row, and keeps its structure and dtype.

    >>> tf.scan(lambda total, row: total + row, tf.constant([1.0, 2.0, 3.0]), reverse=True)
    tensor([6., 5., 3.])
    """
    op, step = "scan", -1 if reverse else 1
    rows = _rows(op, elems, _columns(op, fn, elems))[::step]
    form = settled(_start(op, rows, initializer))
    first = flatten(form)
    dtypes, totals = [x.dtype for x in first], [first]
    for row in rows:
        totals.append(_typed(op, form, dtypes, fn(rebuild(form, iter(totals[-1])), row)))
    if initializer is not None and not rows:
        return rebuild(form, iter([x.new_zeros([0, *x.shape] if infer_shape else [0]) for x in first]))
    for x, y in zip(first, totals[-1], strict=True):
        if infer_shape and x.shape != y.shape:
            raise ValueError(f"{op}: the result of fn must keep shape {tuple(x.shape)}, not {tuple(y.shape)}")
    return _stacked(form, (totals if initializer is None else totals[1:])[::step])


@export("foldl", "compat.v1.foldl")
def foldl(
    fn: Function,
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: str | None = None,
) -> Any:
    """Run `total = fn(total, row)` over the rows of `elems`, and return the last total.

    The total starts from `initializer`, or else from the first row, and keeps its structure.

    >>> tf.foldl(lambda total, row: 10 * total + row, tf.constant([1.0, 2.0, 3.0]))
    tensor(123.)
    """
    op = "foldl"
    rows = _rows(op, elems, _columns(op, fn, elems))
    total = form = _start(op, rows, initializer)
    for row in rows:
        total = fn(total, row)
        require_same_structure(op, form, total)
    return settled(total)
