"""Friedman's ranks across tasks, with Nemenyi's critical difference."""

from dataclasses import dataclass
from functools import cache
from math import inf, nan, sqrt

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from faultgraph.bench.results.grouping import ContenderKey, grouped
from faultgraph.bench.results.study_results import StudyResults
from faultgraph.bench.statistics.comparisons import NOT_ENOUGH_EVIDENCE
from faultgraph.bench.statistics.crossed import ALPHA
from faultgraph.bench.statistics.outcomes import (
    HELD_OUT,
    PER_SAMPLE_MEASURES,
    Rows,
    measure_values,
    row_numbers,
)

PERMUTATIONS = 9999


@dataclass(frozen=True)
class Ranking:
    """The mean ranks of the contenders, each a (model, variant), from the best at rank 1 to the worst.

    Tasks that share a test set or a held-out part are averaged into one of the `blocks`. Each of `groups`
    lists contenders that the evidence does not separate. Those `left_out` have a failed or missing run, and
    those in `saw_target` were given unlabelled target data. `verdict` is "ranks differ" or "not enough
    evidence".
    """

    mean_ranks: dict[ContenderKey, float]
    blocks: int
    p: float
    critical_difference: float
    groups: list[list[ContenderKey]]
    left_out: list[ContenderKey]
    verdict: str
    saw_target: list[ContenderKey]


def friedman_ranks(results: StudyResults, rows: Rows | None = None, measure: str = "accuracy") -> Ranking:
    """The ranks by `measure`. Higher is better for the accuracies, F1 and AUROC, and lower for the rest."""
    about, numbers = results.manifest.rows, row_numbers(results, rows)
    values = measure_values(results, measure)
    cells = [grouped(block, lambda row: about[row].contender) for block in _blocks(results, numbers)]
    means = pd.DataFrame(
        [{contender: values[own].mean() for contender, own in cell.items()} for cell in cells]
    )
    whole = means.dropna(axis=1)
    left_out = [contender for contender in means if contender not in whole]
    # Rounding lets equal accuracies tie although they were summed in different orders.
    ranks = whole.round(10).rank(
        axis=1, ascending=measure not in (*PER_SAMPLE_MEASURES, "validation_accuracy")
    )
    mean_ranks = ranks.mean().sort_values(kind="stable")
    blocks, contenders = ranks.shape
    p, critical = nan, nan
    if blocks > 1 and contenders > 1:
        p = _permutation_p(ranks.to_numpy())
        critical = _studentised_range(contenders) * sqrt(contenders * (contenders + 1) / (12 * blocks))
    groups = _groups(mean_ranks, critical if p < ALPHA else inf)
    verdict = "ranks differ" if p < ALPHA else NOT_ENOUGH_EVIDENCE
    saw_target = list(dict.fromkeys(about[row].contender for row in numbers if about[row].saw_target))
    return Ranking(mean_ranks.to_dict(), blocks, p, critical, groups, left_out, verdict, saw_target)


def _blocks(results: StudyResults, numbers: list[int]) -> list[list[int]]:
    """The rows in independent groups: no two have a test set, or a held-out part or rig, in common."""
    about = results.manifest.rows
    blocks: list[tuple[list[int], set[tuple[str, int]]]] = []
    for (dataset, _), rows in grouped(numbers, lambda row: (about[row].dataset, about[row].test_on)).items():
        tests = [
            results.predictions(row) for row in rows if about[row].split in HELD_OUT and not about[row].error
        ]
        held = {(dataset, unit) for test in tests for unit in set(test.units[test.units != test.recordings])}
        for other in [block for block in blocks if block[1] & held]:
            blocks.remove(other)
            rows, held = other[0] + rows, other[1] | held
        blocks.append((rows, held))
    return [rows for rows, _ in blocks]


def _permutation_p(ranks: NDArray[np.float64]) -> float:
    """The p of Friedman's test, by permutation.

    The chi-squared approximation fails on few blocks: two models on four would reach 0.046, not 0.125.
    """
    rng = np.random.default_rng(0)
    shuffled_sums = sum(rng.permuted(np.tile(block, (PERMUTATIONS, 1)), axis=1) for block in ranks)
    as_extreme = np.square(shuffled_sums).sum(1) >= np.square(ranks.sum(0)).sum()
    return (int(as_extreme.sum()) + 1) / (PERMUTATIONS + 1)


@cache
def _studentised_range(contenders: int) -> float:
    from scipy.stats import studentized_range

    return float(studentized_range.isf(ALPHA, contenders, inf))


def _groups(mean_ranks: pd.Series, critical: float) -> list[list[ContenderKey]]:
    """The longest runs of neighbours whose ends are within the critical difference."""
    ends = np.searchsorted(mean_ranks, mean_ranks + critical, side="right")
    return [
        list(mean_ranks.index[start:end])
        for start, end in enumerate(ends)
        if end - start > 1 and (start == 0 or end > ends[start - 1])
    ]
