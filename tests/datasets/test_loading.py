import logging
import os
import pickle
import subprocess
import sys
from dataclasses import replace
from multiprocessing.reduction import ForkingPickler

import numpy as np
import pytest

from faultgraph.datasets import DataError, cache, from_arrays, load_dataset, memory
from faultgraph.datasets.sources import assembly


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("FAULTGRAPH_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def rig(tmp_path):
    (tmp_path / "rig").mkdir()
    return tmp_path / "rig"


def save(path, values, **settings):
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savez(path, x=values, **settings) if settings else np.save(path, values)


def test_every_file_lands_under_its_own_class_and_condition(rig):
    cells = [(condition, label) for condition in ("5Hz", "10Hz", "20Hz") for label in ("a", "b")]
    for constant, (condition, label) in enumerate(cells):
        save(rig / condition / label / "take.npy", np.full(100, constant))
    dataset = load_dataset(rig)
    assert [(r.condition, r.label) for r in dataset.recordings] == cells
    assert [set(r.samples[0]) for r in dataset.recordings] == [{constant} for constant in range(6)]

    (rig / "5Hz/a/take.npy").write_bytes(b"never read")
    assert load_dataset(rig, conditions=["20hz", "10Hz"]).conditions == ("10Hz", "20Hz")
    with pytest.raises(DataError, match=r"no condition '30Hz'. Choose from: 5Hz, 10Hz, 20Hz"):
        load_dataset(rig, conditions=["30Hz"])


def test_clutter_is_passed_over_and_takes_are_in_natural_order(rig):
    for take in (10, 2, 1):
        save(rig / "a" / f"take{take}.npy", np.full(9, take))
    for name in (
        "README.txt",
        "a/Readme",
        "a/._take1.npy",
        "a/Thumbs.db",
        ".git/x/y.csv",
        "__MACOSX/a/b.npy",
    ):
        (rig / name).parent.mkdir(parents=True, exist_ok=True)
        (rig / name).write_text("clutter")
    assert [r.samples[0, 0] for r in load_dataset(rig).recordings] == [1, 2, 10]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ([], "no recordings in .*manifest.csv.*LABEL/FILE"),
        (["x.npy"], "Nothing gives a label to x.npy"),
        (["a/x.npy", "slow/b/y.npy"], "fit no layout: .*a/x.npy"),
        (["slow/ok/x.npy", "fast/OK/y.npy"], "Spell them alike"),
    ],
)
def test_a_folder_without_a_layout_says_what_is_expected(rig, files, message):
    for name in files:
        save(rig / name, np.ones(9))
    with pytest.raises(DataError, match=message):
        load_dataset(rig)


def test_an_unknown_source_lists_the_sets():
    with pytest.raises(DataError, match=r"Did you mean cwru\?.*sim_gearbox"):
        load_dataset("crwu")
    with pytest.raises(DataError, match=r"known set\. The sets are"):
        load_dataset("pump_rig")


def test_one_message_names_every_bad_file_and_the_cache_is_untouched(rig, store):
    for place, name in enumerate(("a/1", "a/2", "b/3")):
        save(rig / f"{name}.npy", np.full(2000, place))
    load_dataset(rig)
    before = {path: path.read_bytes() for path in store.rglob("*.npy")}

    os.truncate(rig / "a/2.npy", 1000)
    save(rig / "b/nan.npy", np.r_[np.ones(2000), np.nan])
    save(rig / "b/short.npy", np.ones(1023))
    (rig / "b/pointer.mat").write_text("version https://git-lfs.github.com/spec/v1\n")
    (rig / "b/psd.csv").write_text("Frequency,PSD\n0,1.5\n1,2.5\n2,0.5\n")
    (rig / "b/sheet.xlsx").write_bytes(b"PK")
    with pytest.raises(DataError) as caught:
        load_dataset(rig, min_length=1024)
    for part in (
        *(
            "6 of the 8 files",
            "a/2.npy: is cut short",
            "b/nan.npy: point 2001",
            "b/pointer.mat: is a Git LFS",
        ),
        *(
            "b/short.npy: has 1023 points, and one sample needs 1024",
            "b/psd.csv: is a spectrum",
            "sheet.xlsx",
        ),
    ):
        assert part in str(caught.value)
    assert len(before) == 3 and all(path.read_bytes() == content for path, content in before.items())


