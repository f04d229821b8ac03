"""Functions with a gradient of their own, and functions that run again to give theirs."""

import functools
import inspect
from typing import Any

import torch
from torch import Tensor
from torch._C._functorch import get_dynamic_layer_stack_depth
from torch.autograd import forward_ad
from torch.compiler import is_compiling
from torch.overrides import TorchFunctionMode
from torch.utils.checkpoint import checkpoint

from torchtf._core.convert import to_tensor
from torchtf._core.export import export
from torchtf.ops.random.seeding import repeating
from torchtf.ops.runtime.callbacks import Function, require_callable
from torchtf.ops.runtime.nest import flatten, rebuild
from torchtf.ops.runtime.recording import is_trainable

_OP = "custom_gradient"


class _VariableWatcher(TorchFunctionMode):
    """Notes each trainable Variable whose value a torch call takes."""

    def __init__(self, seen: list[Tensor]) -> None:
        super().__init__()
        self.seen = seen

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if isinstance(result, (Tensor, list, tuple)) and not isinstance(result, torch.Size):
            for arg in [*args, *(kwargs or {}).values()]:
                for x in arg if isinstance(arg, (list, tuple)) else [arg]:
                    if isinstance(x, torch.nn.Parameter) and not any(x is each for each in self.seen):
                        self.seen.append(x)
        return result


class Override(torch.autograd.Function):
    """Gives the outputs, which are constants to it, the inputs' gradients that `rule` computes."""

    @staticmethod
    def forward(rule: Function, outputs: list[Tensor], *inputs: Tensor) -> tuple[Tensor, ...]:
        return tuple([y.clone() for y in outputs])

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        ctx.rule = inputs[0]

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, *ctx.rule(*grads)

    @staticmethod
    def vmap(info: Any, in_dims: Any, rule: Function, outputs: list[Tensor], *inputs: Tensor) -> Any:
        depth, size = get_dynamic_layer_stack_depth(), info.batch_size

        def in_front(x: Tensor, axis: int | None) -> Tensor:
            return x.expand(size, *x.shape) if axis is None else x.movedim(axis, 0)

        rows = [in_front(x, axis) for x, axis in zip(inputs, in_dims[2:], strict=True)]

        def dense_rule(upstream: Any, likes: Any) -> list[Tensor]:
            return [
                torch.zeros_like(x) if g is None else g for g, x in zip(rule(*upstream), likes, strict=True)
            ]

        def batched_rule(*upstream: Tensor) -> Any:
            # The rows that `rule` closes over belong to a vmap at that depth, and to no other.
            if get_dynamic_layer_stack_depth() != depth:
                raise RuntimeError(
                    f"{_OP}: this nesting of vmap and gradients is not supported; use tf.map_fn"
                )
            return torch.vmap(dense_rule, randomness=info.randomness)(upstream, rows)

        batches = [in_front(y, axis) for y, axis in zip(outputs, in_dims[1], strict=True)]
        return Override.apply(batched_rule, batches, *rows), (0,) * len(outputs)


def _takes_variables(grad_fn: Function) -> bool:
    parameters = inspect.signature(grad_fn).parameters.values()
    return any(each.name == "variables" or each.kind is each.VAR_KEYWORD for each in parameters)


def _needs_gradient(x: Tensor) -> bool:
    # Under vmap a row never says that it requires a gradient, even if its batch does.
    while not x.requires_grad and not is_compiling() and torch._C._functorch.is_batchedtensor(x):
        x = torch.func.debug_unwrap(x, recurse=False)
    # Forward mode must meet `Override`, which refuses it, or it would differentiate the ops of `f`.
    return x.requires_grad or (
        forward_ad._current_level >= 0 and forward_ad.unpack_dual(x).tangent is not None
    )


