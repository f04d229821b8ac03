"""Settings that all tests and docstring examples share."""

import os

import numpy as np
import pytest
import torch
from hypothesis import HealthCheck, settings

import torchtf

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# oneDNN's replacements vary with the processor, and differ from TensorFlow's own kernels at the edges.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")

# This module puts torchtf.metrics in its own place, so it has no examples to collect.
collect_ignore = ["torchtf/keras/metrics.py"]

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    report_multiple_bugs=False,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--examples", type=int, default=30, help="draws for each op in the differential suite")


@pytest.fixture(autouse=True, scope="session")
def _doctest_names(doctest_namespace):
    doctest_namespace.update(tf=torchtf, torch=torch, np=np)
