"""Whatever a data folder holds is loaded, or named with the reason."""

import logging
import re

import numpy as np
import pytest

from faultgraph.datasets import DataError, load_dataset
from faultgraph.datasets.splits import Protocol
from faultgraph.datasets.tasks import make_tasks


def write(path, header="acc", points=40):
    path.parent.mkdir(parents=True, exist_ok=True)
    values = np.random.default_rng(list(str(path).encode())).normal(size=(points, header.count(",") + 1))
    np.savetxt(path, values, "%.4f", ",", header=header, comments="")


@pytest.fixture
def rig(tmp_path, caplog):
    caplog.set_level(logging.INFO, "faultgraph")
    for label in ("good", "worn"):
        write(tmp_path / "rig" / label / "1.csv")
    return tmp_path / "rig"


def names(folder):
    return {recording.name for recording in load_dataset(folder).recordings} - {"good/1.csv", "worn/1.csv"}


def warnings_in(caplog):
    return " ".join(record.message for record in caplog.records if record.levelno >= logging.WARNING)


@pytest.mark.parametrize(
    "name",
    [".007/1.csv", "worn/license test.csv", "worn/source.txt", "worn/2020.01.05.08.30.00", "worn/run7"],
)
def test_a_recording_is_loaded_whatever_its_name(rig, name):
    write(rig / name)
    assert names(rig) == {name}


def test_what_may_be_data_is_named_in_a_warning(rig, caplog):
    for name in ("cracked/2026/01/02/1.csv", ".old/1.csv", "worn/.b.csv", "stray.csv"):
        write(rig / name)
    (rig / "bent").symlink_to("unplugged")
    (rig / "worn/again").symlink_to(rig)
    (rig / "chipped").mkdir()
    assert names(rig) == set()
    for expected in (
        *(
            r"deeper[^)]*\): cracked/2026/01/02/1.csv",
            r"hidden\): .old, worn/.b.csv",
            r"class folder\): stray.csv",
        ),
        *(r"nowhere\): bent", r"above it\): worn/again", r"empty folder\): chipped"),
    ):
        assert re.search(expected, warnings_in(caplog))


def test_documents_are_named_without_a_warning(rig, caplog):
    clutter = ["good/notes.txt", "good/SHA256SUMS", "README.txt", "worn/._1.csv", "worn/photo.jpg"]
    for name in clutter:
        (rig / name).write_text("Taken on day 2 by the night shift\n")
    assert names(rig) == set() and not warnings_in(caplog)
    assert all(name in caplog.text for name in clutter)


def test_a_binary_file_of_no_known_format_is_refused(rig):
    (rig / "worn/2.sig").write_bytes(bytes(range(256)))
    with pytest.raises(DataError, match=r"worn/2\.sig: is of no known format"):
        load_dataset(rig)


def test_a_file_that_the_manifest_leaves_out_is_named(rig, caplog):
    write(rig / "worn/2.csv")
    (rig / "manifest.csv").write_text("file,label\ngood/1.csv,good\nworn/1.csv,worn\n")
    caplog.set_level("INFO")
    assert names(rig) == set()
    assert caplog.messages == ["Passed over (not listed in manifest.csv): worn/2.csv."]


@pytest.mark.parametrize("out", [".", "out", "results/rig"])
def test_results_models_and_pictures_are_no_classes(rig, caplog, out):
    written = [
        ".faultgraph",
        "results.csv",
        "history/results.1.csv",
        "tables/accuracy.csv",
        "tables/accuracy.tex",
    ]
    written += [
        "figures/ranks.pdf",
        f"runs/{'a' * 32}.safetensors",
        f"failures/{'a' * 32}.txt",
        "report.html",
    ]
    for name in written:
        write(rig / out / name)
    for name in ("model/model.json", "model/weights.safetensors", "model/a.onnx", "results/inspect/rig.png"):
        write(rig / name)
    write(rig / "failures/1.csv")
    assert names(rig) == {"failures/1.csv"} and not warnings_in(caplog)


@pytest.mark.parametrize(
    ("first", "second"), [("acc_x,acc_y", "acc_y,acc_x"), ("ch1,ch2", "ch2,ch1"), ("acc,b", "mic,b")]
)
def test_an_index_must_mean_one_signal_in_all_files(rig, first, second):
    write(rig / "good/1.csv", first)
    write(rig / "worn/1.csv", second)
    with pytest.raises(DataError, match=f"Channel 0 is '{first.split(',')[0]}' in good/1.csv but .* by name"):
        load_dataset(rig, channels=[0])
    assert len(load_dataset(rig, channels=[first.split(",")[1]]).recordings) == 2


def test_numbered_names_join_in_silence(rig, caplog):
    write(rig / "good/1.csv", "X097_DE,X097_FE")
    write(rig / "worn/1.csv", "X105_DE,X105_FE")
    assert load_dataset(rig, channels=[1]).channels == ("FE",) and not warnings_in(caplog)


def test_lone_signals_join_with_a_warning_that_gives_both_names(rig, caplog):
    write(rig / "worn/1.csv", "motor current")
    assert names(rig) == set()
    assert "'acc' in good/1.csv but 'motor current' in worn/1.csv" in warnings_in(caplog)


@pytest.mark.parametrize(("takes", "points"), [(40, 100), (1, 3000), (2, 700)])
def test_short_files_get_a_brief_message_with_settings_that_work(rig, takes, points):
    for label in ("good", "worn"):
        for take in range(1, takes + 1):
            write(rig / label / f"{take}.csv", points=points + take)
    with pytest.raises(DataError, match=f"{2 * takes} of the") as caught:
        load_dataset(rig, min_length=10240)
    assert len(str(caught.value)) < 300
    window, nodes = map(int, re.search(r"window=(\d+) and nodes=(\d+)", str(caught.value)).groups())
    assert make_tasks(load_dataset(rig, min_length=window * nodes), Protocol(window=window, nodes=nodes))


def test_many_different_faults_get_a_brief_message(rig):
    for take in range(60):
        np.save(rig / f"worn/{take}.npy", np.r_[np.ones(take), np.nan])
    with pytest.raises(DataError, match=r"(?s)60 of the 62 files.* more problems") as caught:
        load_dataset(rig)
    assert str(caught.value).count("\n") < 15


def test_clocks_that_drift_are_one_rate(tmp_path):
    for label, rate in (("good", 100), ("worn", 100.07)):
        (tmp_path / label).mkdir()
        np.savez(tmp_path / label / "a.npz", time=np.arange(64) / rate, acc=np.sin(np.arange(64)))
    for dataset in (load_dataset(tmp_path), load_dataset(tmp_path, sample_rate=100)):
        assert (dataset.sample_rate, dataset.band_limited) == (100, False)
