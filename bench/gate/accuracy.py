"""Checks of accuracy and of its spread over seeds, which share one allowance of false alarms."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import inf, sqrt

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri, stdtr

from faultgraph.bench.gate.baseline import Baseline
from faultgraph.bench.gate.findings import Comparison, Finding, Margins, Verdict, verdict_of
from faultgraph.bench.gate.pairing import Matchup, RowPair
from faultgraph.bench.results.grouping import grouped
from faultgraph.bench.statistics.crossed import CrossedDifference, Outcomes, cross

# False alarms allowed over a whole study. The rest of 5% is left for times.
DROP_ALPHA, COLLAPSE_ALPHA, SPREAD_ALPHA = 0.025, 0.01, 0.01
# Two or three seeds cannot measure their own spread, so the collapse check assumes at least this deviation.
ASSUMED_SPREAD = 0.08
SEEDS_FOR_SPREAD = 5
# Accuracies are sums of floats, and a drop of exactly the margin must pass.
ROUNDING = 1e-9


class Change(CrossedDifference):
    """NEW less BASE over some tasks, with each side's accuracy by seed.

    `shares` has, for each task, the weight of each of its samples. By default all tasks count the same.
    """

    def __init__(
        self,
        tasks: Sequence[list[RowPair]],
        base: Baseline,
        new: Baseline,
        shares: Sequence[NDArray[np.float64]] = (),
    ) -> None:
        runs, accuracies = [], []
        for number, task in enumerate(tasks):
            for pair in task:
                before, after = base.scores(pair.base), new.scores(pair.new)
                weights = shares[number] if shares else np.full(len(before), 1 / len(before) / len(tasks))
                runs.append(Outcomes(pair.base.seed, base.sample_ids(pair.base), weights, after - before))
                accuracies.append((weights @ before, weights @ after))
        super().__init__(*cross(runs))
        self.before, self.after = np.reshape(accuracies, (len(tasks), -1, 2)).sum(0).T
        self.identical = not any(run.scores.any() for run in runs)

    def _seed_reach(self, tail: float, side: int) -> float:
        """The shorter of the paired and the pooled reach, at half the tail each.

        Pairing by seed wins when a change leaves each seed its luck. When it does not, two samples have twice
        the degrees of freedom, and may be pooled because without a change their variances are equal.
        """
        unpaired = (self.before.var(ddof=1) + self.after.var(ddof=1)) / self.seeds
        pooled = self._beyond_units(tail / 2, unpaired, 2 * self.seeds - 2)
        return float(min(super()._seed_reach(tail / 2, side), pooled))

    def collapse_gap(self, tail: float) -> float:
        """How far all seeds of one side must lie below all of the other for luck not to explain it."""
        accuracy = (self.before.mean() + self.unit_weight) / (1 + 2 * self.unit_weight)
        by_samples = accuracy * (1 - accuracy) * self.unit_weight
        spread = max(ASSUMED_SPREAD, self.before.std(ddof=1) if self.seeds > 1 else 0)
        return float(-ndtri(tail) * sqrt(2 * (by_samples + spread**2 / self.seeds)))


def check_accuracy(matchups: Sequence[Matchup], base: Baseline, new: Baseline, found: Comparison) -> None:
    """Adds the findings on accuracy. Only matchups whose predictions changed divide the allowance."""
    changes = [Change(list(matchup.tasks.values()), base, new) for matchup in matchups]
    scores = dict(_scores(matchups, base, new))
    share = 1 / max(sum(not change.identical for change in [*changes, *scores.values()]), 1)
    for (model, where), change in scores.items():
        found.findings.append(replace(_accuracy(model, where, change, share, found.margins), measure="score"))
    for matchup, change in zip(matchups, changes, strict=True):
        found.findings.extend(_check_matchup(matchup, change, share, base, new, found.margins))
    if any(change.seeds == 1 for change in changes):
        found.notes.append(
            "One seed cannot tell a drop from bad luck, so only a collapse fails; run 3 or more."
        )
    if any(change.seeds < SEEDS_FOR_SPREAD and not change.identical for change in changes):
        found.notes.append(f"The spread over seeds is shown but not judged below {SEEDS_FOR_SPREAD} seeds.")


def _scores(
    matchups: Sequence[Matchup], base: Baseline, new: Baseline
) -> Iterator[tuple[tuple[str, str], Change]]:
    """The change in each model's benchmark score, where both sides finished all tasks with the same seeds."""
    if not (
        base.suite and new.suite and (base.suite.name, base.suite.tasks) == (new.suite.name, new.suite.tasks)
    ):
        return
    suite = new.suite
    where = f"suite {suite.name}" + ", unofficial" * bool(base.suite.departures or suite.departures)
    wanted = {test for tests in suite.tasks.values() for test in tests}
    for model, own in grouped(matchups, lambda matchup: matchup.model).items():
        tests = [pairs for matchup in own for pairs in matchup.tasks.values() if suite.task_of(pairs[0].new)]
        present = {(pairs[0].new.dataset, pairs[0].new.corruption, pairs[0].new.snr_db) for pairs in tests}
        if present == wanted and len({tuple(pair.new.seed for pair in pairs) for pairs in tests}) == 1:
            tasks = [suite.task_of(pairs[0].new) for pairs in tests]
            shares = [
                new.balanced_weights(pairs[0].new) / tasks.count(task) / len(suite.tasks)
                for pairs, task in zip(tests, tasks, strict=True)
            ]
            yield (model, where), Change(tests, base, new, shares)


