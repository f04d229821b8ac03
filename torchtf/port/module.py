"""Porting the text of one module."""

import ast
import re
import warnings
from typing import NamedTuple

from torchtf.port import coverage, imports, names, rules
from torchtf.port import values as v
from torchtf.port.context import Context, Rule
from torchtf.port.expressions import MAX_DEPTH
from torchtf.port.findings import Finding, Refusal, Use

MAX_CODE_BYTES = 4 << 20

_ALREADY = "This file is on torchtf already, so it is not rewritten. If it is TensorFlow code, mend this:"
BOTH = Rule(
    "ported",
    "check",
    "This file imports TensorFlow too, so it is ported. If it compares the two, keep the original.",
)
INDIRECT = Rule(
    "rebind",
    "check",
    "This file does not import TensorFlow, so it is not rewritten. If a tensor can come here, write "
    "`x = x + y`: torch would overwrite it.",
)
# A file without any of these has nothing to report, and is only parsed.
_CLUES = re.compile(rb"tensorflow|tf_keras|tf\b|et_shape|\.shape\s*\.|\.dtype\s*\.|[-+*/%@&|^]=")
_TENSORFLOW_ONLY = {"as_list", "rank", "ndims", "is_fully_defined", "is_floating", "base_dtype"}


class Ported(NamedTuple):
    """The new text of each span of a module, and what was found in it."""

    parts: list[bytes]
    findings: list[Finding]
    uses: list[Use]


def parse(code: bytes) -> ast.Module:
    """The tree of UTF-8 source, or a refusal that gives the cause."""
    if len(code) > MAX_CODE_BYTES:
        raise Refusal(f"it has more than {MAX_CODE_BYTES >> 20} MiB of code")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(re.sub(rb"\r(?!\n)", b"\n", code).decode())
    except SyntaxError as error:
        raise Refusal(f"it does not parse: {error.msg}", error.lineno) from None
    except ValueError as error:
        raise Refusal(f"it does not parse: {error}") from None
    except (RecursionError, MemoryError):
        raise Refusal(f"the code is nested more than {MAX_DEPTH} levels deep") from None


def port_module(code: bytes, python: bytes, spans: list[tuple[int, int]]) -> Ported:
    """Port the spans of UTF-8 `code`. `python` is `code` with anything that is not Python masked."""
    tree = parse(python)
    if not _CLUES.search(python):
        return Ported([code[start:end] for start, end in spans], [], [])
    context = Context(tree, code)
    names.inspect_names(context)
    packages = context.packages
    if "torchtf" in packages and (not imports.swap(context, rewrite=False) or _compares(context)):
        _report_rewrites(context)
    elif context.uses or packages & {"tensorflow", "tf_keras"} or _handles_tensors(context):
        for node in imports.statements(context):
            if any(coverage.within(path, "torchtf") for path in imports.paths(node)):
                context.report(BOTH, node)
        rules.apply(context)
        first_use = min((edit.start for edit in context.editor.edits), default=0)
        names.shorten_paths(context)
        imports.swap(context, rewrite=True)
        if context.new_imports:
            imports.add_needed(context, first_use)
    else:
        imports.swap(context, rewrite=False)
        if not packages & {"torch", "jax"}:
            _report_overwrites(context)
    findings = sorted(set(context.findings), key=lambda finding: (finding.line, finding.column, finding))
    return Ported(context.editor.result(spans), findings, sorted(context.uses, key=lambda use: use.line))


def _handles_tensors(context: Context) -> bool:
    """Whether a module that does not import TensorFlow shows that it is given TensorFlow's tensors."""
    return any(
        isinstance(node, ast.Attribute)
        and node.attr in _TENSORFLOW_ONLY
        and context.value(node.value).must(v.SHAPES | v.DTYPES)
        for node in context.inference.values
    )


def _compares(context: Context) -> bool:
    """Whether a module uses `torchtf.testing`, and so imports both libraries on purpose."""
    return any(coverage.within(value.path, "torchtf.testing") for value in context.inference.values.values())


def _report_rewrites(context: Context) -> None:
    """Say what porting would change, and change nothing: here `x += y` may be meant as torch has it."""
    rules.apply(context)
    context.editor.edits.clear()
    context.findings = [
        found._replace(level="check", advice=f"{_ALREADY} {found.advice}")
        if found.level == "rewrite"
        else found
        for found in context.findings
    ]


def _report_overwrites(context: Context) -> None:
    for node in context.inference.values:
        if isinstance(node, ast.AugAssign) and rules.augmented.may_overwrite(context, node):
            context.report(INDIRECT, node)
