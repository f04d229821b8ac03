"""What is loaded, in words."""

import torch

from torchtf._core.export import export
from torchtf._native import loading


@export("native_route")
def native_route(device: torch.device | str = "cpu") -> str:
    """Say what runs the ops on `device`: native kernels, or PyTorch and why.

    >>> tf.native_route("meta")
    'PyTorch (no kernels for meta tensors)'
    """
    device = torch.device(device)
    kind = device.type
    if kind not in ("cpu", "cuda"):
        return f"PyTorch (no kernels for {kind} tensors)"
    library = loading.cpu() if kind == "cpu" else loading.cuda(device.index or 0)
    if library.handle is None:
        return f"PyTorch ({library.detail})"
    return f"native kernels ({loading.instruction_set() if kind == 'cpu' else 'CUDA'})"


def describe() -> str:
    """The lines of `python -m torchtf info` about the kernels."""
    devices = {"cpu": loading.cpu()}
    devices |= {f"cuda:{i}": loading.cuda(i) for i in range(max(torch.cuda.device_count(), 1))}
    return "\n".join(
        f"{device} route: {native_route(device)}" + (f" from {library.detail}" if library.handle else "")
        for device, library in devices.items()
    )
