import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.polynomial import Chebyshev, Legendre

from faultgraph.models import create_model, dgl, to_dgl
from faultgraph.models.layers.polynomial import PolynomialConv, polynomial_basis
from faultgraph.models.ops import knn_graph


@given(
    family=st.sampled_from(["legendre", "chebyshev"]),
    order=st.integers(0, 4),
    widths=st.sampled_from([(5, 7), (40, 1), (40, 3)]),
    seed=st.integers(0, 1000),
)
def test_the_layer_agrees_with_an_eigendecomposition(family, order, widths, seed):
    torch.manual_seed(seed)
    layer, x = PolynomialConv(*widths, order, family), torch.randn(1, 8, widths[0])
    adjacency = knn_graph(x, 3)
    weights = adjacency[0].double().numpy()
    values, vectors = np.linalg.eigh(np.diag(weights.sum(1)) - weights)
    expected = layer.linear.bias.detach().numpy()
    for degree, matrix in enumerate(layer.linear.weight.detach().chunk(order + 1, 1)):
        response = (Legendre if family == "legendre" else Chebyshev).basis(degree)(
            2 * values / values[-1] - 1
        )
        expected = expected + (vectors * response) @ vectors.T @ x[0].numpy() @ matrix.numpy().T
    np.testing.assert_allclose(layer(adjacency, x)[0].detach(), expected, atol=2e-4)


@pytest.mark.parametrize("order", [0, 1, 2, 4])
def test_chebynets_layer_agrees_with_dgl_on_unweighted_graphs(order):
    torch.manual_seed(order)
    layer = create_model("chebynet", 6, 3, hidden=8, order=order).blocks[0].conv
    stock = dgl.nn.ChebConv(6, 8, order + 1, activation=None, bias=False)
    stock.load_state_dict(layer.state_dict())
    x = torch.randn(4, 10, 6)
    adjacency = knn_graph(x, 3).sign()
    graph = to_dgl(adjacency)
    expected = stock(graph, x.flatten(0, 1), dgl.laplacian_lambda_max(graph))
    torch.testing.assert_close(layer(graph, x.flatten(0, 1)), expected, atol=2e-4, rtol=0)
    torch.testing.assert_close(layer(adjacency, x).flatten(0, 1), expected, atol=2e-4, rtol=0)


def test_lambda_max_is_the_true_one_and_not_two():
    triangle = to_dgl(1 - torch.eye(3)[None])
    basis = polynomial_basis(triangle, torch.tensor([[1.0], [0], [0]]), 1, "chebyshev", normalized=True)
    np.testing.assert_allclose(basis[:, 1, 0], [1 / 3, -2 / 3, -2 / 3], atol=1e-5)


def test_degrees_are_weighted():
    path = dgl.graph(([0, 1], [1, 2]))
    path.edata["weight"] = torch.tensor([4.0, 1.0])
    # A path is bipartite, so lambda_max is 2 and S = L - I.
    scaled = polynomial_basis(path, torch.eye(3), 1, "chebyshev", normalized=True)[:, 1]
    np.testing.assert_allclose([scaled[0, 1], scaled[1, 2]], [-0.8944, -0.4472], atol=1e-4)


def test_no_eigenvalue_solver_is_called(monkeypatch):
    def refuse(*arguments, **options):
        raise AssertionError("an eigenvalue solver was called")

    for solver in ("scipy.sparse.linalg.eigs", "scipy.sparse.linalg.eigsh", "dgl.laplacian_lambda_max"):
        monkeypatch.setattr(solver, refuse)
    for solver in ("eig", "eigh", "eigvals", "eigvalsh"):
        monkeypatch.setattr(np.linalg, solver, refuse)
        monkeypatch.setattr(torch.linalg, solver, refuse)
    x = torch.randn(2, 10, 4)
    layer, graph = PolynomialConv(4, 4, family="chebyshev"), to_dgl(knn_graph(x, 3))
    outputs = [layer(graph, x.flatten(0, 1)) for _ in range(10)]
    assert all(torch.equal(output, outputs[0]) for output in outputs)


@pytest.mark.parametrize("order", [2, 3])
def test_legendre_weights_convert_to_chebyshev_weights(order):
    """The two families span the same filters, so the two networks can be the same function."""
    torch.manual_seed(0)
    legendre, chebyshev = (
        create_model(name, 6, 3, hidden=16, order=order).double().eval()
        for name in ("sa_lgcn", "cheb_sagpool")
    )
    change = np.zeros((order + 1, order + 1))
    for degree in range(order + 1):
        change[degree, : degree + 1] = Legendre.basis(degree).convert(kind=Chebyshev).coef
    x, state = torch.randn(5, 10, 6).double(), legendre.state_dict()
    chebyshev.load_state_dict(state)
    assert not torch.allclose(chebyshev(x), legendre(x), atol=1e-5)
    for name in [name for name in state if name.endswith("linear.weight")]:
        terms = state[name].unflatten(1, (order + 1, -1))
        state[name] = torch.einsum("olf,lc->ocf", terms, torch.tensor(change)).flatten(1)
    chebyshev.load_state_dict(state)
    torch.testing.assert_close(chebyshev(x), legendre(x))
