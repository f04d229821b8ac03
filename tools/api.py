"""The public names: what the source marks with `@export`, under every alias that TensorFlow has.

Both packages are read as text. TensorFlow is slow to import, and torchtf's namespaces may be stale.
"""

import ast
import re
from collections import defaultdict
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parent.parent
DTYPES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 bfloat16 float32 float64"
DTYPES += " complex64 complex128"


class Definition(NamedTuple):
    """Where an object is defined."""

    module: str
    name: str


# Objects that cannot carry a decorator.
CONSTANTS = {
    **{name: Definition("torch", name) for name in DTYPES.split()},
    "half": Definition("torch", "float16"),
    "double": Definition("torch", "float64"),
    "Tensor": Definition("torch", "Tensor"),
    "DType": Definition("torch", "dtype"),
    "newaxis": Definition("torchtf.ops.constants", "newaxis"),
    "array_ops.newaxis": Definition("torchtf.ops.constants", "newaxis"),
}


def marked() -> dict[str, Definition]:
    """Return the names that the source gives, without aliases."""
    names = dict(CONSTANTS)
    for path in sorted((ROOT / "torchtf").rglob("*.py")):
        source = path.read_text(encoding="utf-8")
        module = ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
        for node in ast.parse(source).body if "\n@export(" in source else []:
            if not isinstance(node, (ast.FunctionDef, ast.ClassDef)):
                continue
            for mark in node.decorator_list:
                if isinstance(mark, ast.Call) and ast.unparse(mark.func) == "export":
                    for name in map(ast.literal_eval, mark.args):
                        if name in names:
                            raise SystemExit(f"{name} is exported by both {names[name].module} and {module}")
                        names[name] = Definition(module, node.name)
    return names


def tensorflow_names() -> dict[str, Definition]:
    """Return TensorFlow's public names, outside `compat.v2`, with the definition behind each."""
    spec = find_spec("tensorflow")
    if spec is None or spec.origin is None:
        raise SystemExit("TensorFlow must be installed: its aliases are read from its source")
    api = Path(spec.origin).parent / "_api" / "v2"
    files = {"": Path(spec.origin)}
    for path in api.glob("*/**/__init__.py"):
        prefix = ".".join(path.parent.relative_to(api).parts) + "."
        if not re.search(r"__internal__|__operators__|compat\.v2|compat\.v1\.compat", prefix):
            files[prefix] = path
    pattern = re.compile(r"^from (tensorflow\.python\S+) import (\w+)(?: as (\w+))? # line", re.MULTILINE)
    return {
        prefix + (alias or name): Definition(module, name)
        for prefix, path in files.items()
        for module, name, alias in pattern.findall(path.read_text(encoding="utf-8"))
    }


def public_names() -> dict[str, Definition]:
    """Return every public dotted name. A name that the source marks wins over an alias."""
    theirs = tensorflow_names()
    aliases = defaultdict(list)
    for name, definition in theirs.items():
        aliases[definition].append(name)
    ours = marked()
    found = {alias: ours[name] for name in ours if name in theirs for alias in aliases[theirs[name]]}
    return dict(sorted((found | ours).items()))
