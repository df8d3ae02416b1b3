import subprocess
import sys

import numpy as np
import pytest

from faultgraph.bench.errors import UsageError
from faultgraph.bench.gate import Margins, assert_no_regression, compare_results
from faultgraph.bench.gate.baseline import baseline_of
from faultgraph.bench.gate.rendering import render


@pytest.fixture
def study(make_results):
    return lambda accuracies, **options: make_results(accuracies, **options).folder


def regressions(*sides, **options):
    return [(one.model, one.measure, one.verdict) for one in compare_results(*sides, **options).regressions]


def verdicts(found, measure):
    return [one.verdict for one in found.findings if one.measure == measure]


@pytest.mark.parametrize("seeds", [1, 2, 6])
def test_identical_results_pass_at_no_margin(study, seeds):
    base = study({"a": 0.8, "b": 1.0}, seeds=seeds)
    found = compare_results(base, base, margins=Margins(0, 0, 0))
    assert not found.regressions
    assert verdicts(found, "accuracy") == ["identical"] * 2


@pytest.mark.parametrize(
    ("before", "after", "samples"),
    [
        ([1.0], [0.25], 20),
        ([1.0, 1.0], [0.5, 0.5], 20),
        ([1.0, 0.95], [0.1, 0.5], 20),
        ([0.6, 0.65], [0.25, 0.25], 200),
        ([1.0, 1.0, 1.0], [0.7, 0.55, 0.3], 40),
        ([0.98, 0.99, 0.97], [0.85, 0.88, 0.83], 200),
    ],
)
def test_a_large_drop_fails_a_small_study_and_the_reverse_does_not(study, before, after, samples):
    size = {"seeds": len(before), "samples": samples}
    base, new = study({"a": before, "b": 1.0}, **size), study({"a": after, "b": 1.0}, **size, luck=1)
    assert regressions(base, new) == [("a", "accuracy", "worse")]
    assert regressions(new, base) == []


def test_a_gain_is_reported(study):
    assert verdicts(compare_results(study({"a": 0.5}), study({"a": 0.95})), "accuracy") == ["better"]


def test_one_more_error_in_twenty_is_not_enough_evidence(study):
    found = compare_results(study({"a": 1.0}, samples=20), study({"a": np.arange(20) > 0}, samples=20))
    assert verdicts(found, "accuracy") == ["not enough evidence"]
    assert 0.2 < found.findings[0].smallest < 0.35
    assert "smallest drop in accuracy that this evidence could show" in render(found)


def test_a_proven_drop_passes_up_to_the_margin(study):
    base, new = study({"a": 1.0}, samples=2000), study({"a": np.arange(2000) >= 60}, samples=2000)
    assert regressions(base, new, margins=Margins(accuracy_points=2.9))
    assert not regressions(base, new, margins=Margins(accuracy_points=3))


def test_one_tasks_collapse_is_not_hidden_by_gains_on_the_others(study):
    tasks = [(name, name) for name in "wxyz"]
    new = study({"a": lambda row: 0.2 if row.test_on == "z" else 1.0}, tasks=tasks)
    found = compare_results(study({"a": 0.8}, tasks=tasks), new)
    assert [one.where for one in found.regressions] == ["rig, time, z"]


def test_a_drop_under_noise_alone_is_named(study):
    new = study({"a": lambda row: 0.9 if row.snr_db is None else 0.3}, snrs=[None, -4])
    found = compare_results(study({"a": 0.9}, snrs=[None, -4]), new)
    assert [one.where for one in found.regressions] == ["rig, time, -4 dB"]


def test_a_wider_spread_fails_but_one_stuck_seed_does_not(study):
    size = {"seeds": 10, "samples": 1000}
    base = study({"a": np.linspace(0.79, 0.81, 10).tolist()}, **size)
    erratic, stuck = (
        study({"a": np.linspace(0.68, 0.92, 10).tolist()}, **size),
        study({"a": [0.8] * 9 + [0.6]}, **size),
    )
    assert regressions(base, erratic) == [("a", "spread", "worse")]
    assert verdicts(compare_results(erratic, base), "spread") == ["better"]
    assert verdicts(compare_results(base, stuck), "spread") == ["not enough evidence"]


def test_missing_and_failed_models_are_regressions(study):
    base = study({"a": 0.9, "b": 0.9, "c": 0.9})
    found = compare_results(base, study({"a": [0.9, None, 0.9], "c": 0.9, "d": None, "e": 0.9}))
    expected = [("a", "failed"), ("b", "missing"), ("d", "failed")]
    assert sorted((one.model, one.verdict) for one in found.regressions) == expected
    assert "1 of its 3 results failed: the loss became NaN" in render(found)
    assert "BASE has no such runs: d, e" in render(found)


def test_a_seed_that_failed_in_base_is_left_out(study):
    found = compare_results(study({"a": [1.0, None, 1.0]}), study({"a": 1.0}))
    assert not found.regressions
    assert "no longer fails with seeds [1]" in render(found)
    with pytest.raises(UsageError, match="failed run in BASE"):
        compare_results(study({"a": None}), study({"a": 1.0}))


