"""One model's result on one task or over several, with its uncertainty."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import nan

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from faultgraph.bench.results.study_results import CONTENDER, SCENARIO, TASK, StudyResults
from faultgraph.bench.statistics.crossed import ALPHA, CrossedShare
from faultgraph.bench.statistics.outcomes import (
    PER_SAMPLE_MEASURES,
    Rows,
    distinct_samples,
    measure_values,
    outcomes,
    population,
    row_numbers,
)

# Below this, a single error moves an accuracy by more than a point.
SAMPLES_TO_RANK = 100


@dataclass(frozen=True)
class Summary:
    """`std`, `min` and `max` are over seeds, each averaged over the tasks first; `low` to `high` is the 95%
    interval for the mean expected over `population`. If any run failed, every measure is NaN.

    `seeds` includes the failed ones, and `test_samples` counts a sample once however many tasks use it.
    """

    seeds: int
    failed_seeds: int
    test_samples: int
    too_small: bool
    mean: float = nan
    std: float = nan
    min: float = nan
    max: float = nan
    low: float = nan
    high: float = nan
    population: str = ""


def summarise(results: StudyResults, rows: Rows, measure: str = "accuracy") -> Summary:
    """`measure` is any numeric column. Those not scored per sample, such as times, get an interval over
    seeds.
    """
    numbers = row_numbers(results, rows)
    about = [results.manifest.rows[row] for row in numbers]
    _, seed = np.unique([row.seed for row in about], return_inverse=True)
    by_seed = np.bincount(seed, measure_values(results, measure)[numbers]) / np.bincount(seed)
    samples = distinct_samples(results, numbers)
    failed = len({row.seed for row in about if row.error})
    counts = (len(by_seed), failed, len(samples), 0 < len(samples) < SAMPLES_TO_RANK)
    if failed or np.isnan(by_seed).any():
        return Summary(*counts)

    mean, std = float(by_seed.mean()), float(by_seed.std(ddof=1)) if len(by_seed) > 1 else nan
    low, high, speaks_of = nan, nan, ""
    if measure in PER_SAMPLE_MEASURES:
        runs = [outcomes(results, row, measure) for row in numbers]
        (low, high), speaks_of = CrossedShare(runs).interval(), population(runs, samples)
    elif np.ptp(by_seed) > 0:
        reach = float(stdtrit(len(by_seed) - 1, 1 - ALPHA / 2)) * std / len(by_seed) ** 0.5
        low, high, speaks_of = max(mean - reach, 0.0), mean + reach, "new seeds on the same samples"
    return Summary(*counts, mean, std, float(by_seed.min()), float(by_seed.max()), low, high, speaks_of)


def summary_table(
    results: StudyResults,
    rows: Rows | None = None,
    by: Sequence[str] = (*SCENARIO, *TASK, *CONTENDER),
    measure: str = "accuracy",
) -> pd.DataFrame:
    """The columns `by`, then those of `Summary`, in the study's order. Without TASK, tasks are averaged."""
    table = results.table.loc[row_numbers(results, rows), list(by)]
    groups = table.groupby(list(by), dropna=False, sort=False).ngroup()
    members = groups.groupby(groups).groups.values()
    summaries = pd.DataFrame([vars(summarise(results, group, measure)) for group in members])
    return pd.concat([table.loc[[group[0] for group in members]].reset_index(drop=True), summaries], axis=1)


def too_small_to_rank(results: StudyResults, rows: Rows | None = None) -> str | None:
    """A note for a table of these rows if one of its tasks has too few test samples to order models by."""
    sizes = results.table["test_samples"].loc[row_numbers(results, rows)].dropna()
    if sizes.empty or (fewest := int(sizes.min())) >= SAMPLES_TO_RANK:
        return None
    count = str(fewest) if sizes.max() == fewest else f"as few as {fewest}"
    return (
        f"Too small to rank by: with {count} test samples in a task, one error is {100 / fewest:.1f} points. "
        f"Ranking needs at least {SAMPLES_TO_RANK}; test more of the data with --folds, or record more."
    )
