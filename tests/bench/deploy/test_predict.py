import csv
import io
import json
import shutil

import numpy as np
import pytest
import torch
from scipy.io import savemat, wavfile

from faultgraph.bench import predict, train
from faultgraph.datasets import DataError, from_arrays, load_dataset
from faultgraph.datasets.corruptions import white_noise
from faultgraph.datasets.samples import disjoint_samples
from faultgraph.datasets.splits import Protocol
from faultgraph.datasets.tasks import make_tasks

SAMPLE = 6 * 64


def test_every_format_rate_and_column_order_gives_the_diagnosis(model, record, write_csv, tmp_path):
    signal = record("inner")
    write_csv(tmp_path / "plain.csv", signal)
    write_csv(tmp_path / "deep/swapped.csv", np.vstack([signal[::-1], -signal[:1]]), ("Y", "X", "z"))
    write_csv(tmp_path / "fast.csv", record("inner", rate=2560), rate=2560)
    np.save(tmp_path / "bare.npy", 1e4 + signal)
    savemat(tmp_path / "named.mat", {"y": signal[1], "x": signal[0], "fs": 1000})
    wavfile.write(tmp_path / "sound.wav", 8000, record("inner", rate=8000).T.astype(np.float32))
    (tmp_path / "README.txt").write_text("No recording.")

    expected, found = model.diagnose(signal, 1000), predict(model, tmp_path)
    assert [(each.label, each.samples, each.unfamiliar_samples) for each in found] == [("inner", 5, 0)] * 6
    assert [each.confidence for each in found] == pytest.approx([expected.confidence] * 6, abs=2e-3)


def test_bad_files_are_reported_and_the_others_diagnosed(cli, saved, record, write_csv, tmp_path):
    write_csv(tmp_path / "a_short.csv", record("ball")[:, : SAMPLE - 1])
    write_csv(tmp_path / "b_good.csv", record("ball"))
    write_csv(tmp_path / "c_missing.csv", record("ball"), ("x", "z"))
    write_csv(tmp_path / "d_fast.csv", record("ball", 0.3, rate=4000), rate=4000)
    (tmp_path / "e.wav").write_bytes(b"RIFF")
    np.save(tmp_path / "f.npy", np.where(np.arange(2000) == 7, np.nan, record("ball")))
    (tmp_path / "empty").mkdir()

    status, out, error = cli(
        "predict", saved, tmp_path, tmp_path / "empty", tmp_path / "absent.csv", "--json"
    )
    entries = json.loads(out)
    assert status == 2
    assert [entry["label"] for entry in entries] == [None, "ball", *[None] * 6]
    causes = [
        "it has 383 points, and the model needs 384",
        "has no channel 'y'. It has: x, z",
        "300 points after resampling from 4000 to 1000 Hz",
        "damaged",
        "point 8 of signal[0] is NaN",
        "holds no recording",
        "does not exist",
    ]
    for entry, cause in zip([entries[0], *entries[2:]], causes, strict=True):
        assert cause in entry["error"]
        assert f"Error: {entry['file']}: {entry['error']}" in error


def test_flags_name_other_channels_and_the_rate(cli, saved, record, write_csv, tmp_path):
    file = write_csv(tmp_path / "a.csv", record("outer", rate=2000)[::-1], ("p", "q"), rate=7)
    status, out, _ = cli("predict", saved, file, "--channels", "q,p", "--sample-rate", 2000, "--json")
    assert (status, json.loads(out)[0]["label"]) == (0, "outer")
    assert "needs 2 of a file's channels" in cli("predict", saved, file, "--channels", "q")[2]


