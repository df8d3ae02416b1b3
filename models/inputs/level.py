"""The `level` input."""

import torch
from torch import Tensor

from faultgraph.models.inputs.registry import Input, register_input
from faultgraph.models.inputs.signals import centre


@register_input("level")
class Level(Input):
    """The RMS about the mean, and the mean, in the recording's own units."""

    description = "the unscaled RMS and mean"
    scaled = False
    width = 2

    def forward(self, windows: Tensor) -> Tensor:
        _, deviation, mean = centre(windows)
        return torch.cat([deviation, mean], -1)
