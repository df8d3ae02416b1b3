import json
from dataclasses import replace

import numpy as np
import pytest
import torch

from faultgraph.bench import Study, load_model, train
from faultgraph.bench.errors import UsageError
from faultgraph.bench.study.plan import Plan
from faultgraph.bench.training.run import CPU
from faultgraph.bench.training.setup import Context
from faultgraph.datasets import from_arrays
from faultgraph.datasets.splits import Protocol
from faultgraph.datasets.tasks import make_tasks
from faultgraph.models import find_model, list_models

NETWORKS = [
    name for name in list_models() if not find_model(name).estimator and find_model(name).role != "user"
]
TINY = ["--set", "window=64", "--set", "nodes=6", "--set", "hidden=8", "--epochs", "1"]


def assert_reloaded_equals_study(dataset, name, folder, settings):
    train(dataset, name, folder, **settings)
    plan = Plan(Study(dataset, name, pooled=True, seeds=1, **settings), CPU)
    (run,) = plan.runs()
    record = run.perform(Context(dataset, plan.models[name].spec, CPU))

    model = load_model(folder)
    windows = run.setup.inputs.windows(dataset, run.task.tests["all"])
    expected = record.arrays["test/all/clean/probabilities"]
    np.testing.assert_array_equal(model.logits(windows).softmax(1), expected)
    np.testing.assert_array_equal(model.probabilities(windows).argmax(1), expected.argmax(1))
    assert model.card.held_out[0].accuracy == np.mean(expected.argmax(1) == record.arrays["test/all/labels"])


@pytest.mark.parametrize("name", NETWORKS)
def test_a_reloaded_model_predicts_what_a_study_does(record, tmp_path, name):
    dataset = from_arrays([record("ball", 16)[0], record("inner", 16)[0]], ["a", "b"])
    narrow = {"hidden": 16} if "hidden" in find_model(name).settings else {}
    assert_reloaded_equals_study(dataset, name, tmp_path, {"window": 512, "nodes": 6, "epochs": 1} | narrow)


@pytest.mark.parametrize(
    "settings", [{"graph": "random"}, {"nodes": 3}, {"sensors": "nodes"}, {"input": "envelope"}, {"k": 2}]
)
def test_settings_come_back(machine, small, tmp_path, settings):
    assert_reloaded_equals_study(machine, "gcn", tmp_path, small | {"epochs": 1} | settings)


def test_the_command_pools_conditions_reports_its_score_and_describes_the_model(cli, tones, tmp_path):
    status, out, _ = cli(
        "train", "--data", tones, "--model", "gcn", "--out", tmp_path / "a/b", "--seed", 4, *TINY
    )
    assert status == 0
    assert sorted(path.name for path in (tmp_path / "a/b").iterdir()) == ["model.json", "weights.safetensors"]
    card = json.loads((tmp_path / "a/b/model.json").read_text())
    assert (card["version"], card["classes"], card["sample_rate"]) == (1, ["ball", "inner", "outer"], None)
    assert card["model"]["settings"]["hidden"] == 8
    assert (card["provenance"]["seed"], card["provenance"]["data"]["conditions"]) == (4, ["fast", "slow"])
    assert f"{card['held_out'][0]['accuracy']:.1%} on 12 samples" in out


def test_a_model_is_replaced_only_when_asked(cli, tones, copy):
    before = {path: path.read_bytes() for path in copy.iterdir()}
    command = ["train", "--data", tones, "--model", "gcn", "--out", copy, *TINY]
    status, _, error = cli(*command)
    assert status == 2 and "--overwrite" in error and "Training" not in error
    assert cli(*command, "--overwrite", "--set", "lr=1e30", "--set", "batch_size=2")[0] == 1
    assert {path: path.read_bytes() for path in copy.iterdir()} == before

    (copy / "notes.txt").write_text("mine")
    assert cli(*command, "--overwrite")[0] == 0
    assert load_model(copy).card.model.name == "gcn"
    assert (copy / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--model", "forest"], "pickle"),
        (["--model", "level"], "pickle"),
        (["--model", "gcn", "--set", "scaling=recording"], "Use scaling=sample"),
        (["--model", "gcn", "--set", "k=2,3"], "2 models"),
        (["--model", "gcn", "--set", "split=transfer"], "2 models"),
        (["--model", "gcn", "--set", "seeds=3"], "one --seed"),
        (["--model", "gcn", "--set", "hiden=3"], "Did you mean 'hidden'"),
        (["--model", "gcn", "--set", "k=6"], "at least 7 nodes"),
    ],
)
def test_what_cannot_be_deployed_is_refused_before_training(cli, tones, tmp_path, arguments, cause):
    status, _, error = cli("train", "--data", tones, "--out", tmp_path / "model", *TINY, *arguments)
    assert status == 2 and cause in error and "Training" not in error
    assert not (tmp_path / "model").exists()


def test_no_class_may_be_called_unfamiliar(record, small, tmp_path):
    dataset = from_arrays([record("ball"), record("inner")], ["Unfamiliar", "b"])
    with pytest.raises(UsageError, match="rename that class"):
        train(dataset, "gcn", tmp_path, **small)


def test_test_samples_shape_nothing_that_is_saved(machine, small, model, tmp_path):
    (task,) = make_tasks(machine, Protocol(window=64, nodes=6, pooled=True))
    signals = [recording.samples.copy() for recording in machine.recordings]
    for index, start in zip(task.tests["all"].recordings, task.tests["all"].starts, strict=True):
        signals[index][:, start:] = np.random.default_rng(index).normal(size=signals[index][:, start:].shape)
    spoiled = from_arrays(signals, machine.classes, sample_rate=1000, channels=machine.channels)
    other = train(replace(spoiled, name="machine"), "gin_st", tmp_path, layers=1, **small)
    assert (other.card.calibration, other.card.limits) == (model.card.calibration, model.card.limits)
    assert torch.equal(other.familiarity.references, model.familiarity.references)
    assert other.card.weights_sha256 == model.card.weights_sha256
    assert other.card.held_out[0].unfamiliar > 0.5 > model.card.held_out[0].unfamiliar