def _check_matchup(
    matchup: Matchup, change: Change, share: float, base: Baseline, new: Baseline, margins: Margins
) -> Iterator[Finding]:
    """One matchup's findings. Its mean over tasks gets half of `share`, and the single tasks the rest."""
    where, tasks = str(matchup.scenario), len(matchup.tasks)
    yield _accuracy(matchup.model, where, change, share if tasks == 1 else share / 2, margins)
    if change.identical:
        return
    for task, pairs in matchup.tasks.items() if tasks > 1 else ():
        alone = _accuracy(
            matchup.model, f"{where}, {task}", Change([pairs], base, new), share / 2 / tasks, margins
        )
        if alone.is_regression:
            yield alone
    if change.seeds > 1:
        yield _spread(matchup.model, where, change, share, margins)


def _accuracy(model: str, where: str, change: Change, share: float, margins: Margins) -> Finding:
    worse, margin = bool(change.mean < 0), margins.accuracy_points / 100
    higher, lower = (change.before, change.after) if worse else (change.after, change.before)
    gap = change.collapse_gap(COLLAPSE_ALPHA * share)
    proven = higher.min() - lower.max() > gap
    smallest = gap + float(np.ptp(change.before))
    if change.seeds > 1:
        proven |= abs(change.mean) > change.reach(DROP_ALPHA * share, 1 if worse else -1)
        smallest = min(smallest, change.smallest_drop(DROP_ALPHA * share))
    if proven and worse:
        smallest = min(smallest, -change.mean)
    before, after = float(change.before.mean()), float(change.after.mean())
    smallest = max(smallest, margin) if smallest <= before + ROUNDING else inf
    verdict: Verdict = verdict_of(abs(change.mean) > margin + ROUNDING, worse, proven)
    return Finding(
        model, where, "accuracy", "identical" if change.identical else verdict, before, after, smallest
    )


def _spread(model: str, where: str, change: Change, share: float, margins: Margins) -> Finding:
    before, after = float(change.before.std(ddof=1)), float(change.after.std(ddof=1))
    calmer, wilder = (change.before, change.after) if after > before else (change.after, change.before)
    proven = change.seeds >= SEEDS_FOR_SPREAD and _brown_forsythe_p(calmer, wilder) < SPREAD_ALPHA * share
    beyond_margin = abs(after - before) > margins.spread_points / 100 + ROUNDING
    return Finding(model, where, "spread", verdict_of(beyond_margin, after > before, proven), before, after)


def _brown_forsythe_p(calmer: NDArray[np.float64], wilder: NDArray[np.float64]) -> float:
    """The one-sided p of Brown and Forsythe's test, a t test on distances from the median.

    An F test would fire whenever one seed gets stuck. The median is the upper middle seed: measured from
    between two clumps, all distances would be equal.
    """
    near, far = (np.abs(side - np.quantile(side, 0.5, method="higher")) for side in (calmer, wilder))
    error = sqrt((near.var(ddof=1) + far.var(ddof=1)) / len(near))
    return float(stdtr(2 * len(near) - 2, (near.mean() - far.mean()) / error)) if error else 1.0
