"""`x.shape` is a `torch.Size`, which lacks the methods of a `tf.TensorShape`."""

import ast

from torchtf.port import values as v
from torchtf.port.context import Context, Rule

SHAPE = Rule("shape", "rewrite", "A tensor's shape is a torch.Size, which is a tuple and no TensorShape.")

# No other common type has these, so they show that their owner is a shape.
_TELLING = {
    *("as_list", "ndims", "num_elements", "is_fully_defined", "assert_is_fully_defined", "assert_has_rank"),
    *("assert_same_rank", "assert_is_compatible_with"),
    *("with_rank", "with_rank_at_least", "with_rank_at_most"),
}
_ATTRIBUTES = _TELLING | {
    *("rank", "dims", "concatenate", "merge_with", "is_compatible_with", "most_specific_compatible_shape"),
}
_TESTS = (ast.If, ast.UnaryOp, ast.BoolOp)


def restore(context: Context, node: ast.expr) -> None:
    """Give a shape the meaning of a TensorShape again."""
    evident = context.value(node).must(v.SHAPE)
    context.editor.wrap(node, context.tf("TensorShape", node) if evident else context.bridge("shape"))


def attribute(context: Context, node: ast.Attribute) -> None:
    """`shape.as_list()`, `shape.rank` and the like."""
    if node.attr == "value":
        _dimension_value(context, node)
    if node.attr not in _ATTRIBUTES:
        return
    owner = context.value(node.value)
    told = owner.may(v.UNKNOWN) and node.attr in _TELLING and not context.defines(node.attr)
    if not (owner.may(v.SHAPES) or told) or not context.rewrites(SHAPE, node):
        return
    whole, builtin = (context.call_of(node), "list") if node.attr == "as_list" else (node, "len")
    short = node.attr in ("as_list", "rank", "ndims") and owner.may(v.SHAPES)
    if short and whole and builtin == "list" and _picks_one(context, whole):
        context.editor.retail(whole, node.value, "", "")
    elif short and whole and context.is_builtin(builtin, node):
        context.editor.retail(whole, node.value, f"{builtin}(", ")")
    else:
        restore(context, node.value)


def _picks_one(context: Context, node: ast.expr) -> bool:
    """Whether only one item of this list is read, so that the shape itself will do."""
    parent = context.parent(node)
    reads = isinstance(parent, ast.Subscript) and parent.value is node and isinstance(parent.ctx, ast.Load)
    return reads and context.value(parent.slice).must(v.INT)  # type: ignore[attr-defined]


def _dimension_value(context: Context, node: ast.Attribute) -> None:
    """`x.shape[0].value`, from the days when a dimension was an object."""
    shape = node.value.value if isinstance(node.value, ast.Subscript) else None
    if shape and context.value(shape).may(v.SHAPES | v.TENSOR_SHAPE) and context.rewrites(SHAPE, node):
        context.editor.retail(node, node.value, "", "")


def is_tested(context: Context, node: ast.expr) -> bool:
    """Whether Python asks for the truth of an expression."""
    parent = context.parent(node)
    return isinstance(parent, _TESTS) or getattr(parent, "test", None) is node


def truth(context: Context, node: ast.expr) -> None:
    """`if x.shape:`. A scalar's TensorShape is true, and its torch.Size is not."""
    if context.value(node).must(v.SHAPES) and is_tested(context, node) and context.rewrites(SHAPE, node):
        restore(context, node)


def call(context: Context, node: ast.Call) -> None:
    """`x.get_shape()`, `x.set_shape(s)` and `isinstance(s, tf.TensorShape)`."""
    editor = context.editor
    match node:
        case ast.Call(func=ast.Attribute(value=tensor, attr="get_shape" | "set_shape" as name)):
            owner = context.value(tensor)
            possible = owner.may(v.TENSOR | v.UNKNOWN) and not owner.path and not context.defines(name)
            count = len(node.args) + len(node.keywords)
            if not (possible or owner.must(v.TENSOR)) or count != (name == "set_shape"):
                return
            if not context.rewrites(SHAPE, node):
                return
            if name == "get_shape":
                editor.retail(node, tensor, "", ".shape")
            else:
                inside = editor.after(node.func)[1] + 1
                comma = "," if editor.code[inside : inside + 1].isspace() else ", "
                editor.open(editor.start(node), f"{context.tf('ensure_shape', node)}(")
                editor.replace(editor.after(tensor)[0], inside, comma + editor.comments(tensor, inside))
        case ast.Call(func=ast.Name(id="isinstance"), args=[subject, types]):
            members = types.elts if isinstance(types, ast.Tuple) else [types]
            asks = any(context.value(member).path.endswith(".TensorShape") for member in members)
            if asks and context.value(subject).may(v.SHAPES | v.UNKNOWN) and context.rewrites(SHAPE, node):
                restore(context, subject)
