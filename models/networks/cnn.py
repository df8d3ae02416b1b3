"""Two convolutional networks that see one window at a time."""

from itertools import pairwise
from typing import Annotated

import torch
from annotated_types import Ge, Le
from torch import Tensor, nn

from faultgraph.models.catalogue.registry import register_model
from faultgraph.models.interface.base import WindowModel
from faultgraph.models.layers.nodes import NodeNorm
from faultgraph.models.recipe import Recipe

# The channels of the last convolution. Those of the others follow in proportion.
Channels = Annotated[int, Ge(8), Le(2048)]


class Stage(nn.Module):
    """Convolution -> batch norm -> ReLU -> pooling, on `[windows, channels, 1, length]`.

    The extra axis allows the channels-last layout, which torch has for images only and is quicker in.
    """

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: int,
        stride: int = 1,
        pad: int = 0,
        pool: nn.Module | None = None,
    ) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, (1, kernel), (1, stride), (0, pad))
        self.norm, self.pool = nn.BatchNorm2d(outputs), pool or nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        x = self.conv(x[:, :, None] if x.ndim == 3 else x).contiguous(memory_format=torch.channels_last)
        # A maximum commutes with ReLU, which then has fewer points to visit.
        return self.pool(self.norm(x)).relu_()


@register_model(
    "cnn",
    source="Zhao et al. 2020, DL-based-Intelligent-Diagnosis-Benchmark",
    role="baseline",
    recipe=Recipe(epochs=100, schedule="constant", weight_decay=1e-5),
)
class CNN(WindowModel):
    """The five-layer CNN: four convolutions and a dense block."""

    def __init__(
        self, in_features: int, num_classes: int, hidden: Channels = 128, num_sensors: int = 1
    ) -> None:
        super().__init__(in_features, num_sensors, shortest=26)
        first, second, third = hidden // 8, hidden // 4, hidden // 2
        dense = nn.Sequential(
            nn.Flatten(), nn.Linear(4 * hidden, 256), nn.ReLU(), nn.Linear(256, 64), nn.ReLU()
        )
        self.stages.add_module("conv1", Stage(num_sensors, first, 15))
        self.stages.add_module("conv2", Stage(first, second, 3, pool=nn.MaxPool2d((1, 2))))
        self.stages.add_module("conv3", Stage(second, third, 3))
        self.stages.add_module("conv4", Stage(third, hidden, 3, pool=nn.AdaptiveMaxPool2d((1, 4))))
        self.stages.add_module("head", dense)
        self.stages.add_module("classifier", nn.Linear(64, num_classes))


@register_model("wdcnn", source="Zhang et al. 2017, Sensors 17:425", role="baseline")
class WDCNN(WindowModel):
    """A deep CNN with a wide first kernel."""

    def __init__(
        self, in_features: int, num_classes: int, hidden: Channels = 64, num_sensors: int = 1
    ) -> None:
        super().__init__(in_features, num_sensors, shortest=256)
        # Published for 2,048 points. Below 1,024 the fifth convolution is padded, and its pool rounds up.
        length = self.length // 256
        short = length < 4
        halve = nn.MaxPool2d((1, 2))
        self.stages.add_module("conv1", Stage(num_sensors, hidden // 4, 64, stride=16, pad=24, pool=halve))
        for number, widths in enumerate(pairwise([hidden // 4, hidden // 2, hidden, hidden]), 2):
            self.stages.add_module(f"conv{number}", Stage(*widths, 3, pad=1, pool=halve))
        last = Stage(hidden, hidden, 3, pad=int(short), pool=nn.MaxPool2d((1, 2), ceil_mode=short))
        length = (length + 1) // 2 if short else (length - 2) // 2
        self.stages.add_module("conv5", last)
        self.stages.add_module(
            "head", nn.Sequential(nn.Flatten(), nn.Linear(hidden * length, 100), NodeNorm(100))
        )
        self.stages.add_module("classifier", nn.Linear(100, num_classes))
