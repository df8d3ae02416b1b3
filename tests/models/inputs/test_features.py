import numpy as np
import pytest
import scipy.signal
import torch
from hypothesis import given
from hypothesis import strategies as st

from faultgraph.models import create_features
from faultgraph.models.errors import ModelError

SCALED = ["time", "fft", "envelope"]


def noise(*shape):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(0))


def standardised(raw):
    raw = raw.double().numpy()
    return (raw - raw.mean((2, 3), keepdims=True)) / raw.std((2, 3), keepdims=True)


def joined(values):
    return np.concatenate(list(values.swapaxes(0, 1)), -1)


@given(window=st.integers(16, 300), nodes=st.integers(1, 4), channels=st.integers(1, 3))
def test_time_fft_and_level_agree_with_numpy(window, nodes, channels):
    raw = 3 + 2 * noise(2, channels, nodes, window)
    scaled, plain = standardised(raw), raw.double().numpy()
    expected = {
        "time": scaled,
        "fft": np.abs(np.fft.rfft(scaled))[..., : window // 2] / np.sqrt(window),
        "level": np.stack([plain.std(-1), plain.mean(-1)], -1),
    }
    for name, values in expected.items():
        features = create_features(name, window=window, nodes=nodes, channels=channels)
        np.testing.assert_allclose(features(raw), joined(values), atol=1e-5)
        assert (features.nodes, features.width, features.channels) == (
            nodes,
            joined(values).shape[2],
            channels,
        )


@given(window=st.integers(16, 300))
def test_envelope_has_its_stated_width(window):
    features = create_features("envelope", window=window, nodes=2)
    assert features(noise(1, 1, 2, window)).shape == (1, 2, features.width)


def test_band_energies_agree_with_a_periodogram():
    raw = noise(1, 1, 1, 1024)
    _, density = scipy.signal.periodogram(standardised(raw)[0, 0, 0], window="hann", return_onesided=False)
    expected = np.log(density[:512].reshape(64, 8).mean(1) + 1e-6) / 2
    np.testing.assert_allclose(create_features("envelope", nodes=1)(raw)[0, 0, :64], expected, atol=1e-4)


def test_envelope_finds_the_rate_and_depth_of_a_modulation():
    turns = 2 * np.pi * np.arange(1024) / 1024
    raw = torch.tensor((1 + 0.6 * np.cos(9 * turns)) * np.sin(320 * turns)).float().view(1, 1, 1, -1)
    lines = create_features("envelope", nodes=1)(raw)[0, 0, 64:].view(4, 64)
    assert lines[2].argmax() + 1 == 9  # bin 320 lies in the third band
    assert lines[2].max() == pytest.approx(np.log(30 * 0.6 / 2 + 0.1), abs=1e-3)


@pytest.mark.parametrize("name", SCALED)
@pytest.mark.parametrize(("gain", "offset"), [(2.0**-70, 0), (2.0**70, 0), (1, 2.0**20)])
def test_units_and_offsets_do_not_matter(name, gain, offset):
    raw = (8 * noise(2, 1, 10, 1024)).round()
    features = create_features(name)
    torch.testing.assert_close(features(raw * gain + offset), features(raw), atol=1e-4, rtol=0)


@pytest.mark.parametrize("name", SCALED)
def test_every_constant_signal_is_silence(name):
    features = create_features(name)
    silence = features(torch.zeros(1, 1, 10, 1024))
    assert silence.isfinite().all()
    assert torch.equal(features(torch.full((1, 1, 10, 1024), 1234.567)), silence)


@pytest.mark.parametrize("name", [*SCALED, "level"])
def test_features_use_the_sample_alone(name):
    features, raw = create_features(name), noise(3, 1, 10, 1024) * torch.tensor([1, 50, 0.1]).view(3, 1, 1, 1)
    torch.testing.assert_close(features(raw)[:1], features(raw[:1]))
    assert features(raw[:0]).shape == (0, 10, features.width)
    assert not features.state_dict()


def test_no_scaling_passes_the_signal_through():
    raw = 5 + noise(2, 1, 10, 1024)
    assert torch.equal(create_features("time", scaling="none")(raw), raw[:, 0])


def test_sensors_become_nodes():
    raw, shape = noise(2, 3, 4, 64), {"window": 64, "nodes": 4, "channels": 3}
    blocks = create_features("fft", **shape)(raw).view(2, 4, 3, 32)
    features = create_features("fft", sensors="nodes", **shape)
    torch.testing.assert_close(features(raw), blocks.mean(1))
    assert (features.nodes, features.width, features.channels) == (3, 32, 1)
    waveform = create_features("time", sensors="nodes", **shape)(raw)
    np.testing.assert_allclose(waveform, standardised(raw).reshape(2, 3, 256), atol=1e-5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"input": "ftt"}, "Did you mean 'fft'"),
        ({"input": "envelope", "window": 8}, "at least 16, got window=8"),
        ({"sensors": "nodes"}, "at least 2 channels"),
        ({"window": 512}, r"\[batch, 1, 10, 512\], got \[2, 1, 10, 1024\]"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ModelError, match=message):
        create_features(**arguments)(noise(2, 1, 10, 1024))
