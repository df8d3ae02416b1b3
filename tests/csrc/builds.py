"""Builds of csrc/ behind runner.cpp: sanitized, cross-compiled, or CUDA on the emulator."""

import functools
import hashlib
import os
import platform
import shutil
import subprocess
from pathlib import Path

import pytest
from filelock import FileLock

from faultgraph.models.ops import _kernel

HERE = Path(__file__).parent
CSRC = HERE.parents[1] / "csrc"
OUTPUT = HERE.parents[1] / "build" / "tests"
COMPILER = os.environ.get("CXX", "g++").split()
ADDRESS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
INSTRUCTION_SETS = {
    "avx512": (16, ["-mavx512f", "-mavx512vl", "-mavx512dq", "-mfma"]),
    "avx2": (8, ["-mavx2", "-mfma"]),
}


def sanitized_cpu():
    lanes, flags = INSTRUCTION_SETS.get(next(iter(_kernel.cpu_variants)), (4, []))
    return [_compile_cpu(COMPILER, lanes, [*ADDRESS, *flags, "-fopenmp"])]


def sixteen_lanes():
    """The template as AVX-512 instantiates it, on whatever vectors this machine has."""
    return [_compile_cpu(COMPILER, 16, ["-Wno-psabi", "-fsanitize=address"])]


def neon_under_qemu():
    for tool in ("aarch64-linux-gnu-g++", "qemu-aarch64"):
        if not shutil.which(tool):
            pytest.skip(f"needs {tool} (on Debian: apt install g++-aarch64-linux-gnu qemu-user)")
    return ["qemu-aarch64", _compile_cpu(["aarch64-linux-gnu-g++"], 4, ["-O2", "-static"])]


def emulated_cuda(sanitizer):
    _require_working(sanitizer)
    emulator = _compile(COMPILER, ["-O2", "-fPIC", "-c", HERE / "emulator/emulator.cpp"])
    flags = ADDRESS if sanitizer == "address" else ["-fsanitize=thread"]
    sources = [emulator, HERE / "runner.cpp", "-x", "c++", CSRC / "cuda/launch.cu"]
    # -rdynamic lets the emulator name the kernels that it launches.
    return [_compile(COMPILER, [*flags, f"-I{HERE / 'emulator'}", "-rdynamic", *sources, "-ldl"])]


def _compile_cpu(compiler, lanes, flags):
    if compiler is COMPILER:
        _require_working("address")
    variant = ["-DFG_VARIANT=portable", f"-DFG_LANES={lanes}", "-ffp-contract=fast"]
    return _compile(compiler, [*variant, *flags, HERE / "runner.cpp", CSRC / "cpu/kernel.cpp"])


@functools.cache
def _sanitizer_problem(sanitizer):
    if platform.system() != "Linux":
        return "these builds are for Linux"
    OUTPUT.mkdir(parents=True, exist_ok=True)
    probe = OUTPUT / f"probe-{sanitizer}-{os.getpid()}"
    command = [*COMPILER, f"-fsanitize={sanitizer}", "-x", "c++", "-", "-o", probe]
    try:
        subprocess.run(command, input="int main() {}", text=True, capture_output=True, check=True)
        subprocess.run([probe], text=True, capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        return getattr(error, "stderr", None) or str(error)
    finally:
        probe.unlink(missing_ok=True)
    return None


def _require_working(sanitizer):
    if problem := _sanitizer_problem(sanitizer):
        pytest.skip(f"the {sanitizer} sanitizer cannot run an empty program here: {problem}")


@functools.cache
def _sources_digest():
    paths = [
        path
        for root in (CSRC, HERE)
        for path in root.rglob("*")
        if path.suffix in (".h", ".cpp", ".cu", ".cuh")
    ]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(paths))).hexdigest()


def _compile(compiler, arguments):
    """Built once for each state of the sources, and shared between test workers."""
    command = [*compiler, "-std=c++17", "-O1", "-g1", f"-I{CSRC}", *map(str, arguments)]
    key = hashlib.sha256(repr((command, _sources_digest())).encode()).hexdigest()[:16]
    target = OUTPUT / f"{key}{'.o' if '-c' in command else ''}"
    OUTPUT.mkdir(parents=True, exist_ok=True)
    with FileLock(OUTPUT / f"{key}.lock"):
        if not target.exists():
            built = subprocess.run([*command, "-o", f"{target}.part"], capture_output=True, text=True)
            assert built.returncode == 0, built.stderr
            Path(f"{target}.part").rename(target)
    return target
