"""Lost packets, as on a wireless link."""

import numpy as np

from faultgraph.datasets.corruptions import Signal, register_corruption


@register_corruption
def dropouts(signal: Signal, rng: np.random.Generator, share: float = 0.2) -> Signal:
    """A random share of the sample's hundredths are lost in all channels, and read as the channel's mean."""
    lost = rng.permutation(100) < max(1, round(100 * share))
    hundredth = np.arange(signal.shape[1]) * 100 // signal.shape[1]
    return np.where(lost[hundredth], signal.mean(1, keepdims=True), signal)
