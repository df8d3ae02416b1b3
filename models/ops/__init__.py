"""The fused graph kernel: nearest-neighbour graphs and polynomial bases of their Laplacians."""

from faultgraph.models.ops.functional import backend, knn_graph, knn_legendre, legendre_basis

__all__ = ["backend", "knn_graph", "knn_legendre", "legendre_basis"]
