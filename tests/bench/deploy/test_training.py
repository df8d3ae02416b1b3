import json
from dataclasses import replace

import numpy as np
import pytest

from faultgraph.bench import Study, StudyResults, load_model, predict, run, train
from faultgraph.bench.errors import UsageError
from faultgraph.datasets import from_arrays
from faultgraph.datasets.splits import Protocol
from faultgraph.datasets.tasks import make_tasks
from faultgraph.models import find_model, list_models
from faultgraph.models.methods.base import Method

NETWORKS = [
    name for name in list_models() if not find_model(name).estimator and find_model(name).role != "user"
]
TINY = ["--set", "window=64", "--set", "nodes=6", "--set", "hidden=8", "--epochs", "1"]


def assert_reloaded_equals_trained(dataset, name, folder, settings):
    trained = train(dataset, name, folder, **settings)
    loaded, signal = load_model(folder), dataset.recordings[0].samples
    stated = {"sample_rate": dataset.sample_rate, "rpm": 1800, "bearing": "6205", "timeline": True}
    assert loaded.diagnose(signal, **stated) == trained.diagnose(signal, **stated)


def test_train_takes_the_checkpoint_of_a_study_and_gives_its_predictions(
    machine, small, tmp_path, monkeypatch
):
    run(
        Study(machine, "gcn", pooled=True, seeds=1, first_seed=7, **small),
        out=tmp_path / "study",
        jobs=0,
        report=False,
    )
    monkeypatch.setattr("faultgraph.bench.training.run.train", None)
    train(machine, "gcn", tmp_path / "model", seed=7, **small)

    model, results = load_model(tmp_path / "model"), StudyResults(tmp_path / "study")
    (task,) = make_tasks(machine, Protocol(window=64, nodes=6, pooled=True))
    logits = model.logits(model.card.inputs.windows(machine, task.tests["all"]))
    np.testing.assert_array_equal(logits.softmax(1), results.predictions(0).probabilities)


@pytest.mark.parametrize("name", NETWORKS)
def test_a_reloaded_model_predicts_what_it_did(record, tmp_path, name):
    signals = [record("ball", 16)[0], record("inner", 16, seed=2)[0]]
    dataset = from_arrays(signals, ["ball", "inner"], sample_rate=5000, speed_rpm=1800, bearing_type="6205")
    narrow = {"hidden": 16} if "hidden" in find_model(name).settings else {}
    assert_reloaded_equals_trained(
        dataset, name, tmp_path, {"window": 512, "nodes": 6, "epochs": 1, "simulated": 0} | narrow
    )


@pytest.mark.parametrize(
    "settings", [{"graph": "random"}, {"nodes": 3}, {"sensors": "nodes"}, {"input": "envelope"}, {"k": 2}]
)
def test_settings_come_back(machine, small, tmp_path, settings):
    assert_reloaded_equals_trained(machine, "gcn", tmp_path, small | {"epochs": 1} | settings)


def test_the_command_pools_conditions_reports_its_score_and_describes_the_model(cli, tones, tmp_path):
    status, out, _ = cli(
        "train", "--data", tones, "--model", "gcn", "--out", tmp_path / "a/b", "--seed", 4, *TINY
    )
    assert status == 0
    assert sorted(path.name for path in (tmp_path / "a/b").iterdir()) == ["model.json", "weights.safetensors"]
    card = json.loads((tmp_path / "a/b/model.json").read_text())
    assert (card["version"], card["classes"], card["sample_rate"]) == (2, ["ball", "inner", "outer"], None)
    assert card["model"]["settings"]["hidden"] == 8
    assert (card["provenance"]["seed"], card["provenance"]["data"]["conditions"]) == (4, ["fast", "slow"])
    assert f"{card['held_out'][0]['accuracy']:.1%} on 12 samples" in out
    assert "Held out: the ends of 6 recordings" in out


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize(
    ("seconds", "held_out"), [(4, "the ends of 6 recordings"), (0.384, "2 whole recordings")]
)
def test_a_saved_model_has_learned_every_part(small, tmp_path, named, seconds, held_out):
    """Each class has three parts, which sound nothing alike."""
    rng, labels = np.random.default_rng(0), [*"aaabbb"]
    time = np.arange(round(1000 * seconds))
    signals = [
        np.sin(2 * np.pi * f * time) + rng.normal(0, 0.1, len(time)) for f in np.linspace(0.06, 0.44, 6)
    ]
    dataset = from_arrays(signals, labels, specimens=[*"uvwxyz"] if named else None)
    model = train(dataset, "mlp", tmp_path, **small | {"epochs": 30, "dropout": 0})
    assert [model.diagnose(signal).label for signal in signals] == labels
    description = model.card.held_out[0].description
    assert held_out in description
    assert ("trained again" in description) != ("that it learned" in description) == (seconds == 4)


def test_a_model_of_cwru_fault_types_knows_its_own_files(real_data, tmp_path):
    model = train("cwru:type", "mlp", tmp_path, conditions=["1hp"], hidden=32, epochs=5)
    files = [real_data / f"cwru/{number}.mat" for number in (106, 170, 210, 119, 186, 223, 131, 198, 235)]
    assert [each.unfamiliar_samples for each in predict(model, files)] == [0] * 9


class Shrink(Method):
    def __init__(self, weight=0.1):
        super().__init__()
        self.weight = weight

    def loss(self, batch):
        return batch.cross_entropy + self.weight * batch.embeddings.square().mean()


def test_a_saved_model_names_its_method_and_loads_without_it(tones, small, tmp_path):
    train(tones, "mlp", tmp_path, method=Shrink, weight=0.5, **small)
    method = load_model(tmp_path).card.method
    assert (method.name, method.settings) == ("Shrink", {"weight": 0.5})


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
        ([], "needs a --model"),
        (["--model", "gcn", "--set", "budget=1"], "raise budget"),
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
    assert other.card.weights_sha256 == model.card.weights_sha256
    assert other.card.held_out[0].unfamiliar > 0.5 > model.card.held_out[0].unfamiliar
    assert other.card.held_out[0].accuracy <= 1 - other.card.held_out[0].unfamiliar
