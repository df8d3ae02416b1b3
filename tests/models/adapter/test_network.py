import numpy as np
import pytest
import torch
from torch import nn

from faultgraph.models import build_estimator, build_network, create_features, dgl, find_model, list_models
from faultgraph.models.errors import ModelError
from faultgraph.models.ops import knn_graph

NETWORKS = [name for name in list_models() if not find_model(name).estimator]
FEATURES = create_features("fft", window=32)


def build(model, features=FEATURES, **settings):
    torch.manual_seed(0)
    return build_network(find_model(model), features, 3, settings)


def batch(features=FEATURES):
    return features(torch.randn(4, *features.sample_shape, generator=torch.Generator().manual_seed(0)))


class Base(nn.Module):
    def __init__(self, in_features, num_classes):
        super().__init__()
        self.linear = nn.Linear(in_features, num_classes)


class Packed(Base):
    def forward(self, x):
        return self.linear(knn_graph(x, 3) @ x)


class Dense(Base):
    graph_format = "dense"

    def forward(self, adjacency, x):
        return self.linear(adjacency @ x)


class DenseFeaturesFirst(Base):
    def forward(self, x, adj):
        return self.linear(adj @ x)


class Message(Base):
    def forward(self, graph, x, edge_weight=None):
        return self.linear(dgl.ops.u_mul_e_sum(graph, x, edge_weight[:, None]))


class GraphOnly(Message):
    def forward(self, graph):
        return super().forward(graph, graph.ndata["feat"], graph.edata["weight"])


class GraphAndWeights(Message):
    def forward(self, bg, edge_weight=None):
        return super().forward(bg, bg.ndata["feat"], edge_weight)


class PygFields(Base):
    def forward(self, x, edge_index, batch, edge_weight=None):
        assert batch.tolist() == sorted(list(range(4)) * 10)
        source, target = edge_index
        return self.linear(torch.zeros_like(x).index_add(0, target, x[source] * edge_weight[:, None]))


class PygBatch(PygFields):
    graph_format = "pyg"

    def forward(self, data):
        return super().forward(data.x, data.edge_index, data.batch, data.edge_weight)


class Stock(nn.Module):
    def __init__(self, in_features, num_classes):
        super().__init__()
        self.convs = nn.ModuleList([dgl.nn.GraphConv(in_features, 7), dgl.nn.GraphConv(7, num_classes)])

    def forward(self, graph, x):
        graph.ndata["h"] = self.convs[1](graph, self.convs[0](graph, x).relu())
        return dgl.mean_nodes(graph, "h")


@pytest.mark.parametrize(
    "model", [Dense, DenseFeaturesFirst, Message, GraphOnly, GraphAndWeights, PygFields, PygBatch]
)
def test_every_calling_convention_sees_the_same_graph(model):
    if issubclass(model, PygFields):
        pytest.importorskip("torch_geometric")
    network = build(model, k="3")
    torch.testing.assert_close(network(batch()).logits, build(Packed)(batch()).logits)
    assert network.uses_graph and not network.per_window
    assert issubclass(model, Message) or not network.cpu_only


def test_graph_settings_belong_to_graph_models_and_yield_to_the_models_own():
    class OwnK(Dense):
        def __init__(self, in_features, num_classes, k=2):
            super().__init__(in_features, num_classes)
            self.k = k

    assert find_model(Packed).settings == {}
    assert find_model(lambda inputs, classes: Stock(inputs, classes)).settings["k"] == 5
    network = build(OwnK, k=1)
    assert (network.model.k, network.graphs.k) == (1, 5)


def test_stock_dgl_layers_run_without_edges_and_can_have_loops():
    assert build(Stock, graph="none")(batch()).logits.isfinite().all()
    network, x = build(Dense, graph="none", self_loops=True), batch()
    torch.testing.assert_close(network(x).logits, network.model.linear(x))


def test_a_loss_term_reaches_the_loop_and_the_input_is_protected():
    class Penalised(Base):
        def forward(self, x):
            return self.linear(x.mul_(2)).mean(1), self.linear.weight.norm()[None]

    network, x = build(Penalised), batch()
    assert network(x).extra_loss.shape == () and network(x).extra_loss.requires_grad
    assert torch.equal(x, batch())


@pytest.mark.parametrize(
    ("result", "message"),
    [
        (lambda y: y.mean(0), r"shape \[10, 3\] for 4 samples"),
        (lambda y: y.mean((0, 1))[None], "self_loops=true"),
        (lambda y: y.argmax(-1), "torch.int64"),
        (lambda y: {"logits": y}, "returned dict"),
        (lambda y: (y, y), "must be a scalar loss"),
    ],
)
def test_a_wrong_result_is_explained(result, message):
    class Wrong(Base):
        def forward(self, x):
            return result(self.linear(x))

    with pytest.raises(ModelError, match=message):
        build(Wrong)(batch())


def test_a_wrong_signature_is_explained():
    class Three(Base):
        def forward(self, graph, x, mask):
            pass

    with pytest.raises(ModelError, match=r"cannot be called as a dgl model, which has forward\(graph, x\)"):
        build(Three)


