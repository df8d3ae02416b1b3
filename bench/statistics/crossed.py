"""The uncertainty of a mean score when seeds and test units are both random, and seeds share the units.

A bound lies sqrt(a^2 + b^2) from the mean, as in the method of variance estimates recovery. `a` is what new
units could do to it: the bound of Learned-Miller and Thomas, which for scores of 0 or 1 is Clopper and
Pearson's. `b` is what new seeds could do: Student's t on the seeds' means, less the noise that `a` holds.
The mix of classes counts as random, which widens the interval where the errors sit in few classes.
"""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from math import exp, inf, log
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.special import betaincinv, expit, logit, ndtri, stdtrit

ALPHA = 0.05
SMALLEST_P = 1e-12
MOST_SEEDS = 100
# Scores are sums of floats, and a perfect one must be exactly 1.
DIGITS = 12

# A number, or an array with one for each simulated outcome.
Numbers: TypeAlias = Any


@dataclass(frozen=True, eq=False)
class Outcomes:
    """One run on one task: each test sample's independent unit, share of the run's mean, and score."""

    seed: int
    units: NDArray[np.uint64]
    weights: NDArray[np.float64]
    scores: NDArray[np.float64]

    def less(self, other: "Outcomes") -> "Outcomes":
        return replace(self, scores=self.scores - other.scores)


