"""Models in the styles of other benchmarks run unchanged, or are told what to add."""

from pathlib import Path

import pytest
import torch
from torch import nn

from faultgraph.models import build_network, create_features, dgl, find_model
from faultgraph.models.errors import describe
from faultgraph.models.ops import knn_graph

X = torch.rand(4, 10, 32, generator=torch.Generator().manual_seed(0))


def build(model, features=None, **settings):
    return build_network(find_model(model), features or create_features("fft", window=64), 3, settings).eval()


def failure(model, **settings):
    with pytest.raises(Exception) as caught:
        build(model, **settings)(X)
    return describe(caught.value, Path(__file__))


@pytest.fixture
def pyg():
    return pytest.importorskip("torch_geometric.nn")


class FlagFirst(nn.Sequential):
    def __init__(self, pretrained=False, in_channel=1, out_channel=10):
        assert pretrained is False
        super().__init__(
            nn.Conv1d(in_channel, 8, 5), nn.AdaptiveAvgPool1d(4), nn.Flatten(), nn.Linear(32, out_channel)
        )


@pytest.mark.parametrize("channels", [1, 2])
def test_a_cnn_gets_each_window_with_its_sensors_as_channels(channels):
    network = build(FlagFirst, create_features("fft", window=64 // channels, channels=channels))
    assert network.per_window and network.model[0].in_channels == channels
    torch.testing.assert_close(network(X).logits[2, 7], network.model(X[2, 7].view(1, channels, -1))[0])
    assert network.embed(X)[1].shape == (4, 32)


def test_sensors_as_nodes_are_the_channels_of_one_window():
    network = build(FlagFirst, create_features("fft", window=64, channels=10, sensors="nodes"))
    assert not network.per_window
    torch.testing.assert_close(network(X).logits, network.model(X))


@pytest.mark.parametrize("declared", [False, True])
def test_a_cnn_may_take_the_windows_length(declared):
    def cnn(input_size, num_classes):
        model = nn.Sequential(nn.Conv1d(1, 2, 1), nn.Flatten(), nn.Linear(2 * input_size, num_classes))
        if declared:
            model.graph_format = "windows"
        return model

    assert build(cnn)(X).logits.shape == (4, 10, 3)


def test_a_convolution_along_the_nodes_stays_packed():
    class AlongNodes(nn.Conv1d):
        def __init__(self, in_channels, num_classes):
            super().__init__(in_channels, num_classes, 3)

        def forward(self, x):
            return super().forward(x.mT).mean(-1)

    assert build(AlongNodes)(X).logits.shape == (4, 3)


def test_a_feature_extractor_is_told_to_add_a_classifier():
    def extractor(pretrained=False, in_channel=1, out_channel=10):
        return FlagFirst(False, in_channel, 256)

    assert "one value for each class" in failure(extractor)


def test_a_pyg_model_of_data_may_take_edge_attr_as_weights_or_as_features(pyg):
    class Weights(nn.Module):
        def __init__(self, feature, out_channel):
            super().__init__()
            self.conv = pyg.GCNConv(feature, out_channel)

        def forward(self, data):
            return self.conv(data.x, data.edge_index, data.edge_attr)

    class Features(Weights):
        def __init__(self, feature, out_channel):
            super().__init__(feature, out_channel)
            self.conv = pyg.GINEConv(nn.Linear(feature, out_channel), edge_dim=1)

    network, dense = build(Weights, k=3), pyg.DenseGCNConv(32, 3)
    dense.load_state_dict(network.model.conv.state_dict())
    torch.testing.assert_close(network(X).logits, dense(X, knn_graph(X, 3)))
    assert build(Features)(X).logits.shape == (4, 10, 3)


def test_forward_gets_the_constructors_setting_and_an_aliased_layer_still_loads(pyg):
    class Pooled(nn.Module):
        def __init__(self, feature, out_channel, pooltype):
            super().__init__()
            self.top, self.linear = pyg.TopKPooling(feature), nn.Linear(feature, out_channel)

        def forward(self, data, pooltype):
            self.pool = getattr(self, pooltype)
            x, _, _, batch, _, _ = self.pool(data.x, data.edge_index, batch=data.batch)
            return self.linear(pyg.global_mean_pool(x, batch))

    assert "--set pooltype=VALUE" in failure(Pooled)
    network, restored = build(Pooled, pooltype="top"), build(Pooled, pooltype="top")
    logits = network(X).logits
    restored.load_state_dict(network.state_dict())
    torch.testing.assert_close(restored(X).logits, logits)


class Linear(nn.Linear):
    def __init__(self, in_features, num_classes):
        super().__init__(in_features, num_classes)


def test_a_form_that_cannot_be_read_is_named_with_its_cure():
    class Delegating(Linear):
        def forward(self, data):
            return (lambda batch: batch.x)(data)

    class WithMode(Linear):
        def forward(self, data, mode):
            return data.x

    assert all(
        words in failure(Delegating) for words in ("no attribute 'x'", "as a packed model", "graph_format")
    )
    assert all(
        words in failure(WithMode) for words in ("as a pyg model", "Give mode a default", "graph_format")
    )


def test_a_model_that_makes_its_own_pyg_data_stays_packed(pyg):
    from torch_geometric.data import Data

    class Own(Linear):
        def forward(self, data):
            data = Data(x=data)
            return super().forward(data.x)

    assert build(Own).convention.form == "packed"


def test_a_node_without_edges_gets_our_advice_and_not_dgls():
    class Dropping(nn.Module):
        def __init__(self, in_features, num_classes):
            super().__init__()
            self.conv = dgl.nn.GraphConv(in_features, num_classes)

        def forward(self, graph, x):
            return self.conv(dgl.node_subgraph(graph, graph.nodes()[::10]), x[::10])

    assert "--set self_loops=true" in failure(Dropping) and "add_self_loop" not in failure(Dropping)
    assert build(Dropping, self_loops=True)(X).logits.shape == (4, 3)


def test_a_reason_of_several_lines_is_not_cut_off():
    assert describe(RuntimeError("Cannot load:\n\tUnexpected key a"), Path()).endswith(
        "load: Unexpected key a"
    )
