"""Four classic convolutions, with edge weights.

Each is called as `conv(graph, x)` on either form, and passes messages with DGL's operators on a `DGLGraph`.
Parameters have the names and the initial values of DGL's own layers. A node without neighbours receives zero
from them.
"""

import torch
from torch import Tensor, nn

from faultgraph.models.dgl_import import import_dgl
from faultgraph.models.graphs.convert import Graph, edge_weights, with_self_loops
from faultgraph.models.ops.fused import ATTENTION_SLOPE, attend

RELU_GAIN = nn.init.calculate_gain("relu")


def propagate(matrix: Tensor, x: Tensor, weight: Tensor) -> Tensor:
    """matrix @ x @ weight, with the graph on whichever side is cheaper, backward pass included."""
    shrinks = weight.shape[0] > weight.shape[1] * (1 if x.requires_grad else 2)
    return matrix @ (x @ weight) if shrinks else (matrix @ x) @ weight


def _empty(*shape: int) -> nn.Parameter:
    return nn.Parameter(torch.empty(shape))


class GCNConv(nn.Module):
    """Y = D^-1/2 (A + I) D^-1/2 X W + b, with D the weighted degrees of A + I (Kipf and Welling 2017).

    With `weight=False` it only propagates.
    """

    def __init__(self, in_features: int, out_features: int, weight: bool = True, bias: bool = True) -> None:
        super().__init__()
        self.weight = nn.init.xavier_uniform_(_empty(in_features, out_features)) if weight else None
        self.bias = nn.init.zeros_(_empty(out_features)) if bias else None

    def forward(self, graph: Graph, x: Tensor) -> Tensor:
        graph = with_self_loops(graph, x)
        if isinstance(graph, Tensor):
            scale = graph.sum(-1, keepdim=True).rsqrt()
            matrix = scale * graph * scale.mT
            y = matrix @ x if self.weight is None else propagate(matrix, x, self.weight)
        else:
            ops, weights = import_dgl().ops, graph.edata["weight"][:, None]
            scale = ops.copy_e_sum(graph, weights).rsqrt()
            y = scale * ops.u_mul_e_sum(
                graph, scale * (x if self.weight is None else x @ self.weight), weights
            )
        return y if self.bias is None else y + self.bias


class GATConv(nn.Module):
    """y_i = sum_j w_ij softmax_j(LeakyReLU(a . [W x_i | W x_j])) W x_j (Velickovic et al. 2018).

    j runs over i and its neighbours. Heads are concatenated to `out_features`. There is no bias.
    """

    def __init__(self, in_features: int, out_features: int, heads: int = 1, residual: bool = False) -> None:
        super().__init__()
        width = out_features // heads
        self.fc = nn.Linear(in_features, heads * width, bias=False)
        self.attn_l, self.attn_r = _empty(1, heads, width), _empty(1, heads, width)
        self.leaky_relu = nn.LeakyReLU(ATTENTION_SLOPE)
        self.res_fc: nn.Module | None = None
        if residual:
            fits = in_features == heads * width
            self.res_fc = nn.Identity() if fits else nn.Linear(in_features, heads * width, bias=False)
        shortcut = self.res_fc.parameters() if self.res_fc else ()
        for weight in (self.fc.weight, self.attn_l, self.attn_r, *shortcut):
            nn.init.xavier_normal_(weight, RELU_GAIN)

    def forward(self, graph: Graph, x: Tensor) -> Tensor:
        if isinstance(graph, Tensor):
            y = attend(self.fc(x), self.attn_l, self.attn_r, graph)
        else:
            y = self._by_messages(with_self_loops(graph, x), x)
        return y if self.res_fc is None else y + self.res_fc(x)

    def _by_messages(self, graph: Graph, x: Tensor) -> Tensor:
        ops, values = import_dgl().ops, self.fc(x).unflatten(-1, self.attn_l.shape[1:])
        sending, receiving = ((values * each).sum(-1, keepdim=True) for each in (self.attn_l, self.attn_r))
        attention = ops.edge_softmax(graph, self.leaky_relu(ops.u_add_v(graph, sending, receiving)))
        return ops.u_mul_e_sum(graph, values, attention * graph.edata["weight"][:, None, None]).flatten(1)


class GINConv(nn.Module):
    """y_i = MLP((1 + eps) x_i + sum_j w_ij x_j) (Xu et al. 2019; GIN-ST Eq. 4)."""

    def __init__(self, mlp: nn.Module, learn_eps: bool) -> None:
        super().__init__()
        self.apply_func = mlp
        self.eps = nn.Parameter(torch.zeros(1)) if learn_eps else nn.Buffer(torch.zeros(1))

    def forward(self, graph: Graph, x: Tensor) -> Tensor:
        if not isinstance(graph, Tensor):
            received = import_dgl().ops.u_mul_e_sum(graph, x, edge_weights(graph, x)[:, None])
            return self.apply_func((1 + self.eps) * x + received)
        identity = torch.eye(graph.shape[1], dtype=graph.dtype, device=graph.device)
        # Not 1 + eps, which torch 2.11 cannot export.
        return self.apply_func((graph + (identity + self.eps * identity)) @ x)


class SAGEConv(nn.Module):
    """y_i = W_1 x_i + W_2 mean_j(w_ij x_j) (Hamilton et al. 2017). There is no bias."""

    def __init__(self, in_features: int, out_features: int) -> None:
        super().__init__()
        self.fc_neigh = nn.Linear(in_features, out_features, bias=False)
        self.fc_self = nn.Linear(in_features, out_features, bias=False)
        for layer in (self.fc_self, self.fc_neigh):
            nn.init.xavier_uniform_(layer.weight, RELU_GAIN)

    def forward(self, graph: Graph, x: Tensor) -> Tensor:
        if not isinstance(graph, Tensor):
            weights = edge_weights(graph, x)[:, None]
            return self.fc_self(x) + import_dgl().ops.u_mul_e_mean(graph, self.fc_neigh(x), weights)
        neighbours = (graph != 0).sum(-1, keepdim=True).clamp_min(1)
        return self.fc_self(x) + propagate(graph / neighbours, x, self.fc_neigh.weight.T)
