"""Recordings, and labelled collections of them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import xxhash
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Recording:
    """One continuous measurement: `samples` is `[channels, time]`, and the rate is in Hz if known.

    `uneven` says that the rate is unknown because the file's times are not evenly spaced.
    """

    samples: NDArray[np.floating]
    sample_rate: float | None
    channels: tuple[str, ...]
    uneven: bool = False


@dataclass(frozen=True, eq=False)
class LabelledRecording:
    """A recording in a data set: finite float32 `[channels, time]` at the set's rate, often memory-mapped.

    `digest` identifies the values of `samples`, wherever they are stored. `original_rate` is the rate before
    any resampling. `speed_rpm`, `bearing_type` and `rig` are as they were given, and are checked when used.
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

    @property
    def length(self) -> int:
        return self.samples.shape[1]


@dataclass(frozen=True, eq=False)
class Dataset:
    """Labelled recordings with one rate and one list of channels.

    Recordings of one class and condition stand in the order in which they were taken. `classes` and
    `conditions` give the order of tables, and a class's position is its index in a model's output.
    `rate_inferred` says that the publishers state no rate, and this one was deduced.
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

    @cached_property
    def class_indices(self) -> NDArray[np.int64]:
        """Of each recording."""
        index = {label: place for place, label in enumerate(self.classes)}
        return np.array([index[r.label] for r in self.recordings], dtype=np.int64)

    @cached_property
    def recording_ids(self) -> NDArray[np.uint64]:
        """Equal for equal signals, whatever their files are called."""
        return np.array(
            [xxhash.xxh3_64_intdigest(r.digest.encode()) for r in self.recordings], dtype=np.uint64
        )

    @cached_property
    def fingerprint(self) -> str:
        """Changes with any value or label, but not with the place or the names of the files."""
        content = [(r.digest, r.label, r.condition, r.specimen) for r in self.recordings]
        return xxhash.xxh3_128_hexdigest(repr((content, self.classes, self.sample_rate)).encode())
