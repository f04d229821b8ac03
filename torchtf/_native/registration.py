"""The ops `torch.ops.torchtf.*`, which compiled and exported programs call."""

import functools
from typing import Any

import torch
from torch import Tensor, is_grad_enabled
from torch._C import DispatchKey, DispatchKeySet
from torch._library.autograd import Info, make_autograd_impl

from torchtf._native.compute import Rule
from torchtf._native.functions import each

_OPS = torch.library.Library("torchtf", "FRAGMENT")
# What the dispatcher passes where autograd is all that stands between the call and dense CPU tensors.
_PLAIN = (DispatchKeySet(DispatchKey.CPU) | DispatchKeySet(DispatchKey.AutogradCPU)).raw_repr()


def declare(schema: str) -> tuple[str, Any]:
    """Return the name of the new op, and the op."""
    name = _OPS.define(schema, tags=(torch.Tag.pt2_compliant_tag,))
    return name, getattr(torch.ops.torchtf, name).default


def register(
    op: Any, compute: Rule, fake: Rule, setup: Rule | None, backward: Rule | None, tensors_of: Rule
) -> None:
    """Give `op` its value, its shapes and its gradient. No result of `compute` may alias an input."""

    def recorded(args: tuple[Any, ...]) -> bool:
        if is_grad_enabled():
            for tensor in tensors_of(args):
                if tensor is not None and tensor.requires_grad:
                    return True
        return False

    # A compiled graph relies on the strides that the fake promised, so both sides give contiguous results.
    def real(*args: Any) -> Any:
        if recorded(args):
            with torch.no_grad():
                return real(*args)
        return each(Tensor.contiguous, compute(*args))

    def empty(*args: Any) -> Any:
        return each(lambda result: result.new_empty(result.shape), fake(*args))

    _OPS.impl(op, real, "CompositeExplicitAutograd")
    torch.library.register_fake(op, empty, lib=_OPS)
    if backward is None:
        _OPS.impl(op, torch.library.fallthrough_kernel, "Autograd")
        return
    context = setup and (lambda ctx, inputs, output: setup(ctx, inputs, output))
    # Made on first need, since it would be a fifth of the time of the import.
    general = functools.cache(lambda: make_autograd_impl(op, Info(backward, context)))

    # This is `register_autograd`, but a running graph does not go through the dispatcher a second time.
    def autograd(keys: DispatchKeySet, *args: Any) -> Any:
        return real(*args) if keys.raw_repr() == _PLAIN and not recorded(args) else general()(keys, *args)

    _OPS.impl(op, autograd, "Autograd", with_keyset=True)
