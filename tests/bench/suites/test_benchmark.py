import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score

from faultgraph.bench import Study, StudyResults, UsageError, benchmark, run, write_report
from faultgraph.bench.gate import compare_results, write_baseline
from faultgraph.bench.statistics import paired_difference, summarise
from faultgraph.bench.suites.standing import standing_of

QUICK = {"hidden": 8, "epochs": 2, "jobs": 0, "report": False, "progress": False}
FLAGS = ["--set", "hidden=8", "--epochs", "2", "--jobs", "0", "--no-report"]
EXAMPLES = Path(__file__).parents[3] / "examples"
ONE_WIDTH = """
from torch import nn
from faultgraph.models import ModelError

class Picky(nn.Module):
    def __init__(self, in_features, num_classes, hidden: int = 8):
        super().__init__()
        if num_classes != 3 or in_features != 64:
            raise ModelError("it takes 64 features")
        self.linear = nn.Linear(in_features, num_classes)

    def forward(self, x):
        return self.linear(x.mean(1))
"""

pytestmark = pytest.mark.usefixtures("suite")


def task_rows(results, task):
    return [n for n, row in enumerate(results.manifest.rows) if results.manifest.suite.task_of(row) == task]


def test_the_score_is_the_mean_of_the_tasks_balanced_accuracies(cli):
    status, printed, _ = cli("benchmark", "gcn", *FLAGS)
    score, results = json.loads(Path("benchmark/score.json").read_text()), StudyResults("benchmark")
    expected = {}
    for task in score["tasks"]:
        tests = map(results.predictions, task_rows(results, task))
        expected[task] = 100 * np.mean(
            [balanced_accuracy_score(t.labels, t.probabilities.argmax(1)) for t in tests]
        )
    assert (status, score["suite"], score["official"], len(expected)) == (0, "mini", True, 6)
    assert score["tasks"] == pytest.approx(expected, abs=1e-3)
    assert score["score"] == pytest.approx(np.mean(list(expected.values())), abs=1e-3)
    assert score["interval"][0] < score["score"] < score["interval"][1]
    assert score["place"] == 1 + sum(
        other["score"] > score["score"] for other in score["references"].values()
    )
    for other in score["references"].values():
        assert other["difference"] == pytest.approx(score["score"] - other["score"], abs=1e-3)
    assert f"{score['score']:.1f} ±" in printed
    assert f"In place {score['place']} of 3." in printed
    assert "nofficial" not in printed


def test_a_reference_that_is_run_again_differs_by_nothing():
    again = benchmark("mlp", **QUICK).references["mlp (reference)"]
    assert (again.difference, again.verdict) == (0, "not enough evidence")


def test_a_tasks_intervals_are_those_of_any_study(suite):
    benchmark("gcn", **QUICK)
    run(
        suite.study_of(["gcn", "mlp"], {"hidden": 8, "epochs": 2}),
        "both",
        jobs=0,
        report=False,
        progress=False,
    )
    results, both = StudyResults("benchmark"), StudyResults("both")
    standing = standing_of(results)
    for task in suite.tasks:
        own, other = (
            [
                n
                for n, row in enumerate(both.manifest.rows)
                if row.model == model and standing.suite.task_of(row) == task
            ]
            for model in ["gcn", "mlp"]
        )
        found, expected = standing.own.score(task), summarise(both, own, "balanced_accuracy")
        assert (found.mean, found.std, found.low, found.high) == pytest.approx(
            (expected.mean, expected.std, expected.low, expected.high)
        )
        found = standing.own.less(standing.references[0], task)
        expected = paired_difference(both, own, other, "balanced_accuracy")
        assert (found.difference, found.low, found.high, found.p) == pytest.approx(
            (expected.difference, expected.low, expected.high, expected.p), abs=1e-5
        )


@pytest.mark.parametrize(
    ("settings", "cause", "paired"),
    [
        ({"seeds": 1}, "its seeds are not", True),
        ({"first_seed": 5}, "its seeds are not", False),
        ({"nodes": 3}, "the setting of nodes", False),
        ({"stride": 256}, "the setting of stride", True),
        ({"scaling": "recording"}, "the setting of scaling", True),
        ({"unlabelled": 0.25}, "the setting of unlabelled", False),
    ],
)
def test_a_departure_is_unofficial(settings, cause, paired):
    score = benchmark("mlp", **QUICK | settings)
    assert (score.official, cause in score.departures[0], bool(score.references)) == (False, True, paired)


def test_with_one_seed_the_references_have_one_too():
    score = benchmark("gcn", seeds=1, **QUICK)
    assert [score.score - other.score for other in score.references.values()] == pytest.approx(
        [other.difference for other in score.references.values()], abs=1e-3
    )
    assert standing_of(StudyResults("benchmark")).own.score().population.endswith("for this seed only")


def test_repeating_a_setting_of_the_suite_is_no_departure(suite, monkeypatch):
    monkeypatch.setitem(suite.study["data"][2], "unlabelled", 0.3)
    study = suite.study_of("mlp", {"unlabelled": 0.5, "split": "transfer", "snr": [0]})
    assert (study.data[2]["unlabelled"], study.data[2]["split"]) == (0.3, "time")


def test_a_stand_in_is_marked(cli):
    printed = cli("benchmark", "mrf_gcn", *FLAGS)[1]
    assert ("mrf_gcn†" in printed, "† Stand-in" in printed) == (True, True)


