"""A miniature of the suite, with its kinds of split, on generated recordings."""

import numpy as np
import pandas as pd
import pytest

from faultgraph.bench.suites import references
from faultgraph.bench.suites.suite import Suite

CLASSES = {"ball": 0.1, "inner": 0.13, "outer": 0.16}
PINS = {
    "loads": "64ef996b8c30cf61",
    "noise": "cd1b8c8f76f99be4",
    "labels": "8c9afc23b5b0b750",
    "sensors": "6ea6c5f4006a33d4",
    "bearings": "f21fc2cba52a01b2",
    "rigs": "12f63c2e86955a97",
}


def write_rig(folder, seed, rate=1000):
    """Three classes of two parts each, under two loads, from two sensors. A tone tells the class."""
    rng, rows = np.random.default_rng(seed), []
    folder.mkdir()
    for load, shift in [("low", 0), ("high", 0.01)]:
        for label, frequency in CLASSES.items():
            for part in "ab":
                tone = np.sin(2 * np.pi * (frequency + shift) * np.arange(2 * rate) * 1000 / rate)
                # Rounded, so that a platform's last bit of a sine cannot change a pin.
                signal = tone.round(2) + rng.integers(-300, 301, (2, len(tone))) / 100
                np.save(folder / f"{load}_{label}_{part}.npy", signal.T)
                rows.append((f"{load}_{label}_{part}.npy", label, load, label + part, rate, "0;1"))
    columns = ["file", "label", "condition", "specimen", "sample_rate_hz", "channel"]
    pd.DataFrame(rows, columns=columns).to_csv(folder / "manifest.csv", index=False)
    return str(folder)


@pytest.fixture(scope="package")
def miniature(tmp_path_factory):
    folder = tmp_path_factory.mktemp("suite")
    one, other = write_rig(folder / "one", 0), write_rig(folder / "other", 1, rate=2000)
    data = [
        {"source": one, "corruptions": ["white:0", "pink:0"]},
        {"source": one, "name": "few", "budget": 2},
        {"source": other, "split": "time", "pooled": True, "folds": 2, "corruptions": ["dead_sensor"]},
        {"source": one, "name": "parts", "split": "specimen"},
        {"source": one, "split": "rig"},
        {"source": other, "split": "rig"},
    ]
    tasks = {
        "loads": {"data": ["one"]},
        "noise": {"data": ["one"], "corruptions": ["white:0", "pink:0"]},
        "labels": {"data": ["few"]},
        "sensors": {"data": ["other"], "corruptions": ["dead_sensor"]},
        "bearings": {"data": ["parts"]},
        "rigs": {"data": ["one+other"]},
    }
    study = {"seeds": 2, "window": 64, "nodes": 4, "split": "transfer", "unlabelled": 0.5, "data": data}
    return Suite(name="mini", study=study, tasks={k: task | {"pin": PINS[k]} for k, task in tasks.items()})


@pytest.fixture(scope="package")
def reference_entries(miniature, tmp_path_factory):
    from rich.console import Console

    from faultgraph.bench.execution.resources import Resources
    from faultgraph.bench.runner import Runner
    from faultgraph.bench.suites.entries import entries_of

    study = miniature.study_of({"mlp": {"hidden": 8, "epochs": 2}, "level": {"trees": 3}}, {})
    runner = Runner(study, tmp_path_factory.mktemp("references"), Resources(jobs=0))
    results = runner.complete("", Console(quiet=True), report=False)
    return entries_of(results, miniature.describe(runner.plan))


@pytest.fixture
def suite(miniature, reference_entries, tmp_path, monkeypatch):
    """Puts the miniature and its references in the place of the shipped ones."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Suite, "current", lambda: miniature)
    monkeypatch.setattr(references, "FOLDER", tmp_path)
    monkeypatch.setattr("faultgraph.bench.report.drawing.SLOW_SECTIONS", ())  # a helper would lack the above
    references.save_references("mini", reference_entries, {})
    return miniature
