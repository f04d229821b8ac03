"""Code that looks at the text or the type of a tensor, shape or dtype, both of which become torch's."""

import ast
import re

from torchtf.port import coverage
from torchtf.port import values as v
from torchtf.port.context import Context, Rule
from torchtf.port.syntax import last_name

TEXT = Rule(
    "text",
    "check",
    "The text of a tensor, shape or dtype is torch's. If code reads it, as a key or a file name, make it "
    "from bridge.numpy(x), tuple(x.shape) or bridge.dtype(x.dtype).name.",
)
VARIABLE = Rule(
    "isinstance",
    "check",
    "A Variable is a tf.Tensor here, but not in TensorFlow. If one can come here and must not pass, add "
    "`and not isinstance(x, tf.Variable)`.",
)
TUPLE = Rule("isinstance", "check", "A tensor's shape is a tuple here, but not in TensorFlow.")

_SHOWN = v.TENSOR | v.SHAPES | v.DTYPES
# Names of the functions, keywords and variables whose text is for people.
_FOR_PEOPLE = re.compile(
    r"print|log|debug|info|warn|err|exception|assert|fail|write|title|label|message|msg|desc|repr|__str__",
    re.IGNORECASE,
)
_PERCENT_TEXT = re.compile(r"%[-\d.]*[sr]")


def call(context: Context, node: ast.Call) -> None:
    """`str(x)`, `"{}".format(x)` and `isinstance(x, tf.Tensor)`."""
    path = context.value(node.func).path
    if path in ("builtins.str", "builtins.repr"):
        _text(context, node, node.args)
    elif path == "builtins.isinstance" and len(node.args) == 2:
        _instance(context, node, *node.args)
    match node.func:
        case ast.Attribute(value=ast.Constant(value=str(form)), attr="format") if re.search(
            r"{\w*[}!]", form
        ):
            _text(context, node, [*node.args, *(keyword.value for keyword in node.keywords)])


def field(context: Context, node: ast.FormattedValue) -> None:
    """`f"{x}"`. With a format such as `.2f`, both libraries give the number."""
    if not node.format_spec:
        _text(context, context.parent(node), [node.value])  # type: ignore[arg-type]


def percent(context: Context, node: ast.BinOp) -> None:
    """`"%s" % x`."""
    match node:
        case ast.BinOp(left=ast.Constant(value=str(form)), op=ast.Mod()) if _PERCENT_TEXT.search(form):
            _text(context, node, node.right.elts if isinstance(node.right, ast.Tuple) else [node.right])


def _text(context: Context, node: ast.expr, shown: list[ast.expr]) -> None:
    if any(context.value(each).must(_SHOWN) for each in shown) and not _is_for_people(context, node):
        context.report(TEXT, node)


def _is_for_people(context: Context, node: ast.AST) -> bool:
    """Whether text goes into an error, a log or the like."""
    names = [getattr(context.inference.places[node][1].node, "name", "")]
    while not isinstance(node, ast.stmt):
        child, node = node, context.parent(node)
        match node:
            case ast.Raise():
                return True
            case ast.Assert(msg=message):
                return child is message
            case ast.Call(func=target) | ast.Assign(targets=[target]) | ast.AugAssign(target=target):
                names.append(last_name(target))
            case ast.keyword(arg=str(name)):
                names.append(name)
    return any(map(_FOR_PEOPLE.search, names))


def _instance(context: Context, node: ast.Call, subject: ast.expr, types: ast.expr) -> None:
    value = context.value(subject)
    paths = [context.value(each).path for each in (types.elts if isinstance(types, ast.Tuple) else [types])]
    names = {path.rpartition(".")[2] for path in paths if coverage.home(path)}
    if "Tensor" in names and "Variable" not in names and value.may(v.TENSOR | v.UNKNOWN):
        context.report(VARIABLE, node)
    elif "builtins.tuple" in paths and "TensorShape" not in names and value.must(v.SHAPES):
        context.report(TUPLE, node)
