import copy

import pytest
import torch
from torch.nn.functional import cross_entropy

from faultgraph.models import create_model, dgl, find_model, list_models, to_dgl
from faultgraph.models.errors import ModelError

NAMES = [name for name in list_models() if "graph" in find_model(name).settings]
FEATURES, CLASSES = 12, 3


def varied(graphs, nodes=10):
    """Nodes that differ in direction and size, so that edges and their weights matter."""
    return torch.randn(graphs, nodes, FEATURES) * (0.3 + 2 * torch.rand(graphs, nodes, 1))


@pytest.fixture(scope="module", params=NAMES)
def trained(request):
    torch.manual_seed(0)
    model = create_model(request.param, FEATURES, CLASSES, hidden=16)
    optimiser = torch.optim.Adam(model.parameters(), lr=0.02)
    x, labels = varied(24), torch.arange(24) % CLASSES
    for _ in range(25):
        optimiser.zero_grad()
        cross_entropy(model(x), labels).backward()
        optimiser.step()
    return model.eval()


def result(model, x, *inputs):
    torch.manual_seed(1)  # the same dropout
    logits, extra_loss = model.output(*inputs)
    loss = logits.sin().sum() + (0 if extra_loss is None else 100 * extra_loss)
    return [logits, loss, *torch.autograd.grad(loss, [x, *model.parameters()], materialize_grads=True)]


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_packed_and_dgl_agree_in_output_and_gradient(trained, training, dtype):
    torch.manual_seed(2)
    model, x = copy.deepcopy(trained).to(dtype).train(training), varied(6).to(dtype).requires_grad_()
    adjacency = model.graphs(x)
    expected = result(model, x, x)
    tolerance = 1e-3 if dtype is torch.float32 else 1e-9
    scale = max(each.abs().max().item() for each in expected[2:])
    for inputs in (adjacency, x), (to_dgl(adjacency), x.flatten(0, 1)):
        found = result(model, x, *inputs)
        torch.testing.assert_close(found[:2], expected[:2], atol=tolerance, rtol=tolerance)
        torch.testing.assert_close(found[2:], expected[2:], atol=tolerance * scale / 10, rtol=tolerance)


def test_that_agreement_would_notice_lost_edges_and_weights(trained):
    torch.manual_seed(2)
    x = varied(6)
    adjacency = trained.graphs(x)
    assert (trained(x) - trained(torch.zeros_like(adjacency), x)).abs().max() > 0.1
    assert (trained(x) - trained(adjacency * torch.tensor([0.2, 1] * 5), x)).abs().max() > 0.02


def unequal_graphs():
    torch.manual_seed(3)
    adjacencies = []
    for nodes in (7, 1, 4, 7, 2, 12):
        adjacency = torch.rand(1, nodes, nodes).triu(1)
        adjacency[:, 0] = 0  # an isolated node
        adjacencies.append(adjacency + adjacency.mT)
    return adjacencies, [varied(1, adjacency.shape[1]) for adjacency in adjacencies]


