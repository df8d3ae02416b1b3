"""The `envelope` input."""

import torch
from torch import Tensor, nn

from faultgraph.models.inputs.registry import Input, register_input
from faultgraph.models.inputs.signals import magnitudes


@register_input("envelope")
class Envelope(Input):
    """The log amplitudes of 64 equal bands, then the log envelope spectra of four equal bands.

    An envelope spectrum is divided by its mean, so it holds the depth of modulation and no loudness. It has
    window / 16 lines, one DFT bin apart: up to 750 Hz for 1,024 points at 12 kHz.
    """

    description = "log band energies with log envelope spectra"
    min_window = 16
    ENERGY_BANDS = 64
    ENVELOPE_BANDS = 4
    taper: Tensor
    averaging: Tensor

    def __init__(self, window: int, nodes: int) -> None:
        super().__init__(window, nodes)
        self.bins = window // 2
        self.band_bins = self.bins // self.ENVELOPE_BANDS
        self.lines = self.band_bins // 2
        bands = min(self.ENERGY_BANDS, self.bins)
        self.width = bands + self.ENVELOPE_BANDS * self.lines
        member = (torch.arange(self.bins)[:, None] * bands // self.bins == torch.arange(bands)).float()
        taper = torch.hann_window(window)
        self.register_buffer("averaging", member / member.sum(0), persistent=False)
        self.register_buffer("taper", taper / taper.square().mean().sqrt(), persistent=False)

    def forward(self, windows: Tensor) -> Tensor:
        windows = windows - windows.mean(-1, keepdim=True)
        energies = (magnitudes(windows * self.taper).square() @ self.averaging + 1e-6).log() / 2

        # A band's bins, moved down to 0 Hz and transformed back, are its analytic signal at a lower rate.
        parts = torch.view_as_real(torch.fft.rfft(windows, norm="ortho"))
        parts = parts[..., : self.ENVELOPE_BANDS * self.band_bins, :].unflatten(-2, (self.ENVELOPE_BANDS, -1))
        padded = torch.view_as_complex(nn.functional.pad(parts, (0, 0, 0, self.band_bins)))
        lines = torch.fft.rfft(torch.fft.ifft(padded).abs()).abs()
        depth = lines[..., 1 : self.lines + 1] / (lines[..., :1] + 1e-6)
        # Noise alone has a depth near 1/30, which this puts near zero.
        return torch.cat([energies, (30 * depth + 0.1).log().flatten(-2)], -1)
