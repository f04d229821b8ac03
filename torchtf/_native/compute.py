"""An op's value on plain tensors, with no autograd: from its kernel if it has one, else from PyTorch."""

import functools
from collections.abc import Callable
from typing import Any

import torch

from torchtf._native import loading

# The kernels have a namespace of their own because `register_autograd` puts Python in front of every
# call of an op, which costs several times what a small kernel does.
_KERNELS = torch.library.Library("torchtf_kernels", "FRAGMENT")


def _has_kernel(name: str, library: loading.Library, key: str) -> bool:
    qualified = f"torchtf_kernels::{name}"
    return library.handle is not None and torch._C._dispatch_has_kernel_for_dispatch_key(qualified, key)


def kernel_or(
    fallback: Callable[..., Any],
    schema: str,
    lead: int | None,
    accepts: Callable[..., bool] | None,
    retry: bool = False,
) -> Callable[..., Any]:
    """Declare the kernel of `schema`, and return a function that calls it where it applies.

    `lead` is the position of the tensor, or tensor list, whose device picks the kernel. With `retry`,
    a call that the kernel refuses goes to `fallback` too.
    """
    name = _KERNELS.define(schema.replace("SymInt", "int"))
    _KERNELS.impl(name, torch.library.fallthrough_kernel, "Autograd")
    # Sparse tensors report a device that has kernels, but hold no dense memory for them to read.
    for key in ("SparseCPU", "SparseCUDA", "SparseCsrCPU", "SparseCsrCUDA"):
        _KERNELS.impl(name, fallback, key)
    kernel = getattr(torch.ops.torchtf_kernels, name).default._op

    if lead is None:
        if not _has_kernel(name, loading.cpu(), "CompositeExplicitAutograd"):
            return fallback
        return lambda *args: (kernel if accepts is None or accepts(*args) else fallback)(*args)

    on_cpu = _has_kernel(name, loading.cpu(), "CPU")
    on_cuda = functools.cache(lambda index: _has_kernel(name, loading.cuda(index), "CUDA"))

    def compute(*args: Any) -> Any:
        first = args[lead]
        if type(first) is list or type(first) is tuple:
            if not first:
                return fallback(*args)
            first = first[0]
        present = on_cpu if first.is_cpu else first.is_cuda and on_cuda(first.get_device())
        if present and (accepts is None or accepts(*args)):
            try:
                return kernel(*args)
            except (ValueError, RuntimeError):
                if not retry:
                    raise
        return fallback(*args)

    return compute
