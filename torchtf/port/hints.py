"""What annotations, names and docstrings say about a value."""

import ast
import re

from torchtf.port import values as v
from torchtf.port.values import ANYTHING, Value

_TYPES = {
    **dict.fromkeys(("int", "bool"), v.INT),
    **dict.fromkeys(("str", "Text", "bytes"), v.TEXT),
    **dict.fromkeys(("list", "List", "Sequence", "Iterable"), v.LIST),
    **dict.fromkeys(("tuple", "Tuple"), v.TUPLE),
    **dict.fromkeys(("dict", "Dict", "Mapping", "MutableMapping", "set", "Set"), v.MAPPING),
    **dict.fromkeys(("ndarray", "NDArray"), v.ARRAY),
    "float": v.FLOAT,
    "Tensor": v.SOME_TENSOR,
    "Variable": v.SOME_TENSOR,
    # Ported callers pass `x.shape` for it.
    "TensorShape": v.SOME_SHAPE,
    "DType": v.DTYPE,
    "Metric": v.METRIC,
}
_NAMES = re.compile(r"(?:^|_)(shape|dtype|metric|metrics)$")
_NAMED = {
    "shape": Value(v.UNKNOWN | v.SOME_SHAPE),
    "dtype": Value(v.UNKNOWN | v.SOME_DTYPE),
    "metric": Value(v.UNKNOWN | v.METRIC),
    "metrics": Value(v.UNKNOWN | v.LIST, Value(v.UNKNOWN | v.METRIC)),
}
_ENTRY = re.compile(r"^[ \t]*(?::param )?(\w+)(?: \(|:)(.{0,80})", re.MULTILINE)
_MENTIONS = (
    (re.compile(r"\b(?:list|tuple)\b", re.IGNORECASE), v.LIST),
    (re.compile(r"numpy|ndarray|np\.array", re.IGNORECASE), v.ARRAY),
    (re.compile(r"\btensor\b", re.IGNORECASE), v.SOME_TENSOR),
    (re.compile(r"\b(?:u?int\d*|integer)\W+tensor\b|\bu?int(?:32|64)\b", re.IGNORECASE), v.INT_TENSOR),
)


def from_annotation(node: ast.expr | None) -> Value:
    """The value that a type annotation promises."""
    match node:
        case ast.Constant(value=None):
            return Value(v.NONE)
        case ast.Constant(value=str(name)) | ast.Name(id=name) | ast.Attribute(attr=name):
            return Value(_TYPES.get(name.rpartition(".")[2], v.UNKNOWN))
        case ast.BinOp(left=left, right=right):
            return v.join(from_annotation(left), from_annotation(right))
        case ast.Subscript(value=ast.Name(id=name) | ast.Attribute(attr=name), slice=inner):
            members = inner.elts if isinstance(inner, ast.Tuple) else [inner]
            members = [m for m in members if getattr(m, "value", None) is not Ellipsis]
            kinds = _TYPES.get(name, v.UNKNOWN)
            held = v.join_all(map(from_annotation, members[-1:] if kinds == v.MAPPING else members))
            if name in ("Optional", "Union"):
                return held
            return v.holding(kinds, held) if kinds & (v.SEQUENCE | v.MAPPING) else Value(kinds)
    return ANYTHING


def from_name(name: str) -> Value:
    """What an otherwise unknown value of this name may be. A guess only widens, so it is safe."""
    match = _NAMES.search(name)
    return _NAMED[match[1]] if match else ANYTHING


def from_docstring(function: ast.FunctionDef | ast.AsyncFunctionDef) -> dict[str, int]:
    """The kinds that a function's docstring mentions for each parameter."""
    entries = _ENTRY.findall(ast.get_docstring(function, clean=False) or "")
    return {name: sum(kind for word, kind in _MENTIONS if word.search(text)) for name, text in entries[::-1]}
