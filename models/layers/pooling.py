"""Pooling of packed graphs: `pool(adjacency, x)` keeps, or clusters into, ceil(ratio * nodes) nodes."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from faultgraph.models.layers.convolutions import GCNConv
from faultgraph.models.ops.fused import keep_best


class Pooled(NamedTuple):
    adjacency: Tensor
    x: Tensor
    scores: Tensor | None = None  # [graphs, nodes before pooling]
    kept: Tensor | None = None  # [graphs, nodes after pooling]: indices, best first
    loss: Tensor | None = None  # [graphs]


def pooled_size(nodes: int, ratio: float) -> int:
    return max(1, math.ceil(ratio * nodes - 1e-9))  # 0.28 * 25 is a little over 7 in floating point


class ScorePool(nn.Module):
    """Keep the nodes of highest score z: X' = (X tanh z)_i and A' = A_ii (SA-LGCN Eq. 24).

    `scorer(adjacency, x)` gives `[graphs, nodes, 1]`: a convolution makes this self-attention pooling, and a
    `Projection` Top-K pooling. Nodes are ranked before the tanh, which saturates, and ties go to the lower
    index.
    """

    def __init__(self, scorer: nn.Module, ratio: float) -> None:
        super().__init__()
        self.scorer, self.ratio = scorer, ratio

    def forward(self, adjacency: Tensor, x: Tensor) -> Pooled:
        scores = self.scorer(adjacency, x).squeeze(-1)
        x, adjacency, kept = keep_best(x, scores, adjacency, pooled_size(x.shape[1], self.ratio))
        return Pooled(adjacency, x, scores, kept)


class Projection(nn.Module):
    """z = X p / |p|, the score of Top-K pooling (Gao and Ji 2019)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.direction = nn.Parameter(torch.empty(width, 1).uniform_(-(width**-0.5), width**-0.5))

    def forward(self, adjacency: Tensor, x: Tensor) -> Tensor:
        return x @ nn.functional.normalize(self.direction, dim=0)


class DiffPool(nn.Module):
    """S = softmax(GCN(A, X)), X' = S^T X and A' = S^T A S (Ying et al. 2018; SA-LGCN Eq. 23).

    Its loss, for each graph, is |A - S S^T|_F / nodes^2 plus the mean entropy of the rows of S.
    """

    def __init__(self, width: int, clusters: int) -> None:
        super().__init__()
        self.assign = GCNConv(width, clusters)

    def forward(self, adjacency: Tensor, x: Tensor) -> Pooled:
        log_assignment = self.assign(adjacency, x).log_softmax(-1)
        assignment = log_assignment.exp()
        loss = None
        if self.training:
            link = torch.linalg.matrix_norm(adjacency - assignment @ assignment.mT) / x.shape[1] ** 2
            loss = link - (assignment * log_assignment).sum(-1).mean(-1)
        # When one cluster takes every node, the others' edges vanish. The next filter divides by their
        # lambda_max, so without a floor its gradient overflows.
        floored = assignment.clamp_min(1e-6)
        return Pooled(floored.mT @ adjacency @ floored, assignment.mT @ x, loss=loss)
