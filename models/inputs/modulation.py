"""The `robust` input: what stays of a fault when load, speed and noise change."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from faultgraph.models.inputs.registry import Input, register_input
from faultgraph.models.inputs.signals import SMOOTHED_BINS, highest, power

_FLOOR = 1e-6


@register_input("robust")
class Modulation(Input):
    """`[..., nodes, window]` to each window's band energies, followed by features of the whole sample.

    One window is too short to resolve a rate of impacts, or to find it under noise, so the rest come from all
    windows together:

    - energy in narrow bands, and the floor between the lines, which follows the resonances at any speed;
    - how impulsive each of four bands is, over four time scales;
    - each band's envelope spectrum on a logarithmic axis, where a change of speed is a shift;
    - that spectrum's autocorrelation and its sorted peaks, which a shift does not change.

    Frequencies are relative to the sample's length, so nothing here depends on a sample rate or a machine.
    """

    description = "band energies with the whole sample's spectral and modulation features"
    min_window, min_points = 32, 1024
    WINDOW_BANDS = 16
    SAMPLE_BANDS = 128
    ENVELOPE_BANDS = 4
    TIME_SCALES = (1, 4, 16, 64)
    STEPS_PER_OCTAVE = 8
    LAGS = 24
    PEAK_RANKS = (0, 1, 2, 4, 7, 11, 16, 23, 31)
    taper: Tensor
    log_axis: Tensor
    ranks: Tensor

    def __init__(self, window: int, nodes: int) -> None:
        super().__init__(window, nodes)
        # Every division into bands and time scales is even for a multiple of this.
        self.bins = nodes * window // 2 // 512 * 512
        self.window_bins = window // 2 // self.WINDOW_BANDS * self.WINDOW_BANDS
        lines = self.bins // self.ENVELOPE_BANDS // 2
        self.register_buffer("taper", torch.hann_window(window) * math.sqrt(8 / 3), persistent=False)
        self.register_buffer("log_axis", _log_axis(3, lines, self.STEPS_PER_OCTAVE), persistent=False)
        self.register_buffer("ranks", torch.tensor(self.PEAK_RANKS), persistent=False)
        per_band = 3 * len(self.TIME_SCALES) + self.log_axis.shape[1] + self.LAGS + len(self.PEAK_RANKS)
        self.width = self.WINDOW_BANDS + 2 * self.SAMPLE_BANDS + self.ENVELOPE_BANDS * per_band

    def forward(self, windows: Tensor) -> Tensor:
        short = power(torch.fft.rfft(windows * self.taper, norm="ortho"))[..., : self.window_bins]
        own = (short.unflatten(-1, (self.WINDOW_BANDS, -1)).mean(-1) + _FLOOR).log() / 2

        spectrum = torch.fft.rfft(windows.flatten(-2), norm="ortho")
        parts = torch.view_as_real(spectrum)[..., : self.bins, :]
        fine = power(spectrum, smoothed=True)[..., : self.bins // SMOOTHED_BINS]
        fine = fine.unflatten(-1, (self.SAMPLE_BANDS, -1)) + _FLOOR
        energy, floor = fine.mean(-1).log(), fine.log().mean(-1)
        # A band's bins, transformed back by themselves, are its analytic signal at a lower rate.
        bands = torch.view_as_complex(parts.unflatten(-2, (self.ENVELOPE_BANDS, -1)))
        envelope = power(torch.fft.ifft(bands, norm="ortho")) + _FLOOR
        envelope = envelope / envelope.mean(-1, keepdim=True)
        by_band = torch.cat([*self._impulsiveness(envelope), *self._periodicity(envelope)], -1)

        shared = torch.cat([energy, floor - floor.mean(-1, keepdim=True), by_band.flatten(-2)], -1)
        return torch.cat([own, shared.unsqueeze(-2).expand(*own.shape[:-1], -1)], -1)

    def _impulsiveness(self, envelope: Tensor) -> list[Tensor]:
        """The log variance, peak and unevenness of the power envelope, each near 0 for white noise."""
        measures, last = [], 1
        for scale in self.TIME_SCALES:
            envelope, last = envelope.unflatten(-1, (-1, scale // last)).mean(-1), scale
            variance = (envelope - 1).square().mean(-1) * scale
            peak = (envelope.amax(-1) - 1) * scale**0.5 / 4
            unevenness = -2 * scale * (envelope + 1e-3).log().mean(-1)
            measures.append(2 * (torch.stack([variance, peak, unevenness], -1).clamp_min(0) + 0.05).log())
        return measures

    def _periodicity(self, envelope: Tensor) -> list[Tensor]:
        lines = power(torch.fft.rfft(envelope.sqrt() - 1, norm="ortho"))[..., 1 : len(self.log_axis) + 1]
        lines = lines / (lines.mean(-1, keepdim=True) + _FLOOR)
        # Squaring again lets one line stand out of a wide step of the axis.
        spectrum = (lines.square() @ self.log_axis + 0.3).log() / 2
        centred = spectrum - spectrum.mean(-1, keepdim=True)
        steps = centred.shape[-1]
        shifted = F.pad(centred, (0, self.LAGS - 1)).unfold(-1, steps, 1)
        correlation = 4 * (shifted * centred.unsqueeze(-2)).mean(-1)
        peaks = highest(lines, self.PEAK_RANKS[-1] + 1).index_select(-1, self.ranks)
        return [spectrum, correlation, 2 * (peaks + 0.1).log() - 3]


def _log_axis(first: int, lines: int, per_octave: int) -> Tensor:
    """`[lines, steps]` triangular weights, never narrower than a line."""
    centres = first * 2 ** (torch.arange(int(per_octave * math.log2(lines / first)) + 1) / per_octave)
    line = torch.arange(1.0, lines + 1)[:, None]
    distance = torch.minimum((line / centres).log2().abs() * per_octave, (line - centres).abs())
    weights = (1 - distance).clamp_min(0)
    return weights / weights.sum(0).sqrt()
