"""Samples: stretches of recordings, kept as positions and read only on demand."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self
from weakref import WeakKeyDictionary

import numpy as np
from cachetools import cached
from numpy.typing import NDArray

from faultgraph.datasets.bearings import Bearing, parse_bearing, parse_speed
from faultgraph.datasets.corruptions import Corruption
from faultgraph.datasets.dataset import Dataset, LabelledRecording
from faultgraph.datasets.errors import DataError


@dataclass(frozen=True, eq=False)
class Samples:
    """Sample i is the `length` points from `starts[i]` of the data set's recording number `recordings[i]`."""

    recordings: NDArray[np.int64]
    starts: NDArray[np.int64]
    length: int

    @classmethod
    def join(cls, parts: Iterable[Self]) -> Self:
        parts = list(parts)
        recordings = np.concatenate([part.recordings for part in parts])
        return cls(recordings, np.concatenate([part.starts for part in parts]), parts[0].length)

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, index: slice | NDArray[np.integer] | NDArray[np.bool_]) -> Self:
        return type(self)(self.recordings[index], self.starts[index], self.length)

    def labels(self, dataset: Dataset) -> NDArray[np.int64]:
        """The index of each sample's true class."""
        return dataset.class_indices[self.recordings]

    def recording_ids(self, dataset: Dataset) -> NDArray[np.uint64]:
        return dataset.recording_ids[self.recordings]

    def ids(self, dataset: Dataset) -> NDArray[np.uint64]:
        """A number for each sample, equal for the same stretch of the same signal in any study."""
        return self.recording_ids(dataset) + self.starts.astype(np.uint64) + np.uint64(self.length << 40)

    def read(
        self, dataset: Dataset, corruption: Corruption | None = None, scale_by_recording: bool = False
    ) -> NDArray[np.float32]:
        """The signals as one batch `[samples, channels, length]`.

        A corruption is seeded by the sample's id, so every model meets the same draws. `scale_by_recording`
        is the papers' min-max scaling, which tells a model what recording a sample is from.
        """
        batch = np.empty((len(self), len(dataset.channels), self.length), dtype=np.float32)
        for signal, recording, start in zip(batch, self.recordings, self.starts, strict=True):
            signal[:] = dataset.recordings[recording].samples[:, start : start + self.length]
        if scale_by_recording:
            for recording in np.unique(self.recordings):
                low, span = _extent(dataset.recordings[recording])
                rows = self.recordings == recording
                batch[rows] = (batch[rows] - low) / np.where(span > 0, span, 1)
        if corruption is not None:
            for signal, seed in zip(batch, self.ids(dataset), strict=True):
                signal[:] = corruption(signal, seed)
        return batch

    def metadata(self, dataset: Dataset, names: Iterable[str]) -> dict[str, NDArray[np.float64]]:
        """A row per sample for each name: `sample_rate`, `speed_rpm`, or a `Bearing`'s `fault_orders`."""
        used, rows = np.unique(self.recordings, return_inverse=True)
        tables = {name: np.empty((len(used), 4) if name == "fault_orders" else len(used)) for name in names}
        for name, table in tables.items():
            for row, index in enumerate(used):
                table[row] = _metadata(dataset, dataset.recordings[index], name)
        return {name: table[rows] for name, table in tables.items()}


def _metadata(dataset: Dataset, recording: LabelledRecording, name: str) -> float | Bearing:
    column, given = {
        "sample_rate": ("sample_rate_hz", dataset.sample_rate),
        "speed_rpm": ("speed_rpm", recording.speed_rpm),
        "fault_orders": ("bearing_type", recording.bearing_type),
    }[name]
    where = f"{recording.name} of {dataset.name}"
    if given is None:
        raise DataError(
            f"The input needs {column}, and {where} has none. Add it to the manifest as a column."
        )
    try:
        if name == "sample_rate":
            return float(given)
        return parse_speed(given) if name == "speed_rpm" else parse_bearing(given)
    except DataError as error:
        raise DataError(f"The {column} of {where}: {error}") from None


@cached(WeakKeyDictionary(), key=lambda recording: recording)
def _extent(recording: LabelledRecording) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    return recording.samples.min(1, keepdims=True), np.ptp(recording.samples, axis=1, keepdims=True)


def disjoint_samples(dataset: Dataset, recording: int, length: int, gap: int = 0) -> Samples:
    """As many samples as fit into one recording, `gap` points apart."""
    starts = np.arange(0, dataset.recordings[recording].length - length + 1, length + gap)
    return Samples(np.full_like(starts, recording), starts, length)


def overlapping(disjoint: Samples, stride: int) -> Samples:
    """Cuts each unbroken run of `disjoint` anew, every `stride` points. Nothing else is touched."""
    order = np.lexsort((disjoint.starts, disjoint.recordings))
    recordings, starts = disjoint.recordings[order], disjoint.starts[order]
    # A hole that could hold a sample belongs to another side of the split.
    breaks = np.flatnonzero((np.diff(recordings) != 0) | (np.diff(starts) >= 2 * disjoint.length)) + 1
    parts = []
    for first, stop in zip([0, *breaks], [*breaks, len(starts)], strict=True):
        cut = np.arange(starts[first], starts[stop - 1] + 1, stride)
        parts.append(Samples(np.full_like(cut, recordings[first]), cut, disjoint.length))
    return Samples.join(parts)