def test_mixed_rates_are_resampled_to_the_lowest(rig, caplog):
    for label, rate in (("a", 48000), ("b", 12000)):
        save(
            rig / label / "take.npz", np.sin(2 * np.pi * 300 * np.arange(rate // 4) / rate), sample_rate=rate
        )
    with caplog.at_level(logging.INFO, "faultgraph"):
        dataset = load_dataset(rig)
    fast, slow = dataset.recordings
    assert (dataset.sample_rate, fast.original_rate, fast.length) == (12000, 48000, 3000)
    np.testing.assert_allclose(fast.samples[0, 10:-10], slow.samples[0, 10:-10], atol=2e-3)
    assert "from 48000 Hz to 12000 Hz" in caplog.text
    with pytest.raises(DataError, match=r"a/take.npz: has 3000 points after resampling"):
        load_dataset(rig, min_length=4000)
    with pytest.raises(DataError, match="12000 Hz, 48000 Hz"):
        load_dataset(rig, sample_rate=12000)


def test_a_rate_is_known_for_all_recordings_or_for_none(rig):
    save(rig / "a/take.npy", np.ones(50))
    assert load_dataset(rig).sample_rate is None
    save(rig / "b/take.npz", np.zeros(50), sample_rate=800)
    with pytest.raises(DataError, match=r"a/take.npy: has no sample rate"):
        load_dataset(rig)
    assert load_dataset(rig, sample_rate=800).sample_rate == 800


def test_uneven_times_need_a_declared_rate(rig):
    save(rig / "a/take.npz", np.ones(100), time=np.r_[np.arange(50), np.arange(50) + 80] / 100)
    with pytest.raises(DataError, match="gaps or are uneven"):
        load_dataset(rig)
    assert load_dataset(rig, sample_rate=100).sample_rate == 100


def test_a_second_load_parses_nothing_even_after_a_move(rig, monkeypatch):
    save(rig / "a/take.npy", np.arange(100.0))
    first = load_dataset(rig)
    monkeypatch.setattr(assembly, "read_file", None)
    second = load_dataset(rig.rename(rig.with_name("moved")))
    assert second.fingerprint == first.fingerprint == from_arrays([np.arange(100)], ["a"]).fingerprint
    samples = second.recordings[0].samples
    assert not samples.flags.owndata and not samples.flags.writeable


@pytest.mark.parametrize("settled_ns", [0, cache.SETTLED_NS])
def test_an_edit_that_keeps_size_and_date_is_seen(rig, monkeypatch, settled_ns):
    monkeypatch.setattr(cache, "SETTLED_NS", settled_ns)
    save(path := rig / "a/take.npy", np.zeros(100))
    load_dataset(rig)
    status = path.stat()
    while path.stat().st_ctime_ns == status.st_ctime_ns:
        save(path, np.ones(100))
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
        if settled_ns:
            break
    assert load_dataset(rig).recordings[0].samples.min() == 1


def test_channels_are_part_of_the_key(rig):
    save(rig / "a/take.npy", [np.zeros(50), np.ones(50)])
    assert [load_dataset(rig, channels=place).recordings[0].samples.max() for place in (0, 1)] == [0, 1]


@pytest.mark.parametrize("suffix", ["npy", "json"])
def test_a_damaged_entry_is_made_again(rig, store, suffix):
    save(rig / "a/take.npy", np.arange(100.0))
    load_dataset(rig)
    entry = next(store.rglob(f"*.{suffix}"))
    os.truncate(entry, entry.stat().st_size - 8)
    np.testing.assert_array_equal(load_dataset(rig).recordings[0].samples[0], np.arange(100))
    np.testing.assert_array_equal(np.load(next(store.rglob("*.npy")))[0], np.arange(100))


def test_an_unwritable_cache_names_the_setting(rig, store):
    save(rig / "a/take.npy", np.ones(9))
    store.write_text("a file in its place")
    with pytest.raises(DataError, match="FAULTGRAPH_CACHE"):
        load_dataset(rig)


def test_large_recordings_pass_through_a_scratch_file(rig, store, monkeypatch):
    monkeypatch.setattr(memory, "HEAP_BYTES", 0)
    save(rig / "a/take.npy", np.arange(100.0))
    np.testing.assert_array_equal(load_dataset(rig).recordings[0].samples[0], np.arange(100))
    assert all(child.is_dir() for child in store.iterdir())


def test_local_workers_get_references_and_other_pickles_get_values(rig):
    save(rig / "a/take.npy", np.arange(200_000.0).reshape(2, -1))
    dataset = load_dataset(rig, channels=[0, 1])
    whole = dataset.recordings[0]
    assert len(ForkingPickler.dumps(dataset)) < 2000 < 800_000 < len(pickle.dumps(dataset))
    for samples in (whole.samples, whole.samples[1:], whole.samples[:, ::2], -whole.samples):
        sent = pickle.loads(ForkingPickler.dumps(replace(whole, samples=samples)))
        np.testing.assert_array_equal(sent.samples, samples)


def test_more_files_than_may_be_open_and_no_torch(rig):
    pytest.importorskip("resource")
    for take in range(80):
        save(rig / "a" / f"{take}.npy", np.full(9, take))
    script = (
        "import resource, sys; resource.setrlimit(resource.RLIMIT_NOFILE, (40, 40));"
        "from faultgraph.datasets import load_dataset;"
        "print(sum(r.samples[0, 0] for r in load_dataset(sys.argv[1]).recordings), 'torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script, rig], text=True) == "3160.0 False\n"
