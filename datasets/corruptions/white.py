"""White noise."""

import numpy as np

from faultgraph.datasets.corruptions import Signal, add_noise, register_corruption


@register_corruption
def white(signal: Signal, rng: np.random.Generator, snr_db: float) -> Signal:
    """Gaussian noise with the same power at every frequency."""
    return add_noise(signal, rng.standard_normal(signal.shape, np.float32), snr_db)
