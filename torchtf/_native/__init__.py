"""The kernel libraries, and the one mechanism that picks an op's route."""

from torchtf._native.loading import instruction_set, instruction_sets, use_instruction_set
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
