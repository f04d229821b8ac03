"""Each mention of a TensorFlow name: whether torchtf has it, and what differs even so."""

import ast
import inspect

from torchtf.port import coverage
from torchtf.port import values as v
from torchtf.port.context import Context, Rule
from torchtf.port.findings import Use
from torchtf.port.syntax import last_name

RANDOM = Rule(
    "random",
    "check",
    "The distribution is TensorFlow's, but a seed gives other numbers. Refresh stored expected values.",
)
DEVICE = Rule(
    "device",
    "check",
    "This file makes tensors on torch's default device, the CPU. To run on a GPU, start the program with "
    'torch.set_default_device("cuda").',
    once="file",
)
DYNAMIC = Rule(
    "dynamic", "check", "The name is chosen at run time. See that torchtf has each one that it can be."
)
METRIC = Rule(
    "metric-call",
    "check",
    "Calls of this metric that the file shows are rewritten. If other code uses what a call returns, write "
    "bridge.running(metric)(...) there: Keras gives the running value, torchtf the batch's.",
)
CAST = Rule(
    "cast",
    "check",
    "A float outside this dtype's range has no defined result: TensorFlow's depends on its place in the "
    "tensor. If there can be one, use tf.saturate_cast.",
)
SINGULAR = Rule(
    "singular",
    "check",
    "If the matrix can be singular, rounding alone decides the result and whether this raises, here as in "
    "TensorFlow, and the two will not agree.",
)
_INVERTING = ("solve", "inv", "matrix_solve", "matrix_inverse")
_NARROW_INTEGERS = ("uint8", "int8", "uint16", "int16")
PRIVATE_PATH = Rule("import", "rewrite", "torchtf has this under a shorter path.")


def inspect_names(context: Context) -> None:
    """Record every use of TensorFlow, and report those that need a person."""
    for node, value in context.inference.values.items():
        if not value.path or not isinstance(node, ast.Name | ast.Attribute) or not coverage.home(value.path):
            continue
        parent = context.parent(node)
        if not (isinstance(parent, ast.Attribute) and context.value(parent).path):
            _inspect(context, node, value.path)


def shorten_paths(context: Context) -> None:
    """Turn `tensorflow.python.ops.array_ops` into `tensorflow.array_ops`, since that name is torchtf now."""
    for node, value in context.inference.values.items():
        if isinstance(node, ast.Attribute) and value.path in coverage.MOVED:
            root, *_ = ast.unparse(node).split(".")
            meaning = context.inference.meaning(root, node)
            if meaning and meaning.path == "tensorflow" and context.rewrites(PRIVATE_PATH, node):
                text = root + coverage.MOVED[value.path].removeprefix("torchtf")
                context.editor.replace(context.editor.start(node), context.editor.end(node), text)


def _inspect(context: Context, node: ast.expr, path: str) -> None:
    name, entry = coverage.spelled(path), coverage.lookup(path)
    if coverage.is_module(path):
        parent = context.parent(node)
        if isinstance(parent, ast.Call) and context.value(parent.func).path == "builtins.getattr":
            context.report(DYNAMIC, parent)
        return
    if path.startswith("torchtf.bridge"):
        return
    context.uses.append(Use(name, entry.covered, node.lineno))
    if not entry.covered:
        context.report(
            Rule("keras" if coverage.is_keras(path) else "missing", "manual", entry.advice), node, name
        )
        return
    last = path.rpartition(".")[2]
    if ".random." in path or "random_" in last or last == "dropout":
        context.report(RANDOM, node, name)
    call, parameters = context.call_of(node), coverage.parameters(path)
    if call is None or coverage.signature(path) is None:
        return
    if coverage.is_metric(path):
        context.report(METRIC, node, name)
    if last in _INVERTING:
        context.report(SINGULAR, node, name)
    if last == "cast" and _may_overflow(context, call):
        context.report(CAST, call)
    if "device" in parameters and not any(keyword.arg == "device" for keyword in call.keywords):
        context.report(DEVICE, node, name)
    if not any(parameter.kind is inspect.Parameter.VAR_KEYWORD for parameter in parameters.values()):
        for keyword in call.keywords:
            if keyword.arg and keyword.arg not in parameters:
                advice = f"{name} has no such parameter. It takes: {', '.join(parameters)}."
                context.report(Rule("argument", "manual", advice), node, f"{name}({keyword.arg}=...)")


def _may_overflow(context: Context, cast: ast.Call) -> bool:
    """Whether this may cast floats that are not clipped to a narrow integer type."""
    match [*cast.args, *(keyword.value for keyword in cast.keywords)]:
        case [ast.Call(func=function), *_] if last_name(function) == "clip_by_value":
            return False
        case [x, dtype, *_]:
            narrow = (context.value(dtype).path or str(getattr(dtype, "value", ""))).endswith(
                _NARROW_INTEGERS
            )
            return narrow and not context.value(x).must(v.INT_TENSOR | v.INT)
    return False
