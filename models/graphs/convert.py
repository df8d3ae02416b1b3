"""Between the packed form and DGL's or PyG's.

In a packed adjacency, entry `[g, i, j]` is the weight of the message from node j to node i, and 0 is no edge.
A `DGLGraph` keeps its weights in `edata["weight"]`; without that, every edge weighs 1.
"""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import torch
from torch import Tensor

from faultgraph.models.dgl_import import import_dgl
from faultgraph.models.errors import ModelError
from faultgraph.models.ops.checks import MAX_NODES

# A packed adjacency with features [graphs, nodes, F], or a batched DGLGraph with features [all nodes, F].
Graph: TypeAlias = Any


def _edge_list(adjacency: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Each edge's source, target, weight and graph, with nodes numbered through the batch."""
    if adjacency.ndim != 3 or adjacency.shape[1] != adjacency.shape[2]:
        raise ModelError(f"An adjacency has shape [graphs, nodes, nodes], got {list(adjacency.shape)}.")
    owner, target, source = adjacency.nonzero(as_tuple=True)
    first = owner * adjacency.shape[1]
    return first + source, first + target, adjacency[owner, target, source], owner


def to_dgl(adjacency: Tensor) -> Graph:
    """A batched `DGLGraph`, whose node features are the packed ones after `flatten(0, 1)`."""
    source, target, weight, owner = _edge_list(adjacency)
    graphs, nodes, _ = adjacency.shape
    graph = import_dgl().graph((source, target), num_nodes=graphs * nodes)
    graph.set_batch_num_nodes(owner.new_full((graphs,), nodes))
    graph.set_batch_num_edges(owner.bincount(minlength=graphs))
    graph.edata["weight"] = weight
    return graph


def to_pyg(adjacency: Tensor, x: Tensor) -> Any:
    """A PyG `Batch` with `x`, `edge_index`, `edge_weight`, `edge_attr` (the same), `batch` and `ptr`."""
    from torch_geometric.data import Batch

    source, target, weight, _ = _edge_list(adjacency)
    graphs, nodes, _ = adjacency.shape
    index = torch.arange(graphs + 1, device=x.device)
    return Batch(
        x=x.flatten(0, 1),
        edge_index=torch.stack([source, target]),
        edge_weight=weight,
        edge_attr=weight[:, None],
        batch=index[:-1].repeat_interleave(nodes),
        ptr=index * nodes,
    )


def edge_weights(graph: Graph, like: Tensor) -> Tensor:
    if "weight" not in graph.edata:
        return like.new_ones(graph.num_edges())
    return graph.edata["weight"].reshape(graph.num_edges()).to(like.dtype)


def with_self_loops(graph: Graph, like: Tensor) -> Graph:
    """The graph with exactly one loop of weight 1 on each node. A `DGLGraph` stays the same batch."""
    if isinstance(graph, Tensor):
        return graph.masked_fill(torch.eye(graph.shape[1], dtype=torch.bool, device=graph.device), 1)
    source, target = graph.edges()
    other, nodes = source != target, graph.nodes()
    source, target = torch.cat([source[other], nodes]), torch.cat([target[other], nodes])
    weight = torch.cat([edge_weights(graph, like)[other], like.new_ones(len(nodes))])
    owner = node_places(graph)[0][target]
    by_graph = owner.argsort(stable=True)
    looped = import_dgl().graph((source[by_graph], target[by_graph]), num_nodes=len(nodes))
    looped.set_batch_num_nodes(graph.batch_num_nodes().to(graph.idtype))
    looped.set_batch_num_edges(owner.bincount(minlength=graph.batch_size).to(graph.idtype))
    looped.edata["weight"] = weight[by_graph]
    return looped


def node_places(graph: Graph) -> tuple[Tensor, Tensor]:
    """For each node of a batched `DGLGraph`, its graph and its position in that graph."""
    sizes = graph.batch_num_nodes().long()
    owner = torch.repeat_interleave(sizes)
    return owner, torch.arange(len(owner), device=owner.device) - (sizes.cumsum(0) - sizes)[owner]


class SizeGroups:
    """A batched `DGLGraph` seen as several packed batches, one for each node count."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        sizes = graph.batch_num_nodes().long()
        if (largest := int(sizes.max())) > MAX_NODES:
            raise ModelError(
                f"Polynomial filters, pooling and attention work on dense graphs of up to {MAX_NODES} "
                f"nodes, got {largest}; gcn, gat, gin and graphsage take larger ones."
            )
        starts = sizes.cumsum(0) - sizes
        self.members = [(sizes == size).nonzero()[:, 0] for size in sizes.unique()]
        self.nodes = [
            starts[members, None] + torch.arange(int(sizes[members[0]]), device=sizes.device)
            for members in self.members
        ]

    def split(self, x: Tensor) -> list[Tensor]:
        return [x[nodes] for nodes in self.nodes]

    def adjacencies(self, like: Tensor) -> Iterator[Tensor]:
        """Each group's adjacency, made symmetric by max(A, A^T) as spectral filters need."""
        source, target = self.graph.edges()
        weight = edge_weights(self.graph, like)
        owner, position = node_places(self.graph)
        owner, row, column = owner[target], position[target], position[source]
        for members, nodes in zip(self.members, self.nodes, strict=True):
            inside = torch.isin(owner, members)
            entries = (torch.searchsorted(members, owner[inside]), row[inside], column[inside])
            empty = like.new_zeros(*nodes.shape, nodes.shape[1])
            adjacency = empty.index_put(entries, weight[inside], accumulate=True)
            yield torch.maximum(adjacency, adjacency.mT)

    def join_nodes(self, parts: list[Tensor]) -> Tensor:
        """Each group's `[graphs, nodes, ...]`, as `[all nodes, ...]` in the batch's order."""
        order = torch.cat([nodes.flatten() for nodes in self.nodes]).argsort()
        return torch.cat([part.flatten(0, 1) for part in parts])[order]

    def in_batch_order(self, rows: Tensor) -> Tensor:
        """One row for each graph, from the groups' order to the batch's."""
        return rows[torch.cat(self.members).argsort()]


def per_graph(function: Callable[[Tensor], Tensor], graph: Graph, x: Tensor) -> Tensor:
    """Apply a function from packed features to one row per graph, on either form."""
    if isinstance(graph, Tensor):
        return function(x)
    groups = SizeGroups(graph)
    return groups.in_batch_order(torch.cat([function(part) for part in groups.split(x)]))
