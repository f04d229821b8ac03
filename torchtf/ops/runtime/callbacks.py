"""Arguments that are functions."""

from collections.abc import Callable
from typing import Any

Function = Callable[..., Any]


def require_callable(op: str, /, **functions: Any) -> None:
    """Raise unless each named argument can be called."""
    for arg, value in functions.items():
        if not callable(value):
            raise TypeError(f"{op}: {arg} must be callable, not {type(value).__name__}")
