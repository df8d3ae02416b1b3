import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from faultgraph.models import dgl
from faultgraph.models.graphs.convert import SizeGroups
from faultgraph.models.layers.pooling import DiffPool, Projection, ScorePool, pooled_size
from faultgraph.models.ops import legendre_basis


def first_feature(adjacency, x):
    return x[..., :1]


def kept(scores, ratio=0.5):
    x = torch.tensor(scores, dtype=torch.float32).view(1, -1, 1)
    return ScorePool(first_feature, ratio)(torch.zeros(1, len(scores), len(scores)), x).kept[0].tolist()


@pytest.mark.parametrize("seed", range(5))
def test_the_highest_scores_are_kept_for_every_seed(seed):
    torch.manual_seed(seed)
    assert kept([0.9, 0.1, 0.5, -0.3]) == [0, 2]


def test_negative_scores_are_kept_in_a_batch_of_unequal_graphs():
    groups = SizeGroups(dgl.batch([dgl.graph(([], []), num_nodes=size) for size in (2, 4)]))
    x, pool = torch.tensor([-5.0, -3, 1, 2, 3, 4])[:, None], ScorePool(first_feature, 0.5)
    parts = zip(groups.nodes, groups.adjacencies(x), groups.split(x), strict=True)
    survivors = [nodes.gather(1, pool(adjacency, part).kept) for nodes, adjacency, part in parts]
    assert set(torch.cat(survivors, 1)[0].tolist()) == {1, 4, 5}


def test_a_lone_node_is_kept():
    assert ScorePool(Projection(3), 0.5)(torch.zeros(1, 1, 1), torch.randn(1, 1, 3)).x[0].shape == (1, 3)


@given(st.lists(st.sampled_from([-1, 0, 1, 20, 30]), min_size=1, max_size=12))
def test_ranking_precedes_the_tanh_and_ties_go_to_the_lower_index(scores):
    assert kept(scores, ratio=1) == np.argsort(-np.array(scores), kind="stable").tolist()


def test_nan_scores_give_no_index_out_of_range():
    assert set(kept([np.nan, 1, np.nan, 2])) <= {0, 1, 2, 3}


def test_sizes_round_up():
    assert [pooled_size(nodes, 0.5) for nodes in (10, 5, 3, 1)] == [5, 3, 2, 1]
    assert pooled_size(25, 0.28) == 7


def test_top_k_follows_its_equation():
    torch.manual_seed(0)
    pool, adjacency, x = ScorePool(Projection(4), 0.5), torch.rand(1, 7, 7), torch.randn(1, 7, 4)
    direction = pool.scorer.direction.detach().numpy()[:, 0]
    scores = x[0].numpy() @ direction / np.linalg.norm(direction)
    best = np.argsort(-scores)[:4]
    pooled = pool(adjacency, x)
    np.testing.assert_allclose(
        pooled.x[0].detach(), (x[0].numpy() * np.tanh(scores)[:, None])[best], atol=1e-6
    )
    np.testing.assert_array_equal(pooled.adjacency[0], adjacency[0].numpy()[np.ix_(best, best)])


def test_diffpool_agrees_with_pyg():
    dense = pytest.importorskip("torch_geometric.nn.dense")
    torch.manual_seed(0)
    pool, adjacency, x = DiffPool(4, 3), torch.rand(1, 7, 7), torch.randn(1, 7, 4)
    expected_x, expected_adjacency, link, entropy = dense.dense_diff_pool(
        x, adjacency, pool.assign(adjacency, x)
    )
    pooled = pool(adjacency, x)
    torch.testing.assert_close(
        (pooled.x, pooled.adjacency, pooled.loss[0]), (expected_x, expected_adjacency, link + entropy)
    )


@pytest.mark.parametrize("confidence", [10, 50, 90, 95, 100, 200])
def test_diffpool_keeps_finite_gradients_when_one_cluster_takes_every_node(confidence):
    torch.manual_seed(0)
    pool, adjacency, x = DiffPool(4, 3), torch.rand(1, 7, 7), torch.randn(1, 7, 4)
    pool.assign.bias.data[0] = confidence
    pooled = pool(adjacency, x)
    (legendre_basis(pooled.adjacency, pooled.x).sin().sum() + pooled.loss.sum()).backward()
    assert pool.assign.weight.grad.isfinite().all()
