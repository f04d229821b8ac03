"""The CUDA library compiled and linked, and each reason not to use it leaves the PyTorch route."""

import contextlib
import ctypes
import os
import re
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from torchtf._native import loading

load_afresh = loading.cuda.__wrapped__


@pytest.fixture
def gpu(monkeypatch):
    """A machine with one GPU and a CUDA 13 build of torch, as far as the loader can tell."""
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "device", contextlib.nullcontext)
    monkeypatch.setenv("TORCHTF_CUDA_KERNELS", "1")
    monkeypatch.delenv("TORCHTF_NATIVE", raising=False)
    monkeypatch.setattr(loading, "_find", lambda library: Path("/absent/cuda_0.so"))


def pretend(monkeypatch, major, problem):
    handle = SimpleNamespace(torchtf_cuda_major=lambda: major, torchtf_cuda_problem=lambda: problem)
    monkeypatch.setattr(ctypes, "CDLL", lambda path: handle)


@pytest.mark.skipif(
    os.environ.get("TORCHTF_BUILD_CUDA") != "1", reason="optional unless TORCHTF_BUILD_CUDA=1"
)
def test_the_library_was_built_and_needs_only_torchs_stable_abi():
    listing = subprocess.check_output(["nm", "--dynamic", "--demangle", loading._find("cuda")], text=True)
    assert "T torchtf_cuda_problem" in listing
    # The symbols of the C and C++ libraries carry a version.
    needed = re.findall(r" U ([^@\n]+)$", listing, re.MULTILINE)
    assert needed and all(name.startswith(("aoti_torch_", "torch_")) for name in needed)


def test_a_library_that_can_run_is_used(gpu, monkeypatch):
    pretend(monkeypatch, 13, None)
    assert load_afresh(0).handle is not None


def test_the_kernels_are_opt_in(gpu, monkeypatch):
    monkeypatch.delenv("TORCHTF_CUDA_KERNELS")
    assert load_afresh(0) == (
        None,
        "the CUDA kernels have never run on a GPU; TORCHTF_CUDA_KERNELS=1 turns them on",
    )


def test_no_gpu_and_no_cuda(gpu, monkeypatch):
    assert load_afresh(1) == (None, "torch finds no GPU 1")
    monkeypatch.setattr(torch.version, "cuda", None)
    assert load_afresh(0) == (None, "this build of torch has no CUDA")


@pytest.mark.parametrize(
    ("major", "problem", "message"),
    [
        (None, None, "does not load"),
        (12, None, "built with CUDA 12, but torch with CUDA 13.0"),
        (13, b"no kernel image", "cannot run on GPU 0: no kernel image"),
    ],
)
def test_a_library_that_was_asked_for_and_cannot_run_warns(gpu, monkeypatch, major, problem, message):
    if major:
        pretend(monkeypatch, major, problem)
    with pytest.warns(RuntimeWarning, match=message):
        library = load_afresh(0)
    assert library.handle is None and message in library.detail
