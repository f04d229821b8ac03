"""The router's most common case, an eager call on plain CPU tensors, written out for each signature.

With no `*args` and no loop over them, the checks take little more than half the time.
"""

# ruff: noqa: F401 (`_SOURCE` uses these names.)

import functools
from collections.abc import Sequence
from typing import Any

from torch import Tensor, is_grad_enabled
from torch._C import (
    _are_functorch_transforms_active,
    _dispatch_call_boxed,
    _is_tracing,
    _len_torch_dispatch_stack,
)
from torch.autograd import forward_ad
from torch.compiler import is_dynamo_compiling
from torch.nn import Parameter

from torchtf._native.compute import Kernel, Rule
from torchtf._native.recycling import LEAST_ELEMENTS, collect, watch, watched

_SOURCE = """
def make(router, traced, with_gradient, fallback, handle, accepts, refusals):
    def call({args}):
        if is_dynamo_compiling() or _len_torch_dispatch_stack() or _is_tracing():
            return traced({args})
        if not ({plain}) or _are_functorch_transforms_active() or forward_ad._current_level >= 0:
            return router({args})
        if ({requires_grad}) and is_grad_enabled():
            return with_gradient({args})
        if handle is not None and (accepts is None or accepts({args})):
            if watched:
                collect()
            try:
                result = _dispatch_call_boxed(handle, {args})
                return result if type(result) is Tensor and result.numel() < LEAST_ELEMENTS else watch(result)
            except refusals:
                pass
        return fallback({args})

    return call
"""
# By an argument's type in the schema: whether it is plain, and whether it requires a gradient.
_TESTS = {
    "Tensor": ("(type({0}) is Tensor or type({0}) is Parameter)", "{0}.requires_grad"),
    "Optional[Tensor]": (
        "({0} is None or type({0}) is Tensor or type({0}) is Parameter)",
        "{0} is not None and {0}.requires_grad",
    ),
    "List[Tensor]": ("_are_plain({0})", "_any_requires_grad({0})"),
}


def _are_plain(tensors: Sequence[Tensor]) -> bool:
    for tensor in tensors:
        if type(tensor) is not Tensor and type(tensor) is not Parameter:
            return False
    return len(tensors) > 0


def _any_requires_grad(tensors: Sequence[Tensor]) -> bool:
    for tensor in tensors:  # noqa: SIM110
        if tensor.requires_grad:
            return True
    return False


@functools.cache
def _maker(kinds: tuple[str | None, ...]) -> Rule:
    args = [f"arg{i}" for i in range(len(kinds))]
    tensors = [(arg, kind) for arg, kind in zip(args, kinds, strict=True) if kind]
    plain, requires_grad = ([_TESTS[kind][test].format(arg) for arg, kind in tensors] for test in (0, 1))
    first, kind = tensors[0]
    plain.append(f"{first}.is_cpu" if kind == "Tensor" else f"{first}[0].is_cpu")
    source = _SOURCE.format(
        args=", ".join(args), plain=" and ".join(plain), requires_grad=" or ".join(requires_grad)
    )
    defined: dict[str, Any] = {}
    exec(compile(source, "<torchtf shortcut>", "exec"), globals(), defined)
    return defined["make"]


def ahead_of(router: Rule, kernel: Kernel, traced: Rule, with_gradient: Rule, fallback: Rule) -> Rule:
    """Return a quicker twin of `router`, which has these routes."""
    if kernel.lead is None:
        return router
    make = _maker(tuple([kind if "Tensor" in kind else None for kind in kernel.types]))
    handle = kernel.handle if kernel.on_cpu else None
    return make(router, traced, with_gradient, fallback, handle, kernel.accepts, kernel.refusals)
