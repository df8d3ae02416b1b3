"""Suite v1 is frozen. A change that fails one of these tests would move published scores: it needs a v2."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import xxhash

from faultgraph.bench.report.benchmark import scores_table
from faultgraph.bench.study.config import StudyConfig
from faultgraph.bench.study.plan import Plan
from faultgraph.bench.suites.references import FOLDER, load_references
from faultgraph.bench.suites.standing import mean_of
from faultgraph.bench.suites.suite import Suite
from faultgraph.bench.tables.formats import to_latex
from faultgraph.datasets import from_arrays, resampling
from faultgraph.datasets.corruptions import find_corruptions

SIGNAL = (np.arange(2 * 4096).reshape(2, -1) ** 2 % 101 - 50).astype(np.float32)
PLACES = [7, 1000, 3001]


def planned(suite):
    return Plan(StudyConfig(suite.study_of("level", {})), torch.device("cpu"))


def test_the_definition():
    assert xxhash.xxh3_64_hexdigest(Suite.current().model_dump_json().encode()) == "ae2d2ef137b18c91"


def test_the_recordings_splits_and_samples(real_data):
    suite = Suite.current()
    assert suite.pins(planned(suite)) == {name: task.pin for name, task in suite.tasks.items()}


def test_the_splits_without_real_recordings(miniature):
    assert miniature.pins(planned(miniature)) == {name: task.pin for name, task in miniature.tasks.items()}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("white:6", [1.6864, 40.1264, -7.4182, 29.0256]),
        ("pink:6", [-7.3285, 68.2498, 4.5329, 29.0149]),
        ("impulsive:6", [-1.0, 50.0, -17.0, 28.1257]),
        ("dead_sensor:0", [0.0, 0.0, 0.0, 13.5657]),
    ],
)
def test_the_corruptions(text, expected):
    dataset = from_arrays([SIGNAL, -SIGNAL], ["a", "b"])
    corrupted = find_corruptions([text], (), dataset)[0](SIGNAL, 2**63 + 5)
    assert [*corrupted[0, PLACES], np.abs(corrupted).mean()] == pytest.approx(expected, abs=1e-3)


def test_the_filter():
    filtered = resampling.resample(np.tile(SIGNAL, 4), 51_200, 12_000)
    assert resampling.VERSION == 1
    assert filtered[0, PLACES].tolist() == pytest.approx([-1.5732, 2.3091, 12.1271], abs=1e-3)


def test_the_references_and_their_scores():
    entries = {entry.name: entry for entry in load_references("v1")}
    assert (FOLDER / "v1.safetensors").stat().st_size < 3e6
    assert {"sa_lgcn", "gin_st", "gcn", "cnn", "mlp", "robust_lgcn", "sa_lgcn + mmd"} < entries.keys()
    assert all(entry.seeds == [0, 1, 2] for entry in entries.values())
    assert [name for name, entry in entries.items() if entry.saw_target] == ["sa_lgcn + mmd"]
    assert {name for name, entry in entries.items() if entry.informed} == {"order_lgcn", "envelope_rule"}
    assert (list(entries["order_lgcn"].correct), entries["order_lgcn"].score()) == (
        ["bearings", "rigs"],
        None,
    )
    assert list(entries["level"].correct) == list(Suite.current().tasks)
    assert 100 * mean_of(entries["level"]) == pytest.approx(49.5174, abs=1e-3)


def test_the_leaderboard_is_one_latex_table(compiled):
    references = load_references("v1")
    own = replace(references[0], name="SageNet + CentreLoss", saw_target=True)
    source = to_latex(scores_table("v1", [own, *references]))
    assert source.count(r"\begin{tabular}") == 1
    assert "Overfull" not in compiled([source])[0]
