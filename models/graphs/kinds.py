"""The kinds of graph that a model can build from its node features."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal

import torch
from annotated_types import Ge, Gt
from torch import Tensor, nn

from faultgraph.models.errors import ModelError
from faultgraph.models.ops import knn_graph, knn_legendre, legendre_basis

Family = Literal["legendre", "chebyshev"]

_PRIME = 2**31 - 1
_FLAT_BANDWIDTH = 1e15  # so wide that no neighbour's weight underflows to "no edge"


@dataclass(frozen=True)
class GraphSettings:
    graph: Literal["knn", "cosine", "radius", "path", "complete", "random", "none"] = "knn"
    k: Annotated[int, Ge(1)] = 5
    weighted: bool = True
    radius: Annotated[float, Gt(0)] = 1.0


class GraphBuilder(nn.Module):
    """A layer that builds each sample's adjacency: symmetric, without self-loops, constant for autograd.

    knn       each node's k nearest others
    cosine    the same by cosine similarity: knn on nodes of unit length
    radius    pairs no further apart than `radius` times the graph's mean distance
    path      consecutive nodes
    complete  every pair
    random    each node's k random others: one graph for all samples, drawn and saved with the weights
    none      no edge

    Weights are exp(-d^2 / 2z^2), with z the mean distance of neighbours (knn, cosine) or else of all pairs.
    """

    key: Tensor

    def __init__(self, settings: GraphSettings) -> None:
        super().__init__()
        self.kind, self.k = settings.graph, settings.k
        self.weighted, self.radius = settings.weighted, settings.radius
        if self.kind == "random":
            self.register_buffer("key", torch.randint(1, _PRIME, (2,)))

    def extra_repr(self) -> str:
        return f"{self.kind}, k={self.k}, weighted={self.weighted}"

    def require_nodes(self, nodes: int) -> None:
        if self.kind in ("knn", "cosine", "random") and self.k >= nodes:
            cure = "lower k or raise nodes" if nodes > 1 else "raise nodes or set graph=none"
            raise ModelError(f"k={self.k} needs at least {self.k + 1} nodes per graph, got {nodes}; {cure}.")

    def forward(self, x: Tensor) -> Tensor:
        x, nodes = x.detach(), x.shape[1]
        self.require_nodes(nodes)
        if self.kind == "none" or nodes == 1:
            return x.new_zeros(x.shape[0], nodes, nodes)
        if self.kind == "cosine":
            x = nn.functional.normalize(x, dim=-1, eps=1e-30)
        if self.kind in ("knn", "cosine"):
            return knn_graph(x, self.k) if self.weighted else knn_graph(x, self.k, _FLAT_BANDWIDTH).ceil()
        if self.kind == "radius":
            weights = knn_graph(x, nodes - 1)
            near = (weights >= math.exp(-(self.radius**2) / 2)) & (weights > 0)
            return weights * near if self.weighted else near.to(weights.dtype)
        edges = self._fixed_edges(nodes, x.device).to(x.dtype)
        return knn_graph(x, nodes - 1) * edges if self.weighted else edges.repeat(x.shape[0], 1, 1)

    def with_basis(self, x: Tensor, order: int, family: Family, normalized: bool) -> tuple[Tensor, Tensor]:
        """The polynomial basis of `x` and the adjacency, from the fused kernel where that is the graph."""
        if self.kind == "knn" and self.weighted:
            self.require_nodes(x.shape[1])
            return knn_legendre(x, k=self.k, order=order, family=family, normalized=normalized)
        adjacency = self(x)
        return legendre_basis(adjacency, x, order=order, family=family, normalized=normalized), adjacency

    def _fixed_edges(self, nodes: int, device: torch.device) -> Tensor:
        index = torch.arange(nodes, device=device)
        apart = (index[:, None] - index).abs()
        if self.kind == "path":
            return apart == 1
        if self.kind == "complete":
            return apart > 0
        # A keyed hash of each pair needs no generator, so it suits any node count, device and export.
        draws = (index[:, None] * nodes + index) * self.key[0] % _PRIME
        for _ in range(2):
            draws = (draws * draws + self.key[1]) % _PRIME
        draws = draws.masked_fill(apart == 0, -1)
        chosen = draws >= draws.topk(self.k).values[:, -1:]
        return chosen | chosen.T
