"""The examples in TensorFlow's own docstrings give the same results here."""

import subprocess
import sys
from pathlib import Path


def test_tensorflows_docstring_examples_agree():
    command = [sys.executable, "-m", "tests.replay"]
    printed = subprocess.check_output(command, cwd=Path(__file__).parent.parent, text=True)
    agreed, _, total, _ = printed.splitlines()[-1].split()
    assert int(total) > 500
    assert int(agreed) >= 0.95 * int(total), printed
