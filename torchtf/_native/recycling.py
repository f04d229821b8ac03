"""Writing large results into the memory of earlier ones that have gone.

torch gives such a block back to the system, and faulting it in again costs more than most kernels do.
A storage with a deleter of our own could not be resized, so results keep torch's storages, and these are
watched until no tensor uses them.
"""

import os
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, UntypedStorage
from torch._C import DisableTorchFunction, _storage_Use_Count

LEAST_BYTES = 16 << 20
_LEAST_ELEMENTS = LEAST_BYTES // 16
_LIMIT_BYTES = 256 << 20
_SECONDS = 1.0

_LIBRARY = torch.library.Library("torchtf_kernels", "FRAGMENT")
_LIBRARY.define("add_spare(Tensor block) -> ()")
_LIBRARY.define("drop_spares() -> ()")

# Both by address: the storages that may still be in use, and the sizes of those and of the spare blocks.
_watched: dict[int, UntypedStorage] = {}
_sizes: dict[int, int] = {}
_deadline = 0.0


def around(kernel: Callable[..., Any]) -> Callable[..., Any]:
    """Return `kernel`, whose results must be fresh memory, with its large results recycled."""

    def run(*args: Any) -> Any:
        if _watched:
            _collect()
        result = kernel(*args)
        return result if type(result) is Tensor and result.numel() < _LEAST_ELEMENTS else _watch_each(result)

    return run


def _watch_each(result: Any) -> Any:
    """Return what a kernel has just made, after noting its large tensors."""
    for each in (result,) if type(result) is Tensor else result if isinstance(result, (tuple, list)) else ():
        if type(each) is Tensor and each.numel() >= _LEAST_ELEMENTS:
            _watch(each)
    return result


def _watch(result: Tensor) -> None:
    """Hold the storage that a kernel has just made, if it is large and within the limit."""
    if not (result.is_cpu and torch._C._has_storage(result)):
        return
    storage = result.untyped_storage()
    address, size = storage.data_ptr(), storage.nbytes()
    if not LEAST_BYTES <= size <= _LIMIT_BYTES:
        return
    if sum(_sizes.values()) - _sizes.get(address, 0) + size > _LIMIT_BYTES:
        release()
    _sizes[address], _watched[address] = size, storage
    _release_later()


def _collect() -> None:
    """Give the kernels each watched block that no tensor uses."""
    for address in list(_watched):
        # `untyped_storage()` gives its callers this very object, which the storage counts only once.
        if sys.getrefcount(_watched.get(address)) > 2:
            continue
        storage = _watched.get(address)
        if storage is None or _storage_Use_Count(storage._cdata) > 1:
            continue
        if _watched.pop(address, None) is not storage:  # Another thread came first.
            continue
        if storage.nbytes() == _sizes.get(address) and storage.resizable() and not storage.is_shared():
            # A mode might keep the block, which the next result overwrites.
            with DisableTorchFunction():
                # A new storage, copied on write: if anything revives the old one, torch keeps the two apart.
                block = torch.empty(0, dtype=torch.uint8, device="cpu").set_(storage)._lazy_clone()
                del storage
                torch.ops.torchtf_kernels.add_spare(block)
            _release_later()


def release() -> None:
    """Let go of every block."""
    _sizes.clear()
    _watched.clear()
    torch.ops.torchtf_kernels.drop_spares()


def _release_later() -> None:
    global _deadline
    if time.monotonic() < _deadline:
        return
    _deadline = time.monotonic() + _SECONDS
    try:
        threading.Thread(target=_wait_and_expire, name="torchtf-recycling", daemon=False).start()
    except RuntimeError:  # There are no more threads, or Python is shutting down.
        _expire()


def _wait_and_expire() -> None:
    threading.main_thread().join(_SECONDS)  # Unlike a sleep, this does not delay the exit.
    _expire()


def _expire() -> None:
    global _deadline
    if _deadline:
        _deadline = 0.0
        release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_expire)
