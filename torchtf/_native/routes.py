"""`define`: an op's rules go in once, and a function that picks the route for each call comes out."""

from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any

import torch
from torch import Tensor
from torch._C import _are_functorch_transforms_active, _is_tracing, _len_torch_dispatch_stack
from torch._C._functorch import is_legacy_batchedtensor
from torch._subclasses.fake_tensor import FakeTensor
from torch._subclasses.functional_tensor import FunctionalTensor
from torch.autograd import forward_ad
from torch.compiler import is_compiling
from torch.nn import Parameter

from torchtf._native.compute import kernel_or
from torchtf._native.functions import Rule, eager_function, own, transformable_function

_OPS = torch.library.Library("torchtf", "FRAGMENT")


def define(
    schema: str,
    formula: Rule,
    *,
    fallback: Rule | None = None,
    accepts: Callable[..., bool] | None = None,
    fake: Rule | None = None,
    setup: Rule | None = None,
    backward: Rule | None = None,
    jvp: Rule | None = None,
    vmap: Rule | None = None,
    inline: bool = False,
) -> Callable[..., Any]:
    """Register `torch.ops.torchtf.NAME`, and return the function to call it by.

    That function, and each rule, takes all of the schema's arguments by position. The op returns a tensor,
    a tuple of tensors or nothing. A `Tensor[]` may only come first. A C++ kernel registered under the same
    name is used if there is one.

    Args:
        schema: such as `"mergeavg(Tensor[] inputs) -> Tensor"`, with no defaults.
        formula: the op in differentiable torch calls, for torch.func, forward AD and tensor subclasses.
        fallback: the op on plain tensors where no kernel applies, if `formula` is too slow or too large.
            Autograd never records it, so it may work in place on its own tensors. Either may return a view.
        accepts: whether the kernel takes these arguments (their dtype, say). By default it takes all.
        fake: empty results of the right shape and dtype. By default `formula` runs on the fake tensors.
        setup: `(ctx, inputs, output)`, to save what `backward` needs.
        backward: `(ctx, *grads)`, giving one gradient per argument (a list for a `Tensor[]`) from
            differentiable calls, which may be other ops. Without it the op has no gradient.
        jvp: `(ctx, *tangents)`, only for an op whose derivatives are not those of `formula`. It then
            runs as a `setup_context` Function wherever `formula` would have been differentiated.
        vmap: that Function's batching rule, if batching `formula` will not do.
        inline: whether `torch.compile` traces `formula`, and can fuse it, in place of the opaque op.
    """
    name = _OPS.define(schema, tags=(torch.Tag.pt2_compliant_tag,))
    registered = getattr(torch.ops.torchtf, name).default
    lead, tensors_of, takes_list = _tensor_arguments(registered._schema)
    compute = kernel_or(fallback or formula, schema, lead, accepts)
    _register(registered, compute, fake or formula, setup, backward, tensors_of)
    if backward is None:
        with_gradient = _without_gradient(compute)
        transformable = lambda *args: _map(Tensor.detach, formula(*args))  # noqa: E731
    else:
        with_gradient = eager_function(name, compute, setup, backward, tensors_of, takes_list)
        transformable = transformable_function(name, formula, setup, backward, jvp, vmap) if jvp else formula

    def traced(*args: Any) -> Any:
        if _are_functorch_transforms_active() or forward_ad._current_level >= 0:
            return transformable(*args)
        for i, arg in enumerate(args):
            for item in arg if takes_list and i == 0 else (arg,):
                kind = type(item)
                plain = kind is Tensor or kind is FakeTensor or kind is FunctionalTensor
                if isinstance(item, Tensor) and not (plain or _is_variable(kind)):
                    return transformable(*args)
        return transformable(*args) if inline else registered(*args)

    return _router(traced, transformable, with_gradient, compute, tensors_of)


