"""`tf.compat.v2`, which is the top level under another name."""

from typing import Any

import torchtf
from torchtf import *  # noqa: F403


def __getattr__(name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(name)
    return getattr(torchtf, name)
