from math import isnan

import numpy as np
import pytest
from scipy import stats

from faultgraph.bench.errors import UsageError
from faultgraph.bench.results.metrics import evaluate
from faultgraph.bench.statistics import (
    compare_with,
    friedman_ranks,
    summarise,
    summary_table,
    too_small_to_rank,
)
from faultgraph.bench.statistics.outcomes import outcomes


def test_spread_is_the_sample_deviation_over_seeds(make_results):
    results = make_results({"a": [0.7, 0.9, 0.8]})
    found = summarise(results, results.table)
    assert (found.mean, found.std, found.min, found.max) == pytest.approx((0.8, 0.1, 0.7, 0.9))
    assert (found.seeds, found.failed_seeds, found.test_samples, found.too_small) == (3, 0, 100, False)
    assert found.low < 0.7 < 0.9 < found.high
    assert found.population == "new seeds and new samples of the same recordings"


def test_a_failed_run_leaves_no_mean(make_results):
    results = make_results({"a": [0.9, None, 0.8], "b": None})
    table = summary_table(results)
    assert table[["seeds", "failed_seeds", "test_samples"]].to_numpy().tolist() == [[3, 1, 100], [3, 3, 0]]
    assert table[["mean", "std", "min", "max", "low", "high"]].isna().all(axis=None)


@pytest.mark.parametrize("measure", ["accuracy", "balanced_accuracy", "macro_f1"])
def test_twenty_right_answers_do_not_prove_perfection(make_results, measure):
    results = make_results({"a": 1.0}, samples=20, seeds=10)
    found = summarise(results, results.table, measure)
    assert (found.low, found.high) == pytest.approx((0.025 ** (1 / 20), 1))
    assert found.too_small


def test_one_seed_speaks_of_that_seed_only(make_results):
    found = summarise(make_results({"a": 0.8}, seeds=1), [0])
    assert isnan(found.std)
    assert (found.low, found.high) == pytest.approx(stats.binomtest(80, 100).proportion_ci())
    assert found.population.endswith("for this seed only")


def test_tasks_that_share_a_test_set_count_it_once(make_results):
    shared = make_results({"a": 1.0}, samples=20, tasks=[("x", "z"), ("y", "z")])
    apart = make_results({"a": 1.0}, samples=20, tasks=[("z", "x"), ("z", "y")])
    for results, samples in [(shared, 20), (apart, 40)]:
        found = summarise(results, results.table)
        assert (found.test_samples, found.seeds) == (samples, 3)
        assert found.low == pytest.approx(0.025 ** (1 / samples))


def test_several_recordings_of_a_class_are_the_units(make_results):
    results = make_results({"a": 1.0}, samples=120, classes=4, recordings_per_class=3)
    found = summarise(results, results.table)
    assert found.low == pytest.approx(0.025 ** (1 / 12))
    assert "new recordings" in found.population


def test_classes_with_one_recording_keep_their_samples_as_units(make_results):
    results = make_results({"a": 1.0}, samples=120, classes=4, recordings_per_class=3, seeds=1)
    predictions = results.predictions(0)
    predictions.recordings[predictions.labels == 0] = predictions.units[predictions.labels == 0] = 7
    assert len(set(outcomes(results, 0, "accuracy").units)) == 30 + 9
    assert "new samples in classes with a single recording" in summarise(results, [0]).population


@pytest.mark.parametrize("measure", ["accuracy", "balanced_accuracy", "macro_f1", "auroc"])
def test_per_sample_scores_average_to_the_evaluators_measure(make_results, measure):
    results = make_results({"a": 0.6}, samples=23, classes=5, seeds=1)
    run = outcomes(results, 0, measure)
    assert run.weights @ run.scores == pytest.approx(results.table[measure][0])


@pytest.mark.parametrize("measure", ["macro_f1", "auroc"])
def test_measures_that_are_no_mean_over_samples_match_a_bootstrap(make_results, measure):
    results = make_results({"a": 0.7}, samples=600, seeds=1)
    predictions, rng = results.predictions(0), np.random.default_rng(0)
    draws = rng.integers(600, size=(1000, 600))
    scores = [getattr(evaluate(predictions.labels[d], predictions.probabilities[d]), measure) for d in draws]
    found = summarise(results, [0], measure)
    assert (found.low, found.high) == pytest.approx(np.percentile(scores, [2.5, 97.5]), abs=0.005)


def test_entries_that_saw_target_data_are_marked_and_corruptions_kept_apart(make_results):
    results = make_results({("a", "method=erm"): 0.7, ("a", "method=dann"): 0.9}, snrs=[0, 1])
    for row in results.manifest.rows:
        row.saw_target = row.variant == "method=dann"
        row.corruption, row.snr_db = "pink" if row.snr_db else "white", 0.0
    assert summary_table(results)[["corruption", "saw_target"]].to_numpy().tolist() == [
        [corruption, saw] for saw in (False, True) for corruption in ("white", "pink")
    ]
    compared = compare_with(results, "a")[["corruption", "saw_target", "baseline_saw_target"]]
    assert compared.to_numpy().tolist() == [["white", True, False], ["pink", True, False]]
    assert [str(one) for one in friedman_ranks(results).saw_target] == ["a (method=dann)"]


def test_times_get_a_t_interval_and_constants_none(make_results):
    results = make_results({"a": 0.9}, seeds=4)
    found = summarise(results, results.table, "train_s")
    oracle = stats.ttest_1samp(results.table["train_s"], 0).confidence_interval()
    assert (found.low, found.high) == pytest.approx(oracle)
    constant = summarise(results, results.table, "parameters")
    assert constant.mean == 1000
    assert isnan(constant.low)


def test_the_table_keeps_the_studys_order_and_its_clean_rows(make_results):
    accuracies = {"z": lambda row: 0.9 if row.snr_db is None else 0.5, "a": 0.7}
    results = make_results(accuracies, snrs=[None, 0], tasks=[("x", "x"), ("y", "y")])
    table = summary_table(results, by=["snr_db", "model"])
    assert table["model"].tolist() == ["z", "z", "a", "a"]
    assert table["mean"].tolist() == pytest.approx([0.9, 0.5, 0.7, 0.7])
    assert table["snr_db"].isna().tolist() == [True, False, True, False]


def test_small_test_sets_are_called_out(make_results):
    assert "20 test samples in a task, one error is 5.0 points" in too_small_to_rank(
        make_results({"a": 1.0}, samples=20)
    )
    assert too_small_to_rank(make_results({"a": 1.0}, samples=100)) is None


@pytest.mark.parametrize(
    ("rows", "measure", "cause"), [([], "accuracy", "no rows"), ([0], "model", "numeric")]
)
def test_bad_requests_name_their_cause(make_results, rows, measure, cause):
    with pytest.raises(UsageError, match=cause):
        summarise(make_results({"a": 0.9}), rows, measure)