def accelerate(schema: str, formula: Rule, accepts: Callable[..., bool] | None = None) -> Callable[..., Any]:
    """Return `formula`, with the kernel of `schema` in its place for eager calls that need no gradient.

    Autograd and the compiler see only `formula`, so there are no rules to give and no op is registered.
    `formula` also runs where the kernel refuses its arguments, and so words every error.
    """
    lead, tensors_of, _ = _tensor_arguments(torch._C.parse_schema(schema))
    compute = kernel_or(formula, schema, lead, accepts, retry=True)
    return _router(formula, formula, formula, compute, tensors_of)


def _tensor_arguments(schema: Any) -> tuple[int | None, Rule, bool]:
    """Return the position of the first tensor, the `_picker` of all, and whether the first is a list."""
    types = [str(argument.type) for argument in schema.arguments]
    takes_list = types[:1] == ["List[Tensor]"]
    lead = 0 if takes_list else types.index("Tensor") if "Tensor" in types else None
    return lead, _picker([i for i, kind in enumerate(types) if "Tensor" in kind], takes_list), takes_list


def _router(traced: Rule, transformable: Rule, with_gradient: Rule, compute: Rule, tensors_of: Rule) -> Rule:
    def call(*args: Any) -> Any:
        if is_compiling() or _len_torch_dispatch_stack() or _is_tracing():
            return traced(*args)
        if _are_functorch_transforms_active() or forward_ad._current_level >= 0:
            return transformable(*args)
        needs_gradient = False
        for tensor in tensors_of(args):
            if type(tensor) is not Tensor and type(tensor) is not Parameter:
                if tensor is None:
                    continue
                if not _is_variable(type(tensor)):
                    return transformable(*args)
            if tensor.requires_grad:
                needs_gradient = True
            elif is_legacy_batchedtensor(tensor):  # What `autograd.grad(is_grads_batched=True)` passes.
                return transformable(*args)
        if needs_gradient and torch.is_grad_enabled():
            return with_gradient(*args)
        return compute(*args)

    return call


def _picker(positions: list[int], takes_list: bool) -> Callable[[Sequence[Any]], Sequence[Any]]:
    """The quickest function from an op's arguments to its tensors, of which optional ones may be None."""
    if takes_list:
        others = _picker(positions[1:], False)
        return (lambda args: (*args[0], *others(args))) if positions[1:] else itemgetter(0)
    if len(positions) > 1:
        return itemgetter(*positions)
    return itemgetter(slice(positions[0], positions[0] + 1) if positions else slice(0))


def _is_variable(kind: type[Tensor]) -> bool:
    """Whether a subclass is one like `Parameter`, which holds its own data and gives plain results."""
    return issubclass(kind, Parameter) and kind.__torch_dispatch__ is Tensor.__torch_dispatch__


def _map(function: Callable[[Tensor], Tensor], result: Any) -> Any:
    if isinstance(result, Tensor):
        return function(result)
    return None if result is None else tuple(function(item) for item in result)


def _without_gradient(compute: Rule) -> Rule:
    def call(*args: Any) -> Any:
        with torch.no_grad():
            result = compute(*args)
        return _map(Tensor.detach, result)

    return call


def _register(
    op: Any, compute: Rule, fake: Rule, setup: Rule | None, backward: Rule | None, tensors_of: Rule
) -> None:
    # A compiled graph relies on the strides that the fake promised, so both sides give contiguous results.
    def real(*args: Any) -> Any:
        with torch.no_grad():
            return _map(Tensor.contiguous, own(compute(*args), tensors_of(args)))

    def empty(*args: Any) -> Any:
        return _map(lambda result: result.new_empty(result.shape), fake(*args))

    _OPS.impl(op, real, "CompositeExplicitAutograd")
    torch.library.register_fake(op, empty, lib=_OPS)
    if backward is None:
        _OPS.impl(op, torch.library.fallthrough_kernel, "Autograd")
    else:
        context = setup and (lambda ctx, inputs, output: setup(ctx, inputs, output))
        torch.library.register_autograd(op, backward, setup_context=context, lib=_OPS)
