"""Methods in studies: with every kind of network, without peeking, and with clear errors."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from faultgraph.bench import Study, StudyResults, UsageError, load_tasks, run
from faultgraph.bench.gate import compare_results
from faultgraph.bench.training import trained
from faultgraph.datasets import from_arrays, load_dataset
from faultgraph.models import Method, ModelError, list_methods

EXAMPLES = Path(__file__).parents[2] / "examples"
ADAPTING = [name for name in list_methods() if name != "erm"]


class Plain(nn.Linear):
    def __init__(self, in_features, num_classes):
        super().__init__(in_features, num_classes)

    def forward(self, x):
        return super().forward(x.mean(1))


class OwnLoop(Method):
    needs = "labels"

    def __init__(self, steps: int = 30):
        super().__init__()
        self.steps = steps

    def fit(self, network, data):
        optimizer = torch.optim.SGD(network.parameters(), 0.1)
        for _ in range(self.steps):
            optimizer.zero_grad()
            nn.functional.cross_entropy(network(data.x).logits, data.labels).backward()
            optimizer.step()


class Entropy(Method):
    def loss(self, batch):
        return batch.cross_entropy - batch.unlabelled.logits.log_softmax(1).mean()


@pytest.fixture
def study(tones, tiny, tmp_path):
    def complete(models, data=tones, out="out", fresh=False, report=False, **settings):
        given = tiny | {"split": "transfer", "unlabelled": 0.5, "epoch_steps": 2} | settings
        asked = Study(data, models, **given)
        return run(asked, tmp_path / out, jobs=0, threads=1, fresh=fresh, report=report, progress=False)

    return complete


def weights(folder):
    results = StudyResults(folder)
    return {
        (row.train_on, row.method): results.record(i).facts["weights"]
        for i, row in enumerate(results.manifest.rows)
    }


def test_every_method_works_with_every_form_of_network(study, tmp_path):
    models = {
        "sa_lgcn": {"hidden": 8, "method": list_methods()},
        "cnn": {"input": "time", "method": ["erm", "cdan", "propagate"]},
        f"{EXAMPLES}/dgl_model.py:SageNet": {
            "hidden": 8,
            "method": ["mmd", f"{EXAMPLES}/own_method.py:CentreLoss"],
        },
        "level": {},
    }
    table = study(models, window=128, nodes=3, epochs=2)
    assert set(table["status"]) == {"ok"}
    assert (table["saw_target"] == (table["method"] != "erm")).all()
    assert table["infer_ms"].notna().all()
    results = StudyResults(tmp_path / "out")
    for _, rows in table.groupby("test_on"):
        assert len({results.predictions(row).ids.tobytes() for row in rows.index}) == 1


def test_target_labels_decide_nothing(study, tones, tmp_path):
    dataset = load_dataset(tones)
    following = dict(zip(dataset.classes, np.roll(dataset.classes, 1).tolist(), strict=True))
    permuted = [
        replace(r, label=following[r.label]) if r.condition == "fast" else r for r in dataset.recordings
    ]
    for out, data in [("true", dataset), ("permuted", replace(dataset, recordings=tuple(permuted)))]:
        study({"mlp": {"hidden": 8}}, data, out, fresh=True, method=list_methods(), epochs=2)
    true, other = (
        {key: digest for key, digest in weights(tmp_path / out).items() if key[0] == "slow"}
        for out in ["true", "permuted"]
    )
    assert true == other
    assert len(set(true.values())) == len(list_methods())


def test_adaptation_undoes_a_shift_that_plain_training_fails_on(study):
    rng, time = np.random.default_rng(0), np.arange(30 * 384)
    signals = [
        np.sin(2 * np.pi * tone * time)
        + hum * np.sin(2 * np.pi * 0.125 * time)
        + rng.normal(0, 0.5, len(time))
        for hum in (0, 3)
        for tone in (0.125, 0.25, 0.375)
    ]
    data = from_arrays(signals, list("abc") * 2, conditions=["quiet"] * 3 + ["humming"] * 3)
    table = study(
        {"mlp": {"hidden": 16}}, data, method=["erm", "adabn", "mmd", "propagate"], epochs=6, epoch_steps=5
    )
    accuracy = table[table["train_on"] == "quiet"].set_index("method")["accuracy"]
    assert accuracy["erm"] < 0.7 < 0.9 < accuracy.drop("erm").min()


def test_adabn_starts_from_plain_training_and_ends_as_if_it_had_not(study, tmp_path, monkeypatch):
    calls, train = [], trained.train_network
    monkeypatch.setattr(trained, "train_network", lambda *given: calls.append(1) or train(*given))
    study({"mlp": {"hidden": 8}}, method=["erm", "adabn"])
    assert len(calls) == 2
    monkeypatch.setenv("FAULTGRAPH_CACHE_GB", "0")
    study({"mlp": {"hidden": 8}}, out="alone", fresh=True, method="adabn")
    assert weights(tmp_path / "alone").items() < weights(tmp_path / "out").items()


def test_without_a_target_the_sources_are_matched(study):
    signals = np.random.default_rng(0).normal(size=(6, 2000))
    data = from_arrays(signals, list("ab") * 3, conditions=list("xxyyzz"))
    table = study(
        [Plain], data, split="condition", unlabelled=0, method=["coral", "mmd", "dann", "cdan"], epochs=1
    )
    assert (set(table["status"]), table["saw_target"].any()) == ({"ok"}, False)


@pytest.mark.parametrize("method", [*ADAPTING, Entropy])
def test_a_method_without_its_data_names_the_setting_before_training(study, tmp_path, method):
    with pytest.raises(UsageError, match=r"--set unlabelled=0\.5"):
        study({"mlp": {"hidden": 8}}, unlabelled=0, method=method)
    assert not list(tmp_path.glob("out/runs/*"))


@pytest.mark.parametrize(
    ("models", "settings", "message"),
    [
        ([Plain], {"method": "adabn"}, "this network has none"),
        ({"forest": {"method": "mmd"}}, {}, "methods train networks"),
        ([Plain], {"method": "dan"}, "Did you mean 'dann'"),
        ([Plain], {"method": Plain}, "subclass of faultgraph.models.Method"),
        ([Plain], {"method": "mmd", "weight": -1}, "weight=-1 for mmd"),
        ([Plain], {"weight": 1}, "Unknown setting 'weight'"),
        ([Plain], {"method": "mmd", "dann.weight": 1}, "model or method of this study 'dann'"),
        ({Plain: {"ablates": "other"}}, {}, "model that Plain ablates"),
    ],
)
def test_what_cannot_work_says_why(study, models, settings, message):
    with pytest.raises((UsageError, ModelError), match=message):
        study(models, **settings)


def test_a_methods_settings_and_steps_reach_it_alone(tones, tmp_path):
    asked = Study(tones, [Plain], window=64, nodes=6, seeds=1, split="transfer", unlabelled=0.5, epochs=1)
    table = run(
        asked.override(method=["erm", "mmd"], **{"mmd.weight": [0.5, 2]}), tmp_path, jobs=0, report=False
    )
    lines = table.drop_duplicates("variant")
    assert lines["variant"].tolist() == [
        "method=erm",
        "method=mmd, mmd.weight=0.5",
        "method=mmd, mmd.weight=2",
    ]
    settings = [json.loads(each) for each in lines["settings"]]
    found = [(each.get("mmd.weight"), each["epochs"], each["epoch_steps"]) for each in settings]
    assert found == [(None, 1, None), (0.5, 1, 20), (2, 1, 20)]


def test_an_own_loop_lands_in_the_report_and_the_gate(study, tmp_path):
    table = study([Plain], method=OwnLoop, seeds=3, report=True)
    assert (table["accuracy"].min(), table["saw_target"].any()) == (1, False)
    assert "OwnLoop" in (tmp_path / "out/report.html").read_text("utf-8")
    study([Plain], method=OwnLoop, seeds=3, steps=0, out="broken")
    findings = compare_results(tmp_path / "out", tmp_path / "broken").findings
    assert "worse" in {finding.verdict for finding in findings}


def test_ones_own_loop_gets_the_unlabelled_side(tones):
    task = load_tasks(tones, split="transfer", window=64, nodes=6, unlabelled=0.5)[0]
    [name] = task.test_on
    given, (tested, _) = task.unlabelled(name), task.test(name)
    assert (len(tested), given.shape[1:]) == (15, tested.shape[1:])
    assert torch.cdist(given.flatten(0, 1), tested.flatten(0, 1)).min() > 0.1
    assert not torch.equal(task.test(name, corruption="clipping")[0], tested)
    assert (task.domains, task.train_domains().unique().tolist()) == ((task.train_on,), [0])


def test_the_example_makes_a_whole_experiment_section(tones, tmp_path):
    asked = Study.load(EXAMPLES / "experiments.toml")
    assert [entry["source"] for entry in asked.data] == ["cwru", "hit_sm:spectraquest"]
    signals = np.random.default_rng(0).normal(size=(4, 10_000))
    data = [tones, from_arrays(signals, list("abab"), conditions=list("xxyy"))]
    small = {"window": 64, "nodes": 8, "hidden": 8, "epochs": 1, "epoch_steps": 1, "seeds": 1, "snr": [0]}
    asked.models["cnn"] = asked.models.pop("wdcnn") | {"model": "gcn"}  # these windows are too short for it
    table = run(asked.override(data=data, **small), tmp_path, jobs=0, threads=1, progress=False)
    assert set(table["status"]) == {"ok"}
    assert {"pink", "impulsive"} < set(table["corruption"])
    written = " ".join(path.stem for path in tmp_path.glob("*/*"))
    assert all(part in written for part in ["ablation", "corruption", "dataset", "sweep"]), written


def test_the_usual_slips_in_an_own_method_are_named(study):
    class Misspelt(Method):
        def losses(self, batch):
            return 2 * batch.cross_entropy

    class Orphan(Method):
        def __init__(self):
            pass

    class Adapts(Method):
        def fit(self, network, data):
            network(data.unlabelled[:4])

    with pytest.raises(UsageError, match="Misspelt would be plain training: it has none of loss, "):
        study([Plain], method=Misspelt)
    with pytest.raises(UsageError, match=r"must begin with super\(\)"):
        study([Plain], method=Orphan)
    assert "add --set unlabelled=0.5" in study([Plain], method=Adapts, unlabelled=0)["error"][0]
