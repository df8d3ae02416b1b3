"""The expected frequencies are worked out here from the geometry, not from the simulators' constants."""

import numpy as np
import pytest
from scipy.signal import butter, hilbert, periodogram, sosfiltfilt

from faultgraph.datasets import DataError, load_dataset
from faultgraph.datasets.simulators import gearbox, pump

SUN, PLANET, RING = 21, 30, 81


def envelope(signal, band, rate):
    return np.abs(hilbert(sosfiltfilt(butter(4, band, "bandpass", fs=rate, output="sos"), signal)))


def line(signal, hertz, rate):
    """The power within 0.6% of `hertz`, over the median power around it."""
    frequencies, power = periodogram(signal, rate, "hann")
    distance = np.abs(frequencies - hertz)
    tolerance = max(0.006 * hertz, frequencies[1])
    return power[distance <= tolerance].max() / np.median(power[distance <= 20 * tolerance])


def vibration(label, speed):
    return gearbox.simulate(label, speed, 0.5, 0, 0, 81920).astype(float)


@pytest.mark.parametrize("speed", [20, 50])
def test_gearbox_mesh_harmonics_and_planet_pass(speed):
    carrier = speed * SUN / (SUN + RING)
    signal = vibration("normal", speed)
    frequencies, power = periodogram(signal, 10240)
    assert frequencies[power.argmax()] / (RING * carrier) == pytest.approx(1, abs=0.005)
    assert all(line(signal, order * RING * carrier, 10240) > 100 for order in (2, 3))
    around_mesh = envelope(signal, np.array([0.8, 1.2]) * RING * carrier, 10240)
    assert line(around_mesh, 3 * carrier, 10240) > 100


@pytest.mark.parametrize("speed", [20, 50])
@pytest.mark.parametrize(
    ("label", "order", "band"),
    [
        ("pitting", SUN * RING / (SUN + RING) / PLANET, (1200, 3000)),
        ("crack", SUN * RING / (SUN + RING) / PLANET, (1200, 3000)),
        ("sun_broken_1", 3 * RING / (SUN + RING), (1200, 3000)),
        ("sun_broken_2", 3 * RING / (SUN + RING), (1200, 3000)),
        ("inner_race", 9 / 2 * (1 + 0.2), (3000, 4600)),
        ("outer_race", 9 / 2 * (1 - 0.2), (3000, 4600)),
    ],
)
def test_gearbox_faults_repeat_at_their_kinematic_rates(label, order, band, speed):
    faulty, normal = (
        line(envelope(vibration(one, speed), band, 10240), order * speed, 10240) for one in (label, "normal")
    )
    assert faulty > 50 > normal


def test_gearbox_wear_enriches_the_upper_harmonics():
    def upper_share(label):
        frequencies, power = periodogram(
            [gearbox.simulate(label, 30, 0.5, part, 0, 8192) for part in range(8)], 10240
        )
        return np.mean(power[:, frequencies > 750].sum(axis=1) / power.sum(axis=1))

    assert np.all(np.diff([upper_share(label) for label in ("normal", "wear_1", "wear_2", "wear_3")]) > 0)


def test_gearbox_is_louder_under_speed_and_load():
    def level(speed, load):
        return np.mean([gearbox.simulate("normal", speed, load, 0, take, 2048).std() for take in range(60)])

    assert level(20, 0.3) < level(20, 0.5) < level(50, 0.5)


def pressure(label, speed, mpa=21):
    return pump.simulate(label, speed, mpa, 0, 0, 2**17).astype(float)


def power_at(signal, hertz):
    frequencies, power = periodogram(signal / signal.std(), 65536, "hann")
    return power[np.abs(frequencies - hertz) <= 1].max()


@pytest.mark.parametrize(("speed", "mpa"), [(25, 21), (20, 21), (25, 7)])
def test_pump_ripples_at_the_piston_rate_about_its_set_pressure(speed, mpa):
    signal = pressure("NOR", speed, mpa)
    assert signal.mean() == pytest.approx(mpa, rel=0.04)
    assert all(line(signal, order * 9 * speed, 65536) > 1000 for order in (1, 2, 3))


@pytest.mark.parametrize("speed", [20, 30])
def test_pump_faults_repeat_at_their_kinematic_rates(speed):
    normal = pressure("NOR", speed)
    for label in ("SWF", "PWF"):
        assert power_at(pressure(label, speed), speed) > 10 * power_at(normal, speed)
    faults = [
        ("CDV", 1, (8000, 20000)),
        ("RDFB", 1 / 0.17 - 0.17, (3600, 8000)),
        ("RDRB", 1 / 0.21 - 0.21, (3600, 8000)),
    ]
    for label, order, band in faults:
        faulty, sound = (
            line(envelope(one, band, 65536), order * speed, 65536) for one in (pressure(label, speed), normal)
        )
        assert faulty > 50 > sound


@pytest.mark.parametrize(
    ("name", "condition", "classes", "rate"),
    [("sim_gearbox", "30Hz_0.5A", 10, 10240), ("sim_pump", "1500rpm_21MPa", 6, 65536)],
)
def test_the_sets(name, condition, classes, rate):
    dataset = load_dataset(name, conditions=[condition], min_length=10240)
    assert (dataset.simulated, len(dataset.classes), dataset.sample_rate) == (True, classes, rate)
    assert len({recording.digest for recording in dataset.recordings}) == len(dataset.recordings)
    first_class = [recording for recording in dataset.recordings if recording.label == dataset.classes[0]]
    assert sum(recording.length // 10240 for recording in first_class) == 60
    assert len({recording.specimen for recording in first_class[-4:]}) == 4


@pytest.mark.parametrize(("rig", "label"), [(gearbox, "inner_race"), (pump, "RDFB")])
def test_recordings_are_seeded(rig, label):
    first, again, other = (rig.simulate(label, 25, 0.5, 0, take, 2048) for take in (0, 0, 1))
    assert np.array_equal(first, again) and not np.array_equal(first, other)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"conditions": ["40Hz"]}, "20Hz_0.3A"),
        ({"channels": "x"}, "acceleration"),
        ({"sample_rate": 12000}, "10240 Hz"),
        ({"min_length": 40000}, "30720 points"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(DataError, match=message):
        load_dataset("sim_gearbox", **options)
