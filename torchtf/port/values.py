"""What an expression may be at run time, as far as the source shows."""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

# Bits of a plain int: `enum.Flag` would take a third of the time of a whole run.
(
    FLOAT_TENSOR,
    INT_TENSOR,
    SOME_TENSOR,  # of a dtype that the source does not show
    SHAPE,  # of a tensor, so a torch.Size once ported
    SOME_SHAPE,  # of something that may also be a numpy array
    TENSOR_SHAPE,  # a tf.TensorShape before and after
    DTYPE,
    SOME_DTYPE,
    METRIC,
    INT,
    FLOAT,
    NUMPY_FLOAT,  # a scalar, which TensorFlow casts to the dtype of an int tensor beside it
    TEXT,
    LIST,
    TUPLE,
    MAPPING,
    ARRAY,
    NONE,
    OTHER,  # evidently nothing of TensorFlow's, and no number, sequence or array
    UNKNOWN,
) = (1 << bit for bit in range(20))
TENSOR = FLOAT_TENSOR | INT_TENSOR | SOME_TENSOR
PYTHON_NUMBER = INT | FLOAT
NUMBER = PYTHON_NUMBER | NUMPY_FLOAT
SEQUENCE = LIST | TUPLE
SHAPES = SHAPE | SOME_SHAPE
DTYPES = DTYPE | SOME_DTYPE
_TELLING = INT_TENSOR | SOME_TENSOR | SHAPES | DTYPES | METRIC | SEQUENCE | ARRAY | NUMPY_FLOAT


class Value(NamedTuple):
    """The kinds that a value may have.

    `item` is what a container holds, what a tensor of a dtype would be, or what a function of the
    file returns. `path` is the dotted name of something imported.
    """

    kinds: int
    item: Value | None = None
    path: str = ""

    def may(self, kinds: int) -> bool:
        """Whether it may be one of these kinds."""
        return bool(self.kinds & kinds)

    def must(self, kinds: int) -> bool:
        """Whether it is one of these kinds, unless it is None."""
        return bool(self.kinds & kinds) and not self.kinds & ~(kinds | NONE)


NOTHING = Value(0)
ANYTHING = Value(UNKNOWN)


def join(a: Value, b: Value) -> Value:
    """A value that may be either."""
    if a == b:
        return a
    item = join(a.item, b.item) if a.item and b.item else a.item or b.item
    doubt = UNKNOWN if a.path and b.path and a.path != b.path and not a.must(DTYPE) else 0
    return Value(a.kinds | b.kinds | doubt, item, a.path or b.path)


def join_all(values: Iterable[Value]) -> Value:
    """A value that may be any of these."""
    return reduce(join, values, NOTHING)


def telling(value: Value) -> Value:
    """What a value seen in one place suggests for another, where other dtypes than floats may come too."""
    kinds = value.kinds & _TELLING
    kinds |= SOME_TENSOR * value.may(FLOAT_TENSOR)
    return Value(kinds, value.item) if kinds else NOTHING


def holding(kinds: int, item: Value) -> Value:
    """A container. Only two levels are kept, so that `x = [x]` in a loop settles."""
    if item.item and item.item.item:
        item = item._replace(item=Value(item.item.kinds | UNKNOWN))
    return Value(kinds, item)


def element(value: Value) -> Value:
    """What iterating over a value, or indexing it, gives."""
    kinds = value.kinds & (TENSOR | TEXT)
    if value.may(SHAPES | TENSOR_SHAPE):
        kinds |= INT
    if value.may(ARRAY):
        kinds |= ARRAY | NUMBER
    if value.may(UNKNOWN | OTHER):
        kinds |= UNKNOWN
    return join(Value(kinds), value.item or ANYTHING) if value.may(SEQUENCE | MAPPING) else Value(kinds)


def as_tensor(value: Value) -> Value:
    """The tensor that a value converts to."""
    while value.must(SEQUENCE) and value.item:
        value = value.item
    if value.must(INT | INT_TENSOR | SHAPES | TENSOR_SHAPE):
        return Value(INT_TENSOR)
    if value.must(NUMBER | FLOAT_TENSOR):
        return Value(FLOAT_TENSOR)
    return Value(SOME_TENSOR | value.kinds & INT_TENSOR) if value.kinds else NOTHING


def arithmetic(a: Value, b: Value, divides: bool) -> Value:
    """What a binary operator gives in TensorFlow."""
    if not a.kinds or not b.kinds:
        return NOTHING
    either = a.kinds | b.kinds
    kinds = 0
    if either & TENSOR:
        # Both operands have one dtype, so either of them shows it.
        if divides or any(v.must(FLOAT | FLOAT_TENSOR) for v in (a, b)):
            kinds = FLOAT_TENSOR
        elif any(v.must(INT_TENSOR) for v in (a, b)):
            kinds = INT_TENSOR
        else:
            kinds = either & TENSOR
        if a.must(TENSOR) or b.must(TENSOR):
            return Value(kinds)
    if a.must(TEXT):
        return Value(TEXT)
    if a.may(NUMBER) and b.may(NUMBER):
        kinds |= FLOAT if divides or a.must(FLOAT) or b.must(FLOAT) else either & PYTHON_NUMBER
        kinds |= either & NUMPY_FLOAT
    kinds |= either & (SHAPES | TENSOR_SHAPE | SEQUENCE | MAPPING | TEXT | ARRAY | OTHER | UNKNOWN)
    if a.must(SHAPES | TENSOR_SHAPE) or b.must(SHAPES | TENSOR_SHAPE):
        return Value(kinds & ~(LIST | UNKNOWN))
    if either & UNKNOWN and (divides or a.must(FLOAT) or b.must(FLOAT)):
        kinds |= FLOAT
    return Value(kinds, join(a, b).item if kinds & (SEQUENCE | MAPPING) else None)
