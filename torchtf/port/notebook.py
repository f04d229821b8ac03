"""Porting the bytes of a notebook. Only the source of the cells that change is written again."""

import json
import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from torchtf.port import magics
from torchtf.port.findings import Finding, Refusal, Result
from torchtf.port.module import parse, port_module
from torchtf.port.script import check_output

_PUNCTUATION = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()


class _Cell(NamedTuple):
    number: int
    code: bytes
    # Where its "source" stands in the JSON text.
    start: int
    end: int


def port_notebook(data: bytes) -> tuple[bytes, Result]:
    """The ported notebook, and what was found in it. Cells count from 1, text cells included."""
    try:
        encoding = json.detect_encoding(data)
        text = data.decode(encoding)
        cells = _code_cells(text)
    except (ValueError, RecursionError) as error:
        raise Refusal(f"it is not a readable notebook ({error})") from None
    result = Result(lines=sum(len(cell.code.splitlines()) for cell in cells))
    masked = [_as_python(cell, result) for cell in cells]
    # The cells share their names, so they are read as one module.
    starts = accumulate((len(cell.code) + 1 for cell in cells), initial=0)
    spans = [(start, start + len(cell.code)) for start, cell in zip(starts, cells, strict=False)]
    ported = port_module(b"\n".join(cell.code for cell in cells), b"\n".join(masked), spans)
    first_lines = list(accumulate((len((cell.code + b"\n").splitlines()) for cell in cells), initial=1))

    def place(line: int) -> dict[str, int]:
        index = bisect_right(first_lines, line) - 1
        return {"cell": cells[index].number, "line": line - first_lines[index] + 1}

    result.findings += [finding._replace(**place(finding.line or 1)) for finding in ported.findings]  # type: ignore[arg-type]
    result.uses = [use._replace(**place(use.line)) for use in ported.uses]  # type: ignore[arg-type]
    pieces, done = [], 0
    for cell, code in zip(cells, ported.parts, strict=True):
        if code != cell.code:
            check_output(magics.mask(code) or b"")
            pieces += [text[done : cell.start], _dumped(code.decode(), text[cell.start : cell.end])]
            done = cell.end
    result.changed = bool(pieces)
    return "".join([*pieces, text[done:]]).encode(encoding) if pieces else data, result


def _as_python(cell: _Cell, result: Result) -> bytes:
    """A cell with its magics masked. One that cannot be read is reported and masked whole."""
    masked = magics.mask(cell.code)
    if masked is None:
        if re.search(rb"tensorflow|\btf\.", cell.code):
            advice = "The body of this cell magic is not rewritten. Port it as a file of its own."
            magic = cell.code.split(maxsplit=1)[0].decode()
            result.findings.append(Finding("manual", "cell-magic", magic, advice, 1, 1, cell.number))
        return magics.blank(cell.code)
    try:
        parse(masked)
    except Refusal as refusal:
        result.findings.append(
            refusal.finding._replace(advice="This cell is left as it was.", cell=cell.number)
        )
        return magics.blank(cell.code)
    return masked


def _code_cells(text: str) -> list[_Cell]:
    notebook = json.loads(text)
    if not isinstance(notebook, dict) or not isinstance(notebook.get("cells"), list):
        raise ValueError("it has no list of cells, as format 4 has")
    match notebook:
        case {"metadata": {"kernelspec": {"language": str(name)}}} if not name.lower().startswith("python"):
            if "tensorflow" in text:
                raise ValueError(f"its language is {name}, and only Python is ported")
            return []
    cells = []
    start, _ = _fields(text, text.index("{"))["cells"]
    for number, (cell, (at, _)) in enumerate(zip(notebook["cells"], _members(text, start), strict=True), 1):
        match cell:
            case {"cell_type": "code", "source": str() | list() as source} if all(
                isinstance(s, str) for s in source
            ):
                cells.append(_Cell(number, "".join(source).encode(), *_fields(text, at)["source"]))
            case {"cell_type": "code"}:
                raise ValueError(f"the source of cell {number} is not text")
            case {"cell_type": "markdown" | "raw"}:
                pass
            case _:
                raise ValueError(f"cell {number} is not of type code, markdown or raw")
    return cells


def _members(text: str, at: int) -> Iterator[tuple[int, int]]:
    """The spans of the items of the JSON array at an offset, or of an object's keys and values in turn."""
    at += 1
    while text[start := _PUNCTUATION.match(text, at).end()] not in "]}":  # type: ignore[union-attr]
        at = _DECODER.raw_decode(text, start)[1]
        yield start, at


def _fields(text: str, at: int) -> dict[str, tuple[int, int]]:
    spans = _members(text, at)
    return {json.loads(text[start:end]): next(spans) for start, end in spans}


def _dumped(code: str, old: str) -> str:
    """A cell's source as JSON, laid out like the JSON that it replaces."""
    if old.startswith('"'):
        return json.dumps(code, ensure_ascii=old.isascii())
    inner = old[1:-1]
    lead, trail = inner[: len(inner) - len(inner.lstrip())], inner[len(inner.rstrip()) :]
    lines = (json.dumps(line, ensure_ascii=old.isascii()) for line in re.findall(r"[^\n]*\n|[^\n]+", code))
    return f"[{lead}{(',' + (lead or ' ')).join(lines)}{trail}]"
