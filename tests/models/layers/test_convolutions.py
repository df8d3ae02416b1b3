import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from faultgraph.models import dgl, to_dgl
from faultgraph.models.layers.convolutions import GATConv, GCNConv, GINConv, SAGEConv
from faultgraph.models.layers.polynomial import PolynomialConv

LAYERS = {
    "gcn": GCNConv,
    "gat": GATConv,
    "gat with two heads": lambda *widths: GATConv(*widths, heads=2),
    "residual gat": lambda *widths: GATConv(*widths, heads=2, residual=True),
    "gin": lambda *widths: GINConv(nn.Linear(*widths), learn_eps=True),
    "sage": SAGEConv,
    "legendre": PolynomialConv,
}


@pytest.mark.parametrize("name", LAYERS)
@given(
    nodes=st.integers(1, 9),
    widths=st.sampled_from([(4, 4), (3, 6), (20, 2)]),
    density=st.sampled_from([0, 0.3, 1]),
    seed=st.integers(0, 1000),
)
def test_packed_agrees_with_message_passing(name, nodes, widths, density, seed):
    """On directed, weighted graphs with loops and isolated nodes."""
    torch.manual_seed(seed)
    layer = LAYERS[name](*widths).double()
    for parameter in layer.parameters():
        nn.init.normal_(parameter)
    adjacency = (torch.rand(3, nodes, nodes) * (torch.rand(3, nodes, nodes) < density)).double()
    x = torch.randn(3, nodes, widths[0], dtype=torch.float64, requires_grad=True)
    results = []
    for y in layer(adjacency, x).flatten(0, 1), layer(to_dgl(adjacency), x.flatten(0, 1)):
        results.append(
            [y, *torch.autograd.grad(y.sin().sum(), [x, *layer.parameters()], materialize_grads=True)]
        )
    torch.testing.assert_close(*results)


STOCK = {
    "gcn": lambda *widths: dgl.nn.GraphConv(*widths, norm="none"),
    "gat": lambda inputs, outputs: dgl.nn.GATConv(inputs, outputs, 1, bias=False),
    "residual gat": lambda inputs, outputs: dgl.nn.GATConv(
        inputs, outputs // 2, 2, residual=True, bias=False
    ),
    "gin": lambda *widths: dgl.nn.GINConv(nn.Linear(*widths), learn_eps=True),
    "sage": lambda *widths: dgl.nn.SAGEConv(*widths, "mean", bias=False),
}


@pytest.mark.parametrize("widths", [(4, 4), (3, 6)])
@pytest.mark.parametrize("name", STOCK)
def test_a_layer_starts_and_computes_as_dgls_own(name, widths):
    ours, stock = ((torch.manual_seed(0), kinds[name](*widths))[1] for kinds in (LAYERS, STOCK))
    torch.testing.assert_close(ours.state_dict(), stock.state_dict(), rtol=0, atol=0)
    adjacency, x = torch.rand(1, 6, 6).triu(2), torch.randn(6, widths[0])
    adjacency = adjacency + adjacency.mT + torch.eye(6)
    graph = to_dgl(adjacency)
    weight = dgl.nn.EdgeWeightNorm()(graph, graph.edata["weight"]) if name == "gcn" else graph.edata["weight"]
    torch.testing.assert_close(ours(adjacency, x[None])[0], stock(graph, x, edge_weight=weight).flatten(1))


@pytest.mark.parametrize("name", LAYERS)
@pytest.mark.parametrize(("edges", "nodes"), [(([0], [1]), 3), (([], []), 1)])
def test_nodes_without_incoming_edges_give_finite_repeatable_output(name, edges, nodes):
    layer, graph, x = LAYERS[name](4, 2), dgl.graph(edges, num_nodes=nodes), torch.randn(nodes, 4)
    assert layer(graph, x).isfinite().all()
    assert torch.equal(layer(graph, x), layer(graph, x))


def test_an_empty_neighbourhood_adds_zero():
    graph, x = dgl.graph(([0], [1]), num_nodes=3), torch.tensor([[1.0], [10], [100]])
    np.testing.assert_allclose(GINConv(nn.Identity(), learn_eps=False)(graph, x), [[1], [11], [100]])
    sage = SAGEConv(1, 2)
    torch.testing.assert_close(sage(graph, x)[[0, 2]], sage.fc_self(x)[[0, 2]])
