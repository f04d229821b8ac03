"""Swapping TensorFlow's imports for torchtf's, and adding those that the rewrites need."""

import ast
import re

import libcst

from torchtf.port import coverage
from torchtf.port.context import Context, Rule

Import = ast.Import | ast.ImportFrom

SWAP = Rule("import", "rewrite", "torchtf stands in for TensorFlow.")
DYNAMIC = Rule("import", "manual", "This imports TensorFlow by a string. Import torchtf instead.")
_COMPANION = Rule(
    "companion", "check", "This package is built on TensorFlow. Unless ported too, it takes no torch tensors."
)
_KERAS_3 = Rule("keras", "check", "This works with torchtf as Keras 3, if KERAS_BACKEND=torch is set.")
_REST_OF_LINE = re.compile(rb"[ \t]*(?:#[^\r\n]*)?(?![^\r\n])")


def statements(context: Context) -> list[Import]:
    """Every absolute import of a module, at any depth."""
    nodes = context.inference.values
    return [node for node in nodes if isinstance(node, Import) and not getattr(node, "level", 0)]


def paths(node: Import) -> list[str]:
    """The dotted name of each thing that a statement imports."""
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    return [f"{node.module}.{alias.name}".removesuffix(".*") for alias in node.names]


def swap(context: Context, rewrite: bool) -> bool:
    """Say whether torchtf can serve any import. Swap those, if `rewrite`, and report the others."""
    serves = False
    needs_keras = {use.name for use in context.uses if not use.covered and "keras" in use.name}
    for node in statements(context):
        homes = [
            _new_home(context, node, alias, path, needs_keras)
            for alias, path in zip(node.names, paths(node), strict=True)
        ]
        serves |= any(homes)
        if rewrite and any(homes):
            context.report(SWAP, node)
            editor = context.editor
            editor.replace(editor.start(node), editor.end(node), _swapped(context, node, homes))
    for call in context.inference.values:
        match call:
            case ast.Call(func=function, args=[ast.Constant(value=str(name)), *_]) if coverage.within(
                name, "tensorflow"
            ):
                if context.value(function).path.endswith(("import_module", "__import__", "importorskip")):
                    context.report(DYNAMIC, call)
    return serves


def _new_home(
    context: Context, node: Import, alias: ast.alias, path: str, needs_keras: set[str]
) -> str | None:
    """What to import instead of `path`, or None to leave it."""
    package = path.partition(".")[0]
    if package == "keras":
        context.report(_KERAS_3, node, path)
    elif package.startswith("tensorflow_"):
        context.report(_COMPANION, node, package)
    if package not in ("tensorflow", "tf_keras"):
        return None
    if isinstance(node, ast.Import) and not alias.asname:
        path = package
    entry, name = coverage.lookup(path), coverage.spelled(path)
    # torchtf.keras holds only metrics, so a module that also uses layers keeps the Keras it had.
    keras = coverage.is_keras(path)
    if entry.covered and not (keras and any(coverage.within(needed, name) for needed in needs_keras)):
        return coverage.home(path)
    advice = coverage.KERAS_ADVICE if keras else entry.advice
    context.report(Rule("keras" if keras else "missing", "manual", advice), node, f"import {path}")
    return None


def _dotted(name: str) -> libcst.Name | libcst.Attribute:
    owner, _, last = name.rpartition(".")
    return libcst.Attribute(_dotted(owner), libcst.Name(last)) if owner else libcst.Name(last)


def _swapped(context: Context, node: Import, homes: list[str | None]) -> str:
    """The text of an import with these names swapped, its comments and layout kept."""
    editor = context.editor
    module = libcst.parse_module(editor.text(node))
    (old,) = libcst.ensure_type(module.body[0], libcst.SimpleStatementLine).body
    if isinstance(old, libcst.Import):
        names = [_swapped_alias(alias, home) for alias, home in zip(old.names, homes, strict=True)]
        return module.code_for_node(old.with_changes(names=names))
    assert isinstance(old, libcst.ImportFrom)
    if isinstance(old.names, libcst.ImportStar):
        return module.code_for_node(old.with_changes(module=_dotted(homes[0] or "")))
    groups: dict[str, list[libcst.ImportAlias]] = {}
    for alias, home in zip(old.names, homes, strict=True):
        groups.setdefault(home.rpartition(".")[0] if home else "", []).append(alias)
    parts = []
    for package, names in groups.items():
        if not old.lpar:
            names[-1] = names[-1].with_changes(comma=libcst.MaybeSentinel.DEFAULT)
        new = old.with_changes(module=_dotted(package) if package else old.module, names=names)
        parts.append(module.code_for_node(new))
    indent = editor.code[editor.line_starts[node.lineno - 1] : editor.start(node)].decode()
    return ("; " if indent.strip() else editor.newline + indent).join(parts)


def _swapped_alias(alias: libcst.ImportAlias, home: str | None) -> libcst.ImportAlias:
    if home is None:
        return alias
    bound = alias.asname or libcst.AsName(libcst.Name(alias.evaluated_name.partition(".")[0]))
    return alias.with_changes(name=_dotted(home), asname=bound)


def add_needed(context: Context, first_use: int) -> None:
    """Import the helpers that the rewrites call, at the top level and before the offset `first_use`."""
    editor, body, lines = context.editor, context.tree.body, sorted(context.new_imports, reverse=True)
    earlier = [node for node in body if isinstance(node, Import) and editor.end(node) <= first_use]
    tensorflow = [node for node in earlier if any(map(coverage.home, paths(node)))]
    if anchors := tensorflow[:1] or earlier[-1:]:
        rest = _REST_OF_LINE.match(editor.code, editor.end(anchors[0]))
        at, separator = (rest.end(), editor.newline) if rest else (editor.end(anchors[0]), "; ")
        editor.close(at, "".join(separator + line for line in lines))
    else:
        first = body[ast.get_docstring(context.tree) is not None]
        decorators = getattr(first, "decorator_list", None)
        at = editor.line_starts[decorators[0].lineno - 1] if decorators else editor.start(first)
        editor.open(at, "".join(line + editor.newline for line in [*lines, ""]))
