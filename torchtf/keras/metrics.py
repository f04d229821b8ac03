"""Importing this gives `torchtf.metrics` itself. The star import is for type checkers."""

import sys

import torchtf.metrics
from torchtf.metrics import *  # noqa: F403

sys.modules[__name__] = torchtf.metrics
