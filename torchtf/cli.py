"""The `torchtf` command."""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from torchtf import _native

_EXIT_CODES = (
    "Exit codes: 0, nothing needs a person; 1, something does, or a file could not be ported; "
    "2, the command could not run."
)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command with these arguments, and return its exit code."""
    parser = _parser()
    options = parser.parse_args(argv)
    if options.command == "info":
        print(_native.describe())
        return 0
    if options.output and len(options.paths) > 1:
        parser.error("-o takes one source")
    if options.jobs is not None and options.jobs < 1:
        parser.error(f"--jobs must be at least 1, not {options.jobs}")
    if options.diff and options.json:
        parser.error("--diff and --json both write to standard output: choose one")
    try:
        from torchtf.port import report, tree
    except ModuleNotFoundError as error:
        print(f'torchtf {options.command} needs {error.name}: pip install "torchtf[port]"', file=sys.stderr)
        return 2
    try:
        if options.output:
            results = tree.copy(options.paths[0], options.output, options.force, options.jobs)
        else:
            results = tree.process(options.paths, options.in_place, options.diff, options.jobs)
    except (tree.UsageError, OSError) as error:
        print(f"torchtf {options.command}: {report.printable(str(error))}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        advice = "No file is half written. Run it again to finish" + ", with --force" * bool(options.output)
        print(f"torchtf {options.command}: interrupted. {advice}.", file=sys.stderr)
        return 130
    written = bool(options.output or options.in_place)
    text = report.as_json(results) if options.json else report.as_text(results, options.all, written)
    stream = sys.stderr if options.diff else sys.stdout
    encoding = stream.encoding or "utf-8"
    try:
        if options.diff:
            sys.stdout.buffer.write(b"".join(result.diff for result in results))
            sys.stdout.flush()
        print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)
    except BrokenPipeError:
        # A reader such as `head` has seen enough. Python would complain again as it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return int(report.needs_person(results))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="torchtf", description="Port TensorFlow code to PyTorch.")
    commands = parser.add_subparsers(dest="command", required=True)
    shared = argparse.ArgumentParser(add_help=False)
    shared.add_argument(
        "paths", nargs="+", type=Path, metavar="PATH", help="a Python file, notebook or folder"
    )
    shared.add_argument("--json", action="store_true", help="print the report as JSON")
    shared.add_argument(
        "--all", action="store_true", help="list every name and place, not only the first few"
    )
    shared.add_argument(
        "-j", "--jobs", type=int, help="how many processes to use (default: one for each core)"
    )

    summary = "say which TensorFlow names the code uses, which are covered, and what needs a person"
    scan = commands.add_parser(
        "scan", parents=[shared], help=summary, description=summary, epilog=_EXIT_CODES
    )
    scan.set_defaults(output=None, in_place=False, diff=False)

    summary = "rewrite TensorFlow code to run on torchtf"
    port = commands.add_parser(
        "port", parents=[shared], help=summary, description=summary, epilog=_EXIT_CODES
    )
    where = port.add_mutually_exclusive_group(required=True)
    where.add_argument("-o", "--output", type=Path, metavar="DST", help="write a ported copy here")
    where.add_argument("--diff", action="store_true", help="print the changes, and write nothing")
    where.add_argument("--in-place", action="store_true", help="write over the source files")
    port.add_argument("--force", action="store_true", help="write into DST even if it exists")

    commands.add_parser("info", help="say which native kernels are loaded and, if none are, why")
    return parser
