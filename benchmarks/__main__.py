"""Run benchmark suites, each in a process of its own: `python -m benchmarks [SUITE [ARGUMENT ...]]`."""

import importlib
import subprocess
import sys

SUITES = ["reduce3", "merges", "arrays", "metrics", "training", "ops"]


def main() -> None:
    """Run the named suite with its arguments, or every suite that needs neither a GPU nor an input."""
    if len(sys.argv) > 1:
        del sys.argv[0]
        importlib.import_module(f"benchmarks.{sys.argv[0]}").main()
    else:
        for suite in SUITES:
            subprocess.run([sys.executable, "-m", "benchmarks", suite], check=True)


main()
