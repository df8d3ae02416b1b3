import json

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

from faultgraph.bench import Study, StudyResults, evaluate, load_results, load_tasks, run, write_report
from faultgraph.bench.errors import UsageError

NET = """
from torch import nn
from {sibling} import WIDTH

class Net(nn.Module):
    def __init__(self, in_features, num_classes):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(in_features, WIDTH), nn.Linear(WIDTH, num_classes))

    def forward(self, x):
        return self.layers(x.mean(1))
"""


class Linear(nn.Linear):
    def __init__(self, in_features, num_classes):
        super().__init__(in_features, num_classes)

    def forward(self, x):
        return super().forward(x.mean(1))


class Vandal(Linear):
    def forward(self, x):
        return super().forward(x.zero_())


class Unlucky(Linear):
    """Breaks under seed 1 only."""

    def __init__(self, in_features, num_classes, how: str = "nan"):
        super().__init__(in_features, num_classes)
        self.how = how if torch.initial_seed() == 1 else None

    def forward(self, x):
        if self.how == "memory":
            torch.empty(1 << 60, dtype=torch.uint8)
        return super().forward(x) * (float("nan") if self.how == "nan" else 1)


@pytest.fixture
def study(tones, tiny, tmp_path):
    def complete(models=("gcn",), *, out=tmp_path / "out", fresh=False, dry_run=False, **settings):
        asked = Study(tones, models, **tiny | settings)
        return run(asked, out, jobs=0, threads=1, fresh=fresh, dry_run=dry_run, report=False, progress=False)

    return complete


def probabilities(folder):
    results = StudyResults(folder)
    return np.concatenate([results.predictions(row).probabilities for row in results.table.index])


def test_results_have_a_row_per_model_task_noise_and_seed(study, tmp_path):
    table = study(["sa_lgcn", "gin_st", "level"], hidden=16, seeds=2, snr=[-20], split="transfer", epochs=8)
    assert len(table.drop_duplicates(["model", "train_on", "test_on", "snr_db", "seed"])) == len(table) == 24
    assert set(table["status"]) == {"ok"}
    assert set(table["test_samples"]) == {30}
    assert (table[["parameters", "train_s", "preprocess_s", "infer_ms"]] > 0).all(axis=None)
    networks = table[table["model"] != "level"]
    assert networks[networks["snr_db"].isna()]["accuracy"].min() >= 0.9
    assert networks[networks["snr_db"] == -20]["accuracy"].mean() < 0.7
    # At the least the weights, their gradients and Adam's two moments.
    assert (networks["peak_memory_mb"] * 2**20 > 16 * networks["parameters"]).all()
    pd.testing.assert_frame_equal(load_results(tmp_path / "out"), table)
    np.testing.assert_allclose(pd.read_csv(tmp_path / "out" / "results.csv")["accuracy"], table["accuracy"])


def test_one_seed_gives_the_same_numbers_whatever_ran_before(study, tmp_path):
    study(["sa_lgcn"], hidden=16, out=tmp_path / "alone")
    study([Vandal, "gcn"], hidden=16, out=tmp_path / "other")
    study(["sa_lgcn"], hidden=16, out=tmp_path / "again", fresh=True)
    study(["sa_lgcn"], hidden=16, out=tmp_path / "seed", first_seed=1)
    np.testing.assert_array_equal(probabilities(tmp_path / "alone"), probabilities(tmp_path / "again"))
    assert not np.array_equal(probabilities(tmp_path / "alone"), probabilities(tmp_path / "seed"))


def test_only_what_is_missing_or_changed_runs_again(study):
    def missing(models=(Linear,), **settings):
        runs = study(models, dry_run=True, **settings)
        return runs[~runs["stored"]]

    first = study([Linear])
    pd.testing.assert_frame_equal(study([Linear]), first)
    assert missing().empty
    assert missing(conditions=["fast"]).empty
    assert set(missing([Linear, "gcn"])["model"]) == {"gcn"}
    assert set(missing(seeds=2)["seed"]) == {1}
    for change in [
        {"lr": 0.02},
        {"input": "time"},
        {"stride": 100},
        {"scaling": "recording"},
        {"fresh": True},
    ]:
        assert len(missing(**change)) == 2, change


