"""The device on which the processes of a group exchange their states."""

from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor


def exchange_device(backends: str, own: torch.device) -> torch.device:
    """Choose from a group's back ends, such as `"cpu:gloo,cuda:nccl"`.

    A process that saw no data still has its state on the CPU. So the kind of device must follow from the
    group alone, or that process would wait in another back end than the rest.
    """
    kinds = [pair.partition(":")[0] for pair in backends.split(",")]
    kind = "cpu" if "cpu" in kinds else kinds[0]
    return own if own.type == kind else torch.device(kind)


def on_group_device(gather: Callable[..., list[Tensor]]) -> Callable[..., list[Tensor]]:
    """Wrap torchmetrics' gather function, so that it takes a state on any device."""
    if not (dist.is_available() and dist.is_initialized()):
        return gather

    def gathered(state: Tensor, group: Any = None) -> list[Tensor]:
        device = exchange_device(dist.get_backend_config(group), state.device)
        return [part.to(state.device) for part in gather(state.to(device), group=group)]

    return gathered
