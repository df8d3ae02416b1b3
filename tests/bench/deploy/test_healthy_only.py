import csv
import io
import json

import numpy as np
import pytest

from faultgraph.bench import export, load_model, train
from faultgraph.datasets import from_arrays

SIZE = {"window": 256, "nodes": 4}


@pytest.fixture(scope="module")
def watchdog(tmp_path_factory, record):
    folder = tmp_path_factory.mktemp("healthy")
    dataset = from_arrays([record("ball", 60, seed=0)], ["good"], sample_rate=1000, channels=["x", "y"])
    train(dataset, None, folder, **SIZE)
    return load_model(folder)


def test_the_score_rises_with_a_fault_and_crosses_the_threshold(watchdog, record):
    impacts = np.convolve(
        np.arange(8000) % 37 == 0, np.sin(1.7 * np.arange(20)) * 0.8 ** np.arange(20), "same"
    )
    found = [watchdog.diagnose(record("ball", 8) + size * impacts) for size in (0, 3, 5, 10, 30)]
    scores = [each.score for each in found]
    assert scores == sorted(set(scores))
    assert [each.label == "good" for each in found] == [each.score <= each.threshold for each in found]
    assert (found[0].label, found[-2].label, found[0].confidence) == ("good", "unfamiliar", None)


def test_a_louder_or_a_partly_changed_machine_is_above_the_threshold(watchdog, record):
    assert (
        watchdog.diagnose(3 * record("ball", 8)).score
        > 1
        > watchdog.diagnose(3 * record("ball", 8), scale="unknown").score
    )
    partly = watchdog.diagnose(np.hstack([record("ball", 8.192), record("outer", 2.048)]))
    assert partly.label == "unclear" and partly.score > 1


@pytest.mark.parametrize("model", [[], ["--model", "gin_st", "--epochs", "2"]])
def test_the_commands(cli, record, write_csv, tmp_path, model):
    write_csv(tmp_path / "data/good/a.csv", record("ball", 20)[:1], ["x"])
    for name, label in [("1.csv", "ball"), ("2.csv", "inner")]:
        write_csv(tmp_path / "days" / name, record(label, 3, seed=9)[:1], ["x"])
    status, out, _ = cli(
        "train", "--data", tmp_path / "data", "--out", tmp_path / "m", "--set", "window=128", *model
    )
    assert status == 0 and "False alarms: 0.0% of 3 samples" in out

    command = ["predict", tmp_path / "m", tmp_path / "days"]
    same, changed = json.loads(cli(*command, "--json")[1])
    assert same["score"] < same["threshold"] == 1 < changed["score"]
    assert f"{changed['score']:.2f}" in cli(*command)[1].splitlines()[3]
    rows = list(csv.DictReader(io.StringIO(cli(*command, "--csv", "--timeline")[1])))
    assert [float(row["score"]) > 1 for row in rows] == [False, False, True, True]


def test_it_exports_its_score(watchdog, record, tmp_path):
    session = pytest.importorskip("onnxruntime").InferenceSession(export(watchdog, tmp_path / "a.onnx").file)
    signals = [record(label, 1.024) for label in ("ball", "outer")]
    scores, flags = session.run(
        ["score", "unfamiliar"], {"windows": np.float32(signals).reshape(2, 2, 4, 256)}
    )
    assert scores[:, 0] == pytest.approx([watchdog.diagnose(signal).score for signal in signals], rel=1e-3)
    assert flags.tolist() == [False, True]
    assert session.run(["unfamiliar"], {"windows": np.full((1, 2, 4, 256), np.nan, np.float32)})[0].all()
