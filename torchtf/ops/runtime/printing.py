"""Tensors as text, in TensorFlow's format."""

import math
import os
import pprint
import sys
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torchtf._core.export import export
from torchtf.ops.runtime.nest import flatten, rebuild

_PLACE = "\0"
_KEYWORDS = ("output_stream", "summarize", "sep", "end", "name")


def _number(x: Tensor) -> str:
    value = x.item()
    if not isinstance(value, float):
        return str(int(value) if isinstance(value, bool) else value)
    if math.isnan(value):
        return "-nan" if x.signbit() else "nan"
    short, full, exact = (15, 17, float) if x.dtype is torch.float64 else (6, 9, np.float32)
    text = f"{value:.{short}g}"
    with np.errstate(over="ignore"):
        return text if exact(text) == value else f"{value:.{full}g}"


def as_text(x: Tensor, edge: int, indent: int = 1) -> str:
    """Return `x` with only the first and last `edge` items of each axis, or all if `edge` is negative."""
    if not x.dim():
        return _number(x)
    cut = 0 <= 2 * edge < len(x)
    rows = [*x[:edge], None, *x[len(x) - edge :]] if cut else list(x)
    gap = " " if x.dim() == 1 else "\n" * (x.dim() - 1) + " " * indent
    return "[" + gap.join("..." if row is None else as_text(row, edge, indent + 1) for row in rows) + "]"


def _item_text(item: Any, edge: int) -> str:
    if isinstance(item, str):
        return item
    atoms = flatten(item)
    marked = rebuild(item, iter([_PLACE if isinstance(atom, Tensor) else atom for atom in atoms]))
    first, *rest = pprint.pformat(marked).split(repr(_PLACE))
    texts = [as_text(atom.detach().cpu(), edge) for atom in atoms if isinstance(atom, Tensor)]
    return first + "".join(text + after for text, after in zip(texts, rest, strict=False))


@export("print")
def print_(*inputs: Any, **kwargs: Any) -> None:
    """Write tensors, and structures that hold them, to standard error.

    The keywords are `sep`, `end`, `summarize` (the items kept at each end of an axis, 3 by default, or -1
    for all) and `output_stream` (an open file, or `"file://path"` to append to).

    >>> import sys
    >>> tf.print("x:", tf.range(10), output_stream=sys.stdout)
    x: [0 1 2 ... 7 8 9]
    """
    for keyword in kwargs:
        if keyword not in _KEYWORDS:
            raise ValueError(f"print: the keywords are {', '.join(_KEYWORDS)}, not {keyword}")
    edge = 3 if kwargs.get("summarize") is None else kwargs["summarize"]
    text = kwargs.get("sep", " ").join(_item_text(item, edge) for item in inputs)
    text += kwargs.get("end", os.linesep)
    stream = kwargs.get("output_stream", sys.stderr)
    if isinstance(stream, str) and stream.startswith("file://"):
        with open(stream.removeprefix("file://"), "a", encoding="utf-8") as file:
            file.write(text)
    elif hasattr(stream, "write"):
        print(text, end="", file=stream, flush=True)
    else:
        raise ValueError(f"print: output_stream must be an open file or 'file://path', not {stream!r}")
