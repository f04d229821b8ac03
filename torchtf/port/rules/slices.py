"""Subscripts that torch refuses, or reads another way."""

import ast

from torchtf.port import values as v
from torchtf.port.context import Context, Rule
from torchtf.port.syntax import last_name

STEP = Rule("slice", "rewrite", "torch's slices take no negative step.")
LIST_INDEX = Rule("slice", "rewrite", "TensorFlow reads x[[i, j]] as x[i, j], and torch as two rows.")
ASSIGN = Rule("slice", "manual", "torch cannot write through a negative step. Reverse the value instead.")


def subscript(context: Context, node: ast.Subscript) -> None:
    """`x[::-1]` and `x[[i, j]]`. A Variable's slices need nothing: its own indexing copies."""
    owner, editor = context.value(node.value), context.editor
    if not owner.may(v.TENSOR | v.UNKNOWN):
        return
    parts = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
    if any(map(_may_descend, parts)):
        if getattr(context.parent(node), "attr", "") == "assign":
            context.report(ASSIGN, node)
            return
        if not context.rewrites(STEP, node):
            return
        if owner.must(v.TENSOR) and (axes := _reversed_axes(parts)):
            editor.retail(node, node.value, f"{context.tf('reverse', node)}(", f", {axes})")
        else:
            editor.wrap(node.value, context.bridge("sliced"))
    elif (
        owner.may(v.TENSOR) and context.value(node.slice).must(v.LIST) and context.rewrites(LIST_INDEX, node)
    ):
        editor.wrap(node.value, context.bridge("sliced"))


def _may_descend(part: ast.expr) -> bool:
    step = part.step if isinstance(part, ast.Slice) else None
    return bool(step and not isinstance(step, ast.Constant) and "stride" not in last_name(step))


def _reversed_axes(parts: list[ast.expr]) -> list[int]:
    """The axes that an index of only `:`, `::-1` and `...` reverses."""
    spellings = [ast.unparse(part) for part in parts]
    if not set(spellings) <= {":", "::-1", "..."}:
        return []
    return [i - len(parts) * ("..." in spellings[:i]) for i, part in enumerate(spellings) if part == "::-1"]
