"""Calls of metrics and of libraries that take numpy arrays, and the attributes that only a graph has."""

import ast
import re

from torchtf.port import values as v
from torchtf.port.context import Context, Rule

METRIC = Rule(
    "metric-call", "rewrite", "Calling a metric gives the running value in Keras, here the batch's."
)
NUMPY = Rule("numpy", "rewrite", "torch's numpy() refuses a tensor that needs a gradient or is on a GPU.")
GRAPH = Rule(
    "graph",
    "manual",
    "A torch tensor belongs to no graph. Use it in place of ref() and eval(); drop op and graph.",
)
NAME = Rule("graph", "check", "Only a Variable has a name. That of any other tensor is None.")
COPY = Rule("copy", "check", "No gradient passes through a copy of a torch tensor. Use tf.identity.")
SLICE_OBJECT = Rule(
    "slice", "check", "If this slices a tensor, write bridge.sliced(x)[index]: torch takes no negative step."
)
OPERATOR = Rule(
    "operator",
    "check",
    "If this is given tensors, use tf.add, tf.truediv and so on: torch's operator differs.",
)
_OPERATOR_FUNCTIONS = {f"operator.{name}" for name in ("truediv", "iadd", "isub", "imul", "itruediv", "ipow")}
_TAKE_ARRAYS = {"numpy", "scipy", "pandas", "sklearn", "matplotlib", "seaborn"}
# These take a torch method for numpy's, or give uint8 for bool. The others give the right values, or raise.
_MISREADS_TENSORS = re.compile(
    r"numpy\.(size|nonzero|argwhere|\w*split|is(nan|inf|finite)|signbit|logical_\w+|(not_)?equal"
    r"|(less|greater)(_equal)?)"
)
_DIFFERENTIABLE = v.FLOAT_TENSOR | v.SOME_TENSOR
_GRAPH_ATTRIBUTES = {"op", "graph", "name", "eval", "ref", "experimental_ref", "consumers"}


def call(context: Context, node: ast.Call) -> None:
    """`metric(y_true, y_pred)`, `x.numpy()` and `np.mean(x)`."""
    function, editor = context.value(node.func), context.editor
    if function.may(v.METRIC):
        if not context.rewrites(METRIC, node):
            return
        # At the top level of a notebook, the value of a statement may be shown.
        statement = context.parent(node)
        unused = isinstance(statement, ast.Expr) and context.parent(statement) is not context.tree
        if function.must(v.METRIC) and unused:
            editor.close(editor.after(node.func)[0], ".update_state")
        else:
            editor.wrap(node.func, context.bridge("running"))
    elif function.path.partition(".")[0] in _TAKE_ARRAYS:
        suspect = v.TENSOR | v.UNKNOWN if _MISREADS_TENSORS.fullmatch(function.path) else v.TENSOR
        for argument in (*node.args, *(keyword.value for keyword in node.keywords)):
            value = context.value(argument)
            is_tensor = value.may(suspect) or (
                value.must(v.SEQUENCE) and v.element(value).may(_DIFFERENTIABLE)
            )
            is_whole = not isinstance(argument, ast.Starred | ast.GeneratorExp)
            if is_tensor and is_whole and context.rewrites(NUMPY, argument):
                editor.wrap(argument, context.bridge("numpy"))
    elif function.path in ("copy.copy", "copy.deepcopy"):
        if any(context.value(argument).may(_DIFFERENTIABLE) for argument in node.args):
            context.report(COPY, node)
    elif function.path == "builtins.slice":
        if len(node.args) == 3 and isinstance(node.args[2], ast.UnaryOp):
            context.report(SLICE_OBJECT, node)
    elif isinstance(node.func, ast.Attribute) and node.func.attr == "numpy":
        possible = context.value(node.func.value).may(v.TENSOR | v.UNKNOWN) and not node.args + node.keywords
        if possible and context.rewrites(NUMPY, node):
            editor.retail(node, node.func.value, f"{context.bridge('numpy')}(", ")")


def operator_function(context: Context, node: ast.Attribute) -> None:
    """`operator.iadd` and the like."""
    if context.value(node).path in _OPERATOR_FUNCTIONS:
        context.report(OPERATOR, node)


def graph_attribute(context: Context, node: ast.Attribute) -> None:
    """`x.op`, `x.ref()` and the like."""
    if node.attr in _GRAPH_ATTRIBUTES and context.value(node.value).must(v.TENSOR):
        context.report(NAME if node.attr == "name" else GRAPH, node)
