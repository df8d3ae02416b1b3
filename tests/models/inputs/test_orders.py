"""The signals here are built by hand, not by the simulator that the model learned from."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

from faultgraph.models import build_estimator, create_features, find_model
from faultgraph.models.bearings.diagnosis import WEIGHTS, diagnose_signal, verdict
from faultgraph.models.errors import ModelError
from faultgraph.models.inputs.order_spectra import BANDS, band_spectra
from faultgraph.models.inputs.orders import analyse

SKF_6205, SKF_6203 = np.array([3.585, 5.415, 2.357, 0.398]), np.array([3.053, 4.947, 1.994, 0.382])
ROLLERS = np.array([7.092, 8.908, 4.197, 0.443])
FAULTS = ["outer", "inner", "ball"]


def vibration(fault, turns=30, per_turn=400, bearing=SKF_6205, shaft=1.0, seed=0):
    """Noise, the shaft's tones, and impacts that ring a resonance at 0.55 of Nyquist."""
    rng, angle = np.random.default_rng(seed), np.arange(round(turns * per_turn)) / per_turn
    rate, swell = {
        "healthy": (0, 0),
        "knock": (1, 0),
        "outer": (bearing[0], 0),
        "inner": (bearing[1], 1),
        "ball": (2 * bearing[2], bearing[3]),
    }[fault]
    force = np.diff(np.floor(rate * angle), prepend=0) * (1 + 0.8 * np.cos(2 * np.pi * swell * angle))
    ringing = lfilter([1], [1, -1.8 * np.cos(0.55 * np.pi), 0.81], force) * per_turn**0.5 / 2
    tones = shaft * (np.sin(2 * np.pi * angle) + 0.5 * np.sin(4 * np.pi * angle))
    return np.float32(ringing + tones + rng.normal(size=len(angle)))


def metadata(count, rate=12000.0, rpm=1800.0):
    return {
        "sample_rate": torch.full((count,), rate),
        "speed_rpm": torch.full((count,), rpm),
        "fault_orders": torch.tensor(SKF_6205).expand(count, 4),
    }


@pytest.mark.parametrize("order", [4.0, 4.01, 4.0156])  # on a bin, and between two
def test_a_line_has_the_place_band_and_depth_of_its_modulation(order):
    angle, rng = np.arange(65536) / 2048, np.random.default_rng(0)
    spectrum = np.fft.rfft(rng.normal(size=len(angle)))
    high = np.fft.irfft(spectrum * (np.arange(len(spectrum)) > len(spectrum) / 2))
    signal = high * (1 + 0.4 * np.cos(2 * np.pi * order * angle)) + np.fft.irfft(spectrum) - high
    lines = band_spectra(np.float32(signal), 32, 20).envelopes
    lower, upper = np.sqrt(lines.read(np.array([order]))[0][1:3, 0, 0])
    assert BANDS[1:3].tolist() == [[0, 0.5], [0.5, 1]]
    assert (lower, upper) == pytest.approx((0, 0.4), abs=0.04)
    assert lines.power[2, 0].argmax() / 64 == pytest.approx(order, abs=0.02)


@settings(max_examples=25)
@given(
    fault=st.sampled_from(range(3)),
    error=st.floats(-0.08, 0.08),
    turns=st.floats(17, 70),
    bearing=st.sampled_from([SKF_6205, SKF_6203, ROLLERS]),
    shaft=st.sampled_from([0, 1]),
)
def test_the_true_speed_and_the_fault_are_found(fault, error, turns, bearing, shaft):
    signal = vibration(FAULTS[fault], turns, bearing=bearing, shaft=shaft)
    match = analyse(torch.tensor(signal), turns * (1 + error), bearing).match
    assert match.rates[fault] * (1 + error) == pytest.approx(1, abs=0.01)
    if shaft:
        assert match.speeds[fault] * (1 + error) == pytest.approx(1, abs=0.015)


def test_features_depend_on_the_sample_and_its_turns_alone():
    features = create_features("orders", window=1200)
    raw = torch.tensor(np.stack([vibration("inner"), vibration("healthy"), np.zeros(12000, np.float32)]))
    x = features(raw.view(3, 1, 10, 1200), metadata(3))
    assert x.shape == (3, len(BANDS), features.width)
    assert x.isfinite().all()
    other_units = 2.0**-60 * raw[:1].view(1, 1, 10, 1200)
    torch.testing.assert_close(features(other_units, metadata(1, 48000.0, 7200.0)), x[:1])


