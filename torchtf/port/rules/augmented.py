"""`x += y` and its kin, which rebind in TensorFlow but overwrite in torch."""

import ast

from torchtf.port import values as v
from torchtf.port.context import Context, Rule
from torchtf.port.rules.operators import OPERATORS, diagnose, function_for
from torchtf.port.syntax import last_name

REBIND = Rule("rebind", "rewrite", "TensorFlow makes a new tensor here; torch would overwrite the old one.")
SIDE_EFFECT = Rule(
    "rebind",
    "manual",
    "If the target is a tensor, torch overwrites it in place. Name the part that calls a function, and "
    "write `target = target + value`.",
)
MIXED = Rule(
    "rebind",
    "check",
    "This file uses PyTorch too, so this stays in place. If the target was a TensorFlow tensor, write "
    "`x = x + y`: torch would overwrite it.",
)
_PURE_CALLS = {"len", "str", "int", "tuple", "format"}


def may_overwrite(context: Context, node: ast.AugAssign) -> bool:
    """Whether torch may do this in place, on a tensor."""
    old, operand = context.value(node.target), context.value(node.value)
    if type(node.op) not in OPERATORS or operand.must(v.TEXT | v.MAPPING):
        return False
    return old.may(v.TENSOR) or (old.may(v.UNKNOWN) and not old.may(v.TEXT) and not operand.must(v.SEQUENCE))


def assignment(context: Context, node: ast.AugAssign) -> None:
    """Write out an augmented assignment whose target may be a tensor."""
    if type(node.op) not in OPERATORS:
        return
    target, operator = node.target, OPERATORS[type(node.op)]
    rule = diagnose(context, target, operator.symbol, node.value)
    overwrites = may_overwrite(context, node)
    # Only for these kinds is `x = x + y` the same as `x += y`.
    immutable = context.value(target).must(v.TENSOR | v.NUMBER)
    if rule and rule.level == "check":
        if immutable or not overwrites:
            context.report(rule, node)
        rule = None
    if not (rule or overwrites):
        return
    # An update such as `weight -= step` must still reach a torch parameter.
    if "torch" in context.packages and not immutable:
        context.report(MIXED, node)
        return
    if any(map(_has_effect, ast.walk(target))):
        context.report(SIDE_EFFECT, node)
        return
    context.report(rule or REBIND, node)
    again = context.editor.edited(target, node)
    if immutable and not rule:
        _write(context, node, f"{again} {operator.symbol} ", "", _binds_within(node.value, operator.binding))
        return
    context.editor.ungroup(node.value, node)
    if function := function_for(context, node, target, node.op, node.value):
        _write(context, node, f"{function}({again}, ", ")")
    else:
        _write(context, node, f'{context.bridge("op")}({again}, "{operator.symbol}=", ', ")")


def _write(context: Context, node: ast.AugAssign, before: str, after: str, group: bool = False) -> None:
    """Turn `target += value` into `target = {before}value{after}`."""
    editor, value = context.editor, node.value
    group |= isinstance(value, ast.Yield | ast.YieldFrom)
    group |= isinstance(value, ast.Tuple) and not editor.is_bracketed(value)
    group &= editor.end(value) == editor.end(node)
    start = editor.after(node.target)[1]
    end = editor.code.index(b"=", start) + 1
    editor.replace(start, end, "=")
    editor.open(editor.next_token(end), before + "(" * group)
    editor.close(editor.end(node), ")" * group + after)


def _has_effect(node: ast.AST) -> bool:
    if isinstance(node, ast.Call):
        return last_name(node.func) not in _PURE_CALLS
    return isinstance(node, ast.NamedExpr | ast.Await | ast.Yield | ast.YieldFrom)


def _binds_within(node: ast.expr, binding: int) -> bool:
    """Whether an expression needs parentheses to the right of an operator that binds so tightly."""
    if isinstance(node, ast.BinOp):
        return type(node.op) not in OPERATORS or OPERATORS[type(node.op)].binding <= binding
    if isinstance(node, ast.UnaryOp):
        return isinstance(node.op, ast.Not)
    return isinstance(node, ast.BoolOp | ast.Compare | ast.IfExp | ast.Lambda)
