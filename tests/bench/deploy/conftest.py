import shutil

import numpy as np
import pytest

from faultgraph.bench import load_model, train
from faultgraph.datasets import from_arrays

RATE = 1000
TONES = {"ball": 100, "inner": 200, "outer": 300}


@pytest.fixture(scope="session")
def record():
    """Two sensors on a machine whose state is a tone, at any rate. The noise ends at 500 Hz."""

    def make(label, seconds=2.0, rate=RATE, seed=1):
        rng, points = np.random.default_rng(seed), round(seconds * rate)
        noise = (
            np.fft.irfft(np.fft.rfft(rng.normal(0, 0.5, (2, round(seconds * RATE)))), points) * rate / RATE
        )
        return noise + np.sin(2 * np.pi * np.array([[TONES[label]], [430]]) * np.arange(points) / rate)

    return make


@pytest.fixture(scope="session")
def machine(record):
    signals = [record(label, 12, seed=100 + seed) for seed, label in enumerate(TONES)]
    return from_arrays(signals, list(TONES), sample_rate=RATE, channels=["x", "y"], name="machine")


@pytest.fixture(scope="session")
def small():
    return {"window": 64, "nodes": 6, "epochs": 8, "lr": 0.01, "hidden": 16}


@pytest.fixture(scope="session")
def saved(tmp_path_factory, machine, small):
    folder = tmp_path_factory.mktemp("models") / "machine"
    train(machine, "gin_st", folder, layers=1, **small)
    return folder


@pytest.fixture(scope="session")
def model(saved):
    return load_model(saved)


@pytest.fixture
def copy(saved, tmp_path):
    return shutil.copytree(saved, tmp_path / "copy")


@pytest.fixture(scope="session")
def write_csv():
    def write(path, signals, names=("x", "y"), rate=RATE):
        path.parent.mkdir(parents=True, exist_ok=True)
        table = np.vstack([np.arange(signals.shape[1]) / rate, signals]).T
        np.savetxt(path, table, "%.9g", ",", header=",".join(["time (s)", *names]), comments="")
        return path

    return write
