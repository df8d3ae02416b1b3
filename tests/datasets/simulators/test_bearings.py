"""The fault rates are worked out here from each machine's geometry, and the envelopes by SciPy."""

import numpy as np
import pytest
from scipy.signal import butter, hilbert, periodogram, sosfilt

from faultgraph.datasets import DataError, load_dataset
from faultgraph.datasets.simulators.bearings import random_bearings


def strongest_fault(recording, rate):
    """The race with the deepest line in the envelope of any quarter of the range, and that depth."""
    size = {
        key: float(value) for key, value in (pair.split("=") for pair in recording.bearing_type.split(","))
    }
    ratio = size["diameter"] / size["pitch"] * np.cos(np.radians(size["angle"]))
    races = recording.speed_rpm / 60 * size["elements"] / 2 * np.array([1 - ratio, 1 + ratio])
    depths = []
    for low in (0.05, 0.25, 0.5, 0.7):
        band = sosfilt(butter(4, (low, low + 0.25), "bandpass", output="sos"), recording.samples[0])
        envelope = np.abs(hilbert(band))
        hertz, power = periodogram(envelope / envelope.mean(), rate, "hann", scaling="spectrum")
        depths.append([np.sqrt(2 * power[np.abs(hertz / race - 0.985) < 0.03].max()) for race in races])
    return ["outer", "inner"][np.max(depths, 0).argmax()], np.max(depths)


def test_races_strike_at_their_kinematic_rates():
    dataset = load_dataset("sim_bearing:fault", conditions=["1500rpm"])
    assert (dataset.classes, dataset.simulated) == (("healthy", "outer", "inner", "ball"), True)
    assert len({recording.bearing_type for recording in dataset.recordings}) > 90
    found = {label: [] for label in dataset.classes}
    for recording in dataset.recordings:
        found[recording.label].append(strongest_fault(recording, dataset.sample_rate))
    healthy = np.median([depth for _, depth in found["healthy"]])
    for race in ("outer", "inner"):
        # Many defects are too faint for this plain analysis, so the clearer half is judged.
        usual = np.median([depth for _, depth in found[race]])
        assert usual > 2 * healthy
        assert np.mean([name == race for name, depth in found[race] if depth >= usual]) >= 0.9


def test_random_bearings_follow_their_seed_and_the_class_names():
    first, more, other = (
        random_bearings(count, 4096, 12000, seed, ("Inner", "Normal"), channels=2)
        for count, seed in ((6, 0), (8, 0), (6, 1))
    )
    assert [each.label for each in first.recordings] == ["Inner", "Normal"] * 3
    assert first.recording_ids.tolist() == more.recording_ids[:6].tolist()
    assert not set(first.recording_ids) & set(other.recording_ids)
    for each in more.recordings:
        assert each.samples.shape == (2, 4096)
        assert np.isfinite(each.samples).all()
        assert 15 <= 4096 / 12000 * each.speed_rpm / 60 <= 80


@pytest.mark.parametrize(
    ("length", "classes", "message"),
    [(4096, ("healthy", "IR007"), "IR007.*simulated=0"), (1024, ("healthy", "outer"), "3,072 points")],
)
def test_what_cannot_be_simulated_is_refused(length, classes, message):
    with pytest.raises(DataError, match=message):
        random_bearings(4, length, 12000, 0, classes)
