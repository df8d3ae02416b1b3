import json
from itertools import count
from pathlib import Path

import psutil
import pytest
import torch

from faultgraph.bench import profile_models
from faultgraph.bench.profiling.networks.measure import ModelMeasurement, measure
from faultgraph.bench.profiling.networks.report import model_text
from faultgraph.bench.profiling.networks.stages import STAGES, Stages
from faultgraph.bench.profiling.networks.subjects import find_subjects
from faultgraph.bench.profiling.networks.workloads import InferenceCall, TrainingStep

CPU = torch.device("cpu")
EXAMPLES = Path(__file__).parents[3] / "examples"
SMALL = ["--set", "window=64", "--seconds", "0", "--device", "cpu"]


def test_a_stage_is_not_charged_for_those_inside_it():
    stage = Stages(count().__next__, CPU)
    with stage("layers"):
        for _ in range(2):
            with stage("graph"):
                pass
    assert stage.totals == {"layers": 3, "graph": 2}


def test_figures_follow_from_the_calls():
    one = ModelMeasurement("case", "m", "inference", 10, "cpu", [*[2.0] * 98, 102.0, 102.0], {}, {}, 0)
    assert (one.median_ms, one.p99_ms, one.samples_per_s) == (2, 102, 2500)
    assert one.rounds_ms == [2] * 9


def test_flops_and_memory_are_those_counted_by_hand():
    [subject] = find_subjects(
        {"models": "mlp", "window": 64, "hidden": 256, "layers": 1}, channels=1, classes=3
    )
    first, head = 2 * 4 * 10 * 32 * 256, 2 * 4 * (256 * 128 + 128 * 3)
    inference, training = (measure(kind(subject, 4, CPU), 0) for kind in (InferenceCall, TrainingStep))
    assert inference.flops == training.stage_flops["layers"] == first + head
    assert training.stage_flops["backward"] == first + 2 * head  # the input needs no gradient
    weights = sum(p.nbytes for p in subject.build().parameters()) / 2**20
    assert weights < inference.peak_memory_mb < 2 * weights
    assert 4 * weights < training.peak_memory_mb < 6 * weights


def test_the_slowest_stage_and_module_are_named():
    stages = {"features": 9.0, "layers": 3.0, "backward": 1.0}
    inference = ModelMeasurement(
        "", "m", "inference", 4, "cpu", [1.0], {"features": 9.0, "layers": 3.0}, {}, 0, {"a": 3, "b": 1}
    )
    text = model_text([inference, ModelMeasurement("", "m", "training", 4, "cpu", [1.0], stages, {}, 0)])
    assert "of inference at batch 4: features, 75%" in text
    assert "of training at batch 4: layers, 75%" in text
    assert text.splitlines()[-2].split() == ["3.000", "ms", "75%", "a"]


def test_from_python_each_module_gets_its_own_time():
    table = profile_models(
        f"{EXAMPLES}/dgl_model.py:SageNet", 2, settings={"window": 64}, seconds=0, progress=False
    )
    assert table["kind"].tolist() == ["inference", "training"]
    modules = table["modules_ms"][0]
    assert {"first (SAGEConv)", "first.fc_self (Linear)", "classifier (Linear)"} <= modules.keys()
    assert list(modules.values()) == sorted(modules.values(), reverse=True)


def test_a_profile_has_stages_and_a_trace_and_can_be_compared(cli, tmp_path):
    models = f"sa_lgcn,{EXAMPLES}/dgl_model.py:SageNet,{EXAMPLES}/packed_model.py:SmoothNet"
    options = ["--models", models, "--set", "sa_lgcn.hidden=8,16", "--batch", "4,1", *SMALL]
    status, text, _ = cli("profile", "models", *options, "--out", tmp_path)
    assert status == 0
    assert "sa_lgcn hidden=16 on cpu" in text

    timings = {one["case"]: one for one in json.loads((tmp_path / "models.json").read_text())["timings"]}
    assert len(timings) == 4 * 3
    for model in ("sa_lgcn hidden=8", "SageNet"):
        assert tuple(timings[f"{model} training batch=4"]["stages_ms"]) == STAGES
        assert tuple(timings[f"{model} inference batch=1"]["stages_ms"]) == STAGES[:4]
    assert all(one["p99_ms"] >= one["median_ms"] > 0 and one["flops"] > 0 for one in timings.values())
    marks = {event["name"] for event in json.loads((tmp_path / "trace.json").read_text())["traceEvents"]}
    assert {*STAGES, "SmoothNet training batch=4"} <= marks
    assert cli("compare", tmp_path / "models.json", tmp_path / "models.json")[0] == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--models", "forest"], "no network"),
        (["--models", "gcnn"], "gcn"),
        (["--set", "epochs=3"], "setting of a profile"),
        (["--models", "gcn,mlp", "--set", "mlp.k=3"], "setting of mlp"),
        (["--set", "k=12"], "k=12"),
        (["--set", "nodes=5,10"], "nodes"),
        (["--batch", "0"], "from 1 to 65,536"),
        (["--batch", "8,many"], "'many'"),
        (["--batch", ","], "empty"),
        (["--models", "gcn", "--batch", "65536", "--set", "nodes=500"], "lower --batch"),
    ],
)
def test_bad_options_get_one_message(cli, options, message):
    status, text, error = cli("profile", "models", *options, *SMALL)
    assert (status, text) == (2, "")
    assert message in error


def test_an_error_in_a_users_model_names_its_line(cli, tmp_path):
    (tmp_path / "net.py").write_text(
        "from torch import nn\nclass Net(nn.Linear):\n"
        "    def __init__(self, in_features, num_classes): super().__init__(in_features, num_classes)\n"
        "    def forward(self, x): return x[99]\n"
    )
    status, _, error = cli("profile", "models", "--models", f"{tmp_path}/net.py:Net", *SMALL)
    assert status == 2
    assert "net.py, line 4" in error


@pytest.mark.parametrize(("busy_percent", "warned"), [([100, 90], True), ([100, 20], False)])
def test_a_machine_without_an_idle_core_is_called_out(cli, monkeypatch, busy_percent, warned):
    monkeypatch.setattr(psutil, "cpu_percent", lambda *_, **__: busy_percent)
    status, _, messages = cli(
        "profile", "models", "--models", "mlp", "--batch", "1", "--threads", "1", *SMALL
    )
    assert (status, "Only 0.1 cores are idle" in messages, "idle" in messages) == (0, warned, warned)


@pytest.mark.parametrize(
    ("kind", "name"), [("models", "models.json"), ("models", "trace.json"), ("kernel", "kernel.png")]
)
def test_a_users_file_is_never_replaced(cli, tmp_path, kind, name):
    (tmp_path / name).write_text("mine")
    status, _, messages = cli("profile", kind, "--out", tmp_path)
    assert (status, name in messages, (tmp_path / name).read_text()) == (2, True, "mine")
