import pytest
import torch

from faultgraph.models import dgl, to_dgl
from faultgraph.models.errors import ModelError
from faultgraph.models.graphs.convert import SizeGroups, to_pyg, with_self_loops


def test_messages_run_from_column_to_row():
    adjacency = torch.zeros(3, 2, 2)
    adjacency[1, 0, 1] = 0.5
    graph = to_dgl(adjacency)
    assert [ends.tolist() for ends in graph.edges()] == [[3], [2]]
    assert graph.edata["weight"].tolist() == [0.5]
    assert [(each.num_nodes(), each.num_edges()) for each in dgl.unbatch(graph)] == [(2, 0), (2, 1), (2, 0)]


def test_pyg_reads_back_the_same_graphs():
    utils = pytest.importorskip("torch_geometric.utils")
    adjacency, x = torch.rand(3, 4, 4) * (torch.rand(3, 4, 4) > 0.5), torch.randn(3, 4, 2)
    batch = to_pyg(adjacency, x)
    assert batch.num_graphs == 3
    assert torch.equal(utils.to_dense_adj(batch.edge_index, batch.batch, batch.edge_weight), adjacency.mT)


@pytest.mark.parametrize("idtype", [torch.int32, torch.int64])
def test_self_loops_keep_the_batch_and_are_not_doubled(idtype):
    first = dgl.graph(([0, 1], [1, 1]), num_nodes=3, idtype=idtype)
    second = dgl.graph(([2], [3]), num_nodes=4, idtype=idtype)
    looped = with_self_loops(dgl.batch([first, second]), torch.zeros(1))
    source, target = looped.edges()
    assert (source == target).sum() == 7
    assert [(each.num_nodes(), each.num_edges()) for each in dgl.unbatch(looped)] == [(3, 4), (4, 5)]


def test_groups_return_to_the_order_of_the_batch():
    graph = dgl.batch([dgl.graph(([0], [size - 1]), num_nodes=size) for size in (3, 1, 3, 2)])
    groups, x = SizeGroups(graph), torch.arange(9.0)[:, None]
    assert torch.equal(groups.join_nodes(groups.split(x)), x)
    firsts = torch.cat([part[:, 0, 0] for part in groups.split(x)])
    assert groups.in_batch_order(firsts).tolist() == [0, 3, 4, 7]
    assert list(groups.adjacencies(x))[2].tolist() == [[[0, 0, 1], [0, 0, 0], [1, 0, 0]]] * 2


def test_a_graph_too_large_to_pack_is_refused():
    with pytest.raises(ModelError, match="up to 8192 nodes, got 100000"):
        SizeGroups(dgl.graph(([0], [1]), num_nodes=100_000))
