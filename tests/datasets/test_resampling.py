import pickle

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import resample_poly, welch
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from faultgraph.datasets import DataError, from_arrays, resampling
from faultgraph.models.inputs.features import create_features

RATIOS = [(1, 4), (2, 3), (15, 16), (147, 160), (3, 125), (3, 2)]
RATE_PAIRS = [(48000, 12000), (44100, 25600), (12800, 12000), (97656, 48828)]


def in_blocks(samples, rate, target, band_limited, size=300):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(resampling, "BLOCK", size)
        return np.hstack([*resampling.resampled_blocks(samples, rate, target, band_limited)])


def noise_at(rates, takes, points):
    """White noise of one spectral density at each rate, labelled with that rate."""
    rng, each = np.random.default_rng(0), [rate for _ in range(takes) for rate in rates]
    signals = [rng.normal(0, rate**0.5, int(points * rate / min(rates))) for rate in each]
    return signals, each


def accuracies(features, labels):
    """Of a linear model and a forest, each trained on the first half and tested on the second."""
    half = len(labels) // 2
    models = [
        make_pipeline(StandardScaler(), LogisticRegression(C=0.01)),
        ExtraTreesClassifier(30, random_state=0),
    ]
    return [m.fit(features[:half], labels[:half]).score(features[half:], labels[half:]) for m in models]


@settings(max_examples=40)
@given(st.integers(200, 3000), st.sampled_from(RATIOS))
def test_the_full_band_is_scipys_in_any_blocks(length, ratio):
    up, down = ratio
    samples = np.random.default_rng(length).normal(3, 1, (2, length)).astype(np.float32)
    mean = samples.mean(axis=1, keepdims=True, dtype=np.float64)
    expected = resample_poly(samples - mean, up, down, axis=1, padtype="symmetric") + mean
    np.testing.assert_allclose(in_blocks(samples, 100 * down, 100 * up, False), expected, atol=1e-6)


@settings(max_examples=40)
@given(st.integers(1, 2000), st.sampled_from([*RATIOS, (1, 1)]))
def test_blocks_give_the_result_of_one_pass(length, ratio):
    up, down = ratio
    samples = np.random.default_rng(length).normal(3, 1, (2, length)).astype(np.float32)
    whole = resampling.resample(samples, 100 * down, 100 * up)
    assert whole.shape == (2, -(-length * up // down))
    np.testing.assert_allclose(in_blocks(samples, 100 * down, 100 * up, True), whole, atol=1e-6)


@pytest.mark.parametrize("rate", [48000, 25600, 12345.6, 12000])
def test_the_band_is_kept_in_level_and_phase_and_the_rest_removed(rate):
    def tones(rate, length, frequencies):
        return 2 + np.cos(2 * np.pi * np.outer(np.arange(length) / rate, frequencies) + 1).sum(1)

    signal = tones(rate, 10000, [100, 4790, 5290, 0.49 * rate]).astype(np.float32)
    result = resampling.resample(signal[None], rate, 12000)[0]
    np.testing.assert_allclose(result[200:-200], tones(12000, len(result), [100, 4790])[200:-200], atol=1e-4)


@pytest.mark.parametrize("rates", RATE_PAIRS)
def test_all_recordings_end_with_one_spectrum_down_to_the_rounding(rates):
    signals, each = noise_at(rates, 1, 100_000)
    dataset = from_arrays(signals, each, sample_rate=each)
    fast, slow = (
        10
        * np.log10(welch(one.samples[0].astype(float), window=("kaiser", 24), nperseg=256, detrend=False)[1])
        for one in dataset.recordings
    )
    assert dataset.band_limited
    assert np.abs(fast - slow)[1:-1].max() < 1.5
    assert slow[-5] < slow[50] - 140


@pytest.mark.parametrize("rates", RATE_PAIRS[:3])
def test_no_input_tells_which_recordings_were_resampled(rates):
    signals, each = noise_at(rates, 250, 1024)
    dataset = from_arrays(signals, each, sample_rate=each)
    samples = torch.from_numpy(np.stack([one.samples[:, :1024] for one in dataset.recordings]))
    for name in ("time", "fft", "envelope", "robust", "level"):
        features = create_features(name, window=512, nodes=2)(samples.unflatten(2, (2, 512))).flatten(1)
        features = features.log() if name == "fft" else features
        assert max(accuracies(features.numpy(), dataset.class_indices)) < 0.6, name


@pytest.mark.parametrize("rates", RATE_PAIRS[:2])
def test_the_edges_of_a_file_do_not_tell_either_though_it_was_loud_above_the_band(rates):
    signals, each = noise_at(rates, 400, 400)
    for place in range(0, len(signals), 2):
        signals[place] += 30 * signals[place].std() * np.cos(2.6 * np.arange(len(signals[place])) + place)
    dataset = from_arrays(signals, each, sample_rate=each)
    edges = np.stack([np.r_[one.samples[0, :64], one.samples[0, -64:]] for one in dataset.recordings])
    features = np.log(np.abs(np.c_[edges, np.diff(edges)]) + 1e-9)
    assert max(accuracies(features, dataset.class_indices)) < 0.58


def test_the_taps_for_other_runtimes_give_the_same_band():
    signal = np.random.default_rng(0).normal(size=2000).astype(np.float32)
    expected = resampling.resample(signal[None], 100, 100)[0]
    found = np.convolve(signal, resampling.band_filter(), "same")
    np.testing.assert_allclose(found[200:-200], expected[200:-200], atol=1e-6)


@pytest.mark.parametrize(("up", "down"), [(1, 1), (1, 4), (2, 3)])
def test_samples_a_gap_apart_share_no_recorded_point(up, down):
    length = 700 * down // up
    # Each row is one impulse. Less their mean, the filter's response stands on a constant.
    impulses = np.eye(length, dtype=np.float32)[::7]
    response = resampling.resample(impulses, down, up)
    for row in response:
        reached = np.flatnonzero(np.abs(row) > 1e-9)
        # The shortest sample has 32 points, so a gap starts no nearer to either end.
        assert not len(reached) or min(reached[-1], len(row) - 32) - max(reached[0], 31) <= resampling.GAP


def test_one_rate_is_left_as_recorded_though_clocks_drift():
    signals = np.random.default_rng(0).normal(size=(3, 500)).astype(np.float32)
    dataset = from_arrays(signals, ["a", "b", "c"], sample_rate=[100, 100.07, 100.3])
    assert (dataset.sample_rate, dataset.band_limited) == (100, False)
    np.testing.assert_array_equal([one.samples[0] for one in dataset.recordings], signals)


def test_the_signal_as_recorded_stays_at_hand_but_is_not_sent_to_workers():
    signals, each = noise_at((200, 100), 1, 500)
    fast = from_arrays(signals, each, sample_rate=each).recordings[0]
    np.testing.assert_allclose(fast.original[0], signals[0], rtol=1e-6)
    assert pickle.loads(pickle.dumps(fast)).original is None


def test_rounded_rates_are_one_and_absurd_ratios_are_refused():
    assert resampling.resampled_length(1000, 65536, 65535.95) == 1000
    with pytest.raises(DataError, match="both rates are in Hz"):
        resampling.resampled_length(1000, 5e8, 12)
