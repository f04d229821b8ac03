"""Ops that return their input's value, and check it or change its gradient."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._C._functorch import is_legacy_batchedtensor
from torch.compiler import is_compiling

from torchtf._core.arguments import either
from torchtf._core.convert import TensorLike, snapshot, to_tensor
from torchtf._core.dtypes import FLOATING, require_dtype
from torchtf._core.errors import InvalidArgumentError
from torchtf._core.export import export
from torchtf._core.nesting import unwrap
from torchtf._native import define


@export("identity", "array_ops.identity")
def identity(input: TensorLike, name: str | None = None) -> Tensor:
    """Return a copy of `input`, through which gradients flow.

    >>> tf.identity([1.0, 2.0])
    tensor([1., 2.])
    """
    x = to_tensor("identity", "input", input)
    return x.clone() if x is input or x is unwrap(input) else x


@export("identity_n", "array_ops.identity_n")
def identity_n(input: Sequence[TensorLike], name: str | None = None) -> list[Tensor]:
    """Return the `identity` of each tensor in a list.

    >>> tf.identity_n([[1.0], [True]])
    [tensor([1.]), tensor([True])]
    """
    return [identity(x) for x in input]


@export("stop_gradient", "array_ops.stop_gradient")
def stop_gradient(input: TensorLike, name: str | None = None) -> Tensor:
    """Return `input` as a constant, like `Tensor.detach`.

    >>> tf.stop_gradient(torch.ones(2, requires_grad=True))
    tensor([1., 1.])
    """
    x = to_tensor("stop_gradient", "input", input)
    return snapshot(x, x.detach())


@export(
    "compat.v1.placeholder_with_default", "placeholder_with_default", "array_ops.placeholder_with_default"
)
def placeholder_with_default(input: TensorLike, shape: Any, name: str | None = None) -> Tensor:
    """Return `input`, since eager code has no feed. `shape` is only a hint for graphs.

    >>> tf.placeholder_with_default([[1.0, 2.0]], [None, 2])
    tensor([[1., 2.]])
    """
    x = to_tensor("placeholder_with_default", "input", input)
    return snapshot(x, x)


def _save_message(ctx: Any, inputs: Sequence[Any], output: Tensor) -> None:
    ctx.message = inputs[1]


def _require_message(op: str, message: Any) -> str:
    if not isinstance(message, (str, bytes)):
        raise TypeError(f"{op}: message must be a string, not {message!r}")
    return message if isinstance(message, str) else message.decode(errors="replace")


def _require_finite(x: Tensor, message: str) -> Tensor:
    # One pass with no temporary. A sum can also overflow, so only a finite one settles it.
    if not x.is_meta and not math.isfinite(torch.sum(x).item()):
        kinds = [kind for kind, test in (("Inf", x.isinf), ("NaN", x.isnan)) if test().any()]
        if kinds:
            raise InvalidArgumentError(f"check_numerics: {message} : Tensor had {' and '.join(kinds)} values")
    return x


def _check_formula(x: Tensor, message: str) -> Tensor:
    # In torch 2.10 only the dispatch stack shows the compiler's later stages.
    if is_compiling() or torch._C._len_torch_dispatch_stack() or is_legacy_batchedtensor(x):
        return torch.ops.torchtf.check_numerics(x, message)
    return _require_finite(x, message)


def _check_derivative(ctx: Any, derivative: Tensor, *_: None) -> Tensor:
    return _check_numerics(derivative, f"the gradient is not finite. {ctx.message}")


_check_numerics: Callable[[Tensor, str], Tensor] = define(
    "check_numerics(Tensor tensor, str message) -> Tensor",
    _check_formula,
    fallback=_require_finite,
    fake=lambda x, message: x,
    setup=_save_message,
    backward=lambda ctx, grad: (_check_derivative(ctx, grad), None),
    jvp=lambda ctx, tangent, _: _check_derivative(ctx, tangent).clone(),
    vmap=lambda info, dims, x, message: (_check_numerics(x, message), dims[0]),
)
# Otherwise the compiler drops a check whose result is not used.
torch.library._register_effectful_op("torchtf::check_numerics", torch.library.EffectType.ORDERED)


@export("debugging.check_numerics", "check_numerics", "array_ops.check_numerics")
def check_numerics(tensor: TensorLike, message: str, name: str | None = None) -> Tensor:
    """Return a float tensor, or raise `message` if it holds a NaN or an infinity.

    The gradient is checked in the same way. The check waits for the tensor's device.

    >>> tf.debugging.check_numerics([1.0, float("nan")], "loss")
    Traceback (most recent call last):
    torchtf._core.errors.InvalidArgumentError: check_numerics: loss : Tensor had NaN values
    """
    op = "check_numerics"
    x = to_tensor(op, "tensor", tensor)
    require_dtype(op, "tensor", x.dtype, FLOATING)
    return snapshot(x, _check_numerics(x, _require_message(op, message)))


@export("debugging.assert_all_finite")
def assert_all_finite(x: TensorLike, message: str, name: str | None = None) -> Tensor:
    """`check_numerics` for the value alone: the gradient passes unchecked.

    >>> tf.debugging.assert_all_finite([1.0, 2.0], "weights")
    tensor([1., 2.])
    """
    x = to_tensor("assert_all_finite", "x", x)
    check_numerics(x.detach(), message)
    return snapshot(x, x)


@export("compat.v1.debugging.assert_all_finite")
def assert_all_finite_v1(
    t: TensorLike | None = None,
    msg: str | None = None,
    name: str | None = None,
    x: TensorLike | None = None,
    message: str | None = None,
) -> Tensor:
    """`tf.debugging.assert_all_finite` with TensorFlow 1's parameters.

    >>> tf.compat.v1.verify_tensor_all_finite([1.0], "weights")
    tensor([1.])
    """
    op = "assert_all_finite"
    return assert_all_finite(either(op, x=x, t=t), either(op, message=message, msg=msg))


def _refuse(derivative: Tensor, message: str) -> Tensor:
    raise LookupError(f"prevent_gradient: the gradient is disabled here. Reason: {message}")


# Opaque, so that tracing the backward pass does not raise, and running it does.
define("refuse_gradient(Tensor derivative, str message) -> Tensor", _refuse, fake=lambda x, message: x)
_refuse_gradient = torch.ops.torchtf.refuse_gradient.default
torch.library.register_vmap(_refuse_gradient, lambda info, dims, *args: (_refuse_gradient(*args), dims[0]))
_prevent_gradient = define(
    "prevent_gradient(Tensor input, str message) -> Tensor",
    lambda x, message: x,
    setup=_save_message,
    backward=lambda ctx, grad: (_refuse_gradient(grad, ctx.message), None),
    jvp=lambda ctx, tangent, _: _refuse_gradient(tangent, ctx.message),
)


@export("raw_ops.PreventGradient", "prevent_gradient", "array_ops.prevent_gradient")
def prevent_gradient(input: TensorLike, message: str = "", name: str | None = None) -> Tensor:
    """Return `input`. Differentiating through the result raises a `LookupError` with `message`.

    >>> tf.prevent_gradient(torch.ones(1, requires_grad=True), "no rule").backward()
    Traceback (most recent call last):
    LookupError: prevent_gradient: the gradient is disabled here. Reason: no rule
    """
    op = "prevent_gradient"
    x = to_tensor(op, "input", input)
    return snapshot(x, _prevent_gradient(x, _require_message(op, "" if message is None else message)))
