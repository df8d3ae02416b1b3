import pytest
import torch
from torch import nn

from faultgraph.models.adapter.flops import count_flops, counting_flops
from faultgraph.models.ops import knn_graph, knn_legendre, legendre_basis

NODES, WIDTH = 10, 16
DISTANCES, PRODUCT = 45 * 3 * WIDTH, 2 * NODES * NODES * WIDTH
PER_NODE = 2 * NODES * WIDTH  # a linear layer, for each of its outputs


@pytest.mark.parametrize(
    ("layer", "expected"),
    [
        (nn.Linear(WIDTH, 7), PER_NODE * 7),
        (nn.Conv1d(NODES, 4, 3), 2 * NODES * 3 * 4 * (WIDTH - 2)),
        (nn.LSTM(WIDTH, WIDTH, batch_first=True), PER_NODE * 8 * WIDTH),
        (
            nn.TransformerEncoderLayer(WIDTH, 2, WIDTH, batch_first=True).eval(),
            PER_NODE * 6 * WIDTH + 2 * PRODUCT,
        ),
        (knn_graph, DISTANCES),
        (lambda x: knn_legendre(x, order=3), DISTANCES + 3 * PRODUCT),
        (lambda x: legendre_basis(x.new_ones(len(x), NODES, NODES), x, order=2), 2 * PRODUCT),
        (nn.ReLU(), None),
    ],
)
def test_counts_agree_with_the_formulas(layer, expected):
    assert count_flops(layer, torch.rand(3, NODES, WIDTH)) == expected
    assert torch.backends.mkldnn.enabled and torch.backends.mha.get_fastpath_enabled()


def test_the_kernels_backward_pass_counts():
    basis, _ = knn_legendre(torch.rand(1, NODES, WIDTH, requires_grad=True), order=2)
    with counting_flops() as counter:
        basis.sum().backward()
    assert counter.total == 2 * PRODUCT
