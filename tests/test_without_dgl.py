"""From Python 3.13 there is no DGL. Everything else must work, and give the same numbers."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch

from faultgraph.models import build_network, create_features, find_model, list_models, to_dgl
from faultgraph.models.errors import NO_DGL, ModelError

EXAMPLES = Path(__file__).parents[1] / "examples"
GRAPH_ONLY = """
from torch import nn
class Net(nn.Module):
    def __init__(self, in_features, num_classes):
        super().__init__()
        self.linear = nn.Linear(in_features, num_classes)
    def forward(self, graph, x):
        return self.linear(x)
"""


@pytest.fixture
def without_dgl(monkeypatch):
    for name in {"dgl", *(name for name in sys.modules if name.startswith("dgl."))}:
        monkeypatch.setitem(sys.modules, name, None)


@pytest.mark.parametrize("name", [name for name in list_models() if not find_model(name).estimator])
def test_every_built_in_network_trains(without_dgl, name):
    spec, features = find_model(name), create_features("time", window=256, nodes=6)
    network = build_network(spec, features, 3, {"hidden": 8} if "hidden" in spec.settings else {})
    network(torch.randn(2, 6, 256)).logits.sum().backward()
    assert any(parameter.grad is not None for parameter in network.parameters())


def test_a_study_and_a_profile_run_in_a_process_that_never_had_dgl(tones, tmp_path):
    script = f"""
import sys
sys.modules["dgl"] = None
from faultgraph.bench import Study, profile_kernel, run
study = Study("{tones}", ["gcn", "{EXAMPLES}/packed_model.py:SmoothNet"], window=64, epochs=1, seeds=1)
results = run(study, "{tmp_path}", jobs=0, report=False)
table = profile_kernel("1x3x4x1", only="knn_graph,ours,dgl", rounds=1, progress=False)
print(results.model.nunique(), *table.contender)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.split()[-2:] == ["2", "ours"], done.stderr


@pytest.mark.parametrize("command", ["check {}", "run --jobs 0 --out out --models gcn,{}"])
@pytest.mark.parametrize("source", ["import dgl", "from dgl.nn import GraphConv", ""])
def test_a_model_that_needs_dgl_gets_one_message(without_dgl, cli, tmp_path, monkeypatch, command, source):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "net.py").write_text(source + GRAPH_ONLY)
    status, printed, messages = cli(*command.format("net.py:Net").split())
    assert status != 0
    assert " ".join((printed + messages).split()).count(NO_DGL) == 1


def test_a_dgl_graph_gets_that_message_too(without_dgl):
    with pytest.raises(ModelError, match="DGL, which is not installed"):
        to_dgl(torch.ones(1, 2, 2))
