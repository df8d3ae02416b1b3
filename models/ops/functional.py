"""The public operators: check the arguments, then pick the kernel or the torch reference.

Results are float64 for float64 x and float32 otherwise, under autocast too.
"""

from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor

from faultgraph.models import torch_private
from faultgraph.models.ops import checks, library, native, reference
from faultgraph.models.ops.gpu_check import runs_on_gpu


def backend(x: Tensor) -> str:
    """Name what runs for a tensor like x: "avx512", "avx2", "neon", "portable", "cuda" or "reference"."""
    if not _has_kernel(x):
        return "reference"
    return native.cpu_variant if x.is_cpu else "cuda"


def knn_graph(x: Tensor, k: int = 5, bandwidth: float | None = None) -> Tensor:
    """Join each node to its k nearest others: x [graphs, nodes, features] -> [graphs, nodes, nodes].

    Weights are exp(-d^2 / (2 bandwidth^2)) and the result is max(W, W^T). The default bandwidth is each
    graph's mean neighbour distance. Ties go to the lower index. The result carries no gradient.
    """
    checks.check_features(x)
    checks.check_graph_options(x.shape[1], k, bandwidth)
    x = _promoted(x)
    if _needs_reference(x):
        with _without_autocast(x):
            return reference.knn_graph(x, k, bandwidth)
    return library.knn_graph(x, int(k), float(bandwidth or 0))


def legendre_basis(
    adjacency: Tensor, x: Tensor, order: int = 2, family: str = "legendre", normalized: bool = False
) -> Tensor:
    """P_0(S) x ... P_order(S) x as [graphs, nodes, order + 1, features], with S = 2 L / lambda_max - I.

    L is the Laplacian of the undirected graph max(A, A^T), so an edge given in one direction counts in
    both. A graph with a negative or non-finite weight gets NaN in every term after P_0, while NaN in x
    spreads only within its own feature. Any strides and an empty batch are accepted.
    `family` is "legendre" or "chebyshev"; `normalized` takes L = I - D^-1/2 A D^-1/2 for D - A.
    """
    checks.check_features(x)
    checks.check_adjacency(adjacency, x)
    checks.check_basis_options(order, family)
    x = _promoted(x)
    adjacency = adjacency.to(x.dtype)
    if _needs_reference(x) or (adjacency.requires_grad and torch.is_grad_enabled()):
        with _without_autocast(x):
            return reference.legendre_basis(adjacency, x, order, family, normalized)
    return library.legendre_basis(x, adjacency, int(order), family == "chebyshev", bool(normalized))[0]


def knn_legendre(
    x: Tensor,
    k: int = 5,
    order: int = 2,
    bandwidth: float | None = None,
    family: str = "legendre",
    normalized: bool = False,
) -> tuple[Tensor, Tensor]:
    """`knn_graph` and `legendre_basis` in one pass over x. Returns the basis and the adjacency."""
    checks.check_features(x)
    checks.check_graph_options(x.shape[1], k, bandwidth)
    checks.check_basis_options(order, family)
    x = _promoted(x)
    if _needs_reference(x):
        with _without_autocast(x):
            adjacency = reference.knn_graph(x, k, bandwidth)
            return reference.legendre_basis(adjacency, x, order, family, normalized), adjacency
    options = (int(k), float(bandwidth or 0), int(order), family == "chebyshev", bool(normalized))
    return library.knn_legendre(x, *options)[:2]


def _has_kernel(x: Tensor) -> bool:
    return x.dtype is not torch.float64 and (x.is_cpu or (x.is_cuda and runs_on_gpu(x.device.index)))


def _needs_reference(x: Tensor) -> bool:
    """Whether plain torch must run: exports may not need this package, and transforms know no kernel."""
    if not _has_kernel(x):
        return True
    if torch.compiler.is_compiling():
        return torch_private.is_exporting()
    return torch_private.is_transforming() or torch.jit.is_tracing()


def _promoted(x: Tensor) -> Tensor:
    return x if x.dtype is torch.float32 or x.dtype is torch.float64 else x.float()


def _without_autocast(x: Tensor) -> AbstractContextManager:
    kind = x.device.type
    if torch.amp.is_autocast_available(kind) and torch.is_autocast_enabled(kind):
        return torch.autocast(kind, enabled=False)
    return nullcontext()
