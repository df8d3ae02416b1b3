"""ResNet-18 in one dimension: a stem, four stages of two residual blocks, a mean and a linear layer."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from faultgraph.models.catalogue.registry import register_model
from faultgraph.models.interface.base import WindowModel
from faultgraph.models.networks.cnn import Channels


class NormedConv(nn.Module):
    """Convolution -> batch norm, on `[windows, channels, 1, length]` stored channels-last as in `cnn`."""

    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int = 1) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, (1, kernel), (1, stride), (0, kernel // 2), bias=False)
        self.norm = nn.BatchNorm2d(outputs)
        nn.init.kaiming_normal_(self.conv.weight, mode="fan_out", nonlinearity="relu")

    def forward(self, x: Tensor) -> Tensor:
        return self.norm(self.conv(x).contiguous(memory_format=torch.channels_last))


class ResidualBlock(nn.Module):
    """ReLU(F(x) + x). A block that widens also halves the length, and projects its shortcut."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = 1 if inputs == outputs else 2
        self.first, self.second = NormedConv(inputs, outputs, 3, stride), NormedConv(outputs, outputs, 3)
        self.shortcut = nn.Identity() if stride == 1 else NormedConv(inputs, outputs, 1, stride)

    def forward(self, x: Tensor) -> Tensor:
        return (self.second(self.first(x).relu_()) + self.shortcut(x)).relu_()


@register_model("resnet18", source="He et al. 2016", role="baseline")
class ResNet18(WindowModel):
    """The 18-layer residual network, with 1-D convolutions."""

    def __init__(
        self, in_features: int, num_classes: int, hidden: Channels = 512, num_sensors: int = 1
    ) -> None:
        super().__init__(in_features, num_sensors, shortest=33)  # the last stage keeps two positions
        widths = [hidden // 8, hidden // 8, hidden // 4, hidden // 2, hidden]
        pool = nn.MaxPool2d((1, 3), (1, 2), (0, 1))
        stem = [nn.Unflatten(2, (1, -1)), NormedConv(num_sensors, widths[0], 7, 2), pool, nn.ReLU()]
        self.stages.add_module("stem", nn.Sequential(*stem))
        for number, (inputs, outputs) in enumerate(pairwise(widths), 1):
            blocks = ResidualBlock(inputs, outputs), ResidualBlock(outputs, outputs)
            self.stages.add_module(f"stage{number}", nn.Sequential(*blocks))
        self.stages.add_module("head", nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten()))
        self.stages.add_module("classifier", nn.Linear(hidden, num_classes))
