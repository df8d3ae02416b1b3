"""The command around the shipped model. Its accuracy is tested with the model."""

import csv
import io
import json
import tracemalloc

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat, wavfile

from faultgraph.bench import diagnose
from faultgraph.bench.deploy import evidence, files
from faultgraph.datasets import DataError

BPFO, BPFI = 3.585, 5.415
GIVEN = ["--rpm", 1800, "--bearing", 6205]


def vibration(order=None, rpm=1800, rate=12000, seconds=2, shaft=1):
    """Noise, the shaft's tone, and impacts that ring a resonance. An inner race's swell once a turn."""
    rng, points = np.random.default_rng(0), round(seconds * rate)
    impacts = np.zeros(points)
    if order:
        turns = np.cumsum(rng.normal(1, 0.004, int(order * rpm / 60 * seconds) - 2)) / order
        impacts[(turns * 60 / rpm * rate).astype(int)] = 1 + 0.7 * (order == BPFI) * np.cos(2 * np.pi * turns)
    time = np.arange(rate // 300) / rate
    ring = np.sin(2 * np.pi * 3000 * time) * np.exp(-1200 * time)
    angle = 2 * np.pi * rpm / 60 * np.arange(points) / rate
    hum = shaft * (2 * np.sin(angle) + np.sin(2 * angle))
    return np.float32(8 * np.convolve(impacts, ring, "same") + hum + rng.normal(size=points))


def test_any_format_and_rate_and_a_speed_that_is_off(cli, write_csv, tmp_path):
    write_csv(tmp_path / "a.csv", vibration(BPFO, 1730)[None], ["acc"], rate=12000)
    wavfile.write(tmp_path / "b.wav", 44100, (1000 * vibration(BPFI, 1860, 44100)).astype(np.int16))
    savemat(tmp_path / "c.mat", {"x": 1e-6 * vibration(rate=25600), "fs": 25600})
    status, out, _ = cli("diagnose", tmp_path, *GIVEN, "--json")
    found = json.loads(out)
    assert (status, [each["label"] for each in found]) == (0, ["outer", "inner", "healthy"])
    assert [each["speed_rpm"] for each in found[:2]] == pytest.approx([1730, 1860], rel=0.02)
    for each in found:
        assert [*each["probabilities"]] == ["healthy", "outer", "inner", "ball"]
        assert each["confidence"] == each["probabilities"][each["label"]]

    table = cli("diagnose", tmp_path, *GIVEN)[1]
    assert table.splitlines()[2].split()[:3] == [str(tmp_path / "a.csv"), "acc", "outer"]
    assert "Healthy means that no bearing fault was found" in table
    rows = csv.DictReader(io.StringIO(cli("diagnose", tmp_path, *GIVEN, "--csv")[1]))
    assert [row["label"] for row in rows] == ["outer", "inner", "healthy"]


def test_a_manifest_without_labels_gives_each_channel_its_speed_and_bearing(tmp_path, caplog):
    savemat(
        tmp_path / "rig.mat", {"motor": vibration(BPFO), "fan": vibration(4.6, 1200), "tacho": vibration()}
    )
    np.save(tmp_path / "unlisted.npy", vibration())
    (tmp_path / "manifest.csv").write_text(
        "file;channel;sample_rate_hz;speed_rpm;bearing_type\n"
        "rig.mat;motor;12000;1800,0;SKF 6205-2RS\n"
        "rig.mat;fan;12000;1200;bpfo=4.6,bpfi=6.4,bsf=2.97,ftf=0.418\n"
        "gone.mat;fan;12000;1200;6205\n"
    )
    for path in (tmp_path, tmp_path / "manifest.csv"):
        found = [(each.channel, each.label or each.error) for each in diagnose(path)]
        assert found == [("motor", "outer"), ("fan", "outer"), ("fan", "does not exist.")]
    assert "unlisted.npy" in caplog.text
    (fan,) = diagnose(tmp_path / "rig.mat", channels="fan")
    assert (fan.label, fan.speed_rpm) == ("outer", pytest.approx(1200, rel=0.01))
    assert diagnose(tmp_path / "rig.mat", channels="fan", rpm=1800, bearing="6205")[0].label != "outer"


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--rpm 300 --bearing 6205 --sample-rate 12000", "10 turns at 300 rpm"),
        ("--rpm 1800 --bearing 6205 --sample-rate 500", "too low a sample rate"),
        ("--rpm 1800 --bearing 6205", "Give --sample-rate"),
        ("--bearing 6205 --sample-rate 12000", "Give --rpm"),
        ("--rpm 1800 --sample-rate 12000", "Give --bearing"),
        ("--rpm 0 --bearing 6205", "positive speed"),
        ("--rpm 1800 --bearing 9999", "no known bearing"),
        ("--rpm 1800 --bearing elements=30,diameter=8,pitch=39", "do not fit"),
        ("--rpm 1800 --bearing 6205 --sample-rate 12000 --channels z", "has no channel 'z'"),
        ("--rpm 1800 --bearing 6205 --sample-rate 12000 --out a.npy", "is a file"),
    ],
)
def test_what_cannot_be_diagnosed_gets_one_message(cli, tmp_path, monkeypatch, flags, cause):
    monkeypatch.chdir(tmp_path)
    for name in "abcde":
        np.save(name, vibration(BPFO))
    status, out, error = cli("diagnose", ".", *flags.split())
    assert (status, out, error.count("\n")) == (2, "", 1)
    assert cause in error


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (np.zeros_like, "silence"),
        (lambda signal: 0 * signal + 2.5, "silence"),
        (lambda signal: signal.clip(-2, 2), "channel 0 is clipped"),
        (lambda signal: signal * (np.arange(len(signal)) > 9000), "channel 0 is flat in 25%"),
    ],
)
def test_a_failed_sensor_is_never_healthy(spoil, reason):
    (answer,) = diagnose(spoil(vibration(seconds=10)), rpm=1800, bearing="6205", sample_rate=12000)
    assert (answer.label, answer.confidence) == ("unclear", 0)
    assert answer.reason.startswith(reason)


