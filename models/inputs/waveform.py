"""The `time` input."""

from torch import Tensor

from faultgraph.models.inputs.registry import Input, register_input


@register_input("time")
class Waveform(Input):
    """The window itself."""

    description = "the raw waveform"

    def __init__(self, window: int, nodes: int) -> None:
        super().__init__(window, nodes)
        self.width = window

    def forward(self, windows: Tensor) -> Tensor:
        return windows

    def per_sensor(self, values: Tensor) -> Tensor:
        return values.flatten(2)