def test_fewer_seeds_are_paired_and_announced(study):
    assert (
        "Seeds paired: 2 of BASE's 5 and NEW's 2."
        in compare_results(study({"a": 1.0}, seeds=5), study({"a": 1.0}, seeds=2)).notes
    )


def test_the_data_sets_name_does_not_matter(study):
    base = study({"a": 1.0}, dataset="here")
    assert regressions(base, study({"a": 1.0}, dataset="there")) == []
    assert regressions(base, study({"a": 0.3}, dataset="there")) == [("a", "accuracy", "worse")]
    assert regressions(base, study({"a": None}, dataset="there")) == [("a", "runs", "failed")]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"data_seed": 1}, "samples or their labels differ"),
        ({"data_seed": 1, "dataset": "other"}, "samples or their labels differ"),
        ({"classes": 5}, "samples or their labels differ"),
        ({"split": "random"}, "rig, random"),
        ({"snrs": [0]}, "0 dB"),
        ({"tasks": [("b", "b")]}, "lacks the task a"),
    ],
)
def test_different_tests_are_not_comparable(study, options, cause):
    with pytest.raises(UsageError, match=f"Not comparable.*{cause}"):
        compare_results(study({"a": 0.9}), study({"a": 0.9}, **options))


def test_a_new_model_is_set_against_the_incumbent(study):
    base, new = study({"old": 1.0, "other": 1.0}), study({("mine", "k=3"): 1.0, ("mine", "k=5"): 0.4})
    assert regressions(base, new, pairs={"mine": "old"}) == [("mine (k=5) against old", "accuracy", "worse")]
    with pytest.raises(UsageError, match="NEW has no model"):
        compare_results(base, new, pairs={"absent": "old"})
    with pytest.raises(UsageError, match="one of old, other"):
        compare_results(base, new, pairs={"old": "mine"})


def test_times_fail_beyond_drift_and_margin(study):
    base = study({"a": 0.9}, seeds=2, snrs=[None, 0])

    def timed(**times):
        return study({"a": 0.9}, seeds=2, snrs=[None, 0], **times)

    assert regressions(base, timed(train_s=13.5, infer_ms=1.35)) == []
    assert regressions(base, timed(train_s=20)) == [("a", "training", "worse")]
    assert regressions(base, timed(infer_ms=2)) == [("a", "inference", "worse")]
    assert regressions(base, timed(infer_ms=2), margins=Margins(time_percent=150)) == []
    assert verdicts(compare_results(base, timed(train_s=4)), "training") == ["better"]


@pytest.mark.parametrize(
    ("options", "judged", "reason"),
    [
        ({"cpu": "Other CPU"}, [], "cpu is Test CPU in BASE and Other CPU in NEW"),
        ({"jobs": 4}, ["inference"], "jobs is 1 in BASE and 4 in NEW"),
        ({"seeds": 1}, ["inference"], "one seed"),
        ({"train_s": 0.5}, ["inference"], "too short"),
    ],
)
def test_skipped_timing_checks_are_announced(study, options, judged, reason):
    found = compare_results(
        study({"a": 1.0}, train_s=0.1), study({"a": 1.0}, **{"train_s": 50, "infer_ms": 5} | options)
    )
    assert [one.measure for one in found.regressions] == judged
    assert any("training skipped for a" in note and reason in note for note in found.notes)


def test_a_busy_machine_widens_the_time_margin(study):
    base = study({"a": 1.0})
    found = compare_results(base, study({"a": 1.0}, train_s=25, infer_ms=10, load=2.5))
    assert [one.measure for one in found.regressions] == ["inference"]
    assert "busy machine" in render(found)


@pytest.fixture
def edited(make_results):
    def make(accuracies, rows=None, training=None, cost=None, **options):
        """A baseline with other fields in its rows, and other facts in its records."""
        results = make_results(accuracies, **options)
        for number, row in enumerate(results.manifest.rows):
            vars(row).update(rows(row) if rows else {})
            results.record(number).facts.update(training(row) if training else {})
            results.cost(number).facts.update(cost or {})
        return baseline_of(results)

    return make


def test_a_training_from_the_cache_is_not_passed_as_if_it_had_been_timed(edited):
    cached = {"training": lambda row: {"trained_at": f"2026-01-02 {row.seed}"}}
    base = edited({"a": 1.0}, **cached)
    found = compare_results(base, edited({"a": 1.0}, **cached, infer_ms=5))
    assert (verdicts(found, "training"), verdicts(found, "inference")) == ([], ["worse"])
    assert "same cached training; run NEW with --fresh" in render(found)
    slower = edited({"a": 1.0}, training=lambda row: {"trained_at": "2026-01-03"}, train_s=30)
    assert "trained on 2026-01-03" in compare_results(base, slower).regressions[0].detail


