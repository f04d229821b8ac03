"""An op's value on plain tensors, with no autograd: from its kernel if it has one, else from PyTorch."""

import functools
from collections.abc import Callable
from typing import Any

import torch

from torchtf._native import loading, recycling

Rule = Callable[..., Any]

# The kernels have a namespace of their own because autograd puts Python in front of every call of a
# registered op, which costs several times what a small kernel does.
_KERNELS = torch.library.Library("torchtf_kernels", "FRAGMENT")


def _has_kernel(name: str, library: loading.Library, key: str) -> bool:
    qualified = f"torchtf_kernels::{name}"
    return library.handle is not None and torch._C._dispatch_has_kernel_for_dispatch_key(qualified, key)


class Kernel:
    """The kernel of `schema`, and what runs where it does not apply.

    `types` are those of its arguments, and the first tensor's device picks the kernel. With `retry`,
    a call that the kernel refuses goes to `fallback` too. `batched` takes the tensors that
    `autograd.grad(is_grads_batched=True)` passes.
    """

    def __init__(
        self,
        schema: str,
        types: list[str],
        fallback: Rule,
        batched: Rule,
        accepts: Rule | None,
        retry: bool,
    ) -> None:
        name = _KERNELS.define(schema.replace("SymInt", "int"))
        _KERNELS.impl(name, torch.library.fallthrough_kernel, "Autograd")
        _KERNELS.impl(name, batched, "Batched")
        # Sparse tensors report a device that has kernels, but hold no dense memory for them to read.
        for key in ("SparseCPU", "SparseCUDA", "SparseCsrCPU", "SparseCsrCUDA"):
            _KERNELS.impl(name, fallback, key)
        # Unlike a call of the op, this does not search the arguments for `__torch_function__` once more.
        handle = torch._C._dispatch_find_schema_or_throw(f"torchtf_kernels::{name}", "")
        self.run = recycling.around(functools.partial(torch._C._dispatch_call_boxed, handle))
        self.fallback, self.accepts = fallback, accepts
        self.lead = next((i for i, kind in enumerate(types) if "Tensor" in kind), None)
        self.refusals = (ValueError, RuntimeError) if retry else ()
        self.on_cpu = _has_kernel(
            name, loading.cpu(), "CompositeExplicitAutograd" if self.lead is None else "CPU"
        )
        self._on_cuda = functools.cache(lambda index: _has_kernel(name, loading.cuda(index), "CUDA"))

    def or_else(self, fallback: Rule) -> Rule:
        """Return a function that runs the kernel where it applies, on any device, and else `fallback`."""
        run, lead, accepts, refusals = self.run, self.lead, self.accepts, self.refusals

        def compute(*args: Any) -> Any:
            present = self.on_cpu
            if lead is not None:
                first = args[lead]
                if type(first) is list or type(first) is tuple:
                    if not first:
                        return fallback(*args)
                    first = first[0]
                if not first.is_cpu:
                    present = first.is_cuda and self._on_cuda(first.get_device())
            if present and (accepts is None or accepts(*args)):
                try:
                    return run(*args)
                except refusals:
                    pass
            return fallback(*args)

        return compute
