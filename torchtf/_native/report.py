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
    kind = torch.device(device).type
    if kind not in ("cpu", "cuda"):
        return f"PyTorch (no kernels for {kind} tensors)"
    library = loading.cpu() if kind == "cpu" else loading.cuda()
    if library.handle is None:
        return f"PyTorch ({library.detail})"
    return f"native kernels ({loading.instruction_set() if kind == 'cpu' else 'CUDA'})"


def describe() -> str:
    """The lines of `python -m torchtf info` about the kernels."""
    lines = []
    for kind, library in (("cpu", loading.cpu()), ("cuda", loading.cuda())):
        source = f" from {library.detail}" if library.handle else ""
        lines.append(f"{kind.upper()} route: {native_route(kind)}{source}")
    return "\n".join(lines)