def _call(f: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    seen: list[Tensor] = []
    with _VariableWatcher(seen):
        result, grad_fn = f(*args, **kwargs)
    inputs = flatten(args)
    given = [x for x in inputs + flatten(kwargs) if isinstance(x, torch.nn.Parameter)]
    variables = [x for x in seen if is_trainable(x) and not any(x is each for each in given)]
    if variables and not _takes_variables(grad_fn):
        raise TypeError(
            f"{_OP}: the function uses Variables, so its gradient must take the keyword variables"
        )
    everything = inputs + variables
    # One tensor may stand in several places, which torch.compile does not allow in a Function.
    places = [index for index, x in enumerate(everything) if isinstance(x, Tensor) and _needs_gradient(x)]
    tensors = [everything[index].view_as(everything[index]) for index in places]

    def rule(*upstream: Tensor) -> list[Tensor | None]:
        grads, more = grad_fn(*upstream, variables=variables) if variables else (grad_fn(*upstream), [])
        grads = flatten(grads)
        if len(grads) != len(inputs) or len(more) != len(variables):
            raise ValueError(
                f"{_OP}: the gradient must give {len(inputs)} results for the arguments and {len(variables)} "
                f"for the variables, not {len(grads)} and {len(more)}"
            )
        pairs = zip([[*grads, *more][index] for index in places], tensors, strict=True)
        return [g if g is None or isinstance(g, Tensor) else x.new_tensor(g) for g, x in pairs]

    outputs = [to_tensor(_OP, "the result", y) for y in flatten(result)]
    if tensors and torch.is_grad_enabled():
        return rebuild(result, iter(Override.apply(rule, [y.detach() for y in outputs], *tensors)))
    # As in TensorFlow, with no positional argument to differentiate, the ops of `f` keep their gradients.
    return rebuild(result, iter([y.clone() for y in outputs]))


class _Decorated:
    """A function with a custom gradient. As a method it binds first, since `self` takes no gradient."""

    def __init__(self, f: Function) -> None:
        functools.update_wrapper(self, f, updated=())
        self._f = f

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return _call(self._f, args, kwargs)

    def __get__(self, instance: Any, owner: Any = None) -> Function:
        if instance is None:
            return self
        return lambda *args, **kwargs: _call(functools.partial(self._f, instance), args, kwargs)

    def __reduce__(self) -> str:
        return self.__qualname__  # type: ignore[attr-defined]


@export("custom_gradient")
def custom_gradient(f: Function | None = None) -> Function:
    """Decorate a function that returns its result and a function for its gradient.

    That function takes the gradient of each output, and returns that of each positional argument. If `f`
    uses trainable Variables it also takes them as `variables=`, and returns their gradients second. Unlike
    in a `torch.autograd.Function` it is a closure, and what it closes over is differentiable again.

    >>> @tf.custom_gradient
    ... def straight_through(x):
    ...     return tf.round(x), lambda upstream: upstream
    >>> x = tf.Variable(0.7)
    >>> torch.autograd.grad(3 * straight_through(x), x)
    (tensor(3.),)
    """
    if f is None:
        return custom_gradient
    require_callable(_OP, f=f)

    return (lambda *args, **kwargs: _call(f, args, kwargs)) if is_compiling() else _Decorated(f)


@export("recompute_grad")
def recompute_grad(f: Function) -> Function:
    """Return `f`, made to keep no intermediate values and to run again in the backward pass.

    It is `torch.utils.checkpoint`. Random ops repeat their numbers in the second run, seeded or not.

    >>> x = tf.Variable(3.0)
    >>> torch.autograd.grad(tf.recompute_grad(tf.square)(x), x)
    (tensor(6.),)
    """
    require_callable("recompute_grad", f=f)

    def decorated(*args: Any, **kwargs: Any) -> Any:
        run = functools.partial(f, **kwargs)
        return checkpoint(run if is_compiling() else repeating(run), *args, use_reentrant=False)

    return decorated if is_compiling() else functools.wraps(f)(decorated)
