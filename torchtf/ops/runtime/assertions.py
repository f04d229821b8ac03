"""Assertions about values, ranks and dtypes.

One about values waits for its device. Under `torch.compile` it stays in the graph, and raises RuntimeError.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from torchtf._core.convert import TensorLike, to_tensor
from torchtf._core.export import export
from torchtf._core.shapes import IntLike
from torchtf.ops.runtime import checks


@export("Assert")
def Assert(
    condition: Any, data: Sequence[Any], summarize: int | None = None, name: str | None = None
) -> None:
    """Raise InvalidArgumentError, showing `data`, unless `condition`, which has one element, is true.

    >>> tf.Assert(tf.constant(False), ["too large:", tf.constant([7, 8])])
    Traceback (most recent call last):
    torchtf._core.errors.InvalidArgumentError: Assert: condition is false. too large: [7 8]
    """
    holds = to_tensor("Assert", "condition", condition, device="cpu")
    if holds.numel() != 1:
        raise ValueError(f"Assert: condition must have one element, not shape {tuple(holds.shape)}")
    checks.verify("Assert", holds.reshape(()).bool(), "condition is false", None, data, summarize)


@export("debugging.assert_equal")
def assert_equal(
    x: TensorLike, y: TensorLike, message: Any = None, summarize: int | None = None, name: str | None = None
) -> None:
    """Raise InvalidArgumentError unless `x == y` holds everywhere. The two broadcast.

    >>> tf.debugging.assert_equal(1, 1)
    """
    checks.compare("assert_equal", x, "==", y, None, summarize, message)


@export("debugging.assert_none_equal")
def assert_none_equal(
    x: TensorLike, y: TensorLike, summarize: int | None = None, message: Any = None, name: str | None = None
) -> None:
    """Raise InvalidArgumentError unless `x != y` holds everywhere. The two broadcast.

    >>> tf.debugging.assert_none_equal(1, 2)
    """
    checks.compare("assert_none_equal", x, "!=", y, None, summarize, message)


@export("debugging.assert_less")
def assert_less(
    x: TensorLike, y: TensorLike, message: Any = None, summarize: int | None = None, name: str | None = None
) -> None:
    """Raise InvalidArgumentError unless `x < y` holds everywhere. The two broadcast.

    >>> tf.debugging.assert_less(1, 2)
    """
    checks.compare("assert_less", x, "<", y, None, summarize, message)


@export("debugging.assert_less_equal")
def assert_less_equal(
    x: TensorLike, y: TensorLike, message: Any = None, summarize: int | None = None, name: str | None = None
) -> None:
    """Raise InvalidArgumentError unless `x <= y` holds everywhere. The two broadcast.

    >>> tf.debugging.assert_less_equal(2, 2)
    """
    checks.compare("assert_less_equal", x, "<=", y, None, summarize, message)


@export("debugging.assert_greater")
def assert_greater(
    x: TensorLike, y: TensorLike, message: Any = None, summarize: int | None = None, name: str | None = None
) -> None:
    """Raise InvalidArgumentError unless `x > y` holds everywhere. The two broadcast.

    >>> tf.debugging.assert_greater(2, 1)
    """
    checks.compare("assert_greater", x, ">", y, None, summarize, message)


@export("debugging.assert_greater_equal")
def assert_greater_equal(
    x: TensorLike, y: TensorLike, message: Any = None, summarize: int | None = None, name: str | None = None
) -> None:
    """Raise InvalidArgumentError unless `x >= y` holds everywhere. The two broadcast.

    >>> tf.debugging.assert_greater_equal(2, 2)
    """
    checks.compare("assert_greater_equal", x, ">=", y, None, summarize, message)


@export("debugging.assert_positive")
def assert_positive(
    x: TensorLike, message: Any = None, summarize: int | None = None, name: str | None = None
) -> None:
    """Raise InvalidArgumentError unless `x > 0` holds everywhere.

    >>> tf.debugging.assert_positive(1)
    """
    checks.compare_with_zero("assert_positive", x, ">", None, summarize, message)


@export("debugging.assert_non_negative")
def assert_non_negative(
    x: TensorLike, message: Any = None, summarize: int | None = None, name: str | None = None
) -> None:
    """Raise InvalidArgumentError unless `x >= 0` holds everywhere.

    >>> tf.debugging.assert_non_negative(0)
    """
    checks.compare_with_zero("assert_non_negative", x, ">=", None, summarize, message)


@export("debugging.assert_negative")
def assert_negative(
    x: TensorLike, message: Any = None, summarize: int | None = None, name: str | None = None
) -> None:
    """Raise InvalidArgumentError unless `x < 0` holds everywhere.

    >>> tf.debugging.assert_negative(-1)
    """
    checks.compare_with_zero("assert_negative", x, "<", None, summarize, message)


@export("debugging.assert_non_positive")
def assert_non_positive(
    x: TensorLike, message: Any = None, summarize: int | None = None, name: str | None = None
) -> None:
    """Raise InvalidArgumentError unless `x <= 0` holds everywhere.

    >>> tf.debugging.assert_non_positive(0)
    """
    checks.compare_with_zero("assert_non_positive", x, "<=", None, summarize, message)


@export("debugging.assert_near")
def assert_near(
    x: TensorLike,
    y: TensorLike,
    rtol: TensorLike | None = None,
    atol: TensorLike | None = None,
    message: Any = None,
    summarize: int | None = None,
    name: str | None = None,
) -> None:
    """Raise InvalidArgumentError unless `|x - y| < atol + rtol * |y|` holds everywhere.

    Both tolerances default to ten epsilons. Unlike in `torch.allclose`, equal infinities are not near.

    >>> tf.debugging.assert_near(1.0, 1.1, atol=0.2)
    """
    checks.near("assert_near", x, y, rtol, atol, None, summarize, message)


@export("debugging.assert_rank")
def assert_rank(x: TensorLike, rank: IntLike, message: Any = None, name: str | None = None) -> None:
    """Raise ValueError unless `x` has `rank` axes.

    >>> tf.debugging.assert_rank([1, 2], 1)
    """
    checks.rank_in("assert_rank", x, [rank], message)


@export("debugging.assert_rank_at_least")
def assert_rank_at_least(x: TensorLike, rank: IntLike, message: Any = None, name: str | None = None) -> None:
    """Raise ValueError unless `x` has `rank` axes or more.

    >>> tf.debugging.assert_rank_at_least([1, 2], 0)
    """
    checks.rank_in("assert_rank_at_least", x, [rank], message, at_least=True)


@export("debugging.assert_rank_in")
def assert_rank_in(
    x: TensorLike, ranks: Iterable[IntLike], message: Any = None, name: str | None = None
) -> None:
    """Raise ValueError unless the number of axes of `x` is one of `ranks`.

    >>> tf.debugging.assert_rank_in([1, 2], (1, 3))
    """
    checks.rank_in("assert_rank_in", x, ranks, message)


@export("debugging.assert_integer")
def assert_integer(x: TensorLike, message: Any = None, name: str | None = None) -> None:
    """Raise TypeError unless `x` has an integer dtype.

    >>> tf.debugging.assert_integer([1, 2])
    """
    checks.integer("assert_integer", x, message)
