"""Where tensors live, and which of them may move."""

from collections.abc import Iterable
from typing import TypeAlias

import torch
from torch.compiler import is_compiling

from torchtf._core.errors import InvalidArgumentError

DeviceLike: TypeAlias = torch.device | str | int | None


def from_host(x: torch.Tensor, device: DeviceLike) -> torch.Tensor:
    """Send a CPU tensor to `device` (None is torch's default) without waiting for that device."""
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
    device = common_device(tensors.values())
    if device is None or device.type == "cpu":
        return list(tensors.values())
    return [move(op, arg, x, device) for arg, x in tensors.items()]
