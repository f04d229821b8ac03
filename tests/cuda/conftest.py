"""The CUDA kernels under test: on a GPU if they are loaded, else emulated on the host."""

import shutil

import pytest
import torch
from torch.utils._pytree import tree_map_only

from tests.cuda import emulator
from torchtf._native import loading


def to_gpu(tensor):
    """A copy with the same strides and offset, and so the same alignment."""
    return torch.empty(0, dtype=tensor.dtype, device="cuda").set_(
        tensor.untyped_storage().cuda(), tensor.storage_offset(), tensor.shape, tensor.stride()
    )


def on_gpu(name, *args):
    result = getattr(torch.ops.torchtf_kernels, name)(*tree_map_only(torch.Tensor, to_gpu, args))
    return tree_map_only(torch.Tensor, torch.Tensor.cpu, result)


@pytest.fixture(scope="session")
def kernel():
    """`kernel(name, *args)` runs a CUDA kernel on CPU tensors."""
    if loading.cuda(0).handle:
        return on_gpu
    if not (shutil.which("c++") and loading.cpu().handle):
        pytest.skip("needs a compiler, and the CPU kernels to compare with")
    ops = emulator.load()
    return lambda name, *args: getattr(ops, name)(*args)
