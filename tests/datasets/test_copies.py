"""The copy guard: what it must refuse, and what it must accept."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal
from scipy.io import wavfile

from faultgraph.datasets import DataError, copies, from_arrays, load_dataset
from faultgraph.datasets.copies import shared_signals
from faultgraph.datasets.splits import Protocol
from faultgraph.datasets.tasks import make_tasks

SMALL = Protocol(window=32, nodes=2)
TIME = np.arange(30_000) / 12_000


def shared(signals, **described):
    return [
        sorted(group) for group in shared_signals(from_arrays(signals, ["a"] * len(signals), **described))
    ]


def tone(hertz, phase=0):
    return np.sin(2 * np.pi * hertz * TIME + phase)


def noise(rng):
    return rng.standard_normal(len(TIME))


def ringing(rng):
    since = (TIME + rng.random()) % (1 / 107.3)
    return np.exp(-800 * since) * np.sin(2 * np.pi * 3000 * since)


SOURCES = {
    "white": noise,
    "low": lambda rng: signal.sosfilt(signal.butter(4, 0.1, output="sos"), noise(rng)),
    "spiky": lambda rng: rng.standard_t(2.5, len(TIME)),
    "impacts": lambda rng: ringing(rng) + 0.1 * noise(rng),
}
EXPORTS = {
    "gain and offset": lambda x: (x, 900 - 37.3 * x),
    "tiny units": lambda x: (x * 1e-20, x * 1e20),
    "16 bits": lambda x: (x, np.round(3000 * x)),
    "3 counts": lambda x: (x, np.round(-3 * x)),
    "two steps": lambda x: (np.round(3 * x), np.round(5 * x + 0.4) / 10),
    "1 count each": lambda x: (np.round(x), 0.37 * np.round(x) + 5),
    "1 bit each": lambda x: (np.sign(x), np.sign(x)),
    "2 digits": lambda x: (x, np.char.mod("%.2g", x).astype(float)),
    "clipped": lambda x: (x, np.clip(np.round(1000 * x), -2000, 2000)),
}


@pytest.mark.parametrize("export", EXPORTS)
@pytest.mark.parametrize("source", SOURCES)
def test_pieces_that_overlap_are_found_however_they_were_saved(source, export):
    x = SOURCES[source](np.random.default_rng(0))
    first, second = EXPORTS[export](x / x.std())
    assert shared([first[:20_000], second[10_007:]]) == [[0, 1]]
    assert shared([first[:15_000], second[15_000:]]) == []


@pytest.mark.parametrize(
    "cover", [tone(437), np.resize(noise(np.random.default_rng(1))[:400], len(TIME)), 40 * TIME]
)
def test_a_faint_signal_is_found_under_a_tone_or_a_drift(cover):
    rng = np.random.default_rng(0)
    honest = [cover + 0.01 * noise(rng) for _ in range(8)]
    assert shared([*honest, -2 * honest[3][5000:]]) == [[3, 8]]


def test_any_channel_counts_and_in_any_place():
    recordings = np.random.default_rng(0).standard_normal((4, 3, 20_000))
    recordings[1, 2] = 5 * recordings[0, 2]
    recordings[3, 0, 4000:6000] = recordings[2, 1, 15_000:17_000]
    assert shared(list(recordings)) == [[0, 1], [2, 3]]


def test_copies_are_found_among_mixed_rates():
    fast, other, slow = np.random.default_rng(0).standard_normal((3, 80_000))
    signals = [fast, signal.resample_poly(fast, 1, 4), other[:50_000], other[20_001:], slow]
    assert shared(signals, sample_rate=[48_000, 12_000, 48_000, 48_000, 12_000]) == [[0, 1], [2, 3]]


PERIODIC = {
    "tone": lambda rng: rng.uniform(1, 2) * tone(50),
    "tone of any phase": lambda rng: tone(97.31, rng.uniform(0, 7)),
    "three tones": lambda rng: rng.uniform(1, 2) * (tone(29.95) + tone(107.3) + tone(1162.2)),
    "tones and noise": lambda rng: tone(50) + tone(333) + 0.01 * noise(rng),
    "square": lambda rng: np.sign(tone(29.93, rng.uniform(0, 7))),
    "tachometer": lambda rng: 5.0 * ((29.93 * TIME + rng.random()) % 1 < 0.02),
    "ringing": ringing,
    "tiled": lambda rng: np.resize(
        np.roll(noise(np.random.default_rng(1))[:5000], rng.integers(999)), len(TIME)
    ),
    "ramp": lambda rng: TIME + rng.random(),
    "step": lambda rng: 1.0 * (rng.uniform(0.5, 2) < TIME),
}


@pytest.mark.parametrize("counts", [None, 30])
@pytest.mark.parametrize("kind", PERIODIC)
def test_honest_periodic_and_generated_signals_are_accepted(kind, counts):
    rng = np.random.default_rng(0)
    signals = [PERIODIC[kind](rng) for _ in range(4)]
    assert shared([np.round(counts * x) if counts else x for x in signals]) == []


@settings(max_examples=30)
@given(
    seed=st.integers(0, 999),
    piece=st.integers(500, 30_000),
    counts=st.sampled_from([3, 100, 1e6]),
    gain=st.sampled_from([1, -1, 1 / 32768, 9.81]),
)
def test_overlapping_pieces_of_one_recording_are_refused(seed, piece, counts, gain):
    whole = np.random.default_rng(seed).normal(0, counts, (2, 3 * piece)).round()

    def pieces(step):
        cut = [gain**i * row[i * step :][:piece] for row in whole for i in range(3)]
        return from_arrays(cut, list("aaabbb"))

    assert make_tasks(pieces(piece), SMALL)
    with pytest.raises(DataError, match="whole or in part"):
        make_tasks(pieces(piece // 3), SMALL)


def test_a_wav_beside_its_csv_export_is_refused(tmp_path):
    for label in "ab":
        x = np.random.default_rng(ord(label)).normal(0, 3000, len(TIME)).astype(np.int16)
        (tmp_path / label).mkdir()
        wavfile.write(tmp_path / label / "take.wav", 12_000, x)
        np.savetxt(
            tmp_path / label / "take.csv",
            np.c_[TIME, x / 32768],
            fmt="%.8f,%.6f",
            header="time,acc",
            comments="",
        )
    with pytest.raises(DataError, match=r"take.csv and ./take.wav hold the same signal"):
        make_tasks(load_dataset(tmp_path), SMALL)


def test_unlabelled_samples_may_not_be_copies_of_test_samples():
    signals = list(np.random.default_rng(0).standard_normal((4, 4096)))
    signals[3] = np.roll(signals[2], 2048)
    dataset = from_arrays(signals, list("abab"), conditions=list("xxyy"))
    with pytest.raises(DataError, match="signal 2 and signal 3 hold the same"):
        make_tasks(dataset, replace(SMALL, split="transfer", unlabelled=0.5))


def test_a_tables_rows_that_overlap_test_rows_are_left_out():
    rng = np.random.default_rng(0)
    starts = rng.permutation(60) * 128
    rows = [whole[start : start + 256] for whole in rng.standard_normal((2, 8000)) for start in starts]
    table = replace(from_arrays(rows, ["a"] * 60 + ["b"] * 60), windowed=True)
    (task,) = make_tasks(table, Protocol(window=64, nodes=4))
    test = task.tests["all"].read(table)
    assert len(test) == 24
    assert not np.isin(task.train.read(table), test).mean() > 1e-3
    assert "repeat or overlap test rows" in task.notes[0]


def test_a_large_set_is_searched_once(monkeypatch):
    signals = list(np.random.default_rng(0).standard_normal((3, 400_000), np.float32))
    signals.append(2 * signals[0][1000:])
    assert shared(signals) == [[0, 3]]
    monkeypatch.setattr(copies, "alignments", None)
    assert shared(signals[::-1]) == [[0, 3]]


def test_the_work_grows_with_the_number_of_recordings_not_of_pairs(monkeypatch):
    compared = []
    monkeypatch.setattr(copies, "is_copy", lambda *pair: compared.append(pair))
    rng = np.random.default_rng(0)
    shared([tone(50)[:2000] + 0.01 * rng.standard_normal(2000) for _ in range(300)])
    assert 0 < len(compared) <= 300 * copies.MAX_MISSES


@pytest.mark.parametrize(
    "name",
    ["cwru", "cwru_fan_end", "hit_sm", "mfpt_subset", "ims_test2", "pump_cavitation", "gearbox_broken_tooth"],
)
def test_the_real_sets_hold_no_copies(real_data, name):
    assert shared_signals(load_dataset(name)) == []


def test_a_tiny_recording_hides_no_copy():
    x = noise(np.random.default_rng(0))
    assert shared([x[:2], x, 3 * x[99:]]) == [[1, 2]]
