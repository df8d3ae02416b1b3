"""Time and peak heap of `inspect` and `run` on a large set, and on a fifth of it. Needs 12 GB of disk.

pytest tests/benchmarks/test_data_scale.py -s
"""

import contextlib
import shutil
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="tells heap from mapped files as Linux does")

CLASSES = 4
FILE_POINTS = 12_500_000


@pytest.fixture(scope="module", params=[1, 5], ids="{}GB".format)
def folder(request, tmp_path_factory):
    """Float32 files of 50 MB, each a class's tone in noise."""
    root = tmp_path_factory.mktemp("scale")
    noise = np.random.default_rng(0).standard_normal(FILE_POINTS, np.float32)
    for label in range(CLASSES):
        (root / f"rig/class{label}").mkdir(parents=True)
        signal = noise + np.sin(0.4 * (label + 1) * np.arange(FILE_POINTS)).astype(np.float32)
        for take in range(5 * request.param):
            np.save(root / f"rig/class{label}/{take}.npy", signal * (1 + take / 100))
    yield root
    shutil.rmtree(root)


def peak_heap(arguments):
    """Runs the command, and returns the most memory that it and its workers held, mapped files aside."""
    command = [sys.executable, "-m", "faultgraph.bench.cli", *map(str, arguments)]
    process, peak = psutil.Popen(command, stdout=subprocess.DEVNULL), 0
    while process.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess):
            usage = [member.memory_info() for member in (process, *process.children(recursive=True))]
            peak = max(peak, sum(memory.rss - memory.shared for memory in usage))
        time.sleep(0.05)
    assert process.returncode == 0
    return peak


@pytest.mark.parametrize("command", ["inspect", "run"])
def test_from_an_empty_cache(benchmark, folder, monkeypatch, command):
    shutil.rmtree(folder / "cache", ignore_errors=True)
    monkeypatch.setenv("FAULTGRAPH_CACHE", str(folder / "cache"))
    study = [
        "--models",
        "gcn",
        "--set",
        "gcn.hidden=32",
        "--seeds",
        1,
        "--epochs",
        1,
        "--no-report",
        "--data",
    ]
    arguments = [command, "--out", folder / "out", *(study if command == "run" else []), folder / "rig"]
    peak = benchmark.pedantic(peak_heap, [arguments], rounds=1)
    benchmark.extra_info["peak_heap_mb"] = peak / 1e6
    print(f"\n{command}: peak heap {peak / 1e6:.0f} MB")
