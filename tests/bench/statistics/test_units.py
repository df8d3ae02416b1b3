"""The independent unit is what the split holds out."""

import numpy as np
import pytest
from scipy.stats import binomtest

from faultgraph.bench import Study, StudyResults, run
from faultgraph.bench.gate import compare_results
from faultgraph.bench.statistics import (
    NOT_ENOUGH_EVIDENCE,
    compare_with,
    friedman_ranks,
    summarise,
    too_small_to_rank,
)
from faultgraph.bench.statistics.summaries import CROSS_VALIDATION
from faultgraph.datasets import from_arrays

SAMPLES = 200
LABELS, PLACE = np.arange(SAMPLES) % 2, np.arange(SAMPLES) // 2


def perfect_bound(units):
    return 0.025 ** (CROSS_VALIDATION / units)


@pytest.fixture
def held_out(make_results):
    def make(accuracies, tests, name=None, split="specimen", recordings=20):
        """`name(test, label, place in the class)` gives a recording's part. Without it, as in version 1."""
        options = {"samples": SAMPLES, "classes": 2, "recordings_per_class": recordings, "split": split}
        made = make_results(accuracies, tasks=[("others", test) for test in tests], **options)
        names = {
            recording: name(row.test_on, label, place % recordings)
            for number, row in enumerate(made.manifest.rows if name else [])
            for recording, label, place in zip(
                made.predictions(number).recordings.tolist(), LABELS, PLACE, strict=True
            )
        }
        results = StudyResults(made.folder)
        setattr(
            results.manifest.datasets["rig"], f"{split}s", {key: one for key, one in names.items() if one}
        )
        return results

    return make


def folds(count):
    return [f"fold {number + 1}" for number in range(count)]


def one_a_fold(test, label, place):
    return f"{test[-1]} {label}"


@pytest.mark.parametrize("name", [one_a_fold, None], ids=["named", "version 1"])
@pytest.mark.parametrize("recordings", [1, 20])
def test_more_recordings_of_the_same_parts_are_no_more_evidence(held_out, name, recordings):
    one_part_wrong = {"a": 1.0, "b": lambda row: (LABELS == 0) | (row.test_on != "fold 1")}
    results = held_out(one_part_wrong, folds(3), name, recordings=recordings)
    found = summarise(results, results.table.query("model == 'a'"))
    assert (found.unit, found.units, found.population) == ("part", 6, "new seeds and new parts")
    assert found.low == pytest.approx(perfect_bound(6))
    assert compare_with(results, "a")[["verdict", "units"]].to_numpy().tolist() == [[NOT_ENOUGH_EVIDENCE, 6]]


@pytest.mark.parametrize("name", [one_a_fold, None], ids=["named", "version 1"])
def test_a_part_under_several_conditions_counts_once(held_out, name):
    tests = [f"{load} {fold}" for load in ("0hp", "1hp", "2hp") for fold in folds(3)]
    results = held_out({"a": 0.9, "b": 0.6}, tests, name)
    assert summarise(results, results.table.query("model == 'a'")).units == 6
    ranking = friedman_ranks(results)
    assert (ranking.blocks, ranking.verdict) == (3, NOT_ENOUGH_EVIDENCE)


def test_a_part_that_was_recorded_in_two_states_counts_once(held_out):
    results = held_out({"a": 1.0}, folds(4), lambda test, label, place: test)
    assert summarise(results, results.table).units == 4


def test_ten_parts_a_class_show_a_large_gap_as_a_sign_test_would(held_out):
    results = held_out({"a": 1.0, "b": PLACE % 2 == 0}, folds(5), lambda *at: f"{at[:2]} {at[2] % 2}")
    found = compare_with(results, "a").iloc[0]
    assert (found.difference, found.units, found.verdict) == (pytest.approx(-0.5), 20, "worse")
    assert 1 / 2 < found.p / binomtest(0, 10).pvalue < 2


