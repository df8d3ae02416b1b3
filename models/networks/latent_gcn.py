"""A stand-in for HGCN-LSL, from the SA-LGCN paper's summary: levels of GCN that refine a latent graph."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from faultgraph.models.catalogue.registry import register_model
from faultgraph.models.layers.convolutions import GCNConv
from faultgraph.models.layers.pooling import ScorePool
from faultgraph.models.networks.blocks import Block, BlockNetwork, BlockSettings, Ratio
from faultgraph.models.networks.papers import SA_LGCN_RECIPE
from faultgraph.models.settings import Depth, Width


@dataclass(frozen=True)
class LatentSettings(BlockSettings):
    layers: Depth = 2
    latent: Width = 64
    ratio: Ratio = 0.5


class LatentEdges(nn.Module):
    """A <- (A + S) / 2, with S the positive cosine similarities of the projected nodes, off the diagonal."""

    def __init__(self, in_features: int, width: int) -> None:
        super().__init__()
        self.project = nn.Linear(in_features, width, bias=False)

    def forward(self, adjacency: Tensor, x: Tensor) -> Tensor:
        directions = nn.functional.normalize(self.project(x), dim=-1, eps=1e-6)
        diagonal = torch.eye(x.shape[1], dtype=torch.bool, device=x.device)
        return (adjacency + (directions @ directions.mT).relu().masked_fill(diagonal, 0)) / 2


@register_model(
    source="Our reading of HGCN-LSL, which the SA-LGCN paper names but does not define",
    role="stand-in",
    faithful=False,
    recipe=SA_LGCN_RECIPE,
)
def latent_gcn(in_features: int, num_classes: int, settings: LatentSettings) -> BlockNetwork:
    """GCN with self-attention pooling, on a graph that is half learned."""
    hidden = settings.hidden
    blocks = [
        Block(
            GCNConv(width, hidden, bias=False),
            hidden,
            pool=ScorePool(GCNConv(hidden, 1), settings.ratio),
            rewire=LatentEdges(width, settings.latent),
        )
        for width in settings.input_widths(in_features)
    ]
    return BlockNetwork(in_features, num_classes, settings, blocks)
