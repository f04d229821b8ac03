"""What records are made of. It imports neither TensorFlow nor Hypothesis, so it runs on any machine."""

from tests.harness.calls import Call, DType, T, bools, call, floats, ints
from tests.harness.draw import (
    ALL,
    COMPLEX,
    FLOATING,
    INDEX,
    INEXACT,
    INTEGER,
    NUMERIC,
    REAL,
    SIGNED,
    UNSIGNED,
    Draw,
)
from tests.harness.registry import Difference, Record, differences, gradient_of, record, records

__all__ = [
    "ALL",
    "COMPLEX",
    "FLOATING",
    "INDEX",
    "INEXACT",
    "INTEGER",
    "NUMERIC",
    "REAL",
    "SIGNED",
    "UNSIGNED",
    "Call",
    "DType",
    "Difference",
    "Draw",
    "Record",
    "T",
    "bools",
    "call",
    "differences",
    "floats",
    "gradient_of",
    "ints",
    "record",
    "records",
]