def test_a_part_with_many_recordings_weighs_no_more_in_the_bounds(held_out):
    def part(test, label, place):
        return f"{test} {label} {max(place, 16)}"

    # In each fold and class, one part has 17 recordings and three have one each.
    results = held_out({"a": PLACE % 20 <= 16, "b": PLACE % 20 > 16}, folds(5), part)
    found = summarise(results, results.table.query("model == 'a'"))
    assert found.low < 0.25 < found.mean == pytest.approx(0.85) == found.high
    difference = compare_with(results, "b").iloc[0]
    assert (difference.difference, difference.p) == (pytest.approx(0.7), 1)
    assert difference.low < 0 < difference.high


@pytest.mark.parametrize(("recordings", "smaller"), [(1, "samples"), (20, "recordings")])
def test_a_class_that_is_split_in_time_lends_no_certainty_to_the_parts(held_out, recordings, smaller):
    results = held_out({"a": 1.0}, folds(3), lambda test, label, place: label and test, recordings=recordings)
    found = summarise(results, results.table)
    assert found.population == f"new seeds and new parts (new {smaller} in classes with a single part)"
    assert found.units == 3
    assert found.low < 0.5 + 0.5 * binomtest(3, 3).proportion_ci().low
    assert friedman_ranks(results).blocks == 3


def test_three_rigs_cannot_show_that_a_model_is_better(held_out):
    results = held_out({"a": 1.0, "b": 0.0}, ["x", "y", "z"], lambda test, *_: test, split="rig")
    found = summarise(results, results.table.query("model == 'a'"))
    assert (found.unit, found.units, found.too_small) == ("rig", 3, True)
    assert found.low == pytest.approx(perfect_bound(3))
    assert compare_with(results, "a")["verdict"].tolist() == [NOT_ENOUGH_EVIDENCE]
    assert "it takes 6 held-out rigs" in too_small_to_rank(results)


def test_six_rigs_can(held_out):
    results = held_out({"a": 1.0, "b": 0.0}, list("uvwxyz"), lambda test, *_: test, split="rig")
    assert compare_with(results, "a")["verdict"].tolist() == ["worse"]
    assert too_small_to_rank(results) is None


@pytest.mark.parametrize("split", ["condition", "transfer"])
def test_a_new_condition_counts_by_its_recordings_even_if_a_class_has_one(make_results, split):
    one_recording_wrong = {"a": 1.0, "b": lambda row: (np.arange(400) % 4 > 0) | (row.test_on != "x")}
    options = {"samples": 400, "tasks": [("z", "x"), ("z", "y")]}
    found = compare_with(make_results(one_recording_wrong, split=split, **options), "a").iloc[0]
    assert (found.unit, found.units, found.verdict) == ("recording", 8, NOT_ENOUGH_EVIDENCE)
    later = compare_with(make_results(one_recording_wrong, split="time", **options), "a").iloc[0]
    assert (later.unit, later.units, later.verdict) == ("sample", 800, "worse")


def test_the_gate_still_sees_harm_to_one_part(held_out):
    base = held_out({"a": 1.0}, folds(3))
    new = held_out({"a": lambda row: (LABELS == 0) | (row.test_on != "fold 1") | (PLACE > 30)}, folds(3))
    assert compare_results(base.folder, new.folder).regressions[0].verdict == "worse"


def test_a_real_study_counts_its_parts(tmp_path):
    parts = np.arange(8).repeat(3)
    signals = np.random.default_rng(0).normal(size=(24, 512)) * (1 + parts[:, None])
    data = from_arrays(
        list(signals), [f"class {part % 2}" for part in parts], specimens=list(map(str, parts))
    )
    study = Study(data, {"level": {"trees": 3}}, split="specimen", window=64, nodes=2, seeds=2)
    run(study, tmp_path, jobs=0, threads=1, report=False, progress=False)
    results = StudyResults(tmp_path)
    found = summarise(results, results.table)
    assert (found.unit, found.units, found.test_samples) == ("part", 8, 96)
