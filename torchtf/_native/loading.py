"""Finding and loading the kernel libraries, and saying why when there is none."""

import contextlib
import ctypes
import functools
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import torch

from torchtf._native.naming import binary_name

_HERE = Path(__file__).parent
_CSRC = _HERE.parents[1] / "csrc"
_REBUILD = "run `python setup.py build_ext --inplace` there"


class Library(NamedTuple):
    """A kernel library: its handle and path if it is loaded, else no handle and the reason."""

    handle: ctypes.CDLL | None
    detail: str


class _Unusable(Exception):
    """The library was expected to work, and does not."""


def _find(library: str) -> Path | None:
    if not (_CSRC / "abi.h").exists():
        return next(_HERE.glob(f"{library}_*.so"), None)
    # A checkout hides the installed package, whose binary serves as well if it has the same sources.
    places = [_HERE, *(Path(entry, "torchtf", "_native") for entry in sys.path)]
    binaries = [path for place in places for path in place.glob(f"{library}_*.so")]
    name = binary_name(_CSRC, library)
    for path in binaries:
        if path.name.startswith(name):
            return path
    problem = f"{binaries[0]} was built from other sources than" if binaries else "nothing is built for"
    raise _Unusable(f"{problem} the checkout in {_CSRC.parent}; {_REBUILD}")


def _open(path: Path) -> ctypes.CDLL:
    try:
        return ctypes.CDLL(str(path))
    except OSError as error:
        raise _Unusable(f"{path} does not load: {error}") from error


def _give_up(kind: str, error: _Unusable) -> Library:
    warnings.warn(f"torchtf runs without its {kind} kernels, so more slowly: {error}", RuntimeWarning, 2)
    return Library(None, str(error))


@functools.cache
def cpu() -> Library:
    """The CPU library, loaded by the first call."""
    if os.environ.get("TORCHTF_NATIVE") == "0":
        return Library(None, "turned off by TORCHTF_NATIVE=0")
    try:
        path = _find("cpu")
        if path is None:
            return Library(None, "not built: the install found no working C++20 compiler, or was told not to")
        handle = _open(path)
    except _Unusable as error:
        return _give_up("CPU", error)
    handle.torchtf_isa_name.restype = ctypes.c_char_p
    if name := os.environ.get("TORCHTF_ISA"):
        _select(handle, name)
    return Library(handle, str(path))


def list_reader() -> Callable[..., Any] | None:
    """The CPU library's reader of Python lists. A build that found no `Python.h` has none."""
    handle = cpu().handle
    if handle is None or not hasattr(handle, "torchtf_list_reader"):
        return None
    return ctypes.PYFUNCTYPE(ctypes.py_object)(("torchtf_list_reader", handle))()


def _open_cuda() -> Library:
    path = _find("cuda")
    if path is None:
        raise _Unusable("not built: the install found no working nvcc, or was told not to")
    handle = _open(path)
    if (major := handle.torchtf_cuda_major()) != int(str(torch.version.cuda).split(".")[0]):
        raise _Unusable(f"{path} was built with CUDA {major}, but torch with CUDA {torch.version.cuda}")
    handle.torchtf_cuda_problem.restype = ctypes.c_char_p
    return Library(handle, str(path))


@functools.cache
def cuda(index: int) -> Library:
    """The CUDA library if it can run on GPU `index`, loaded by the first call."""
    if os.environ.get("TORCHTF_NATIVE") == "0":
        return Library(None, "turned off by TORCHTF_NATIVE=0")
    if torch.version.cuda is None:
        return Library(None, "this build of torch has no CUDA")
    if index >= torch.cuda.device_count():
        return Library(None, f"torch finds no GPU {index}")
    if os.environ.get("TORCHTF_CUDA_KERNELS") != "1":
        return Library(None, "the CUDA kernels have never run on a GPU; TORCHTF_CUDA_KERNELS=1 turns them on")
    try:
        library = _open_cuda()
        with torch.cuda.device(index):
            if library.handle and (problem := library.handle.torchtf_cuda_problem()):
                raise _Unusable(f"{library.detail} cannot run on GPU {index}: {problem.decode()}")
    except _Unusable as error:
        return _give_up("CUDA", error)
    return library


def _names(handle: ctypes.CDLL) -> list[str]:
    return [handle.torchtf_isa_name(i).decode() for i in range(handle.torchtf_best_isa() + 1)]


def _select(handle: ctypes.CDLL, name: str) -> None:
    names = _names(handle)
    if name not in names:
        raise ValueError(f"TORCHTF_ISA: expected one of {names}, which this processor has, but got {name!r}")
    handle.torchtf_select_isa(names.index(name))


def instruction_sets() -> list[str]:
    """The instruction sets that the CPU kernels can use here, oldest first; none without kernels."""
    handle = cpu().handle
    return _names(handle) if handle else []


def instruction_set() -> str | None:
    """The instruction set that the CPU kernels are using."""
    handle = cpu().handle
    return _names(handle)[handle.torchtf_selected_isa()] if handle else None


@contextlib.contextmanager
def use_instruction_set(name: str) -> Iterator[None]:
    """Run the CPU kernels of the whole process on one of `instruction_sets()`."""
    handle, before = cpu().handle, instruction_set()
    if handle is None or before is None:
        raise RuntimeError(f"use_instruction_set: there are no CPU kernels: {cpu().detail}")
    _select(handle, name)
    try:
        yield
    finally:
        _select(handle, before)
