"""Seeded simulations of whole studies, behind the figures in docs/regression.md; `pytest -s` prints them."""

import numpy as np
import pytest

from faultgraph.bench.gate import compare_results
from faultgraph.bench.gate.baseline import Baseline, BaselineRow, TimingSetup

TRIALS = 200
SETUP = TimingSetup(hardware={}, device="cpu", threads=1, jobs=1)
# (accuracy, deviation of the seeds' skill): from nearly perfect to erratic
MODELS = [(0.99, 0.005), (0.95, 0.01), (0.9, 0.02), (0.75, 0.05), (0.6, 0.1)]


def study(rng, correct):
    """`correct` is `[models, seeds, tasks, samples]`. Times drift by up to 30% for the whole command, by 5%
    more for each model, and scatter by 5%.
    """
    models, seeds, tasks, samples = correct.shape
    drift = rng.uniform(1, 1.3) * rng.lognormal(0, 0.05, models)
    train_s = 10 * drift[:, None] * rng.lognormal(0, 0.05, (models, seeds))
    runs = [
        BaselineRow(
            **{
                "dataset": "rig",
                "split": "time",
                "train_on": str(task),
                "test_on": str(task),
                "test": str(task),
            },
            **{"model": str(model), "seed": seed, "train_s": train_s[model, seed], "latency": model},
            correct=np.packbits(correct[model, seed, task]).tobytes().hex(),
        )
        for model, seed, task in np.ndindex(models, seeds, tasks)
    ]
    ids = np.arange(tasks * samples, dtype="<u4").reshape(tasks, samples)
    return Baseline(
        command="",
        datasets={"rig": ""},
        setups=[SETUP],
        latencies_ms=(drift[:, None] * rng.lognormal(0, 0.05, (models, 7))).tolist(),
        tests={str(task): ids[task].tobytes().hex() for task in range(tasks)},
        runs=runs,
    )


@pytest.fixture
def failure_rate(simulate_runs):
    def rate(before, after, seeds, tasks, samples, stuck=0.0, shared=0.7, own_weak_spots=False):
        """Both sides share the samples and their difficulty, and nothing else: no seed keeps its luck."""
        rng = np.random.default_rng(0)

        def side(models, difficulty):
            correct = np.array(
                [simulate_runs(rng, difficulty, seeds, mean, shared, spread) for mean, spread in models]
            )
            correct &= (rng.random((len(models), seeds, 1)) >= stuck) | (np.arange(tasks * samples) % 5 > 0)
            return study(rng, correct.reshape(len(models), seeds, tasks, samples))

        def fails():
            difficulty = rng.normal(size=tasks * samples)
            base = side(before, difficulty)
            new = side(after, rng.permutation(difficulty) if own_weak_spots else difficulty)
            return bool(compare_results(base, new).regressions)

        share = np.mean([fails() for _ in range(TRIALS)])
        print(f"gate failed {share:.1%}")
        return share

    return rate


@pytest.mark.parametrize(
    ("copies", "seeds", "tasks", "samples"),
    [
        (1, 1, 1, 200),
        (1, 2, 1, 20),
        (1, 2, 1, 500),
        (1, 3, 4, 20),
        (1, 10, 1, 1000),
        (4, 3, 1, 200),
    ],
)
def test_false_alarms_over_a_whole_study(failure_rate, copies, seeds, tasks, samples):
    assert failure_rate(MODELS * copies, MODELS * copies, seeds, tasks, samples) <= 0.05


@pytest.mark.parametrize("seeds", [2, 3])
def test_false_alarms_when_every_model_is_erratic(failure_rate, seeds):
    models = [(0.6, 0.12)] * 5
    assert failure_rate(models, models, seeds, 1, 500) <= 0.05


@pytest.mark.parametrize(("seeds", "samples"), [(10, 20), (3, 500)])
def test_false_alarms_when_an_equal_model_errs_on_other_samples(failure_rate, seeds, samples):
    models = [(0.8, 0.0)]
    assert failure_rate(models, models, seeds, 1, samples, shared=1.0, own_weak_spots=True) <= 0.05


@pytest.mark.parametrize("seeds", [3, 6])
def test_false_alarms_when_one_seed_in_ten_misses_a_whole_class(failure_rate, seeds):
    models = [(0.95, 0.005)] * 5
    assert failure_rate(models, models, seeds, 1, 500, stuck=0.1) <= 0.05


@pytest.mark.parametrize(
    ("models", "seeds", "samples", "accuracy", "spread"),
    [(1, 10, 500, 0.9, 0.01), (5, 10, 1000, 0.9, 0.01), (1, 5, 500, 0.98, 0.003)],
)
def test_a_drop_of_three_points_is_caught(failure_rate, models, seeds, samples, accuracy, spread):
    before = [(accuracy, spread)] * models
    after = [(accuracy - 0.03, spread), *before[1:]]
    assert failure_rate(before, after, seeds, 1, samples) >= 0.8


@pytest.mark.parametrize("seeds", [2, 3])
@pytest.mark.parametrize(("samples", "collapsed"), [(20, 0.25), (200, 0.5)])
def test_a_collapse_is_caught_in_a_small_study(failure_rate, seeds, samples, collapsed):
    before = [(0.95, 0.02)] * 5
    assert failure_rate(before, [(collapsed, 0.05), *before[1:]], seeds, 1, samples) >= 0.95
