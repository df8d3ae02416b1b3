import numpy as np
import pytest
import torch
from scipy.special import expit

from faultgraph.models.layers.attention import PositionCode, SpatialGate, TemporalEncoder, orthogonality


def test_the_gate_follows_equation_10():
    torch.manual_seed(0)
    gate, x = SpatialGate(6), torch.randn(1, 5, 6)
    nodes = x[0].double().numpy().T
    keys = gate.key.weight.detach().numpy() @ nodes
    query = gate.query.weight.detach().numpy() @ nodes.mean(1)
    np.testing.assert_allclose(gate(x)[0, :, 0].detach(), expit(query @ keys / np.sqrt(6)), atol=1e-6)


def test_the_encoder_agrees_with_torchs_attention():
    torch.manual_seed(0)
    encoder, stock, x = (
        TemporalEncoder(6),
        torch.nn.MultiheadAttention(6, 1, batch_first=True),
        torch.randn(2, 5, 6),
    )
    stock.in_proj_weight, stock.in_proj_bias = encoder.project.weight, encoder.project.bias
    stock.out_proj = encoder.merge
    attended, attention = stock(x, x, x)
    first = encoder.first_norm(attended)
    torch.testing.assert_close(
        encoder(x), (encoder.second_norm(first + encoder.feed_forward(first)), attention)
    )


def test_ten_positions_can_take_any_ten_codes():
    torch.manual_seed(0)
    assert torch.linalg.matrix_rank(PositionCode(64)(torch.arange(10)), rtol=1e-3) == 10


@pytest.mark.parametrize(
    ("nodes", "expected"), [(3 * torch.eye(4), 0), (torch.ones(4, 2), 12**0.5), (torch.zeros(4, 2), 2)]
)
def test_orthogonality_and_its_gradient(nodes, expected):
    x = nodes[None].requires_grad_()
    penalty = orthogonality(x)
    assert penalty.item() == pytest.approx(expected)
    assert torch.autograd.grad(penalty, x)[0].isfinite().all()
