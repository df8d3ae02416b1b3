"""Friedman's ranks across tasks, with Nemenyi's critical difference."""

from dataclasses import dataclass
from functools import cache
from math import inf, nan, sqrt

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from faultgraph.bench.results.study_results import CONTENDER, StudyResults
from faultgraph.bench.statistics.comparisons import NOT_ENOUGH_EVIDENCE
from faultgraph.bench.statistics.crossed import ALPHA
from faultgraph.bench.statistics.outcomes import PER_SAMPLE_MEASURES, Rows, measure_values, row_numbers

PERMUTATIONS = 9999

Contender = tuple[str, str]


@dataclass(frozen=True)
class Ranking:
    """`mean_ranks` runs from the best (model, variant), at rank 1, to the worst.

    Tasks that share a test set are averaged into one of the `blocks`. Each of `groups` lists contenders that
    the evidence does not separate. Those `left_out` have a failed or missing run. `verdict` is "ranks differ"
    or "not enough evidence".
    """

    mean_ranks: dict[Contender, float]
    blocks: int
    p: float
    critical_difference: float
    groups: list[list[Contender]]
    left_out: list[Contender]
    verdict: str


def friedman_ranks(results: StudyResults, rows: Rows | None = None, measure: str = "accuracy") -> Ranking:
    """Higher is better for the accuracies and F1, and lower for the rest, such as times."""
    table = results.table.assign(value=measure_values(results, measure)).loc[row_numbers(results, rows)]
    cells = table.groupby(["dataset", "test_on", *CONTENDER], sort=False)["value"]
    means = cells.mean().where(cells.count() == cells.size()).unstack(CONTENDER)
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
    return Ranking(mean_ranks.to_dict(), blocks, p, critical, groups, left_out, verdict)


def _permutation_p(ranks: NDArray[np.float64]) -> float:
    """Friedman's chi-squared approximation fails on few blocks: two models on four would reach 0.046, not
    0.125.
    """
    rng = np.random.default_rng(0)
    shuffled_sums = sum(rng.permuted(np.tile(block, (PERMUTATIONS, 1)), axis=1) for block in ranks)
    as_extreme = np.square(shuffled_sums).sum(1) >= np.square(ranks.sum(0)).sum()
    return (int(as_extreme.sum()) + 1) / (PERMUTATIONS + 1)


@cache
def _studentised_range(contenders: int) -> float:
    from scipy.stats import studentized_range

    return float(studentized_range.isf(ALPHA, contenders, inf))


def _groups(mean_ranks: pd.Series, critical: float) -> list[list[Contender]]:
    """The longest runs of neighbours whose ends are within the critical difference."""
    ends = np.searchsorted(mean_ranks, mean_ranks + critical, side="right")
    return [
        list(mean_ranks.index[start:end])
        for start, end in enumerate(ends)
        if end - start > 1 and (start == 0 or end > ends[start - 1])
    ]
