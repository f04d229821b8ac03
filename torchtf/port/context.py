"""What a rule can ask about a module, and do to it."""

import ast
from functools import cached_property
from typing import Literal, NamedTuple

from torchtf.port import coverage
from torchtf.port.edits import Editor, Located
from torchtf.port.findings import Finding, Level, Use
from torchtf.port.inference import Inference
from torchtf.port.values import NOTHING, UNKNOWN, Value

_SUBJECT_LENGTH = 80


class Rule(NamedTuple):
    """A kind of finding. With `once`, only its first place in each function or file is reported."""

    name: str
    level: Level
    advice: str
    once: Literal["", "function", "file"] = ""


class Context:
    """One module: its text, the values of its expressions, and what has been found in it."""

    def __init__(self, tree: ast.Module, code: bytes) -> None:
        self.tree = tree
        self.editor = Editor(code)
        self.inference = Inference(tree)
        self.findings: list[Finding] = []
        self.uses: list[Use] = []
        self.new_imports: set[str] = set()
        self._reported: set[tuple[Rule, object]] = set()
        self._sound_strings: dict[ast.AST, bool] = {}

    def value(self, node: ast.AST) -> Value:
        """What an expression may be."""
        value = self.inference.values[node]
        return value if value.kinds else Value(UNKNOWN)

    def parent(self, node: ast.AST) -> ast.AST:
        """The node that holds this one."""
        return self.inference.places[node][0]

    def call_of(self, node: ast.expr) -> ast.Call | None:
        """The call that has this node as its function."""
        parent = self.parent(node)
        return parent if isinstance(parent, ast.Call) and parent.func is node else None

    def defines(self, attribute: str) -> bool:
        """Whether the module has an attribute or method of its own by this name."""
        return attribute in self._own_attributes

    def report(self, rule: Rule, node: Located, subject: str = "") -> None:
        """Record a finding at a node."""
        if rule.once:
            *inner, module = self.inference.places[node][1].visible
            key = (rule, inner[-1].node if inner and rule.once == "function" else module.node)
            if key in self._reported:
                return
            self._reported.add(key)
        editor, start = self.editor, self.editor.start(node)
        if not subject:
            excerpt = editor.code[start : min(editor.end(node), start + 8 * _SUBJECT_LENGTH)]
            subject = " ".join(excerpt.decode(errors="ignore").split())
            subject = subject if len(subject) <= _SUBJECT_LENGTH else subject[: _SUBJECT_LENGTH - 3] + "..."
        column = editor.column(node)
        self.findings.append(Finding(rule.level, rule.name, subject, rule.advice, node.lineno, column))

    def rewrites(self, rule: Rule, node: Located) -> bool:
        """Record a rewrite, and say whether to make it. One that cannot be made is left to a person."""
        string = self._enclosing_string(node)
        if string and not self._sound(string):
            advice = f"Move this out of the f-string, and port the file again. {rule.advice}"
            self.report(Rule(rule.name, "manual", advice), string, ast.unparse(node))
            return False
        self.report(rule, node)
        return True

    def quoted(self, text: str, at: Located) -> str:
        """A string literal that may stand at a node."""
        string = self._enclosing_string(at)
        return f"'{text}'" if string and '"' in self.editor.text(string) else f'"{text}"'

    def tf(self, name: str, at: ast.AST) -> str:
        """How to spell one of TensorFlow's names at a node."""
        for alias in self._aliases:
            root = self.inference.meaning(alias, at)
            is_root = root and root.path in coverage.ROOTS and not root.may(UNKNOWN)
            if root and is_root and coverage.lookup(f"{root.path}.{name}").covered:
                return f"{alias}.{name}"
        return f"{self._import('torchtf', 'import torchtf')}.{name}"

    def bridge(self, name: str) -> str:
        """How to spell a helper of `torchtf.bridge`."""
        if self.inference.summaries.values.get((self.tree, "bridge"), NOTHING).path == "torchtf.bridge":
            return f"bridge.{name}"
        return f"{self._import('bridge', 'from torchtf import bridge')}.{name}"

    def is_builtin(self, name: str, at: ast.AST) -> bool:
        """Whether a builtin has its usual meaning at a node."""
        return self.inference.meaning(name, at) is None

    def _import(self, name: str, statement: str) -> str:
        alias = name
        while alias in self._names:
            alias = f"tf_{alias}"
        self.new_imports.add(statement if alias == name else f"{statement} as {alias}")
        return alias

    @cached_property
    def packages(self) -> set[str]:
        """The packages that the module imports."""
        nodes = self.inference.values
        names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
        names += [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]
        return {name.partition(".")[0] for name in names}

    @cached_property
    def _names(self) -> set[str]:
        used = {node.id for node in self.inference.values if isinstance(node, ast.Name)}
        return used | {name for _, name in self.inference.bindings()}

    @cached_property
    def _aliases(self) -> list[str]:
        values = self.inference.summaries.values
        return sorted({key[1] for key in self.inference.bindings() if values[key].path in coverage.ROOTS})

    @cached_property
    def _own_attributes(self) -> set[str]:
        stored = {key for key in self.inference.summaries.values if isinstance(key, str)}
        return stored | {name for owner, name in self.inference.bindings() if isinstance(owner, ast.ClassDef)}

    def _enclosing_string(self, node: ast.AST) -> ast.JoinedStr | None:
        string = None
        while not isinstance(node, ast.stmt):
            node = self.parent(node)
            string = node if isinstance(node, ast.JoinedStr) else string
        return string

    def _sound(self, string: ast.JoinedStr) -> bool:
        """Whether the positions within an f-string are true. Before Python 3.12, some are not."""
        if string not in self._sound_strings:
            fields = [node.value for node in ast.walk(string) if isinstance(node, ast.FormattedValue)]
            try:
                found = [ast.parse(f"({self.editor.text(field)})", mode="eval").body for field in fields]
            except (SyntaxError, IndexError):
                found = []
            distinct = len({(field.lineno, field.col_offset) for field in fields}) == len(fields)
            self._sound_strings[string] = distinct and [*map(ast.dump, found)] == [*map(ast.dump, fields)]
        return self._sound_strings[string]
