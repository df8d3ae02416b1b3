"""From raw samples to node features. These are torch modules: they run on a GPU and export with a model."""

import torch
from torch import Tensor, nn

from faultgraph.models.errors import ModelError
from faultgraph.models.inputs.modulation import Modulation
from faultgraph.models.inputs.signals import centre
from faultgraph.models.settings import unknown_name


class Waveform(nn.Identity):
    """The window itself."""

    def __init__(self, window: int) -> None:
        super().__init__()
        self.width = window


class Spectrum(nn.Module):
    """|DFT| / sqrt(window) below the Nyquist bin, so that a signal of unit deviation gives values near 1."""

    def __init__(self, window: int) -> None:
        super().__init__()
        self.width = window // 2

    def forward(self, windows: Tensor) -> Tensor:
        return torch.fft.rfft(windows, norm="ortho").abs()[..., : self.width]


class Envelope(nn.Module):
    """The log amplitudes of 64 equal bands, then the log envelope spectra of four equal bands.

    An envelope spectrum is divided by its mean, so it holds the depth of modulation and no loudness. It has
    window / 16 lines, one DFT bin apart: up to 750 Hz for 1,024 points at 12 kHz.
    """

    ENERGY_BANDS = 64
    ENVELOPE_BANDS = 4
    taper: Tensor
    averaging: Tensor

    def __init__(self, window: int) -> None:
        super().__init__()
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
        power = torch.fft.rfft(windows * self.taper, norm="ortho").abs()[..., : self.bins].square()
        energies = (power @ self.averaging + 1e-6).log() / 2

        # A band's bins, moved down to 0 Hz and transformed back, are its analytic signal at a lower rate.
        parts = torch.view_as_real(torch.fft.rfft(windows, norm="ortho"))
        parts = parts[..., : self.ENVELOPE_BANDS * self.band_bins, :].unflatten(-2, (self.ENVELOPE_BANDS, -1))
        padded = torch.view_as_complex(nn.functional.pad(parts, (0, 0, 0, self.band_bins)))
        lines = torch.fft.rfft(torch.fft.ifft(padded).abs()).abs()
        depth = lines[..., 1 : self.lines + 1] / (lines[..., :1] + 1e-6)
        # Noise alone has a depth near 1/30, which this puts near zero.
        return torch.cat([energies, (30 * depth + 0.1).log().flatten(-2)], -1)


class Level(nn.Module):
    """The RMS about the mean, and the mean, in the recording's own units."""

    width = 2

    def __init__(self, window: int) -> None:
        super().__init__()

    def forward(self, windows: Tensor) -> Tensor:
        _, deviation, mean = centre(windows)
        return torch.cat([deviation, mean], -1)


INPUTS: dict[str, type[Waveform | Spectrum | Envelope | Level]] = {
    "time": Waveform,
    "fft": Spectrum,
    "envelope": Envelope,
    "level": Level,
}


class Features(nn.Module):
    """Raw samples `[batch, channels, nodes, window]` to node features `[batch, self.nodes, self.width]`.

    With `sensors="features"` a node is a window, and holds `self.channels` equal blocks, one per sensor.
    With `sensors="nodes"` a node is a sensor, and holds its features averaged over the windows or, for time
    input, its whole waveform.
    """

    def __init__(
        self, input: str, window: int, nodes: int, channels: int, sensors: str, scaling: str
    ) -> None:
        super().__init__()
        self.input, self.sensors = input, sensors
        self.sample_shape = (channels, nodes, window)
        self.scaled = scaling == "sample" and input != "level"
        self.transform = Modulation(window, nodes) if input == "robust" else INPUTS[input](window)
        if sensors == "features":
            self.nodes, self.channels, self.width = nodes, channels, channels * self.transform.width
        else:
            self.nodes, self.channels = channels, 1
            self.width = nodes * window if input == "time" else self.transform.width

    def forward(self, samples: Tensor) -> Tensor:
        if tuple(samples.shape[1:]) != self.sample_shape:
            raise ModelError(
                "These features take samples of shape [batch, channels, nodes, window] = "
                f"[batch, {', '.join(map(str, self.sample_shape))}], got {list(samples.shape)}."
            )
        if samples.shape[0] == 0:  # the FFT refuses an empty batch
            return samples.new_zeros(0, self.nodes, self.width)
        if self.scaled:
            samples = centre(samples.flatten(2))[0].unflatten(2, self.sample_shape[1:])
        values = self.transform(samples)
        if self.sensors == "features":
            return values.transpose(1, 2).flatten(2).contiguous()
        return values.flatten(2) if self.input == "time" else values.mean(2)


def create_features(
    input: str = "fft",
    *,
    window: int = 1024,
    nodes: int = 10,
    channels: int = 1,
    sensors: str = "features",
    scaling: str = "sample",
) -> Features:
    """Features for samples of `nodes` windows of `window` points from each of `channels` sensors.

    `scaling="sample"` gives each sensor's part of a sample zero mean and unit deviation first. `level` input
    is never scaled.
    """
    for kind, name, choices in (
        ("input", input, (*INPUTS, "robust")),
        ("place for sensors", sensors, ("features", "nodes")),
        ("scaling", scaling, ("sample", "none")),
    ):
        if name not in choices:
            raise ModelError(unknown_name(kind, name, choices))
    shortest = {"envelope": 16, "robust": max(32, -(-Modulation.MIN_POINTS // max(nodes, 1)))}.get(input, 2)
    for name, value, least in (("window", window, shortest), ("nodes", nodes, 1), ("channels", channels, 1)):
        if value < least:
            raise ModelError(f"{input} input needs {name} of at least {least}, got {name}={value}.")
    if sensors == "nodes" and channels < 2:
        raise ModelError(
            "sensors='nodes' needs at least 2 channels, got 1; name more with --channels, "
            "or set sensors=features."
        )
    return Features(input, window, nodes, channels, sensors, scaling)
