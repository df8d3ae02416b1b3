"""A recording of any length as batches of samples at the model's rate."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from faultgraph.datasets.errors import DataError
from faultgraph.datasets.memory import blocks
from faultgraph.datasets.resampling import resampled_blocks, resampled_length, same_rate

BATCH_POINTS = 1 << 19


class Batch(NamedTuple):
    signals: NDArray[np.float32]  # [samples, channels, length]
    edges: list[int]  # where in the original recording each sample starts, and where the last one ends


def batches(
    recording: NDArray[np.float32], rate: float | None, target: float | None, length: int
) -> Iterator[Batch]:
    """Consecutive samples of `length` points. What is left at the end, less than a sample, is dropped."""
    channels, points = recording.shape
    available = resampled_length(points, rate, target)
    size = max(1, BATCH_POINTS // (channels * length))
    if rate and target and not same_rate(rate, target):
        parts, step = resampled_blocks(recording, rate, target), length * rate / target
        measured = f"{available:,} points after resampling from {rate:g} to {target:g} Hz"
    else:
        parts, step = (recording[:, block] for block in blocks(points, size * length)), length
        measured = f"{points:,} points"
    if available < length:
        duration = f" ({length / target:.3g} s)" if target else ""
        raise DataError(
            f"is too short: it has {measured}, and the model needs {length:,}{duration}. Record for longer."
        )

    waiting, done = recording[:, :0], 0
    for part in parts:
        waiting = np.concatenate([waiting, part], axis=1)
        while count := min(size, waiting.shape[1] // length):
            signals = waiting[:, : count * length].reshape(channels, count, length).swapaxes(0, 1)
            edges = [round(index * step) for index in range(done, done + count + 1)]
            yield Batch(np.ascontiguousarray(signals), edges)
            waiting, done = waiting[:, count * length :], done + count
