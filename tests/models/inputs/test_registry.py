import pytest
import torch

from faultgraph.models import create_features
from faultgraph.models.errors import ModelError
from faultgraph.models.inputs import registry
from faultgraph.models.inputs.registry import Input, find_input, register_input


@pytest.fixture
def per_turn(monkeypatch):
    monkeypatch.setattr(registry._inputs, "_entries", dict(registry._inputs.entries))

    @register_input("per_turn")
    class PerTurn(Input):
        reads, width = ("speed_rpm",), 1

        def __init__(self, window, nodes):
            super().__init__(window, 3)

        def forward(self, windows, speed_rpm):
            return speed_rpm.view(-1, 1, 1, 1).expand(-1, windows.shape[1], 3, 1)

    return PerTurn


def test_an_input_chooses_its_nodes_and_gets_its_metadata(per_turn):
    features, raw = create_features("per_turn", window=8, channels=2), torch.randn(2, 2, 10, 8)
    assert find_input("per_turn") is per_turn
    assert (features.nodes, features.width, features.reads) == (3, 2, ("speed_rpm",))
    x = features(raw, {"speed_rpm": torch.tensor([600.0, 900.0]), "sample_rate": torch.ones(2)})
    assert x.tolist() == [[[600, 600]] * 3, [[900, 900]] * 3]
    with pytest.raises(ModelError, match="needs each sample's speed_rpm"):
        features(raw)


def test_a_built_in_input_cannot_be_replaced(per_turn):
    with pytest.raises(ModelError, match="'fft' is defined in"):
        register_input("fft")(per_turn)
