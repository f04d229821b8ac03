"""Parameters that TensorFlow 1 knows under two names."""

from typing import Any


def either(op: str, /, **spellings: Any) -> Any:
    """Return the one of two spellings that was given, or None if neither was."""
    (new, value), (old, other) = spellings.items()
    if value is not None and other is not None:
        raise ValueError(f"{op}: give {new} or its old name {old}, not both")
    return other if value is None else value
