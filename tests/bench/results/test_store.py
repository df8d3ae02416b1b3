import errno
import io
import json
import os

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from faultgraph.bench import load_results
from faultgraph.bench.errors import UsageError
from faultgraph.bench.results.records import Record
from faultgraph.bench.results.store import Store
from faultgraph.bench.tables.spreadsheet import csv_bytes

RECORD = Record({"loss": 0.25}, {"test/中 a/ids": np.arange(5, dtype=np.uint64), "x": np.eye(3)[:, ::2]})


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("store") / "a" / "b" / "c")
    with store.locked():
        store.save("key", RECORD)
    return store


def test_a_record_comes_back_whole(stored):
    record = stored.load("key")
    assert record.facts == RECORD.facts
    for name, array in RECORD.arrays.items():
        np.testing.assert_array_equal(record.arrays[name], array, strict=True)


@settings(max_examples=200)
@given(data=st.data())
def test_a_damaged_record_is_never_served(stored, data):
    content = bytearray((stored.folder / "runs" / "key.safetensors").read_bytes())
    position = data.draw(st.integers(0, len(content) - 1))
    if data.draw(st.booleans()):
        del content[position:]
    else:
        content[position] ^= data.draw(st.integers(1, 255))
    (stored.folder / "runs" / "damaged.safetensors").write_bytes(content)
    if record := stored.find("damaged"):  # only the header's padding can change unnoticed
        assert record.facts == RECORD.facts
        np.testing.assert_array_equal(record.arrays["x"], RECORD.arrays["x"])


def test_a_replaced_record_is_kept(tmp_path):
    store = Store(tmp_path)
    with store.locked():
        store.save("key", RECORD)
        earlier = (tmp_path / "runs" / "key.safetensors").read_bytes()
        store.retire("key")
        store.save("key", Record({"loss": 1.0}))
    assert store.load("key").facts == {"loss": 1.0}
    assert [path.read_bytes() for path in (tmp_path / "history").iterdir()] == [earlier]


def test_a_full_disk_harms_nothing_and_names_the_file(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    store = Store(tmp_path)
    with store.locked():
        store.save("key", RECORD)
        monkeypatch.setattr(os, "fsync", full)
        with pytest.raises(OSError, match=r"No space.*runs/key\.safetensors"):
            store.save("key", Record({}))
    assert store.load("key").facts == RECORD.facts
    assert not list(tmp_path.rglob("*.partial"))


def test_a_second_writer_is_turned_away(tmp_path):
    with Store(tmp_path).locked(), pytest.raises(UsageError, match="Another faultgraph command"):
        Store(tmp_path).locked().__enter__()
    with Store(tmp_path).locked():
        pass


@settings(max_examples=60)
@given(data=st.data())
def test_a_damaged_study_gives_a_table_or_one_error(make_results, data):
    folder = make_results({"a": 0.9}, seeds=1, samples=8).folder
    manifest = json.loads((folder / "study.json").read_text())
    part = data.draw(st.sampled_from([manifest, manifest["rows"][0], *manifest["datasets"].values()]))
    part[data.draw(st.sampled_from(sorted(part)))] = data.draw(
        st.sampled_from([None, "", "x", 2, [], {}, ["../x"]])
    )
    (folder / "study.json").write_text(json.dumps(manifest))
    try:
        assert len(load_results(folder)) == 1
    except UsageError as error:
        assert str(folder) in str(error)


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    (tmp_path / "study.json").write_text('{"format": "faultgraph-study", "version": 99}')
    with pytest.raises(UsageError, match=r"format version 99.*upgrade"):
        load_results(tmp_path)


def test_text_is_never_a_formula_and_numbers_stay_numbers():
    table = pd.DataFrame({"=name": ["=1+1", "@x", "-4", "内圈"], "snr": [-4.0, 0.0, None, 1.0]})
    back = pd.read_csv(io.BytesIO(csv_bytes(table)))
    assert back["'=name"].tolist() == ["'=1+1", "'@x", "-4", "内圈"]
    pd.testing.assert_series_equal(back["snr"], table["snr"])
