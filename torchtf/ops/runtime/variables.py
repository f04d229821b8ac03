"""`Variable`: a `torch.nn.Parameter` with TensorFlow's ways to write to it."""

import enum
import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.compiler import is_compiling

from torchtf._core.convert import TensorLike, VariableBase, to_tensor
from torchtf._core.devices import DeviceLike, from_host
from torchtf._core.dtypes import INEXACT, NUMERIC, DTypeLike, as_signed, require_dtype, to_dtype
from torchtf._core.errors import InvalidArgumentError
from torchtf._core.export import export
from torchtf.ops.arrays import scattering
from torchtf.ops.arrays.tensor_shape import TensorShape
from torchtf.ops.indexed_slices import IndexedSlices
from torchtf.ops.runtime.eager import to_numpy
from torchtf.ops.runtime.recording import before_overwrite, is_trainable, overwrite
from torchtf.ops.runtime.scopes import scoped_name
from torchtf.ops.runtime.sparse_updates import Combine, as_coordinates, write_rows


@export("VariableSynchronization")
class VariableSynchronization(enum.Enum):
    """When the replicas of a Variable agree. Here only ON_READ counts: it makes a Variable untrainable."""

    AUTO = 0
    NONE = 1
    ON_WRITE = 2
    ON_READ = 3


@export("VariableAggregation", "compat.v1.VariableAggregation")
class VariableAggregation(enum.Enum):
    """How the replicas of a Variable combine. There is only one replica here."""

    NONE = 0
    SUM = 1
    MEAN = 2
    ONLY_FIRST_REPLICA = 3


def _restore(cls: type, value: Tensor, requires_grad: bool, state: dict[str, Any]) -> Any:
    variable: Tensor = Tensor._make_subclass(cls, value, requires_grad)
    variable.__dict__.update(state)
    return variable


