import os
import signal
from types import SimpleNamespace

import psutil
import pytest
from loky import BrokenProcessPool, ProcessPoolExecutor

from faultgraph.bench import Study
from faultgraph.bench.execution import head_start
from faultgraph.bench.execution.local import _cause_of_death
from faultgraph.bench.execution.resources import Resources
from faultgraph.bench.runner import Runner


@pytest.mark.parametrize(
    ("cores", "jobs", "started"), [(1, None, 0), (2, None, 1), (64, None, 4), (8, 2, 2), (8, 0, 0)]
)
def test_a_head_start_uses_idle_cores_and_stops_what_nobody_took(monkeypatch, cores, jobs, started):
    stopped = []
    monkeypatch.setattr(head_start, "usable_cores", lambda: cores)
    monkeypatch.setattr(head_start, "_start", lambda: SimpleNamespace(shutdown=lambda **_: stopped.append(1)))
    with head_start.head_start(jobs):
        assert len(head_start._early) == started
        head_start.take_process()
    assert len(stopped) == max(0, started - 1)


def test_a_worker_that_is_still_loading_can_be_stopped(monkeypatch):
    monkeypatch.setattr(head_start, "usable_cores", lambda: 2)
    with head_start.head_start(1):
        [pid] = head_start._early[0]._processes
        assert psutil.Process(pid).ppid() == os.getpid()
    assert not psutil.pid_exists(pid)


@pytest.mark.parametrize(
    ("death", "cause"),
    [
        ((os._exit, 3), "with exit status 3"),
        ((signal.raise_signal, signal.SIGTERM), "of SIGTERM"),
        ((signal.raise_signal, signal.SIGKILL), "of SIGKILL, most likely for lack of memory"),
    ],
)
def test_memory_is_blamed_only_for_a_kill(death, cause):
    with ProcessPoolExecutor(1) as pool, pytest.raises(BrokenProcessPool) as broken:
        pool.submit(*death).result()
    assert _cause_of_death(broken.value) == f"its process died {cause}"


def test_long_runs_go_first_among_those_that_share_features(tones, tiny, tmp_path):
    study = Study(tones, {"mlp": {}, "gcn": {}, "gin": {"epochs": 30}}, **tiny)
    runner = Runner(study, tmp_path, Resources("cpu"))
    seconds = {runner.plan.key(run.setup): 2 if run.setup.model == "gcn" else 1 for run in runner.runs}
    ordered = runner._longest_first(runner.runs, seconds)
    assert [run.setup.model for run in ordered] == ["gin", "gcn", "mlp"] * 2
    assert [run.task for run in ordered] == [run.task for run in runner.runs]
