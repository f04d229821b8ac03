"""The rules: each looks at one kind of node, and rewrites it, reports it or leaves it."""

import ast
from collections.abc import Callable
from typing import Any

from torchtf.port.context import Context
from torchtf.port.rules import augmented, calls, comparisons, dtypes, operators, shapes, slices, types

_RULES: dict[type, tuple[Callable[[Context, Any], None], ...]] = {
    ast.Attribute: (
        shapes.attribute,
        shapes.truth,
        dtypes.attribute,
        calls.graph_attribute,
        calls.operator_function,
    ),
    ast.Name: (shapes.truth,),
    ast.Call: (shapes.call, shapes.truth, calls.call, types.call),
    ast.Subscript: (slices.subscript, shapes.truth),
    ast.BinOp: (operators.binary, types.percent),
    ast.FormattedValue: (types.field,),
    ast.AugAssign: (augmented.assignment,),
    ast.Compare: (comparisons.compare,),
}


def apply(context: Context) -> None:
    """Run every rule over a module, children first."""
    for node in context.inference.values:
        rules = _RULES.get(type(node))
        if rules and not isinstance(getattr(node, "ctx", None), ast.Store | ast.Del):
            for rule in rules:
                rule(context, node)