def test_an_empty_stop_band_and_a_long_sample_give_finite_features():
    spectrum = np.fft.rfft(vibration("outer", 200))
    spectrum[len(spectrum) // 3 :] = 0
    raw = torch.tensor(np.fft.irfft(spectrum), dtype=torch.float32).view(1, 1, 10, 8000)
    assert create_features("orders", window=8000)(raw, metadata(1)).abs().max() < 10


@pytest.mark.parametrize(
    ("points", "rate", "message"),
    [(5999, 12000, r"14\.9 turns at 1800 rpm.* 6,000 points"), (9000, 1500, "at least 1,950 Hz")],
)
def test_too_few_turns_and_too_low_a_rate_are_refused(points, rate, message):
    with pytest.raises(ModelError, match=message):
        diagnose_signal(np.ones(points), rate, 1800, SKF_6205)


def test_the_rule_learns_only_which_class_is_which():
    faults = ["inner", "healthy", "ball", "outer"]
    raw = torch.tensor(np.stack([vibration(fault, seed=seed) for seed in (0, 1) for fault in faults]))
    x = create_features("orders", window=1200)(raw.view(8, 1, 10, 1200), metadata(8)).numpy()
    rule = build_estimator(find_model("envelope_rule"), 4).fit(x[:4], np.arange(4))
    assert rule.predict_proba(x[4:]).argmax(1).tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("bearing", [SKF_6205, SKF_6203, ROLLERS])
@pytest.mark.parametrize(("turns", "per_turn", "stated"), [(15, 400, 1), (100, 250, 1.07), (30, 2000, 0.93)])
def test_the_shipped_model_names_plain_faults_and_ignores_a_knock(bearing, turns, per_turn, stated):
    for fault in ["healthy", "knock", *FAULTS]:
        found = diagnose_signal(
            vibration(fault, turns, per_turn, bearing), 30 * per_turn, 1800 * stated, bearing
        )
        if fault == "ball" and bearing is not SKF_6205:  # their rates lie near 4 a turn, and the inner race's
            assert found.label in ("ball", "unclear")
            continue
        assert found.label == fault.replace("knock", "healthy")
        if fault in FAULTS:
            assert found.speed_rpm == pytest.approx(1800, rel=0.015)
        if fault == "outer":
            harmonic = found.orders[found.envelope.argmax()] / found.fault_orders[0]
            assert harmonic == pytest.approx(max(1, round(harmonic)), abs=0.02)


def test_the_band_shown_holds_the_resonance():
    noise = 3 * np.random.default_rng(1).normal(size=24000)
    low, high = diagnose_signal(vibration("outer", 60) + noise, 12000, 1800, SKF_6205).band_hz
    assert low < 0.55 * 6000 < high


def test_a_signal_without_lines_keeps_its_stated_speed():
    assert diagnose_signal(vibration("healthy", shaft=0), 12000, 1750, SKF_6205).speed_rpm == 1750


def test_a_fault_in_the_last_fifth_is_not_healthy():
    signal = np.r_[vibration("healthy", 320), vibration("outer", 80)]
    found = diagnose_signal(signal, 12000, 1800, SKF_6205)
    assert (found.label, found.reason) == ("unclear", "1 of 5 stretches show the outer fault plainly")
    assert (
        diagnose_signal(signal, 12000, 1800, SKF_6205, lambda part: part.stop <= 128_000).label == "healthy"
    )
    assert diagnose_signal(signal, 12000, 1800, SKF_6205, lambda part: False).samples == 0


@pytest.mark.parametrize(
    ("probabilities", "expected"),
    [
        ([0.1, 0.85, 0.05, 0], ("outer", None)),
        ([0.7, 0.1, 0.1, 0.1], ("healthy", None)),
        ([0.35, 0.05, 0.6, 0], ("unclear", "the evidence for inner is weak")),
        ([0.1, 0.4, 0, 0.5], ("unclear", "the evidence fits both ball and outer")),
    ],
)
def test_the_rule_from_probabilities_to_an_answer(probabilities, expected):
    assert verdict(np.array([probabilities])) == expected


def test_the_weights_are_small():
    assert WEIGHTS.stat().st_size < 1_000_000
