"""An absent, a broken and a stale binary are told apart, and an expected one must have loaded."""

import os
import platform
import sys
import warnings
from pathlib import Path

import pytest
import torch

import torchtf as tf
from torchtf import _native
from torchtf._native import loading
from torchtf._native.naming import binary_name

load_afresh = loading.cpu.__wrapped__


@pytest.fixture
def package(tmp_path, monkeypatch):
    """The `_native` directory of an installed package that has no binary yet."""
    directory = tmp_path / "torchtf" / "_native"
    directory.mkdir(parents=True)
    monkeypatch.setattr(loading, "_HERE", directory)
    monkeypatch.setattr(loading, "_CSRC", tmp_path / "csrc")
    monkeypatch.setattr(sys, "path", [])
    for name in ("TORCHTF_NATIVE", "TORCHTF_ISA"):
        monkeypatch.delenv(name, raising=False)
    return directory


@pytest.fixture
def csrc(package):
    """Sources beside the package, which make it a checkout."""
    (loading._CSRC / "cpu").mkdir(parents=True)
    (loading._CSRC / "abi.h").write_text("// one")
    return loading._CSRC


@pytest.mark.routes
def test_the_kernels_are_loaded_if_the_build_was_told_to_make_them():
    if os.environ.get("TORCHTF_NATIVE") == "0":
        assert tf.native_route() == "PyTorch (turned off by TORCHTF_NATIVE=0)"
    elif os.environ.get("TORCHTF_BUILD_NATIVE") == "1":
        assert tf.native_route().startswith("native kernels")
    else:
        pytest.skip("kernels are optional unless TORCHTF_BUILD_NATIVE=1")


def test_an_install_without_a_binary_is_quiet(package):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        library = load_afresh()
    assert library.handle is None and library.detail.startswith("not built")


def test_a_broken_binary_warns_once(package):
    (package / "cpu_0.abi3.so").write_text("not a library")
    with pytest.warns(RuntimeWarning, match="cpu_0.abi3.so does not load") as caught:
        library = load_afresh()
    assert library.handle is None and len(caught) == 1
    assert loading.cpu() is loading.cpu()


def test_a_checkout_with_no_binary_warns(csrc):
    with pytest.warns(RuntimeWarning, match="nothing is built for the checkout.*build_ext --inplace"):
        assert load_afresh().handle is None


@pytest.mark.parametrize("edited", ["abi.h", "cpu/new.simd.cpp"])
def test_a_stale_binary_is_not_loaded(package, csrc, edited):
    (package / f"{binary_name(csrc, 'cpu')}.abi3.so").touch()
    (csrc / edited).write_text("// two")
    with pytest.warns(RuntimeWarning, match="was built from other sources"):
        assert load_afresh().handle is None


def test_a_checkout_uses_the_matching_binary_of_the_package_that_it_hides(package, csrc, tmp_path):
    installed = tmp_path / "site-packages" / "torchtf" / "_native" / f"{binary_name(csrc, 'cpu')}.abi3.so"
    installed.parent.mkdir(parents=True)
    installed.touch()
    (package / "cpu_0.abi3.so").touch()
    sys.path.append(str(tmp_path / "site-packages"))
    assert loading._find("cpu") == installed


@pytest.mark.skipif(not _native.instruction_sets(), reason="no kernels")
class TestInstructionSets:
    def test_the_environment_picks_one(self, monkeypatch):
        with _native.use_instruction_set(_native.instruction_sets()[-1]):
            monkeypatch.setenv("TORCHTF_ISA", "baseline")
            load_afresh()
            assert tf.native_route() == "native kernels (baseline)"

    def test_one_that_the_processor_lacks_is_refused(self, monkeypatch):
        monkeypatch.setenv("TORCHTF_ISA", "avx1024")
        with pytest.raises(ValueError, match=r"TORCHTF_ISA: expected one of \['baseline'.*'avx1024'"):
            load_afresh()

    @pytest.mark.skipif(platform.machine() != "x86_64", reason="one instruction set")
    def test_detection_agrees_with_torch(self):
        expected = {"AVX512": "avx512", "AVX2": "avx2"}.get(
            torch.backends.cpu.get_cpu_capability(), "baseline"
        )
        assert expected in _native.instruction_sets()

    def test_info_names_the_binary(self):
        cpu, cuda, *_ = _native.describe().splitlines()
        assert Path(cpu.partition(" from ")[2]).is_file()
        assert cuda.startswith(f"cuda:0 route: {tf.native_route('cuda')}")
