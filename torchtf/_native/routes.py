"""`define`: an op's rules go in once, and a function that picks the route for each call comes out."""

from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any

import torch
from torch import Tensor, is_grad_enabled
from torch._C import _are_functorch_transforms_active, _is_tracing, _len_torch_dispatch_stack
from torch._C._functorch import is_legacy_batchedtensor
from torch._subclasses.fake_tensor import FakeTensor
from torch._subclasses.functional_tensor import FunctionalTensor
from torch.autograd import forward_ad
from torch.compiler import is_compiling, is_dynamo_compiling
from torch.nn import Parameter

from torchtf._native.compute import Kernel, Rule
from torchtf._native.functions import detached, eager_function, own, transformable_function, without_gradient
from torchtf._native.registration import declare, register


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
    a tuple of tensors or nothing. A `Tensor[]` may only come first, and the first tensor is not optional. A
    C++ kernel registered under the same name is used if there is one.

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
    name, registered = declare(schema)
    types, tensors_of, takes_list = _tensor_arguments(registered._schema)
    if backward is None:
        transformable = lambda *args: detached(formula(*args))  # noqa: E731
    else:
        transformable = transformable_function(name, formula, setup, backward, jvp, vmap) if jvp else formula
    plain = fallback or formula
    kernel = Kernel(schema, types, plain, transformable, accepts, retry=False)
    # A kernel's results are always fresh memory.
    fresh = kernel.or_else(lambda *args: own(plain(*args), tensors_of(args)))
    register(registered, fresh, fake or formula, setup, backward, tensors_of)
    if backward is None:
        with_gradient = without_gradient(kernel.or_else(plain))
    else:
        with_gradient = eager_function(name, fresh, setup, backward, takes_list)

    def traced(*args: Any) -> Any:
        if _are_functorch_transforms_active() or forward_ad._current_level >= 0:
            return transformable(*args)
        for i, arg in enumerate(args):
            for item in arg if takes_list and i == 0 else (arg,):
                kind = type(item)
                usual = kind is Tensor or kind is FakeTensor or kind is FunctionalTensor
                if isinstance(item, Tensor) and not (usual or _is_variable(kind)):
                    return transformable(*args)
        return transformable(*args) if inline else registered(*args)

    return _router(traced, transformable, with_gradient, kernel, tensors_of)


def accelerate(
    schema: str,
    formula: Rule,
    accepts: Callable[..., bool] | None = None,
    *,
    setup: Rule | None = None,
    backward: Rule | None = None,
) -> Callable[..., Any]:
    """Return `formula`, with the kernel of `schema` in its place for eager calls.

    The compiler sees only `formula`, so no op is registered. `formula` also runs where the kernel refuses
    its arguments, and so words every error. A call that needs a gradient takes the kernel only if there is
    a `backward`, which with `setup` is as in `define`. It gets a `Tensor[]` result as a tuple.
    """
    parsed = torch._C.parse_schema(schema)
    types, tensors_of, takes_list = _tensor_arguments(parsed)
    kernel = Kernel(schema, types, formula, formula, accepts, retry=True)
    if backward is None or not kernel.on_cpu:
        return _router(formula, formula, formula, kernel, tensors_of)

    def fresh(*args: Any) -> Any:
        try:
            result = kernel.run(*args)
        except kernel.refusals:
            return own(formula(*args), tensors_of(args))
        return tuple(result) if type(result) is list else result

    function = eager_function(parsed.name, fresh, setup, backward, takes_list)

    def with_gradient(*args: Any) -> Any:
        first = tensors_of(args)[0]
        applies = first.is_cpu and first.layout is torch.strided and (accepts is None or accepts(*args))
        return (function if applies else formula)(*args)

    return _router(formula, formula, with_gradient, kernel, tensors_of)


def _tensor_arguments(schema: Any) -> tuple[list[str], Rule, bool]:
    """Return the arguments' types, the `_picker` of the tensors, and whether the first is a list."""
    types = [str(argument.type) for argument in schema.arguments]
    takes_list = types[:1] == ["List[Tensor]"]
    return types, _picker([i for i, kind in enumerate(types) if "Tensor" in kind], takes_list), takes_list


def _router(traced: Rule, transformable: Rule, with_gradient: Rule, kernel: Kernel, tensors_of: Rule) -> Rule:
    def unless_batched(route: Rule) -> Rule:
        """`autograd.grad(is_grads_batched=True)` passes tensors that look plain, and need the formula."""

        def checked(*args: Any) -> Any:
            for tensor in tensors_of(args):
                if tensor is not None and is_legacy_batchedtensor(tensor):
                    return transformable(*args)
            return route(*args)

        return route if route is transformable else checked

    recorded, fallback = unless_batched(with_gradient), unless_batched(kernel.fallback)
    compute = kernel.or_else(fallback)

    def call(*args: Any) -> Any:
        if is_dynamo_compiling() or _len_torch_dispatch_stack() or _is_tracing():
            return traced(*args)
        if _are_functorch_transforms_active() or forward_ad._current_level >= 0:
            return transformable(*args)
        needs_gradient = False
        for tensor in tensors_of(args):
            if type(tensor) is not Tensor and type(tensor) is not Parameter:
                if tensor is None:
                    continue
                if not _is_variable(type(tensor)):
                    return traced(*args) if is_compiling() else transformable(*args)
            if tensor.requires_grad:
                needs_gradient = True
        return recorded(*args) if needs_gradient and is_grad_enabled() else compute(*args)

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