def test_other_recordings_are_unofficial_wherever_they_are_shown(suite, monkeypatch, cli, tmp_path):
    folder = Path(suite.study["data"][2]["source"])
    (tmp_path / "other").mkdir()
    for file in folder.iterdir():
        (tmp_path / "other" / file.name).write_bytes(file.read_bytes())
    np.save(tmp_path / "other/low_ball_a.npy", np.random.default_rng(5).normal(size=(4000, 2)))
    for entry in suite.study["data"][2], suite.study["data"][5]:
        monkeypatch.setitem(entry, "source", str(tmp_path / "other"))
    note = "Unofficial run: the samples of sensors and rigs differ, through other recordings."
    printed = " ".join(cli("benchmark", "mlp", *FLAGS)[1].split())
    assert (note in printed, "mlp (unofficial)" in printed) == (True, True)
    assert not StudyResults("benchmark").table["official"].any()
    assert note in write_report("benchmark").read_text("utf-8")
    tables = list(Path("benchmark/tables").glob("*.tex"))
    assert len(tables) > 10
    assert [table.name for table in tables if note not in table.read_text("utf-8")] == []
    assert compare_results("benchmark", "benchmark").findings[0].where == "suite mini, unofficial"


def test_further_noise_trains_nothing_and_leaves_the_score(caplog):
    first = benchmark("mlp", **QUICK)
    caplog.clear()
    with caplog.at_level("INFO"):
        second = benchmark("mlp", snr=[-4], corruptions="clipping", **QUICK)
    table = StudyResults("benchmark").table
    assert (second.official, second.score, second.references) == (True, first.score, first.references)
    assert -4 in set(table["snr_db"])
    assert table["corruption"].str.startswith("clipping").any()
    assert ("Scoring" in caplog.text, "Training" in caplog.text) == (True, False)


def test_an_own_model_and_method_reach_a_compiled_table(cli, compiled):
    pytest.importorskip("dgl")
    method = f"method={EXAMPLES}/own_method.py:CentreLoss"
    status, _, messages = cli("benchmark", f"{EXAMPLES}/dgl_model.py:SageNet", "--set", method, *FLAGS[:-1])
    assert status == 0, messages
    assert json.loads(Path("benchmark/score.json").read_text())["saw_target"]
    page = Path("benchmark/report.html").read_text("utf-8")
    assert all(name in page for name in ["SageNet + CentreLoss§", "Where does it stand?", ">level<"])
    log, text = compiled(
        [file.read_text("utf-8") for file in Path("benchmark/tables").glob("benchmark*.tex")]
    )
    assert "SageNet + CentreLoss§" in text
    assert "Overfull" not in log


def test_a_model_that_cannot_take_a_task_gets_task_scores_only(suite, monkeypatch, cli):
    monkeypatch.setitem(suite.study["data"][2], "window", 32)
    Path("picky.py").write_text(ONE_WIDTH.replace("in_features != 64", "False"))
    benchmark("picky.py:Picky", "before", **QUICK)
    Path("picky.py").write_text(ONE_WIDTH)
    status, printed, messages = cli("benchmark", "picky.py:Picky", *FLAGS)
    score = json.loads(Path("benchmark/score.json").read_text())
    assert (status, score["score"], score["place"]) == (0, None, None), messages
    assert list(score["tasks"]) == ["loads", "noise", "labels", "bearings", "rigs"]
    assert "it takes 64 features" in score["unscored"]["sensors"]
    assert "Task scores only, since it lacks sensors." in " ".join(printed.split())
    found = compare_results("before", "benchmark")
    assert {finding.verdict for finding in found.regressions if "other, time" in finding.where} == {"missing"}
    assert any(note.startswith("NEW: Unofficial run") for note in found.notes)


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        ("mlp", {"lr": [0.1, 0.01]}, "lr has several values. Give one, or add --set search=N"),
        ("mlp", {"method": ["erm", "mmd"]}, r"method has several values. Give one\.$"),
        (["mlp", "gcn"], {}, "scores one model; give mlp and gcn"),
        ("mlp", {"data": "cwru"}, "The suite decides data"),
        ("mlp", {"input": "orders"}, "needs speed_rpm"),
        ("gcn", {"k": 9}, "k=9"),
    ],
)
def test_what_cannot_be_scored_is_refused_before_training(model, settings, message):
    with pytest.raises(UsageError, match=message):
        benchmark(model, **QUICK | settings)
    assert list(Path().glob("benchmark/runs/*")) == []


def test_a_search_is_official():
    assert benchmark("mlp", lr=[0.1, 0.01], search=2, **QUICK).official


def test_the_score_file_is_never_stale_and_never_a_users(suite):
    Path("mine").mkdir()
    Path("mine/score.json").write_text("{}")
    with pytest.raises(UsageError, match="was not written by faultgraph"):
        benchmark("mlp", "mine", **QUICK)
    benchmark("mlp", **QUICK)
    study = Study(suite.study["data"][0]["source"], "level", window=64, nodes=4, seeds=1, trees=2)
    run(study, "benchmark", jobs=0, report=False, progress=False)
    assert not Path("benchmark/score.json").exists()
    assert Path("benchmark/history/score.1.json").exists()


def test_the_gate_judges_the_score(cli):
    good = benchmark("mlp", "good", **QUICK | {"epochs": 15, "lr": 0.02, "hidden": 16})
    bad = benchmark("mlp", "bad", **QUICK | {"lr": 1e-9})
    write_baseline("good", "baseline.json")
    status, printed, _ = cli("compare", "baseline.json", "bad", "--json", "--no-time")
    found = json.loads(printed, parse_constant=pytest.fail)
    score = found["findings"][0]
    assert (status, found["passed"], score["measure"], score["regression"]) == (1, False, "score", True)
    assert [100 * score["base"], 100 * score["new"]] == pytest.approx([good.score, bad.score], abs=1e-3)
    status, printed, _ = cli("compare", "baseline.json", "good", "--json", "--no-time")
    assert (status, json.loads(printed)["findings"][0]["verdict"]) == (0, "identical")
