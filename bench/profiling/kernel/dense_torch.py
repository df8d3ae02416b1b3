"""The operators in dense torch, written for speed.

Unlike the reference, this gives up guarantees for speed: distances come from a matrix product, ties fall
as topk likes, and nothing guards against NaN or a graph without edges.
"""

import torch
from torch import Tensor

from faultgraph.models.ops import reference


def gaussian_adjacency(squared: Tensor, neighbours: Tensor) -> Tensor:
    """The adjacency from each node's k squared distances and neighbours, both [graphs, nodes, k]."""
    width = squared.sqrt().mean((1, 2), keepdim=True)
    weights = squared.new_zeros(*squared.shape[:2], squared.shape[1])
    weights.scatter_(2, neighbours, torch.exp(squared * (-0.5 / width.square())))
    return torch.maximum(weights, weights.mT)


def largest_eigenvalue(laplacian: Tensor) -> Tensor:
    # On a GPU eigvalsh waits for the host and cannot be captured; on a CPU it loses at middling sizes.
    if not laplacian.is_cpu or 16 < laplacian.shape[1] <= 64:
        return largest_by_squaring(laplacian)
    return torch.linalg.eigvalsh(laplacian)[:, -1, None, None]


def largest_by_squaring(laplacian: Tensor) -> Tensor:
    """lambda_max from L^65536, which is rescaled only as often as float32 needs."""
    power = laplacian
    for _ in range(8):
        power = power / torch.linalg.matrix_norm(power, keepdim=True)
        power = power @ power
        power = power @ power
    return (laplacian * power).sum((1, 2), keepdim=True) / power.diagonal(0, 1, 2).sum(1)[:, None, None]


def scaled_laplacian(adjacency: Tensor) -> Tensor:
    laplacian = torch.diag_embed(adjacency.sum(2)) - adjacency
    return laplacian * (2 / largest_eigenvalue(laplacian)) - torch.eye(
        adjacency.shape[1], device=adjacency.device
    )


class DenseTorch:
    def knn_graph(self, x: Tensor, k: int) -> Tensor:
        x = x.detach()
        centred = x - x[:, :1]  # or a common offset would swamp the distances
        products = centred @ centred.mT
        norms = products.diagonal(0, 1, 2)
        is_self = torch.diag(x.new_full((x.shape[1],), torch.inf))
        squared = torch.add(norms[:, None] + is_self, products, alpha=-2)
        nearest, neighbours = squared.topk(k, largest=False, sorted=False)
        return gaussian_adjacency((nearest + norms[..., None]).clamp_min(0), neighbours)

    def legendre_basis(self, adjacency: Tensor, x: Tensor, order: int) -> Tensor:
        graphs, nodes, features = x.shape
        scaled = scaled_laplacian(adjacency)
        if nodes > 64 or 4 * nodes > features:
            return reference.polynomial_terms(scaled, x, order, "legendre")
        # For a small graph it is faster to form the matrices P_j(S), so that one product writes the basis.
        identity = torch.eye(nodes, device=x.device).expand(graphs, nodes, nodes)
        matrices = reference.polynomial_terms(scaled, identity, order, "legendre")
        return (matrices.flatten(1, 2) @ x).view(graphs, nodes, order + 1, features)

    def knn_legendre(self, x: Tensor, k: int, order: int) -> tuple[Tensor, Tensor]:
        adjacency = self.knn_graph(x, k)
        return self.legendre_basis(adjacency, x, order), adjacency