def cross(runs: Sequence[Outcomes]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The mean scores and the weights of the runs as `[seeds, units]`, both in ascending order.

    A unit that several runs were tested on counts once, and so does a seed that serves several tasks.
    """
    seeds, seed = np.unique([run.seed for run in runs], return_inverse=True)
    units, unit = np.unique(np.concatenate([run.units for run in runs]), return_inverse=True)
    cell = np.repeat(seed, [len(run.units) for run in runs]) * len(units) + unit
    shares = np.concatenate([run.weights for run in runs])
    sums, weights = (
        np.bincount(cell, values, len(seeds) * len(units)).reshape(len(seeds), -1)
        for values in (shares * np.concatenate([run.scores for run in runs]), shares)
    )
    return np.divide(sums, weights, out=np.zeros_like(sums), where=weights > 0), weights.astype(float)


class _Crossed:
    """A weighted mean of `[..., seeds, units]` scores, with its variance by seeds, by units and by both.

    Units with the same number in `strata` weigh alike in `mean` and the bounds, however many samples each
    has; `observed` is the mean without that. `influence` is how many times its own weight a unit moves the
    mean, where it also bears on the scores of others.
    """

    lowest: float

    def __init__(
        self,
        scores: NDArray[np.float64],
        weights: NDArray[np.float64],
        strata: NDArray[np.int64] | None = None,
        influence: float = 1,
    ) -> None:
        both = (-2, -1)
        self.seeds = scores.shape[-2]
        weights = weights / weights.sum(both, keepdims=True)
        self.observed: Numbers = (weights * scores).sum(both).round(DIGITS)
        if strata is not None:
            weights = _even_within(strata, weights)
        self.mean: Numbers = (weights * scores).sum(both).round(DIGITS)

        residuals = weights * (scores - self.mean[..., None, None])
        by_seed, by_unit = weights.sum(-1, keepdims=True), weights.sum(-2, keepdims=True)
        within_seeds = residuals - weights * residuals.sum(-1, keepdims=True) / by_seed
        interaction = within_seeds - weights * within_seeds.sum(-2, keepdims=True) / by_unit
        bessel = self.seeds / max(self.seeds - 1, 1)
        self.seed_variance: Numbers = bessel * np.square(residuals.sum(-1)).sum(-1)
        self.unit_variance: Numbers = influence**2 * np.square(residuals.sum(-2)).sum(-1)
        self.shared_variance: Numbers = influence**2 * bessel * np.square(interaction).sum(both)
        # 1 / units if all weigh alike. Otherwise the heavy ones decide, as they do the variance.
        self.unit_weight: Numbers = influence * (by_unit**3).sum(both) / (by_unit**2).sum(both)

    def interval(self) -> tuple[Numbers, Numbers]:
        """The 95% interval, which always holds `observed`."""
        low, high = (self.mean + side * self.reach(ALPHA / 2, side) for side in (-1, 1))
        return np.clip(low, self.lowest, self.observed), np.clip(high, self.observed, 1)

    def reach(self, tail: float, side: int) -> Numbers:
        """How far below (`side` -1) or above (1) the mean the bound lies that is wrong with chance `tail`."""
        by_units = self._unit_reach(tail, side, self.mean, self.unit_variance)
        return np.hypot(by_units, self._seed_reach(tail, side)) if self.seeds > 1 else by_units

    def _unit_reach(self, tail: float, side: int, mean: Numbers, variance: Numbers) -> Numbers:
        """A quantile of the Dirichlet-weighted mean of the units and one more, which scored the extreme.

        That unseen unit keeps 20 right answers from proving 100%. The quantile is that of the beta
        distribution with the same two moments.
        """
        span, weight = 1 - self.lowest, self.unit_weight
        room = np.maximum((1 - mean if side > 0 else mean - self.lowest) / span, 0.1**DIGITS)
        centre = room / (1 + weight)
        squares = variance / span**2 + weight * (room - centre) ** 2 + (weight * centre) ** 2
        # Linearised scores can leave [0, 1], and vary more than any beta distribution does.
        size = np.maximum(centre * (1 - centre) * (1 + weight) * (1 + 2 * weight) / squares - 1, 1)
        return span * np.maximum(room - betaincinv(centre * size, (1 - centre) * size, tail), 0)

    def _seed_reach(self, tail: float, side: int) -> Numbers:
        return self._beyond_units(tail, self.seed_variance, self.seeds - 1)

    def _beyond_units(self, tail: float, variance: Numbers, degrees: int) -> Numbers:
        excess = stdtrit(degrees, tail) ** 2 * variance - ndtri(tail) ** 2 * self.shared_variance
        return np.sqrt(np.maximum(excess, 0))


class CrossedShare(_Crossed):
    """A mean from 0 to 1, such as an accuracy."""

    lowest = 0.0

    def _seed_reach(self, tail: float, side: int) -> Numbers:
        """Student's reach on the logit scale, since seeds near 100% fall further than they rise.

        It may at most double, or two seeds at 98% and 100% would reach down to zero.
        """
        reach, mean = super()._seed_reach(tail, side), np.clip(self.mean, 0.1**DIGITS, 1 - 0.1**DIGITS)
        moved = expit(logit(mean) + side * reach / (mean * (1 - mean)))
        return np.minimum(np.abs(moved - mean), 2 * reach)


class CrossedDifference(_Crossed):
    """A mean of paired differences, from -1 to 1."""

    lowest = -1.0

    def p(self) -> float:
        """The two-sided p against no difference: the level at which the interval touches zero."""

        def slack(log_p: float) -> float:
            return float(abs(self.mean) - self.reach(exp(log_p) / 2, -1 if self.mean > 0 else 1))

        if self.mean * self.observed <= 0 or slack(0) <= 0:
            return 1.0
        if slack(log(SMALLEST_P)) >= 0:
            return SMALLEST_P
        return exp(brentq(slack, log(SMALLEST_P), 0, xtol=1e-6))

    def seeds_needed(self, tail: float) -> int | None:
        """The fewest seeds with which the mean would clear its bound, if further ones varied as these do."""
        more = copy(self)
        for more.seeds in range(self.seeds + 1, MOST_SEEDS + 1):
            more.seed_variance = self.seed_variance * self.seeds / more.seeds
            more.shared_variance = self.shared_variance * self.seeds / more.seeds
            if more.reach(tail, -1 if self.mean > 0 else 1) < abs(self.mean):
                return more.seeds
        return None

    def smallest_drop(self, tail: float) -> float:
        """The share of units that would have to go wrong in every seed to show through the present noise."""
        by_seeds = self._seed_reach(tail, 1)

        def slack(drop: float) -> float:
            variance = self.unit_variance + self.unit_weight * drop * (1 - drop)
            return float(drop - np.hypot(self._unit_reach(tail, 1, -drop, variance), by_seeds))

        return float(brentq(slack, 0, 1, xtol=1e-5)) if slack(1) > 0 else inf


def _even_within(strata: NDArray[np.int64], weights: NDArray[np.float64]) -> NDArray[np.float64]:
    """The weights with each stratum's total shared equally by its units. Stratum -1 is left as it is."""
    by_unit = weights.sum(-2, keepdims=True)
    even = by_unit.copy()
    for stratum in np.unique(strata[strata >= 0]):
        even[..., strata == stratum] = by_unit[..., strata == stratum].mean(-1, keepdims=True)
    return weights * even / by_unit
