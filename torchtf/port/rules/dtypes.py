"""A dtype is a `torch.dtype`, which lacks the attributes of a `tf.DType`."""

import ast

from torchtf.port import values as v
from torchtf.port.context import Context, Rule

DTYPE = Rule("dtype", "rewrite", "A dtype is a torch.dtype: it has other attributes, and equals only itself.")

# No other common type has these, so they show that their owner is a dtype.
_TELLING = {"is_floating", "base_dtype", "real_dtype", "as_numpy_dtype", "is_unsigned"}
_ATTRIBUTES = _TELLING | {
    *("is_integer", "is_bool", "is_numeric", "is_quantized", "is_compatible_with"),
    *("max", "min", "limits", "name", "size"),
}


def attribute(context: Context, node: ast.Attribute) -> None:
    """`dtype.is_floating`, `dtype.max` and the like."""
    if node.attr not in _ATTRIBUTES:
        return
    owner = context.value(node.value)
    # A float has the method `is_integer()`, and a dtype has the attribute.
    telling = node.attr in _TELLING or (node.attr == "is_integer" and not context.call_of(node))
    told = owner.may(v.UNKNOWN) and telling and not context.defines(node.attr)
    if not (owner.may(v.DTYPES) or told) or not context.rewrites(DTYPE, node):
        return
    if owner.must(v.DTYPES) and node.attr in ("is_floating", "base_dtype"):
        tail = ".is_floating_point" if node.attr == "is_floating" else ""
        context.editor.retail(node, node.value, "", tail)
    else:
        context.editor.wrap(node.value, context.bridge("dtype"))
