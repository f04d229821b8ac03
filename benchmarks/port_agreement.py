"""How many of a codebase's tensor-only functions compute the same after `torchtf port`, with no edits.

    pip install --no-deps --target corpus tf-models-official tensorflow-addons
    python -m benchmarks port_agreement corpus work

A function counts if it is tensor-only and guessed inputs make the original give finite tensors. What
torchtf covers plays no part in that. The inputs and the ported tree are kept in the second folder.
"""

import argparse
import multiprocessing
import pickle
import subprocess
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from tqdm import tqdm

from benchmarks.corpus import functions, inputs
from torchtf.testing import compare


def choose(corpus: Path) -> dict[str, list[dict]]:
    """The functions that count, each with its inputs."""
    chosen = {}
    candidates = list(functions.tensor_only(corpus))
    for name, node in tqdm(candidates, disable=None):
        try:
            function = functions.load(corpus, name)
        except (ImportError, AttributeError):
            continue
        if calls := inputs.find(function, node):
            chosen[name] = calls
    print(f"{len(candidates)} tensor-only functions, {len(chosen)} with inputs")
    return chosen


def judge(corpus: Path, ported: Path, name: str, calls: list[dict]) -> tuple[str, str]:
    """Whether a function agrees, raises or differs, and how."""
    try:
        new = functions.load(ported, name)
    except Exception as error:
        return "raises", repr(error)
    for call in calls:
        try:
            compare(functions.load(corpus, name), new, kwargs=call)
        except AssertionError as error:
            return "raises" if "the ported function raised" in str(error) else "differs", str(error)
    return "agrees", ""


def main() -> None:
    """Port the corpus, compare each function, and print those that do not agree."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("work", type=Path)
    options = parser.parse_args()
    ported, kept = options.work / "ported", options.work / "inputs.pickle"
    command = [sys.executable, "-m", "torchtf", "port", options.corpus, "-o", ported, "--force"]
    print(subprocess.run(command, stdout=subprocess.PIPE, text=True).stdout.splitlines()[-1])
    if not kept.exists():
        # A guess that fails can leave TensorFlow's global scopes broken.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            kept.write_bytes(pickle.dumps(fresh.submit(choose, options.corpus).result()))
    verdicts: Counter[str] = Counter()
    for name, calls in pickle.loads(kept.read_bytes()).items():
        verdict, detail = judge(options.corpus, ported, name, calls)
        verdicts[verdict] += 1
        if detail:
            print(f"{verdict}: {name}: {detail.splitlines()[0][:250]}")
    print(
        f"{verdicts.total()} functions: {dict(verdicts)}; {verdicts['agrees'] / verdicts.total():.1%} agree"
    )
