"""What the porting helper has to say about a file."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Level = Literal["error", "manual", "check", "rewrite"]


class Finding(NamedTuple):
    """One remark about one place. Lines and columns count from 1, within the cell for a notebook.

    The level is `error` (left as it was), `manual` (will not work until a person changes it), `check`
    (runs, but the source does not show that it is the same) or `rewrite` (mended by `port`).
    """

    level: Level
    rule: str
    subject: str
    advice: str
    line: int | None = None
    column: int | None = None
    cell: int | None = None


class Use(NamedTuple):
    """One mention of a TensorFlow name."""

    name: str
    covered: bool
    line: int
    cell: int | None = None


@dataclass
class Result:
    """The outcome for one file."""

    path: str = ""
    lines: int = 0
    changed: bool = False
    uses: list[Use] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    diff: bytes = b""


class Refusal(ValueError):
    """A file cannot be ported, for the cause given."""

    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(cause)
        self.finding = Finding("error", "not-ported", cause, "Left as it was.", line)
