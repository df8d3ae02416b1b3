import re
from pathlib import Path

import pandas as pd
import pytest

from faultgraph.bench.checks import check_model

EXAMPLES = Path(__file__).parents[2] / "examples"
MODELS = [f"{EXAMPLES}/dgl_model.py:SageNet", f"{EXAMPLES}/packed_model.py:SmoothNet"]


@pytest.mark.parametrize("model", MODELS)
def test_the_examples_pass_the_checks(model):
    assert not check_model(model).failed


@pytest.mark.parametrize(("page", "marker"), [("models.md", "to_dgl"), ("own-model.md", "build_network")])
def test_the_docs_snippets_run(page, marker):
    blocks = re.findall(r"```python\n(.*?)```", (EXAMPLES.parent / "docs" / page).read_text(), re.DOTALL)
    names = {}
    exec(next(block for block in blocks if marker in block), names)
    assert names["logits"].shape == (8, 10)


def test_the_examples_learn_in_a_study(cli, tones, tmp_path):
    settings = [
        "window=64",
        "nodes=6",
        "lr=0.01",
        "conditions=slow",
        "SageNet.hidden=32",
        "SmoothNet.order=1",
    ]
    status, _, messages = cli(
        *("run", "--data", tones, "--models", ",".join(MODELS), "--out", tmp_path),
        *("--seeds", 1, "--epochs", 10, "--jobs", 1),
        *(f"--set={setting}" for setting in settings),
    )
    assert status == 0, messages
    results = pd.read_csv(tmp_path / "results.csv").set_index("model")
    assert results["accuracy"].to_dict() == {"SageNet": 1, "SmoothNet": 1}
    assert results.loc["SmoothNet", "parameters"] == (2 * 32 + 1) * 128 + 2 * 128 + (128 + 1) * 3
