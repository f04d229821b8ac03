"""Nested structures: sequences and mappings, whose other items are atoms."""

import reprlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, MappingView, Sequence
from typing import Any

from torch import Size, Tensor

from torchtf._core.export import export

MAX_DEPTH = 200


@export("nest.is_nested")
def is_nested(seq: Any) -> bool:
    """Whether `seq` is a sequence, a mapping, a mapping's view or an instance of an attrs class.

    Strings, sets and arrays are atoms. So is a `torch.Size`, as a `tf.TensorShape` is.

    >>> tf.nest.is_nested({"a": 1}), tf.nest.is_nested("a")
    (True, False)
    """
    if type(seq) in (list, tuple, dict):
        return True
    if isinstance(seq, (Tensor, str, bytes, Size)):
        return False
    return isinstance(seq, (Sequence, Mapping, MappingView)) or _is_attrs(seq)


def _is_attrs(node: Any) -> bool:
    return hasattr(type(node), "__attrs_attrs__")


def _children(node: Any, depth: int) -> list[Any]:
    if depth > MAX_DEPTH:
        raise ValueError(f"nest: the structure is nested more than {MAX_DEPTH} deep, or holds itself")
    if type(node) is list or type(node) is tuple:
        return list(node)
    if isinstance(node, Mapping):
        return [node[key] for key in sorted(node)]
    return [getattr(node, field.name) for field in node.__attrs_attrs__] if _is_attrs(node) else list(node)


def _gather(node: Any, atoms: list[Any], depth: int) -> list[Any]:
    for child in _children(node, depth):
        if is_nested(child):
            _gather(child, atoms, depth + 1)
        else:
            atoms.append(child)
    return atoms


@export("nest.flatten")
def flatten(structure: Any, expand_composites: bool = False) -> list[Any]:
    """Return the atoms of `structure`. A mapping's come in the order of its sorted keys.

    torch's pytrees keep a mapping's own order. torchtf has no composite tensors to expand.

    >>> tf.nest.flatten({"b": 1, "a": (2, [None])})
    [2, None, 1]
    """
    return _gather(structure, [], 1) if is_nested(structure) else [structure]


def _like(node: Any, children: list[Any]) -> Any:
    kind = type(node)
    if kind is list or isinstance(node, (range, MappingView)):
        return children
    if kind is tuple:
        return tuple(children)
    if not isinstance(node, Mapping):
        return kind(*children) if hasattr(node, "_fields") or _is_attrs(node) else kind(children)
    values = dict(zip(sorted(node), children, strict=True))
    ordered = {key: values[key] for key in node}
    if isinstance(node, defaultdict):
        return kind(node.default_factory, ordered)
    return ordered if kind is dict else kind(ordered)


def rebuild(node: Any, atoms: Iterator[Any], depth: int = 1) -> Any:
    """Return a structure like `node`, with the next of `atoms` in place of each of its own."""
    if not is_nested(node):
        return next(atoms)
    return _like(node, [rebuild(child, atoms, depth + 1) for child in _children(node, depth)])


@export("nest.pack_sequence_as")
def pack_sequence_as(structure: Any, flat_sequence: Sequence[Any], expand_composites: bool = False) -> Any:
    """Return the items of `flat_sequence` in the form of `structure`: the inverse of `tf.nest.flatten`.

    >>> tf.nest.pack_sequence_as({"b": 0, "a": (0, 0)}, [1, 2, 3])
    {'b': 3, 'a': (1, 2)}
    """
    op = "nest.pack_sequence_as"
    if not is_nested(flat_sequence):
        raise TypeError(f"{op}: flat_sequence must be a sequence, not {type(flat_sequence).__name__}")
    count = len(flatten(structure))
    if count != len(flat_sequence):
        raise ValueError(
            f"{op}: structure has {count} atoms, but flat_sequence has {len(flat_sequence)} items"
        )
    return rebuild(structure, iter(flat_sequence))


def _same_type(a: Any, b: Any) -> bool:
    if type(a) is type(b):
        return True
    if hasattr(a, "_fields") and hasattr(b, "_fields"):
        return type(a).__name__ == type(b).__name__ and a._fields == b._fields
    return any(isinstance(a, family) and isinstance(b, family) for family in (list, Mapping))


def require_same_structure(op: str, a: Any, b: Any, check_types: bool = True, depth: int = 1) -> None:
    """Raise TypeError where two containers differ in type, and ValueError for any other difference."""
    nested = is_nested(a)
    error: type[Exception] | None = ValueError if nested != is_nested(b) else None
    if nested and error is None:
        if check_types and not _same_type(a, b):
            error = TypeError
        elif len(_children(a, depth)) != len(_children(b, depth)) or (
            check_types and isinstance(a, Mapping) and set(a) != set(b)
        ):
            error = ValueError
    if error is not None:
        raise error(f"{op}: the structures must match, but {reprlib.repr(a)} faces {reprlib.repr(b)}")
    if nested:
        for x, y in zip(_children(a, depth), _children(b, depth), strict=True):
            require_same_structure(op, x, y, check_types, depth + 1)


@export("nest.assert_same_structure")
def assert_same_structure(
    nest1: Any, nest2: Any, check_types: bool = True, expand_composites: bool = False
) -> None:
    """Raise unless two structures are nested alike, and with `check_types`, in the same types and keys.

    >>> tf.nest.assert_same_structure([1, {"a": 2}], [3, {"a": None}])
    """
    require_same_structure("nest.assert_same_structure", nest1, nest2, check_types)


@export("nest.map_structure")
def map_structure(func: Callable[..., Any], *structure: Any, **kwargs: Any) -> Any:
    """Apply `func` to the matching atoms of the structures. The result has the form of the first.

    The keywords are `check_types` and `expand_composites`, as in `tf.nest.assert_same_structure`.

    >>> tf.nest.map_structure(lambda a, b: a + b, {"x": [1, 2]}, {"x": [10, 20]})
    {'x': [11, 22]}
    """
    op = "nest.map_structure"
    if not callable(func):
        raise TypeError(f"{op}: func must be callable, not {type(func).__name__}")
    if not structure:
        raise ValueError(f"{op}: at least one structure must be given")
    for keyword in kwargs:
        if keyword not in ("check_types", "expand_composites"):
            raise ValueError(f"{op}: the keywords are check_types and expand_composites, not {keyword}")
    for other in structure[1:]:
        require_same_structure(op, structure[0], other, kwargs.get("check_types", True))
    rows = zip(*[flatten(each) for each in structure], strict=True)
    return rebuild(structure[0], iter([func(*row) for row in rows]))
