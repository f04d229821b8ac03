"""Builds csrc/cuda for the host, on csrc/emulator, as the ops `torch.ops.torchtf_emulated.*`."""

import hashlib
import os
import re
import shlex
import subprocess
from pathlib import Path

import torch
from filelock import FileLock

from torchtf._native.naming import binary_name

ROOT = Path(__file__).parents[2]
CSRC, TORCH = ROOT / "csrc", Path(torch.__file__).parent
SOURCES = [path for path in sorted(CSRC.glob("cuda/*.cu")) if path.name != "probe.cu"]
NAMES = [name for path in SOURCES for name in re.findall(r'm\.impl\("(\w+)"', path.read_text())]
# A GPU faults on a misaligned access, and the host must too.
FLAGS = "-std=c++20 -shared -fPIC -fvisibility=hidden -fsanitize=alignment -fsanitize-undefined-trap-on-error"
FLAGS += " -include cuda_runtime.h -DUSE_CUDA -DTORCH_TARGET_VERSION=0x020a000000000000 " + os.environ.get(
    "CXXFLAGS", ""
)

_schemas = torch.library.Library("torchtf_emulated", "FRAGMENT")


def build():
    key = FLAGS + binary_name(CSRC, "cuda") + binary_name(CSRC, "emulator")
    binary = ROOT / "build" / f"emulated_{hashlib.sha256(key.encode()).hexdigest()[:12]}.so"
    binary.parent.mkdir(exist_ok=True)
    with FileLock(binary.parent / "emulated.lock"):
        if not binary.exists():
            # As one unit, the sources parse torch's headers once.
            unit = "".join(f'#include "{path}"\n' for path in SOURCES)
            paths = [f"-I{CSRC / 'emulator'}", f"-I{CSRC}", f"-I{TORCH / 'include'}", f"-L{TORCH / 'lib'}"]
            inputs = [str(CSRC / "emulator/threads.cpp"), "-xc++", "-", "-ltorch_cpu"]
            command = [*shlex.split(os.environ.get("CXX", "c++")), *shlex.split(FLAGS), *paths, *inputs]
            subprocess.run([*command, "-o", binary.with_suffix(".tmp")], input=unit, text=True, check=True)
            binary.with_suffix(".tmp").rename(binary)
    return binary


def load():
    for name in NAMES:
        schema = getattr(torch.ops.torchtf_kernels, name).default._schema
        _schemas.define(str(schema).removeprefix("torchtf_kernels::"))
    torch.ops.load_library(build())
    return torch.ops.torchtf_emulated
