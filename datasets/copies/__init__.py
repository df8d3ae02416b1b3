"""Recordings that hold the same signal, whole or in part.

The search finds it under any gain, offset and rounding, in swapped channels, and at a lower rate.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from itertools import product
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np
from cachetools import cached
from numpy.typing import NDArray

from faultgraph.datasets import cache
from faultgraph.datasets.copies.comparison import Channel, is_copy
from faultgraph.datasets.copies.landmarks import alignments
from faultgraph.datasets.dataset import Dataset, LabelledRecording
from faultgraph.datasets.errors import DataError
from faultgraph.datasets.memory import BLOCK
from faultgraph.datasets.resampling import same_clock
from faultgraph.datasets.samples import Samples

# The share of its variance by which a copy may differ beyond its rounding: at one rate, and once resampled.
TOLERANCE, RESAMPLED_TOLERANCE = 1e-7, 1e-2
MAX_MISSES = 8  # a signal's less likely alignments are then not tried


def kept_apart(dataset: Dataset, seen: Samples, test: Samples) -> Samples:
    """`seen` without the rows of a table that share signal with `test`. Files that do are refused."""
    known, tested = set(seen.recordings.tolist()), set(test.recordings.tolist())
    leaking: set[int] = set()
    for group in shared_signals(dataset):
        pairs = (
            pair for pair in product(sorted(group & known), sorted(group & tested)) if pair[0] != pair[1]
        )
        if pair := next(pairs, None):
            if not dataset.windowed:
                first, second = (dataset.recordings[index].name for index in pair)
                raise DataError(
                    f"{first} and {second} hold the same signal, whole or in part and up to its gain and "
                    "rounding, which would be both trained and tested on. "
                    "Remove one of them, or give the uncut recording in place of overlapping pieces."
                )
            leaking |= group
    return seen[~np.isin(seen.recordings, list(leaking))]


@cached(WeakKeyDictionary(), key=lambda dataset: dataset)
def shared_signals(dataset: Dataset) -> list[frozenset[int]]:
    """Groups of recordings, by position, that are equal or have a stretch of any channels in common.

    A copy is found under any gain, offset and rounding. The result for a large set is kept in the cache.
    """
    equals = defaultdict(list)
    for index, recording in enumerate(dataset.recordings):
        equals[recording.digest].append(index)
    # In the order of their content, so that the result owes nothing to names or labels.
    members = [equals[digest] for digest in sorted(equals)]
    distinct = [dataset.recordings[indices[0]] for indices in members]
    if sum(recording.samples.size for recording in distinct) < BLOCK:
        pairs = _search(distinct)
    else:
        code = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
        recipe = ("copies", code, [(r.digest, r.samples.shape, r.original is None) for r in distinct])
        stored = cache.cached(recipe, lambda: (np.zeros((1, 1), np.float32), {"pairs": _search(distinct)}))
        pairs = stored.notes["pairs"]
    groups = [*members, *(members[first] + members[second] for first, second in pairs)]
    return sorted((frozenset(group) for group in groups if len(group) > 1), key=sorted)


def _search(recordings: Sequence[LabelledRecording]) -> list[tuple[int, int]]:
    """The pairs that share signal as they were recorded or, if their rates differ, after resampling."""
    pairs = _pairs([r.samples if r.original is None else r.original for r in recordings], TOLERANCE)
    if any(recording.original is not None for recording in recordings):
        rates = [recording.original_rate for recording in recordings]
        pairs |= _pairs(
            [recording.samples for recording in recordings],
            RESAMPLED_TOLERANCE,
            lambda first, second: not same_clock(rates[first], rates[second]),
        )
    return sorted(pairs)


def _pairs(
    arrays: Sequence[NDArray[np.float32]], tolerance: float, wanted: Callable[[int, int], bool] = int.__ne__
) -> set[tuple[int, int]]:
    channels = [Channel(row) for array in arrays for row in array]
    owners = np.repeat(np.arange(len(arrays)), [len(array) for array in arrays])
    pairs, misses = set(), Counter[int]()
    for first, second, place, lag in alignments([channel.values for channel in channels], owners):
        pair = int(owners[first]), int(owners[second])
        if misses[first] < MAX_MISSES and pair not in pairs and wanted(*pair):
            if is_copy(channels[first], channels[second], place, lag, tolerance):
                pairs.add(pair)
            else:
                misses[first] += 1
    return pairs
