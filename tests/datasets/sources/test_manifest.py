import unicodedata

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from faultgraph.datasets import DataError, load_dataset
from faultgraph.datasets.sources.manifest import read_manifest

HEADER = "file,label,condition,specimen,sample_rate_hz,channel\n"
CLEAN = HEADER + "raw/b.npz,gesund,slow,p1,12000,x;y\nraw/zähne.npz,Zähne,slow,p2,12000,x;y\n"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rig")
    (folder / "raw").mkdir()
    for level, name in enumerate(["b", "zähne"]):
        np.savez(folder / "raw" / f"{name}.npz", x=np.full(50, level), y=np.full(50, level + 10))
    return folder


@pytest.fixture(scope="module")
def load(folder):
    def load(text):
        (folder / "Manifest.CSV").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_dataset(folder)

    return load


SAME = {
    "clean": CLEAN,
    "excel utf-8": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "excel ansi": CLEAN.encode("cp1252"),
    "excel unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "semicolons": "sep=;\n" + CLEAN.replace("x;y", '"x!y"').translate(str.maketrans(",!", ";;")),
    "decimal comma": CLEAN.replace(",", "\t").replace("12000", "1,20E+04"),
    "titles and empty rows": "Rig, 2024,,\n,,\n" + CLEAN.replace("\n", "\n,,,,,\n# note\n"),
    "typed header": " File ,LABEL,Condition,Specimen,Sample rate (Hz),Channels\n" + CLEAN[len(HEADER) :],
    "spaces": CLEAN.replace(",", " , ").replace(";", "; "),
    "other columns": "".join(f"n,{line},,\n" for line in CLEAN.splitlines()),
    "unit row": CLEAN.replace(HEADER, HEADER + ",,,,Hz,\n"),
    "windows paths": CLEAN.replace("raw/b", "RAW\\B"),
    "macos names": unicodedata.normalize("NFD", CLEAN),
    "kilohertz": CLEAN.replace("12000", "12 kHz"),
    "grouped": CLEAN.replace("12000", '"12,000.0"'),
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_every_way_of_saving_gives_the_same_set(load, text):
    dataset = load(text)
    found = [(r.label, r.condition, r.specimen, r.samples[:, 0].tolist()) for r in dataset.recordings]
    assert found == [("gesund", "slow", "p1", [0, 10]), ("Zähne", "slow", "p2", [1, 11])]
    assert (dataset.sample_rate, dataset.channels) == (12000, ("x", "y"))


REFUSED = {
    "no label column": (CLEAN.replace("label", "kind"), "columns file and label"),
    "two label columns": (CLEAN.replace("specimen", "Label"), "2 columns named label"),
    "no rows": (HEADER, "lists no files"),
    "no label": (CLEAN.replace("gesund", ""), "line 2 has no label"),
    "no condition": (CLEAN.replace("slow,p2", ",p2"), "line 3 has no condition"),
    "formula error": (CLEAN.replace("gesund", "#N/A"), "line 2 has '#N/A' as its label"),
    "open quote": (CLEAN.replace("gesund", '"gesund'), "close its quotes"),
    "ambiguous rate": (CLEAN.replace("12000", "12.000"), "line 2 .*'12.000'(.|\n)*line 3"),
    "negative rate": (CLEAN.replace("12000", "-1"), "positive number"),
    "one rate missing": (CLEAN.replace("p1,12000", "p1,"), "b.npz: has no sample rate"),
    "unquoted channels": (CLEAN.replace(",", ";"), "Put quotes around"),
    "listed twice": (CLEAN + "./raw/b.npz,Zähne,slow,p2,12000,x;y\n", "line 4 repeats .* from line 2"),
    "two spellings": (CLEAN.replace("Zähne", "Gesund"), "'gesund' .* but 'Gesund'"),
    "missing file": (CLEAN.replace("b.npz", "c.npz"), "raw/c.npz: does not exist"),
    "fewer channels": (CLEAN.replace("x;y", "x", 1), "channels selected"),
}


@pytest.mark.parametrize(("text", "message"), REFUSED.values(), ids=REFUSED)
def test_faults_are_refused_with_their_cause(load, text, message):
    with pytest.raises(DataError, match=message):
        load(text)


def test_labels_stay_text_and_rows_keep_their_order(load):
    dataset = load("file,label,channel\nraw/zähne.npz,007,x\nraw/b.npz,NA,x\nraw/b.npz,7,y\n")
    assert (dataset.classes, dataset.conditions, dataset.sample_rate) == (("007", "NA", "7"), ("all",), None)


@pytest.mark.parametrize(
    ("name", "typed"), [("condition", "conditon"), ("sample_rate_hz", "Sample rate kHz")]
)
def test_a_column_that_is_almost_one_of_ours_is_pointed_out(load, caplog, name, typed):
    load(CLEAN.replace(name, typed))
    assert f"{typed!r} is ignored. If it is meant as {name}" in caplog.text


def test_speed_bearing_and_rig_are_kept_as_written_and_never_refused(tmp_path):
    for name in "ab":
        np.save(tmp_path / name, np.full(9, ord(name)))
    (tmp_path / "manifest.csv").write_text(
        "file;label;Speed (rpm);Bearing type;Rig\na.npy;a;1797,5;6205;Test  bed\nb.npy;b;#N/A;;\n"
    )
    found = [(one.speed_rpm, one.bearing_type, one.rig) for one in load_dataset(tmp_path).recordings]
    assert found == [("1797,5", "6205", "Test bed"), ("#N/A", None, None)]


def test_a_workbook_is_not_passed_over(tmp_path):
    (tmp_path / "manifest.xlsx").write_bytes(b"PK")
    with pytest.raises(DataError, match=r"manifest\.xlsx is cut short"):
        load_dataset(tmp_path)


@settings(max_examples=300)
@given(
    st.lists(
        st.sampled_from([*',;\t "\n\r\\/#.\0', "raw/b.npz", "a", "1e999", "12,0", "é", "x" * 300]),
        max_size=25,
    )
)
def test_any_text_is_read_or_refused(folder, pieces):
    (path := folder / "other.csv").write_text(HEADER + "".join(pieces), encoding="utf-8")
    try:
        entries = read_manifest(path)
    except DataError as error:
        assert "other.csv" in str(error)
    else:
        assert entries and all(entry.label and entry.condition for entry in entries)
