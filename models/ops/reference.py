"""The graph operators in plain torch.

They serve float64, devices without a kernel, adjacencies that need a gradient, and ONNX export.
Nothing here reads a value on the host, so all of it can be captured in a CUDA graph.
"""

import torch
from torch import Tensor

# Sixteen would do for most graphs, but miss a relative 1e-5 where many eigenvalues crowd the top.
SQUARINGS = 20


def pairwise_distances(x: Tensor) -> Tensor:
    """Euclidean distances from direct differences, which survive a large common offset."""
    if torch.compiler.is_compiling():  # ONNX has no cdist
        return (x.unsqueeze(2) - x.unsqueeze(1)).square().sum(-1).sqrt()
    return torch.cdist(x, x, compute_mode="donot_use_mm_for_euclid_dist")


def knn_graph(x: Tensor, k: int, bandwidth: float | None = None) -> Tensor:
    """Gaussian weights to each node's k nearest others, made symmetric: [B, n, F] -> [B, n, n]."""
    x = x.detach()
    nodes = x.shape[1]
    # Dividing by a power of two is exact, and keeps the squares inside the floating-point range.
    largest = x.abs().amax((1, 2), keepdim=True)
    unit = 2.0 ** largest.log2().floor().clamp(-126, 126)
    is_self = torch.eye(nodes, device=x.device) > 0
    distances = pairwise_distances(x / unit).masked_fill(is_self, torch.inf)

    # topk does not say which of several equal distances it takes, so only its values are used.
    nearest = distances.topk(k, largest=False).values
    closer, tied = distances < nearest[..., -1:], distances == nearest[..., -1:]
    chosen = closer | (tied & (tied.cumsum(-1) <= k - closer.sum(-1, keepdim=True)))

    width = nearest.mean((1, 2), keepdim=True) if bandwidth is None else bandwidth / unit
    weights = torch.where(distances == 0, 1.0, torch.exp(-0.5 * (distances / width).square()))
    weights = torch.where(chosen, weights, 0.0)
    is_finite = (x - x).sum((1, 2), keepdim=True) == 0
    return torch.where(is_finite, torch.maximum(weights, weights.mT), torch.nan)


def largest_eigenvalue(laplacian: Tensor) -> Tensor:
    """lambda_max as [B, 1, 1], by repeated squaring: eigvalsh raises on NaN and cannot be captured."""
    identity = torch.eye(laplacian.shape[1], dtype=laplacian.dtype, device=laplacian.device)

    def with_unit_trace(matrix: Tensor) -> Tensor:
        trace = (matrix * identity).sum((1, 2), keepdim=True)
        return matrix / torch.where(trace > 0, trace, 1.0)

    power = with_unit_trace(laplacian)
    for _ in range(SQUARINGS):
        power = with_unit_trace(power @ power)
    return (laplacian * power).sum((1, 2), keepdim=True)


def scaled_laplacian(adjacency: Tensor, normalized: bool = False) -> Tensor:
    """S = 2 L / lambda_max - I of max(A, A^T); all NaN for a graph with a negative or non-finite weight."""
    is_invalid = ~((adjacency >= 0) & (adjacency < torch.inf))
    adjacency = torch.maximum(adjacency, adjacency.mT)
    identity = torch.eye(adjacency.shape[1], dtype=adjacency.dtype, device=adjacency.device)
    # Self-loops cancel in D - A. Leaving them out makes that exact.
    edges = adjacency * (1 - identity)
    laplacian = identity * edges.sum(-1, keepdim=True) - edges
    if normalized:
        degree = adjacency.sum(-1, keepdim=True)
        scale = torch.where(degree > 0, degree, 1.0).rsqrt()
        laplacian = scale * laplacian * scale.mT
    largest = largest_eigenvalue(laplacian.detach())
    scaled = 2 * laplacian / torch.where(largest > 0, largest, 1.0) - identity
    return torch.where(is_invalid.sum((1, 2), keepdim=True) > 0, torch.nan, scaled)


def recurrence(family: str, degree: int) -> tuple[float, float]:
    """The a and b of P_{j+1} = a S P_j - b P_{j-1}, for j = degree >= 1."""
    if family == "chebyshev":
        return 2.0, 1.0
    return (2 * degree + 1) / (degree + 1), degree / (degree + 1)


def polynomial_terms(scaled: Tensor, x: Tensor, order: int, family: str) -> Tensor:
    terms = [x, scaled @ x] if order > 0 else [x]
    for degree in range(1, order):
        a, b = recurrence(family, degree)
        terms.append(torch.baddbmm(terms[-2], scaled, terms[-1], alpha=a, beta=-b))
    return torch.stack(terms, dim=2)


def legendre_basis(
    adjacency: Tensor, x: Tensor, order: int, family: str = "legendre", normalized: bool = False
) -> Tensor:
    """P_0(S) x ... P_order(S) x: [B, n, n], [B, n, F] -> [B, n, order + 1, F]."""
    return polynomial_terms(scaled_laplacian(adjacency, normalized), x, order, family)