def test_the_timeline_in_each_form(cli, saved, record, write_csv, tmp_path, monkeypatch):
    parts = [record(label, 1.152, rate=2000) for label in ("ball", "outer", "outer")]
    parts[1][1, 768:1536] = 0
    monkeypatch.chdir(tmp_path)
    file = write_csv(tmp_path / "=[red]1.csv", np.hstack(parts), rate=2000).name
    labels = [*["ball"] * 3, "outer", "unfamiliar", *["outer"] * 4]

    (entry,) = json.loads(cli("predict", saved, file, "--timeline", "--json")[1])
    assert [moment["label"] for moment in entry["timeline"]] == labels
    assert [moment["start"] for moment in entry["timeline"]] == list(range(0, 9 * 768, 768))
    assert entry["timeline"][2]["start_s"] == 0.768
    assert (entry["label"], entry["unfamiliar_samples"]) == ("unclear", 1)
    assert entry["probabilities"]["outer"] == pytest.approx(5 / 8, abs=0.05)

    rows = list(csv.DictReader(io.StringIO(cli("predict", saved, file, "--timeline", "--csv")[1])))
    assert [(row["file"], row["label"]) for row in rows] == [(f"'{file}", label) for label in labels]
    (row,) = csv.DictReader(io.StringIO(cli("predict", saved, file, "--csv")[1]))
    assert (row["label"], float(row["confidence"]), row["samples"]) == ("unclear", 0, "9")
    table = cli("predict", saved, file, "--timeline")[1].splitlines()
    assert table[2].split()[:4] == [file, "unclear", "9", "mostly"]
    assert table[7].split()[:5] == ["-", "from", "1.54", "s", "unfamiliar"]


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (np.zeros_like, "silence"),
        (lambda signal: np.full_like(signal, 3.3), "silence"),
        (lambda signal: signal * [[1], [0]] + 2.5, "y is flat"),
        (lambda signal: np.vstack([signal[0].clip(-1.2, 1.2), signal[1]]), "x is clipped"),
        (lambda signal: np.random.default_rng(0).normal(0, 1e-5, signal.shape), "spectrum"),
        (lambda signal: signal[::-1], "spectrum"),
        (lambda signal: signal.cumsum(1), "spectrum"),
    ],
)
@pytest.mark.parametrize("rate", [1000, 2500])
def test_a_strange_signal_gets_no_label(model, record, spoil, reason, rate):
    diagnosis = model.diagnose(spoil(record("ball", rate=rate)), rate)
    assert (diagnosis.label, diagnosis.confidence) == ("unfamiliar", 0)
    assert reason in diagnosis.reason


@pytest.mark.parametrize(
    ("gain", "scale"), [(1, 1), (2, 1), (1e-20, 1e20), (1e20, "unknown"), ([[9.81], [1]], [1 / 9.81, 1])]
)
def test_new_recordings_are_familiar_in_any_units_that_are_stated(model, record, gain, scale):
    diagnosis = model.diagnose(gain * record("ball", 100, seed=7), scale=scale)
    assert (diagnosis.label, diagnosis.samples, diagnosis.unfamiliar_samples) == ("ball", 260, 0)


@pytest.mark.parametrize("gain", [50, 5, 0.1, [[1], [50]]])
def test_a_known_signal_at_another_level_gets_no_label(model, record, gain):
    diagnosis = model.diagnose(gain * record("ball"))
    assert diagnosis.label == "unfamiliar" and "--scale" in diagnosis.reason


def test_a_loud_fault_does_not_make_a_loud_healthy_signal_familiar(record, small, tmp_path):
    model = train(
        from_arrays([record("ball", 8), 50 * record("inner", 8, seed=2)], ["ok", "worn"]),
        "mlp",
        tmp_path,
        **small,
    )
    labels = [model.diagnose(50 * record(tone, seed=3)).label for tone in ("ball", "inner")]
    assert labels == ["unfamiliar", "worn"]


def test_the_scale_on_the_command_line(cli, saved, record, write_csv, tmp_path):
    file = write_csv(tmp_path / "mg.csv", 1000 * record("outer"))
    for scale, label in [
        ("1", "unfamiliar"),
        ("0.001", "outer"),
        ("1e-3,1e-3", "outer"),
        ("Unknown", "outer"),
    ]:
        assert json.loads(cli("predict", saved, file, "--scale", scale, "--json")[1])[0]["label"] == label
    for scale in ["0", "g", "nan", "1,2,3"]:
        status, _, error = cli("predict", saved, file, "--scale", scale)
        assert status == 2 and "must be a positive number" in error


