"""Reading, porting and writing one file, so that nothing is lost."""

import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from torchtf.port import diff
from torchtf.port.findings import Refusal, Result
from torchtf.port.module import MAX_CODE_BYTES
from torchtf.port.notebook import port_notebook
from torchtf.port.script import port_script

MAX_NOTEBOOK_BYTES = 256 << 20


class Job(NamedTuple):
    """One file, and where its result goes: nowhere, over itself, or to another place."""

    source: Path
    target: Path | None = None
    is_code: bool = True
    diff: bool = False


def run(job: Job) -> Result:
    """Do a job. Whatever goes wrong becomes a finding, so that the other files go on."""
    result, new = Result(), None
    if job.is_code:
        try:
            result, new = _port(job)
        except Refusal as refusal:
            result.findings = [refusal.finding]
        except OSError as error:
            return _failed(job, f"it cannot be read ({error.strerror})")
        except Exception as error:
            result.findings = [Refusal(f"torchtf failed on it ({type(error).__name__}: {error})").finding]
    result.path = str(job.source)
    try:
        if job.target and new is not None:
            _replace(job.source, job.target, lambda path: path.write_bytes(new))
        elif job.target and job.target != job.source:
            _replace(
                job.source, job.target, lambda path: shutil.copy2(job.source, path, follow_symlinks=False)
            )
    except OSError as error:
        return _failed(job, f"{job.target} cannot be written ({error.strerror or error})")
    return result


def _failed(job: Job, cause: str) -> Result:
    return Result(str(job.source), findings=[Refusal(cause).finding])


def _port(job: Job) -> tuple[Result, bytes | None]:
    is_notebook = job.source.suffix.lower() == ".ipynb"
    limit = MAX_NOTEBOOK_BYTES if is_notebook else MAX_CODE_BYTES
    if job.source.stat().st_size > limit:
        raise Refusal(f"it is larger than {limit >> 20} MiB")
    old = job.source.read_bytes()
    new, result = (port_notebook if is_notebook else port_script)(old)
    # A package such as tensorflow_graphics that imports itself is being ported, so it needs no warning.
    folders = job.source.resolve().parts
    result.findings = [f for f in result.findings if not (f.rule == "companion" and f.subject in folders)]
    if job.diff and result.changed:
        result.diff = diff.unified(os.fsencode(job.source), old, new)
    return result, new if result.changed else None


def _replace(source: Path, target: Path, write: Callable[[Path], object]) -> None:
    """Write a file beside its target and rename it, so that the target is always whole."""
    with tempfile.TemporaryDirectory(prefix=".torchtf-", dir=target.parent) as folder:
        draft = Path(folder, "draft")
        write(draft)
        if not draft.is_symlink():
            if target.exists():
                with draft.open("rb") as written:
                    os.fsync(written.fileno())
            shutil.copymode(source, draft)
        os.replace(draft, target)
