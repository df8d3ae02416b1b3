"""The public operators: check the arguments, then pick a backend."""

import torch
from torch import Tensor

from faultgraph.models.ops import checks, reference


def backend(x: Tensor) -> str:
    """Name the code that the operators run for a tensor like x."""
    return "reference"


def knn_graph(x: Tensor, k: int = 5, bandwidth: float | None = None) -> Tensor:
    checks.check_features(x)
    checks.check_graph_options(x.shape[1], k, bandwidth)
    with torch.autocast(x.device.type, enabled=False):
        return reference.knn_graph(x if x.dtype is torch.float64 else x.float(), k, bandwidth)


def legendre_basis(
    adjacency: Tensor, x: Tensor, order: int = 2, family: str = "legendre", normalized: bool = False
) -> Tensor:
    checks.check_features(x)
    checks.check_adjacency(adjacency, x)
    checks.check_basis_options(order, family)
    x = x if x.dtype is torch.float64 else x.float()
    with torch.autocast(x.device.type, enabled=False):
        return reference.legendre_basis(adjacency.to(x.dtype), x, order, family, normalized)


def knn_legendre(
    x: Tensor,
    k: int = 5,
    order: int = 2,
    bandwidth: float | None = None,
    family: str = "legendre",
    normalized: bool = False,
) -> tuple[Tensor, Tensor]:
    adjacency = knn_graph(x, k, bandwidth)
    return legendre_basis(adjacency, x, order, family, normalized), adjacency
