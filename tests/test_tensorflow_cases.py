"""Edge cases, each with the value or the error that TensorFlow 2.22 gave."""

import json
from pathlib import Path

import numpy as np
import pytest

import torchtf as tf
from tests.harness import T
from tests.harness.compare import assert_same

CASES = json.loads((Path(__file__).parent / "data/tf_cases.json").read_text(encoding="utf-8"))
ERRORS = {"TypeError": TypeError, "ValueError": ValueError, **vars(tf.errors)}


@pytest.mark.routes
@pytest.mark.parametrize(
    "case", [case for case in CASES if not case["why"].startswith("quirk:")], ids=lambda case: case["expr"]
)
def test_case(case):
    if "error" in case:
        with pytest.raises(ERRORS[case["error"]]):
            eval(case["expr"], {"tf": tf, "np": np})
    else:
        expected = np.array(case["value"], object).astype(case["dtype"]).reshape(case["shape"])
        assert_same(eval(case["expr"], {"tf": tf, "np": np}), T(expected))
