"""Threads that stop spinning on busy cores. tests/benchmarks/test_command_speed.py times the effect."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch

from faultgraph import bench
from faultgraph.bench.hardware import threads

PROGRAM = """
import itertools, os, sys, time, psutil, torch
from faultgraph.bench.hardware import threads

def wait_until(condition):
    while not condition(psutil.Process().num_threads()):
        time.sleep(0.01)

torch.set_num_threads(2)
threads.CALM_FOR_S, threads._lost_cores = 0.5, lambda: 0
threads.share_busy_cores()
usual = psutil.Process().num_threads()
time.sleep(3 * threads.CHECK_EVERY_S)
assert psutil.Process().num_threads() == usual
threads._lost_cores = itertools.count(step=20).__next__
wait_until(lambda count: count > usual + len(os.sched_getaffinity(0)))
threads._lost_cores = lambda: 0
wait_until(lambda count: count == usual)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs GNU OpenMP")
def test_openmp_has_more_threads_than_cores_only_while_they_are_busy():
    environment = {name: value for name, value in os.environ.items() if name != "OMP_WAIT_POLICY"}
    subprocess.run([sys.executable, "-c", PROGRAM], check=True, timeout=120, env=environment)


def test_every_call_that_computes_starts_watching(tones, tmp_path, monkeypatch):
    started, small = [], {"window": 64, "nodes": 6, "hidden": 8}
    monkeypatch.delenv("OMP_WAIT_POLICY", raising=False)
    monkeypatch.setattr(threads, "_start_watching", started.append)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    study, signal = (
        bench.Study(tones, "mlp", seeds=1, epochs=1, **small),
        np.random.default_rng(0).random(24_000),
    )
    for call in (
        lambda: bench.run(study, tmp_path / "study", jobs=0, report=False),
        lambda: bench.train(tones, "mlp", tmp_path / "model", epochs=1, **small),
        lambda: bench.load_model(tmp_path / "model"),
        lambda: bench.diagnose(signal, rpm=1800, bearing="6205", sample_rate=12_000),
        lambda: bench.check_model("mlp", **small),
    ):
        started.clear()
        call()
        assert started
