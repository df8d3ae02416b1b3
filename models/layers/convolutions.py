"""DGL's convolutions, with edge weights and a packed form.

Each is called as `conv(graph, x)` on either form, and keeps DGL's parameters and message passing. A node
without neighbours receives zero from them.
"""

import torch
from torch import Tensor, nn

from faultgraph.models.dgl_import import dgl
from faultgraph.models.graphs.convert import Graph, edge_weights, with_self_loops


def propagate(matrix: Tensor, x: Tensor, weight: Tensor) -> Tensor:
    """matrix @ x @ weight, with the graph on whichever side is cheaper, backward pass included."""
    shrinks = weight.shape[0] > weight.shape[1] * (1 if x.requires_grad else 2)
    return matrix @ (x @ weight) if shrinks else (matrix @ x) @ weight


class GCNConv(dgl.nn.GraphConv):
    """Y = D^-1/2 (A + I) D^-1/2 X W + b, with D the weighted degrees of A + I (Kipf and Welling 2017).

    With `weight=False` it only propagates.
    """

    def __init__(self, in_features: int, out_features: int, weight: bool = True, bias: bool = True) -> None:
        # DGL's own normalisation counts edges and ignores their weights.
        super().__init__(in_features, out_features, "none", weight, bias, allow_zero_in_degree=True)

    def forward(self, graph: Graph, x: Tensor) -> Tensor:
        graph = with_self_loops(graph, x)
        if not isinstance(graph, Tensor):
            # EdgeWeightNorm would refuse an edge of weight 0, and use out-degrees on a directed graph.
            weight = graph.edata["weight"]
            scale = dgl.ops.copy_e_sum(graph, weight).rsqrt()
            source, target = graph.edges()
            return super().forward(graph, x, edge_weight=scale[target] * weight * scale[source])
        scale = graph.sum(-1, keepdim=True).rsqrt()
        matrix = scale * graph * scale.mT
        y = matrix @ x if self.weight is None else propagate(matrix, x, self.weight)
        return y if self.bias is None else y + self.bias


class GATConv(dgl.nn.GATConv):
    """y_i = sum_j w_ij softmax_j(LeakyReLU(a . [W x_i | W x_j])) W x_j (Velickovic et al. 2018).

    j runs over i and its neighbours. Heads are concatenated to `out_features`. There is no bias.
    """

    def __init__(self, in_features: int, out_features: int, heads: int = 1, residual: bool = False) -> None:
        super().__init__(
            in_features,
            out_features // heads,
            heads,
            residual=residual,
            allow_zero_in_degree=True,
            bias=False,
        )

    def forward(self, graph: Graph, x: Tensor) -> Tensor:
        graph = with_self_loops(graph, x)
        if not isinstance(graph, Tensor):
            return super().forward(graph, x, edge_weight=graph.edata["weight"]).flatten(1)
        heads, values = self._num_heads, self.fc(x)
        # Each head's two vectors, padded with zeros to the full width, give all scores in one product.
        own_head = torch.eye(heads, dtype=x.dtype, device=x.device)[..., None]
        directions = (torch.cat([self.attn_l, self.attn_r])[:, None] * own_head).flatten(2).flatten(0, 1)
        sending, receiving = nn.functional.linear(values, directions).mT.chunk(2, 1)
        scores = self.leaky_relu(receiving[..., None] + sending[..., None, :])
        weights = graph[:, None]
        attention = scores.masked_fill(weights == 0, -torch.inf).softmax(-1) * weights
        y = (attention @ values.unflatten(-1, (heads, -1)).transpose(1, 2)).transpose(1, 2).flatten(2)
        return y if self.res_fc is None else y + self.res_fc(x)


class GINConv(dgl.nn.GINConv):
    """y_i = MLP((1 + eps) x_i + sum_j w_ij x_j) (Xu et al. 2019; GIN-ST Eq. 4)."""

    def __init__(self, mlp: nn.Module, learn_eps: bool) -> None:
        super().__init__(mlp, "sum", learn_eps=learn_eps)

    def forward(self, graph: Graph, x: Tensor) -> Tensor:
        if not isinstance(graph, Tensor):
            return super().forward(graph, x, edge_weight=edge_weights(graph, x))
        identity = torch.eye(graph.shape[1], dtype=graph.dtype, device=graph.device)
        # Not 1 + eps, which torch 2.11 cannot export.
        return self.apply_func((graph + (identity + self.eps * identity)) @ x)


class SAGEConv(dgl.nn.SAGEConv):
    """y_i = W_1 x_i + W_2 mean_j(w_ij x_j) (Hamilton et al. 2017). There is no bias."""

    def __init__(self, in_features: int, out_features: int) -> None:
        super().__init__(in_features, out_features, "mean", bias=False)

    def forward(self, graph: Graph, x: Tensor) -> Tensor:
        if not isinstance(graph, Tensor):
            return super().forward(graph, x, edge_weight=edge_weights(graph, x))
        neighbours = (graph != 0).sum(-1, keepdim=True).clamp_min(1)
        return self.fc_self(x) + propagate(graph / neighbours, x, self.fc_neigh.weight.T)
