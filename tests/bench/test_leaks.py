"""On labels that carry no signal, anything above chance has leaked."""

from dataclasses import replace

import numpy as np
import pytest

from faultgraph.bench import Study, StudyResults, run
from faultgraph.datasets.dataset import Dataset, LabelledRecording

SETTINGS = {"window": 32, "nodes": 4, "epochs": 8, "seeds": 1, "hidden": 32, "k": 2, "lr": 0.01}
SAMPLE = 128


def noise(samples_each, specimens=2):
    """White noise, as spiky as vibration. The classes differ in offset and gain alone, as sensors do."""
    rng, recordings = np.random.default_rng(0), []
    for condition in "xy":
        for label, offset, gain in [("a", 0, 1), ("b", 500, 30)]:
            for specimen in range(specimens):
                signal = offset + gain * rng.standard_t(4, (1, samples_each * SAMPLE)).astype(np.float32)
                name = f"{condition}{label}{specimen}"
                recordings.append(
                    LabelledRecording(name, signal, name, label, condition, f"{label}{specimen}")
                )
    return Dataset("noise", tuple(recordings), ("a", "b"), ("x", "y"), ("signal",), None)


def scored(dataset, out, models=("gcn",), **settings):
    return run(Study(dataset, models, **SETTINGS | settings), out, jobs=0, report=False, progress=False)


@pytest.mark.parametrize("input_", ["fft", "time"])
@pytest.mark.parametrize("split", ["time", "condition", "transfer", "specimen"])
def test_leak_free_splits_score_at_chance(split, input_, tmp_path):
    # With much overlap the model memorises its training side, so a shared point would show.
    table = scored(noise(50), tmp_path, split=split, input=input_, stride=32, epochs=4)
    margin = 3.3 * np.sqrt(0.25 / table["test_samples"].sum())
    assert table["accuracy"].mean() == pytest.approx(0.5, abs=margin)
    assert not table["optimistic"].any()


def test_the_papers_scaling_gives_the_recording_away(tmp_path):
    table = scored(noise(200, specimens=1), tmp_path, scaling=["sample", "recording"])
    accuracy = table.groupby("scaling")["accuracy"].mean()
    assert accuracy["sample"] < 0.62
    assert accuracy["recording"] > 0.65  # chance plus 3.8 standard errors
    assert table.groupby("scaling")["optimistic"].all().to_dict() == {"recording": True, "sample": False}


def test_the_level_control_shows_what_scaling_hides(tmp_path):
    assert (
        scored(noise(20), tmp_path, models=["level", "gcn"]).query("model == 'level'")["accuracy"].min() == 1
    )


@pytest.mark.parametrize("model", ["sa_lgcn", "forest"])
def test_nothing_fitted_sees_test_data(model, tmp_path):
    """Rewriting half of the test side changes neither the training nor the other half's predictions."""
    clean = noise(20, specimens=1)

    def spoilt(recording):
        samples = recording.samples.copy()
        samples[:, 18 * SAMPLE :] = 1e4 * np.sin(np.arange(2 * SAMPLE))
        return replace(recording, samples=samples, digest=f"{recording.digest}!")

    changed = replace(clean, recordings=tuple(map(spoilt, clean.recordings)))
    tables = [scored(d, tmp_path / n, [model, "gcn"]) for d, n in [(clean, "a"), (changed, "b")]]
    assert tables[0]["validation_loss"].tolist() == tables[1]["validation_loss"].tolist()
    before, after = (StudyResults(tmp_path / name).predictions(0).probabilities for name in "ab")
    np.testing.assert_allclose(before[[0, 1, 4, 5]], after[[0, 1, 4, 5]], atol=1e-6)
    assert not np.allclose(before[[2, 3, 6, 7]], after[[2, 3, 6, 7]])
