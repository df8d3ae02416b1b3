"""A recording of any length as batches of samples at the model's rate."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from faultgraph.datasets.errors import DataError
from faultgraph.datasets.memory import blocks
from faultgraph.datasets.resampling import resampled_blocks, resampled_length, same_rate

BATCH_POINTS = 1 << 19


class Stretches(NamedTuple):
    """Some samples of a recording. `starts` and `span` count its points as they were recorded."""

    signals: NDArray[np.float32]  # [samples, channels, length]
    starts: NDArray[np.float64]
    span: float
    new: float = 1.0  # the share of each sample that no earlier one covered


def batches(
    recording: NDArray[np.float32],
    rate: float | None,
    target: float | None,
    length: int,
    band_limited: bool = False,
) -> Iterator[Stretches]:
    """Consecutive samples of `length` points, and then, if points are left, one that overlaps to the end."""
    channels, points = recording.shape
    available = resampled_length(points, rate, target)
    size = max(1, BATCH_POINTS // (channels * length))
    parts: Iterator[NDArray[np.float32]] = (recording[:, block] for block in blocks(points, size * length))
    span, measured = float(length), f"{points:,} points"
    if rate and target and (band_limited or not same_rate(rate, target)):
        parts = resampled_blocks(recording, rate, target, band_limited)
        if not same_rate(rate, target):
            span = length * rate / target
            measured = f"{available:,} points after resampling from {rate:g} to {target:g} Hz"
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
            yield Stretches(np.ascontiguousarray(signals), (done + np.arange(count)) * span, span)
            waiting, done = waiting[:, count * length :], done + count
    if left := waiting.shape[1] / length:
        last = np.concatenate([signals[-1], waiting], axis=1)[None, :, -length:]
        yield Stretches(np.ascontiguousarray(last), np.array([(done - 1 + left) * span]), span, left)