def test_arrays():
    given = {"rpm": 1800, "bearing": "6205", "sample_rate": 12000}
    both = np.stack([vibration(), vibration(BPFO)])
    assert [each.label for each in diagnose(both, **given)] == ["healthy", "outer"]
    assert diagnose(both, channels=1, **given) == diagnose(both.tolist(), **given)[1:]
    with pytest.raises(DataError, match="The signal has no sample rate"):
        diagnose(both, rpm=1800, bearing="6205")


def test_the_figure_marks_the_lines_and_spares_other_pictures(tmp_path, monkeypatch):
    for folder, order in [("x", BPFI), ("y", None)]:
        (tmp_path / folder).mkdir()
        wavfile.write(tmp_path / folder / "take.wav", 12000, vibration(order, 1750))
    (out := tmp_path / "out").mkdir()
    (out / "take.png").write_bytes(b"mine")
    figures, save = [], evidence.save_picture
    monkeypatch.setattr(evidence, "save_picture", lambda *given: figures.append(given[0]) or save(*given))

    found = diagnose([tmp_path / "x", tmp_path / "y"], rpm=1800, bearing="6205", out=out)
    assert (out / "take.png").read_bytes() == b"mine"
    assert len({Image.open(each.figure).tobytes() for each in found}) == 2
    assert found[0].band_hz[0] <= 3000 <= found[0].band_hz[1]
    envelope = figures[0].axes[1]
    (orders, heights), (harmonics, sidebands) = envelope.lines[0].get_data(), envelope.collections
    marks = [segment[0, 0] for segment in harmonics.get_segments()]
    assert marks == pytest.approx(BPFI * np.arange(1, 6), rel=0.01)
    assert orders[heights.argmax()] == pytest.approx(marks[0], abs=0.02)
    assert {marks[0] - 1, marks[0] + 1} <= {segment[0, 0] for segment in sidebands.get_segments()}


def test_a_longer_recording_takes_no_more_memory(tmp_path, monkeypatch):
    """The heap only: tests/benchmarks/test_deploy_speed.py measures the whole process."""
    monkeypatch.setattr(files, "IN_MEMORY_BYTES", 0)

    def peak(repeats):
        wavfile.write(tmp_path / "a.wav", 48000, np.tile(vibration(rate=48000, seconds=8), repeats))
        tracemalloc.start()
        try:
            assert diagnose(tmp_path / "a.wav", rpm=1800, bearing="6205")[0].samples == 3 * repeats
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    short = peak(3)
    assert peak(9) < 1.2 * short
