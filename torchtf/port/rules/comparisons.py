"""Comparisons that would silently turn false."""

import ast

import torch

from torchtf.port import coverage
from torchtf.port import values as v
from torchtf.port.context import Context, Rule
from torchtf.port.rules import dtypes, operators, shapes
from torchtf.port.values import Value

_LIKE_SHAPE = v.TUPLE | v.SHAPES | v.TENSOR_SHAPE


def compare(context: Context, node: ast.Compare) -> None:
    """`x.shape == [2, 3]`, `x.dtype == np.float32` and `x > [1, 2]`."""
    operands = [node.left, *node.comparators]
    for left, op, right in zip(operands, node.ops, operands[1:], strict=False):
        if isinstance(op, ast.In | ast.NotIn):
            _membership(context, node, left, op, right)
        elif isinstance(op, ast.Eq | ast.NotEq) and _equality(context, node, left, right):
            continue
        elif len(node.ops) == 1 and type(op) in operators.OPERATORS:
            rule = _rule_for_sequences(context, node) if isinstance(op, ast.Eq | ast.NotEq) else None
            if not rule:
                operators.mend(context, node, left, op, right)
            elif context.rewrites(rule, node):
                operators.call_bridge(context, node, left, operators.OPERATORS[type(op)].symbol)


def _equality(context: Context, node: ast.Compare, left: ast.expr, right: ast.expr) -> bool:
    """Mend the comparison of a shape or dtype, and say whether it was one."""
    editor = context.editor
    for one, other in ((left, right), (right, left)):
        value, name = context.value(one), _dtype_name(context, other)
        if value.must(v.DTYPE) and name and len(node.ops) == 1:
            if context.rewrites(dtypes.DTYPE, node):
                editor.replace(editor.start(other), editor.end(other), context.tf(name, node))
            return True
        is_shape = value.must(v.SHAPES) and not context.value(left).may(v.TENSOR)
        if is_shape or value.must(v.DTYPES) or (value.may(v.DTYPES) and name):
            _restore(context, node, one, context.value(other))
            return True
    return False


def _rule_for_sequences(context: Context, node: ast.Compare) -> Rule | None:
    """Why `==` may turn false although neither side is a shape or dtype, nor evidently a tensor."""
    a, b = context.value(node.left), context.value(node.comparators[0])
    for one, other in ((a, b), (b, a)):
        if one.must(v.SEQUENCE) and not other.may(v.TENSOR):
            if rule := _rule_for_members(v.element(one), v.element(other)):
                return rule
            # Had TensorFlow given several bools for this, they could not have been tested.
            if other == v.ANYTHING and v.element(one).must(v.NUMBER) and not shapes.is_tested(context, node):
                return operators.OPERAND
    return None


def _rule_for_members(members: Value, other: Value) -> Rule | None:
    if other.kinds == v.NONE:
        return None
    if members.may(v.SHAPES) and not other.must(_LIKE_SHAPE):
        return shapes.SHAPE
    return dtypes.DTYPE if members.may(v.DTYPES) and not other.must(v.DTYPES) else None


def _membership(context: Context, node: ast.Compare, left: ast.expr, op: ast.cmpop, right: ast.expr) -> None:
    value, members = context.value(left), v.element(context.value(right))
    if context.value(right).may(v.MAPPING):
        return
    named = value.may(v.DTYPES) and members.must(v.TEXT | v.OTHER)
    rule = dtypes.DTYPE if named else _rule_for_members(members, value)
    if value.must(v.SHAPES | v.DTYPES):
        _restore(context, node, left, members)
    elif rule and len(node.ops) == 1 and context.rewrites(rule, node):
        operators.call_bridge(context, node, left, "in" if isinstance(op, ast.In) else "not in")


def _restore(context: Context, node: ast.Compare, operand: ast.expr, other: Value) -> None:
    """Make a shape or dtype compare as TensorFlow's does, unless the other side is of its own type."""
    if other.kinds == v.NONE:
        return
    if context.value(operand).must(v.SHAPES):
        if not other.must(_LIKE_SHAPE) and context.rewrites(shapes.SHAPE, node):
            shapes.restore(context, operand)
    elif not other.must(v.DTYPES) and context.rewrites(dtypes.DTYPE, node):
        context.editor.wrap(operand, context.bridge("dtype"))


def _dtype_name(context: Context, node: ast.expr) -> str:
    """The name of the dtype that `np.float32` or `"float32"` spells."""
    package, _, name = context.value(node).path.partition(".")
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        package, name = "numpy", node.value
    known = package == "numpy" and name.isidentifier()
    return name if known and isinstance(coverage.lookup(f"tensorflow.{name}").target, torch.dtype) else ""