def test_a_batch_of_unequal_graphs_equals_its_graphs_alone(trained):
    adjacencies, features = unequal_graphs()
    graph, x = dgl.batch([to_dgl(each) for each in adjacencies]), torch.cat(features, 1)[0]
    expected = torch.cat([trained(*pair) for pair in zip(adjacencies, features, strict=True)])
    torch.testing.assert_close(trained(graph, x), expected, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(trained(graph.int(), x), expected, atol=1e-4, rtol=1e-4)


def test_unequal_graphs_train_as_one_batch(trained):
    adjacencies, features = unequal_graphs()
    graph, x = dgl.batch([to_dgl(each) for each in adjacencies]), torch.cat(features, 1)[0].requires_grad_()
    model = copy.deepcopy(trained).train()
    assert all(each.isfinite().all() for each in result(model, x, graph, x))
    norms = [each for each in model.modules() if isinstance(each, torch.nn.BatchNorm1d)]
    assert {int(norm.num_batches_tracked) for norm in norms} == {25 + 1}
    assert model(dgl.graph(([], []), num_nodes=1), x[:1]).isfinite().all()


def test_a_graph_without_weights_has_weights_of_one(trained):
    x = varied(2)
    adjacency = trained.graphs(x).sign()
    graph = to_dgl(adjacency)
    del graph.edata["weight"]
    torch.testing.assert_close(trained(graph, x.flatten(0, 1)), trained(adjacency, x), atol=1e-4, rtol=1e-4)
    assert not graph.edata and not graph.ndata


def test_a_nan_stays_in_its_own_graph(trained):
    x = varied(3)
    expected = trained(x)
    x[1, 4, 2] = torch.nan
    assert trained(x)[1].isnan().all()
    assert torch.equal(trained(x)[[0, 2]], expected[[0, 2]])


def test_no_value_is_read_on_the_host(trained):
    """Meta tensors hold no values, so anything that would stall or break a CUDA graph raises."""
    model = copy.deepcopy(trained).train().to("meta")
    logits = model(torch.empty(4, 10, FEATURES, device="meta"))
    logits.sum().backward()
    assert logits.shape == (4, CLASSES)


def test_autocast_trains(trained):
    model, x = copy.deepcopy(trained).train(), varied(4).requires_grad_()
    with torch.autocast("cpu"):
        values = result(model, x, x)
    assert all(each.isfinite().all() for each in values)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("kind", ["radius", "path", "complete", "random", "none"])
def test_every_graph_kind_trains(name, kind):
    torch.manual_seed(0)
    model, x = create_model(name, FEATURES, CLASSES, hidden=8, graph=kind), varied(3).requires_grad_()
    assert all(each.isfinite().all() for each in result(model, x, x))


def test_wrong_shapes_are_named():
    model, x = create_model("gcn", FEATURES, CLASSES, hidden=8), varied(2)
    graph = to_dgl(model.graphs(x))
    with pytest.raises(ModelError, match=r"\[graphs, nodes, 12\], got \[10, 12\]"):
        model(x[0])
    with pytest.raises(ModelError, match=r"\[20, 12\], got \[2, 10, 12\]"):
        model(graph, x)
    with pytest.raises(ModelError, match="needs its node features"):
        model(graph)
    with pytest.raises(ModelError, match=r"\[2, 10, 10\], got \[10, 10\]"):
        model(torch.eye(10), x)


def test_only_gin_st_knows_the_order_of_its_windows():
    torch.manual_seed(0)
    x = varied(2)
    for name, ordered in ("gin_st", True), ("wg_gin", False), ("sa_lgcn", False):
        model = create_model(name, FEATURES, CLASSES, hidden=16).eval()
        if ordered:
            model.position.linear.reset_parameters()
        assert torch.allclose(model(x), model(x.flip(1)), atol=1e-4) != ordered


@pytest.mark.parametrize(("span", "sizes"), [(5, [5, 5]), (3, [4, 3, 3]), (10, [10]), (12, [10])])
def test_gin_st_encodes_the_readouts_of_a_sequence_of_separate_graphs(span, sizes):
    """The paper's equations, with one graph at a time."""
    torch.manual_seed(0)
    model, x = (
        create_model("gin_st", FEATURES, CLASSES, hidden=16, span=span).double().eval(),
        varied(1).double(),
    )
    model.position.linear.reset_parameters()
    adjacency, gate = model.graphs(x)[0], model.readout.gate
    nodes = model.project(x[0]) + model.position(torch.arange(10))
    tokens = torch.zeros(4, 1, len(sizes), 16, dtype=torch.float64)
    for time, part in enumerate(torch.arange(10).split(sizes)):
        h, a = nodes[part], adjacency[part][:, part]
        for layer, conv in enumerate(model.convs):
            h = conv.apply_func((1 + conv.eps) * h + a @ h)
            kappa = (h @ gate.key.weight[layer].T @ (gate.query.weight[layer] @ h.mean(0)) / 4).sigmoid()
            tokens[layer, 0, time] = kappa @ h
    expected = model.classifier(model.readout.encoder(tokens)[0].mean(2).flatten())
    torch.testing.assert_close(model(x)[0], expected)


@pytest.mark.parametrize("name", ["sa_lgcn", "gin_st"])
def test_the_papers_models_export_with_a_free_batch_size(name):
    runtime = pytest.importorskip("onnxruntime")
    pytest.importorskip("onnxscript")
    torch.manual_seed(0)
    model, x = create_model(name, FEATURES, CLASSES, hidden=16, layers=1).eval(), varied(5)
    program = torch.onnx.export(model, (x[:2],), dynamic_shapes=({0: "batch"},), verbose=False)
    session = runtime.InferenceSession(program.model_proto.SerializeToString())
    (logits,) = session.run(None, {session.get_inputs()[0].name: x.numpy()})
    torch.testing.assert_close(torch.tensor(logits), model(x), atol=1e-4, rtol=1e-4)
