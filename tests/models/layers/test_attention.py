import numpy as np
import pytest
import torch
from scipy.special import expit
from torch.nn.functional import layer_norm, linear

from faultgraph.models.layers.attention import PositionCode, SpatialGate, TemporalEncoder, orthogonality


def test_each_layers_gate_follows_equation_10():
    torch.manual_seed(0)
    gate, x = SpatialGate(2, 6), torch.randn(2, 1, 5, 6)
    found = gate(x, x.mean(2, keepdim=True)).detach()
    for layer in range(2):
        nodes = x[layer, 0].double().numpy().T
        keys = gate.key.weight[layer].detach().numpy() @ nodes
        query = gate.query.weight[layer].detach().numpy() @ nodes.mean(1)
        np.testing.assert_allclose(found[layer, 0, 0], expit(query @ keys / np.sqrt(6)), atol=1e-6)


@pytest.mark.parametrize("layer", [0, 1])
def test_each_layers_encoder_agrees_with_torchs_own_layers(layer):
    torch.manual_seed(0)
    encoder, x = TemporalEncoder(2, 6), torch.randn(2, 3, 5, 6)
    for parameter in encoder.parameters():
        torch.nn.init.normal_(parameter, std=0.5)

    def own(module):
        return module.weight[layer], module.bias[layer]

    stock = torch.nn.MultiheadAttention(6, 1, batch_first=True)
    names = ["in_proj_weight", "in_proj_bias", "out_proj.weight", "out_proj.bias"]
    stock.load_state_dict(dict(zip(names, own(encoder.project) + own(encoder.merge), strict=True)))
    attended, attention = stock(x[layer], x[layer], x[layer])
    first = layer_norm(attended, [6], *own(encoder.first_norm))
    fed = linear(linear(first, *own(encoder.feed_forward[0])).relu(), *own(encoder.feed_forward[2]))
    expected = layer_norm(first + fed, [6], *own(encoder.second_norm)), attention
    torch.testing.assert_close([each[layer] for each in encoder(x)], expected)


def test_the_position_code_starts_silent_and_can_give_ten_positions_any_ten_codes():
    torch.manual_seed(0)
    code = PositionCode(64)
    assert not code(torch.arange(10)).any()
    code.linear.reset_parameters()
    assert torch.linalg.matrix_rank(code(torch.arange(10)), rtol=1e-3) == 10


@pytest.mark.parametrize(
    ("nodes", "expected"), [(3 * torch.eye(4), 0), (torch.ones(4, 2), 12**0.5), (torch.zeros(4, 2), 2)]
)
def test_orthogonality_and_its_gradient(nodes, expected):
    x = nodes[None].requires_grad_()
    penalty = orthogonality(x)
    assert penalty.item() == pytest.approx(expected)
    assert torch.autograd.grad(penalty, x)[0].isfinite().all()
