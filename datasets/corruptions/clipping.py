"""A recorder whose range is too small."""

import numpy as np

from faultgraph.datasets.corruptions import Signal, register_corruption


@register_corruption
def clipping(signal: Signal, rng: np.random.Generator, share: float = 0.2) -> Signal:
    """Each channel is limited about its mean, at the level that a share of its points exceed."""
    mean = signal.mean(1, keepdims=True, dtype=np.float64)
    limit = np.quantile(np.abs(signal - mean), 1 - share, axis=1, keepdims=True)
    return np.clip(signal, mean - limit, mean + limit).astype(np.float32)
