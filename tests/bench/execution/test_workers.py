"""Real processes: local workers, a loopback Dask cluster, and studies that are killed halfway."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from unittest.mock import Mock

import numpy as np
import psutil
import pytest

from faultgraph.bench import Study, StudyResults, run
from faultgraph.bench.errors import UsageError
from faultgraph.bench.execution import local, resources, worker, workers
from faultgraph.bench.execution.resources import Resources

NET = """
import os, pathlib, signal, time
import torch
from torch import nn
from worker_widths import WIDTH

WIDTH *= int(pathlib.Path(__file__).with_name("factor").read_text())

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
    (folder / "code" / "factor").write_text("1")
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
    for _ in range(1200):
        if condition():
            return
        time.sleep(0.1)
    pytest.fail("gave up waiting")


def test_a_run_that_kills_its_worker_fails_alone_and_the_rest_are_identical(study, home, expected, tmp_path):
    (home / "traps" / "die").touch()
    table = run(study, tmp_path, jobs=2, threads=1, report=False, fresh=True)
    assert table["status"].value_counts().to_dict() == {"ok": 7, "failed": 1}
    assert "process died" in table["error"].dropna().item()
    run(study, tmp_path, jobs=0, threads=1, report=False)
    np.testing.assert_array_equal(predictions(tmp_path), expected)


def test_workers_get_the_inputs_and_corruptions_of_a_script_and_of_a_models_file(
    tones, tiny, tmp_path, monkeypatch
):
    from faultgraph.datasets import corruptions
    from faultgraph.models.inputs.registry import _inputs

    corruptions.list_corruptions()
    monkeypatch.setattr(corruptions, "_functions", dict(corruptions._functions))
    monkeypatch.setattr(_inputs, "_entries", dict(_inputs.entries))
    source = """
from faultgraph.datasets import register_corruption
from faultgraph.models import Input, create_model, register_input

@register_input("NAME")
class First(Input):
    width = 4
    def forward(self, windows):
        return windows[..., :4]

@register_corruption
def NAME(signal, rng):
    return -signal

def net(in_features, num_classes):
    return create_model("mlp", in_features, num_classes, hidden=8)
"""
    exec(source.replace("NAME", "scripted"), {"__name__": "__main__"})
    (tmp_path / "net.py").write_text(source.replace("NAME", "filed"))
    names, models = ["filed", "scripted"], {"mlp": {"hidden": 8}, f"{tmp_path / 'net.py'}:net": {}}
    asked = Study(tones, models, conditions="slow", input=names, corruptions=names, **tiny)
    assert run(asked, tmp_path / "out", jobs=1, report=False)["status"].tolist() == ["ok"] * 12


def test_a_study_outlives_a_cache_that_is_cleared_while_its_workers_start(tones, tiny, tmp_path, monkeypatch):
    def clear_then_perform(self, jobs, alone=False):
        shutil.rmtree(tmp_path / "cache", ignore_errors=True)
        return workers.Workers.perform(self, jobs, alone)

    monkeypatch.setenv("FAULTGRAPH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(local.LocalWorkers, "perform", clear_then_perform)
    asked = Study(tones, "mlp", conditions="slow", hidden=8, **tiny)
    assert run(asked, tmp_path / "out", jobs=1, report=False)["status"].tolist() == ["ok"]


def test_a_hung_run_is_named_and_stopped_at_the_time_limit(study, home, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(workers, "STALL_S", 1)
    (home / "traps" / "hang").touch()
    asked = Study.load(study).override(models=[f"{home}/code/net.py:Net"], conditions="slow", seeds=3)
    asked.settings.pop("hidden")
    table = run(asked, tmp_path, jobs=1, time_limit=15, report=False)
    assert table["status"].tolist() == ["ok", "failed", "ok"]
    assert "time limit" in table["error"][1]
    assert "Net on tones (slow, seed 1) has shown no progress" in caplog.text
    with pytest.raises(UsageError, match="jobs=1"):
        run(asked, tmp_path, jobs=0, time_limit=1)


def test_a_worker_whose_gpu_is_broken_is_replaced(monkeypatch):
    def failing(_):
        raise RuntimeError("CUDA error: device-side assert triggered")

    monkeypatch.setattr(worker, "synchronize", failing)
    assert worker._is_broken("cuda:0")
    pools = []
    monkeypatch.setattr(local, "start_process", lambda: pools.append(Mock()) or pools[-1])
    team = local.LocalWorkers(worker.SharedState({}, {}, {}, "", "cuda:0", 1, 1), ["cuda:0"], None)
    for broken in (False, True, False):
        future = team.submit(Mock())
        future.result.return_value = worker.Failure("an error", broken_gpu=broken)
        team.outcome(future)
    assert [pool.shutdown.called for pool in pools] == [True, False]
    team.close()


def test_a_cluster_tries_alone_whatever_shared_a_worker_with_a_crash(monkeypatch):
    cluster = pytest.importorskip("faultgraph.bench.execution.cluster")

    def perform(self, jobs, alone=False):
        return [
            (job, "done" if alone and job == "innocent" else worker.Failure(cluster.DIED)) for job in jobs
        ]

    monkeypatch.setattr(workers.Workers, "perform", perform)
    outcomes = dict(cluster.ClusterWorkers(Mock(), Mock(), [], None).perform(["innocent", "crashing"]))
    assert outcomes == {"innocent": "done", "crashing": worker.Failure(cluster.DIED)}


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_study_resumes_to_the_same_numbers(study, home, expected, tmp_path, stop):
    trap = home / "traps" / "hang"
    trap.touch()
    command = [
        sys.executable,
        "-m",
        "faultgraph.bench.cli",
        "run",
        study,
        "--out",
        tmp_path,
        "--jobs",
        "1",
        "--fresh",
    ]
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
            children = psutil.Process(process.pid).children()
        finally:
            os.kill(process.pid, stop)
        messages = process.communicate()[1]
    if stop == signal.SIGINT:
        assert process.returncode == 130
        assert "repeat the command" in messages
        assert "Traceback" not in messages
    wait_until(lambda: not any(w.is_running() and w.status() != psutil.STATUS_ZOMBIE for w in children))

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
        with distributed.LocalCluster(local_directory=tmp_path / "dask", **options) as dask:
            table = run(study, tmp_path / "out", scheduler=dask.scheduler_address, report=False, fresh=True)
            (home / "hidden").rename(home / "code")
            # A checkpoint is served only while the file that its model read is there.
            monkeypatch.setattr(cluster.ClusterWorkers, "__init__", register)
            noisy = Study.load(study).override(snr=0)
            times = run(noisy, tmp_path / "noisy", scheduler=dask.scheduler_address, report=False)["train_s"]
    finally:
        if (home / "hidden").exists():
            (home / "hidden").rename(home / "code")
    assert not (home / "traps" / "die").exists()
    assert table["status"].tolist() == ["ok"] * 8
    assert not (tmp_path / "out" / "history").exists()
    assert set(times) == set(table["train_s"])  # nothing trained again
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
