import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import stats

from faultgraph.bench.statistics.crossed import CrossedDifference, CrossedShare

SHAPES = array_shapes(min_dims=2, max_dims=2, max_side=12)


def evenly(scores):
    return np.asarray(scores, float), np.ones(np.shape(scores))


@pytest.mark.parametrize("seeds", [1, 5])
@pytest.mark.parametrize(("hits", "samples"), [(20, 20), (0, 20), (19, 20), (1, 1), (1, 2), (400, 500)])
def test_seeds_that_agree_give_the_exact_binomial_interval_and_add_no_evidence(hits, samples, seeds):
    exact = stats.binomtest(hits, samples).proportion_ci()
    assert CrossedShare(*evenly([np.arange(samples) < hits] * seeds)).interval() == pytest.approx(exact)


def test_two_seeds_near_perfection_keep_a_usable_interval():
    low, high = CrossedShare(*evenly([np.ones(240), np.arange(240) >= 4])).interval()
    assert 0.75 < low < 0.9 < 0.99 < high


def test_variances_are_the_mean_squares_of_a_two_way_analysis():
    scores = np.random.default_rng(0).random((4, 30))
    found = CrossedShare(*evenly(scores))
    interaction = scores - scores.mean(0) - scores.mean(1, keepdims=True) + scores.mean()
    assert found.seed_variance == pytest.approx(stats.sem(scores.mean(1)) ** 2)
    assert found.unit_variance == pytest.approx(scores.mean(0).var() / 30)
    assert found.shared_variance == pytest.approx(np.square(interaction).sum() / (3 * 30) / scores.size)


def test_with_endless_samples_the_test_is_the_paired_t_test():
    drops = np.array([0.02, 0.05, 0.03, 0.08, 0.04])
    found = CrossedDifference(*evenly(np.tile(-drops[:, None], 100_000)))
    oracle = stats.ttest_1samp(-drops, 0)
    assert found.p() == pytest.approx(oracle.pvalue, rel=1e-2)
    assert found.interval() == pytest.approx(oracle.confidence_interval(), rel=1e-2)


@pytest.mark.parametrize(("lost", "won", "samples"), [(1, 0, 20), (5, 0, 20), (10, 0, 20), (30, 12, 500)])
def test_with_seeds_that_agree_the_test_is_close_to_mcnemars(lost, won, samples):
    change = np.concatenate([-np.ones(lost), np.ones(won), np.zeros(samples - lost - won)])
    exact = stats.binomtest(won, lost + won).pvalue
    assert exact / 2 < CrossedDifference(*evenly([change] * 10)).p() < exact * 1.5


@given(arrays(bool, SHAPES))
def test_an_interval_holds_the_mean_has_width_and_mirrors(correct):
    low, high = CrossedShare(*evenly(correct)).interval()
    assert 0 <= low <= correct.mean() <= high <= 1
    assert high - low > 0.1
    assert CrossedShare(*evenly(~correct)).interval() == pytest.approx((1 - high, 1 - low))


@given(arrays(int, SHAPES, elements=st.sampled_from([-1, 0, 1, 1, 1])))
def test_p_agrees_with_the_interval_and_ignores_direction(change):
    found = CrossedDifference(*evenly(change))
    low, high = found.interval()
    assert (found.p() < 0.05) == (low > 0 or high < 0)
    assert CrossedDifference(*evenly(-change)).p() == pytest.approx(found.p(), rel=1e-4)


@pytest.mark.parametrize("samples", [20, 500])
def test_the_smallest_drop_is_where_the_test_starts_to_fire(samples):
    def fires(lost):
        found = CrossedDifference(*evenly([-1.0 * (np.arange(samples) < lost)] * 3))
        return -found.mean > found.reach(0.01, 1)

    smallest = CrossedDifference(*evenly(np.zeros((3, samples)))).smallest_drop(0.01) * samples
    assert fires(np.ceil(smallest))
    assert not fires(np.floor(smallest))
