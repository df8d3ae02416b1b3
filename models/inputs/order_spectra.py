"""Envelope spectra of a signal's frequency bands, on an axis of orders: events per turn of the shaft."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import fft

Floats = NDArray[np.floating]

# Into how many equal parts the range up to Nyquist is cut, and how many of the lowest parts are bands.
DIVISIONS = ((1, 1), (2, 2), (4, 4), (8, 8), (16, 2), (32, 2))
BANDS = np.array([(part / parts, (part + 1) / parts) for parts, used in DIVISIONS for part in range(used)])
COLOUR_BLOCKS = 128
TINY = 1e-12


@dataclass(frozen=True)
class Lines:
    """Power spectra `[..., points]` in steps of half a bin, with the noise floor under their lines."""

    power: Floats
    floor: Floats
    turns: float

    @classmethod
    def of(cls, spectrum: NDArray[np.complexfloating], turns: float) -> "Lines":
        """From DFT bins. The difference of two neighbours recovers a line that falls between them."""
        on_bins = np.abs(spectrum[..., :-1]) ** 2
        power = np.stack([on_bins, np.abs(np.diff(spectrum)) ** 2 / 2], -1).reshape(*on_bins.shape[:-1], -1)
        # The median of noise's power is ln 2 of its mean.
        floor = running_median(on_bins, _floor_block(turns)) / np.float32(np.log(2)) + TINY
        return cls(power, floor.repeat(2, -1), turns)

    def index(self, orders: Floats) -> NDArray[np.intp]:
        return np.minimum(np.rint(np.abs(orders) * 2 * self.turns), self.power.shape[-1] - 1).astype(np.intp)

    def read(self, orders: Floats) -> tuple[Floats, Floats]:
        """The power of the lines at `orders`, give or take half a bin, and the floor there."""
        near = self.index(orders + np.array([-0.5, 0, 0.5]).reshape(3, *[1] * orders.ndim) / self.turns)
        return self.power[..., near].max(-1 - orders.ndim), self.floor[..., near[1]]


@dataclass(frozen=True)
class BandSpectra:
    """`envelopes` is `[bands, 2, points]`: for the signal in its own colour, and for the whitened signal.

    Each envelope is divided by its mean, so a line's amplitude is a depth of modulation. `direct` is the
    signal's own spectrum, `impulsiveness` each envelope's variance, and `levels` each band's log noise floor.
    """

    envelopes: Lines
    direct: Lines
    impulsiveness: Floats
    levels: Floats


def band_spectra(signal: Floats, turns: float, top_order: float) -> BandSpectra:
    """The spectra up to `top_order` of a float32 signal of unit deviation that spans `turns` turns."""
    blocks = len(signal) // (2 * COLOUR_BLOCKS)
    while fft.next_fast_len(blocks, real=True) != blocks:
        blocks -= 1
    bins = blocks * COLOUR_BLOCKS
    turns *= 2 * bins / len(signal)
    spectrum = fft.rfft(signal[: 2 * bins] * _taper(2 * bins, 0.03), norm="ortho")[:bins]
    amplitude = np.abs(spectrum)
    colour = running_median(amplitude, max(blocks, 16))
    colour += 1e-5 * colour.max() + TINY
    # Tones of gears and inverters beat with each other, which looks like impacts. Both forms trim them.
    forms = spectrum * np.stack(
        [colour / np.maximum(amplitude, 5 * colour), 1 / np.maximum(amplitude, 2.5 * colour)]
    )
    forms[0] /= colour.max()

    count = min(int(top_order * turns) + 2, bins)
    lines, variances = np.zeros((len(BANDS), 2, count), np.complex64), []
    first = 0
    for parts, used in DIVISIONS:
        width = bins // parts
        # A band cannot be modulated faster than it is wide. Whole blocks keep the floor true up to that end.
        held = min(count, width - width % _floor_block(turns))
        # A band's bins, transformed back by themselves, are its analytic signal at a lower rate.
        size = fft.next_fast_len(width + held, real=True)
        envelope = np.abs(fft.ifft(forms[:, : used * width].reshape(2, used, width).swapaxes(0, 1), size))
        # The square is the more sensitive, and the magnitude is the less upset by stray knocks.
        envelope[:, 1] **= 2
        mean = envelope.mean(-1, keepdims=True)
        taper = _taper(size, 0.15)
        envelope = (envelope - mean) / (mean + 1e-30) * taper
        variances.append(np.square(envelope).mean(-1))
        lines[first : first + used, :, :held] = fft.rfft(envelope)[..., :held] * (2 / taper.sum())
        first += used
    log_colour = np.log(colour[blocks // 2 :: blocks])
    levels = np.array([log_colour[low:high].mean() for low, high in (BANDS * COLOUR_BLOCKS).astype(int)])
    return BandSpectra(
        Lines.of(lines, turns), Lines.of(spectrum[:count], turns), np.concatenate(variances), levels
    )


def running_median(values: Floats, block: int) -> Floats:
    """The medians of blocks along the last axis, joined by straight lines."""
    length = values.shape[-1]
    block = min(block, length)
    blocks = values[..., : length // block * block].reshape(*values.shape[:-1], -1, block)
    medians = np.sort(blocks)[..., block // 2]
    knots = np.concatenate([medians[..., :1], medians, medians[..., -1:], medians[..., -1:]], -1)[..., None]
    ramp = np.arange(block, dtype=np.float32) / block
    joined = knots[..., :-1, :] + np.diff(knots, axis=-2) * ramp
    return joined.reshape(*values.shape[:-1], -1)[..., block // 2 : block // 2 + length]


def _floor_block(turns: float) -> int:
    return max(32, round(1.5 * turns))


def _taper(length: int, ramp: float) -> Floats:
    """A Tukey window that rises over the share `ramp` of its length."""
    rising = np.sin(np.linspace(0, np.pi / 2, int(ramp * length), dtype=np.float32)) ** 2
    return np.concatenate([rising, np.ones(length - 2 * len(rising), np.float32), rising[::-1]])
