"""Guessing where signals line up, in a time near linear in their length.

A landmark is a peak of the filtered signal, with the shape that follows it. Neither changes with the signal's
gain, sign or offset, or with where it was cut, and many survive rounding. One sort brings like ones together.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from faultgraph.datasets.memory import BLOCK, blocks

MIN_REACH, MAX_REACH, MAX_SPACING = 10, 256, 128
KEY_BITS = 24
NEIGHBOURS = 3
MAX_ALIGNMENTS = 64  # for each signal
MIN_WEIGHT = 2.5  # one close vote, or two loose ones
_PROJECTION = np.random.default_rng(0).standard_normal(KEY_BITS).astype(np.float32)
_LANDMARK = np.dtype([("signal", "i4"), ("place", "i8"), ("key", "i4"), ("detail", "f4")])


class Alignment(NamedTuple):
    """Signal `first` about `place` resembles signal `second` about `place + lag`."""

    first: int
    second: int
    place: int
    lag: int


def alignments(signals: Sequence[NDArray[np.float32]], owners: NDArray[np.int64]) -> list[Alignment]:
    """The likeliest alignments of signals that have different owners, the best of each first signal first."""
    reach = min(MAX_REACH, max(MIN_REACH, min(map(len, signals)) // 3))
    found = (marks for number, signal in enumerate(signals) for marks in _landmarks(number, signal, reach))
    marks = np.concatenate([np.empty(0, _LANDMARK), *found])
    # Shuffled, so that among many equal landmarks any two may become neighbours.
    marks = marks[np.random.default_rng(0).permutation(len(marks))]
    marks = marks[np.lexsort((marks["detail"], marks["key"]))]
    key, signal, place, detail = (marks[name] for name in ("key", "signal", "place", "detail"))

    owner, near = owners[signal], []
    for step in range(1, NEIGHBOURS + 1):
        alike = np.flatnonzero((key[step:] == key[:-step]) & (owner[step:] != owner[:-step]))
        near.append(np.stack([alike, alike + step]))
    pairs = np.concatenate(near, 1)
    a, b = np.where(signal[pairs[0]] < signal[pairs[1]], pairs, pairs[::-1])
    votes = np.stack([signal[a], signal[b], place[a], place[b] - place[a]])
    # Periodic signals have many landmarks with one key, but only a copy agrees in the detail too.
    weights = np.log1p(1 / (np.abs(detail[a] - detail[b]) + 1e-7))
    return _count(votes, weights) if len(weights) else []


def _count(votes: NDArray[np.int64], weights: NDArray[np.floating]) -> list[Alignment]:
    """One alignment for each pair of signals and lag, at the middle one of the places that voted for it."""
    order = np.lexsort(votes[[2, 3, 1, 0]])
    votes = votes[:, order]
    starts = np.flatnonzero(np.diff(votes[[0, 1, 3]], prepend=-1).any(0))
    middles = votes[:, (starts + np.append(starts[1:], len(order))) // 2]
    weights = np.add.reduceat(weights[order], starts)
    middles, weights = middles[:, weights > MIN_WEIGHT], weights[weights > MIN_WEIGHT]
    best = middles[:, np.lexsort((-weights, middles[0]))]
    rank = np.arange(best.shape[1]) - np.searchsorted(best[0], best[0])
    return list(map(Alignment._make, best[:, rank < MAX_ALIGNMENTS].T.tolist()))


def _landmarks(number: int, signal: NDArray[np.float32], reach: int) -> Iterator[NDArray[np.void]]:
    """A landmark for each stretch of `spacing` points. It depends on about `reach` points after its place."""
    spacing = min(MAX_SPACING, max(8, len(signal) // 64))
    # The first step removes the offset. The others break the ties among a coarse signal's equal peaks.
    steps = [(reach // 9 + 4, -1.0), (reach // 19 + 3, 0.83), (reach // 47 + 2, 0.59), (1, 0.37)]
    offsets = 1 + np.arange(KEY_BITS) + np.arange(KEY_BITS) ** 2 * max(0, reach - 50) // 700
    offsets = offsets[offsets <= reach]
    margin = sum(lag for lag, _ in steps) + int(offsets.max())
    for block in blocks(max(0, len(signal) - margin) // spacing, BLOCK // 16 // spacing):
        start, count = block.start * spacing, block.stop - block.start
        y = signal[start : start + count * spacing + margin] / np.float32(8)  # so that no sum overflows
        for lag, weight in steps:
            y = y[:-lag] + np.float32(weight) * y[lag:]
        peaks = np.abs(y[: count * spacing]).reshape(count, spacing).argmax(1) + spacing * np.arange(count)
        peaks = peaks[y[peaks] != 0]
        shapes = y[peaks[:, None] + offsets] / y[peaks, None]
        marks = np.empty(len(peaks), _LANDMARK)
        marks["signal"], marks["place"] = number, start + peaks
        marks["key"] = (shapes > 0) @ (1 << np.arange(len(offsets)))
        marks["detail"] = shapes @ _PROJECTION[: len(offsets)]
        # What recurs exactly within a signal, as in a ramp or a generated tone, says nothing of its source.
        _, first, counts = np.unique(marks["detail"].round(5), return_index=True, return_counts=True)
        yield marks[first[counts == 1]]
