import logging
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from faultgraph.datasets import from_arrays, load_dataset
from faultgraph.datasets.classes import regroup
from faultgraph.datasets.dataset import Dataset, LabelledRecording
from faultgraph.datasets.errors import DataError
from faultgraph.datasets.resampling import GAP
from faultgraph.datasets.rigs import join_rigs, window_for_turns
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
    budget=st.sampled_from([None, None, 1, 2, 4]),
    unlabelled=st.sampled_from([0, 0, 0.3, 0.9]),
)
def test_no_raw_point_lies_on_two_sides(lengths, split, pooled, folds, stride, budget, unlabelled):
    dataset = numbered(lengths, conditions="xyz")
    protocol = Protocol(
        split, pooled=pooled, folds=folds, stride=stride, budget=budget, unlabelled=unlabelled, **SMALL
    )
    try:
        tasks = make_tasks(dataset, protocol)
    except DataError:
        assume(False)
    for task in tasks:
        held_out = [p for side in [task.validation, *task.tests.values()] for p in points(dataset, side)]
        assert len(held_out) == len(set(held_out))
        assert not set(held_out) & set(points(dataset, task.train))
        assert list(task.unlabelled) == (list(task.tests) if unlabelled else [])
        for given_side in task.unlabelled.values():
            assert not set(points(dataset, given_side)) & {*held_out, *points(dataset, task.train)}
        for side in [task.train, *[task.validation] * (budget != 1), *task.tests.values()]:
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
        (numbered([9 * LENGTH]), Protocol(class_budget=("a",), **SMALL), "as in a:5; got a"),
        (numbered([9 * LENGTH]), Protocol(class_budget={"a": 50}, **SMALL), "class_budget=50 is more than"),
        (numbered([4 * LENGTH], classes="a"), Protocol(**SMALL), "only the class a"),
    ],
)
def test_impossible_splits_say_what_to_change(dataset, protocol, message):
    with pytest.raises(DataError, match=message):
        make_tasks(dataset, protocol)


def test_domains_are_the_training_conditions():
    dataset = numbered([5 * LENGTH], conditions="xyz")
    task = make_tasks(dataset, Protocol("condition", **SMALL))[1]
    assert task.domains == ("x", "z")
    conditions = [dataset.recordings[index].condition for index in task.train.recordings]
    assert [task.domains[index] for index in task.train_domains] == conditions


def test_unlabelled_is_the_start_of_each_target_recording():
    dataset = numbered([10 * LENGTH])
    task = make_tasks(dataset, Protocol("transfer", unlabelled=0.3, stride=LENGTH, **SMALL))[0]
    assert sorted(task.unlabelled["y"].starts // LENGTH) == [0, 0, 1, 1, 2, 2]
    assert (task.tests["y"].starts // LENGTH).tolist() == 2 * list(range(3, 10))


@given(
    lengths=st.lists(st.sampled_from([1, 1, 2, 7]), min_size=8, max_size=8),
    order=st.permutations(range(8)),
    labels=st.permutations("aaabbbbc"),
    split=st.sampled_from(["transfer", "rig"]),
)
def test_target_labels_choose_no_unlabelled_sample_and_no_order(lengths, order, labels, split):
    rng = np.random.default_rng(0)
    source, target = ([rng.normal(size=n * LENGTH) for n in each] for each in ([9, 9, 9], lengths))

    def unlabelled(target, labels):
        domains = ["x"] * 3 + ["y"] * 8
        known = "abc" if split == "transfer" else "abb"  # a rig's test then leaves out c
        dataset = from_arrays(source + target, [*known, *labels], conditions=domains, rig=domains)
        try:
            tasks = make_tasks(dataset, Protocol(split, unlabelled=0.5, **SMALL))
        except DataError:
            assume(False)
        return next(task.unlabelled["y"] for task in tasks if "y" in task.tests).read(dataset)

    np.testing.assert_array_equal(
        unlabelled(target, "aaabbbbc"), unlabelled([target[i] for i in order], labels)
    )


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"budget": 1}, [1, 1, 1]),
        ({"budget": 2, "class_budget": {"A": 12}}, [12, 2, 2]),
        ({"class_budget": ("b*:1", "c:5")}, [16, 1, 5]),
    ],
)
def test_labels_per_class(settings, expected):
    (task,) = make_tasks(numbered([20 * LENGTH], "abc", "x"), Protocol(**settings, **SMALL))
    assert np.bincount(np.append(task.train_labels, task.validation_labels)).tolist() == expected
    assert set(task.train_labels) == {0, 1, 2}


