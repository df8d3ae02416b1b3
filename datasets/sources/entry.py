"""A file that belongs to a data set, before it is read."""

from dataclasses import dataclass
from pathlib import Path

from faultgraph.datasets.readers.request import Channel

# Each file takes one memory map, and Linux allows a process 65,530.
MAX_FILES = 50_000


@dataclass(frozen=True)
class Entry:
    """A file and its labels.

    A rate given here replaces the file's own. `channel_paths` is for a set with one file per channel.
    """

    path: Path
    name: str
    label: str
    condition: str = "all"
    specimen: str | None = None
    sample_rate: float | None = None
    channels: tuple[Channel, ...] | None = None
    channel_paths: tuple[Path, ...] = ()
    speed_rpm: float | str | None = None
    bearing_type: str | None = None
    rig: str | None = None
    subclass: str | None = None
