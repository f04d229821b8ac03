"""Run one benchmark suite, or all that need neither a GPU nor an input, each in a process of its own."""

import argparse
import importlib
import subprocess
import sys

SUITES = ["reduce3", "merges", "arrays", "array_sweep", "metrics", "training", "ops"]
ON_REQUEST = ["chart", "cuda", "port", "port_agreement"]


def main() -> None:
    """Hand the arguments after the suite's name to that suite."""
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("suite", nargs="?", choices=SUITES + ON_REQUEST)
    parser.add_argument("rest", nargs=argparse.REMAINDER, help="for most suites, text that a row must hold")
    if suite := parser.parse_args().suite:
        del sys.argv[0]
        importlib.import_module(f"benchmarks.{suite}").main()
    else:
        for suite in SUITES:
            subprocess.run([sys.executable, "-m", "benchmarks", suite], check=True)


main()
