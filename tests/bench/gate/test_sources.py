import json

import pytest

from faultgraph.bench.errors import UsageError
from faultgraph.bench.gate import Margins, compare_results, write_baseline
from faultgraph.bench.gate.rendering import render


@pytest.fixture
def folder(make_results):
    return make_results({"a": 0.9, "b": [0.8, None, 0.7]}, samples=203, tasks=[("x", "z"), ("y", "z")]).folder


@pytest.fixture
def saved(folder, tmp_path):
    write_baseline(folder, tmp_path / "new" / "base.json")
    return tmp_path / "new" / "base.json"


@pytest.fixture
def profile(tmp_path_factory):
    def write(ours, kind="kernel", cpu="Test CPU", peer=(1, 1, 1), threads=1):
        timings = [{"case": case, "contender": "ours", "samples_ms": rounds} for case, rounds in ours.items()]
        timings += [{"case": case, "contender": "dgl", "samples_ms": peer} for case in ours]
        about = {
            "format": "faultgraph-profile",
            "version": 1,
            "kind": kind,
            "environment": {"hardware": {"cpu": cpu}, "threads": threads},
        }
        path = tmp_path_factory.mktemp("profile") / f"{kind}.json"
        path.write_text(json.dumps(about | {"timings": timings}))
        return path

    return write


def test_a_small_file_or_the_csv_stands_for_the_folder(make_results, folder, saved):
    new = make_results({"a": 0.5, "b": 0.8}, samples=203, tasks=[("x", "z"), ("y", "z")]).folder
    (folder / "results.csv").touch()
    expected = render(compare_results(folder, new))
    assert (
        render(compare_results(saved, new))
        == render(compare_results(folder / "results.csv", new))
        == expected
    )
    assert saved.stat().st_size < 5000


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_baseline_survives_an_editor(folder, saved, encoding):
    expected = render(compare_results(saved, folder))
    saved.write_text(json.dumps(json.loads(saved.read_text()), indent=2), encoding=encoding, newline="\r\n")
    assert render(compare_results(saved, folder)) == expected


def test_only_a_baseline_is_overwritten(folder, saved):
    write_baseline(folder, saved)
    for taken in [folder / "study.json", folder]:
        with pytest.raises(UsageError, match="is not a baseline file"):
            write_baseline(folder, taken)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[:-40], "not JSON"),
        (lambda text: "[1]", "no faultgraph-baseline or faultgraph-profile"),
        (lambda text: text.replace('"version":2', '"version":3'), "version 3.*upgrade"),
        (lambda text: text.replace('"correct":"', '"correct":"ff'), "run 0 does not match"),
        (lambda text: text.replace('"correct":"', '"correct":"zz'), r"damaged \(runs.0.correct"),
        (lambda text: text.replace('"latency":0', '"latency":9'), "run 0 does not match"),
    ],
)
def test_a_damaged_file_gets_one_message(folder, saved, damage, cause):
    saved.write_text(damage(saved.read_text()))
    with pytest.raises(UsageError, match=cause):
        compare_results(saved, folder)


def test_paths_that_hold_no_study(folder, tmp_path):
    (tmp_path / "results.csv").touch()
    for name, cause in [
        ("absent", "does not exist"),
        ("", "no finished study"),
        ("results.csv", "faultgraph baseline"),
    ]:
        with pytest.raises(UsageError, match=cause):
            compare_results(tmp_path / name, folder)


def test_profiles_gate_our_timings_only(profile):
    steady = [1.0, 1.02, 0.98, 1.01, 5.0]
    base = profile(dict.fromkeys(["slower", "drifted", "noisy", "faster", "gone"], steady))
    cases = {
        "slower": [2, 2.1, 1.9],
        "drifted": [1.3, 1.35, 1.3],
        "noisy": [1, 1, 2, 4, 4],
        "faster": [0.4, 0.4],
    }
    found = compare_results(base, profile(cases, peer=[9, 9, 9]))
    assert [one.verdict for one in found.findings] == [
        "worse",
        "within margin",
        "not enough evidence",
        "better",
        "missing",
    ]


def test_rounds_disturbed_by_other_work_are_no_evidence(profile):
    quiet, disturbed = [0.82, 0.82, 0.83, 0.82, 0.86, 0.99, 1.06], [2.42, 2.27, 6.14, 5.29, 3.68, 2.34, 3.05]
    found = compare_results(profile({"same code": quiet}), profile({"same code": disturbed}))
    assert found.findings[0].verdict == "not enough evidence"
    assert "4-fold slowdown would have passed" in found.notes[0]


def test_a_profiles_contenders_can_be_paired(profile):
    both = profile({"case": [3, 3, 3]})
    assert [one.model for one in compare_results(both.parent, both, {"ours": "dgl"}).regressions] == [
        "ours against dgl"
    ]


def test_profiles_that_cannot_be_judged_do_not_pass(profile, folder):
    base, rounds = profile({"case": [1, 1]}), {"case": [1, 1]}
    for new, cause in [
        (profile(rounds, cpu="Other CPU"), "timing checks were skipped: cpu is"),
        (profile(rounds, threads=8), "threads is 1 in BASE and 8"),
        (profile(rounds, kind="models"), "profile of kernel"),
        (profile({"other": [1, 1]}), "no case in common"),
        (profile({"case": [1]}), "more rounds"),
        (folder, "one side is a study"),
    ]:
        with pytest.raises(UsageError, match=cause):
            compare_results(base, new)
    with pytest.raises(UsageError, match="only times"):
        compare_results(base, base, margins=Margins(time_percent=None))