def test_wrong_labels_are_a_share_of_each_class_and_stay_wrong_under_overlap():
    dataset = numbered([50 * LENGTH], "abc", "x")

    def wrong(share, stride=LENGTH):
        (task,) = make_tasks(dataset, Protocol(wrong_labels=share, stride=stride, **SMALL))
        sides = [(task.train, task.train_labels), (task.validation, task.validation_labels)]
        return [side[side.labels(dataset) != told] for side, told in sides]

    (train, validation), (more, _), (overlapped, _) = wrong(0.2), wrong(0.4), wrong(0.2, LENGTH // 4)
    assert [np.bincount(side.labels(dataset)).tolist() for side in (train, validation)] == [[6] * 3, [2] * 3]
    assert set(train.ids(dataset)) < set(more.ids(dataset))
    middles = set(overlapped.read(dataset)[:, 0, LENGTH // 2])
    assert middles <= set(points(dataset, train))
    assert len(middles) == pytest.approx(4 * len(train), abs=12)


@pytest.mark.parametrize(
    ("classes", "names", "labels"),
    [
        (["c", "A"], ("c", "a"), ["a", "c"]),
        (["sound:a", "faulty:b+c"], ("sound", "faulty"), ["sound", "faulty", "faulty"]),
        ({"faulty": ["b", "c"], "a": "a*"}, ("faulty", "a"), ["a", "faulty", "faulty"]),
    ],
)
def test_classes_are_chosen_merged_and_renamed(classes, names, labels):
    dataset = regroup(numbered([LENGTH], "abc", "x"), classes)
    assert (dataset.classes, [recording.label for recording in dataset.recordings]) == (names, labels)


@pytest.mark.parametrize(
    ("classes", "message"),
    [
        (["a", "d"], "no class 'd'. Choose from: a, b, c"),
        (["x:a+b", "y:b"], "b into both x and y"),
        ([], "no class"),
    ],
)
def test_bad_classes_get_their_cause(classes, message):
    with pytest.raises(DataError, match=message):
        regroup(numbered([LENGTH], "abc"), classes)


@pytest.mark.parametrize("split", ["time", "transfer"])
def test_merging_classes_moves_no_sample_to_another_side(split):
    plain = numbered([10 * LENGTH], "abcd")
    protocol = Protocol(split, stride=LENGTH, **SMALL)
    before, after = (make_tasks(each, protocol)[0] for each in (plain, regroup(plain, ["a", "rest:b+c+d"])))
    assert points(plain, before.train) == points(plain, after.train)


def with_specimens(specimens):
    """Recordings of 3 a, then of 3 b, then of 3 c, under one condition."""
    dataset = numbered([6 * LENGTH] * 3, "abc", "x")
    recordings = [
        replace(r, specimen=name)
        for r, name in zip(dataset.recordings, specimens, strict=True)
        if name != "-"
    ]
    return replace(dataset, recordings=tuple(recordings))


@pytest.mark.parametrize("specimens", ["h--123456", "hh-123456", "hhh123456"])
def test_a_class_with_a_single_part_is_split_in_time_and_says_so(specimens):
    dataset = with_specimens(specimens)
    tasks = make_tasks(dataset, Protocol("specimen", **SMALL))
    tested = [point for task in tasks for test in task.tests.values() for point in points(dataset, test)]
    assert len(tested) == len(set(tested)) == sum(recording.length for recording in dataset.recordings)
    for task in tasks:
        (test,), seen = task.tests.values(), points(dataset, task.train) + points(dataset, task.validation)
        assert not set(seen) & set(points(dataset, test))
        assert owners(dataset, task.train, "specimen") & owners(dataset, test, "specimen") == {"h"}
        assert task.notes[0].startswith("Class a has a single part, so it is split in time")


def test_a_single_part_is_not_tested_as_new_in_its_other_states():
    dataset = with_specimens("h--h12345")
    for task in make_tasks(dataset, Protocol("specimen", **SMALL)):
        assert "x/b/0" not in owners(dataset, *task.tests.values(), "name")


def rig(name, labels, rate, rpm=1200, seconds=3, **described):
    signals = np.random.default_rng(list(name.encode())).normal(size=(len(labels), seconds * rate))
    return from_arrays(signals, labels, sample_rate=rate, speed_rpm=rpm, name=name, **described)


def test_each_rig_is_held_out_with_the_classes_that_both_sides_have():
    joined = join_rigs(
        [
            rig("one", ["ok", "outer", "ball"], 2000, rig="first"),
            rig("also one", ["outer"], 2000, rig="First"),
            rig("two", ["OK", "outer", "inner"], 4000, rpm=600),
            rig("three", ["outer", "inner"], 3000),
        ]
    )
    assert (joined.classes, joined.sample_rate) == (("ok", "outer", "ball", "inner"), 2000)
    assert window_for_turns(joined, nodes=4, window=32) == 1024  # 20 turns at 600 rpm are 4,000 points
    tasks = make_tasks(joined, Protocol("rig", window=256, nodes=4))
    tested = {name: owners(joined, test, "label") for task in tasks for name, test in task.tests.items()}
    assert tested == {"first": {"ok", "outer"}, "two": {"ok", "outer", "inner"}, "three": {"outer", "inner"}}
    for task in tasks:
        seen = owners(joined, task.train, "rig") | owners(joined, task.validation, "rig")
        assert seen == set(task.domains) == set(tested) - set(task.tests)
    assert tasks[0].notes == (
        "Class inner is left out of the test on first, which has no recording of it.",
        "Class ball is left out of the test on first, as no other rig has it.",
    )


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (rig("two", list("ad"), 2000), "joined by name.*:fault"),
        (rig("two", list("ab"), 2000, rig="ONE"), "at least 2 rigs, and one.two has only one"),
        (from_arrays(np.ones((2, 99)), list("ab")), "arrays has no sample rate"),
        (from_arrays(np.ones((2, 2, 99)), list("ab")), "one has 1, arrays has 2"),
    ],
)
def test_rigs_that_cannot_be_joined_say_why(other, message):
    with pytest.raises(DataError, match=message):
        make_tasks(join_rigs([rig("one", list("ab"), 2000), other]), Protocol("rig", **SMALL))


def test_both_ends_of_cwru_are_one_rig_with_18_faulty_bearings(real_data):
    dataset = load_dataset("cwru:fault+cwru_fan_end:fault")
    tasks = make_tasks(dataset, Protocol("specimen"))
    held_out = [
        name for task in tasks for name in owners(dataset, *task.tests.values(), "specimen") - {"healthy"}
    ]
    assert len(held_out) == len(set(held_out)) == 18
    assert {recording.rig for recording in dataset.recordings} == {"cwru"}
