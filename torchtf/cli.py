"""The `torchtf` command."""

import argparse
from collections.abc import Sequence

from torchtf import _native


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command with these arguments, and return its exit code."""
    parser = argparse.ArgumentParser(prog="torchtf")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("info", help="say which native kernels are loaded and, if none are, why")
    parser.parse_args(argv)
    print(_native.describe())
    return 0
