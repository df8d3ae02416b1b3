"""A sensor with a bad cable or mounting."""

import numpy as np

from faultgraph.datasets.corruptions import Signal, add_noise, register_corruption


@register_corruption
def noisy_sensor(signal: Signal, rng: np.random.Generator, sensor: int, snr_db: float) -> Signal:
    """White noise on one sensor."""
    noise = np.zeros(signal.shape)
    noise[sensor] = rng.standard_normal(signal.shape[1])
    return add_noise(signal, noise, snr_db)
