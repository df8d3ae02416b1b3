"""One pass over a recording, in bounded memory."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from faultgraph.datasets.dataset import Dataset, LabelledRecording
from faultgraph.datasets.memory import blocks

# The length of a sample under the default settings.
SEGMENT = 10_240
BATCH_POINTS = 1 << 17
NEAR_POINTS = 32


@dataclass(frozen=True)
class Extreme:
    """The highest or lowest value, how often it occurs, and how often values just short of it do.

    `repeats` is how many more times a value near it occurs, on average: what chance alone would give.
    """

    value: float
    count: int
    next_count: int
    repeats: float


@dataclass(frozen=True)
class ChannelMeasures:
    """The statistics of one channel of one recording. The arrays have a value per segment, about its mean.

    The centroid is in cycles per point. It and the kurtosis (3 if Gaussian) are NaN for a flat segment.
    A channel is `fine` if it takes many values, unlike a digital one.
    """

    rms: NDArray[np.float64]
    kurtosis: NDArray[np.float64]
    centroid: NDArray[np.float64]
    mean: float
    lowest: Extreme
    highest: Extreme
    fine: bool


Measured = list[tuple[LabelledRecording, list[ChannelMeasures]]]


def segment_length(dataset: Dataset) -> int:
    return min(SEGMENT, *(recording.length for recording in dataset.recordings))


def measure_dataset(dataset: Dataset) -> Measured:
    segment = segment_length(dataset)
    return [(one, _measure_recording(one, segment)) for one in dataset.recordings]


def _measure_recording(recording: LabelledRecording, segment: int) -> list[ChannelMeasures]:
    measured = [measure(row, segment) for row in recording.samples]
    if recording.original is None:
        return measured
    # Filtering rounds off clipped peaks, so the extremes are those of the signal as it was recorded.
    recorded = (measure(row, segment) for row in recording.original)
    return [
        replace(seen, lowest=raw.lowest, highest=raw.highest, fine=raw.fine)
        for seen, raw in zip(measured, recorded, strict=True)
    ]


def measure(signal: NDArray[np.float32], segment: int) -> ChannelMeasures:
    segments = signal[: len(signal) // segment * segment].reshape(-1, segment)
    batches = [segments[batch] for batch in blocks(len(segments), max(1, BATCH_POINTS // segment))]
    mean, rms, kurtosis, centroid, lowest, highest = np.concatenate([*map(_describe, batches)], axis=1)
    fine = len(np.unique(segments[np.argmax(rms)])) > 16
    centre, rest = float(mean.mean()), signal[segments.size :]
    extremes = (_extreme(segments, rest, tops, sign, centre) for tops, sign in [(lowest, -1), (highest, 1)])
    return ChannelMeasures(rms, kurtosis, centroid, centre, next(extremes), next(extremes), fine)


def _describe(segments: NDArray[np.float32]) -> NDArray[np.float64]:
    from scipy.fft import rfft, rfftfreq

    lowest = segments.min(axis=1).astype(np.float64)
    highest = segments.max(axis=1).astype(np.float64)
    middle, reach = (highest + lowest) / 2, (highest - lowest) / 2
    with np.errstate(invalid="ignore", divide="ignore"):
        # Scaled to about 1, so that fourth powers fit float32 whatever the unit.
        centred = segments - middle.astype(np.float32)[:, None]
        centred /= np.where(reach > 0, reach, 1).astype(np.float32)[:, None]
        offset = centred.mean(axis=1)
        centred -= offset[:, None]
        power = np.square(np.abs(rfft(centred)))
        centroid = power @ rfftfreq(segments.shape[1]).astype(np.float32) / power.sum(axis=1)
        squares = np.square(centred, out=centred)
        variance = squares.mean(axis=1)
        kurtosis = np.square(squares, out=squares).mean(axis=1) / variance**2
    return np.stack([middle + offset * reach, np.sqrt(variance) * reach, kurtosis, centroid, lowest, highest])


def _extreme(
    segments: NDArray[np.float32],
    rest: NDArray[np.float32],
    tops: NDArray[np.float64],
    sign: int,
    centre: float,
) -> Extreme:
    """The extreme on the side of `sign`. Only a few segments that come near it are read again."""
    tops = sign * tops
    top = max(tops.max(), (sign * rest).max(initial=-np.inf))
    near = top - 0.05 * (top - sign * centre)
    nearest = np.argsort(-tops)[:64]
    values = sign * np.concatenate([segments[nearest[tops[nearest] >= near]].ravel(), rest])
    count, below = int((values == top).sum()), values[values < top]
    # With coarse steps no other value may lie that near; then the next step down stands for them.
    next_count = int((below >= min(near, below.max(initial=-np.inf))).sum())
    closest = np.partition(below, -NEAR_POINTS)[-NEAR_POINTS:] if len(below) > NEAR_POINTS else below
    levels = max(1, len(np.unique(closest)))
    return Extreme(float(sign * top), count, next_count, (len(closest) + 1) / levels - 1)
