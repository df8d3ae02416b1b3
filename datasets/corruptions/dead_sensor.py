"""A sensor that gives no signal."""

import numpy as np

from faultgraph.datasets.corruptions import Signal, register_corruption


@register_corruption
def dead_sensor(signal: Signal, rng: np.random.Generator, sensor: int) -> Signal:
    """One sensor reads zero."""
    return np.where(np.arange(len(signal))[:, None] == sensor, np.float32(0), signal)