def test_changed_data_runs_again_and_moved_data_does_not(tones, tiny, tmp_path):
    import shutil

    def stored(folder, **options):
        return run(Study(folder, [Linear], **tiny), tmp_path / "out", jobs=0, report=False, **options)

    stored(tones)
    moved = shutil.copytree(tones, tmp_path / "moved")
    assert stored(moved, dry_run=True)["stored"].all()
    file = moved / "fast" / "ball" / "take.npy"
    np.save(file, np.roll(np.load(file), 1))
    assert stored(moved, dry_run=True).set_index("train_on")["stored"].to_dict() == {
        "fast": False,
        "slow": True,
    }


def test_editing_a_module_that_a_model_imports_reruns_that_model_alone(study, tmp_path):
    (tmp_path / "net.py").write_text(NET.format(sibling="edited_widths"))
    (tmp_path / "edited_widths.py").write_text("WIDTH = 4")
    models = [f"{tmp_path / 'net.py'}:Net", Linear]
    study(models)
    (tmp_path / "edited_widths.py").write_text("WIDTH = 4  # a comment changes nothing")
    assert study(models, dry_run=True)["stored"].all()
    (tmp_path / "edited_widths.py").write_text("WIDTH = 50")
    assert study(models, dry_run=True).groupby("model")["stored"].all().to_dict() == {
        "Linear": True,
        "Net": False,
    }
    assert study(models)["parameters"][0] == 33 * 50 + 51 * 3


def test_no_command_destroys_a_finished_run(study, tmp_path):
    study([Linear])
    kept = {path.read_bytes() for path in (tmp_path / "out").glob("runs/*")}
    kept.add((tmp_path / "out" / "results.csv").read_bytes())
    study([Linear], fresh=True)
    study([Linear], lr=0.5)
    assert kept <= {path.read_bytes() for path in (tmp_path / "out").rglob("*") if path.is_file()}


def test_nothing_of_an_earlier_study_stands_beside_the_new_results(study, tmp_path, caplog):
    out = tmp_path / "out"
    study([Linear], search=2, lr=[0.01, 0.05], conditions="slow")
    write_report(out / "results.csv")
    study([Linear], search=2, lr=[0.01, 0.05], conditions="slow")
    assert (out / "report.html").exists()

    (out / "tables/ranking.tex").write_text("edited")
    with caplog.at_level("INFO"):
        study([Linear], lr=0.02)
    assert "The earlier results.csv is now" in caplog.text
    assert not any((out / name).exists() for name in ["report.html", "search.csv"])
    assert [path.name for path in out.glob("[tf]*/*")] == ["ranking.tex"]
    assert (out / "history/search.1.csv").exists()


