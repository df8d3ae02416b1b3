"""Four ways to look at a signal. Frequencies are in cycles per point."""

import numpy as np
from numpy.typing import NDArray
from scipy.fft import fft, fftfreq, ifft, next_fast_len, rfft, rfftfreq

Values = NDArray[np.float64]

# Impacts ring the structure's resonances, well above the shaft and mesh lines.
ENVELOPE_FROM = 1 / 8
MORLET_RADIANS = 6.0


def spectrum(signal: Values) -> tuple[Values, Values]:
    """Frequencies and amplitudes under a Hann window: a sine of amplitude A peaks at A."""
    window = np.hanning(len(signal) + 2)[1:-1]
    return rfftfreq(len(signal)), 2 * np.abs(rfft((signal - signal.mean()) * window)) / window.sum()


def envelope_spectrum(signal: Values) -> tuple[Values, Values]:
    """The spectrum of the analytic signal's magnitude, taken above `ENVELOPE_FROM`."""
    analytic = ifft(2 * fft(signal - signal.mean()) * (fftfreq(len(signal)) >= ENVELOPE_FROM))
    return spectrum(np.abs(analytic))


def scalogram(signal: Values, frequencies: Values) -> Values:
    """`[frequencies, time]` magnitudes of the complex Morlet transform: a sine of amplitude A gives A."""
    size = next_fast_len(2 * len(signal))
    ratios = fftfreq(size) / frequencies[:, None]
    wavelets = 2 * np.exp(-0.5 * (MORLET_RADIANS * (ratios - 1)) ** 2) * (ratios > 0)
    return np.abs(ifft(fft(signal - signal.mean(), size) * wavelets)[:, : len(signal)])
