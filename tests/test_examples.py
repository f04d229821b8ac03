"""The examples and the code in the docs run, and do what they say."""

import re
import runpy
from pathlib import Path

import nbclient
import nbformat
import pytest

ROOT = Path(__file__).parent.parent


@pytest.mark.routes
def test_training_example_learns(capsys):
    runpy.run_path(ROOT / "examples/train_digits.py", run_name="__main__")
    printed = capsys.readouterr().out
    before, after = map(float, re.findall(r"([\d.]+)%", printed))
    assert before < 80
    assert after > 95
    assert "Route: " in printed


def test_notebook_runs():
    notebook = nbformat.read(ROOT / "examples/tour.ipynb", as_version=4)
    nbclient.execute(notebook, cwd=ROOT, timeout=300)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 3
