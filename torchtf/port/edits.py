"""Changes to source text at the positions of its syntax tree. Every other byte stays as it is."""

import ast
import re
from bisect import bisect_left, bisect_right
from itertools import pairwise
from typing import NamedTuple

Located = ast.expr | ast.stmt

_LINE_END = re.compile(rb"\r\n|\r|\n")
# What may stand between an operand and the operator, dot or bracket that follows it.
_CLOSING = re.compile(rb"(?:(?:\s|\\|#[^\r\n]*(?![^\r\n]))*\))*")
_BLANK = re.compile(rb"(?:\s|\\|#[^\r\n]*)*")
_COMMENT = re.compile(rb"#[^\r\n]*\s*")
_WORDS = re.compile(rb"[\w\x80-\xff]{2}")


class _Edit(NamedTuple):
    start: int
    # Edits are made children first. At one position, what closes goes before what opens, inner calls
    # close first, and outer calls open first.
    order: tuple[int, int]
    end: int
    text: bytes


class Editor:
    """The UTF-8 text of a module, and the edits to it."""

    def __init__(self, code: bytes) -> None:
        self.code = code
        self.line_starts = [0, *(match.end() for match in _LINE_END.finditer(code))]
        first = _LINE_END.search(code)
        self.newline = first[0].decode() if first else "\n"
        # The bytes that continue a character.
        self._trailing = [match.start() for match in re.finditer(rb"[\x80-\xbf]", code)]
        self.edits: list[_Edit] = []

    def start(self, node: Located) -> int:
        """The offset of a node's first byte."""
        return self.line_starts[node.lineno - 1] + node.col_offset

    def end(self, node: Located) -> int:
        """The offset after a node's last byte."""
        assert node.end_lineno and node.end_col_offset is not None
        return self.line_starts[node.end_lineno - 1] + node.end_col_offset

    def column(self, node: Located) -> int:
        """The column of a node, in characters from 1."""
        line, start = self.line_starts[node.lineno - 1], self.start(node)
        return start - line + 1 - (bisect_left(self._trailing, start) - bisect_left(self._trailing, line))

    def text(self, node: Located) -> str:
        """A node as it was written."""
        return self.code[self.start(node) : self.end(node)].decode(errors="replace")

    def after(self, operand: ast.expr) -> tuple[int, int]:
        """Where an operand ends, its parentheses included, and where the next token starts."""
        closed = _CLOSING.match(self.code, self.end(operand)).end()  # type: ignore[union-attr]
        return closed, self.next_token(closed)

    def next_token(self, at: int) -> int:
        """Skip blanks and comments."""
        return _BLANK.match(self.code, at).end()  # type: ignore[union-attr]

    def is_bracketed(self, node: ast.Tuple) -> bool:
        """Whether a tuple has its own parentheses."""
        if not node.elts:
            return True
        opened = self.code.count(b"(", self.start(node), self.start(node.elts[0]))
        return opened > self.code.count(b")", self.end(node.elts[0]), self.after(node.elts[0])[0])

    def comments(self, operand: ast.expr, end: int) -> str:
        """The comments between an operand and an offset, each with the line break after it."""
        found = b"".join(_COMMENT.findall(self.code, self.after(operand)[0], end))
        return f"  {found.decode()}" if found else ""

    def open(self, at: int, text: str) -> None:
        """Insert text that goes before whatever starts here."""
        self.edits.append(_Edit(at, (1, -len(self.edits)), at, text.encode()))

    def close(self, at: int, text: str) -> None:
        """Insert text that goes after whatever ends here."""
        self.edits.append(_Edit(at, (0, len(self.edits)), at, text.encode()))

    def replace(self, start: int, end: int, text: str) -> None:
        """Replace a span that holds no other edit."""
        self.edits.append(_Edit(start, (2, 0), end, text.encode()))

    def wrap(self, node: ast.expr, function: str) -> None:
        """Make a node the argument of a call."""
        self.open(self.start(node), f"{function}(")
        self.close(self.end(node), ")")

    def ungroup(self, operand: ast.expr, whole: Located) -> None:
        """Drop the parentheses around an operand of `whole`, which is about to become an argument."""
        start, end = self.start(operand), self.end(operand)
        within = self.start(whole) < start and end < self.end(whole)
        needed = isinstance(operand, ast.Tuple | ast.Yield | ast.YieldFrom | ast.NamedExpr)
        if within and not needed and self.code[start - 1 : start] + self.code[end : end + 1] == b"()":
            self.replace(start - 1, start, "")
            self.replace(end, end + 1, "")

    def retail(self, node: ast.expr, owner: ast.expr, before: str, tail: str) -> None:
        """Turn `owner.whatever()`, which is `node`, into `{before}owner{tail}`."""
        start, end = self.after(owner)[0], self.end(node)
        if comments := self.comments(owner, end):
            before, tail = f"({before}", f"{tail}{comments})"
        elif before:
            self.ungroup(owner, node)
        self.open(self.start(node), before)
        self.replace(start, end, tail)

    def separate(self, left: ast.expr, symbol: str, text: str) -> None:
        """Put `text` straight after an operand, in place of the operator `symbol` that follows it."""
        closed, operator = self.after(left)
        end = re.compile(symbol.replace(" ", r"[\s\\]+").encode() if "in" in symbol else b"." * len(symbol))
        end_of_operator = end.match(self.code, operator).end()  # type: ignore[union-attr]
        gap = self.code[closed:operator].decode()
        spaced = self.code[end_of_operator : end_of_operator + 1]
        if gap.strip(" \t"):
            self.replace(closed, end_of_operator + (spaced == b" "), text + gap)
        else:
            self.replace(closed, end_of_operator, text + ("" if spaced.isspace() else " "))

    def edited(self, node: ast.expr, statement: ast.stmt) -> str:
        """A part of the latest statement, with the edits made to it."""
        first, floor = len(self.edits), self.start(statement)
        while first and self.edits[first - 1].start >= floor:
            first -= 1
        return _apply(self.code, sorted(self.edits[first:]), self.start(node), self.end(node)).decode()

    def result(self, spans: list[tuple[int, int]]) -> list[bytes]:
        """Each of these spans, edited."""
        edits = sorted(self.edits)
        return [_apply(self.code, edits, start, end) for start, end in spans]


def _apply(code: bytes, edits: list[_Edit], start: int, end: int) -> bytes:
    parts = []
    first, last = (
        find(edits, at, key=lambda e: e.start) for find, at in ((bisect_left, start), (bisect_right, end))
    )
    for edit in edits[first:last]:
        if edit.end <= end:
            parts += [code[start : edit.start], edit.text]
            start = edit.end
    parts = [part for part in (*parts, code[start:end]) if part]
    # In `return(x).numpy()`, only the bracket that is replaced kept two words apart.
    return b"".join(
        b" " + part if _WORDS.fullmatch(before[-1:] + part[:1]) else part
        for before, part in pairwise([b"", *parts])
    )
