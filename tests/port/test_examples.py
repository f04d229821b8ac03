"""The worked example, the Keras layer and the guide's table are true."""

import os
import re
import subprocess
import sys
from pathlib import Path

from examples.porting import check
from torchtf.port import port_source

ROOT = Path(__file__).parents[2]


def test_after_is_what_the_command_writes_and_agrees_with_before():
    text, findings = port_source((ROOT / "examples/porting/before.py").read_text())
    assert text == (ROOT / "examples/porting/after.py").read_text()
    assert not [finding for finding in findings if finding.level == "manual"]
    check.main()


def test_a_keras_layer_that_calls_torchtf_learns():
    command = [sys.executable, "-m", "examples.porting.keras_layer"]
    environment = os.environ | {"KERAS_BACKEND": "torch"}
    output = subprocess.check_output(command, cwd=ROOT, env=environment, text=True)
    before, after = map(float, re.findall(r"\d+\.\d+", output))
    assert after < before / 20


def test_the_guides_rewrites():
    setup = "import numpy as np, tensorflow as tf\ndef f(x, y):\n"
    setup += " t, i, m = tf.tanh(x), tf.shape(x), tf.metrics.Mean()\n "
    guide = (ROOT / "docs/porting.md").read_text().partition("## What is rewritten")[2].partition("\n## ")[0]
    rows = re.findall(r"^\| `([^`]+)` \| `([^`]+)` \|", guide, re.MULTILINE)
    assert len(rows) > 20
    for before, after in rows:
        assert port_source(setup + before)[0].splitlines()[-1].strip() == after
