"""The install with no compiler, and the incremental build, on copies of the project."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture
def project(tmp_path):
    copy = tmp_path / "project"
    for name in ("torchtf", "csrc"):
        shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("*.so"))
    for name in ("setup.py", "pyproject.toml", "MANIFEST.in", "README.md"):
        shutil.copy(ROOT / name, copy)
    return copy


def python(*args, cwd, **settings):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("TORCHTF_", "CXX", "PYTHONPATH"))}
    return subprocess.run(
        [sys.executable, *args],
        cwd=cwd,
        env=inherited | settings,
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )


def install_without_compiler(project, **settings):
    options = ["--no-build-isolation", "--no-deps", "--no-index", "--no-compile", "--target", "../site"]
    return python("-m", "pip", "install", *options, ".", cwd=project, PATH="", **settings)


def test_with_no_compiler_the_install_succeeds_and_works(project):
    result = install_without_compiler(project)
    assert result.returncode == 0, result.stdout
    code = "import torchtf as tf; print(tf.mergeavg([[1.0], [3.0]]), tf.native_route())"
    output = python("-W", "error::RuntimeWarning", "-c", code, cwd=project.parent / "site").stdout
    assert output.startswith("tensor([2.]) PyTorch (not built")


def test_a_required_build_that_fails_fails_the_install(project):
    result = install_without_compiler(project, TORCHTF_BUILD_NATIVE="1")
    assert result.returncode != 0 and "No such file or directory: 'c++'" in result.stdout


@pytest.mark.parametrize(
    ("value", "message"),
    [("1", "nvcc is neither on the PATH"), ("yes", "must be 0, 1 or unset, but is 'yes'")],
)
def test_the_cuda_setting(project, value, message):
    settings = {
        "PATH": "",
        "CUDA_HOME": str(project),
        "TORCHTF_BUILD_NATIVE": "0",
        "TORCHTF_BUILD_CUDA": value,
    }
    result = python("setup.py", "build_ext", cwd=project, **settings)
    assert result.returncode != 0 and message in result.stdout


@pytest.mark.skipif(not shutil.which("c++"), reason="no compiler")
def test_a_rebuild_compiles_what_a_header_touched_and_replaces_the_binary(project):
    sources = project / "csrc" / "cpu"
    shutil.rmtree(sources)
    sources.mkdir()
    (sources / "alone.cpp").write_text("int alone() { return 0; }")
    (sources / "user.cpp").write_text('#include "cpu/value.h"\nint user() { return kValue; }')

    def build(value):
        (sources / "value.h").write_text(f"constexpr int kValue = {value};")
        result = python("setup.py", "-q", "build_ext", "--inplace", cwd=project, TORCHTF_BUILD_CUDA="0")
        (binary,) = project.glob("torchtf/_native/*.so")
        return [name for name in ("alone", "user") if f"compiling cpu/{name}" in result.stdout], binary

    (first, old), (second, new) = build(1), build(2)
    assert (first, second) == (["alone", "user"], ["user"]) and old != new


@pytest.mark.skipif(not shutil.which("c++"), reason="no compiler")
def test_the_list_reader_builds_to_nothing_without_pythons_headers():
    source = ROOT / "csrc" / "cpu" / "lists.cpp"
    code = subprocess.check_output(
        ["c++", "-std=c++20", "-S", "-o-", source], text=True, env={"PATH": os.defpath}
    )
    assert "torchtf_list_reader" not in code
