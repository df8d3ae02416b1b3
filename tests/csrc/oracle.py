"""The mathematics in float64, by brute force and eigendecomposition, and the checks against it."""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import eval_chebyt, eval_legendre


def distances_to_others(x):
    distances = cdist(x.astype(np.float64), x.astype(np.float64))
    np.fill_diagonal(distances, np.inf)
    return distances


def gaussian_weights(distances, k, bandwidth):
    width = bandwidth or np.sort(distances)[:, :k].mean()
    return np.exp(-0.5 * (distances / width) ** 2) if width else np.ones_like(distances)


def knn_graph(x, k, bandwidth=None):
    distances = distances_to_others(x)
    chosen = np.zeros(distances.shape, bool)
    np.put_along_axis(chosen, np.argsort(distances, kind="stable")[:, :k], True, axis=1)
    return np.where(chosen | chosen.T, gaussian_weights(distances, k, bandwidth), 0)


def polynomials(adjacency, order, family="legendre", normalized=False):
    """P_0(S) ... P_order(S) as [order + 1, n, n]."""
    adjacency = np.maximum(adjacency, adjacency.T).astype(np.float64)
    edges = adjacency - np.diag(np.diag(adjacency))
    laplacian = np.diag(edges.sum(1)) - edges
    if normalized:
        degree = adjacency.sum(1)
        scale = np.where(degree > 0, degree, np.inf) ** -0.5
        laplacian = scale[:, None] * laplacian * scale
    values, vectors = np.linalg.eigh(laplacian)
    values = 2 * values / values[-1] - 1 if values[-1] > 0 else values - 1
    evaluate = {"legendre": eval_legendre, "chebyshev": eval_chebyt}[family]
    return np.stack([vectors * evaluate(degree, values) @ vectors.T for degree in range(order + 1)])


def assert_graph(adjacency, x, k, bandwidth=None):
    """Either choice passes between neighbours that float32 cannot tell apart."""
    for found, points in zip(adjacency, x, strict=True):
        distances = distances_to_others(points)
        ranked = np.sort(distances)
        required = distances < ranked[:, k : k + 1] * (1 - 2e-6)
        allowed = distances <= ranked[:, k - 1 : k] * (1 + 2e-6)
        is_edge = (required | required.T) | ((allowed | allowed.T) & (found > 0))
        expected = np.where(is_edge, gaussian_weights(distances, k, bandwidth), 0)
        np.testing.assert_allclose(found, expected, rtol=2e-4, atol=1e-30)
        np.testing.assert_array_equal(found, found.T)


def assert_basis(result, x, order, family="legendre", normalized=False, gradient=None):
    # A polynomial's slope reaches order^2, and multiplies any error in S.
    tolerance = 4e-6 * (1 + order**2)
    for graph, adjacency in enumerate(result.adjacency):
        matrices = polynomials(adjacency, order, family, normalized)
        expected = (matrices @ x[graph]).transpose(1, 0, 2)
        np.testing.assert_allclose(
            result.basis[graph], expected, rtol=0, atol=tolerance * abs(expected).max()
        )
        if gradient is not None:
            expected = (matrices @ gradient[graph].transpose(1, 0, 2)).sum(0)
            atol = tolerance * abs(gradient[graph]).max()
            np.testing.assert_allclose(result.x_gradient[graph], expected, rtol=0, atol=2 * atol)


def assert_all_operators(
    kernel, graphs, nodes, features, k, order, seed=0, bandwidth=None, also_unfused=True, **options
):
    random = np.random.default_rng(seed)
    x = random.standard_normal((graphs, nodes, features), np.float32)
    gradient = random.standard_normal((graphs, nodes, order + 1, features), np.float32)
    fused = kernel.expand(x, k=k, bandwidth=bandwidth, order=order, gradient=gradient, **options)
    assert_graph(fused.adjacency, x, k, bandwidth)
    assert_basis(fused, x, order, gradient=gradient, **options)
    if not also_unfused:
        return
    np.testing.assert_array_equal(kernel.knn_graph(x, k, bandwidth), fused.adjacency)
    np.testing.assert_array_equal(
        kernel.expand(x, fused.adjacency, order=order, **options).basis, fused.basis
    )
