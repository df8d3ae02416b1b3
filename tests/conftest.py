import logging
import os
import re
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

REAL_DATA = os.environ.get("FAULTGRAPH_DATA")
HAS_DGL = bool(find_spec("dgl"))

if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    os.environ.setdefault("LOKY_MAX_CPU_COUNT", "1")  # or each study would take every core


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """From Python 3.13 there is no DGL, and a test or a test file that asks for it skips."""
    report = yield
    if report.failed and not HAS_DGL and re.search("needs DGL|named 'dgl'", report.longreprtext):
        report.outcome, report.longrepr = "skipped", (report.fspath, 0, "needs DGL")
    return report


pytest_make_collect_report = pytest_runtest_makereport


@pytest.fixture(scope="session")
def real_data():
    if not REAL_DATA or not Path(REAL_DATA).is_dir():
        pytest.skip("needs real recordings: set FAULTGRAPH_DATA to their folder")
    return Path(REAL_DATA)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FAULTGRAPH_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("FAULTGRAPH_OFFLINE", "1")
        yield


@pytest.fixture(autouse=True)
def no_earlier_checkpoints(private_cache):
    shutil.rmtree(Path(os.environ["FAULTGRAPH_CACHE"], "checkpoints-v1"), ignore_errors=True)


@pytest.fixture(scope="session")
def tones(tmp_path_factory):
    """Three classes under two conditions, told apart by a tone. Ten samples each at `tiny` size."""
    folder, rng = tmp_path_factory.mktemp("data") / "tones", np.random.default_rng(0)
    for condition, shift in [("slow", 0.0), ("fast", 0.004)]:
        for label, frequency in [("ball", 0.1), ("inner", 0.2), ("outer", 0.3)]:
            tone = np.sin(2 * np.pi * (frequency + shift) * np.arange(10 * 6 * 64))
            (folder / condition / label).mkdir(parents=True)
            np.save(folder / condition / label / "take.npy", tone + rng.normal(0, 0.5, tone.shape))
    return folder


@pytest.fixture(scope="session")
def tiny():
    """Settings under which a run on `tones` takes a fraction of a second."""
    return {"window": 64, "nodes": 6, "epochs": 3, "seeds": 1, "lr": 0.01}


@pytest.fixture
def cli(monkeypatch, capsys):
    """Calls the command line in this process, and returns its exit status, output and messages."""
    from faultgraph.bench.cli import main

    def call(*arguments):
        logger = logging.getLogger("faultgraph")
        monkeypatch.setattr(sys, "argv", ["faultgraph", *map(str, arguments)])
        try:
            with pytest.raises(SystemExit) as stop:
                main()
        finally:
            logger.handlers, logger.propagate = [], True
        return stop.value.code or 0, *capsys.readouterr()

    return call
