"""A list of tensors for loops to read and write."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from torchtf._core.convert import TensorLike, snapshot, to_tensor
from torchtf._core.devices import common_device
from torchtf._core.dtypes import DTypeLike, to_dtype
from torchtf._core.errors import ArgumentTypeError, InvalidArgumentError, OutOfRangeError
from torchtf._core.export import export
from torchtf._core.shapes import IntLike, IntsLike, to_int, to_ints
from torchtf.ops.arrays.joining import concat, split, stack, unstack
from torchtf.ops.arrays.tensor_shape import TensorShape


def to_element(op: str, arg: str, value: Any, dtype: torch.dtype) -> Tensor:
    """Return `value` as a tensor of `dtype` that no later assignment to a Variable changes."""
    try:
        return snapshot(value, to_tensor(op, arg, value, dtype))
    except TypeError as error:
        raise ArgumentTypeError(str(error)) from None


@export("TensorArray")
class TensorArray:
    """A list of `size` tensors of one dtype and, with `infer_shape`, one shape. Gradients pass through it.

    As in eager TensorFlow, the methods that write change the array and return it, and an unwritten element
    is zeros. As inside `tf.function`, `read` leaves the element there, unless `clear_after_read` is true.

    >>> array = tf.TensorArray(tf.float32, size=0, dynamic_size=True)
    >>> array.write(0, [1.0, 2.0]).write(2, [3.0, 4.0]).stack()
    tensor([[1., 2.],
            [0., 0.],
            [3., 4.]])
    """

    def __init__(
        self,
        dtype: DTypeLike,
        size: IntLike | None = None,
        dynamic_size: bool | None = None,
        clear_after_read: bool | None = None,
        tensor_array_name: str | None = None,
        handle: None = None,
        flow: None = None,
        infer_shape: bool = True,
        element_shape: Any = None,
        colocate_with_first_write_call: bool = True,
        name: str | None = None,
    ) -> None:
        if size is None or handle is not None or flow is not None:
            raise ValueError("TensorArray: size must be given; a handle or flow needs a graph")
        self.dtype = to_dtype("TensorArray", "dtype", dtype)
        self.dynamic_size = bool(dynamic_size)
        self.element_shape = TensorShape(element_shape)
        self._size = max(0, to_int("TensorArray", "size", size))
        self._items: dict[int, Tensor] = {}
        self._cleared: set[int] = set()
        self._clear_after_read = bool(clear_after_read)
        self._infer_shape = infer_shape
        self._device: torch.device | None = None

    def _index(self, op: str, index: Any, grow: bool = False) -> int:
        position = to_int(op, "index", index)
        if position < 0 or (position >= self._size and not grow):
            raise OutOfRangeError(f"{op}: index = {position} is outside [0, {self._size})")
        return position

    def _zeros(self, op: str, *leading: int) -> Tensor:
        if not self.element_shape.is_fully_defined():
            raise ValueError(f"{op}: an element is unwritten, and its shape is {self.element_shape}")
        return torch.zeros([*leading, *self.element_shape.as_list()], dtype=self.dtype, device=self._device)

    def _elements(self, op: str, positions: Sequence[int]) -> list[Tensor]:
        """Return these elements. A gap is filled with zeros for good, so it can be read again."""
        for each in positions:
            if each not in self._items:
                self._items[each] = self._zeros(op)
        return [self._items[each] for each in positions]

    def _replace(self, op: str, items: Sequence[Tensor], fits: bool) -> "TensorArray":
        if not fits and not self.dynamic_size:
            raise InvalidArgumentError(
                f"{op}: value gives {len(items)} elements, but the size is {self._size}"
            )
        self._items, self._size, self._device = dict(enumerate(items)), len(items), common_device(items[:1])
        return self

    def read(self, index: IntLike, name: str | None = None) -> Tensor:
        """Return one element."""
        op = "TensorArray.read"
        position = self._index(op, index)
        if position in self._cleared and position not in self._items:
            raise InvalidArgumentError(
                f"{op}: element {position} was read before; set clear_after_read=False"
            )
        (item,) = self._elements(op, [position])
        if self._clear_after_read:
            self._items.pop(position, None)
            self._cleared.add(position)
        return item

    def write(self, index: IntLike, value: TensorLike, name: str | None = None) -> "TensorArray":
        """Set one element."""
        op = "TensorArray.write"
        position, item = self._index(op, index, self.dynamic_size), to_element(op, "value", value, self.dtype)
        if not self.element_shape.is_compatible_with(item.shape):
            raise ValueError(f"{op}: value must have shape {self.element_shape}, not {tuple(item.shape)}")
        if self._infer_shape and not self.element_shape.is_fully_defined():
            self.element_shape = TensorShape(item.shape)
        self._items[position], self._size, self._device = item, max(self._size, position + 1), item.device
        return self

    def stack(self, name: str | None = None) -> Tensor:
        """Return all the elements along a new first axis."""
        if self._size:
            return stack(self._elements("TensorArray.stack", range(self._size)))
        if self.element_shape.is_fully_defined():
            return self._zeros("TensorArray.stack", 0)
        return torch.zeros(0, dtype=self.dtype)

    def gather(self, indices: IntsLike, name: str | None = None) -> Tensor:
        """Return some elements along a new first axis."""
        op = "TensorArray.gather"
        positions = to_ints(op, "indices", indices)
        if any(not -self._size <= each < self._size for each in positions):
            raise IndexError(f"{op}: indices {positions} must lie in [{-self._size}, {self._size})")
        return stack(self._elements(op, [each % self._size for each in positions]))

    def concat(self, name: str | None = None) -> Tensor:
        """Return all the elements, joined along their first axis."""
        return concat(self._elements("TensorArray.concat", range(self._size)), 0)

    def unstack(self, value: TensorLike, name: str | None = None) -> "TensorArray":
        """Replace the elements by the rows of `value`."""
        op = "TensorArray.unstack"
        rows = unstack(to_element(op, "value", value, self.dtype))
        return self._replace(op, rows, len(rows) <= self._size)

    def scatter(self, indices: IntsLike, value: TensorLike, name: str | None = None) -> "TensorArray":
        """Write each row of `value` at its index."""
        op = "TensorArray.scatter"
        rows = unstack(to_element(op, "value", value, self.dtype))
        for index, row in zip(to_ints(op, "indices", indices), rows, strict=False):
            self.write(index, row)
        return self

    def split(self, value: TensorLike, lengths: IntsLike, name: str | None = None) -> "TensorArray":
        """Replace the elements by runs of rows of `value`, of the given lengths."""
        op = "TensorArray.split"
        runs = split(to_element(op, "value", value, self.dtype), to_ints(op, "lengths", lengths))
        return self._replace(op, runs, len(runs) == self._size)

    def size(self, name: str | None = None) -> Tensor:
        """Return the number of elements, as an int32 host tensor."""
        return torch.scalar_tensor(self._size, dtype=torch.int32, device="cpu")

    def identity(self) -> "TensorArray":
        """Return this array."""
        return self

    def close(self, name: str | None = None) -> None:
        """Drop the elements."""
        self._items, self._size = {}, 0
