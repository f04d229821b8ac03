"""The name of a kernel library. `setup.py` runs this file too, so it imports nothing of the package."""

import hashlib
from pathlib import Path


def binary_name(csrc: Path, library: str) -> str:
    """The file stem of the `"cpu"` or `"cuda"` library built from `csrc`.

    It holds a digest of the sources, so a stale binary is known for one before any of its code runs.
    """
    digest = hashlib.sha256()
    for directory in (csrc, csrc / library):
        for path in sorted(directory.glob("*")):
            if path.suffix in (".h", ".cpp", ".cu", ".cuh") and not path.name.startswith("."):
                digest.update(path.name.encode() + path.read_bytes())
    return f"{library}_{digest.hexdigest()[:12]}"