def test_a_subclass_of_a_built_in_network_is_called_through_its_own_forward():
    class Silenced(find_model("cnn").builder):
        def forward(self, x):
            return 0 * super().forward(x)

    features = create_features("fft", window=64)
    network = build(Silenced, features)
    assert not network(batch(features)).logits.any() and not network.per_window


def test_lazy_layers_get_their_shapes():
    network = build(lambda inputs, classes: nn.Sequential(nn.Flatten(), nn.LazyLinear(classes)))
    assert sum(each.numel() for each in network.parameters()) == 10 * 16 * 3 + 3


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize("sensors", ["features", "nodes"])
def test_every_network_takes_several_sensors_and_explains_itself(name, sensors):
    features = create_features("envelope", nodes=2, channels=3, sensors=sensors)
    settings = {"hidden": 8} if "hidden" in find_model(name).settings else {}
    network, x = build(name, features, **settings), batch(features)
    windowed = name in ("cnn", "wdcnn", "dca_bigru", "resnet18", "transformer")
    assert network.per_window == (windowed and sensors == "features")
    assert network(x).logits.shape == ((4, 2, 3) if network.per_window else (4, 3))
    assert network.uses_graph == (not windowed and name != "mlp")
    if windowed:
        assert next(each for each in network.modules() if hasattr(each, "in_channels")).in_channels == 3

    before = {key: value.clone() for key, value in network.state_dict().items()}
    explained = network.explain(x)
    embeddings = [value for key, value in explained.items() if key.startswith("embedding/")]
    assert len(embeddings) >= 3 and all(each.ndim == 2 and len(each) == 4 for each in embeddings)
    assert ("adjacency" in explained) == network.uses_graph and network.training
    torch.testing.assert_close(network.state_dict(), before, atol=0, rtol=0)


def test_a_k_that_the_user_chose_is_never_lowered():
    with pytest.raises(ModelError, match="k=5 needs at least 6 nodes"):
        build("gcn", create_features("fft", nodes=4), k=5, hidden=8)


def test_sa_lgcn_scores_nodes_under_their_first_numbers():
    network, x = build("sa_lgcn", hidden=16), batch()
    explained = network.explain(x)
    scores, kept = explained["node_scores"], explained["kept"]
    assert kept.sum(-1).tolist() == [[5, 3, 2]] * 4
    assert torch.equal(scores[:, 1:].isfinite(), kept[:, :-1]) and scores[:, 0].isfinite().all()
    lowest_kept = scores.masked_fill(~kept, torch.inf).amin(-1)
    assert (lowest_kept >= scores.nan_to_num(-torch.inf).masked_fill(kept, -torch.inf).amax(-1)).all()
    torch.testing.assert_close(network.explain(x.flip(1))["node_scores"], scores.flip(2), equal_nan=True)


def test_gin_st_shows_both_attentions():
    explained = build("gin_st").explain(batch())
    spatial, temporal = explained["spatial_attention"], explained["temporal_attention"]
    assert spatial.shape == (4, 4, 10) and spatial.min() > 0 and spatial.max() < 1
    torch.testing.assert_close(temporal.sum(-1), torch.ones(4, 4, 2))


def test_a_users_layers_give_embeddings():
    network, x = build(Stock), batch()
    explained = network.explain(x)
    assert list(explained) == ["embedding/input", "adjacency", "embedding/convs.0", "embedding/convs.1"]
    torch.testing.assert_close(explained["embedding/convs.1"], network(x).logits)
    assert not any(each._forward_hooks for each in network.modules())


@pytest.mark.parametrize("unit", [1, 1e-9])
def test_level_sees_loudness_that_the_forest_does_not(unit):
    labels = np.arange(120) % 2 * 2  # class 1 is missing
    raw = torch.randn(120, 1, 10, 64, generator=torch.Generator().manual_seed(0))
    raw *= unit * torch.tensor(1.0 + labels).float().view(-1, 1, 1, 1)
    accuracy = {}
    for name in ("level", "forest"):
        spec = find_model(name)
        x = create_features(spec.input, window=64)(raw).numpy()
        fits = [build_estimator(spec, 4, {"trees": 10}, seed=0).fit(x[:60], labels[:60]) for _ in range(2)]
        first, second = (fit.predict_proba(x[60:]) for fit in fits)
        assert first.shape == (60, 4) and (first == second).all() and fits[0].parameters >= 30
        accuracy[name] = (first.argmax(1) == labels[60:]).mean()
    assert accuracy["level"] == 1 and accuracy["forest"] < 0.7


def test_a_network_past_the_size_limit_is_refused_before_it_is_filled(monkeypatch):
    monkeypatch.setattr("faultgraph.models.catalogue.spec.MAX_PARAMETERS", 16 * 3 + 3)
    assert build(Packed).model.linear.in_features == 16
    monkeypatch.setattr(nn.Linear, "reset_parameters", lambda _: pytest.fail("filled"))
    with pytest.raises(ModelError, match="limit is 51 parameters"):
        build(Packed, create_features("fft", window=34))
