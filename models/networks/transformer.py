"""A Transformer on the patches of a window: a linear embedding, pre-norm encoder layers and their mean."""

import math
from typing import Annotated

import torch
from annotated_types import Ge, Le
from torch import Tensor, nn

from faultgraph.models.catalogue.registry import register_model
from faultgraph.models.interface.base import WindowModel
from faultgraph.models.layers.classifier import quiet_classifier
from faultgraph.models.settings import Depth, Dropout, Heads, Width, require_whole_heads


class PatchEncoder(nn.Module):
    """From embedded patches, `[windows, width, patches]`, to `[windows, width]`."""

    def __init__(self, patches: int, width: int, layers: list[nn.Module]) -> None:
        super().__init__()
        self.position = nn.Parameter(0.02 * torch.randn(patches, width))
        self.layers = nn.Sequential(*layers, nn.LayerNorm(width))

    def forward(self, x: Tensor) -> Tensor:
        return self.layers(x.mT + self.position).mean(1)


@register_model(
    "transformer", source="Vaswani et al. 2017; patches as in Dosovitskiy et al. 2021", role="baseline"
)
class Transformer(WindowModel):
    """A Transformer encoder on patches of each window."""

    def __init__(
        self,
        in_features: int,
        num_classes: int,
        hidden: Width = 64,
        layers: Depth = 3,
        heads: Heads = 4,
        patch: Annotated[int, Ge(1), Le(4096)] = 32,
        dropout: Dropout = 0.1,
        num_sensors: int = 1,
    ) -> None:
        super().__init__(in_features, num_sensors, shortest=patch)
        require_whole_heads(hidden, heads)
        encoders: list[nn.Module] = [
            nn.TransformerEncoderLayer(
                hidden, heads, 2 * hidden, dropout, "gelu", batch_first=True, norm_first=True
            )
            for _ in range(layers)
        ]
        fill = nn.ZeroPad1d((0, -self.length % patch))
        self.stages.add_module("patches", nn.Sequential(fill, nn.Conv1d(num_sensors, hidden, patch, patch)))
        self.stages.add_module("head", PatchEncoder(math.ceil(self.length / patch), hidden, encoders))
        self.stages.add_module("classifier", quiet_classifier(hidden, num_classes))
