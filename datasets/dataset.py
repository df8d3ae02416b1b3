"""Recordings, and labelled collections of them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import xxhash
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Recording:
    """One continuous measurement: `samples` is `[channels, time]`, and the rate is in Hz if known.

    `uneven` says that the rate is unknown because the file's times are not evenly spaced. For a table of
    windows, `samples` is `[windows, time]` and `labels` has the label of each.
    """

    samples: NDArray[np.floating]
    sample_rate: float | None
    channels: tuple[str, ...]
    uneven: bool = False
    labels: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class LabelledRecording:
    """A recording in a data set: finite float32 `[channels, time]` at the set's rate, often memory-mapped.

    `digest` identifies the recorded values and any filter, in any file. `original_rate` is the rate of
    recording, and `original` is the signal at that rate if `samples` has been filtered. `speed_rpm`,
    `bearing_type` and `rig` are as they were given, and are checked when used. `subclass` is the class
    that the recording had before classes were merged.
    """

    name: str
    samples: NDArray[np.float32]
    digest: str
    label: str
    condition: str = "all"
    specimen: str | None = None
    original_rate: float | None = None
    speed_rpm: float | str | None = None
    bearing_type: str | None = None
    rig: str | None = None
    subclass: str | None = None
    original: NDArray[np.float32] | None = None

    def __getstate__(self) -> dict[str, object]:
        """Workers train on `samples` alone, so a pickle leaves `original` behind."""
        return vars(self) | {"original": None}

    @property
    def length(self) -> int:
        return self.samples.shape[1]


@dataclass(frozen=True, eq=False)
class Dataset:
    """Labelled recordings with one rate and one list of channels.

    Recordings of one class and condition stand in the order in which they were taken. `classes` and
    `conditions` give the order of tables, and a class's position is its index in a model's output.
    `rate_inferred` says that the publishers state no rate, and this one was deduced. `band_limited` says that
    the recordings' rates differed, so that all were filtered to one band. `windowed` says that each recording
    is a row of a table of windows, of whose order and overlap nothing is known.
    """

    name: str
    recordings: tuple[LabelledRecording, ...]
    classes: tuple[str, ...]
    conditions: tuple[str, ...]
    channels: tuple[str, ...]
    sample_rate: float | None
    simulated: bool = False
    citation: str = ""
    rate_inferred: bool = False
    band_limited: bool = False
    windowed: bool = False

    @cached_property
    def class_indices(self) -> NDArray[np.int64]:
        """The index of each recording's class."""
        index = {label: place for place, label in enumerate(self.classes)}
        return np.array([index[r.label] for r in self.recordings], dtype=np.int64)

    @cached_property
    def recording_ids(self) -> NDArray[np.uint64]:
        """An id for each recording, equal for equal signals whatever their files are called."""
        return np.array(
            [xxhash.xxh3_64_intdigest(r.digest.encode()) for r in self.recordings], dtype=np.uint64
        )

    @cached_property
    def fingerprint(self) -> str:
        """A hash of all values and labels. The place and the names of the files are not in it."""
        content = [(r.digest, r.label, r.condition, r.specimen) for r in self.recordings]
        return xxhash.xxh3_128_hexdigest(repr((content, self.classes, self.sample_rate)).encode())
