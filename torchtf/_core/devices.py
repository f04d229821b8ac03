"""Where tensors live, and which of them may move."""

from collections.abc import Iterable
from typing import TypeAlias

import torch
from torch._C import _get_default_device, _len_torch_function_stack
from torch.compiler import is_compiling, is_dynamo_compiling

from torchtf._core.errors import InvalidArgumentError

DeviceLike: TypeAlias = torch.device | str | int | None

_HOST = (torch.device("cpu"), "cpu")


def _is_host(device: DeviceLike) -> bool:
    """Whether `device` (None is torch's default) is plainly the CPU. False may mean that it is not known."""
    if is_dynamo_compiling():
        return False
    if device is None:
        return not _len_torch_function_stack() and _get_default_device() == "cpu"
    return device in _HOST


def from_host(x: torch.Tensor, device: DeviceLike) -> torch.Tensor:
    """Send a CPU tensor to `device` (None is torch's default) without waiting for that device."""
    if _is_host(device):
        return x
    if not isinstance(device, torch.device):
        device = torch.empty(0, device=device).device
    if device.type == "cpu":
        return x
    # CUDA stages pageable memory before it returns. Pinned memory would still be read afterwards.
    return x.to(device, non_blocking=device.type == "cuda" and (is_compiling() or not x.is_pinned()))


def common_device(values: Iterable[object]) -> torch.device | None:
    """Return the first device other than the CPU among the tensors, or None if there is no tensor."""
    device = None
    for value in values:
        if isinstance(value, torch.Tensor):
            device = value.device
            if not value.is_cpu:
                break
    return device


def move(op: str, arg: str, x: torch.Tensor, device: torch.device) -> torch.Tensor:
    """Return `x` on `device`. Only a CPU tensor that needs no gradient may move."""
    if x.device == device:
        return x
    if not x.is_cpu or (x.requires_grad and torch.is_grad_enabled()):
        raise InvalidArgumentError(
            f"{op}: {arg} is on {x.device} but another operand is on {device}; "
            "only CPU tensors that need no gradient move by themselves"
        )
    return from_host(x, device)


def same_device(op: str, /, **tensors: torch.Tensor) -> list[torch.Tensor]:
    """Return the tensors, in order, on one device."""
    for tensor in tensors.values():
        if not tensor.is_cpu:
            return [move(op, arg, x, tensor.device) for arg, x in tensors.items()]
    return [*tensors.values()]
