import pytest

from faultgraph.bench.report import evidence
from faultgraph.bench.report.answers import answers
from faultgraph.bench.report.methods import methods
from faultgraph.bench.report.scenarios import scenarios_of
from faultgraph.bench.report.series import sweep_series
from faultgraph.bench.report.tables.accuracy import (
    conditions_table,
    summary_table,
    trials_table,
)
from faultgraph.bench.report.tables.series import series_table
from faultgraph.bench.statistics import compare_with

LEADER, EVIDENCE, GRAPH, LEVEL = range(4)


@pytest.fixture
def scenario_of(make_study):
    return lambda accuracies, **options: scenarios_of(make_study(accuracies, insides=False, **options))[0]


def texts(table):
    return [[cell.text for cell in row] for row in table.rows]


@pytest.mark.parametrize(
    ("accuracies", "question", "answer"),
    [
        ({"a": 0.7, "b": 0.9}, LEADER, "b, at 90.0%."),
        ({"a": 1.0, "b": 1.0, "c": 0.5}, LEADER, "a and b tie at 100.0%."),
        ({"a": [1.0, None, 1.0], "b": 0.5}, LEADER, "b, at 50.0%."),
        ({"a": None}, LEADER, "None."),
        ({"a": 0.9, "b": 0.89, "c": 0.4}, EVIDENCE, "The leader, a, beats 1 of 2 other models."),
        ({"a": 0.9, "b": 0.89}, EVIDENCE, "The leader, a, beats none of 1 other model."),
        ({"sa_lgcn": 0.95, "mlp": 0.6}, GRAPH, "Yes: sa_lgcn beats the control."),
        (
            {"sa_lgcn": 0.95, "gin_st": 0.3, "mlp": 0.6},
            GRAPH,
            "In part: sa_lgcn beats the control, but 1 model does worse.",
        ),
        ({"sa_lgcn": 0.91, "mlp": 0.9}, GRAPH, "Not enough evidence that it did."),
        ({"sa_lgcn": 0.6, "mlp": 0.95, "cnn": 1.0}, GRAPH, "No."),
        ({"sa_lgcn": 0.9, "mlp": None}, GRAPH, "Not known."),
        ({"sa_lgcn": 0.9}, GRAPH, "Not tested."),
        ({"level": 0.99}, LEVEL, "Yes."),
        ({"level": 0.88}, LEVEL, "It cannot be ruled out."),
        ({"level": 0.5}, LEVEL, "No, but it gives part of the label away."),
        ({"level": 0.26}, LEVEL, "No."),
        ({"a": 0.9}, LEVEL, "Not tested."),
    ],
)
def test_answers(scenario_of, accuracies, question, answer):
    assert answers(scenario_of(accuracies, samples=200))[question].short == answer


@pytest.mark.parametrize(
    ("noisy", "answer"),
    [
        (0.8, "Yes. Its lowest accuracy is 80.0%, under white −4 dB."),
        (0.6, "No: a comes in place 2 of 3 at 60.0%, under white −4 dB."),
        (0.3, "No: a comes last of 3 at 30.0%, under white −4 dB."),
        (None, "Not known."),
    ],
)
def test_the_answers_say_where_the_leader_stands_under_noise(scenario_of, noisy, answer):
    accuracies = {"a": lambda row: noisy if row.snr_db == -4 else 0.9, "b": 0.7, "c": 0.5}
    found = answers(scenario_of(accuracies, snrs=[None, 0, -4]))
    assert (found[LEADER].question, found[-1].short) == ("Which model leads on clean data?", answer)


def test_a_large_gap_that_two_seeds_leave_in_doubt_is_explained(scenario_of):
    answer = answers(scenario_of({"a": [0.98, 0.92], "b": [0.3, 0.6]}, seeds=2, samples=400))[EVIDENCE]
    assert "With only 2 seeds, even a gap of 50 points stays in doubt; about 4 seeds would" in answer.detail
    # The same deviation over that many seeds.
    more = scenario_of({"a": [0.99, 0.91, 0.99, 0.91], "b": [0.27, 0.63, 0.27, 0.63]}, seeds=4, samples=400)
    assert "beats 1 of 1" in answers(more)[EVIDENCE].short


def test_a_baseline_can_lose(scenario_of):
    scenario = scenario_of({"a": 0.95, "b": 0.6, "c": 0.3}, baseline="b", samples=200)
    assert answers(scenario)[EVIDENCE].short == "The baseline, b, beats 1 of 2 other models and loses to 1."


def test_a_users_model_that_builds_its_graph_counts_as_a_graph_model(scenario_of):
    answer = answers(scenario_of({"MyNet": 0.95, "mlp": 0.6}, facts={"MyNet": {"uses_graph": True}}))[GRAPH]
    assert (answer.short, answer.left_out) == ("Yes: MyNet beats the control.", "")


