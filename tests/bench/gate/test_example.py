import runpy
import shutil
from pathlib import Path

import pytest


@pytest.mark.filterwarnings("ignore:.*(Timing|timing|busy)")
def test_a_copy_of_the_example_passes_and_then_catches_a_planted_fault(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(
        shutil.copytree(Path(__file__).parents[3] / "examples/regression", tmp_path / "project")
    )
    assert cli("run", "study.toml", "--out", "results", "--no-report")[0] == 0
    assert cli("baseline", "results", "--out", "baseline.json")[0] == 0
    gate = runpy.run_path("test_regression.py")["test_no_model_got_worse"]
    gate(Path("results"))

    model = Path("model.py")
    model.write_text(model.read_text().replace("knn_legendre(x,", "knn_legendre(x * (x > 3),"))
    with pytest.raises(AssertionError, match=r"mine .* accuracy .* WORSE"):
        gate(Path("results"))
