"""Loading single functions from a tree whose modules cannot be imported whole."""

import __future__

import ast
import pkgutil
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

# A function is tensor-only if neither it nor anything that it calls uses a name with one of these parts.
_NOT_TENSOR_ONLY = {
    *("keras", "data", "io", "strings", "string", "as_string", "ragged", "RaggedTensor", "sparse", "lookup"),
    *("SparseTensor", "distribute", "tpu", "train", "summary", "saved_model", "lite", "config", "estimator"),
    *("Graph", "Session", "get_default_graph", "py_function", "numpy_function", "load_op_library", "Module"),
    *(
        "random",
        "dropout",
        "sample_distorted_bounding_box",
        "resource_loader",
        "sysconfig",
        "test",
        "logging",
    ),
}
_NOT_TENSOR_PREFIXES = ("random_", "stateless_", "decode_", "encode_", "extract_jpeg")
_ALLOWED = {"tensorflow", "numpy", "absl", *sys.stdlib_module_names} - {"random", "os", "time"}


class Module:
    """A module of the tree. Reading an attribute runs just the top-level statements that it needs."""

    def __init__(self, root: Path, name: str) -> None:
        self._root, self._name = root, name
        path = root.joinpath(*name.split("."))
        self._path = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
        self._statements: dict[str, ast.stmt] = {}
        self._imports: dict[str, str] = {}
        self._globals: dict[str, Any] = {"__name__": "builtins"}
        for node in ast.parse(self._path.read_bytes() if self._path.exists() else b"").body:
            if isinstance(node, ast.Import):
                for alias in node.names:
                    package = alias.name.partition(".")[0]
                    self._imports[alias.asname or package] = alias.name if alias.asname else package
            elif isinstance(node, ast.ImportFrom):
                package = name.rsplit(".", node.level - path.is_dir())[0] + "." if node.level else ""
                module = (package + (node.module or "")).rstrip(".")
                self._imports |= {
                    alias.asname or alias.name: f"{module}.{alias.name}" for alias in node.names
                }
            elif isinstance(node, ast.FunctionDef | ast.ClassDef):
                self._statements[node.name] = node
            elif isinstance(node, ast.Assign | ast.AnnAssign):
                stored = (
                    n for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)
                )
                self._statements |= {target.id: node for target in stored}

    def __getattr__(self, name: str) -> Any:
        if name in self._globals:
            return self._globals[name]
        if name in self._statements:
            self._globals[name] = None
            for first, *_ in _chains(self._statements[name]):
                if first in self._statements or first in self._imports:
                    getattr(self, first)
            # Annotations stay unevaluated: they name Keras and sparse types that the function never touches.
            code = ast.Module([self._statements[name]], [])
            exec(compile(code, self._path, "exec", __future__.annotations.compiler_flag), self._globals)
        elif name in self._imports and not _in_tree(self._root, self._imports[name]):
            self._globals[name] = pkgutil.resolve_name(self._imports[name])
        elif name in self._imports:
            self._globals[name] = load(self._root, self._imports[name])
        else:
            return module(self._root, f"{self._name}.{name}")
        return self._globals[name]


@cache
def module(root: Path, name: str) -> Module:
    """The module of this dotted name in a tree."""
    return Module(root, name)


def load(root: Path, name: str) -> Any:
    """The object of this dotted name in a tree."""
    if _is_module(root, name):
        return module(root, name)
    owner, _, last = name.rpartition(".")
    return getattr(load(root, owner), last)


def tensor_only(root: Path) -> Iterator[tuple[str, ast.FunctionDef]]:
    """Each top-level function outside the tests that uses TensorFlow for dense, deterministic work alone."""
    seen = set()
    for path in sorted(root.rglob("*.py")):
        name = ".".join(path.relative_to(root).with_suffix("").parts)
        if "test" in name or not path.stem.isidentifier() or path.stem == "__init__":
            continue
        for key, node in module(root, name)._statements.items():
            if isinstance(node, ast.FunctionDef) and node.args.args and (text := ast.dump(node)) not in seen:
                seen.add(text)
                outside = _outside_names(root, f"{name}.{key}", set())
                if any(used.startswith("tensorflow.") for used in outside) and all(map(_is_allowed, outside)):
                    yield f"{name}.{key}", node


def _is_allowed(name: str) -> bool:
    package, *parts = name.split(".")
    if package not in ("tensorflow", "numpy"):
        return package in _ALLOWED
    return not any(part in _NOT_TENSOR_ONLY or part.startswith(_NOT_TENSOR_PREFIXES) for part in parts)


def _in_tree(root: Path, name: str) -> bool:
    return _is_module(root, name.partition(".")[0])


@cache
def _is_module(root: Path, name: str) -> bool:
    path = root.joinpath(*name.split("."))
    return path.is_dir() or path.with_suffix(".py").exists()


def _outside_names(root: Path, name: str, seen: set[str]) -> set[str]:
    """The dotted names from outside the tree that a name needs, directly or not."""
    if not _in_tree(root, name):
        return {name}
    if name in seen:
        return set()
    seen.add(name)
    owner, *rest = name.split(".")
    while rest and _is_module(root, f"{owner}.{rest[0]}"):
        owner += f".{rest.pop(0)}"
    home = module(root, owner)
    if rest and rest[0] in home._statements:
        known = home._statements.keys() | home._imports.keys()
        needed = [
            ".".join([owner, *chain]) for chain in _chains(home._statements[rest[0]]) if chain[0] in known
        ]
    else:
        needed = [".".join([home._imports[rest[0]], *rest[1:]])] if rest and rest[0] in home._imports else []
    return set().union(*(_outside_names(root, other, seen) for other in needed))


def _chains(node: ast.AST) -> Iterator[list[str]]:
    """The dotted names that a statement reads, its annotations aside."""
    parts = []
    while isinstance(node, ast.Attribute):
        node, parts = node.value, [node.attr, *parts]
    if isinstance(node, ast.Name):
        yield [node.id, *parts]
    for field, value in ast.iter_fields(node):
        for child in value if isinstance(value, list) else [value]:
            if isinstance(child, ast.AST) and field not in ("annotation", "returns"):
                yield from _chains(child)
