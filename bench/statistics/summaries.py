"""One model's result on one task or over several, with its uncertainty."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from math import nan

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from faultgraph.bench.results.grouping import ContenderKey, ScenarioKey, TaskKey
from faultgraph.bench.results.study_results import StudyResults
from faultgraph.bench.statistics.crossed import ALPHA, CrossedShare, cross
from faultgraph.bench.statistics.outcomes import (
    HELD_OUT,
    PER_SAMPLE_MEASURES,
    Design,
    Rows,
    design_of,
    influence_of,
    measure_values,
    outcomes,
    row_numbers,
)

# Below this, a single error moves an accuracy by more than a point.
SAMPLES_TO_RANK = 100
# Below this, even winning on every recording, part or rig is within chance.
UNITS_TO_RANK = 6
# A held-out part also trains the other folds' models, so folds err together. For unstable learners that
# raises the variance of the mean up to about 1.6 times, which is this squared.
CROSS_VALIDATION = 1.25


@dataclass(frozen=True)
class Summary:
    """A measure's mean over seeds and tasks, with the 95% interval for the mean expected over `population`.

    `std`, `min` and `max` are over seeds, each averaged over the tasks first. If any run failed, every
    measure is NaN. `seeds` includes the failed ones, and `test_samples` counts a sample once however many
    tasks use it. The interval rests on `units` independent units, each a `unit`: sample, recording, part or
    rig. `saw_target` marks a model that was given unlabelled data of the test conditions.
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
    unit: str = ""
    units: int = 0
    saw_target: bool = False


def summarise(results: StudyResults, rows: Rows, measure: str = "accuracy") -> Summary:
    """The rows' `measure`, which is any numeric column. A cost gets an interval over seeds alone."""
    numbers = row_numbers(results, rows)
    about = [results.manifest.rows[row] for row in numbers]
    _, seed = np.unique([row.seed for row in about], return_inverse=True)
    by_seed = np.bincount(seed, measure_values(results, measure)[numbers]) / np.bincount(seed)
    design, failed = design_of(results, numbers), len({row.seed for row in about if row.error})
    summary = partial(
        Summary,
        *(len(by_seed), failed, design.test_samples, bool(_too_small(design, [design.test_samples]))),
        unit=design.unit,
        units=design.units,
        saw_target=any(row.saw_target for row in about),
    )
    if failed or np.isnan(by_seed).any():
        return summary()

    mean, std = float(by_seed.mean()), float(by_seed.std(ddof=1)) if len(by_seed) > 1 else nan
    low, high, population = nan, nan, ""
    if measure in PER_SAMPLE_MEASURES:
        influence = max(influence_of(measure), CROSS_VALIDATION if design.unit in HELD_OUT.values() else 1)
        crossed = cross([outcomes(results, row, measure) for row in numbers])
        (low, high), population = (
            CrossedShare(*crossed, design.strata, influence).interval(),
            design.population,
        )
    elif np.ptp(by_seed) > 0:
        reach = float(stdtrit(len(by_seed) - 1, 1 - ALPHA / 2)) * std / len(by_seed) ** 0.5
        low, high, population = max(mean - reach, 0.0), mean + reach, "new seeds on the same samples"
    return summary(mean, std, float(by_seed.min()), float(by_seed.max()), float(low), float(high), population)


def summary_table(
    results: StudyResults,
    rows: Rows | None = None,
    by: Sequence[str] = ScenarioKey._fields + TaskKey._fields + ContenderKey._fields,
    measure: str = "accuracy",
) -> pd.DataFrame:
    """The columns `by`, then those of `Summary`, in the study's order. What `by` omits is averaged."""
    table = results.table.loc[row_numbers(results, rows), list(by)]
    groups = table.groupby(list(by), dropna=False, sort=False).ngroup()
    members = groups.groupby(groups).groups.values()
    summaries = pd.DataFrame([vars(summarise(results, group, measure)) for group in members])
    return pd.concat([table.loc[[group[0] for group in members]].reset_index(drop=True), summaries], axis=1)


def too_small_to_rank(results: StudyResults, rows: Rows | None = None) -> str | None:
    """A note for a table of these rows if they have too few units or test samples to order models by."""
    numbers = row_numbers(results, rows)
    return _too_small(
        design_of(results, numbers), results.table["test_samples"].loc[numbers].dropna().tolist()
    )


def _too_small(design: Design, sizes: list[int]) -> str | None:
    if design.unit != "sample" and 0 < design.units < UNITS_TO_RANK:
        return (
            f"Too small to rank by: it takes {UNITS_TO_RANK} held-out {design.unit}s to show that a model is "
            f"better on new ones, and these results have {design.units}."
        )
    if not 0 < (fewest := min(sizes, default=0)) < SAMPLES_TO_RANK:
        return None
    samples = str(fewest) if max(sizes) == fewest else f"as few as {fewest}"
    return (
        f"Too small to rank by: with {samples} test samples in a task, one error is {100 / fewest:.1f} "
        f"points. Ranking needs at least {SAMPLES_TO_RANK}; test more data with --folds, or record more."
    )
