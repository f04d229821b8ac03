"""The kernel libraries, and the one mechanism that picks an op's route."""

from torchtf._core.reading import use_reader
from torchtf._native.loading import instruction_set, instruction_sets, list_reader, use_instruction_set
from torchtf._native.report import describe, native_route
from torchtf._native.routes import accelerate, define

__all__ = [
    "accelerate",
    "define",
    "describe",
    "instruction_set",
    "instruction_sets",
    "native_route",
    "use_instruction_set",
]

use_reader(list_reader())
