import logging
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from faultgraph.datasets.corruptions import white_noise
from faultgraph.datasets.dataset import Dataset, LabelledRecording
from faultgraph.datasets.errors import DataError
from faultgraph.datasets.resampling import GAP
from faultgraph.datasets.samples import disjoint_samples, overlapping
from faultgraph.datasets.splits import Protocol
from faultgraph.datasets.tasks import make_tasks

SMALL = {"window": 32, "nodes": 2}
LENGTH = 64


def numbered(lengths, classes="ab", conditions=("x", "y")):
    """Every raw point has a value of its own. Recording i of each group is of that class's specimen i."""
    recordings, first = [], 0
    for condition in conditions:
        for label in classes:
            for take, length in enumerate(lengths):
                values = np.arange(first, first + length, dtype=np.float32)[None]
                name = f"{condition}/{label}/{take}"
                recordings.append(LabelledRecording(name, values, name, label, condition, f"{label}{take}"))
                first += length
    return Dataset("numbered", tuple(recordings), tuple(classes), tuple(conditions), ("signal",), None)


def points(dataset, samples):
    return samples.read(dataset).ravel().tolist()


def owners(dataset, samples, field):
    return {getattr(dataset.recordings[index], field) for index in samples.recordings}


@settings(max_examples=300)
@given(
    lengths=st.lists(st.integers(LENGTH, 14 * LENGTH), min_size=1, max_size=5),
    split=st.sampled_from(["time", "condition", "transfer", "specimen", "random"]),
    pooled=st.sampled_from([None, True, False]),
    folds=st.sampled_from([None, None, 2, 3]),
    stride=st.none() | st.integers(5, 100),
    budget=st.sampled_from([None, None, 2, 4]),
)
def test_no_raw_point_lies_on_two_sides(lengths, split, pooled, folds, stride, budget):
    dataset = numbered(lengths, conditions="xyz")
    protocol = Protocol(split, pooled=pooled, folds=folds, stride=stride, budget=budget, **SMALL)
    try:
        tasks = make_tasks(dataset, protocol)
    except DataError:
        assume(False)
    for task in tasks:
        held_out = [p for side in [task.validation, *task.tests.values()] for p in points(dataset, side)]
        assert len(held_out) == len(set(held_out))
        assert not set(held_out) & set(points(dataset, task.train))
        for side in [task.train, task.validation, *task.tests.values()]:
            assert owners(dataset, side, "label") == {"a", "b"}
        separate = {"condition": "condition", "transfer": "condition", "specimen": "specimen"}.get(split)
        for test in task.tests.values() if separate else []:
            seen = owners(dataset, task.train, separate) | owners(dataset, task.validation, separate)
            assert not seen & owners(dataset, test, separate)


def test_ten_samples_split_six_two_two_in_time_order():
    dataset = numbered([10 * LENGTH], conditions="x")
    (task,) = make_tasks(dataset, Protocol(stride=LENGTH, **SMALL))
    first = [
        side.starts[side.recordings == 0] // LENGTH for side in (task.train, task.validation, task.tests["x"])
    ]
    assert [side.tolist() for side in first] == [[0, 1, 2, 3, 4, 5], [6, 7], [8, 9]]


def test_overlap_is_cut_after_the_split():
    ramp = disjoint_samples(numbered([4096]), 0, 1024)
    assert overlapping(ramp[:3], 512).starts.tolist() == [0, 512, 1024, 1536, 2048]
    assert ramp[3:].starts.tolist() == [3072]
    assert (len(overlapping(ramp, 512)), len(overlapping(ramp, 1024))) == (7, 4)


