"""GIN-ST's attention over the nodes of packed graphs, its position code and its regulariser."""

import math

import torch
from torch import Tensor, nn


class PositionCode(nn.Module):
    """A learned linear map of sinusoids of a window's position, so that a graph may have any node count."""

    WAVES = 16
    rates: Tensor
    phases: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        # From just under the Nyquist rate down to one turn in 2,000 windows, each as sine and cosine.
        rates = 3 * torch.logspace(0, -3, self.WAVES)
        phases = torch.tensor([0, math.pi / 2])
        self.register_buffer("rates", rates.repeat(2), persistent=False)
        self.register_buffer("phases", phases.repeat_interleave(self.WAVES), persistent=False)
        self.linear = nn.Linear(2 * self.WAVES, width, bias=False)

    def forward(self, positions: Tensor) -> Tensor:
        return self.linear((positions[:, None] * self.rates + self.phases).sin())


class SpatialGate(nn.Module):
    """kappa_i = sigmoid(q . W_key h_i / sqrt(D)), with q = W_query mean(h) (GIN-ST Eq. 10)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.query = nn.Linear(width, width, bias=False)
        self.key = nn.Linear(width, width, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        """`[graphs, nodes, D]` to `[graphs, nodes, 1]`."""
        # q . W h = (W^T q) . h, which spares a product for every node.
        probe = self.query(x.sum(1)) @ self.key.weight / (x.shape[1] * math.sqrt(x.shape[2]))
        return (x * probe[:, None]).sum(-1, keepdim=True).sigmoid()


class TemporalEncoder(nn.Module):
    """U = LayerNorm(SelfAttention(X)), V = LayerNorm(U + FFN(U)), with one head.

    GIN-ST does not define its Transformer encoder. This is that of its parent, STAGIN (Kim et al. 2021),
    which has no residual around the attention.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.project = nn.Linear(width, 3 * width)
        self.merge = nn.Linear(width, width)
        self.first_norm = nn.LayerNorm(width)
        self.feed_forward = nn.Sequential(nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width))
        self.second_norm = nn.LayerNorm(width)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The encoded nodes, and the attention `[graphs, nodes, nodes]`, whose rows sum to 1."""
        query, key, value = self.project(x).chunk(3, -1)
        attention = (query @ key.mT / math.sqrt(x.shape[2])).softmax(-1)
        x = self.first_norm(self.merge(attention @ value))
        return self.second_norm(x + self.feed_forward(x)), attention


def orthogonality(x: Tensor) -> Tensor:
    """|M / max(M) - I|_F for each graph, with M the inner products of its nodes (GIN-ST Eq. 11)."""
    products = x @ x.mT
    largest = products.amax((1, 2), keepdim=True).clamp_min(1e-12)
    return torch.linalg.matrix_norm(products / largest - torch.eye(x.shape[1], device=x.device))
