"""Seeded simulations behind docs/statistics.md. Scores are `[trials, seeds, units]`.

FAULTGRAPH_FULL_SIMULATION=1 runs the whole grids, and `pytest -s` prints the figures.
"""

import os
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr, ndtri, stdtrit
from scipy.stats import beta, binom

from faultgraph.bench.statistics.crossed import CrossedDifference, CrossedShare
from faultgraph.bench.statistics.summaries import CROSS_VALIDATION

FULL = bool(os.environ.get("FAULTGRAPH_FULL_SIMULATION"))
TRIALS, SAMPLES = 4000 if FULL else 2000, 200


def cases(*axes, every):
    return list(product(*axes))[:: 1 if FULL else every]


def covered(bounds, truth):
    return np.mean((bounds[0] <= truth) & (truth <= bounds[1]))


def shown(name, shares):
    print(f"\n{name}: {min(shares):.1%} to {max(shares):.1%} over {len(shares)} cases")
    return np.array(shares)


def evenly(scores):
    return scores, np.ones(scores.shape[-2:])


def probit(rng, seeds, accuracy, shared, spread, skill=np.random.Generator.standard_normal, samples=SAMPLES):
    """Samples explain the share `shared` of what goes wrong, and seeds deviate by about `spread`."""
    scale = spread * np.sqrt(2 * np.pi) * np.exp(ndtri(accuracy) ** 2 / 2)
    level = ndtri(accuracy) * np.hypot(1, scale)
    own, common = (rng.standard_normal((TRIALS, rows, samples), np.float32) for rows in (seeds, 1))
    correct = shared**0.5 * common + (1 - shared) ** 0.5 * own < level + scale * skill(
        rng, (TRIALS, seeds, 1)
    )
    return correct, ndtr(level + scale * skill(rng, 200_000)).mean()


def hard_or_easy(rng, seeds, accuracy, concentration, loss):
    chance = rng.beta(accuracy * concentration, (1 - accuracy) * concentration, (TRIALS, 1, SAMPLES))
    chance = chance * (1 - rng.uniform(0, loss, (TRIALS, seeds, 1)))
    return rng.random(chance.shape) < chance, accuracy * (1 - loss / 2)


