"""Masking IPython's syntax, so that a cell parses as Python with every byte in its place."""

import re

# The cell magics whose body is Python.
_PYTHON_CELL = re.compile(rb"%%(?:time|timeit|capture|prun|debug)\b")
_REST = rb"(?:\\\r?\n|[^\r\n])*"
_LINE_MAGIC = re.compile(
    rb"(?P<assigned>[\w.]+(?: *, *[\w.]+)* *= *)?"
    rb"(?:(?P<timed>%time(?:it)? +(?:-[nrp] *\d+ +|-[oqtc] +)*(?!for |while |with |if )(?=\w))|[%!?]"
    + _REST
    + rb")"
    + rb"|[\w.*]+\?\??[ \t]*(?![^\r\n])"
    rb"|(?:pip|conda|cd|ls|cat|mkdir|rm|cp|mv) +(?!if |in |is |and |or |not )[\w~$]" + _REST
)
_INDENT = re.compile(rb"\s*")
_TOKEN = re.compile(
    rb"#[^\r\n]*|\\\r?\n|[][(){}\n]"
    rb"|'''(?:\\.|[^\\])*?(?:'''|\Z)|\"\"\"(?:\\.|[^\\])*?(?:\"\"\"|\Z)"
    rb"|'(?:\\.|[^\\'\n])*'?|\"(?:\\.|[^\\\"\n])*\"?",
    re.DOTALL,
)


def blank(code: bytes) -> bytes:
    """Spaces in place of everything but line ends."""
    return re.sub(rb"[^\r\n]", b" ", code)


def mask(cell: bytes) -> bytes | None:
    """The cell as plain Python of the same length, or None if it is in another language."""
    masked, at = bytearray(cell), _skip_indent(cell, 0)
    if cell.startswith(b"%%", at):
        if not _PYTHON_CELL.match(cell, at):
            return None
        masked[at] = ord("#")
        at += len(cell[at:].splitlines()[0])
    while (at := _skip_indent(cell, at)) < len(cell):
        if magic := _LINE_MAGIC.match(cell, at):
            start = magic.end("assigned") if magic["assigned"] else at
            stand_in = b"_" if not magic["timed"] else b"" if magic["assigned"] else b"_;"
            masked[start : magic.end()] = stand_in + blank(cell[start + len(stand_in) : magic.end()])
            at = magic.end()
        at = _end_of_statement(cell, at)
    return bytes(masked)


def _skip_indent(cell: bytes, at: int) -> int:
    return _INDENT.match(cell, at).end()  # type: ignore[union-attr]


def _end_of_statement(cell: bytes, at: int) -> int:
    """The end of a logical line: a `%` or `!` within brackets or a string starts no magic."""
    depth = 0
    for token in _TOKEN.finditer(cell, at):
        depth += (token[0] in (b"(", b"[", b"{")) - (token[0] in (b")", b"]", b"}"))
        if token[0] == b"\n" and depth <= 0:
            return token.end()
    return len(cell)
