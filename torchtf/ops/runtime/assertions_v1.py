"""The assertions with TensorFlow 1's parameters, in which `data` replaces the values shown."""

from collections.abc import Iterable, Sequence
from typing import Any

from torchtf._core.convert import TensorLike
from torchtf._core.export import export
from torchtf._core.shapes import IntLike
from torchtf.ops.runtime import checks


@export("compat.v1.assert_equal")
def assert_equal(
    x: TensorLike,
    y: TensorLike,
    data: Sequence[Any] | None = None,
    summarize: int | None = None,
    message: Any = None,
    name: str | None = None,
) -> None:
    """`tf.debugging.assert_equal` with TensorFlow 1's parameters.

    >>> tf.compat.v1.assert_equal(1, 1)
    """
    checks.compare("assert_equal", x, "==", y, data, summarize, message)


@export("compat.v1.assert_none_equal")
def assert_none_equal(
    x: TensorLike,
    y: TensorLike,
    data: Sequence[Any] | None = None,
    summarize: int | None = None,
    message: Any = None,
    name: str | None = None,
) -> None:
    """`tf.debugging.assert_none_equal` with TensorFlow 1's parameters.

    >>> tf.compat.v1.assert_none_equal(1, 2)
    """
    checks.compare("assert_none_equal", x, "!=", y, data, summarize, message)


@export("compat.v1.assert_less")
def assert_less(
    x: TensorLike,
    y: TensorLike,
    data: Sequence[Any] | None = None,
    summarize: int | None = None,
    message: Any = None,
    name: str | None = None,
) -> None:
    """`tf.debugging.assert_less` with TensorFlow 1's parameters.

    >>> tf.compat.v1.assert_less(1, 2)
    """
    checks.compare("assert_less", x, "<", y, data, summarize, message)


@export("compat.v1.assert_less_equal")
def assert_less_equal(
    x: TensorLike,
    y: TensorLike,
    data: Sequence[Any] | None = None,
    summarize: int | None = None,
    message: Any = None,
    name: str | None = None,
) -> None:
    """`tf.debugging.assert_less_equal` with TensorFlow 1's parameters.

    >>> tf.compat.v1.assert_less_equal(2, 2)
    """
    checks.compare("assert_less_equal", x, "<=", y, data, summarize, message)


@export("compat.v1.assert_greater")
def assert_greater(
    x: TensorLike,
    y: TensorLike,
    data: Sequence[Any] | None = None,
    summarize: int | None = None,
    message: Any = None,
    name: str | None = None,
) -> None:
    """`tf.debugging.assert_greater` with TensorFlow 1's parameters.

    >>> tf.compat.v1.assert_greater(2, 1)
    """
    checks.compare("assert_greater", x, ">", y, data, summarize, message)


@export("compat.v1.assert_greater_equal")
def assert_greater_equal(
    x: TensorLike,
    y: TensorLike,
    data: Sequence[Any] | None = None,
    summarize: int | None = None,
    message: Any = None,
    name: str | None = None,
) -> None:
    """`tf.debugging.assert_greater_equal` with TensorFlow 1's parameters.

    >>> tf.compat.v1.assert_greater_equal(2, 2)
    """
    checks.compare("assert_greater_equal", x, ">=", y, data, summarize, message)


@export("compat.v1.assert_positive")
def assert_positive(
    x: TensorLike,
    data: Sequence[Any] | None = None,
    summarize: int | None = None,
    message: Any = None,
    name: str | None = None,
) -> None:
    """`tf.debugging.assert_positive` with TensorFlow 1's parameters.

    >>> tf.compat.v1.assert_positive(1)
    """
    checks.compare_with_zero("assert_positive", x, ">", data, summarize, message)


@export("compat.v1.assert_non_negative")
def assert_non_negative(
    x: TensorLike,
    data: Sequence[Any] | None = None,
    summarize: int | None = None,
    message: Any = None,
    name: str | None = None,
) -> None:
    """`tf.debugging.assert_non_negative` with TensorFlow 1's parameters.

    >>> tf.compat.v1.assert_non_negative(0)
    """
    checks.compare_with_zero("assert_non_negative", x, ">=", data, summarize, message)


@export("compat.v1.assert_negative")
def assert_negative(
    x: TensorLike,
    data: Sequence[Any] | None = None,
    summarize: int | None = None,
    message: Any = None,
    name: str | None = None,
) -> None:
    """`tf.debugging.assert_negative` with TensorFlow 1's parameters.

    >>> tf.compat.v1.assert_negative(-1)
    """
    checks.compare_with_zero("assert_negative", x, "<", data, summarize, message)


@export("compat.v1.assert_non_positive")
def assert_non_positive(
    x: TensorLike,
    data: Sequence[Any] | None = None,
    summarize: int | None = None,
    message: Any = None,
    name: str | None = None,
) -> None:
    """`tf.debugging.assert_non_positive` with TensorFlow 1's parameters.

    >>> tf.compat.v1.assert_non_positive(0)
    """
    checks.compare_with_zero("assert_non_positive", x, "<=", data, summarize, message)


@export("compat.v1.assert_near")
def assert_near(
    x: TensorLike,
    y: TensorLike,
    rtol: TensorLike | None = None,
    atol: TensorLike | None = None,
    data: Sequence[Any] | None = None,
    summarize: int | None = None,
    message: Any = None,
    name: str | None = None,
) -> None:
    """`tf.debugging.assert_near` with TensorFlow 1's parameters.

    >>> tf.compat.v1.assert_near(1.0, 1.1, atol=0.2)
    """
    checks.near("assert_near", x, y, rtol, atol, data, summarize, message)


@export("compat.v1.assert_rank")
def assert_rank(
    x: TensorLike,
    rank: IntLike,
    data: Sequence[Any] | None = None,
    summarize: int | None = None,
    message: Any = None,
    name: str | None = None,
) -> None:
    """`tf.debugging.assert_rank` with TensorFlow 1's parameters.

    >>> tf.compat.v1.assert_rank([1, 2], 1)
    """
    checks.rank_in("assert_rank", x, [rank], message)


@export("compat.v1.assert_rank_at_least")
def assert_rank_at_least(
    x: TensorLike,
    rank: IntLike,
    data: Sequence[Any] | None = None,
    summarize: int | None = None,
    message: Any = None,
    name: str | None = None,
) -> None:
    """`tf.debugging.assert_rank_at_least` with TensorFlow 1's parameters.

    >>> tf.compat.v1.assert_rank_at_least([1, 2], 0)
    """
    checks.rank_in("assert_rank_at_least", x, [rank], message, at_least=True)


@export("compat.v1.assert_rank_in")
def assert_rank_in(
    x: TensorLike,
    ranks: Iterable[IntLike],
    data: Sequence[Any] | None = None,
    summarize: int | None = None,
    message: Any = None,
    name: str | None = None,
) -> None:
    """`tf.debugging.assert_rank_in` with TensorFlow 1's parameters.

    >>> tf.compat.v1.assert_rank_in([1, 2], (1, 3))
    """
    checks.rank_in("assert_rank_in", x, ranks, message)


@export("compat.v1.assert_integer")
def assert_integer(x: TensorLike, message: Any = None, name: str | None = None) -> None:
    """`tf.debugging.assert_integer` with TensorFlow 1's parameters.

    >>> tf.compat.v1.assert_integer([1, 2])
    """
    checks.integer("assert_integer", x, message)
