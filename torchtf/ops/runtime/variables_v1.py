"""TensorFlow 1's spellings for making and writing a Variable."""

from collections.abc import Callable
from typing import Any

from torch import Tensor

from torchtf._core.convert import TensorLike
from torchtf._core.devices import DeviceLike
from torchtf._core.dtypes import DTypeLike
from torchtf._core.export import export
from torchtf.ops.runtime.variables import Variable, VariableAggregation, VariableSynchronization


@export("compat.v1.Variable")
class VariableV1(Variable):
    """`tf.Variable` with TensorFlow 1's parameters.

    >>> tf.compat.v1.Variable(1.0, use_resource=True).trainable
    True
    """

    def __new__(
        cls,
        initial_value: TensorLike | Callable[[], TensorLike] | None = None,
        trainable: bool | None = None,
        collections: Any = None,
        validate_shape: bool = True,
        caching_device: Any = None,
        name: str | None = None,
        variable_def: None = None,
        dtype: DTypeLike | None = None,
        expected_shape: Any = None,
        import_scope: str | None = None,
        constraint: Callable[[Tensor], Tensor] | None = None,
        use_resource: bool | None = None,
        synchronization: VariableSynchronization = VariableSynchronization.AUTO,
        aggregation: VariableAggregation = VariableAggregation.NONE,
        shape: Any = None,
        *,
        device: DeviceLike = None,
    ) -> "VariableV1":
        return super().__new__(  # type: ignore[return-value]
            cls,
            initial_value,
            trainable,
            name=name,
            variable_def=variable_def,
            dtype=dtype,
            constraint=constraint,
            synchronization=synchronization,
            shape=shape,
            device=device,
        )


@export("compat.v1.assign")
def assign(
    ref: Variable,
    value: TensorLike,
    validate_shape: bool | None = None,
    use_locking: bool | None = None,
    name: str | None = None,
) -> Variable | None:
    """Return `ref.assign(value)`.

    >>> tf.compat.v1.assign(tf.Variable(1), 5).item()
    5
    """
    return ref.assign(value)


@export("compat.v1.assign_add")
def assign_add(
    ref: Variable, value: TensorLike, use_locking: bool | None = None, name: str | None = None
) -> Variable | None:
    """Return `ref.assign_add(value)`.

    >>> tf.compat.v1.assign_add(tf.Variable(1), 5).item()
    6
    """
    return ref.assign_add(value)


@export("compat.v1.assign_sub")
def assign_sub(
    ref: Variable, value: TensorLike, use_locking: bool | None = None, name: str | None = None
) -> Variable | None:
    """Return `ref.assign_sub(value)`.

    >>> tf.compat.v1.assign_sub(tf.Variable(1), 5).item()
    -4
    """
    return ref.assign_sub(value)
