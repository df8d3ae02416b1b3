"""Impulsive noise, as from switching or knocks."""

import numpy as np

from faultgraph.datasets.corruptions import Signal, add_noise, register_corruption


@register_corruption
def impulsive(signal: Signal, rng: np.random.Generator, snr_db: float) -> Signal:
    """Spikes of Gaussian height on a random 1% of the points."""
    spikes = np.zeros(signal.shape)
    count = max(1, signal.shape[1] // 100)
    for row in spikes:
        row[rng.choice(len(row), count, replace=False)] = rng.standard_normal(count)
    return add_noise(signal, spikes / np.sqrt(np.mean(spikes**2, 1, keepdims=True)), snr_db)
