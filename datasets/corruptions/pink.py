"""Pink noise."""

import numpy as np

from faultgraph.datasets.corruptions import Signal, add_noise, register_corruption


@register_corruption
def pink(signal: Signal, rng: np.random.Generator, snr_db: float) -> Signal:
    """Gaussian noise with the same power in every octave that the sample can hold."""
    spectrum = np.fft.rfft(rng.standard_normal(signal.shape))
    spectrum[:, 0] = 0
    spectrum[:, 1:] /= np.sqrt(np.arange(1, spectrum.shape[1]))
    noise = np.fft.irfft(spectrum, signal.shape[1])
    return add_noise(signal, noise / noise.std(1, keepdims=True), snr_db)
