"""Static shapes, whose rank and sizes may be unknown."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import torch

from torchtf._core.export import export
from torchtf.ops.arrays.dimension import Dimension, sizes_as_tensor, to_size


@export("TensorShape")
class TensorShape:
    """A shape in which a size may be `None`, and the rank unknown (`TensorShape(None)`).

    A tensor's own `.shape` is a `torch.Size`: write `tf.TensorShape(x.shape)` for these methods.
    A fully known shape is accepted wherever a shape or a tensor is.

    >>> tf.TensorShape([None, 3]).merge_with(torch.zeros(2, 3).shape).as_list()
    [2, 3]
    """

    __slots__ = ("_sizes",)
    _sizes: tuple[int | None, ...] | None

    def __init__(self, dims: Any) -> None:
        if isinstance(dims, TensorShape):
            self._sizes = dims._sizes
        elif dims is None:
            self._sizes = None
        else:
            several = isinstance(dims, (list, tuple, Iterable)) and getattr(dims, "ndim", None) != 0
            self._sizes = tuple([to_size(size) for size in (dims if several else [dims])])

    @property
    def rank(self) -> int | None:
        """The number of axes, or None if it is unknown."""
        return None if self._sizes is None else len(self._sizes)

    ndims = rank

    @property
    def dims(self) -> list[Dimension] | None:
        """The sizes as `Dimension`s, or None if the rank is unknown."""
        return None if self._sizes is None else [Dimension(size) for size in self._sizes]

    def as_list(self) -> list[Any]:
        """Return the sizes, with None for each unknown one."""
        if self._sizes is None:
            raise ValueError("TensorShape: a shape of unknown rank has no length and no list of sizes")
        return list(self._sizes)

    def num_elements(self) -> int | None:
        """Return the product of the sizes, or None if one is unknown."""
        return math.prod(self.as_list()) if self.is_fully_defined() else None

    def is_fully_defined(self) -> bool:
        """Whether the rank and every size are known."""
        return self._sizes is not None and all(size is not None for size in self._sizes)

    def is_compatible_with(self, other: Any) -> bool:
        """Whether one tensor could have both shapes."""
        ours, theirs = self._sizes, TensorShape(other)._sizes
        if ours is None or theirs is None:
            return True
        return len(ours) == len(theirs) and all(
            a is None or b is None or a == b for a, b in zip(ours, theirs, strict=True)
        )

    def is_subtype_of(self, other: Any) -> bool:
        """Whether every tensor of this shape also has the shape `other`."""
        return isinstance(other, TensorShape) and self.most_specific_compatible_shape(other) == other

    def concatenate(self, other: Any) -> "TensorShape":
        """Return this shape followed by `other`."""
        ours, theirs = self._sizes, TensorShape(other)._sizes
        return TensorShape(None if ours is None or theirs is None else ours + theirs)

    def merge_with(self, other: Any) -> "TensorShape":
        """Return all that two compatible shapes know between them."""
        other = TensorShape(other)
        self.assert_is_compatible_with(other)
        if self._sizes is None or other._sizes is None:
            return other if self._sizes is None else self
        return TensorShape([b if a is None else a for a, b in zip(self._sizes, other._sizes, strict=True)])

    def most_specific_compatible_shape(self, other: Any) -> "TensorShape":
        """Return only what the two shapes agree on."""
        ours, theirs = self._sizes, TensorShape(other)._sizes
        if ours is None or theirs is None or len(ours) != len(theirs):
            return TensorShape(None)
        return TensorShape([a if a == b else None for a, b in zip(ours, theirs, strict=True)])

    def most_specific_common_supertype(self, others: Sequence[Any]) -> "TensorShape | None":
        """Return what this and all of `others` agree on, or None if one is not a `TensorShape`."""
        common = self
        for other in others:
            if not isinstance(other, TensorShape):
                return None
            common = common.most_specific_compatible_shape(other)
        return common

    def with_rank(self, rank: int | None) -> "TensorShape":
        """Return this shape with the given rank, which it must be able to have."""
        self.assert_has_rank(self.rank if rank is None else rank)
        return TensorShape([None] * rank) if self._sizes is None and rank is not None else self

    def with_rank_at_least(self, rank: int) -> "TensorShape":
        """Return this shape, unless its rank is known to be below `rank`."""
        self._require(self._sizes is None or len(self) >= rank, "have rank at least", rank)
        return self

    def with_rank_at_most(self, rank: int) -> "TensorShape":
        """Return this shape, unless its rank is known to be above `rank`."""
        self._require(self._sizes is None or len(self) <= rank, "have rank at most", rank)
        return self

    def assert_has_rank(self, rank: int | None) -> None:
        """Raise `ValueError` if the rank is known and is not `rank`."""
        self._require(self._sizes is None or len(self) == rank, "have rank", rank)

    def assert_same_rank(self, other: Any) -> None:
        """Raise `ValueError` if both ranks are known and they differ."""
        other = TensorShape(other)
        self._require(self.rank is None or other.rank in (None, self.rank), "have the rank of", other)

    def assert_is_compatible_with(self, other: Any) -> None:
        """Raise `ValueError` if no tensor could have both shapes."""
        self._require(self.is_compatible_with(other), "be compatible with", other)

    def assert_is_fully_defined(self) -> None:
        """Raise `ValueError` if the rank or a size is unknown."""
        self._require(self.is_fully_defined(), "be", "fully defined")

    def _require(self, holds: bool, verb: str, what: object) -> None:
        if not holds:
            raise ValueError(f"TensorShape: {self} must {verb} {what}")

    def __getitem__(self, key: Any) -> Any:
        if self._sizes is not None:
            return TensorShape(self._sizes[key]) if isinstance(key, slice) else self._sizes[key]
        if not isinstance(key, slice):
            return None
        if key.step is not None:
            raise ValueError("TensorShape: a shape of unknown rank cannot be sliced with a step")
        start = key.start or 0
        if key.stop is None or start < 0 or key.stop < 0:
            return self
        return TensorShape([None] * (key.stop - start))

    def __len__(self) -> int:
        return len(self.as_list())

    def __iter__(self) -> Iterator[Any]:
        return iter(self.as_list())

    def __bool__(self) -> bool:
        return self._sizes is not None

    def __add__(self, other: Any) -> "TensorShape":
        return self.concatenate(other)

    def __radd__(self, other: Any) -> "TensorShape":
        return TensorShape(other).concatenate(self)

    def __eq__(self, other: object) -> bool:
        try:
            return self._sizes == TensorShape(other)._sizes
        except TypeError:
            return NotImplemented

    def __hash__(self) -> int:
        return hash(self._sizes)

    def __tf_tensor__(self, dtype: torch.dtype | None = None, name: str | None = None) -> torch.Tensor:
        return sizes_as_tensor("TensorShape", self._sizes, dtype)

    def __repr__(self) -> str:
        return f"TensorShape({None if self._sizes is None else list(self._sizes)})"

    def __str__(self) -> str:
        return "<unknown>" if self._sizes is None else str(self._sizes)

    def __reduce__(self) -> tuple[Any, ...]:
        return TensorShape, (self._sizes,)


@export("compat.dimension_at_index")
def dimension_at_index(shape: TensorShape | Sequence[int | None], index: int) -> Dimension:
    """Return one size of a shape as a `Dimension`, which is unknown if the rank is.

    >>> tf.compat.dimension_at_index(torch.zeros(2, 3).shape, 1)
    Dimension(3)
    """
    return Dimension(TensorShape(shape)[index])


@export("broadcast_static_shape", "array_ops.broadcast_static_shape")
def broadcast_static_shape(
    shape_x: TensorShape | Sequence[int | None], shape_y: TensorShape | Sequence[int | None]
) -> TensorShape:
    """Return what is known of the shape that two static shapes broadcast to.

    >>> tf.broadcast_static_shape(tf.TensorShape([None, 1]), torch.zeros(3).shape)
    TensorShape([None, 3])
    """
    x, y = TensorShape(shape_x), TensorShape(shape_y)
    if x.rank is None or y.rank is None:
        return TensorShape(None)
    sizes = []
    for a, b in zip(
        [1] * (len(y) - len(x)) + x.as_list(), [1] * (len(x) - len(y)) + y.as_list(), strict=True
    ):
        if a is None or b is None:
            size = b if a is None else a
            sizes.append(size if size is not None and size > 1 else None)
        elif a == 1 or b == 1 or a == b:
            sizes.append(b if a == 1 else a)
        else:
            raise ValueError(f"broadcast_static_shape: shape_x {x} and shape_y {y} do not broadcast")
    return TensorShape(sizes)
