"""A device that computes, without a GPU: `meta` tensors whose values are kept on the host.

Ops take the branches that they take for CUDA tensors, in both passes, so their values can be checked. Each
torch call is held to CUDA's rules, and the CPU's bounds checks stand in for device-side asserts.
"""

import traceback
from pathlib import Path

import torch
from torch._C import DispatchKey, _SetExcludeDispatchKeyGuard
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

import torchtf
from tests.cuda import rules

META = torch.device("meta")
PACKAGE = f"{Path(torchtf.__file__).parent}/"


def _view(storage, like):
    x = torch.empty(0, dtype=like.dtype, device=storage.device)
    x.set_(storage, like.storage_offset(), like.shape, like.stride())
    torch._C._set_conj(x, like.is_conj())
    torch._C._set_neg(x, like.is_neg())
    return x


def _on_host(x):
    if not x.is_meta:
        return x
    storage = x.untyped_storage()
    if not hasattr(storage, "values"):
        storage.values = torch.zeros(storage.nbytes(), dtype=torch.uint8, device="cpu").untyped_storage()
    return _view(storage.values, x)


def _on_device(x):
    storage = torch.UntypedStorage(x.untyped_storage().nbytes(), device=META)
    storage.values = x.untyped_storage()
    return _view(storage, x)


def send(x):
    """Return a copy of a host tensor on the device. Like `fetch`, it is for use outside a `Simulation`."""
    return _on_device(x.detach().clone()).requires_grad_(x.requires_grad)


def fetch(result):
    return tree_map_only(torch.Tensor, _on_host, result)


def _tensors(*trees):
    return [x for x in tree_leaves(trees) if isinstance(x, torch.Tensor)]


def _as_cuda_rounds(op, args):
    """CUDA divides by a host number by multiplying with its reciprocal."""
    if op.name() in ("aten::div.Tensor", "aten::div.Scalar", "aten::div_.Tensor", "aten::div_.Scalar"):
        x, y = args
        if not getattr(y, "is_meta", False) and x.dtype in (torch.float32, torch.float64):
            inverse = torch.as_tensor(y, dtype=x.dtype, device="cpu").reciprocal()
            return (torch.Tensor.mul_ if op._schema.is_mutable else torch.mul), (x, inverse)
    return op, args


class Simulation(TorchDispatchMode):
    """Collects in `faults` a `(rule, torch op, place)` for each call that breaks one of CUDA's rules."""

    def __init__(self):
        super().__init__()
        self.faults = set()

    def _report(self, rule, op):
        frames = [frame for frame, _ in traceback.walk_stack(None) if PACKAGE in frame.f_code.co_filename]
        # Its copy does not wait on CUDA.
        if frames and frames[0].f_code.co_name == "from_host":
            return
        if node := torch._C._current_autograd_node():
            self.faults.add((rule, str(op), node.name()))
        elif frames:
            place = f"{frames[0].f_code.co_filename.removeprefix(PACKAGE)}:{frames[0].f_lineno}"
            self.faults.add((rule, str(op), place))

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if op.namespace == "torchtf":
            with self, torch.overrides.enable_reentrant_dispatch():
                return op._op_dk(DispatchKey.CompositeExplicitAutograd, *args, **kwargs)
        tensors, target = _tensors(args, kwargs), kwargs.get("device")
        if target != META and not any(x.is_meta for x in tensors):
            return op(*args, **kwargs)
        for rule in rules.broken(op, args, kwargs, tensors):
            self._report(rule, op)
        # Only `torch.tensor(data, device=...)` and lists as indices make a tensor behind the mode's back.
        if any(x.is_meta and x.numel() and not hasattr(x.untyped_storage(), "values") for x in tensors):
            self._report(rules.WAITS, op)
        if op.is_view or torch.Tag.inplace_view in op.tags:
            return op(*args, **kwargs)

        kernel, args = _as_cuda_rounds(op, args)
        host_args, host_kwargs = fetch((args, {**kwargs, "device": "cpu"} if target else kwargs))
        try:
            # A kernel that calls other ops relies on their resolving its lazy conjugates.
            with _SetExcludeDispatchKeyGuard(DispatchKey.Conjugate, False):
                result = kernel(*host_args, **host_kwargs)
        except (IndexError, RuntimeError) as error:
            if rules.is_assert(error):
                self._report(rules.ASSERTS, op)
            raise
        if target not in (None, META):
            return result
        own = dict(zip(map(id, _tensors(host_args, host_kwargs)), _tensors(args, kwargs), strict=True))
        return tree_map_only(torch.Tensor, lambda y: own[id(y)] if id(y) in own else _on_device(y), result)
