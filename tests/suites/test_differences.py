"""Each row of docs/differences.md says what both libraries do."""

import ast

import numpy as np
import pytest
import tensorflow

import torchtf
from tests.harness import T, differences
from tests.harness.compare import portable


def plain(value):
    value = portable(value)
    if isinstance(value, (T, np.ndarray, np.generic)):
        value = getattr(value, "array", value).tolist()
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    return float(f"{value:.6g}") if isinstance(value, float) else value


def outcome(code, **names):
    *statements, last = ast.parse(code).body
    scope = {"np": np, **names}
    try:
        exec(compile(ast.Module(statements, []), "<row>", "exec"), scope)
        return str(plain(eval(ast.unparse(last), scope)))
    except Exception as error:
        return type(error).__name__


@pytest.mark.parametrize("row", differences(), ids=lambda row: row.code)
def test_difference(row):
    keras = "metrics" in row.code
    assert outcome(row.code, tf=torchtf, metrics=keras and torchtf.metrics) == row.ours
    if row.run_theirs and row.peer != "ND4J":
        metrics = keras and __import__("tf_keras").metrics
        assert outcome(row.code, tf=tensorflow, metrics=metrics) == row.theirs