@pytest.mark.parametrize(
    ("samples", "first", "stop"), [(10, 0, 2), (5, 4, 5), (11.8, 4.5, 6.86), (4.9, 4, 4.9), (100, 50, 56)]
)
@pytest.mark.parametrize(("other", "gain", "named"), [("inner", 1, "inner"), ("ball", 20, "unfamiliar")])
def test_a_recording_that_is_partly_faulty_gets_no_plain_label(
    model, record, samples, first, stop, other, gain, named
):
    signal, part = (
        record("ball", 40)[:, : round(samples * SAMPLE)],
        slice(round(first * SAMPLE), round(stop * SAMPLE)),
    )
    assert model.diagnose(signal).label == "ball"
    signal[:, part] = gain * record(other, 40, seed=2)[:, part]
    diagnosis = model.diagnose(signal)
    assert (diagnosis.label, diagnosis.confidence) == ("unclear", 0)
    assert diagnosis.reason.startswith("mostly ball, but")
    assert named in diagnosis.reason or first % 1  # a sample that straddles the change may be either


def test_one_odd_sample_among_many_changes_no_label(model, record):
    signal = record("ball", 8)
    signal[:, SAMPLE : 2 * SAMPLE] = 0
    diagnosis = model.diagnose(signal)
    assert (diagnosis.label, diagnosis.unfamiliar_samples) == ("ball", 1)


def test_noise_is_familiar_to_a_model_that_was_trained_with_it(machine, small, record, tmp_path):
    hardened = train(machine, "mlp", tmp_path, augment_snr_db=-5, **small | {"window": 256, "epochs": 40})
    plain = train(machine, "mlp", tmp_path, overwrite=True, **small | {"window": 256})
    noise = np.random.default_rng(0).normal(0, 1.3, (2, 8000))
    assert hardened.diagnose(record("ball", 8) + noise).label == "ball"
    assert plain.diagnose(record("ball", 8) + noise).label == "unfamiliar"
    assert hardened.diagnose(noise).unfamiliar_samples == 5


def test_bad_arrays(model, record):
    for signal, cause in [
        (record("ball")[0], "with x, y"),
        (record("ball").T, "Transpose"),
        ("a", "not numbers"),
    ]:
        with pytest.raises(DataError, match=cause):
            model.diagnose(signal)


def test_a_model_of_mixed_rates_treats_a_signal_as_its_training_data(record, small, tmp_path):
    signals, rates = [record("ball", 8)[0], record("inner", 8, rate=2000, seed=2)[0]], [1000, 2000]
    dataset = from_arrays(signals, ["ball", "inner"], sample_rate=rates)
    model = train(dataset, "mlp", tmp_path, **small | {"epochs": 2})
    with pytest.raises(DataError, match="1000 Hz, 2000 Hz"):
        model.diagnose(signals[1])
    for signal, rate, recording in zip(signals, rates, dataset.recordings, strict=True):
        diagnosis = model.diagnose(signal, rate)
        expected = model.probabilities(torch.tensor(recording.samples[0, : 20 * SAMPLE]).view(20, 1, 6, 64))
        assert diagnosis.unfamiliar_samples == 0
        assert [*diagnosis.probabilities.values()] == pytest.approx(expected.mean(0).tolist(), abs=1e-6)
    assert "clipped" in model.diagnose(signals[0].clip(-1.2, 1.2), 1000).reason