@export("Variable")
class Variable(VariableBase):
    """A `torch.nn.Parameter` that holds a copy of `initial_value`, or of what that function returns.

    Integer and bool Variables are not trainable. The shape is fixed, unless `shape` leaves sizes unknown.
    What is read from it, by an op or by indexing, does not change with a later assignment.

    >>> v = tf.Variable([1.0, 2.0])
    >>> first = v[0]
    >>> v.assign_add([10.0, 10.0]).numpy(), first.item()
    (array([11., 12.], dtype=float32), 1.0)
    """

    constraint: Callable[[Tensor], Tensor] | None
    _label: str
    _open_shape: TensorShape | None

    def __new__(
        cls,
        initial_value: TensorLike | Callable[[], TensorLike] | None = None,
        trainable: bool | None = None,
        validate_shape: bool = True,
        caching_device: Any = None,
        name: str | None = None,
        variable_def: None = None,
        dtype: DTypeLike | None = None,
        import_scope: str | None = None,
        constraint: Callable[[Tensor], Tensor] | None = None,
        synchronization: VariableSynchronization = VariableSynchronization.AUTO,
        aggregation: VariableAggregation = VariableAggregation.NONE,
        shape: Any = None,
        experimental_enable_variable_lifting: bool = True,
        *,
        device: DeviceLike = None,
    ) -> "Variable":
        op = "Variable"
        if initial_value is None or variable_def is not None:
            raise ValueError(f"{op}: initial_value must be given; a variable_def needs a graph")
        if constraint is not None and not callable(constraint):
            raise ValueError(f"{op}: constraint must be None or callable, not {type(constraint).__name__}")
        value = initial_value() if callable(initial_value) else initial_value
        x = to_tensor(
            op, "initial_value", value, None if dtype is None else to_dtype(op, "dtype", dtype), device
        )
        x = x.detach().to(device, copy=True, memory_format=torch.contiguous_format)
        declared = None if shape is None else TensorShape(shape)
        if declared is not None and not declared.is_compatible_with(x.shape):
            raise ValueError(f"{op}: initial_value must have shape {declared}, not {tuple(x.shape)}")
        if trainable is None:
            trainable = synchronization is not VariableSynchronization.ON_READ
        state = {"constraint": constraint, "_label": scoped_name(name or "Variable"), "_open_shape": declared}
        return _restore(cls, x, bool(trainable) and x.dtype in INEXACT, state)

    @property
    def name(self) -> str:
        """The name, after those of the `tf.name_scope`s in which it was made."""
        return self._label + ":0"

    @property
    def trainable(self) -> bool:
        """Whether tapes watch it by themselves: `requires_grad`, as it is outside any tape."""
        return is_trainable(self)

    def _operand(self, op: str, arg: str, value: Any) -> Tensor:
        x = to_tensor(op, arg, value, self.dtype, self.device).detach()
        if not is_compiling():
            before_overwrite(self)
        return from_host(x, self.device) if x.is_cpu else x.to(self.device)

    def _target(self) -> Tensor:
        # torch.compile drops a write to a float64 input of rank 0, but not one to a view of it.
        return self.detach().unsqueeze(0)

    def assign(
        self,
        value: TensorLike,
        use_locking: bool | None = None,
        name: str | None = None,
        read_value: bool = True,
    ) -> "Variable | None":
        """Replace the value by one of the same dtype and shape, and return the Variable."""
        x = self._operand("Variable.assign", "value", value)
        if x.shape == self.shape:
            self._target().copy_(_apart(x, self))
        elif self._open_shape is not None and self._open_shape.is_compatible_with(x.shape):
            overwrite(self, x)
        else:
            expected = tuple(self.shape) if self._open_shape is None else self._open_shape
            raise InvalidArgumentError(
                f"Variable.assign: value must have shape {expected}, not {tuple(x.shape)}"
            )
        return self if read_value else None

    def _accumulate(self, op: str, delta: Any, update: Callable[[Tensor, Tensor], Tensor]) -> None:
        x = self._operand(op, "delta", delta)
        require_dtype(op, "the Variable", self.dtype, NUMERIC)
        if x.shape != self.shape:
            raise InvalidArgumentError(
                f"{op}: delta must have shape {tuple(self.shape)}, not {tuple(x.shape)}"
            )
        update(as_signed(self._target()), as_signed(_apart(x, self)))

    def assign_add(
        self,
        delta: TensorLike,
        use_locking: bool | None = None,
        name: str | None = None,
        read_value: bool = True,
    ) -> "Variable | None":
        """Add `delta`, which does not broadcast, and return the Variable."""
        self._accumulate("Variable.assign_add", delta, Tensor.add_)
        return self if read_value else None

    def assign_sub(
        self,
        delta: TensorLike,
        use_locking: bool | None = None,
        name: str | None = None,
        read_value: bool = True,
    ) -> "Variable | None":
        """Subtract `delta`, which does not broadcast, and return the Variable."""
        self._accumulate("Variable.assign_sub", delta, Tensor.sub_)
        return self if read_value else None

    def _assign_part(self, key: Any, value: TensorLike, name: str | None = None) -> "Variable":
        x = self._operand("Variable[...].assign", "value", value)
        try:
            self.detach()[key] = _apart(x, self)
        except RuntimeError as error:
            raise InvalidArgumentError(
                f"Variable[...].assign: value does not fit the slice: {error}"
            ) from None
        return self

    def _scatter(self, op: str, combine: Combine, indices: Any, updates: Any) -> "Variable":
        write_rows(op, combine, self.detach(), indices, self._operand(op, "updates", updates))
        return self

    def _scatter_rows(self, op: str, combine: Combine, sparse_delta: Any) -> "Variable":
        return self._scatter(op, combine, *as_coordinates(op, self, sparse_delta))

    def scatter_update(
        self, sparse_delta: IndexedSlices, use_locking: bool = False, name: str | None = None
    ) -> "Variable":
        """Replace the rows that `sparse_delta` names, and return the Variable."""
        return self._scatter_rows(
            "Variable.scatter_update", scattering.tensor_scatter_nd_update, sparse_delta
        )

    def scatter_add(self, *args: Any, **kwargs: Any) -> Any:
        """Add to the rows that `sparse_delta` names. Given a `dim`, it is torch's."""
        sparse_delta = args[0] if args else kwargs.get("sparse_delta")
        if isinstance(sparse_delta, int) or "dim" in kwargs:
            return super().scatter_add(*args, **kwargs)
        return self._scatter_rows("Variable.scatter_add", scattering.tensor_scatter_nd_add, sparse_delta)

    def scatter_sub(
        self, sparse_delta: IndexedSlices, use_locking: bool = False, name: str | None = None
    ) -> "Variable":
        """Subtract from the rows that `sparse_delta` names, and return the Variable."""
        return self._scatter_rows("Variable.scatter_sub", scattering.tensor_scatter_nd_sub, sparse_delta)

    def scatter_max(
        self, sparse_delta: IndexedSlices, use_locking: bool = False, name: str | None = None
    ) -> "Variable":
        """Raise rows to any larger value in `sparse_delta`, and return the Variable."""
        return self._scatter_rows("Variable.scatter_max", scattering.tensor_scatter_nd_max, sparse_delta)

    def scatter_min(
        self, sparse_delta: IndexedSlices, use_locking: bool = False, name: str | None = None
    ) -> "Variable":
        """Lower rows to any smaller value in `sparse_delta`, and return the Variable."""
        return self._scatter_rows("Variable.scatter_min", scattering.tensor_scatter_nd_min, sparse_delta)

    def scatter_nd_update(
        self, indices: TensorLike, updates: TensorLike, name: str | None = None
    ) -> "Variable":
        """Apply `tf.tensor_scatter_nd_update` in place, and return the Variable."""
        return self._scatter(
            "Variable.scatter_nd_update", scattering.tensor_scatter_nd_update, indices, updates
        )

    def scatter_nd_add(self, indices: TensorLike, updates: TensorLike, name: str | None = None) -> "Variable":
        """Apply `tf.tensor_scatter_nd_add` in place, and return the Variable."""
        return self._scatter("Variable.scatter_nd_add", scattering.tensor_scatter_nd_add, indices, updates)

    def scatter_nd_sub(self, indices: TensorLike, updates: TensorLike, name: str | None = None) -> "Variable":
        """Apply `tf.tensor_scatter_nd_sub` in place, and return the Variable."""
        return self._scatter("Variable.scatter_nd_sub", scattering.tensor_scatter_nd_sub, indices, updates)

    def scatter_nd_max(self, indices: TensorLike, updates: TensorLike, name: str | None = None) -> "Variable":
        """Apply `tf.tensor_scatter_nd_max` in place, and return the Variable."""
        return self._scatter("Variable.scatter_nd_max", scattering.tensor_scatter_nd_max, indices, updates)

    def scatter_nd_min(self, indices: TensorLike, updates: TensorLike, name: str | None = None) -> "Variable":
        """Apply `tf.tensor_scatter_nd_min` in place, and return the Variable."""
        return self._scatter("Variable.scatter_nd_min", scattering.tensor_scatter_nd_min, indices, updates)

    def __getitem__(self, key: Any) -> Tensor:
        """Return a copy of a slice. Its own `assign` writes to that part of the Variable."""
        part = super().__getitem__(key)
        part = part.clone() if is_compiling() or part._base is not None else part
        if not is_compiling():
            # With an empty state, `torch.save` stores a plain tensor, and not the whole Variable with it.
            part.__dict__.update(assign=functools.partial(self._assign_part, key), __getstate__=dict)
        return part

    def __iter__(self) -> Iterator[Tensor]:
        return iter(self.clone())

    def read_value(self) -> Tensor:
        """Return a copy of the value, through which gradients pass."""
        return self.clone()

    value = read_value

    def numpy(self, *, force: bool = False) -> Any:
        """Return a numpy copy of the value."""
        return to_numpy(self.detach())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.asarray(self.numpy(), dtype)

    def get_shape(self) -> TensorShape:
        """Return the shape as a `tf.TensorShape`."""
        return TensorShape(self.shape)

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return _restore, (type(self), self.detach(), self.trainable, self.__dict__)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Variable":
        if id(self) not in memo:
            memo[id(self)] = _restore(type(self), self.detach().clone(), self.trainable, self.__dict__)
        return memo[id(self)]

    def __repr__(self, *, tensor_contents: Any = None) -> str:  # type: ignore[override]
        return f"Variable {self.name!r} containing:\n{self.detach()!r}"


def _apart(x: Tensor, variable: Tensor) -> Tensor:
    """Return `x`, or a copy if it is a view of `variable`, as in `v.assign(v.T)`."""
    return x.clone() if is_compiling() or torch._C._is_alias_of(x, variable) else x  # type: ignore[attr-defined]
