"""The results of a run, for people and for tools."""

import json
import textwrap
from collections import Counter
from collections.abc import Iterator

from torchtf.port.findings import Finding, Level, Result, Use

_HEADINGS: dict[Level, str] = {
    "error": "Could not be ported",
    "manual": "Needs a person",
    "check": "Worth a check",
    "rewrite": "Mended by `torchtf port`",
}
_FIRST_PLACES = 5
_WIDTH = 100


def needs_person(results: list[Result]) -> bool:
    """Whether anything will not work until a person changes it."""
    return any(finding.level in ("error", "manual") for result in results for finding in result.findings)


def _totals(results: list[Result]) -> dict[str, int]:
    uses = [use for result in results for use in result.uses]
    levels = Counter(finding.level for result in results for finding in result.findings)
    return {
        "files": len(results),
        "lines": sum(result.lines for result in results),
        "changed_files": sum(result.changed for result in results),
        "names": len({use.name for use in uses}),
        "covered_names": len({use.name for use in uses if use.covered}),
        "uses": len(uses),
        "covered_uses": sum(use.covered for use in uses),
        **{level: levels[level] for level in _HEADINGS},
    }


def as_json(results: list[Result]) -> str:
    """Totals, each name with its uses, and each finding."""
    names: dict[str, dict] = {}
    for result in results:
        for use in result.uses:
            entry = names.setdefault(use.name, {"covered": use.covered, "uses": []})
            entry["uses"].append({"path": result.path, "line": use.line, "cell": use.cell})
    findings = [
        {"path": result.path, **finding._asdict()} for result in results for finding in result.findings
    ]
    return json.dumps(
        {"totals": _totals(results), "names": dict(sorted(names.items())), "findings": findings}
    )


def as_text(results: list[Result], everything: bool, written: bool) -> str:
    """A summary, with findings grouped by their advice. `everything` lists all places of each."""
    return "\n".join(map(printable, _lines(results, everything, written)))


def printable(text: str) -> str:
    """Text with control characters escaped, so that a file's name or code cannot drive the terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _place(path: str, item: Finding | Use) -> str:
    return path + (f":cell {item.cell}" if item.cell else "") + (f":{item.line}" if item.line else "")


def _lines(results: list[Result], everything: bool, written: bool) -> Iterator[str]:
    for covered, heading in ((True, "Covered"), (False, "Not covered")):
        names = Counter(use.name for result in results for use in result.uses if use.covered == covered)
        if names:
            shown = names.most_common(None if everything else 40)
            listed = [f"{name}\xa0({count})" for name, count in shown]
            listed += [f"and {len(names) - len(shown)} more"] * (len(names) > len(shown))
            yield f"{heading}: {_count(len(names), 'name')}"
            yield from (line.replace("\xa0", " ") for line in _wrapped(", ".join(listed), "  "))
            yield ""
    for level, heading in reversed(_HEADINGS.items()):
        groups: dict[str, list[str]] = {}
        for result in results:
            for finding in result.findings:
                if finding.level == level:
                    groups.setdefault(finding.advice, []).append(
                        f"{_place(result.path, finding)}: {finding.subject}"
                    )
        if groups:
            yield f"{heading}: {_count(sum(map(len, groups.values())), 'place')}"
            for advice, places in sorted(groups.items(), key=lambda group: -len(group[1])):
                # What stops the code from working is always listed in full.
                shown_places = (
                    places if everything or level in ("error", "manual") else places[:_FIRST_PLACES]
                )
                yield from _wrapped(advice, "  ")
                yield from (f"    {place}" for place in shown_places)
                if len(places) > len(shown_places):
                    yield f"    and {len(places) - len(shown_places):,} more (--all lists them)"
            yield ""
    totals = _totals(results)
    yield (
        f"{_count(totals['files'], 'file')}, {_count(totals['lines'], 'line')}. "
        f"{totals['covered_uses']:,} of {_count(totals['uses'], 'use')} of TensorFlow covered. "
        f"{_count(totals['changed_files'], 'file')} {'rewritten' if written else 'to rewrite'}, "
        f"{_count(totals['error'] + totals['manual'], 'place')} for a person, {totals['check']:,} to check."
    )


def _wrapped(text: str, indent: str) -> list[str]:
    return textwrap.wrap(
        text, _WIDTH, initial_indent=indent, subsequent_indent=indent, break_long_words=False
    )
