"""The examples and the code in the docs run, and do what they say."""

import doctest
import re
import runpy
import shlex
import shutil
from pathlib import Path

import nbclient
import nbformat
import numpy as np
import pytest
import torch

import torchtf
from torchtf import cli

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.routes
def test_training_example_learns(capsys):
    runpy.run_path(str(ROOT / "examples/train_digits.py"), run_name="__main__")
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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, tmp_path, monkeypatch):
    text = page.read_text(encoding="utf-8")
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", text):
        assert (page.parent / target).exists(), f"{page.name} links to {target}"

    monkeypatch.chdir(tmp_path)
    scope = {"tf": torchtf, "torch": torch, "np": np}
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS)
    for code in re.findall(r"^```(?:python|pycon)\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        if code.startswith(">>>"):
            session = doctest.DocTestParser().get_doctest(code, scope, page.name, None, 0)
            assert not runner.run(session, clear_globs=False).failed
            scope = session.globs
        else:
            exec(code, scope)


def test_the_pages_commands(tmp_path, monkeypatch, capsys):
    text = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    blocks = "".join(re.findall(r"^```(?:sh|console)\n(.*?)^```", text, re.MULTILINE | re.DOTALL))
    for path in re.findall(r"\b(?:examples|scripts)/[\w./]+", blocks):
        assert (ROOT / path).exists(), path

    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples/porting", "examples/porting")
    Path("my_project").mkdir()
    shutil.copy("examples/porting/before.py", "my_project")
    commands = {tuple(shlex.split(line, True)) for line in re.findall(r"^torchtf (.*)", blocks, re.MULTILINE)}
    assert commands
    for command in commands:
        assert cli.main(command) == 0, command
    assert Path("my_project_torch/before.py").read_text() == Path("examples/porting/after.py").read_text()
