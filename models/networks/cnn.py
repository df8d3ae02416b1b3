"""Two convolutional networks that see one window at a time."""

from typing import Annotated

from annotated_types import Ge, Le
from torch import nn

from faultgraph.models.base import WindowModel
from faultgraph.models.layers.nodes import NodeNorm
from faultgraph.models.recipe import Recipe
from faultgraph.models.registry import register_model

# The channels of the last convolution. Those of the others follow in proportion.
Channels = Annotated[int, Ge(8), Le(2048)]


def _stage(conv: nn.Conv1d, *pool: nn.Module) -> nn.Sequential:
    # A maximum commutes with ReLU, which then has fewer points to visit.
    return nn.Sequential(conv, nn.BatchNorm1d(conv.out_channels), *pool, nn.ReLU())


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
        self.stages.add_module("conv1", _stage(nn.Conv1d(num_sensors, first, 15)))
        self.stages.add_module("conv2", _stage(nn.Conv1d(first, second, 3), nn.MaxPool1d(2)))
        self.stages.add_module("conv3", _stage(nn.Conv1d(second, third, 3)))
        self.stages.add_module("conv4", _stage(nn.Conv1d(third, hidden, 3), nn.AdaptiveMaxPool1d(4)))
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
        convs = [
            nn.Conv1d(num_sensors, hidden // 4, 64, stride=16, padding=24),
            nn.Conv1d(hidden // 4, hidden // 2, 3, padding=1),
            nn.Conv1d(hidden // 2, hidden, 3, padding=1),
            nn.Conv1d(hidden, hidden, 3, padding=1),
        ]
        for number, conv in enumerate(convs, 1):
            self.stages.add_module(f"conv{number}", _stage(conv, nn.MaxPool1d(2)))
        last = _stage(nn.Conv1d(hidden, hidden, 3, padding=int(short)), nn.MaxPool1d(2, ceil_mode=short))
        length = (length + 1) // 2 if short else (length - 2) // 2
        self.stages.add_module("conv5", last)
        self.stages.add_module(
            "head", nn.Sequential(nn.Flatten(), nn.Linear(hidden * length, 100), NodeNorm(100))
        )
        self.stages.add_module("classifier", nn.Linear(100, num_classes))
