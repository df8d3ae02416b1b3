"""Paired differences on the same test samples, and Holm's correction for making several."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from math import asin, isnan, nan, sqrt

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from faultgraph.bench.errors import UsageError
from faultgraph.bench.results.grouping import ContenderKey, ScenarioKey, TaskKey, grouped, pair_rows
from faultgraph.bench.results.study_results import StudyResults
from faultgraph.bench.statistics.crossed import ALPHA, CrossedDifference, cross
from faultgraph.bench.statistics.outcomes import (
    PER_SAMPLE_MEASURES,
    Design,
    Rows,
    design_of,
    influence_of,
    measure_values,
    outcomes,
    row_numbers,
    same_samples,
)

NOT_ENOUGH_EVIDENCE = "not enough evidence"
FAILED_RUNS = "failed runs"


@dataclass(frozen=True)
class Difference:
    """One selection of rows less a baseline, with its 95% interval, Cohen's h and a two-sided `p`.

    `verdict` is "better", "worse", "not enough evidence" or "failed runs". One seed cannot tell a better
    model from a lucky one, so it has no `p`; with a failed run every measure is NaN. `holm_verdicts` adds
    `p_holm`. The fields about units and target data are as in `Summary`.
    """

    seeds: int
    test_samples: int
    verdict: str
    difference: float = nan
    low: float = nan
    high: float = nan
    effect_size: float = nan
    p: float = nan
    population: str = ""
    p_holm: float = nan
    unit: str = ""
    units: int = 0
    saw_target: bool = False
    baseline_saw_target: bool = False


def paired_difference(
    results: StudyResults, rows: Rows, others: Rows, measure: str = "accuracy"
) -> Difference:
    """`rows` less `others`. The two need the same tasks, seeds and samples, and may differ in all else."""
    if measure not in PER_SAMPLE_MEASURES:
        raise UsageError(f"Cannot pair {measure!r} by sample; choose from {', '.join(PER_SAMPLE_MEASURES)}.")
    about, first, second = results.manifest.rows, row_numbers(results, rows), row_numbers(results, others)
    pairs, design = pair_rows(first, second, about.__getitem__), design_of(results, first + second)
    found = Difference(len({about[row].seed for row in first}), design.test_samples, FAILED_RUNS)
    if not any(about[row].error for row in first + second):
        if not all(same_samples(*map(results.predictions, pair)) for pair in pairs):
            raise UsageError(
                "A paired difference needs the same test samples on both sides, and these differ."
            )
        means = [float(measure_values(results, measure)[side].mean()) for side in (first, second)]
        found = replace(found, verdict=NOT_ENOUGH_EVIDENCE)
        if not isnan(sum(means)):
            change = _change(results, pairs, design, measure)
            found = difference_of(change, means, design.test_samples, design.population)
    return replace(
        found,
        unit=design.unit,
        units=design.units,
        saw_target=any(about[row].saw_target for row in first),
        baseline_saw_target=any(about[row].saw_target for row in second),
    )


def seeds_needed(results: StudyResults, rows: list[int], others: list[int], tests: int = 1) -> int | None:
    """How many seeds would show the gap in accuracy as one of `tests`, or None if no number would."""
    pairs = pair_rows(rows, others, results.manifest.rows.__getitem__)
    return _change(results, pairs, design_of(results, rows), "accuracy").seeds_needed(ALPHA / 2 / tests)


def _change(
    results: StudyResults, pairs: list[tuple[int, int]], design: Design, measure: str
) -> CrossedDifference:
    runs = [outcomes(results, one, measure).less(outcomes(results, other, measure)) for one, other in pairs]
    return CrossedDifference(*cross(runs), design.strata, influence_of(measure))


def difference_of(
    change: CrossedDifference, means: Sequence[float], samples: int, population: str
) -> Difference:
    """The interval and verdict of `change`, which is the first of two `means` less the second.

    The effect size is Cohen's h, because his d is infinite where the seeds agree.
    """
    mean, p = float(change.observed), change.p() if change.seeds > 1 else nan
    low, high = map(float, change.interval())
    effect_size = 2 * (asin(sqrt(means[0])) - asin(sqrt(means[1])))
    return Difference(change.seeds, samples, _verdict(mean, p), mean, low, high, effect_size, p, population)


def compare_with(
    results: StudyResults,
    baseline: str | tuple[str, str],
    rows: Rows | None = None,
    per_task: bool = False,
    measure: str = "accuracy",
) -> pd.DataFrame:
    """Every other contender less `baseline`, a model or a (model, variant), in each scenario that has both.

    The columns name the scenario, the task if `per_task`, the contender and `baseline_variant` (the first,
    unless named), and then are those of `Difference`. Holm's correction spans the whole frame.
    """
    about, numbers = results.manifest.rows, row_numbers(results, rows)
    if not any(baseline in (about[row].model, about[row].contender) for row in numbers):
        models = ", ".join(dict.fromkeys(about[row].model for row in numbers))
        raise UsageError(f"There is no {baseline!r} to compare with; choose from {models}.")

    names, differences = [], []
    tests = grouped(numbers, lambda row: (*about[row].scenario, *(about[row].task if per_task else ())))
    for test, members in tests.items():
        contenders = grouped(members, lambda row: about[row].contender)
        if chosen := next((one for one in contenders if baseline in (one.model, one)), None):
            reference = contenders.pop(chosen)
            names += [(*test, *contender, chosen.variant) for contender in contenders]
            differences += [
                paired_difference(results, own, reference, measure) for own in contenders.values()
            ]
    keys = [*ScenarioKey._fields, *(TaskKey._fields if per_task else ()), *ContenderKey._fields]
    frame = pd.DataFrame(names, columns=[*keys, "baseline_variant"]).astype({"snr_db": float})
    return frame.join(
        pd.DataFrame(holm_verdicts(differences), columns=[one.name for one in fields(Difference)])
    )


def holm_verdicts(differences: Sequence[Difference], unseen: int = 0) -> list[Difference]:
    """The differences of one question, with `p_holm` and the verdict that follows from it.

    `unseen` more tests count towards the correction, as when the reference was picked from the results.
    """
    adjusted = holm([one.p for one in differences] + [1.0] * unseen).tolist()
    return [
        one if isnan(p) else replace(one, p_holm=p, verdict=_verdict(one.difference, p))
        for one, p in zip(differences, adjusted, strict=False)
    ]


def holm(p_values: ArrayLike) -> NDArray[np.float64]:
    """Holm's adjusted p-values. NaN stands for a test that was not made, and stays NaN."""
    p = np.asarray(p_values, dtype=float)
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.minimum(np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)), 1)
    return adjusted


def _verdict(change: float, p: float) -> str:
    if p < ALPHA:
        return "better" if change > 0 else "worse"
    return NOT_ENOUGH_EVIDENCE
