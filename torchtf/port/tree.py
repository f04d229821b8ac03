"""Turning paths into jobs, and running the jobs on all cores."""

import gc
import os
import re
import shutil
import signal
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from tqdm import tqdm

from torchtf.port import files
from torchtf.port.files import Job
from torchtf.port.findings import Finding, Refusal, Result

_CODE_SUFFIXES = (".py", ".pyw", ".ipynb")
_SHEBANG = re.compile(rb"#!.*\bpython")
# Folders of other people's code, and of copies. They are carried over, but not ported.
_FOREIGN = {
    ".git",
    ".hg",
    ".svn",
    ".tox",
    ".ipynb_checkpoints",
    "__pycache__",
    "node_modules",
    "site-packages",
}
# Below this many files, starting processes takes longer than the work.
_PARALLEL_FROM = 32
_LINK = Finding("check", "link", "symbolic link", "A link is kept as a link. What it leads to is not ported.")


class UsageError(Exception):
    """The command cannot start. Nothing has been written."""


def process(
    sources: Iterable[Path], in_place: bool = False, diff: bool = False, jobs: int | None = None
) -> list[Result]:
    """Port the code under these paths, and keep the outcome only if `in_place`."""
    notes: list[Result] = []
    found: dict[Path, Job] = {}
    for source in sources:
        _require(source)
        for path, is_code in _walk(source, notes) if source.is_dir() else [(source, True)]:
            if is_code:
                real = path.resolve()
                found.setdefault(real, Job(path, diff=diff))
                if in_place:
                    path = real if path.is_symlink() else path
                    found[real] = Job(path, path)
    return _run(list(found.values()), jobs) + notes


def copy(source: Path, destination: Path, force: bool = False, jobs: int | None = None) -> list[Result]:
    """Write a ported copy of a file or tree."""
    _require(source)
    if not source.is_dir() and destination.is_dir():
        destination /= source.name
    _check_destination(source, destination, force)
    if not source.is_dir():
        destination.parent.mkdir(parents=True, exist_ok=True)
        return _run([Job(source.resolve() if source.is_symlink() else source, destination)], jobs)
    notes: list[Result] = []
    folders, work = [(source, destination)], []
    for path, is_code in _walk(source, notes):
        target = destination / path.relative_to(source)
        if path.is_dir() and not path.is_symlink():
            # Writing through a link could reach anywhere, even the source.
            if target.is_symlink() or (target.exists() and not target.is_dir()):
                raise UsageError(f"{target} is in the way of a folder")
            folders.append((path, target))
        else:
            work.append(Job(path, target, is_code))
    for folder, target in folders:
        target.mkdir(folder.stat().st_mode & 0o777 | 0o700, parents=True, exist_ok=True)
    results = _run(work, jobs)
    for folder, target in reversed(folders):
        shutil.copymode(folder, target)
    return [
        result for job, result in zip(work, results, strict=True) if job.is_code or result.findings
    ] + notes


def _require(source: Path) -> None:
    if not (source.is_file() or source.is_dir()):
        raise UsageError(
            f"{source} is not a file or folder" if source.exists() else f"{source} does not exist"
        )


def _check_destination(source: Path, destination: Path, force: bool) -> None:
    old, new = source.resolve(), destination.resolve()
    if old.is_relative_to(new) or new.is_relative_to(old):
        raise UsageError(f"{destination} overlaps {source}. Choose another place, or use --in-place")
    if destination.is_dir() and source.is_dir() and not any(destination.iterdir()):
        return
    if os.path.lexists(destination) and not force:
        raise UsageError(f"{destination} exists. Choose another place, or pass --force to write over it")


def _walk(root: Path, notes: list[Result]) -> Iterator[tuple[Path, bool]]:
    """Everything under a folder, and whether it is code to port. What cannot be taken goes to `notes`."""

    def unreadable(error: OSError) -> None:
        notes.append(
            Result(error.filename, findings=[Refusal(f"it cannot be read ({error.strerror})").finding])
        )

    foreign: set[Path] = set()
    for name, folders, names in os.walk(root, onerror=unreadable):
        folder = Path(name)
        if folder != root and (folder.parent in foreign or folder.name in _FOREIGN or "pyvenv.cfg" in names):
            foreign.add(folder)
        folders.sort()
        for path in (folder / entry for entry in sorted(folders + names)):
            is_code = folder not in foreign and _is_code(path)
            if path.is_symlink():
                # In a copy, an absolute link still leads to the source.
                is_inner = Path(os.path.realpath(path)).is_relative_to(root.resolve())
                leads_out = not is_inner or path.readlink().is_absolute()
                if leads_out and folder not in foreign and (is_code or path.is_dir()):
                    notes.append(Result(str(path), findings=[_LINK]))
                yield path, False
            elif path.is_file() or path.is_dir():
                yield path, is_code and path.is_file()
            else:
                notes.append(Result(str(path), findings=[Refusal("it is not a regular file").finding]))


def _is_code(path: Path) -> bool:
    """Whether a file is Python, by its suffix or, for a command without one, by its first line."""
    if path.suffix or not path.is_file() or not os.access(path, os.R_OK):
        return path.suffix.lower() in _CODE_SUFFIXES
    with path.open("rb") as file:
        return bool(_SHEBANG.match(file.readline(256)))


def _start_worker() -> None:
    # Without the freeze, the collector would spend half of the time looking at torch's own objects.
    gc.freeze()
    # On Ctrl-C a worker finishes its files, and the main process alone says what happened.
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _run(work: list[Job], jobs: int | None) -> list[Result]:
    def collect(results: Iterable[Result]) -> list[Result]:
        return list(tqdm(results, total=len(work), unit="file", delay=1, leave=False, disable=None))

    if jobs == 1 or len(work) < _PARALLEL_FROM:
        return collect(map(files.run, work))
    with ProcessPoolExecutor(jobs, initializer=_start_worker) as pool:
        return collect(pool.map(files.run, work, chunksize=8))