@pytest.mark.parametrize("others", [{}, {"mlp": 0.6}, {"mlp": 0.6, "sa_lgcn": 0.6}])
def test_a_model_that_may_build_a_graph_is_named_and_not_counted(scenario_of, others):
    answer = answers(scenario_of({"MyNet": 0.95} | others))[GRAPH]
    assert answer.short.startswith("Not")
    assert "no graph was seen in MyNet" in answer.left_out
    assert ("differs from the control by +35.0" in answer.left_out) == bool(others)


def test_a_graph_model_without_a_control_of_its_method_is_named(scenario_of):
    scenario = scenario_of({("sa_lgcn", "method=erm"): 0.6, ("sa_lgcn", "method=dann"): 0.95, "mlp": 0.6})
    answer = answers(scenario)[GRAPH]
    assert answer.short == "Not enough evidence that it did."
    assert "sa_lgcn (method=dann)§" in answer.left_out


def test_held_out_parts_are_the_evidence_of_a_specimen_split(scenario_of):
    scenario = scenario_of({"a": 0.9, "b": 0.5}, split="specimen", tasks=[("others", "fold 1")])
    found, table = answers(scenario), summary_table(scenario)
    assert "4 held-out parts" in found[LEADER].detail
    assert "it takes 6 held-out parts" in found[EVIDENCE].detail
    assert (table.columns[-2].header, texts(table)[0][-2]) == ("Held-out parts", "4")


def test_one_seed_supports_no_difference(scenario_of):
    assert answers(scenario_of({"a": 1.0, "b": 0.3}, seeds=1))[EVIDENCE].short == "None."


def test_a_named_baseline_gets_holm_and_a_leader_the_correction_for_all_pairs(scenario_of):
    accuracies = {"a": 0.9, "b": 0.8, "c": 0.78, "d": 0.7}
    named = scenario_of(accuracies, baseline="a")
    expected = compare_with(named.results, "a")
    found = evidence.against_reference(named).answers.values()
    assert [one.p_holm for one in found] == pytest.approx(list(expected["p_holm"]))
    found = evidence.against_reference(scenario_of(accuracies)).answers.values()
    assert min(one.p_holm for one in found) == pytest.approx(6 * expected["p"].min())


def test_controls_and_ablations_meet_only_the_variant_with_their_input(scenario_of):
    accuracies = {("sa_lgcn", "input=time"): 0.4, ("sa_lgcn", "input=fft"): 0.9, "cheb_topk": 0.9, "mlp": 0.9}
    scenario = scenario_of(accuracies)
    [control] = evidence.against_graph_free(scenario)
    assert {contender.name for contender in control.answers} == {"sa_lgcn (input=fft)", "cheb_topk"}
    assert [question.reference.name for question in evidence.ablations(scenario)] == ["sa_lgcn (input=fft)"]
    [series] = sweep_series([scenario])
    assert texts(series_table(series)) == [["sa_lgcn", "40.0 ± 0.0", "90.0 ± 0.0"]]


def test_values_chosen_by_a_search_are_no_sweep(scenario_of):
    scenario = scenario_of({"a": 0.9, "b": 0.8}, rewrite=lambda row: {"swept": {"lr": ord(row.model)}})
    assert not list(sweep_series([scenario]))


def test_tables_hold_the_trials_and_hide_no_failure(scenario_of):
    scenario = scenario_of({"a": [0.9, 0.8, 0.7], "b": [0.9, None, 0.8]})
    assert texts(trials_table(scenario)) == [
        ["a", "90.0", "80.0", "70.0", "80.0 ± 10.0"],
        ["b‡", "90.0", "failed", "80.0", "failed 1/3"],
    ]
    assert [row[:4] for row in texts(summary_table(scenario))] == [
        ["a", "90.0", "70.0", "80.0 ± 10.0"],
        ["b‡", "–", "–", "failed 1/3"],
    ]


def test_long_pairs_of_conditions_are_headed_by_keys(scenario_of):
    tasks = [("1500rpm_21MPa", "1200rpm_7MPa"), ("1200rpm_7MPa", "1500rpm_21MPa")]
    table = conditions_table(scenario_of({"a": 0.9}, tasks=tasks, split="transfer"))
    assert [column.header for column in table.columns] == ["Model", "C1 → C2", "C2 → C1", "Mean"]
    assert table.notes[0] == "C1: 1500rpm_21MPa; C2: 1200rpm_7MPa."


def test_methods_say_what_was_done(scenario_of):
    scenario = scenario_of({"a": 0.9, "level": 0.5}, split="random", snrs=[None, -4])
    text = " ".join(methods(scenario.results))
    for phrase in ["simulated", "10 consecutive windows of 64", "optimistic", "8 epochs", "−4 dB", "3 seeds"]:
        assert phrase in text
