"""TensorFlow's exception types."""

from torchtf._core.export import export


@export("errors.OpError")
class OpError(Exception):
    """The base of the errors that an op raises.

    It takes a message alone, or TensorFlow's `(node_def, op, message)`.
    """

    @property
    def message(self) -> str:
        """The text of the error."""
        return str(self.args[2]) if len(self.args) >= 3 else super().__str__()

    def __str__(self) -> str:
        return self.message


@export("errors.InvalidArgumentError")
class InvalidArgumentError(OpError, ValueError):
    """An argument has a value, shape or dtype that the op does not take."""


@export("errors.NotFoundError")
class NotFoundError(OpError):
    """The op has no implementation for these dtypes."""


@export("errors.UnimplementedError")
class UnimplementedError(OpError):
    """The op does not support this combination of arguments."""


@export("errors.OutOfRangeError")
class OutOfRangeError(OpError):
    """A read went past the end."""


@export("errors.FailedPreconditionError")
class FailedPreconditionError(OpError):
    """The object is not in a state that allows the op."""


@export("errors.ResourceExhaustedError")
class ResourceExhaustedError(OpError):
    """The result does not fit in memory."""


class ArgumentTypeError(InvalidArgumentError, TypeError):
    """An argument of the wrong type, where TensorFlow's choice of exception varies from op to op."""
