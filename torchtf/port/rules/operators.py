"""Operators that mean something else on torch tensors."""

import ast
from typing import NamedTuple

from torchtf.port import coverage
from torchtf.port import values as v
from torchtf.port.context import Context, Rule
from torchtf.port.rules import shapes
from torchtf.port.syntax import repeats
from torchtf.port.values import Value

OPERAND = Rule("operand", "rewrite", "torch's operators take no list, tuple or numpy array beside a tensor.")
DIVISION = Rule("division", "rewrite", "Integer tensors divide to float64 in TensorFlow, float32 in torch.")
FLOOR = Rule("division", "rewrite", "The backward pass of torch's // raises; TensorFlow's gives no gradient.")
RECIPROCAL = Rule("division", "rewrite", "torch divides a number by a tensor in two steps, and rounds twice.")
MAYBE_DIVISION = Rule(
    "division",
    "check",
    "The source does not show the dtype. If this divides int32 or int64 tensors, write tf.truediv(x, y): "
    "TensorFlow gives float64, and torch's operator float32.",
)
MAYBE_OPERAND = Rule(
    "operand",
    "check",
    "The source does not show what stands beside this tensor. If it can be a numpy array or a list, write "
    "tf.convert_to_tensor(value, tensor.dtype): torch promotes to an array's dtype, and equals no list.",
)
NUMPY_FLOAT = Rule(
    "operand", "rewrite", "A numpy float makes a float of an integer tensor in torch, but not in TensorFlow."
)
UNSEEN = Rule(
    "unseen",
    "check",
    "The source does not show what this operator and others in its function work on. They are right for "
    "numbers and for tensors, but not for a tensor beside a numpy value or a list. If a caller passes one, "
    "convert it with tf.convert_to_tensor, or annotate the parameters and port the original again.",
    once="function",
)


class Operator(NamedTuple):
    """An operator's symbol, TensorFlow's function for it if there is just one, and how tightly it binds."""

    symbol: str
    function: str
    binding: int = 0


OPERATORS: dict[type, Operator] = {
    ast.BitOr: Operator("|", "", 1),
    ast.BitXor: Operator("^", "", 2),
    ast.BitAnd: Operator("&", "", 3),
    ast.Add: Operator("+", "add", 5),
    ast.Sub: Operator("-", "subtract", 5),
    ast.Mult: Operator("*", "multiply", 6),
    ast.MatMult: Operator("@", "matmul", 6),
    ast.Div: Operator("/", "truediv", 6),
    ast.FloorDiv: Operator("//", "math.floordiv", 6),
    ast.Mod: Operator("%", "math.floormod", 6),
    ast.Pow: Operator("**", "pow", 7),
    ast.Eq: Operator("==", "equal"),
    ast.NotEq: Operator("!=", "not_equal"),
    ast.Lt: Operator("<", "less"),
    ast.LtE: Operator("<=", "less_equal"),
    ast.Gt: Operator(">", "greater"),
    ast.GtE: Operator(">=", "greater_equal"),
}
_CONVERTED = v.SEQUENCE | v.SHAPES | v.TENSOR_SHAPE | v.ARRAY
_FLOATING = v.FLOAT | v.FLOAT_TENSOR


def diagnose(context: Context, left: ast.expr, symbol: str, right: ast.expr) -> Rule | None:
    """Why torch's operator may not do for these operands."""
    a, b = context.value(left), context.value(right)
    if a.must(v.TEXT) or b.must(v.TEXT):
        return None
    for one, other, node in ((a, b, right), (b, a, left)):
        if one.may(v.TENSOR) and other.may(_CONVERTED):
            return OPERAND
        if (
            one.may(v.INT_TENSOR | v.SOME_TENSOR | v.UNKNOWN)
            and other.may(v.NUMPY_FLOAT)
            and not other.may(v.ARRAY)
        ):
            return NUMPY_FLOAT
        if one.may(v.SHAPES) and other.may(v.LIST) and symbol in ("+", "==", "!="):
            return shapes.SHAPE
        if one.may(v.UNKNOWN) and _wants_tensor(one, symbol, other, node):
            return OPERAND
    either, floating = Value(a.kinds | b.kinds), a.must(_FLOATING) or b.must(_FLOATING)
    if symbol == "//" and either.may(v.TENSOR | v.UNKNOWN) and (floating or either.may(v.FLOAT_TENSOR)):
        return FLOOR
    if symbol == "/" and a.must(v.NUMBER) and b.may(v.TENSOR) and getattr(left, "value", None) not in (1, 2):
        return RECIPROCAL
    if symbol == "/" and not floating and either.may(v.INT_TENSOR):
        return DIVISION
    if symbol == "/" and either.may(v.SOME_TENSOR | v.UNKNOWN) and not either.may(_FLOATING):
        return MAYBE_DIVISION
    for one, other in ((a, b), (b, a)):
        if one.may(v.TENSOR) and other.must(v.UNKNOWN):
            return MAYBE_OPERAND
    return UNSEEN if a.may(v.UNKNOWN) and b.may(v.UNKNOWN) and not either.may(v.TENSOR | v.TEXT) else None


