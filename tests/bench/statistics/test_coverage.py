"""Seeded simulations. FAULTGRAPH_FULL_SIMULATION=1 runs the whole grid behind docs/statistics.md."""

import os
from itertools import product

import numpy as np
import pytest
from scipy.stats import binom

from faultgraph.bench.statistics.crossed import CrossedDifference, CrossedShare, Outcomes

FULL = bool(os.environ.get("FAULTGRAPH_FULL_SIMULATION"))
# (share of the errors' causes that seeds have in common, deviation of the seeds' skill)
MODELS = [(0.0, 0.0), (0.5, 0.0), (0.9, 0.005), (0.5, 0.015), (0.0, 0.03), (0.5, 0.05)]
GRID = list(product([2, 3, 5, 10], [0.6, 0.75, 0.9], MODELS))


def runs_of(scores, units=None):
    samples = scores.shape[1]
    units = np.arange(samples) if units is None else units
    return [
        Outcomes(seed, units, np.full(samples, 1 / samples), row.astype(float))
        for seed, row in enumerate(scores)
    ]


def coverage(interval, truth, trials):
    share = np.mean([low <= truth <= high for low, high in (interval() for _ in range(trials))])
    print(f"coverage {share:.1%}")
    return share


@pytest.mark.parametrize(("seeds", "accuracy", "model"), GRID if FULL else GRID[::7], ids=str)
def test_coverage_with_500_samples(simulate_runs, seeds, accuracy, model):
    rng = np.random.default_rng(0)

    def interval():
        return CrossedShare(
            runs_of(simulate_runs(rng, rng.normal(size=500), seeds, accuracy, *model))
        ).interval()

    assert 0.93 <= coverage(interval, accuracy, 5000 if FULL else 2000) <= 0.98


@pytest.mark.parametrize("seeds", [2, 3, 10])
@pytest.mark.parametrize(
    ("samples", "accuracy", "spread"), [(20, 0.8, 0.05), (20, 0.97, 0.02), (200, 0.99, 0.005)]
)
def test_coverage_with_few_samples_or_few_errors(simulate_runs, seeds, samples, accuracy, spread):
    rng = np.random.default_rng(1)

    def interval():
        correct = simulate_runs(rng, rng.normal(size=samples), seeds, accuracy, 0.7, spread)
        return CrossedShare(runs_of(correct)).interval()

    assert coverage(interval, accuracy, 500) >= 0.93


@pytest.mark.parametrize("samples", [10, 20, 100])
def test_a_deterministic_model_is_covered_at_every_accuracy(samples):
    hits = np.arange(samples + 1)
    low, high = np.transpose([CrossedShare(runs_of(np.tile(hits[1:] <= k, (3, 1)))).interval() for k in hits])
    truth = np.linspace(0.001, 0.999, 500)[:, None]
    assert (binom.pmf(hits, samples, truth) * ((low <= truth) & (truth <= high))).sum(1).min() >= 0.95


@pytest.mark.parametrize(("by_recording", "lowest", "highest"), [(True, 0.93, 1), (False, 0, 0.7)])
def test_correlated_samples_need_recordings_as_units(simulate_runs, by_recording, lowest, highest):
    rng, recordings = np.random.default_rng(2), np.arange(500) // 25

    def interval():
        difficulty = np.sqrt(0.7) * rng.normal(size=20)[recordings] + np.sqrt(0.3) * rng.normal(size=500)
        correct = simulate_runs(rng, difficulty, 5, 0.8, 0.8, 0.01)
        return CrossedShare(runs_of(correct, recordings if by_recording else None)).interval()

    assert lowest <= coverage(interval, 0.8, 500) <= highest


@pytest.mark.parametrize(
    ("seeds", "samples", "spread"), [(2, 500, 0.03), (3, 20, 0.03), (5, 500, 0.0), (10, 500, 0.04)]
)
def test_equal_models_with_their_own_weak_spots_are_not_told_apart(simulate_runs, seeds, samples, spread):
    rng = np.random.default_rng(3)

    def interval():
        one, other = (simulate_runs(rng, rng.normal(size=samples), seeds, 0.8, 0.8, spread) for _ in range(2))
        return CrossedDifference(runs_of(one.astype(int) - other)).interval()

    assert coverage(interval, 0, 1000) >= 0.94
