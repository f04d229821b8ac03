"""Lines a second of `torchtf scan` and `torchtf port`, beside `tf_upgrade_v2`.

    pip install --no-deps --target corpus tf-models-official
    python -m benchmarks port corpus/official

Each command runs once, as a user would run it, so its start-up counts.
"""

import argparse
import ast
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

# tf_upgrade_v2 dies on some f-strings. Here it goes on to the next file, and is credited with the lines.
_UPGRADE = """
from tensorflow.tools.compatibility import ast_edits, tf_upgrade_v2_main

process = ast_edits.ASTCodeUpgrader.process_file

def process_or_skip(*arguments, **options):
    try:
        return process(*arguments, **options)
    except Exception:
        return 0, "", []

ast_edits.ASTCodeUpgrader.process_file = process_or_skip
tf_upgrade_v2_main.main()
"""


def seconds(*arguments: str | Path) -> float:
    """The wall time of one Python command. Exit code 1 only says that the code needs a person."""
    start = time.perf_counter()
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
    if done.returncode > 1 or "Traceback" in done.stderr:
        raise SystemExit(done.stderr)
    return time.perf_counter() - start


def main() -> None:
    """Time the commands on a tree, and `port` also on two copies of it, to show how time grows."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tree", type=Path)
    tree = parser.parse_args().tree
    lines = sum(len(path.read_bytes().splitlines()) for path in tree.rglob("*.py"))
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        for copy in "ab":
            shutil.copytree(tree, work / "twice" / copy)
        upgrade = ["--intree", tree, "--outtree", work / "upgraded", "--reportfile", work / "report.txt"]
        port = ["-m", "torchtf", "port"]
        peer = seconds("-c", _UPGRADE, *upgrade)
        rows = [
            ("tf_upgrade_v2", lines, peer),
            ("torchtf scan", lines, seconds("-m", "torchtf", "scan", tree)),
            ("torchtf port", lines, seconds(*port, tree, "-o", work / "ported")),
            ("torchtf port, one process", lines, seconds(*port, tree, "-o", work / "serial", "-j", "1")),
            ("torchtf port, two copies", 2 * lines, seconds(*port, work / "twice", "-o", work / "both")),
        ]
        outputs = [ast.parse(path.read_bytes()) is not None for path in (work / "ported").rglob("*.py")]
    print(f"\n### Porting {tree.name}\n")
    print("| Command | Lines | Time | Lines a second | Against tf_upgrade_v2 (target: 2x) |")
    print("| --- | --- | --- | --- | --- |")
    for label, count, taken in rows:
        rate = count / taken
        print(f"| {label} | {count:,} | {taken:.1f} s | {rate:,.0f} | {rate * peer / lines:.1f}x |")
    print(f"\nAll {len(outputs):,} ported files parse.")
