"""The `fft` input."""

from torch import Tensor

from faultgraph.models.inputs.registry import Input, register_input
from faultgraph.models.inputs.signals import magnitudes


@register_input("fft")
class Spectrum(Input):
    """|DFT| / sqrt(window) below the Nyquist bin, so that a signal of unit deviation gives values near 1."""

    description = "FFT magnitudes"

    def __init__(self, window: int, nodes: int) -> None:
        super().__init__(window, nodes)
        self.width = window // 2

    def forward(self, windows: Tensor) -> Tensor:
        return magnitudes(windows)
