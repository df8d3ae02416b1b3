from itertools import permutations
from math import isnan

import numpy as np
import pytest
from scipy import stats

from faultgraph.bench.statistics import NOT_ENOUGH_EVIDENCE, friedman_ranks


def own_tasks(count):
    return [(str(task), str(task)) for task in range(count)]


def test_ranks_and_p_agree_with_scipy_on_many_tasks(make_results):
    scores = (np.random.default_rng(0).uniform(0.5, 0.8, (4, 30)) + np.arange(4)[:, None] / 40).round(2)
    accuracies = {f"m{m}": lambda row, m=m: scores[m, int(row.test_on)] for m in range(4)}
    found = friedman_ranks(make_results(accuracies, tasks=own_tasks(30), seeds=1))
    assert [found.mean_ranks[f"m{m}", ""] for m in range(4)] == pytest.approx(
        stats.rankdata(-scores, axis=0).mean(1)
    )
    assert found.p == pytest.approx(stats.friedmanchisquare(*scores).pvalue, abs=0.005)
    assert found.critical_difference == pytest.approx(2.569 * np.sqrt(4 * 5 / (6 * 30)), rel=1e-3)


def test_twelve_transfer_pairs_are_four_blocks_and_cannot_separate_two_models(make_results):
    found = friedman_ranks(make_results({"a": 0.9, "b": 0.5}, tasks=list(permutations("wxyz", 2)), seeds=1))
    assert (found.blocks, found.verdict) == (4, NOT_ENOUGH_EVIDENCE)
    assert found.p == pytest.approx(2 / 2**4, abs=0.01)
    assert found.groups == [[("a", ""), ("b", "")]]


def test_groups_overlap_and_failed_models_are_left_out(make_results):
    accuracies = {"c": 0.5, "a": 0.9, "b": 0.7, "d": lambda row: None if row.test_on == "0" else 1.0}
    found = friedman_ranks(make_results(accuracies, tasks=own_tasks(6), seeds=1))
    assert list(found.mean_ranks.items()) == [(("a", ""), 1), (("b", ""), 2), (("c", ""), 3)]
    assert found.groups == [[("a", ""), ("b", "")], [("b", ""), ("c", "")]]
    assert (found.left_out, found.verdict) == ([("d", "")], "ranks differ")


def test_equal_means_tie(make_results):
    found = friedman_ranks(make_results({"a": [0.1, 0.2, 0.3], "b": [0.3, 0.2, 0.1]}, tasks=own_tasks(3)))
    assert (set(found.mean_ranks.values()), found.p) == ({1.5}, 1)


def test_shorter_times_rank_first(make_results):
    results = make_results({"a": 0.9, "b": 0.5}, train_s={"a": 9, "b": 1})
    assert next(iter(friedman_ranks(results, measure="train_s").mean_ranks)) == ("b", "")


@pytest.mark.parametrize("accuracies", [{"a": 0.9, "b": 0.5}, {"a": 0.9}, {"a": None}])
def test_one_task_has_no_test(make_results, accuracies):
    found = friedman_ranks(make_results(accuracies))
    assert isnan(found.p)
    assert found.verdict == NOT_ENOUGH_EVIDENCE
