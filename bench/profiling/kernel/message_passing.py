"""The operators through DGL and PyG: their neighbour search and their sparse products.

Neither library finds lambda_max of a weighted batch without a Python loop, so both borrow dense torch's.
"""

import warnings
from collections.abc import Callable
from contextlib import suppress

import torch
from torch import Tensor

from faultgraph.bench.profiling.kernel.dense_torch import DenseTorch, gaussian_adjacency, scaled_laplacian
from faultgraph.models.dgl_import import import_dgl
from faultgraph.models.ops.reference import recurrence

Propagate = Callable[[Tensor], Tensor]


class MessagePassing(DenseTorch):
    def propagation(self, rows: Tensor, columns: Tensor, values: Tensor, size: int) -> Propagate:
        """The product with the sparse, block-diagonal S of the whole batch. Entries come sorted by row."""
        raise NotImplementedError

    def legendre_basis(self, adjacency: Tensor, x: Tensor, order: int) -> Tensor:
        graphs, nodes, features = x.shape
        scaled = scaled_laplacian(adjacency).flatten(0, 1)
        rows, columns = scaled.nonzero(as_tuple=True)
        propagate = self.propagation(
            rows, rows - rows % nodes + columns, scaled[rows, columns], graphs * nodes
        )
        terms = [x.flatten(0, 1)]
        terms.append(propagate(terms[0]))
        for degree in range(1, order):
            a, b = recurrence("legendre", degree)
            terms.append(torch.add(terms[-2] * -b, propagate(terms[-1]), alpha=a))
        return torch.stack(terms, dim=1).view(graphs, nodes, order + 1, features)


class Dgl(MessagePassing):
    def __init__(self) -> None:
        self.dgl = import_dgl()

    def knn_graph(self, x: Tensor, k: int) -> Tensor:
        graphs, nodes, _ = x.shape
        centred = (x - x[:, :1]).detach()
        # Asking for one more and dropping self afterwards is faster than DGL's exclude_self.
        graph = self.dgl.knn_graph(centred, k + 1)
        sources, targets = graph.edges()
        flat = centred.flatten(0, 1)
        norms = torch.linalg.vector_norm(flat, dim=1).square()
        squared = norms[sources] + norms[targets] - 2 * self.dgl.ops.u_dot_v(graph, flat, flat)[:, 0]
        edges = (sources != targets).nonzero()[:, 0]
        edges = edges[targets[edges].argsort(stable=True)].view(graphs, nodes, k)
        return gaussian_adjacency(squared[edges].clamp_min(0), sources[edges] % nodes)

    def propagation(self, rows: Tensor, columns: Tensor, values: Tensor, size: int) -> Propagate:
        graph = self.dgl.graph((columns, rows), num_nodes=size)
        return lambda term: self.dgl.ops.u_mul_e_sum(graph, term, values[:, None])


class Pyg(MessagePassing):
    def __init__(self) -> None:
        import torch_geometric

        self.pyg = torch_geometric
        # PyG's own search needs a compiled companion that PyPI does not carry; without it, torch's serves.
        self.has_search = False
        with suppress(ImportError):
            self.pyg.nn.knn_graph(torch.eye(2), 1)
            self.has_search = True

    def knn_graph(self, x: Tensor, k: int) -> Tensor:
        if not self.has_search:
            return super().knn_graph(x, k)
        graphs, nodes, _ = x.shape
        flat = x.detach().flatten(0, 1)
        batch = torch.arange(graphs, device=x.device).repeat_interleave(nodes)
        sources, targets = self.pyg.nn.knn_graph(flat, k, batch, batch_size=graphs).view(2, graphs, nodes, k)
        return gaussian_adjacency((flat[sources] - flat[targets]).square().sum(-1), sources % nodes)

    def propagation(self, rows: Tensor, columns: Tensor, values: Tensor, size: int) -> Propagate:
        with warnings.catch_warnings(action="ignore"):  # torch calls its sparse tensors beta
            edges = torch.stack([rows, columns])
            matrix = self.pyg.utils.to_torch_csr_tensor(edges, values, size, is_coalesced=True)
        return lambda term: self.pyg.utils.spmm(matrix, term)