def weak_classes(rng, seeds, accuracy, concentration):
    by_class = rng.beta(accuracy * concentration, (1 - accuracy) * concentration, (TRIALS, seeds, 10))
    return rng.random((TRIALS, seeds, SAMPLES)) < by_class.repeat(SAMPLES // 10, -1), accuracy


def heavy(rng, shape):
    return rng.standard_t(3, shape) / np.sqrt(3)


def skewed(rng, shape):
    return 1 - rng.exponential(size=shape)


# Each family's generator, its settings, and the least coverage that the interval must reach.
FAMILIES = {
    "normal seeds": (probit, [(0, 0), (0.9, 0.005), (0.5, 0.015), (0, 0.03), (0.5, 0.05), (0.5, 0.08)], 0.93),
    "heavy-tailed seeds": (probit, [(0.5, 0.03, heavy), (0.5, 0.06, heavy)], 0.93),
    "skewed seeds": (probit, [(0.5, 0.03, skewed), (0.5, 0.06, skewed)], 0.89),
    "samples hard or easy": (hard_or_easy, [(0.3, 0.05), (2, 0.2)], 0.93),
    "each seed its weak classes": (weak_classes, [(1,), (10,)], 0.93),
    "20 samples": (probit, [(0.7, 0.02, np.random.Generator.standard_normal, 20)], 0.93),
}


@pytest.mark.parametrize("family", FAMILIES)
def test_coverage(family):
    rng, (draw, settings, least) = np.random.default_rng(0), FAMILIES[family]
    draws = (draw(rng, *case, *own) for *case, own in cases([2, 3, 5, 10], [0.6, 0.9], settings, every=7))
    shares = shown(
        family, [covered(CrossedShare(*evenly(scores)).interval(), truth) for scores, truth in draws]
    )
    assert least <= shares.min() <= (1 if family == "20 samples" else 0.98)


def two_way_bootstrap(scores, draws=500):
    """Percentiles of the mean when seeds and units are both drawn with replacement."""
    rng = np.random.default_rng(0)
    seeds, units = (rng.multinomial(n, np.full(n, 1 / n), draws).T / n for n in scores.shape[1:])
    means = ((scores.astype(np.float32) @ units.astype(np.float32)) * seeds).sum(1)
    return np.quantile(means, [0.025, 0.975], axis=1)


def hillis(scores):
    """The mean, variance and degrees of freedom of the analysis of readers crossed with cases."""
    found, (seeds, units) = CrossedShare(*evenly(scores)), scores.shape[1:]
    by_units = np.maximum(found.unit_variance - found.shared_variance, 0) * units / (units - 1) + 1e-18
    variance = found.seed_variance + by_units
    return (
        found.mean,
        variance,
        variance**2 / (found.seed_variance**2 / (seeds - 1) + by_units**2 / (units - 1)),
    )


def student(scores):
    mean, variance, degrees = hillis(scores)
    return [mean + stdtrit(degrees, tail) * np.sqrt(variance) for tail in (0.025, 0.975)]


def korn_graubard(scores):
    (mean, variance, degrees), units = hillis(scores), scores.shape[2]
    size = mean * (1 - mean) / variance * (stdtrit(units - 1, 0.975) / stdtrit(degrees, 0.975)) ** 2
    size = np.where(size > 0, np.minimum(size, units), units)
    hits, misses = size * mean + 1e-9, size * (1 - mean) + 1e-9
    return beta.ppf(0.025, hits, misses + 1), beta.ppf(0.975, hits + 1, misses)


@pytest.mark.skipif(not FULL, reason="compares methods for the docs; set FAULTGRAPH_FULL_SIMULATION=1")
def test_no_other_method_covers_as_well():
    methods = {
        "ours": lambda scores: CrossedShare(*evenly(scores)).interval(),
        **{method.__name__: method for method in (two_way_bootstrap, student, korn_graubard)},
    }
    rng, records = np.random.default_rng(0), []
    for family, (draw, settings, _) in FAMILIES.items():
        for seeds, accuracy, own in product([2, 3, 5, 10], [0.6, 0.9], settings):
            scores, truth = draw(rng, seeds, accuracy, *own)
            for name, method in methods.items():
                bounds = np.clip(method(scores), 0, 1)
                records.append((family, seeds, name, covered(bounds, truth), np.diff(bounds, axis=0).mean()))
    table = pd.DataFrame(records, columns=["family", "seeds", "method", "coverage", "width"])
    for value, by, summary in [
        ("coverage", "family", "min"),
        ("coverage", "seeds", "min"),
        ("width", "seeds", "mean"),
    ]:
        print(f"\n{summary} {value}\n{(100 * table.pivot_table(value, by, 'method', summary)).round(1)}")
    assert table.groupby("method")["coverage"].min().idxmax() == "ours"


@pytest.mark.parametrize("samples", [10, 20, 100])
def test_a_deterministic_model_is_covered_at_every_accuracy(samples):
    hits = np.arange(samples + 1)
    low, high = CrossedShare(*evenly(np.tile(hits[1:] <= hits[:, None, None], (3, 1)))).interval()
    truth = np.linspace(0.001, 0.999, 500)[:, None]
    assert (binom.pmf(hits, samples, truth) * ((low <= truth) & (truth <= high))).sum(1).min() >= 0.95


def test_equal_models_with_their_own_weak_spots_are_not_told_apart():
    rng, false = np.random.default_rng(3), []
    for seeds, samples, spread in cases([2, 3, 5, 10], [20, 200], [0, 0.03], every=3):
        one, other = (probit(rng, seeds, 0.8, 0.8, spread, samples=samples)[0] for _ in range(2))
        false.append(1 - covered(CrossedDifference(*evenly(one.astype(int) - other)).interval(), 0))
    assert shown("false verdicts", false).max() <= 0.06


class Parts:
    """A specimen split of `parts` parts a class, with 4 samples a recording. Each fold weighs the same."""

    def __init__(self, rng, classes, parts, recordings):
        self.rng, self.classes = rng, np.arange(classes * parts) // parts
        self.samples = 4 * rng.integers(recordings[0], recordings[1] + 1, (TRIALS, 1, classes * parts))
        fold = np.arange(classes * parts) % parts % 5
        self.weights = self.samples / (self.samples @ (fold[:, None] == fold))

    def scores(self, seeds, accuracy, alike_parts, alike_seeds):
        """The last two are beta concentrations: at 0.01, a part is all right or all wrong."""
        chance = np.full(self.samples.shape, accuracy)
        for alike, rows in [(alike_parts, 1), (alike_seeds, seeds)]:
            chance = chance.clip(1e-6, 1 - 1e-6).repeat(rows, 1)
            chance = self.rng.beta(alike * chance, alike * (1 - chance))
        return self.rng.binomial(self.samples, chance) / self.samples

    def summary(self, scores):
        weights = np.broadcast_to(self.weights, scores.shape)
        return CrossedShare(scores, weights, self.classes, CROSS_VALIDATION).interval()

    def difference(self, scores):
        return CrossedDifference(scores, np.broadcast_to(self.weights, scores.shape), self.classes).interval()


RECORDINGS = [(1, 1), (50, 50), (1, 50)]
ALIKE = [(0.01, 100), (0.01, 0.3), (1, 100), (1, 0.3), (10, 2)]


def test_held_out_parts_are_covered_and_equal_models_not_told_apart():
    rng, shares, false = np.random.default_rng(4), [], []
    for *layout, alike, (seeds, accuracy) in cases(
        [2, 4], [3, 5, 10], RECORDINGS, ALIKE, [(3, 0.5), (5, 0.85)], every=7
    ):
        parts = Parts(rng, *layout)
        one, other = (parts.scores(seeds, accuracy, *alike) for _ in range(2))
        shares.append(covered(parts.summary(one), accuracy))
        false.append(1 - covered(parts.difference(one - other), 0))
    assert shown("coverage on parts", shares).min() >= 0.93
    assert shown("false verdicts on parts", false).max() <= 0.06


def test_ten_parts_a_class_show_a_gap_of_fifty_points():
    rng, found = np.random.default_rng(5), []
    for recordings, alike, seeds, lower in cases(RECORDINGS, ALIKE, [3, 5], [0.25, 0.49], every=4):
        parts = Parts(rng, 2, 10, recordings)
        gap = parts.scores(seeds, lower + 0.5, *alike) - parts.scores(seeds, lower, *alike)
        found.append(np.mean(parts.difference(gap)[0] > 0))
    assert shown("gaps found", found).min() >= 0.8


def test_coverage_when_folds_learn_from_each_others_parts():
    """Nearest neighbour and nearest mean. Labels are arbitrary, so the truth is 50% and learners unstable."""
    rng, shares, false, variances = np.random.default_rng(6), [], [], []
    for count, quirks, nearest in cases([3, 5, 10], [1, 2, 20], [True, False], every=2):
        parts, fold = Parts(rng, 2, count, (5, 5)), np.arange(2 * count) % count % 5
        known, x = fold[:, None] != fold, rng.normal(size=(2, TRIALS, 2 * count, quirks))
        if nearest:
            closeness = x @ x.swapaxes(-1, -2) - np.square(x).sum(-1)[..., None, :] / 2
            called = parts.classes[np.where(known, closeness, -np.inf).argmax(-1)]
        else:
            members = np.array([known & (parts.classes == label) for label in (0, 1)])[:, None, None]
            called = np.square(x - members / members.sum(-1, keepdims=True) @ x).sum(-1).argmin(0)
        right = called == parts.classes
        one, other = right[:, :, None].repeat(3, 2).astype(float)
        shares.append(covered(parts.summary(one), 0.5))
        false.append(1 - covered(parts.difference(one - other), 0))
        variances.append(right.mean(-1).var() / (0.25 / (2 * count)))
    assert shown("variance over that of independent parts", variances).max() < 1.7
    assert shown("coverage of learners", shares).min() >= 0.93
    assert shown("false verdicts between learners", false).max() <= 0.085


def test_coverage_with_few_rigs_and_beside_a_class_with_one_part():
    """That class has 100 samples, all easy, and must not lend its certainty to the others."""
    rng, shares = np.random.default_rng(7), []
    for units, easy_share, accuracy in cases(
        [2, 3, 5, 10], [0, 0.25, 0.5, 0.8], np.arange(1, 20) / 20, every=11
    ):
        weights = np.r_[
            np.full(units, (1 - easy_share) / units), np.full(100 * bool(easy_share), easy_share / 100)
        ]
        scores = np.ones((TRIALS, 1, len(weights)))
        scores[..., :units] = rng.random((TRIALS, 1, units)) < accuracy
        bounds = CrossedShare(scores, weights[None], influence=CROSS_VALIDATION).interval()
        shares.append(covered(bounds, easy_share + (1 - easy_share) * accuracy))
    assert shown("coverage with few units", shares).min() >= 0.93
