"""Builds the optional kernel libraries. The package's metadata is in pyproject.toml."""

import importlib.util
import os
import platform
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError

CSRC = Path("csrc")
binary_name = runpy.run_path("torchtf/_native/naming.py")["binary_name"]

CXX = shlex.split(os.environ.get("CXX", "c++"))
NVCC = shutil.which("nvcc") or shutil.which(
    "nvcc", path=os.environ.get("CUDA_HOME", "/usr/local/cuda") + "/bin"
)
COMMON_FLAGS = ["-std=c++20", "-O3", f"-I{CSRC}", "-DTORCH_TARGET_VERSION=0x020a000000000000"]
HOST_FLAGS = ["-fPIC", "-fvisibility=hidden", "-fno-math-errno"]
CPU_FLAGS = [*HOST_FLAGS, "-ffp-contract=fast", "-Wall", "-Wno-psabi"]
CUDA_FLAGS = [
    "-DUSE_CUDA",
    "--expt-relaxed-constexpr",
    "-Xfatbin=-compress-all",
    f"-Xcompiler={','.join(HOST_FLAGS)}",
]
# T4, A100 (which RTX 30 and 40 also run), H100, B200 and RTX 50.
CUDA_ARCHS = ["75", "80", "90", "100", "120"]

# Oldest first. The linker keeps the first copy of an inline function that several objects hold, so in
# this order no caller ends up in a copy that needs a newer processor than it does itself.
ISA_FLAGS: dict[str, list[str]] = {"baseline": []}
if platform.machine().lower() in ("x86_64", "amd64"):
    ISA_FLAGS["avx2"] = ["-mavx2", "-mfma", "-mf16c", "-mbmi", "-mbmi2", "-mpopcnt"]
    ISA_FLAGS["avx512"] = [*ISA_FLAGS["avx2"], "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl"]


def env_flags(name: str) -> list[str]:
    return shlex.split(os.environ.get(name, ""))


def forced(name: str) -> bool | None:
    value = os.environ.get(name, "")
    if value not in ("", "0", "1"):
        sys.exit(f"{name} must be 0, 1 or unset, but is {value!r}")
    return value == "1" if value else None


def torch_dir() -> Path:
    spec = importlib.util.find_spec("torch")
    if spec is None or spec.origin is None:
        raise CompileError("the kernels need torch's headers, but torch is not installed")
    return Path(spec.origin).parent