def test_a_run_that_now_succeeds_leaves_no_traceback(study, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("faultgraph.bench.training.trained.train_network", lambda *_: 1 / 0)
        study([Linear])
    assert len(list((tmp_path / "out").glob("failures/*"))) == 2
    assert set(study([Linear])["status"]) == {"ok"}
    assert not list((tmp_path / "out").glob("failures/*"))


def test_what_is_kept_for_figures_does_not_depend_on_the_batches(study, tmp_path, monkeypatch):
    study(["sa_lgcn"], hidden=8)
    monkeypatch.setattr("faultgraph.bench.training.inference.PREDICTION_VALUES", 4 * 6 * 32)
    study(["sa_lgcn"], hidden=8, out=tmp_path / "parts")
    whole, parts = (StudyResults(tmp_path / name).record(0).arrays for name in ["out", "parts"])
    assert len(whole["embedding/head"]) == 6
    for name in whole:
        np.testing.assert_allclose(parts[name], whole[name], atol=2e-3, err_msg=name)


def test_a_damaged_run_is_done_again(study, tmp_path):
    study([Linear])
    before = probabilities(tmp_path / "out")
    for path in (tmp_path / "out").glob("runs/*"):
        path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(UsageError, match="damaged"):
        load_results(tmp_path / "out")
    study([Linear])
    np.testing.assert_array_equal(probabilities(tmp_path / "out"), before)


@pytest.mark.parametrize(
    ("how", "cause"), [("nan", "Diverged: train_loss became nan"), ("memory", "allocate")]
)
def test_a_failed_run_is_recorded_and_the_rest_go_on(study, how, cause):
    table = study([Unlucky], how=how, seeds=3, conditions=["slow"])
    assert table["status"].tolist() == ["ok", "failed", "ok"]
    assert cause in table["error"][1]
    assert np.isnan(table["accuracy"][1])
    assert study([Unlucky], how=how, seeds=3, conditions=["slow"], dry_run=True)["stored"].sum() == 2


def test_an_impossible_setting_stops_the_study_before_training(study, tmp_path):
    with pytest.raises(UsageError, match="k=6"):
        study([Linear, "gcn"], k=6)
    assert not list((tmp_path / "out").glob("runs/*"))


def test_folds_join_into_one_row_with_every_sample(study, tmp_path):
    table = study([Linear], folds=5)
    assert table["test_samples"].tolist() == [30, 30]
    assert len(set(StudyResults(tmp_path / "out").predictions(0).ids)) == 30


def test_a_search_chooses_on_validation_loss(study, tmp_path):
    table = study([Linear], search=3, lr=[1e-7, 0.05, 1e-6])
    trials = pd.read_csv(tmp_path / "out" / "search.csv")
    assert table["lr"].tolist() == [0.05, 0.05]
    np.testing.assert_allclose(table["validation_loss"], trials.groupby("train_on")["validation_loss"].min())
    assert not any("accuracy" in column for column in trials)


def test_results_say_where_noise_went(study):
    table = study([Linear], snr=[0], noise="both", conditions=["slow"])
    assert table["trained_with_noise"].tolist() == [False, True]
    assert table["validation_loss"].nunique() == 2
    assert not study([Linear], snr=[0], conditions=["slow"])["trained_with_noise"].any()


def test_published_recipes_are_used_and_recorded(tones, tmp_path):
    asked = Study(
        tones, ["sa_lgcn", Linear], window=64, nodes=6, hidden=8, epochs=1, seeds=1, recipe="published"
    )
    table = run(asked.override(conditions="slow"), tmp_path, jobs=0, report=False)
    assert table["recipe"].tolist() == ["published", "shared"]
    assert [json.loads(settings)["lr"] for settings in table["settings"]] == [0.01, 0.001]


def test_results_record_the_k_that_small_graphs_get(study):
    assert json.loads(study(hidden=8, nodes=3, conditions=["slow"])["settings"][0])["k"] == 2


def test_robust_lgcn_brings_its_recipe_and_input_and_lends_them(tones, tmp_path):
    models = {"robust_lgcn": {}, "cnn": {"recipe": "robust_lgcn"}, "gcn": {}}
    small = {"hidden": 8, "epochs": 2, "variants": 64, "seeds": 1, "conditions": "slow"}
    table = run(
        Study(tones, models, window=128, nodes=8, input="time", **small), tmp_path, jobs=0, report=False
    )
    assert table["recipe"].tolist() == ["robust_lgcn", "robust_lgcn", "shared"]
    assert table["input"].tolist() == ["robust", "time", "time"]
    assert table["trained_with_noise"].tolist() == [True, True, False]
    assert set(table["status"]) == {"ok"}


def test_robust_lgcn_carries_over_to_another_load_under_noise(real_data, tmp_path):
    study = Study("cwru", ["robust_lgcn"], conditions=["0hp", "1hp"], split="transfer", snr=[-4], seeds=1)
    assert run(study, tmp_path, jobs=0, threads=1, report=False)["accuracy"].min() > 0.93


def test_ones_own_loop_gets_the_studys_samples(study, tones, tmp_path):
    study([Linear], split="transfer", snr=[0])
    task = load_tasks(tones, split="transfer", window=64, nodes=6)[0]
    (x, y), (test_x, test_y) = task.train(), task.test(task.test_on[0])
    np.testing.assert_array_equal(test_y, StudyResults(tmp_path / "out").predictions(0).labels)
    centres = torch.stack([x[y == label].mean((0, 1)) for label in range(len(task.classes))])
    assert evaluate(test_y, torch.softmax(-torch.cdist(test_x.mean(1), centres), 1)).accuracy == 1
