"""DCA-BiGRU: two convolutional paths multiplied together, an attention gate, and a GRU over the channels.

The authors' attention normalises with the statistics of the test batch. Here it uses running statistics, so
that a prediction does not depend on its batch mates. It learns slowly, because its logits come from averages
of GRU outputs, each within ±1.
"""

import torch
from torch import Tensor, nn

from faultgraph.models.catalogue.registry import register_model
from faultgraph.models.interface.base import WindowModel
from faultgraph.models.layers.nodes import NodeNorm
from faultgraph.models.recipe import Recipe

CHANNELS = 30


class MetaACON(nn.Module):
    """d sigmoid(beta d) + p2 x, with d = (p1 - p2) x and beta a function of the channels' means."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        inner = max(16, channels // 16)
        self.p1 = nn.Parameter(torch.randn(channels, 1, 1))
        self.p2 = nn.Parameter(torch.randn(channels, 1, 1))
        self.beta = nn.Sequential(
            nn.Linear(channels, inner),
            NodeNorm(inner, relu=False),
            nn.Linear(inner, channels),
            NodeNorm(channels, relu=False),
            nn.Sigmoid(),
        )

    def forward(self, x: Tensor) -> Tensor:
        # With p1 - p2 folded into the small factors, there are fewer passes over x.
        gap = self.p1 - self.p2
        slope = self.beta(x.sum((2, 3)) / x.shape[-1])[..., None, None] * gap
        return x * torch.addcmul(self.p2, gap, (slope * x).sigmoid())


class Unit(nn.Module):
    """Convolution -> batch norm -> MetaACON, on `[windows, channels, 1, length]` stored channels-last."""

    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int = 1) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, (1, kernel), (1, stride))
        self.norm, self.activation = nn.BatchNorm2d(outputs), MetaACON(outputs)

    def forward(self, x: Tensor) -> Tensor:
        # With one channel both layouts are the same memory, and only the strides ask for this one.
        x = x.to(memory_format=torch.channels_last)
        return self.activation(self.norm(self.conv(x)))


class DualPath(nn.Module):
    def __init__(self, sensors: int, length: int) -> None:
        super().__init__()
        self.wide = nn.Sequential(Unit(sensors, 50, 18, 2), Unit(50, CHANNELS, 10, 2), nn.MaxPool2d((1, 2)))
        self.deep = nn.Sequential(
            Unit(sensors, 50, 6),
            Unit(50, 40, 6),
            nn.MaxPool2d((1, 2)),
            Unit(40, CHANNELS, 6),
            Unit(CHANNELS, CHANNELS, 6, 2),
            nn.MaxPool2d((1, 2)),
        )
        self.positions = (length - 32) // 8  # of the wide path; for some lengths the deep one has one more

    def forward(self, x: Tensor) -> Tensor:
        x = x[:, :, None]
        return self.wide(x) * self.deep(x)[..., : self.positions]


class Attention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.squeeze, self.excite = Unit(CHANNELS, 6, 1), nn.Conv2d(6, CHANNELS, 1)

    def forward(self, x: Tensor) -> Tensor:
        # Each channel's maximum joins as one more position, and acts through the norm and the activation.
        squeezed = self.squeeze(torch.cat([x, x.amax(-1, keepdim=True)], -1))
        return x * self.excite(squeezed[..., :-1]).sigmoid()


class ChannelGRU(nn.Module):
    """Steps over the channels with the positions as features, and averages each step's outputs."""

    def __init__(self, positions: int) -> None:
        super().__init__()
        self.gru = nn.GRU(positions, 64, batch_first=True, bidirectional=True)

    def forward(self, x: Tensor) -> Tensor:
        return self.gru(x[:, :, 0])[0].mean(-1)


@register_model(
    "dca_bigru",
    source="Zhang et al. 2022, doi 10.1016/j.measurement.2021.110242",
    role="baseline",
    recipe=Recipe(epochs=150, batch_size=128, schedule="constant", weight_decay=1e-4, label_smoothing=0.1),
)
class DCABiGRU(WindowModel):
    """A dual-path CNN with attention and a bidirectional GRU."""

    def __init__(self, in_features: int, num_classes: int, num_sensors: int = 1) -> None:
        super().__init__(in_features, num_sensors, shortest=40)
        paths = DualPath(num_sensors, self.length)
        self.stages.add_module("paths", paths)
        self.stages.add_module("attention", Attention())
        self.stages.add_module("head", ChannelGRU(paths.positions))
        self.stages.add_module("classifier", nn.Linear(CHANNELS, num_classes))