@pytest.mark.parametrize(("samples", "stride"), [(11, LENGTH // 5), (40, LENGTH // 2), (100, LENGTH)])
def test_training_samples_overlap_only_where_data_is_scarce(samples, stride):
    assert make_tasks(numbered([samples * LENGTH]), Protocol(**SMALL))[0].stride == stride


@pytest.mark.parametrize("takes", [2, 3, 5, 10])
def test_time_holds_out_whole_later_recordings(takes):
    dataset = numbered([4 * LENGTH] * takes, conditions="x")
    (task,) = make_tasks(dataset, Protocol(**SMALL))
    tested = task.tests["x"].recordings
    assert tested[tested < takes].min() == takes - max(1, takes // 5)
    assert not set(tested) & {*task.train.recordings, *task.validation.recordings}


@pytest.mark.parametrize("split", ["time", "random", "specimen"])
@pytest.mark.parametrize("lengths", [[11 * LENGTH + 7], [3 * LENGTH] * 4])
def test_folds_test_every_sample_once(split, lengths):
    dataset = numbered(lengths * (3 if split == "specimen" else 1))
    tasks = make_tasks(dataset, Protocol(split, folds=3, **SMALL))
    tested = np.concatenate([test.ids(dataset) for task in tasks for test in task.tests.values()])
    assert len(tested) == len(set(tested)) == sum(r.length // LENGTH for r in dataset.recordings)


@pytest.mark.parametrize(
    ("split", "pooled", "expected"),
    [
        ("time", None, [("x", "x"), ("y", "y")]),
        ("time", True, [("all", "all")]),
        ("condition", None, [("others", "x"), ("others", "y")]),
        ("condition", True, [("others", "all"), ("others", "all")]),
        ("transfer", None, [("x", "y"), ("y", "x")]),
        ("transfer", True, [("x", "others"), ("y", "others")]),
        ("specimen", None, [("others", "fold 1"), ("others", "fold 2")]),
        ("specimen", False, [("others", f"{c} fold {f}") for c in "xy" for f in (1, 2)]),
    ],
)
def test_task_names(split, pooled, expected):
    tasks = make_tasks(numbered([5 * LENGTH] * 2), Protocol(split, pooled=pooled, **SMALL))
    assert [(task.train_on, *task.tests) for task in tasks] == expected


def test_a_budget_counts_disjoint_samples_and_keeps_the_steps():
    dataset = numbered([20 * LENGTH], conditions="x")
    (full,), (few,), (more,) = (make_tasks(dataset, Protocol(budget=b, **SMALL)) for b in (None, 4, 16))
    for task, budget in [(few, 4), (more, 16)]:
        used = points(dataset, task.train) + points(dataset, task.validation)
        assert len(used) == len(set(used)) == 2 * budget * LENGTH
        assert task.epoch_samples == len(full.train)
        assert task.tests["x"].starts.tolist() == full.tests["x"].starts.tolist()
    assert set(few.train.ids(dataset)) <= set(more.train.ids(dataset))
    with pytest.raises(DataError, match="budget=17 is more than the 16"):
        make_tasks(dataset, Protocol(budget=17, **SMALL))


def test_filtered_sides_share_no_raw_point():
    filtered = replace(numbered([10 * (LENGTH + GAP)], conditions="x"), band_limited=True)
    (task,) = make_tasks(filtered, Protocol(stride=1, **SMALL))
    assert task.validation.starts.min() - (task.train.starts.max() + LENGTH) >= GAP


def test_a_copied_file_is_left_out(caplog):
    dataset = numbered([5 * LENGTH], conditions="x")
    copy = replace(dataset.recordings[0], name="copy")
    with caplog.at_level(logging.WARNING):
        (task,) = make_tasks(replace(dataset, recordings=(*dataset.recordings, copy)), Protocol(**SMALL))
    assert points(dataset, task.train) == points(dataset, make_tasks(dataset, Protocol(**SMALL))[0].train)
    assert "copy is a copy of x/a/0" in caplog.text


def test_one_signal_under_two_conditions_is_refused():
    dataset = numbered([5 * LENGTH])
    recordings = (*dataset.recordings[:3], replace(dataset.recordings[1], name="twin", condition="y"))
    with pytest.raises(DataError, match="x/b/0 and twin hold the same signal"):
        make_tasks(replace(dataset, recordings=recordings), Protocol("transfer", **SMALL))


@pytest.mark.parametrize("split", ["time", "condition", "transfer"])
def test_a_missing_class_names_the_options(split):
    dataset = numbered([5 * LENGTH])
    with pytest.raises(DataError, match=r"no sample of b.*conditions=.*pooled=true"):
        make_tasks(replace(dataset, recordings=dataset.recordings[:3]), Protocol(split, **SMALL))


@pytest.mark.parametrize(
    ("dataset", "protocol", "message"),
    [
        (numbered([1023]), Protocol(nodes=1), "x/a/0 has 1023 points, and one sample needs 1024"),
        (numbered([2 * LENGTH]), Protocol(**SMALL), "gives 2 samples.*needs 3; lower window or nodes"),
        (numbered([4 * LENGTH]), Protocol(folds=5, **SMALL), "too few for folds=5"),
        (numbered([4 * LENGTH]), Protocol("transfer", folds=2, **SMALL), "no effect"),
        (numbered([4 * LENGTH], conditions="x"), Protocol("condition", **SMALL), "at least 2 conditions"),
        (numbered([4 * LENGTH]), Protocol("specimen", **SMALL), "each class of numbered has 1"),
        (numbered([4 * LENGTH], classes="a"), Protocol(**SMALL), "only the class a"),
    ],
)
def test_impossible_splits_say_what_to_change(dataset, protocol, message):
    with pytest.raises(DataError, match=message):
        make_tasks(dataset, protocol)


def test_noise_has_the_asked_power_about_the_mean_and_belongs_to_the_sample():
    tone = (1000 + 3 * np.sin(np.arange(80_000) / 5))[None].astype(np.float32)
    dataset = Dataset("tone", (LabelledRecording("t", tone, "t", "a"),), ("a",), ("all",), ("s",), None)
    samples = disjoint_samples(dataset, 0, 20_000)
    clean, noisy = samples.read(dataset), samples.read(dataset, white_noise(-4))
    assert 10 * np.log10(clean.var(2) / (noisy - clean).var(2)) == pytest.approx(-4, abs=0.15)
    np.testing.assert_array_equal(samples[2:3].read(dataset, white_noise(-4)), noisy[2:3])
    assert abs(np.corrcoef((noisy - clean)[:2, 0])[0, 1]) < 0.03
    np.testing.assert_array_equal(samples.read(dataset).ravel(), tone.ravel())
