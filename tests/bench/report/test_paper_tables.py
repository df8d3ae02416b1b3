import io
import re

import pandas as pd
import pytest

from faultgraph.bench.report import evidence
from faultgraph.bench.report.choices import Choices
from faultgraph.bench.report.page import render_report
from faultgraph.bench.report.scenarios import marks, scenarios_of
from faultgraph.bench.report.series import dataset_series
from faultgraph.bench.report.tables.series import datasets_table


@pytest.fixture(scope="module")
def files(experiment_section, without_figures):
    with without_figures():
        return render_report(experiment_section, Choices())


def table(files, name):
    return pd.read_csv(io.BytesIO(files[f"tables/{name}.csv"]), index_col=0, encoding="utf-8-sig")


def test_each_method_is_set_against_the_plain_training_of_its_own_variant(files):
    methods = table(files, "methods-cwru")
    expected = {"sa_lgcn (method=dann)§": 27, "mlp (method=dann)§": -30}
    expected |= {f"gin_st (k={k}, method=dann)§": 20 for k in (2, 4, 8)}
    assert methods["Δ"].to_dict() == pytest.approx(expected)
    assert list(methods["Verdict"][:2]) == ["better", "worse"]


def test_an_entry_with_a_method_meets_another_entry_only_if_nothing_else_differs(make_study):
    def rewrite(row):
        return {"method": "coral"} if row.model == "renamed" else {}

    accuracies = {"no_edges": 0.5, "sa_lgcn": 0.7, "renamed": 0.9}
    [scenario] = scenarios_of(make_study(accuracies, rewrite=rewrite, insides=False))
    assert [question.reference.name for question in evidence.against_plain_training(scenario)] == ["sa_lgcn"]
    assert "Trained with coral: renamed." in marks([scenario])


def test_a_declared_ablation_meets_the_variant_with_its_method_and_names_its_change(files):
    ablation = table(files, "ablation-sa_lgcn-method-dann-cwru")
    assert ablation.loc["no_edges (method=dann)§", ["Change", "Δ"]].tolist() == ["graph=none", -7]
    assert not any(name.startswith("tables/ablation-sa_lgcn-method-erm") for name in files)


def test_a_declared_ablation_may_change_the_input(make_study):
    accuracies = {"sa_lgcn": 0.9, ("no_edges", "input=time"): 0.5, ("cheb_topk", "input=time"): 0.5}
    [question] = evidence.ablations(scenarios_of(make_study(accuracies, insides=False))[0])
    assert [contender.model for contender in question.answers] == ["no_edges"]


def test_the_mean_over_data_sets_weighs_them_alike(make_study):
    results = make_study(
        {"m": lambda row: 0.6 if row.test_on == "c" else 0.9},
        tasks=[(name, name) for name in "abc"],
        rewrite=lambda row: {"dataset": "one" if row.test_on == "c" else "two"},
        insides=False,
        seeds=1,
    )
    [row] = datasets_table(dataset_series(scenarios_of(results))).rows
    assert [cell.text for cell in row] == ["m", "90.0", "60.0", "75.0"]


def test_every_corruption_has_its_column(files, experiment_section):
    rows = experiment_section.table.query("dataset == 'cwru' and model == 'MyNet'")
    expected = 100 * rows.groupby(["corruption", "snr_db"], dropna=False, sort=False)["accuracy"].mean()
    found = table(files, "corruptions-cwru").loc["MyNet"].filter(like="mean")
    assert list(found) == pytest.approx(list(expected))
    assert list(found.index)[-2:] == ["pink −4 dB mean", "dead_sensor:x mean"]


def test_whatever_shows_an_entry_that_saw_the_target_marks_it(files):
    for name, content in files.items():
        if name.startswith("tables/") and b"dann" in content:
            text = content.decode("utf-8-sig").replace(r"\S{}", "§")
            assert "§ Saw unlabelled" in text, name
            assert not re.search(r"method=dann\)(?![§†‡])", text), name
    side_by_side = table(files, "sweep-method-cwru")
    assert side_by_side["dann saw target"].eq(1).loc["sa_lgcn"]
    assert "erm saw target" not in side_by_side


def test_costs_have_flops_and_mark_busy_times(files):
    cost = table(files, "cost-cwru")
    assert cost.loc["sa_lgcn (method=erm)", ["MFLOPs", "Train (s) busy"]].tolist() == [12.34, 1]
    assert cost["Latency (ms) busy"].count() == 2
    assert b"Timed while the machine was busy" in files["tables/summary-cwru.tex"]
    assert table(files, "measures-cwru")["AUROC mean"].between(50, 100).all()


def test_the_page_shows_traps_and_the_splits_notes(files):
    page = files["report.html"].decode()
    assert page.count("Class &lt;b&gt; alone is clipped.") == 2
    assert b"Rig c has no ball fault" in files["tables/conditions-cwru.tex"]


def test_the_latex_tables_compile_and_fit(files, compiled):
    sources = [text.decode() for name, text in files.items() if name.endswith(".tex") and "pump" not in name]
    log, text = compiled(sources, "twocolumn")
    assert "Overfull" not in log
    assert "§" in text
    for phrase in ["5 nearest neighbours", "1,000 parameters", "The method dann", "dead_sensor:x"]:
        assert phrase.replace("_", r"\_") in files["methods.tex"].decode()


def test_ready_cut_windows_are_not_called_a_matter_of_scaling(make_study):
    results = make_study({"a": 0.9}, rewrite=lambda row: {"optimistic": True}, insides=False, seeds=1)
    assert marks(scenarios_of(results))[1].startswith("Optimistic data: its windows")
