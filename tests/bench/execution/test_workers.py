"""Real processes: local workers, a loopback Dask cluster, and studies that are killed halfway."""

import os
import signal
import socket
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest

from faultgraph.bench import Study, StudyResults, run
from faultgraph.bench.errors import UsageError
from faultgraph.bench.execution import resources
from faultgraph.bench.execution.resources import Resources

NET = """
import os, pathlib, signal, time
import torch
from torch import nn
from worker_widths import WIDTH

class Net(nn.Module):
    '''Under seed 1, does once what a file in the folder $TRAPS asks.'''

    def __init__(self, in_features, num_classes):
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(in_features, WIDTH), nn.Dropout(), nn.Linear(WIDTH, num_classes)
        )
        for trap in pathlib.Path(os.environ["TRAPS"]).iterdir() if torch.initial_seed() == 1 else []:
            try:
                trap.unlink()
            except FileNotFoundError:
                continue
            if trap.name == "die":
                os.kill(os.getpid(), signal.SIGKILL)
            time.sleep(600)

    def forward(self, x):
        return self.layers(x.mean(1))
"""


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("user")
    (folder / "code").mkdir()
    (folder / "code" / "net.py").write_text(NET)
    (folder / "code" / "worker_widths.py").write_text("WIDTH = 8")
    (folder / "traps").mkdir()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TRAPS", str(folder / "traps"))
        yield folder


@pytest.fixture(scope="module")
def study(home, tones, tiny):
    path = home / "study.toml"
    settings = "".join(f"{key} = {value}\n" for key, value in (tiny | {"seeds": 2, "hidden": 16}).items())
    path.write_text(f'data = "{tones}"\nmodels = ["code/net.py:Net", "sa_lgcn"]\n{settings}')
    return path


def predictions(folder):
    results = StudyResults(folder)
    return np.stack([results.predictions(row).probabilities for row in results.table.index])


@pytest.fixture(scope="module")
def expected(study, home):
    run(study, home / "expected", jobs=0, threads=1, report=False)
    return predictions(home / "expected")


def wait_until(condition):
    for _ in range(3000):
        if condition():
            return
        time.sleep(0.1)
    pytest.fail("gave up waiting")


def test_a_run_that_kills_its_worker_fails_alone_and_the_rest_are_identical(study, home, expected, tmp_path):
    (home / "traps" / "die").touch()
    table = run(study, tmp_path, jobs=2, threads=1, report=False)
    assert table["status"].value_counts().to_dict() == {"ok": 7, "failed": 1}
    assert "process died" in table["error"].dropna().item()
    run(study, tmp_path, jobs=0, threads=1, report=False)
    np.testing.assert_array_equal(predictions(tmp_path), expected)


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_study_resumes_to_the_same_numbers(study, home, expected, tmp_path, stop):
    trap = home / "traps" / "hang"
    trap.touch()
    command = [sys.executable, "-m", "faultgraph.bench.cli", "run", study, "--out", tmp_path, "--jobs", "1"]
    with subprocess.Popen(
        [*command, "--threads", "1"],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            wait_until(lambda: not trap.exists() and list(tmp_path.glob("runs/*.safetensors")))
            with pytest.raises(UsageError, match="Another faultgraph command"):
                run(study, tmp_path, jobs=0)
            workers = psutil.Process(process.pid).children()
        finally:
            os.kill(process.pid, stop)
        messages = process.communicate()[1]
    if stop == signal.SIGINT:
        assert process.returncode == 130
        assert "repeat the command" in messages
        assert "Traceback" not in messages
    wait_until(lambda: not any(w.is_running() and w.status() != psutil.STATUS_ZOMBIE for w in workers))

    assert run(study, tmp_path, dry_run=True)["stored"].sum() == 1
    run(study, tmp_path, jobs=0, threads=1, report=False)
    np.testing.assert_array_equal(predictions(tmp_path), expected)


def test_a_cluster_loses_a_worker_and_no_run(study, home, expected, tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    from faultgraph.bench.execution import cluster

    def register_then_hide_the_files(self, *arguments):
        register(self, *arguments)
        (home / "code").rename(home / "hidden")

    register = cluster.ClusterWorkers.__init__
    monkeypatch.setattr(cluster.ClusterWorkers, "__init__", register_then_hide_the_files)
    (home / "traps" / "die").touch()
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    try:
        with distributed.LocalCluster(local_directory=tmp_path / "dask", **options) as workers:
            table = run(study, tmp_path / "out", scheduler=workers.scheduler_address, report=False)
    finally:
        (home / "hidden").rename(home / "code")
    assert not (home / "traps" / "die").exists()
    assert table["status"].tolist() == ["ok"] * 8
    assert not (tmp_path / "out" / "history").exists()
    np.testing.assert_array_equal(predictions(tmp_path / "out"), expected)


def test_an_unreachable_scheduler_is_named(tones, tiny, tmp_path, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("faultgraph.bench.execution.cluster.CONNECT_SECONDS", 0.5)
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unanswered.getsockname()[1]}"
        with pytest.raises(UsageError, match=f"No Dask scheduler answers at {address}"):
            run(Study(tones, ["mlp"], **tiny), tmp_path, scheduler=address)


@pytest.mark.parametrize(
    ("options", "runs", "shares"),
    [({}, 100, (4, 1)), ({}, 2, (2, 2)), ({"jobs": 1}, 100, (1, 4)), ({"threads": 2}, 100, (2, 2))],
)
def test_jobs_and_threads_fill_the_cores_once(monkeypatch, options, runs, shares):
    monkeypatch.setattr(resources, "usable_cores", lambda: 4)
    monkeypatch.setattr(resources, "WORKER_BYTES", 1)
    assert Resources("cpu", **options).share(runs) == shares


def test_runs_spread_over_all_visible_gpus(monkeypatch):
    monkeypatch.setattr("torch.cuda.device_count", lambda: 2)
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)  # as with a driver that is too old
    assert Resources().devices() == ["cpu"]
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    assert Resources().devices() == ["cuda:0", "cuda:1"]
    with pytest.raises(UsageError, match="sees 2 GPUs"):
        Resources("cuda:2").devices()
