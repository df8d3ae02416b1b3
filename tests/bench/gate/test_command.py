import pytest


@pytest.fixture
def base(make_results, cli, tmp_path):
    assert cli("baseline", make_results({"a": 1.0}).folder, "--out", tmp_path / "base.json")[0] == 0
    return tmp_path / "base.json"


@pytest.mark.parametrize(
    ("accuracies", "options", "flags", "status", "said"),
    [
        ({"a": 1.0}, {}, [], 0, "PASSED"),
        ({"a": 0.3}, {}, [], 1, "FAILED: 1 regression in 1 model."),
        ({"a": 0.3}, {}, ["--margin", "80"], 0, "accuracy 80 points"),
        ({"a": 0.3}, {}, ["--markdown"], 1, "**FAILED"),
        ({"b": 1.0}, {}, [], 1, "MISSING"),
        ({"b": 1.0}, {}, ["--pair", "b = a"], 0, "b against a"),
        ({"a": 1.0}, {"train_s": 30}, [], 1, "training"),
        ({"a": 1.0}, {"train_s": 30}, ["--no-time"], 0, "Timing checks skipped"),
        ({"a": 1.0}, {}, ["--pair", "b"], 2, "NEW=OLD"),
        ({"a": 1.0}, {"data_seed": 1}, [], 2, "Not comparable"),
    ],
)
def test_exit_status_and_output(cli, make_results, base, accuracies, options, flags, status, said):
    code, out, err = cli("compare", base, make_results(accuracies, **options).folder, *flags)
    assert code == status
    assert said in (err if status == 2 else out)
