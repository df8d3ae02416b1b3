import numpy as np
import pytest
from scipy import signal, stats

from faultgraph.datasets import DataError, corruptions, from_arrays, list_corruptions, register_corruption
from faultgraph.datasets.corruptions import find_corruptions
from faultgraph.datasets.samples import disjoint_samples

TONE = np.sin(np.arange(80_000) / 5.1)
DATASET = from_arrays([[1000 + 3 * TONE, 0.01 * TONE]], ["a"], channels=["x", "y"])
SAMPLES = disjoint_samples(DATASET, 0, 20_000)
CLEAN = SAMPLES.read(DATASET)


def corrupted(text, samples=SAMPLES):
    return samples.read(DATASET, find_corruptions([text], [], DATASET)[0])


@pytest.mark.parametrize("name", ["white", "pink", "impulsive"])
def test_noise_has_the_asked_power_about_each_channels_mean(name):
    noise = corrupted(f"{name}:-4") - CLEAN
    assert 10 * np.log10(CLEAN.var(2) / noise.var(2)) == pytest.approx(-4, abs=0.15)


def test_white_noise_has_the_released_draws():
    rng = np.random.default_rng(SAMPLES.ids(DATASET)[0])
    noise = (
        CLEAN[0].std(1, keepdims=True, dtype=float) * 10**0.2 * rng.standard_normal((2, 20_000), np.float32)
    )
    np.testing.assert_array_equal(corrupted("white:-4")[0], (CLEAN[0] + noise).astype(np.float32))


@pytest.mark.parametrize("name", list_corruptions())
def test_draws_belong_to_the_sample_and_leave_the_recording_alone(name):
    whole = corrupted(name)
    np.testing.assert_array_equal(corrupted(name, SAMPLES[2:3]), whole[2:3])
    assert whole.dtype == np.float32
    assert not np.array_equal(whole, CLEAN)
    np.testing.assert_array_equal(SAMPLES.read(DATASET), CLEAN)


@pytest.mark.parametrize(
    ("name", "slope", "kurtosis"), [("white", 0, 3), ("pink", -1, 3), ("impulsive", 0, 300)]
)
def test_noise_has_its_spectrum_and_tails(name, slope, kurtosis):
    noise = (corrupted(name) - CLEAN)[:, 1]
    frequency, power = signal.welch(noise, nperseg=1024)
    fitted = np.polyfit(np.log(frequency[3:-1]), np.log(power.mean(0)[3:-1]), 1)[0]
    assert fitted == pytest.approx(slope, abs=0.07)
    assert stats.kurtosis(noise.ravel(), fisher=False) == pytest.approx(kurtosis, rel=0.2)
    assert abs(np.corrcoef(np.diff(noise[:2]))[0, 1]) < 0.03


def test_clipping_and_dropouts_spoil_their_share_of_the_points():
    clipped, gappy = corrupted("clipping:0.3"), corrupted("dropouts:0.3")
    assert (clipped != CLEAN).mean(2) == pytest.approx(0.3, abs=0.005)
    assert np.ptp(clipped[:, 0], axis=1) == pytest.approx(6 * np.sin(0.7 * np.pi / 2), rel=0.01)
    lost = gappy != CLEAN
    assert lost.mean(2) == pytest.approx(0.3, abs=0.001)
    assert gappy[:, 0][lost[:, 1]] == pytest.approx(1000, abs=0.01)


def test_a_failed_sensor_leaves_the_others_alone():
    dead, noisy = corrupted("dead_sensor:Y"), corrupted("noisy_sensor:1:10")
    assert not dead[:, 1].any()
    assert CLEAN[:, 1].var() / (noisy - CLEAN)[:, 1].var() == pytest.approx(10, rel=0.03)
    np.testing.assert_array_equal([dead[:, 0], noisy[:, 0]], [CLEAN[:, 0]] * 2)


@pytest.mark.parametrize(
    ("texts", "snrs", "expected"),
    [
        ([], [-4, 0], [("white", 0), ("white", -4)]),
        (["Pink", "pink:0"], [], [("pink", 0)]),
        (["white", "pink", "impulsive:3 dB"], [-4], [("white", -4), ("pink", -4), ("impulsive", 3)]),
        (
            ["dead sensor", "clipping"],
            [],
            [("dead_sensor:x", None), ("dead_sensor:y", None), ("clipping:0.2", None)],
        ),
        (["noisy_sensor::-5"], [], [("noisy_sensor:x", -5), ("noisy_sensor:y", -5)]),
    ],
)
def test_what_a_study_asks_for(texts, snrs, expected):
    assert [(found.label, found.snr_db) for found in find_corruptions(texts, snrs, DATASET)] == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("brown", "Unknown corruption 'brown'. Choose from: clipping"),
        ("clipping:20", "above 0 and below 1"),
        ("pink:loud", "must be a number"),
        ("pink:nan", "from -60 to 120"),
        ("dropouts:0.1:5", "dropouts:SHARE"),
        ("dead_sensor:z", "Choose from: x, y"),
    ],
)
def test_a_bad_corruption_gets_its_cause(text, message):
    with pytest.raises(DataError, match=message):
        find_corruptions([text], [], DATASET)


def test_the_only_sensor_cannot_die():
    with pytest.raises(DataError, match="needs several sensors"):
        find_corruptions(["dead_sensor"], [], from_arrays([TONE], ["a"]))


def test_a_corruption_of_ones_own_is_one_function(monkeypatch):
    monkeypatch.setattr(corruptions, "_functions", dict(corruptions._functions))

    @register_corruption
    def gain(signal, rng, factor=2):
        return factor * signal

    def pink(signal, rng):
        return signal

    np.testing.assert_array_equal(corrupted("gain:4"), 4 * CLEAN)
    with pytest.raises(DataError, match="called pink is defined in"):
        register_corruption(pink)
