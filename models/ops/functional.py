"""The public operators: check the arguments, then pick the kernel or the torch reference.

Results are float64 for float64 x and float32 otherwise, under autocast too.
"""

from contextlib import AbstractContextManager, nullcontext
from enum import Enum, auto
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from faultgraph.models.ops import checks, library, native, reference


class Route(Enum):
    DIRECT = auto()  # straight to the kernel: torch's dispatcher would cost more than a small call itself
    OPERATOR = auto()  # through torch.ops, where torch.compile or a dispatch mode must see the call
    REFERENCE = auto()


DIRECT, OPERATOR, REFERENCE = Route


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
    x, route = _promoted(x), _route(x)
    if route is REFERENCE:
        with _without_autocast(x):
            return reference.knn_graph(x, k, bandwidth)
    operator = native.knn_graph if route is DIRECT else library.knn_graph
    return operator(x, int(k), float(bandwidth or 0))


def legendre_basis(
    adjacency: Tensor, x: Tensor, order: int = 2, family: str = "legendre", normalized: bool = False
) -> Tensor:
    """P_0(S) x ... P_order(S) x as [graphs, nodes, order + 1, features], with S = 2 L / lambda_max - I.

    L is the Laplacian of the undirected graph max(A, A^T), so an edge given in one direction counts in
    both. A graph with a negative or non-finite weight gets NaN in every term after P_0.
    `family` is "legendre" or "chebyshev"; `normalized` takes L = I - D^-1/2 A D^-1/2 for D - A.
    """
    checks.check_features(x)
    checks.check_adjacency(adjacency, x)
    checks.check_basis_options(order, family)
    x, route = _promoted(x), _route(x)
    if adjacency.dtype is not x.dtype:
        adjacency = adjacency.to(x.dtype)
    if route is REFERENCE or (adjacency.requires_grad and torch.is_grad_enabled()):
        with _without_autocast(x):
            return reference.legendre_basis(adjacency, x, order, family, normalized)
    options = (int(order), family == "chebyshev", bool(normalized))
    if route is OPERATOR or type(adjacency) is not Tensor:
        return library.legendre_basis(x, adjacency, *options)[0]
    return _expand_directly(x, (adjacency, 0, 0.0, *options))[0]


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
    x, route = _promoted(x), _route(x)
    if route is REFERENCE:
        with _without_autocast(x):
            adjacency = reference.knn_graph(x, k, bandwidth)
            return reference.legendre_basis(adjacency, x, order, family, normalized), adjacency
    options = (int(k), float(bandwidth or 0), int(order), family == "chebyshev", bool(normalized))
    if route is OPERATOR:
        return library.knn_legendre(x, *options)[:2]
    return _expand_directly(x, (None, *options))


def _has_kernel(x: Tensor) -> bool:
    return x.dtype is not torch.float64 and (x.is_cpu or (x.is_cuda and native.runs_on_gpu(x.device.index)))


def _route(x: Tensor) -> Route:
    if not _has_kernel(x):
        return REFERENCE
    if torch.compiler.is_compiling():
        # An exported program must run without this package. In torch 2.11, is_exporting() is true under
        # torch.compile too, and its flag is not.
        return REFERENCE if torch.compiler._is_exporting_flag else OPERATOR
    # vmap, forward-mode differentiation and jit.trace have rules for plain torch only.
    if (
        torch._C._are_functorch_transforms_active()
        or forward_ad._current_level >= 0
        or torch._C._is_tracing()
    ):
        return REFERENCE
    return DIRECT if type(x) is Tensor and not torch._C._len_torch_dispatch_stack() else OPERATOR


def _promoted(x: Tensor) -> Tensor:
    return x if x.dtype is torch.float32 or x.dtype is torch.float64 else x.float()


def _without_autocast(x: Tensor) -> AbstractContextManager:
    kind = x.device.type
    if torch.amp.is_autocast_available(kind) and torch.is_autocast_enabled(kind):
        return torch.autocast(kind, enabled=False)
    return nullcontext()


def _expand_directly(x: Tensor, arguments: tuple) -> tuple[Tensor, Tensor]:
    if not (x.requires_grad and torch.is_grad_enabled()):
        return native.expand(x, *arguments, False)[:2]  # type: ignore[call-arg]
    basis, adjacency, scaled = native.expand(x, *arguments, True)  # type: ignore[call-arg]
    return _attach_gradient(x, (basis, scaled, arguments[-2])), adjacency


class _BasisGradient(torch.autograd.Function):
    """Ties a finished basis to x. It comes in a tuple, where autograd does not take it for an input."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, result: tuple[Tensor, Tensor, bool]) -> Tensor:
        basis, scaled, ctx.chebyshev = result
        ctx.save_for_backward(scaled)
        return basis

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        (scaled,) = ctx.saved_tensors
        is_plain = (
            not torch.is_grad_enabled() and torch._C._has_storage(gradient) and _route(gradient) is DIRECT
        )
        operator = native.expand_backward if is_plain else library.basis_backward
        return operator(scaled, gradient, ctx.chebyshev), None


# Function.apply spends microseconds on transforms that _route has ruled out; this is what it then calls.
_attach_gradient = super(torch.autograd.Function, _BasisGradient).apply
