"""The uncertainty of a mean score when seeds and test samples are both random, and seeds share the samples.

A bound lies sqrt(a^2 + b^2) from the mean. `a` is what new samples could do to it: the bound of Clopper and
Pearson, carried over to scores that are averages over seeds. `b` is what new seeds could do: Student's t on
the seeds' own means, less the sample-by-sample noise that `a` holds already.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import exp, hypot, log, sqrt

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.special import betaincinv, ndtri, stdtrit

ALPHA = 0.05
SMALLEST_P = 1e-12


@dataclass(frozen=True, eq=False)
class Outcomes:
    """One run on one task: per test sample its score, its share of the run's mean, and the independent unit
    (the sample itself, or its recording) that it belongs to."""

    seed: int
    units: NDArray[np.uint64]
    weights: NDArray[np.float64]
    scores: NDArray[np.float64]


class CrossedMean:
    """The mean over runs of scores from `lowest` to 1: 0 for an accuracy, -1 for a difference of two.

    A unit that several runs were tested on counts once, and so does a seed that serves several tasks.
    """

    def __init__(self, runs: Sequence[Outcomes], lowest: float = 0.0) -> None:
        self._lowest = lowest
        _, seed_of_run = np.unique([run.seed for run in runs], return_inverse=True)
        units, unit = np.unique(np.concatenate([run.units for run in runs]), return_inverse=True)
        self.seeds, self.units = int(seed_of_run.max()) + 1, len(units)
        cell = np.repeat(seed_of_run, [len(run.units) for run in runs]) * self.units + unit
        weights = np.concatenate([run.weights for run in runs]) / len(runs)
        scores = np.concatenate([run.scores for run in runs])

        def by_seed_and_unit(values: NDArray[np.float64]) -> NDArray[np.float64]:
            return np.bincount(cell, values, self.seeds * self.units).reshape(self.seeds, self.units)

        self._weights, self._totals = by_seed_and_unit(weights), by_seed_and_unit(weights * scores)
        self.mean = float(np.clip(self._totals.sum() / self._weights.sum(), lowest, 1))

    def interval(self, alpha: float = ALPHA) -> tuple[float, float]:
        low, high = self.mean - self.reach(alpha / 2, -1), self.mean + self.reach(alpha / 2, 1)
        return max(low, self._lowest), min(high, 1.0)

    def reach(self, tail: float, side: int) -> float:
        """How far below (`side` -1) or above (1) the mean the bound lies that is wrong with chance `tail`."""
        return hypot(self.sample_reach(tail, side), self.seed_reach(tail))

    def sample_reach(self, tail: float, side: int) -> float:
        near, far, end = self._toward_one if side > 0 else self._toward_lowest
        gap = float(betaincinv(near, far, tail)) * (1 - self._lowest) if near > 0 else 0.0
        return max(abs(end - self.mean) - gap, 0.0)

    def seed_reach(self, tail: float) -> float:
        if self.seeds < 2:
            return 0.0
        between_seeds, counted_already = self._seed_variances
        excess = stdtrit(self.seeds - 1, tail) ** 2 * between_seeds - ndtri(tail) ** 2 * counted_already
        return sqrt(max(excess, 0.0))

    def p_beyond(self, value: float, side: int) -> float:
        """One-sided p for the claim that the true mean is below (`side` -1) or above (1) `value`.

        It is the tail at which the opposite bound touches `value`, so p and interval always agree.
        """
        lead = side * (self.mean - value)

        def slack(log_tail: float) -> float:
            return lead - self.reach(exp(log_tail), -side)

        if slack(log(0.5)) <= 0:
            return 1.0
        if slack(log(SMALLEST_P)) >= 0:
            return SMALLEST_P
        return exp(brentq(slack, log(SMALLEST_P), log(0.5), xtol=1e-6))

    @cached_property
    def _toward_one(self) -> tuple[float, float, float]:
        return self._beta_with_unseen_unit(1.0)

    @cached_property
    def _toward_lowest(self) -> tuple[float, float, float]:
        return self._beta_with_unseen_unit(self._lowest)

    def _beta_with_unseen_unit(self, end: float) -> tuple[float, float, float]:
        """The beta distribution of the mean's distance from `end`, had one more unit scored `end`.

        That unit keeps 20 right answers from proving 100%. Matching the two moments of a Dirichlet-weighted
        mean gives exactly Clopper and Pearson's bound when all scores are 0 or 1.
        """
        weights, totals = self._weights.sum(0), self._totals.sum(0)
        unseen = float(weights @ weights)
        mean = (self.mean + unseen * end) / (1 + unseen)
        squares = float(np.square(totals - weights * mean).sum()) + (unseen * (end - mean)) ** 2
        span = 1 - self._lowest
        distance, variance = abs(end - mean) / span, squares / ((1 + unseen) * (1 + 2 * unseen) * span**2)
        if distance < 1e-12:
            return 0.0, 1.0, end
        size = distance * (1 - distance) / variance - 1
        return distance * size, (1 - distance) * size, end

    @cached_property
    def _seed_variances(self) -> tuple[float, float]:
        """The variance of the mean going by seeds, and the part of it that also shows between units."""
        residuals = self._totals - self._weights * self.mean
        by_seed = residuals.sum(1)
        within_seeds = residuals - self._weights * (by_seed / self._weights.sum(1))[:, None]
        interaction = within_seeds - self._weights * (within_seeds.sum(0) / self._weights.sum(0))
        bessel = self.seeds / (self.seeds - 1)
        return bessel * float(by_seed @ by_seed), bessel * float(np.square(interaction).sum())
