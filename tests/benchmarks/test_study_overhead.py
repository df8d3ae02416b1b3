"""What a study costs beside its training: start-up, a repeat, and each of 2,000 tiny runs.

pytest tests/benchmarks/test_study_overhead.py -s
"""

import contextlib
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest

from faultgraph.bench import load_results

COMMAND = [sys.executable, "-m", "faultgraph.bench.cli"]
RUNS = 2000


def call(*arguments):
    subprocess.run([*COMMAND, *map(str, arguments)], check=True, capture_output=True)


def tiny_study(tones, out, seeds):
    """Two tasks, so twice as many runs as seeds."""
    settings = [f"--set={setting}" for setting in ("window=64", "nodes=6", "hidden=8")]
    options = ["--models=gcn", "--epochs=1", f"--seeds={seeds}", "--jobs=1", "--threads=1", "--no-report"]
    return ["run", f"--data={tones}", f"--out={out}", *options, *settings]


def test_help(benchmark):
    benchmark.pedantic(call, ["--help"], rounds=5)


def test_one_small_study(benchmark, tones, tmp_path):
    benchmark.pedantic(call, [*tiny_study(tones, tmp_path, 1), "--fresh"], rounds=2)


def watch(arguments, folder):
    """Rows of the time, the runs stored so far, and the heap of the command and of its workers."""
    process, rows = psutil.Popen([*COMMAND, *arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE), []
    while process.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess):
            usage = [member.memory_info() for member in (process, *process.children())]
            own, *workers = ((memory.rss - memory.shared) / 1e6 for memory in usage)
            rows.append(
                [time.perf_counter(), len(list(folder.glob("runs/*.safetensors"))), own, sum(workers)]
            )
        time.sleep(0.5)
    assert process.returncode == 0, process.stderr.read()
    return np.array(rows)


@pytest.mark.skipif(sys.platform != "linux", reason="tells heap from mapped files as Linux does")
def test_many_tiny_runs_and_their_repeat(benchmark, tones, tmp_path):
    study = tiny_study(tones, tmp_path, RUNS // 2)
    started = time.perf_counter()
    rows = watch(study, tmp_path)
    seconds = time.perf_counter() - started
    table = load_results(tmp_path)
    assert table["status"].tolist() == ["ok"] * RUNS

    overhead_ms = 1e3 * (seconds - table["train_s"].sum()) / RUNS
    benchmark.extra_info["overhead_ms"] = overhead_ms
    print(f"\n{RUNS} runs in {seconds:.1f} s; all but training comes to {overhead_ms:.1f} ms a run")
    during = rows[(rows[:, 1] >= RUNS / 10) & (rows[:, 1] < RUNS)]
    for _, stored, own, workers in during[[0, len(during) // 2, -1]]:
        print(f"heap after {stored:.0f} runs: command {own:.0f} MB, worker {workers:.0f} MB")
    benchmark.pedantic(call, study, rounds=1)
