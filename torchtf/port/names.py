"""Each mention of a TensorFlow name: whether torchtf has it, and what differs even so."""

import ast
import inspect

from torchtf.port import coverage
from torchtf.port.context import Context, Rule
from torchtf.port.findings import Use

RANDOM = Rule(
    "random",
    "check",
    "The distribution is TensorFlow's, but a seed gives other numbers. Refresh stored expected values.",
)
DEVICE = Rule(
    "device",
    "check",
    "This makes its tensor on torch's default device, the CPU. To run on a GPU, start the program with "
    'torch.set_default_device("cuda").',
)
DYNAMIC = Rule(
    "dynamic", "check", "The name is chosen at run time. See that torchtf has each one that it can be."
)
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
    if "device" in parameters and not any(keyword.arg == "device" for keyword in call.keywords):
        context.report(DEVICE, node, name)
    if not any(parameter.kind is inspect.Parameter.VAR_KEYWORD for parameter in parameters.values()):
        for keyword in call.keywords:
            if keyword.arg and keyword.arg not in parameters:
                advice = f"{name} has no such parameter. It takes: {', '.join(parameters)}."
                context.report(Rule("argument", "manual", advice), node, f"{name}({keyword.arg}=...)")
