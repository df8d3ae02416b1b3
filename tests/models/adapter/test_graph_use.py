import pytest
import torch
from torch import nn

from faultgraph.models import build_network, create_features, create_model, dgl, find_model
from faultgraph.models.ops import knn_graph


def with_dgl(x):
    graph = dgl.knn_graph(x, 3)
    graph.ndata["h"] = x.flatten(0, 1)
    graph.update_all(dgl.function.copy_u("h", "m"), dgl.function.mean("m", "h"))
    return graph.ndata["h"].view_as(x)


def with_pyg(x):
    edges = torch.stack([torch.arange(0, 20, 2), torch.arange(1, 20, 2)])
    return pytest.importorskip("torch_geometric.nn").SimpleConv()(x.flatten(0, 1), edges).view_as(x)


def only_pooled(x):
    return pytest.importorskip("torch_geometric.nn").global_mean_pool(x, None, None)[:, None]


def by_hand(x):
    return (-torch.cdist(x, x)).softmax(-1) @ x


@pytest.mark.parametrize(
    ("mix", "declared", "expected"),
    [
        (lambda x: knn_graph(x, 3) @ x, None, True),
        (with_dgl, None, True),
        (with_pyg, None, True),
        (by_hand, True, True),
        (by_hand, None, None),
        (only_pooled, None, None),
        (lambda x: x, False, False),
    ],
)
def test_a_graph_built_inside_forward_is_seen_or_declared(mix, declared, expected):
    class Net(nn.Module):
        uses_graph = declared

        def __init__(self, in_features, num_classes):
            super().__init__()
            self.norm, self.linear = nn.BatchNorm1d(in_features), nn.Linear(in_features, num_classes)

        def forward(self, x):
            return self.linear(self.norm(mix(x).mean(1)))

    network = build_network(find_model(Net), create_features("fft", window=32), 3)
    state = torch.get_rng_state()
    assert network.uses_graph is expected
    assert network.training and not network.model.norm.num_batches_tracked
    assert torch.equal(state, torch.get_rng_state())


def test_a_built_in_network_inside_a_users_is_seen():
    def wrapped(in_features, num_classes):
        return nn.Sequential(
            create_model("gcn", in_features, num_classes, hidden=8, graph="path", weighted=False)
        )

    assert build_network(find_model(wrapped), create_features("fft", window=32), 3).uses_graph