def _wants_tensor(unknown: Value, symbol: str, operand: Value, node: ast.expr) -> bool:
    """Whether an operand suggests that the unknown value beside it is a tensor."""
    if operand.may(v.ARRAY) and operand.must(v.ARRAY | v.NUMBER):
        return True
    if not operand.must(v.SEQUENCE | v.SHAPES) or symbol in ("%", "|", "&", "^"):
        return False
    if symbol not in ("+", "*", "==", "!="):
        return True
    numeric = v.as_tensor(operand) != Value(v.SOME_TENSOR) and not unknown.may(v.SEQUENCE)
    if symbol == "*":
        return numeric and not repeats(node)
    # A tuple of ints beside `+` or `==` nearly always meets a shape, and a torch.Size takes it.
    return numeric and (operand.must(v.LIST) or v.element(operand).may(v.FLOAT))


def function_for(context: Context, node: ast.AST, left: ast.expr, op: ast.AST, right: ast.expr) -> str:
    """TensorFlow's own function for an operator, if an operand is sure to be a tensor."""
    a, b = context.value(left), context.value(right)
    symbol, name, _ = OPERATORS[type(op)]
    if symbol in ("==", "!=") and (a.may(v.NONE | v.UNKNOWN) or b.may(v.NONE | v.UNKNOWN)):
        return ""
    if a.may(v.TEXT | v.OTHER) or (symbol == "+" and a.may(v.SHAPES | v.TENSOR_SHAPE)):
        return ""
    return context.tf(name, node) if name and (a.must(v.TENSOR) or b.must(v.TENSOR)) else ""


def call_bridge(context: Context, node: ast.expr, left: ast.expr, symbol: str) -> None:
    """Turn `left + right` into `bridge.op(left, "+", right)`."""
    context.editor.separate(left, symbol, f", {context.quoted(symbol, node)},")
    context.editor.wrap(node, context.bridge("op"))


def _feeds_an_op(context: Context, node: ast.expr) -> bool:
    """Whether this is an argument of a TensorFlow function, as a mask is."""
    parent = context.parent(node)
    return isinstance(parent, ast.Call) and bool(coverage.home(context.value(parent.func).path))


def mend(context: Context, node: ast.expr, left: ast.expr, op: ast.AST, right: ast.expr) -> None:
    """Replace an operator by a call, if it needs that."""
    symbol = OPERATORS[type(op)].symbol
    rule = diagnose(context, left, symbol, right)
    if rule in (UNSEEN, MAYBE_OPERAND) and symbol in ("==", "!=") and _feeds_an_op(context, node):
        rule = OPERAND
    if rule and rule.level == "check":
        context.report(rule, node)
    elif rule and context.rewrites(rule, node):
        context.editor.ungroup(left, node)
        context.editor.ungroup(right, node)
        if function := function_for(context, node, left, op, right):
            context.editor.separate(left, symbol, ",")
            context.editor.wrap(node, function)
        else:
            call_bridge(context, node, left, symbol)


def binary(context: Context, node: ast.BinOp) -> None:
    """`x * [1, 2]`, `i / j` and `x.shape + [1]`."""
    if type(node.op) not in OPERATORS:
        return
    if isinstance(node.op, ast.Add) and not context.value(node.left).may(v.TENSOR):
        for shape, other in ((node.left, node.right), (node.right, node.left)):
            if context.value(shape).must(v.SHAPES):
                plain = context.value(other).must(v.TUPLE | v.SHAPES | v.TENSOR_SHAPE | v.TEXT)
                if not plain and context.rewrites(shapes.SHAPE, node):
                    shapes.restore(context, shape)
                return
    mend(context, node, node.left, node.op, node.right)
