import json
from pathlib import Path

import numpy as np
import pytest
import torch

from faultgraph.bench import load_model, train
from faultgraph.bench.errors import UsageError
from faultgraph.models.errors import ModelError

OWN = """
from pathlib import Path
import torch

Path(__file__).with_name("ran").touch()

class Net(torch.nn.Module):
    def __init__(self, in_features, num_classes, hidden=8):
        super().__init__()
        self.linear = torch.nn.Linear(in_features, num_classes)

    def forward(self, x):
        return self.linear(x.mean(1))
"""


def edit(folder, change):
    card = json.loads((folder / "model.json").read_text())
    change(card)
    (folder / "model.json").write_text(json.dumps(card))


def rewrite(name, change):
    return lambda folder: (folder / name).write_bytes(change((folder / name).read_bytes()))


def edited(change):
    return lambda folder: edit(folder, change)


DAMAGE = {
    "weights.safetensors is missing": lambda folder: (folder / "weights.safetensors").unlink(),
    "model.json: No such file": lambda folder: (folder / "model.json").unlink(),
    "is cut short": rewrite("weights.safetensors", lambda content: content[:-10]),
    "altered": rewrite("weights.safetensors", lambda content: content[:-1] + bytes([content[-1] ^ 1])),
    "is not JSON": rewrite("model.json", lambda content: content[:200]),
    "is no faultgraph-model file": rewrite("model.json", lambda _: b"[]"),
    "classes: Field required": edited(lambda card: card.pop("classes")),
    "calibration.temperature": edited(lambda card: card["calibration"].update(temperature=0)),
    "another number of channels": edited(lambda card: card["channels"].pop()),
    "differ in name or shape": edited(lambda card: card["classes"].pop()),
    "other logits": edited(lambda card: card["model"]["settings"].update(graph="none")),
    "not installed here": edited(lambda card: card["model"].update(name="gin_2030")),
    "format version 3": edited(lambda card: card.update(version=3, classes={"a": "new layout"})),
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_a_damaged_or_newer_folder_gets_one_clear_error(cli, copy, cause):
    DAMAGE[cause](copy)
    status, out, error = cli("predict", copy, "any.csv")
    assert (status, out, error.count("\n")) == (2, "", 1)
    assert cause in error and str(copy) in error


@pytest.mark.parametrize(
    ("tone", "rate", "label", "worn"),
    [(100, 1000, "healthy", 0.3887181), (300, 2500, "worn", 0.7706052), (300, 4000, "worn", 0.7829379)],
)
def test_a_released_model_of_mixed_rates_keeps_its_predictions(tone, rate, label, worn, caplog):
    """The expected values are what faultgraph 0.1.0 gave, through its own filter."""
    signal = np.sin(2 * np.pi * tone * np.arange(2 * rate) / rate) + np.random.default_rng(5).normal(
        0, 0.5, 2 * rate
    )
    diagnosis = load_model(Path(__file__).with_name("v1_mixed_rates")).diagnose(signal, rate)
    assert (diagnosis.label, diagnosis.samples, diagnosis.unfamiliar_samples) == (label, 5, 0)
    assert diagnosis.probabilities["worn"] == pytest.approx(worn, abs=1e-6)
    assert "cannot tell a change of level" in caplog.text


def test_a_folder_without_a_model(tmp_path):
    with pytest.raises(UsageError, match="no such folder"):
        load_model(tmp_path / "absent")
    with pytest.raises(UsageError, match=r"has no model\.json"):
        load_model(tmp_path)


def test_own_code_runs_only_when_the_caller_names_it(cli, machine, small, record, write_csv, tmp_path):
    code, folder = tmp_path / "net.py", tmp_path / "model"
    code.write_text(OWN)
    train(machine, f"{code}:Net", folder, **small)
    recording = write_csv(tmp_path / "a.csv", record("inner"))
    (tmp_path / "ran").unlink()
    code.write_text(OWN + "# edited, so that an import would run it again\n")

    status, _, error = cli("predict", folder, recording)
    assert status == 2 and "--model" in error and str(code) in error
    edit(folder, lambda card: card["model"].update(name=f"{code}:Net", code=None))
    assert cli("predict", folder, recording)[0] == cli("export", folder, "--out", tmp_path / "a.onnx")[0] == 2
    assert not (tmp_path / "ran").exists()

    status, out, _ = cli("predict", folder, recording, "--model", f"{code}:Net", "--json")
    assert (status, json.loads(out)[0]["label"]) == (0, "inner")

    code.write_text(OWN.replace("x.mean(1)", "x.amax(1)"))
    with pytest.raises(ModelError, match="code has changed"):
        load_model(folder, f"{code}:Net")


class Forgetful(torch.nn.Module):
    def __init__(self, in_features, num_classes, hidden=8):
        super().__init__()
        self.mix, self.linear = torch.randn(in_features, hidden), torch.nn.Linear(hidden, num_classes)

    def forward(self, x):
        return self.linear(x.mean(1) @ self.mix)


def test_a_model_that_its_weights_do_not_restore_is_not_saved(machine, small, tmp_path):
    with pytest.raises(ModelError, match="persistent buffers"):
        train(machine, Forgetful, tmp_path, **small)
    assert not list(tmp_path.iterdir())


def test_loading_leaves_the_random_state_alone(saved):
    before = torch.get_rng_state()
    load_model(saved)
    assert torch.equal(torch.get_rng_state(), before)
