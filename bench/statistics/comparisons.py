"""Paired differences on the same test samples, and Holm's correction for making several."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from math import asin, isnan, nan, sqrt

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from faultgraph.bench.errors import UsageError
from faultgraph.bench.results.study_results import CONTENDER, SCENARIO, TASK, StudyResults
from faultgraph.bench.statistics.crossed import ALPHA, CrossedDifference
from faultgraph.bench.statistics.outcomes import (
    PER_SAMPLE_MEASURES,
    Rows,
    distinct_samples,
    measure_values,
    outcomes,
    population,
    row_numbers,
    same_samples,
)

NOT_ENOUGH_EVIDENCE = "not enough evidence"
FAILED_RUNS = "failed runs"


@dataclass(frozen=True)
class Difference:
    """The first selection less the second, with its 95% interval, Cohen's h as `effect_size` and a two-sided
    `p`. `holm_verdicts` adds `p_holm`.

    `verdict` is "better", "worse", "not enough evidence" or "failed runs". One seed cannot tell a better
    model from a lucky one, so it has no `p`; with a failed run every measure is NaN.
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


def paired_difference(
    results: StudyResults, rows: Rows, others: Rows, measure: str = "accuracy"
) -> Difference:
    """The two may differ in model, input or noise level, but need the same tasks, seeds and samples."""
    if measure not in PER_SAMPLE_MEASURES:
        raise UsageError(f"Cannot pair {measure!r} by sample; choose from {', '.join(PER_SAMPLE_MEASURES)}.")
    first, second = _in_pairing_order(results, rows), _in_pairing_order(results, others)
    about = results.manifest.rows
    if [about[row].seed for row in first] != [about[row].seed for row in second]:
        raise UsageError("A paired difference needs the same tasks and seeds on both sides.")
    samples = distinct_samples(results, first + second)
    seeds = len({about[row].seed for row in first})
    if any(about[row].error for row in first + second):
        return Difference(seeds, len(samples), FAILED_RUNS)
    pairs = list(zip(first, second, strict=True))
    if not all(same_samples(results.predictions(one), results.predictions(other)) for one, other in pairs):
        raise UsageError("A paired difference needs the same test samples on both sides, and these differ.")
    values = measure_values(results, measure)
    effect_size = 2 * (asin(sqrt(values[first].mean())) - asin(sqrt(values[second].mean())))
    if isnan(effect_size):
        return Difference(seeds, len(samples), NOT_ENOUGH_EVIDENCE)

    runs = [outcomes(results, one, measure).less(outcomes(results, other, measure)) for one, other in pairs]
    change = CrossedDifference(runs)
    p = change.p() if seeds > 1 else nan
    measures = (change.mean, *change.interval(), effect_size, p)
    return Difference(seeds, len(samples), _verdict(change.mean, p), *measures, population(runs, samples))


def compare_with(
    results: StudyResults,
    baseline: str | tuple[str, str],
    rows: Rows | None = None,
    per_task: bool = False,
    measure: str = "accuracy",
) -> pd.DataFrame:
    """Every other contender less `baseline`, a model or a (model, variant), in each scenario that has both.

    The columns are SCENARIO, TASK if `per_task`, CONTENDER, `baseline_variant` (the first, unless named),
    and those of `Difference`. Holm's correction spans the whole frame.
    """
    keys = SCENARIO + TASK if per_task else SCENARIO
    table = results.table.loc[row_numbers(results, rows), keys + CONTENDER]
    name, variant = (baseline, None) if isinstance(baseline, str) else baseline
    is_baseline = (table["model"] == name) & (variant is None or table["variant"] == variant)
    if not is_baseline.any():
        raise UsageError(
            f"There is no {baseline!r} to compare with; choose from {', '.join(table['model'].unique())}."
        )

    names, differences = [], []
    for key, scenario in table.groupby(keys, dropna=False, sort=False):
        contenders = {contender: group.index for contender, group in scenario.groupby(CONTENDER, sort=False)}
        chosen = next((contender for contender, group in contenders.items() if is_baseline[group[0]]), None)
        if chosen is None:
            continue
        reference = contenders.pop(chosen)
        for contender, group in contenders.items():
            names.append((*key, *contender, chosen[1]))
            differences.append(paired_difference(results, group, reference, measure))
    records = [
        (*name, *vars(one).values()) for name, one in zip(names, holm_verdicts(differences), strict=True)
    ]
    columns = [*keys, *CONTENDER, "baseline_variant", *(field.name for field in fields(Difference))]
    return pd.DataFrame(records, columns=columns)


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
    """Adjusted p-values. NaN stands for a test that was not made, and stays NaN."""
    p = np.asarray(p_values, dtype=float)
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.minimum(np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)), 1)
    return adjusted


def _verdict(change: float, p: float) -> str:
    if p < ALPHA:
        return "better" if change > 0 else "worse"
    return NOT_ENOUGH_EVIDENCE


def _in_pairing_order(results: StudyResults, rows: Rows) -> list[int]:
    def place(number: int) -> tuple[str, str, str, str, int, str, str]:
        row = results.manifest.rows[number]
        return row.dataset, row.split, row.train_on, row.test_on, row.seed, str(row.snr_db), row.sweep

    return sorted(row_numbers(results, rows), key=place)
