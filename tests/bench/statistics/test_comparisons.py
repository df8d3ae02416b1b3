from math import isnan

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from faultgraph.bench.errors import UsageError
from faultgraph.bench.statistics import NOT_ENOUGH_EVIDENCE, compare_with, paired_difference
from faultgraph.bench.statistics.comparisons import holm


def test_verdicts_against_a_chosen_model(make_results):
    accuracies = {"base": 0.75, "good": 0.95, "bad": 0.5, "same": 0.76, "broken": [0.9, 0.9, None, 0.9, 0.9]}
    table = compare_with(make_results(accuracies, samples=400, seeds=5), "base").set_index("model")
    assert table["verdict"].tolist() == ["better", "worse", NOT_ENOUGH_EVIDENCE, "failed runs"]
    assert table.loc["bad", "difference"] == pytest.approx(-0.25)
    assert table.loc["bad", "effect_size"] == pytest.approx(np.pi / 2 - 2 * np.pi / 3)
    assert table.loc["broken", ["difference", "p", "p_holm"]].isna().all()


def test_many_seeds_that_repeat_one_error_are_no_evidence(make_results):
    results = make_results({"a": 1.0, "b": np.arange(20) > 0}, samples=20, seeds=30)
    assert compare_with(results, "a")["verdict"].tolist() == [NOT_ENOUGH_EVIDENCE]


def test_many_samples_do_not_outvote_erratic_seeds(make_results):
    results = make_results({"a": 0.8, "b": [0.95, 0.7, 0.93]}, samples=5000)
    assert compare_with(results, "a")["verdict"].tolist() == [NOT_ENOUGH_EVIDENCE]


def test_one_seed_gives_no_verdict(make_results):
    found = paired_difference(make_results({"a": 0.9, "b": 0.6}, seeds=1), [0], [1])
    assert found.verdict == NOT_ENOUGH_EVIDENCE
    assert isnan(found.p)
    assert found.low < 0.3 < found.high


def test_the_verdict_follows_the_corrected_p(make_results):
    accuracies = {"a": 1.0, "b": np.arange(100) >= 7} | {f"c{number}": 1.0 for number in range(5)}
    first = compare_with(make_results(accuracies), "a").iloc[0]
    assert first["p"] < 0.05 < first["p_holm"]
    assert first["verdict"] == NOT_ENOUGH_EVIDENCE


def test_noise_levels_pair_whatever_the_order_of_rows(make_results):
    results = make_results(
        {"a": lambda row: 0.9 if row.snr_db is None else 0.5}, snrs=[None, -4], tasks=[("x", "y"), ("y", "x")]
    )
    clean = results.table["snr_db"].isna()
    found = paired_difference(results, results.table[~clean][::-1], results.table[clean])
    assert (found.difference, found.test_samples, found.verdict) == (pytest.approx(-0.4), 200, "worse")


def test_scenarios_tasks_and_variants_get_their_own_rows(make_results):
    accuracies = {("a", "k=3"): 0.5, ("a", "k=5"): 0.7, "b": 0.9}
    results = make_results(accuracies, snrs=[None, 0], tasks=[("x", "x"), ("y", "y")])
    assert compare_with(results, "a")["difference"].tolist() == pytest.approx([0.2, 0.4] * 2)
    per_task = compare_with(results, ("a", "k=5"), per_task=True)
    assert per_task["difference"].tolist() == pytest.approx([-0.2, 0.2] * 4)


def test_a_lone_model_has_nobody_to_be_compared_with(make_results):
    assert compare_with(make_results({"a": 0.9}), "a").empty


def test_what_cannot_be_paired_is_refused(make_results):
    results = make_results({"a": 0.9}, tasks=[("x", "x"), ("y", "y")])
    with pytest.raises(UsageError, match="same test samples"):
        paired_difference(results, [0, 1, 2], [3, 4, 5])
    with pytest.raises(UsageError, match="same tasks and seeds"):
        paired_difference(results, [0, 1], [1, 2])
    with pytest.raises(UsageError, match="choose from a"):
        compare_with(results, "b")


def test_holm_on_a_worked_example():
    np.testing.assert_allclose(holm([0.01, np.nan, 0.04, 0.03, 0.005]), [0.03, np.nan, 0.06, 0.06, 0.02])


@given(st.lists(st.floats(0, 1), max_size=8), st.floats(0.001, 0.5))
def test_holm_rejects_what_the_step_down_procedure_does(p_values, alpha):
    rejected = 0
    while rejected < len(p_values) and sorted(p_values)[rejected] * (len(p_values) - rejected) <= alpha:
        rejected += 1
    assert (holm(p_values) <= alpha).sum() == rejected
