import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from faultgraph.models import create_features
from faultgraph.models.errors import ModelError

TIME = np.arange(10_240)
STEPS, SHARED, PER_BAND = 62, 16 + 256, 12 + 62 + 24 + 9


def features(signal):
    return create_features("robust")(torch.tensor(signal, dtype=torch.float32).view(1, 1, 10, 1024))[
        0
    ].numpy()


def modulated(cycles):
    """A carrier in the third of the four bands, with `cycles` of modulation in a sample, under noise."""
    carrier = np.sin(2 * np.pi * 0.3125 * TIME) * (1 + 0.8 * np.sin(2 * np.pi * cycles * TIME / len(TIME)))
    return carrier + np.random.default_rng(cycles).standard_normal(len(TIME))


def third_band(signal):
    values = features(signal)[0, SHARED:].reshape(4, PER_BAND)[2]
    return values[12 : 12 + STEPS], values[-9:]


def test_band_energies_agree_with_numpy():
    signal = modulated(40)
    spectrum = np.abs(np.fft.rfft((signal - signal.mean()) / signal.std(), norm="ortho"))[:5120] ** 2
    values = features(signal)
    np.testing.assert_allclose(values[0, 16:144], np.log(spectrum.reshape(128, 40).mean(1)), atol=1e-3)
    assert np.ptp(values[:, 16:], axis=0).max() == 0
    assert np.ptp(values[:, :16], axis=0).min() > 0


def test_twice_the_speed_shifts_the_envelope_spectrum_by_an_octave_and_keeps_its_peaks():
    (slow, slow_peaks), (fast, fast_peaks) = third_band(modulated(48)), third_band(modulated(96))
    assert (slow.argmax(), fast.argmax()) == (8 * 4, 8 * 5)  # 48 is four octaves above the first step, 3
    assert slow_peaks[0] == pytest.approx(fast_peaks[0], abs=0.2)
    assert slow_peaks[0] > slow_peaks[1] + 5


@given(window=st.integers(32, 2000), nodes=st.integers(1, 40), scale=st.sampled_from([0, 1e-8, 1e8]))
def test_any_size_is_finite_or_refused(window, nodes, scale):
    if window * nodes < 1024:
        with pytest.raises(ModelError, match="robust input needs window of at least"):
            create_features("robust", window=window, nodes=nodes)
        return
    transform = create_features("robust", window=window, nodes=nodes, channels=2)
    values = transform(scale * torch.randn(2, 2, nodes, window, generator=torch.Generator().manual_seed(0)))
    assert values.shape == (2, nodes, transform.width)
    assert values.abs().max() < 100
