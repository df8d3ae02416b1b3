"""Our six networks again, with every graph operation from `library`, which is with_pyg or with_dgl.

Each takes over the initial weights of ours, and those of its parts that are plain torch. Whatever depends on
the graph alone is computed beforehand, in `edge_weights`.
"""

import torch
from torch import nn

from faultgraph.models.layers.convolutions import GATConv, GCNConv, GINConv
from faultgraph.models.networks.gin_st import GINSTSettings, cut
from faultgraph.models.ops.reference import recurrence


def build(library, name, ours):
    return (GinSt if name == "gin_st" else Blocks)(library, ours)


def edge_weights(name, adjacency):
    """Which edges the model's layers see, and their weights: both `[graphs, nodes, nodes]`."""
    if name == "gin_st":
        adjacency = cut(adjacency, adjacency, GINSTSettings.span)
    if name in ("gin", "gin_st"):
        return adjacency > 0, adjacency
    looped = adjacency + torch.eye(adjacency.shape[1], device=adjacency.device)
    if name == "gat":
        return looped > 0, looped
    if name == "gcn":
        scale = looped.sum(-1, keepdim=True).rsqrt()
        return looped > 0, scale * looped * scale.mT
    return looped > 0, scaled_laplacian(adjacency, normalized=name == "chebynet")


def scaled_laplacian(adjacency, normalized):
    degree = adjacency.sum(-1)
    laplacian = degree.diag_embed() - adjacency
    if normalized:
        laplacian = laplacian * (degree[:, None] * degree[..., None]).rsqrt()
    largest = torch.linalg.eigvalsh(laplacian)[:, -1:, None].clamp_min(1e-30)
    return 2 * laplacian / largest - torch.eye(adjacency.shape[1], device=adjacency.device)


class Polynomial(nn.Module):
    """Neither library has Legendre filters. Their ChebConv would rebuild the Laplacian in every layer."""

    def __init__(self, ours):
        super().__init__()
        self.order, self.family, self.bias = ours.order, ours.family, ours.linear.bias
        self.weights = nn.ParameterList(w.clone() for w in ours.linear.weight.data.chunk(self.order + 1, 1))

    def terms(self, graphs, x):
        terms = [x, graphs.propagate(x)]
        for degree in range(1, self.order):
            a, b = recurrence(self.family, degree)
            terms.append(torch.add(a * graphs.propagate(terms[-1]), terms[-2], alpha=-b))
        return terms

    def forward(self, graphs, x):
        if self.bias is not None:  # a scorer, which filters its one output and not its many inputs
            terms = self.terms(graphs, x @ torch.cat(list(self.weights)).T)
            return sum((term[:, k : k + 1] for k, term in enumerate(terms)), self.bias)
        y = x @ self.weights[0].T
        for term, weight in zip(self.terms(graphs, x)[1:], list(self.weights)[1:], strict=True):
            y = y.addmm_(term, weight.T)
        return y


class Blocks(nn.Module):
    def __init__(self, library, ours):
        super().__init__()
        layers = {GCNConv: library.GCN, GATConv: library.GAT, GINConv: library.GIN}
        self.convs = nn.ModuleList(layers.get(type(b.conv), Polynomial)(b.conv) for b in ours.blocks)
        self.norms = nn.ModuleList(block.norm for block in ours.blocks)
        pools = [block.pool for block in ours.blocks if block.pool]
        self.scorers = nn.ModuleList(Polynomial(pool.scorer) for pool in pools)
        self.pools = nn.ModuleList(library.Pool(pool.ratio) for pool in pools)
        self.head = nn.Sequential(ours.head, ours.classifier)

    def forward(self, graphs, x):
        readout = 0
        for layer, (conv, norm) in enumerate(zip(self.convs, self.norms, strict=True)):
            if graphs.weight is None:
                graphs.weight = self.pooled_laplacian(graphs, len(x) // graphs.count)
            x = norm(conv(graphs, x))
            if self.pools:
                graphs, x = self.pools[layer](graphs, x, self.scorers[layer](graphs, x))
            readout = readout + graphs.mean(x)
        return self.head(readout), 0

    @staticmethod
    def pooled_laplacian(graphs, nodes):
        source, target = graphs.edges()
        places = target * nodes + source % nodes
        adjacency = graphs.raw_weight.new_zeros(graphs.count * nodes**2).index_put_(
            [places], graphs.raw_weight
        )
        return scaled_laplacian(adjacency.view(-1, nodes, nodes), normalized=False).flatten()[places]


class GinSt(nn.Module):
    def __init__(self, library, ours):
        super().__init__()
        self.ours, self.convs = ours, nn.ModuleList(library.GIN(conv) for conv in ours.convs)

    def forward(self, graphs, x):
        ours, nodes = self.ours, len(x) // graphs.count
        x = ours.project(x).view(graphs.count, nodes, -1) + ours.position(
            torch.arange(nodes, device=x.device)
        )
        x = x.flatten(0, 1)
        layers = [x := conv(graphs, x) for conv in self.convs]
        x = torch.stack(layers).unflatten(1, (graphs.count, nodes)).movedim(0, 2)
        return ours.classifier(ours.readout(x).flatten(1)), ours.overlap(x).mean() if self.training else 0
