"""The `torch.autograd.Function`s of an op, made from its rules."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._C import _is_alias_of  # type: ignore[attr-defined]
from torch.compiler import is_dynamo_compiling

from torchtf._native.compute import Rule


def each(function: Callable[[Tensor], Tensor], result: Any) -> Any:
    """`function` applied to what an op returned: a tensor, a tuple of tensors or nothing."""
    if isinstance(result, Tensor):
        return function(result)
    return None if result is None else tuple([function(item) for item in result])


def detached(result: Any) -> Any:
    """What an op returned, with no gradient."""
    return each(Tensor.detach, result)


def without_gradient(compute: Rule) -> Rule:
    """`compute`, unseen by autograd."""

    def call(*args: Any) -> Any:
        with torch.no_grad():
            result = compute(*args)
        return detached(result)

    return call


def own(result: Any, inputs: Sequence[Tensor | None]) -> Any:
    """`result`, sharing no memory with `inputs`, and no view in autograd's eyes.

    Autograd refuses a later in-place op on a view that a Function returned.
    """
    if not isinstance(result, Tensor):
        return result and tuple([own(item, inputs) for item in result])
    for item in inputs:
        if item is not None and _is_alias_of(result, item):
            return result.clone(memory_format=torch.contiguous_format)
    return result if result._base is None else result.detach()


def _function(name: str, **members: Any) -> Any:
    members = {key: staticmethod(value) if callable(value) else value for key, value in members.items()}
    return type(name.title().replace("_", ""), (torch.autograd.Function,), members)


def eager_function(name: str, compute: Rule, setup: Rule | None, backward: Rule, takes_list: bool) -> Rule:
    """The `apply` of a Function for plain tensors. The results of `compute` must be its `own`.

    It has no `setup_context`, which would triple the cost of a call.
    """

    def forward(ctx: Any, *args: Any) -> Any:
        result = compute(*args)
        if setup is not None:
            setup(ctx, args, result)
        return result

    def list_forward(ctx: Any, count: int, *flat: Any) -> Any:
        args, needs = (flat[:count], *flat[count:]), ctx.needs_input_grad
        ctx.needs_input_grad = (needs[1 : count + 1], *needs[count + 1 :])
        result = compute(*args)
        if setup is not None:
            setup(ctx, args, result)
        return result

    def list_backward(ctx: Any, *grads: Any) -> tuple[Any, ...]:
        result = backward(ctx, *grads)
        first, *rest = result if isinstance(result, tuple) else (result,)
        return None, *first, *rest

    there, back = (list_forward, list_backward) if takes_list else (forward, backward)
    function = _function(name, forward=there, backward=back)
    # Each direction skips a wrapper of torch's: one looks the rule up, and one checks for torch.func.
    function._backward_cls.apply = lambda ctx, *grads: back(ctx, *grads)
    apply = super(torch.autograd.Function, function).apply
    return (lambda tensors, *rest: apply(len(tensors), *tensors, *rest)) if takes_list else apply


def transformable_function(
    name: str, formula: Rule, setup: Rule | None, backward: Rule, jvp: Rule, vmap: Rule | None
) -> Rule:
    """The `apply` of a Function that keeps its own derivatives under torch.func and forward AD."""

    def forward(*args: Any) -> Any:
        result = formula(*args)
        return result.clone() if result._base is not None or any(result is arg for arg in args) else result

    batching: dict[str, Any] = {"generate_vmap_rule": True} if vmap is None else {"vmap": vmap}
    setup = setup or (lambda ctx, inputs, output: None)
    function = _function(name, forward=forward, setup_context=setup, backward=backward, jvp=jvp, **batching)

    def apply(*args: Any) -> Any:
        return function.apply(*args)

    # Dynamo would refuse the Function or drop its rules. The stage after it traces them as eager code does.
    return lambda *args: (torch._dynamo.nonstrict_trace(apply) if is_dynamo_compiling() else apply)(*args)
