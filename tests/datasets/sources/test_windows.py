"""Tables with a labelled window in each row."""

import pickle
from multiprocessing.reduction import ForkingPickler

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from faultgraph.datasets import DataError, load_dataset, read_recording

RNG = np.random.default_rng(0)
POINTS = RNG.normal(size=(300, 48)).round(3)
SORTED = np.repeat([0, 1], [200, 100])
NAMES = np.array(["healthy", "outer race"])[SORTED]


def table(labels=SORTED, points=POINTS, prefix=""):
    return pd.DataFrame(points).add_prefix(prefix).assign(label=labels)


WRITERS = {
    "ucr.tsv": lambda path: np.savetxt(path, np.c_[SORTED, POINTS], "%g", "\t"),
    "old_ucr.txt": lambda path: np.savetxt(path, np.c_[SORTED, POINTS], "%16.7e"),
    "label_last.csv": lambda path: np.savetxt(path, np.c_[POINTS, SORTED], delimiter=","),
    "pandas.csv": lambda path: table().to_csv(path, index=False),
    "pandas_index.csv": lambda path: table(NAMES).to_csv(path),
    "text_first.csv": lambda path: table(NAMES).set_index("label").to_csv(path),
    "bare_text.csv": lambda path: table(NAMES).to_csv(path, index=False, header=False),
    "german.csv": lambda path: table(NAMES, prefix="x").to_csv(path, index=False, sep=";", decimal=","),
    "kaggle.csv": lambda path: (
        table(prefix="X").rename(columns={"label": "y"}, index="id{}".format).to_csv(path)
    ),
    "table.parquet": lambda path: table(NAMES, prefix="t").to_parquet(path),
    "arrays.npz": lambda path: np.savez(path, X=POINTS, y=SORTED),
    "arrays.mat": lambda path: savemat(path, {"data": POINTS.T, "labels": SORTED}),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_table_of_windows_is_a_data_set_and_no_recording(tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    dataset = load_dataset(path, min_length=10240)
    assert dataset.windowed and dataset.classes in (("0", "1"), ("healthy", "outer race"))
    np.testing.assert_array_equal(dataset.class_indices, SORTED)
    np.testing.assert_allclose([one.samples[0] for one in dataset.recordings], POINTS, rtol=1e-6)
    with pytest.raises(DataError, match="labelled window in each row, so it is a data set"):
        read_recording(path, 0)


def test_a_folders_tables_are_joined_with_the_test_table_last(tmp_path):
    for name, level in (("Ford_TEST.tsv", 2), ("Ford_TRAIN.tsv", 1)):
        np.savetxt(tmp_path / name, np.c_[[1, -1] * 6, level + RNG.random((12, 500)) / 2], "%g", "\t")
    dataset = pickle.loads(ForkingPickler.dumps(load_dataset(tmp_path, sample_rate=100)))
    assert [int(one.samples.min()) for one in dataset.recordings] == [1] * 12 + [2] * 12
    assert (set(dataset.classes), dataset.sample_rate) == ({"1", "-1"}, 100)
    assert len({id(one.samples.base) for one in dataset.recordings}) == 2


@pytest.mark.parametrize(
    ("recording", "header"),
    [
        (table(prefix="ch"), True),
        (table(prefix="x").assign(time=np.arange(300) / 100), True),
        (table(points=POINTS.cumsum(0).round(3)), False),
    ],
)
def test_a_recording_of_many_channels_with_a_label_column_is_still_one(tmp_path, recording, header):
    recording.to_csv(tmp_path / "a.csv", index=False, header=header)
    np.testing.assert_allclose(read_recording(tmp_path / "a.csv", 0).samples[0], recording.iloc[:, 0])


@pytest.mark.parametrize(
    ("faulty", "message"),
    [
        (
            table(prefix="x").rename(columns={"label": "fault"}).assign(state=SORTED),
            "fault, state could each",
        ),
        (table(np.r_[["", "a"], NAMES[2:]], prefix="x"), "window 1 has no label"),
        (table(np.r_[["Healthy"], NAMES[1:]], prefix="x"), "Spell them alike"),
    ],
)
def test_doubtful_labels_are_refused(tmp_path, faulty, message):
    faulty.to_csv(tmp_path / "a.csv", index=False)
    with pytest.raises(DataError, match=message):
        load_dataset(tmp_path / "a.csv")