def run(command: list[str]) -> None:
    try:
        subprocess.run(command, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise CompileError(str(error)) from error


def compile_if_changed(command: list[str], target: Path) -> None:
    """Compile, unless `target` came from this command and is newer than every file that it read."""
    depfile, record = target.with_suffix(".d"), target.with_suffix(".command")
    if target.exists() and record.exists() and record.read_text() == shlex.join(command):
        words = re.findall(r"(?:\\ |[^\s\\])+", depfile.read_text().split(":", 1)[1])
        inputs = [Path(word.replace("\\ ", " ")) for word in words]
        if all(path.exists() and path.stat().st_mtime < target.stat().st_mtime for path in inputs):
            return
    print(f"compiling {target.parent.name}/{target.stem}\n", end="", flush=True)
    record.unlink(missing_ok=True)
    run([*command, "-MMD", "-MF", str(depfile), "-c", "-o", str(target)])
    record.write_text(shlex.join(command))


def cpu_plan(sources: list[str], temp: Path) -> tuple[dict[str, list[str]], list[str]]:
    """The command for each object in link order, and the link command."""
    cxx = [*CXX, *COMMON_FLAGS, *CPU_FLAGS, *env_flags("CXXFLAGS")]
    simd = [source for source in sources if source.endswith(".simd.cpp")]
    headers = ["-isystem", str(torch_dir() / "include")]
    objects = {Path(source).stem: [*cxx, *headers, source] for source in sources if source not in simd}
    if "lists" in objects:
        objects["lists"] += ["-fno-plt", "-isystem", sysconfig.get_path("include")]
    for isa, flags in ISA_FLAGS.items():
        for source in simd:
            objects[f"{Path(source).stem}.{isa}"] = [*cxx, *flags, f"-DTORCHTF_ISA={isa}", source]
    # Python's own symbols come from the interpreter.
    late = ["-undefined", "dynamic_lookup"] if sys.platform == "darwin" else []
    return objects, [*CXX, *late, *env_flags("LDFLAGS")]


def cuda_plan(sources: list[str], temp: Path) -> tuple[dict[str, list[str]], list[str]]:
    if NVCC is None:
        raise CompileError("nvcc is neither on the PATH nor in $CUDA_HOME/bin")
    wanted = os.environ.get("TORCHTF_CUDA_ARCHS", "").split()
    if not wanted:
        known = subprocess.run([NVCC, "--list-gpu-code"], capture_output=True, text=True).stdout.split()
        wanted = [arch for arch in CUDA_ARCHS if f"sm_{arch}" in known] or CUDA_ARCHS[:1]
    # The kernels use nothing recent, so one PTX is the source of every architecture, and serves later ones.
    ptx = f"compute_{min(map(int, wanted))}"
    gencode = f"-gencode=arch={ptx},code=[{','.join([ptx, *(f'sm_{arch}' for arch in wanted)])}]"
    nvcc = [NVCC, *COMMON_FLAGS, *CUDA_FLAGS, gencode, "-isystem", str(torch_dir() / "include")]
    objects = {Path(source).stem: [*nvcc, *env_flags("NVCCFLAGS"), source] for source in sources}
    # A CPU build of torch has no libtorch_cuda.so, and an empty one records the dependency just as well.
    run([*CXX, "-shared", "-xc++", os.devnull, "-o", str(temp / "libtorch_cuda.so")])
    return objects, [NVCC, gencode, "--cudart=static", "-Xlinker=--no-as-needed", f"-L{temp}", "-ltorch_cuda"]


def library_of(ext: Extension) -> str:
    return ext.name.rpartition(".")[2].partition("_")[0]


class BuildKernels(build_ext):
    """Compiles in parallel, with flags per object, which setuptools' own compiler driver cannot."""

    def build_extensions(self) -> None:
        # What an earlier build left here would go into the wheel.
        remove_binaries(Path(self.build_lib, "torchtf/_native"), "*")
        super().build_extensions()

    def build_extension(self, ext: Extension) -> None:
        library = library_of(ext)
        temp = Path(self.build_temp, library)
        temp.mkdir(parents=True, exist_ok=True)
        commands, link = (cpu_plan if library == "cpu" else cuda_plan)(ext.sources, temp)
        objects = [temp / f"{name}.o" for name in commands]
        with ThreadPoolExecutor(int(os.environ.get("MAX_JOBS", min(os.cpu_count() or 1, 16)))) as pool:
            list(pool.map(compile_if_changed, commands.values(), objects))

        output = Path(self.get_ext_fullpath(ext.name))
        output.parent.mkdir(parents=True, exist_ok=True)
        run(
            [
                *link,
                "-shared",
                *map(str, objects),
                f"-L{torch_dir() / 'lib'}",
                "-ltorch_cpu",
                "-o",
                str(output),
            ]
        )

    def copy_extensions_to_source(self) -> None:
        for ext in self.extensions:
            remove_binaries(Path("torchtf/_native"), library_of(ext))
        super().copy_extensions_to_source()


def remove_binaries(directory: Path, library: str) -> None:
    for path in directory.glob(f"{library}_*.so"):
        path.unlink()


def extension(library: str, pattern: str, required: bool | None) -> Extension:
    sources = sorted(map(str, (CSRC / library).glob(pattern)))
    name = f"torchtf._native.{binary_name(CSRC, library)}"
    return Extension(name, sources, optional=not required, py_limited_api=True)


def extensions() -> list[Extension]:
    native, cuda = forced("TORCHTF_BUILD_NATIVE"), forced("TORCHTF_BUILD_CUDA")
    found = [] if native is False else [extension("cpu", "*.cpp", native)]
    if cuda or (cuda is None and native is not False and NVCC):
        found.append(extension("cuda", "*.cu", cuda))
    return found


setup(
    ext_modules=extensions(),
    cmdclass={"build_ext": BuildKernels},
    options={"bdist_wheel": {"py_limited_api": "cp310"}},
)
