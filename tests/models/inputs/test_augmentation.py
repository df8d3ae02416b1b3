import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import hilbert, lfilter, welch

from faultgraph.bench.training.inputs import Inputs, Variants, prepare
from faultgraph.datasets import load_dataset
from faultgraph.datasets.samples import disjoint_samples
from faultgraph.models.inputs.augmentation import Augmenter
from faultgraph.models.networks.robust_lgcn import RECIPE
from faultgraph.models.recipe import Recipe

CPU, LENGTH = torch.device("cpu"), 10_240


def variants(signal, count, **settings):
    augment = Augmenter(Recipe(**settings), 0, CPU)
    batch = torch.tensor(signal, dtype=torch.float32)[None, None]
    return np.stack([augment.vary(batch)[0][0, 0].double().numpy() for _ in range(count)])


def test_noise_spans_its_range_about_the_samples_own_power():
    tone = 100 + 3 * np.sin(np.arange(LENGTH) / 3)
    snr = 10 * np.log10(tone.var() / (variants(tone, 200, augment_snr_db=-10) - tone).var(1))
    assert -10.3 < snr.min() < -9
    assert 28 < snr.max() < 30.3


def test_a_shift_moves_the_signal_and_nothing_else():
    ramp = np.arange(LENGTH, dtype=float)
    shifted = variants(ramp, 20, augment_shift=True)
    steps = np.abs(np.diff(shifted))
    np.testing.assert_allclose(steps / steps.mean(1, keepdims=True), 1, atol=0.05)
    assert len(set(shifted.argmax(1)) | set(shifted.argmin(1))) > 15


def test_speed_changes_the_rate_of_impacts_and_mostly_spares_the_resonance():
    impacts = (np.arange(LENGTH) % 128 == 0) + np.random.default_rng(0).normal(0, 0.01, LENGTH)
    ringing = lfilter([1], [1, -2 * 0.9 * np.cos(2 * np.pi * 0.2), 0.81], impacts)
    changed = variants(ringing, 120, augment_speed=2)
    envelope = np.abs(np.fft.rfft(np.abs(hilbert(changed))))[:, 30:200]
    speed = (30 + (envelope > 0.6 * envelope.max(1, keepdims=True)).argmax(1)) / 80
    assert 0.48 < speed.min() < 0.6
    assert 1.7 < speed.max() < 2.1
    frequencies, density = welch(changed[np.abs(np.log2(speed)) > 0.4], nperseg=64)
    assert 0.45 < np.mean(np.abs(frequencies[density.argmax(1)] - 0.2) < 0.03) < 0.9


def test_gain_is_smooth_and_keeps_the_phase():
    noise = np.random.default_rng(0).standard_normal(LENGTH)
    gain = (np.fft.rfft(variants(noise, 30, augment_gain_db=3)) / np.fft.rfft(noise))[:, 1:]
    decibels = 20 * np.log10(np.abs(gain))
    assert np.abs(np.angle(gain)).max() < 1e-3
    assert np.abs(np.diff(decibels)).max() < 0.05
    assert 1.5 < decibels.std() < 3.5


@given(
    length=st.integers(32, 3000),
    channels=st.integers(1, 3),
    seed=st.integers(0, 99),
    scale=st.sampled_from([0, 1e-6, 1e6]),
)
def test_any_sample_gives_finite_variants_that_follow_from_the_seed(length, channels, seed, scale):
    signals = scale * torch.randn(2, channels, length, generator=torch.Generator().manual_seed(seed))
    first, again = (Augmenter(RECIPE, seed, CPU).vary(signals)[0] for _ in range(2))
    assert first.shape == signals.shape
    assert first.isfinite().all()
    assert torch.equal(first, again)


def test_without_augmentation_a_sample_is_its_source_every_time(tones):
    dataset, inputs = load_dataset(tones), Inputs("time", 64, 6, 1, scaling="sample")
    samples = disjoint_samples(dataset, 0, 384)
    source = dataset.recordings[0].samples[0].reshape(10, 384)
    scaled = (source - source.mean(1, keepdims=True)) / source.std(1, keepdims=True)
    assert not Recipe().augmentation
    varied = prepare(dataset, samples, inputs, CPU, variants=Variants(RECIPE, 25, seed=0))
    assert len(varied.x) == 30
    for _ in range(2):
        assert prepare(dataset, samples, inputs, CPU).x.flatten(1).numpy() == pytest.approx(scaled, abs=1e-5)
