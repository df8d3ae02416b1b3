"""Recordings that hold the same signal, whole or in part."""

from collections import defaultdict
from weakref import WeakKeyDictionary

import numpy as np
from cachetools import cached
from numpy.typing import NDArray

from faultgraph.datasets.dataset import Dataset
from faultgraph.datasets.memory import blocks

LANDMARK_POINTS = 32
MAX_SPACING = 2048
_MIXERS = np.random.default_rng(0).integers(2**64, size=LANDMARK_POINTS, dtype=np.uint64)


@cached(WeakKeyDictionary(), key=lambda dataset: dataset)
def shared_signals(dataset: Dataset) -> list[frozenset[int]]:
    """Groups of recordings, by position, that are equal or have a stretch of their first channel in common.

    A copy has the same values after its peaks wherever it was cut. One that is several thousand points long,
    or half of a short recording, is found almost surely; a rescaled or filtered one is not.
    """
    recordings = dataset.recordings
    spacing = min(MAX_SPACING, max(LANDMARK_POINTS, min(r.length for r in recordings) // 8))
    marks = [
        np.append(_landmarks(r.samples[0], spacing), np.uint64(hash(r.digest) % 2**64)) for r in recordings
    ]
    owners = np.repeat(np.arange(len(recordings)), [len(each) for each in marks])
    _, mark, counts = np.unique(np.concatenate(marks), return_inverse=True, return_counts=True)
    holders: dict[int, set[int]] = defaultdict(set)
    for place in np.flatnonzero(counts[mark] > 1):
        holders[mark[place]].add(int(owners[place]))
    return sorted({frozenset(group) for group in holders.values()}, key=sorted)


def _landmarks(signal: NDArray[np.float32], spacing: int) -> NDArray[np.uint64]:
    """A hash of the values after the peak of each `spacing` points."""
    hashes = [np.empty(0, np.uint64)]
    for block in blocks(max(0, len(signal) - LANDMARK_POINTS) // spacing, 512):
        segments = signal[block.start * spacing : block.stop * spacing].reshape(-1, spacing)
        peaks = spacing * np.arange(block.start, block.stop) + segments.argmax(1)
        stretches = signal[peaks[:, None] + np.arange(LANDMARK_POINTS)]
        # Runs of a few values, as in a digital or a clipped channel, recur by chance.
        varied = np.count_nonzero(np.diff(np.sort(stretches)), axis=1) >= LANDMARK_POINTS // 2
        hashes.append(stretches[varied].view(np.uint32).astype(np.uint64) @ _MIXERS)
    # So do those of a generated, exactly periodic signal.
    distinct, counts = np.unique(np.concatenate(hashes), return_counts=True)
    return distinct[counts == 1]
