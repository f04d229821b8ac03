"""The mark that makes a function or class public."""

from collections.abc import Callable
from typing import TypeVar

_T = TypeVar("_T")


def export(*names: str) -> Callable[[_T], _T]:
    """Give the dotted public names of a definition, such as `"math.reduce_sum"`.

    It changes nothing at run time. `python -m tools.generate` reads these marks, adds every alias
    that TensorFlow has for each name, and writes the namespace modules.
    """
    return lambda definition: definition
