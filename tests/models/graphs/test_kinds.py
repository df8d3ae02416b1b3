import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist, squareform

from faultgraph.models.errors import ModelError
from faultgraph.models.graphs.kinds import GraphBuilder, GraphSettings
from faultgraph.models.ops import legendre_basis

KINDS = ["knn", "cosine", "radius", "path", "complete", "random", "none"]


def builder(seed=0, **settings):
    torch.manual_seed(seed)
    return GraphBuilder(GraphSettings(**settings))


@given(
    kind=st.sampled_from(["knn", "radius", "path", "complete", "none"]),
    weighted=st.booleans(),
    nodes=st.integers(3, 20),
    seed=st.integers(0, 1000),
)
def test_edges_and_weights_agree_with_scipy(kind, weighted, nodes, seed):
    points = np.random.default_rng(seed).normal(size=(nodes, 4)).astype(np.float32)
    distances = squareform(pdist(points))
    apart = np.abs(np.subtract.outer(range(nodes), range(nodes)))
    nearest = (distances.argsort(1).argsort(1) <= 2) & (apart > 0)
    width = distances[nearest].mean() if kind == "knn" else pdist(points).mean()
    edges = {
        "knn": nearest | nearest.T,
        "radius": (distances <= 0.8 * width) & (apart > 0),
        "path": apart == 1,
        "complete": apart > 0,
        "none": apart < 0,
    }[kind]
    expected = edges * (np.exp(-(distances**2) / (2 * width**2)) if weighted else 1)
    graphs = builder(graph=kind, k=2, radius=0.8, weighted=weighted)
    np.testing.assert_allclose(graphs(torch.tensor(points)[None])[0], expected, atol=1e-5)


@given(weighted=st.booleans(), seed=st.integers(0, 1000))
def test_cosine_neighbours_agree_with_scipy_whatever_the_nodes_lengths(weighted, seed):
    generator = np.random.default_rng(seed)
    points = generator.normal(size=(9, 4)) * 10 ** generator.uniform(-8, 8, (9, 1))
    distances = np.sqrt(2 * squareform(pdist(points, "cosine")))
    nearest = np.isin(distances.argsort(1).argsort(1), [1, 2, 3])
    weights = np.exp(-(distances**2) / (2 * distances[nearest].mean() ** 2)) if weighted else 1
    found = builder(graph="cosine", k=3, weighted=weighted)(torch.tensor(points).float()[None])[0]
    np.testing.assert_allclose(found, (nearest | nearest.T) * weights, atol=1e-5)


def test_an_outlier_keeps_its_unweighted_edges():
    x = torch.randn(1, 200, 3, generator=torch.Generator().manual_seed(0))
    x[0, 0] = 1e4
    assert builder(weighted=False)(x)[0, 0].sum() == 5


def test_a_random_graph_follows_the_seed_and_not_the_data():
    x = torch.randn(2, 12, 3)
    graphs = [builder(seed, graph="random", k=3, weighted=False)(x) for seed in range(200)]
    first = graphs[0]
    assert torch.equal(first[0], first[1]) and torch.equal(first, first.mT)
    assert torch.equal(first, builder(0, graph="random", k=3, weighted=False)(x))
    assert first[0].sum(1).min() >= 3 and first[0].sum() <= 2 * 3 * 12 and first[0].trace() == 0
    frequency = torch.stack(graphs).mean(0)[0][~torch.eye(12, dtype=torch.bool)]
    assert (frequency - (1 - (8 / 11) ** 2)).abs().max() < 0.13


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("weighted", [True, False])
def test_one_pass_equals_two(kind, weighted):
    graphs, x = builder(graph=kind, weighted=weighted), torch.randn(3, 10, 7)
    basis, adjacency = graphs.with_basis(x, 2, "chebyshev", True)
    torch.testing.assert_close(adjacency, graphs(x))
    torch.testing.assert_close(basis, legendre_basis(adjacency, x, 2, "chebyshev", True))
    assert graphs(torch.ones(2, 10, 7) * torch.arange(2).view(2, 1, 1)).isfinite().all()


@pytest.mark.parametrize("kind", ["knn", "cosine", "random"])
def test_too_few_nodes_give_the_limit(kind):
    with pytest.raises(ModelError, match="k=12 needs at least 13 nodes per graph, got 10"):
        builder(graph=kind, k=12)(torch.randn(1, 10, 3))
