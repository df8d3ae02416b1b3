"""The uncertainty of a mean score when seeds and test samples are both random, and seeds share the samples.

A bound lies sqrt(a^2 + b^2) from the mean. `a` is what new samples could do to it: the bound of Clopper and
Pearson, carried over to scores that are averages over seeds. `b` is what new seeds could do: Student's t on
the seeds' own means, less the sample-by-sample noise that `a` holds already.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import exp, hypot, log, sqrt

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.special import betaincinv, expit, logit, ndtri, stdtrit

ALPHA = 0.05
SMALLEST_P = 1e-12
# How much of the seeds' sample-by-sample noise an interval may drop when the seeds agree closely.
NARROWING = 0.3


@dataclass(frozen=True, eq=False)
class Outcomes:
    """One run on one task. Each test sample has a score, a share of the run's mean, and an independent unit
    that it belongs to: itself, or its recording.
    """

    seed: int
    units: NDArray[np.uint64]
    weights: NDArray[np.float64]
    scores: NDArray[np.float64]

    def less(self, other: "Outcomes") -> "Outcomes":
        return replace(self, scores=self.scores - other.scores)


class _Crossed:
    """The mean over runs, and its variance going by seeds, by units, and by the interaction that is in both.

    A unit that several runs were tested on counts once, and so does a seed that serves several tasks.
    """

    lowest: float

    def __init__(self, runs: Sequence[Outcomes]) -> None:
        seeds, seed = np.unique([run.seed for run in runs], return_inverse=True)
        units, unit = np.unique(np.concatenate([run.units for run in runs]), return_inverse=True)
        shape = len(seeds), len(units)
        cell = np.ravel_multi_index((np.repeat(seed, [len(run.units) for run in runs]), unit), shape)
        shares = np.concatenate([run.weights for run in runs]) / len(runs)
        scores = np.concatenate([run.scores for run in runs])
        self.seeds = len(seeds)
        # Rounded, so that a perfect score is exactly 1.
        self.mean = round(float(shares @ scores / shares.sum()), 12)

        weights = np.bincount(cell, shares, shape[0] * shape[1]).reshape(shape)
        residuals = np.bincount(cell, shares * (scores - self.mean), weights.size).reshape(shape)
        by_seed = residuals.sum(1)
        within_seeds = residuals - weights * (by_seed / weights.sum(1))[:, None]
        interaction = within_seeds - weights * (within_seeds.sum(0) / weights.sum(0))
        bessel = self.seeds / max(self.seeds - 1, 1)
        self.unit_weight = float(np.square(weights.sum(0)).sum())
        self.unit_variance = float(np.square(residuals.sum(0)).sum())
        self.seed_variance = bessel * float(by_seed @ by_seed)
        self.shared_variance = bessel * float(np.square(interaction).sum())

    def _sample_reach(self, tail: float, side: int, mean: float, variance: float) -> float:
        """A quantile of the Dirichlet-weighted mean of the units and one more, which scored the extreme.

        That unseen unit keeps 20 right answers from proving 100%. The quantile is that of the beta
        distribution with the same two moments, which for scores of 0 or 1 is Clopper and Pearson's exactly.
        """
        span, weight = 1 - self.lowest, self.unit_weight
        room = (1 - mean if side > 0 else mean - self.lowest) / span
        if room < 1e-12:
            return 0.0
        centre = room / (1 + weight)
        squares = variance / span**2 + weight * (room - centre) ** 2 + (weight * centre) ** 2
        # Linearised scores can leave [0, 1], and vary more than any beta distribution does.
        size = max(centre * (1 - centre) * (1 + weight) * (1 + 2 * weight) / squares - 1, 1.0)
        return span * max(room - float(betaincinv(centre * size, (1 - centre) * size, tail)), 0.0)


class CrossedShare(_Crossed):
    """A mean from 0 to 1, such as an accuracy."""

    lowest = 0.0

    def interval(self) -> tuple[float, float]:
        """The 95% interval."""
        return max(self.mean - self._reach(-1), 0.0), min(self.mean + self._reach(1), 1.0)

    def _reach(self, side: int) -> float:
        tail = ALPHA / 2
        by_samples = self._sample_reach(tail, side, self.mean, self.unit_variance)
        if self.seeds < 2 or not 0 < self.mean < 1:
            return by_samples
        # Few seeds have a large t, and would cover over 99% whenever seeds hardly matter. The last term and
        # NARROWING take that back; the coverage tests hold both to the range from 93% to 98%.
        z, t = -ndtri(tail), -stdtrit(self.seeds - 1, tail)
        excess = t**2 * self.seed_variance - z**2 * self.shared_variance - z * (t - z) * self.unit_variance
        if excess < 0:
            return sqrt(
                by_samples**2 - min(-excess, NARROWING * min(z**2 * self.shared_variance, by_samples**2))
            )
        # Near 100%, seeds fall further below their mean than they rise above it, but the logit scale alone
        # would stretch two seeds at 98% and 100% down to zero.
        moved = expit(logit(self.mean) + side * sqrt(excess) / (self.mean * (1 - self.mean)))
        return hypot(by_samples, min(abs(moved - self.mean), 2 * sqrt(excess)))


class CrossedDifference(_Crossed):
    """A mean of paired differences, from -1 to 1. Tests need its far tails, so it errs on the wide side."""

    lowest = -1.0

    def interval(self) -> tuple[float, float]:
        """The 95% interval."""
        return max(self.mean - self.reach(ALPHA / 2, -1), -1.0), min(
            self.mean + self.reach(ALPHA / 2, 1), 1.0
        )

    def reach(self, tail: float, side: int) -> float:
        """How far below (`side` -1) or above (1) the mean the bound lies that is wrong with chance `tail`."""
        return hypot(self._sample_reach(tail, side, self.mean, self.unit_variance), self.seed_reach(tail))

    def seed_reach(self, tail: float) -> float:
        return self._beyond_samples(tail, self.seed_variance, self.seeds - 1) if self.seeds > 1 else 0.0

    def p(self) -> float:
        """Two-sided, against no difference: the level at which the interval touches zero."""

        def slack(log_p: float) -> float:
            return abs(self.mean) - self.reach(exp(log_p) / 2, -1 if self.mean > 0 else 1)

        if slack(0) <= 0:
            return 1.0
        if slack(log(SMALLEST_P)) >= 0:
            return SMALLEST_P
        return exp(brentq(slack, log(SMALLEST_P), 0, xtol=1e-6))

    def smallest_drop(self, tail: float) -> float:
        """The share of units that would have to go wrong in every seed to show through the present noise."""
        by_seeds = self.seed_reach(tail)

        def slack(drop: float) -> float:
            variance = self.unit_variance + self.unit_weight * drop * (1 - drop)
            return drop - hypot(self._sample_reach(tail, 1, -drop, variance), by_seeds)

        return float(brentq(slack, 0, 1, xtol=1e-5)) if slack(1) > 0 else np.inf

    def _beyond_samples(self, tail: float, variance: float, degrees: int) -> float:
        return sqrt(max(stdtrit(degrees, tail) ** 2 * variance - ndtri(tail) ** 2 * self.shared_variance, 0))