def test_a_noisy_machine_is_understood_after_training_on_mixed_rates(real_data, tmp_path):
    """Its noise passes the filter of the common band, which a study's added noise does not."""
    dataset = load_dataset("cwru", conditions=["1hp"])
    model = train(dataset, "robust_lgcn", tmp_path, hidden=32, variants=640, epochs=10)
    (task,) = make_tasks(dataset, Protocol())
    test = task.tests["1hp"]
    found = [model.diagnose(signal, 12000).label for signal in test.read(dataset, white_noise(-4))]
    assert np.mean(found == np.array(dataset.classes)[test.labels(dataset)]) >= 0.8


def test_files_are_read_as_their_manifest_says(record, small, write_csv, tmp_path):
    lines = ["file,label,sample_rate_hz,channel"]
    for number, (label, rate) in enumerate([("ball", 1000), ("inner", 2000)]):
        wanted, other = record(label, 8, rate)
        savemat(tmp_path / f"{label}.mat", {f"X{number}_DE": wanted, "X9_DE": other})
        lines.append(f"{label}.mat,{label},{rate},X{number}_DE")
    (tmp_path / "manifest.csv").write_text("\n".join(lines))
    model = train(tmp_path, "mlp", tmp_path / "model", **small)
    found = predict(model, tmp_path)
    assert [(each.label, each.sample_rate) for each in found] == [("ball", 1000), ("inner", 2000)]

    (wrong_sensor,) = predict(model, write_csv(tmp_path / "new.csv", record("ball")[:1], ["FE"]))
    assert "has no channel 'DE'" in wrong_sensor.error


def test_a_lone_signal_needs_no_name(record, small, write_csv, tmp_path):
    for label in ("ball", "inner"):
        write_csv(tmp_path / "data" / label / "a.csv", record(label, 8)[:1], ["vibration"])
    model = train(tmp_path / "data", "mlp", tmp_path / "model", **small)
    (found,) = predict(model, write_csv(tmp_path / "new.csv", record("inner", seed=5)[:1], ["accel"]))
    assert found.label == "inner"


def test_a_public_file_is_known_by_its_name(real_data, tmp_path):
    model = train("cwru", "mlp", tmp_path / "model", conditions=["2hp"], hidden=32, epochs=10, lr=0.01)
    # It was taken at 48 kHz, says so nowhere, and also holds another record's signals.
    (found,) = predict(model, shutil.copy(real_data / "cwru/99.mat", tmp_path))
    assert (found.label, found.sample_rate, found.unfamiliar_samples) == ("Normal", 48000, 0)


def test_an_input_that_reads_speed_and_bearing_gets_them(cli, tmp_path):
    signals = np.random.default_rng(0).normal(size=(2, 3 * 16384))
    dataset = from_arrays(
        signals, ["healthy", "outer"], sample_rate=12000, speed_rpm=1500, bearing_type="6203"
    )
    model = train(dataset, "order_lgcn", tmp_path, window=2048, nodes=8, simulated=0, epochs=1, epoch_steps=2)
    first = dataset.recordings[0]
    windows = torch.tensor(first.samples).view(3, 1, 8, 2048)
    metadata = model.card.inputs.metadata(dataset, disjoint_samples(dataset, 0, 16384))
    expected = model.probabilities(windows, metadata).mean(0).tolist()

    np.save(file := tmp_path / "a.npy", first.samples[0])
    assert "Give --rpm" in cli("predict", tmp_path, file)[2]
    flags = ["--rpm", 1500, "--bearing", 6203]
    (by_flags,) = json.loads(cli("predict", tmp_path, file, *flags, "--json")[1])
    (tmp_path / "manifest.csv").write_text("file,speed_rpm,bearing_type\na.npy,1500,6203")
    assert predict(model, file)[0].probabilities == by_flags["probabilities"]
    assert [*by_flags["probabilities"].values()] == pytest.approx(expected, abs=1e-6)
    assert "turns" in predict(model, file, rpm=60)[0].error
    status, _, error = cli("export", tmp_path, "--out", tmp_path / "a.onnx")
    assert status == 2 and ("speed and bearing type" in error or "onnx extra" in error)
