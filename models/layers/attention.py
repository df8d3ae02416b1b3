"""GIN-ST's attention, its position code and its regulariser.

Each GIN layer has a readout of its own, and none feeds another. So one module holds the weights of all layers
and takes `[layers, ..., D]`, which costs the operators of a single readout.
"""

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
        nn.init.zeros_(self.linear.weight)  # a random code would drown a faint signal

    def forward(self, positions: Tensor) -> Tensor:
        return self.linear((positions[:, None] * self.rates + self.phases).sin())


class LayerwiseLinear(nn.Module):
    """An `nn.Linear` for each layer of `[layers, rows, in_features]`."""

    def __init__(self, layers: int, in_features: int, out_features: int, bias: bool = True) -> None:
        super().__init__()
        bound = in_features**-0.5
        self.weight = nn.Parameter(torch.empty(layers, out_features, in_features).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(layers, out_features).uniform_(-bound, bound)) if bias else None

    def forward(self, x: Tensor) -> Tensor:
        if self.bias is None:
            return x.bmm(self.weight.mT)
        return self.bias[:, None].baddbmm(x, self.weight.mT)


class LayerwiseNorm(nn.Module):
    """An `nn.LayerNorm` for each layer of `[layers, rows, width]`."""

    def __init__(self, layers: int, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(layers, width))
        self.bias = nn.Parameter(torch.zeros(layers, width))

    def forward(self, x: Tensor) -> Tensor:
        return self.bias[:, None].addcmul(nn.functional.layer_norm(x, x.shape[-1:]), self.weight[:, None])


class SpatialGate(nn.Module):
    """kappa_i = sigmoid(q . W_key h_i / sqrt(D)), with q = W_query mean(h) (GIN-ST Eq. 10)."""

    def __init__(self, layers: int, width: int) -> None:
        super().__init__()
        self.query = LayerwiseLinear(layers, width, width, bias=False)
        self.key = LayerwiseLinear(layers, width, width, bias=False)

    def forward(self, x: Tensor, means: Tensor) -> Tensor:
        """Nodes `[layers, batch, n, D]` and means `[layers, batch, T, D]` to `[layers, batch, T, n]`."""
        # q . W h = (W^T q) . h, which spares a product for every node.
        probes = self.query(means.flatten(1, 2)).bmm(self.key.weight).view_as(means)
        return (probes @ x.mT / math.sqrt(x.shape[-1])).sigmoid()


class TemporalEncoder(nn.Module):
    """U = LayerNorm(SelfAttention(X)), V = LayerNorm(U + FFN(U)), with one head.

    GIN-ST does not define its Transformer encoder. This is that of its parent, STAGIN (Kim et al. 2021),
    which has no residual around the attention.
    """

    def __init__(self, layers: int, width: int) -> None:
        super().__init__()
        self.project = LayerwiseLinear(layers, width, 3 * width)
        self.merge = LayerwiseLinear(layers, width, width)
        self.first_norm = LayerwiseNorm(layers, width)
        self.feed_forward = nn.Sequential(
            LayerwiseLinear(layers, width, 2 * width), nn.ReLU(), LayerwiseLinear(layers, 2 * width, width)
        )
        self.second_norm = LayerwiseNorm(layers, width)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """`[layers, batch, T, D]` encoded, and the attention `[layers, batch, T, T]`, whose rows sum to 1."""
        query, key, value = self.project(x.flatten(1, 2)).unflatten(1, x.shape[1:3]).chunk(3, -1)
        attention = (query @ key.mT / math.sqrt(x.shape[-1])).softmax(-1)
        y = self.first_norm(self.merge((attention @ value).flatten(1, 2)))
        return self.second_norm(y + self.feed_forward(y)).view_as(x), attention


def orthogonality(x: Tensor) -> Tensor:
    """|M / max(M) - I|_F for each `[nodes, D]`, with M the inner products of its nodes (GIN-ST Eq. 11)."""
    products = x @ x.mT
    largest = products.amax((-2, -1), keepdim=True).clamp_min(1e-12)
    return torch.linalg.matrix_norm(products / largest - torch.eye(x.shape[-2], device=x.device))
