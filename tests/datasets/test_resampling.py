import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import resample_poly

from faultgraph.datasets import DataError, resampling


@given(st.integers(200, 5000), st.sampled_from([(1, 4), (2, 3), (15, 16), (147, 160), (3, 125)]))
def test_blocks_give_the_result_of_one_pass(length, ratio):
    up, down = ratio
    samples = np.random.default_rng(length).normal(3, 1, (2, length)).astype(np.float32)
    mean = samples.mean(axis=1, keepdims=True, dtype=np.float64)
    expected = resample_poly(samples - mean, up, down, axis=1, padtype="symmetric") + mean
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(resampling, "BLOCK", 300)
        np.testing.assert_allclose(resampling.resample(samples, 100 * down, 100 * up), expected, atol=1e-6)


@pytest.mark.parametrize("rate", [48000, 25600, 12345.6])
def test_an_offset_leaves_no_mark_at_the_edges_or_within(rate):
    def pressure(rate, length):
        return 200 + np.cos(2 * np.pi * 100 * np.arange(length) / rate)

    result = resampling.resample(pressure(rate, 10000).astype(np.float32)[None], rate, 12000)[0]
    np.testing.assert_allclose(result, pressure(12000, len(result)), atol=0.03)
    np.testing.assert_allclose(result[11:-11], pressure(12000, len(result))[11:-11], atol=0.003)


def test_what_the_lower_rate_cannot_hold_is_removed():
    tone = np.sin(2 * np.pi * 9000 * np.arange(8000) / 48000).astype(np.float32)
    assert np.abs(resampling.resample(tone[None], 48000, 12000)[0, 20:-20]).max() < 0.005


def test_rounded_rates_are_one_and_absurd_ratios_are_refused():
    assert resampling.resampled_length(1000, 65536, 65535.95) == 1000
    with pytest.raises(DataError, match="both rates are in Hz"):
        resampling.resampled_length(1000, 5e8, 12)
