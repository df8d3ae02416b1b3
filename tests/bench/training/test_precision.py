from pathlib import Path

import pytest
import torch
from torch import nn
from torch.nn.utils.rnn import pack_sequence

from faultgraph.bench import Study, profile_models, run
from faultgraph.bench.profiling import conditions
from faultgraph.bench.training.precision import mixed_precision
from faultgraph.bench.training.step import Step
from faultgraph.models import build_network, create_features, find_model
from faultgraph.models.recipe import Recipe

EXAMPLES = Path(__file__).parents[3] / "examples"
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
devices = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu, id="gpu")])


@pytest.fixture
def tf32_is_seen(monkeypatch):
    """Whether cuDNN could use TF32, at each call of a linear layer."""
    seen, forward = [], nn.Linear.forward
    cudnn = torch.backends.cudnn

    def watched(self, x):
        seen.append(cudnn.conv.fp32_precision == "tf32" or cudnn.allow_tf32)
        return forward(self, x)

    monkeypatch.setattr(nn.Linear, "forward", watched)
    return seen


def test_studies_and_profiles_switch_tf32_off_and_leave_the_callers_choice(
    tf32_is_seen, tones, tiny, tmp_path, monkeypatch
):
    monkeypatch.setattr(conditions, "steady_allocator", lambda: None)
    run(Study(tones, ["cnn"], **tiny | {"window": 256, "nodes": 2}), tmp_path, jobs=0, report=False)
    assert tf32_is_seen and not any(tf32_is_seen)
    profile_models("mlp", 1, settings={"hidden": 4}, seconds=0.01, progress=False)
    assert not any(tf32_is_seen[-20:])
    assert torch.backends.cudnn.allow_tf32


@devices
@pytest.mark.parametrize("kind", [nn.GRU, nn.LSTM])
def test_a_recurrent_layer_stays_in_float32_under_bfloat16(kind, device):
    layer, x = kind(8, 4).to(device), torch.randn(5, 2, 8, device=device).bfloat16()
    expected, state = layer(x.float())
    with mixed_precision(layer, device):
        found = layer(x)[0], layer(x, hx=state)[0], layer(pack_sequence([x[:, 0]]))[0].data
        assert (x[0].float() @ x[0].float().T).dtype is torch.bfloat16
    torch.testing.assert_close(found, (expected, layer(x.float(), state)[0], expected[:, 0]))
    assert "forward" not in vars(layer)


def test_a_dgl_model_trains_in_bfloat16():
    losses = []
    for precision in ("float32", "bfloat16"):
        torch.manual_seed(0)
        spec = find_model(f"{EXAMPLES}/dgl_model.py:SageNet")
        step = Step(
            build_network(spec, create_features("time", window=256, nodes=6), 3), Recipe(precision=precision)
        )
        step(torch.randn(8, 6, 256), torch.arange(8) % 3)
        losses.append(step.totals[0].item())
    assert losses[1] != losses[0]
    assert losses[1] == pytest.approx(losses[0], rel=0.05)
