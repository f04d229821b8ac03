"""Guessing a function's inputs from its signature and docstring. Only the original ever judges a guess."""

import ast
import random
import re
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow

_SHAPES = [
    (),
    (4,),
    (2,),
    (3, 4),
    (4, 4),
    (2, 3),
    (2, 3, 4),
    (2, 4, 4),
    (6, 8, 3),
    (2, 6, 8, 3),
    (2, 4, 4, 4),
]
_SHAPES += [(2, 4, 4, 4, 2)]
# The first pattern that matches a parameter's name, then its description, gives its likeliest kinds.
_BY_NAME = {
    r"^(is|use|do|with|has)_|^training$": ["bool"],
    r"(shape|size|sizes)$": ["pair", "pair tensor", "int", "shape"],
    r"^(num|n|max|min)_|(axis|rank|height|width|length|depth|level|stride|dim|^k|^n)$": ["int", "small int"],
    r"box|anchor|roi": ["boxes"],
    r"(ids|ind|indices|classes|lengths|index)$": ["ints"],
    r"labels?$|mask|targets?$|y_true": ["ints", "floats", "bools"],
    r"threshold|factor|alpha|beta|gamma|eps|rate|sigma|delta|prob$|ratio|scale|smoothing": ["float"],
    r"dtype": ["dtype"],
    r"name$|scope": ["text"],
    r"ima?ge?": ["image", "bytes"],
}
_BY_TEXT = {
    r"(list|sequence)\W+(of )?(\w+\W)?tensor": ["tensors"],
    r"dict|mapping": ["levels"],
    r"\bu?int\w*\W.{0,12}tensor|tensor.{0,20}\bint": ["ints"],
    r"bool\w*\W.{0,12}tensor": ["bools"],
    r"tensor": ["floats"],
    r"list|tuple|sequence": ["pair", "shape"],
    r"^\W*(an? )?bool": ["bool"],
    r"^\W*(an? )?int": ["int", "small int"],
    r"^\W*(an? )?float": ["float"],
}
_ANY = [
    "floats",
    "floats",
    "floats",
    "ints",
    "bools",
    "int",
    "small int",
    "float",
    "pair",
    "tensors",
    "shape",
]


def find(function: Callable[..., Any], node: ast.FunctionDef, tries: int = 80, wanted: int = 3) -> list[dict]:
    """Up to `wanted` sets of keyword arguments for which the function gives finite tensors."""
    seed = zlib.crc32(node.name.encode())
    choose, numbers = random.Random(seed), np.random.default_rng(seed)
    doc = (ast.get_docstring(node) or "").lower()
    described = dict(re.findall(r"^\s*(\w+):(.*?)(?=^\s*\w+:|\Z)", doc, re.MULTILINE | re.DOTALL))
    args = node.args.args
    defaults = dict(zip(args[::-1], node.args.defaults[::-1], strict=False))
    found: list[dict] = []
    for attempt in range(tries):
        usual, call = choose.choice(_SHAPES), {}
        for arg in args:
            default = getattr(defaults.get(arg), "value", ...)
            annotation = ast.unparse(arg.annotation) if arg.annotation else ""
            text = " ".join(f"{annotation} {described.get(arg.arg, '')}".split())
            if arg not in defaults or (found and default is None and choose.random() < 0.4):
                kind = choose.choice(_kinds(arg.arg, text.lower(), wild=choose.random() < attempt / tries))
                shape = usual if choose.random() < 0.7 else choose.choice(_SHAPES)
                documented = _documented_shape(text) if choose.random() < 0.8 else None
                call[arg.arg] = _draw(kind, shape if documented is None else documented, numbers)
            elif found and isinstance(default, bool) and choose.random() < 0.5:
                call[arg.arg] = not default
        if _works(function, call):
            found.append(call)
        if len(found) == wanted:
            break
    return found


def _kinds(name: str, text: str, wild: bool) -> list[str]:
    if wild:
        return _ANY
    by_name = next((kinds for pattern, kinds in _BY_NAME.items() if re.search(pattern, name)), [])
    by_text = next((kinds for pattern, kinds in _BY_TEXT.items() if re.search(pattern, text)), [])
    return by_name + by_text or ["floats"]


def _documented_shape(text: str) -> tuple[int, ...] | None:
    """The shape in a description such as `[batch, n, 4]`, with one size for each word."""
    match = re.search(r"[\[(]([\w .*+]+(?:,[\w .*+]*)+)[\])]", text)
    if not match:
        return None
    words = [word.strip() for word in match[1].split(",") if word.strip()]
    return tuple(min(int(w), 16) if w.isdigit() else 2 if w[0] in "b." else 4 for w in words)


def _draw(kind: str, shape: tuple[int, ...], numbers: np.random.Generator) -> Any:
    def floats(shape: tuple[int, ...] = shape) -> np.ndarray:
        return np.asarray(numbers.uniform(0.05, 0.95, shape), np.float32)

    corners = floats((*shape[:-1], 2))
    image = shape if len(shape) > 2 else (6, 8, 3)
    choices: dict[str, Callable[[], Any]] = {
        "floats": lambda: floats() if numbers.random() < 0.5 else np.asarray(floats() * 4 - 2),
        "ints": lambda: np.asarray(numbers.integers(0, 3, shape), np.int32),
        "bools": lambda: np.asarray(floats() > 0.4),
        "boxes": lambda: np.concatenate([corners, corners + floats(corners.shape)], -1) * np.float32(4),
        "image": lambda: floats(image),
        "bytes": lambda: numbers.integers(0, 256, image, np.uint8),
        "tensors": lambda: [floats(), floats()],
        "levels": lambda: {"2": floats((2, 8, 8, 4)), "3": floats((2, 4, 4, 4))},
        "pair": lambda: numbers.integers(3, 9, 2).tolist(),
        "pair tensor": lambda: numbers.integers(3, 9, 2, np.int32),
        "shape": lambda: list(shape),
        "int": lambda: int(numbers.integers(3, 7)),
        "small int": lambda: int(numbers.integers(1, 3)),
        "float": lambda: round(numbers.uniform(0.1, 0.9), 2),
        "bool": lambda: bool(numbers.integers(2)),
        "dtype": lambda: "float32",
        "text": lambda: "scope",
    }
    return choices[kind]()


def _works(function: Callable[..., Any], call: dict) -> bool:
    def as_tensor(value: Any) -> Any:
        return tensorflow.constant(value) if isinstance(value, np.ndarray) else value

    try:
        outputs = tensorflow.nest.flatten(function(**tensorflow.nest.map_structure(as_tensor, call)))
        arrays = [output.numpy() for output in outputs if isinstance(output, tensorflow.Tensor)]
        return any(np.size(array) for array in arrays) and all(np.isfinite(array).all() for array in arrays)
    except Exception:
        return False
