"""A unified diff in linear time. difflib's own search is quadratic in the number of changes."""

import difflib
import io


class _Matcher(difflib.SequenceMatcher):
    """Pairs lines greedily, which is enough since a rewrite moves no line."""

    a: list[bytes]
    b: list[bytes]

    def get_matching_blocks(self) -> list[difflib.Match]:
        blocks, i, j = [], 0, 0
        while found := self._next_pair(i, j):
            (i, j), size = found, 0
            while (
                max(i + size - len(self.a), j + size - len(self.b)) < 0
                and self.a[i + size] == self.b[j + size]
            ):
                size += 1
            blocks.append(difflib.Match(i, j, size))
            i, j = i + size, j + size
        return [*blocks, difflib.Match(len(self.a), len(self.b), 0)]

    def _next_pair(self, i: int, j: int) -> tuple[int, int] | None:
        """The nearest two equal lines from these positions on."""
        old: dict[bytes, int] = {}
        new: dict[bytes, int] = {}
        while i < len(self.a) or j < len(self.b):
            reached = [(old, self.a, i), (new, self.b, j)]
            for seen, lines, at in reached:
                if at < len(lines):
                    seen.setdefault(lines[at], at)
                    if lines[at] in old and lines[at] in new:
                        return old[lines[at]], new[lines[at]]
            i, j = i + 1, j + 1
        return None


def unified(name: bytes, old: bytes, new: bytes) -> bytes:
    """The changes to a file that is not empty, in the form that `patch -p0` applies."""
    before, after = list(io.BytesIO(old)), list(io.BytesIO(new))
    lines = [b"--- %s\t\n" % name, b"+++ %s\t\n" % name]
    for hunk in _Matcher(None, before, after).get_grouped_opcodes():
        (_, i, _, j, _), (_, _, last_i, _, last_j) = hunk[0], hunk[-1]
        lines.append(b"@@ -%d,%d +%d,%d @@\n" % (i + 1, last_i - i, j + 1, last_j - j))
        for tag, i, end_i, j, end_j in hunk:
            lines += [(b" " if tag == "equal" else b"-") + line for line in before[i:end_i]]
            lines += [b"+" + line for line in after[j:end_j] if tag != "equal"]
    return b"".join(
        line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n" for line in lines
    )