def test_training_and_latency_are_each_judged_by_where_they_were_measured(edited):
    here = {"environment": {"hardware": {"cpu": "Test CPU", "cores": 2, "memory_gb": 8}}}
    base, slow = edited({"a": 1.0}), {"train_s": 30, "infer_ms": 5}
    trained_elsewhere = edited({"a": 1.0}, cost=here, cpu="Other CPU", load=9, **slow)
    assert regressions(base, trained_elsewhere) == [("a", "inference", "worse")]
    assert regressions(base, edited({"a": 1.0}, cost={"threads": 4}, **slow)) == [("a", "training", "worse")]


def test_busy_times_give_no_verdict_on_either_side(edited):
    quiet = edited({"a": 1.0})
    busy = edited(
        {"a": 1.0}, training=lambda row: {"busy": True}, cost={"busy": True}, train_s=30, infer_ms=5
    )
    for sides, name in [((quiet, busy), "NEW"), ((busy, quiet), "BASE")]:
        found = compare_results(*sides)
        assert verdicts(found, "training") == verdicts(found, "inference") == []
        assert sum(f"busy in {name}" in note for note in found.notes) == 2


def test_one_busy_seed_leaves_the_others_to_be_judged(edited):
    new = edited({"a": 1.0}, training=lambda row: {"busy": row.seed == 0}, cost={"busy": False}, train_s=30)
    assert regressions(edited({"a": 1.0}), new) == [("a", "training", "worse")]


def adapted(row):
    return {"method": "dann", "saw_target": True} if "dann" in row.variant else {}


def test_a_list_of_methods_still_answers_the_plain_model(edited):
    plain = edited({"a": 1.0})
    both = edited({("a", "method=erm"): 0.3, ("a", "method=dann"): 1.0}, adapted)
    assert regressions(plain, both) == [("a (method=erm) against a", "accuracy", "worse")]
    assert "BASE has no such runs: a (method=dann)." in render(compare_results(plain, both))
    assert regressions(both, plain) == [("a (method=dann)§", "runs", "missing")]


def test_a_change_of_method_is_named_and_target_data_marked(edited):
    new = edited({"a": 1.0}, lambda row: {"method": "dann", "saw_target": True})
    text = render(compare_results(edited({"a": 0.5}), new))
    assert "a§ against a" in text
    assert "§ Saw unlabelled samples" in text
    assert "a was trained by dann, and BASE by erm." in text


def test_corruptions_at_one_level_are_judged_apart_and_timed_once(edited):
    def corrupted(row):
        return {"corruption": "pink" if row.snr_db else "white", "snr_db": 0.0}

    base = edited({"a": 0.9}, corrupted, snrs=[0, 1])
    found = compare_results(
        base, edited({"a": lambda row: 0.3 if row.snr_db else 0.9}, corrupted, snrs=[0, 1])
    )
    assert [one.where for one in found.regressions] == ["rig, time, pink, 0 dB"]
    assert len(verdicts(found, "training")) == 1


def test_a_real_study_passes_against_itself_and_fails_once_a_model_stops_learning(tones, tiny, tmp_path):
    from faultgraph.bench import Study, run

    for name, lr in [("base", 0.01), ("same", 0.01), ("broken", 1e-9)]:
        settings = tiny | {"seeds": 2, "epochs": 10, "lr": lr, "folds": 3}
        planned = Study(data=str(tones), models={"mlp": {"hidden": 16}}, **settings)
        run(planned, tmp_path / name, jobs=0, threads=1, report=False, progress=False)
    untimed = Margins(time_percent=None)
    assert verdicts(compare_results(tmp_path / "base", tmp_path / "same"), "accuracy") == ["identical"]
    assert ("mlp", "accuracy", "worse") in regressions(
        tmp_path / "base", tmp_path / "broken", margins=untimed
    )


def test_the_pytest_helper_fails_with_the_table_and_warns_of_skips(study):
    base = study({"a": 1.0})
    with pytest.raises(AssertionError, match=r"100.0% +30.0% +-70.0 .* WORSE"):
        assert_no_regression(base, study({"a": 0.3}))
    with pytest.warns(UserWarning, match="Timing check of .* skipped"):
        assert_no_regression(base, study({"a": 1.0}, cpu="Other CPU"))


def test_names_stay_text_in_markdown(study):
    base = study({"<b>a|b</b>\n*_x_*": 0.9, "sa_lgcn": 0.9})
    text = render(compare_results(base, base), markdown=True)
    assert r"| \<b\>a\|b\</b\> \*\_x\_\* " in text
    assert "| sa_lgcn " in text


@pytest.mark.parametrize("margins", [(-1, 2, 50), (1, float("nan"), 50), (1, 2, -5), (100, 2, 50)])
def test_impossible_margins_are_refused(margins):
    with pytest.raises(UsageError, match="margin must be"):
        Margins(*margins)


def test_neither_gate_nor_statistics_imports_torch():
    code = "import sys, faultgraph.bench.gate, faultgraph.bench.statistics; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
