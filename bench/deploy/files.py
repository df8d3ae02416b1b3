"""Finding the recordings to diagnose, what is known of each, and the channels to read from it."""

import logging
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from faultgraph.bench.deploy.card import Card
from faultgraph.datasets.bearings import Bearing, parse_bearing, parse_speed
from faultgraph.datasets.dataset import Recording
from faultgraph.datasets.errors import DataError
from faultgraph.datasets.names import listing
from faultgraph.datasets.public import public_entry
from faultgraph.datasets.readers import READERS, check_file, read_file
from faultgraph.datasets.readers.request import Channels, Request, as_channels
from faultgraph.datasets.resampling import checked_rate
from faultgraph.datasets.sources.assembly import UNNAMED
from faultgraph.datasets.sources.entry import Entry
from faultgraph.datasets.sources.folder import log_passed_over, recordings_below
from faultgraph.datasets.sources.manifest import find_manifest, read_manifest

log = logging.getLogger(__name__)

Location = str | os.PathLike[str]

# A manifest may stand beside a file, or above CONDITION/LABEL/FILE.
MANIFEST_DEPTH = 3
IN_MEMORY_BYTES = 8 << 20


def paths_in(given: Location | Iterable[Location]) -> list[Path]:
    return [Path(path).expanduser() for path in ([given] if isinstance(given, str | os.PathLike) else given)]


def recordings_in(path: Path) -> list[Path]:
    """`path` itself, or the recordings in it and below it."""
    if not path.is_dir():
        return [path]
    if not (files := recordings_below(path)):
        raise DataError(f"holds no recording ({listing(READERS)}).")
    return files


def overrides(
    channels: Channels | None, sample_rate: float | None, rpm: float | str | None, bearing: str | None
) -> dict[str, Any]:
    """What a caller states of every recording, checked, as the fields of an `Entry` that it replaces."""
    if bearing is not None:
        parse_bearing(bearing)
    stated = {
        "channels": as_channels(channels),
        "sample_rate": checked_rate(sample_rate),
        "speed_rpm": None if rpm is None else parse_speed(rpm),
        "bearing_type": bearing,
    }
    return {name: value for name, value in stated.items() if value is not None}


def speed_of(entry: Entry) -> float:
    if entry.speed_rpm is None:
        raise DataError("has no shaft speed. Give --rpm, or a speed_rpm column in a manifest.")
    return parse_speed(entry.speed_rpm)


def bearing_of(entry: Entry) -> Bearing:
    if entry.bearing_type is None:
        raise DataError("has no bearing type. Give --bearing, or a bearing_type column in a manifest.")
    return parse_bearing(entry.bearing_type)


def read_entry(entry: Entry, fallback: Request | None = None) -> Recording:
    """The entry's channels, or else those of `fallback`. A large file stays on the disk."""
    check_file(entry.path)
    request = fallback if fallback and not entry.channels else Request(entry.channels)
    on_disk = entry.path.stat().st_size > IN_MEMORY_BYTES
    try:
        recording = read_file(entry.path, replace(request, dtype=np.float32, on_disk=on_disk))
    except MemoryError:
        raise DataError("does not fit into memory. Save it as NPY, HDF5 or Parquet.") from None
    if entry.sample_rate:
        return replace(recording, sample_rate=entry.sample_rate)
    if recording.uneven:
        raise DataError("its times have gaps or are uneven. To read it as evenly spaced, give --sample-rate.")
    return recording


class Manifests:
    """What manifests say of files. Each manifest is read once."""

    def __init__(self) -> None:
        self._listed = cache(_listed_in)

    def rows(self, path: Path) -> list[Entry]:
        """The rows that list a file in the nearest manifest that has any, or else one that says nothing."""
        folders = path.absolute().parents[:MANIFEST_DEPTH]
        found = next(filter(None, (self._listed(folder).get(path.resolve()) for folder in folders)), None)
        return [replace(entry, path=path) for entry in found or [Entry(path, str(path), "")]]

    def recordings(self, path: Path) -> list[list[Entry]]:
        """The rows of each recording at `path`. A manifest, or a folder with one, has those that it lists."""
        manifest = find_manifest(path) if path.is_dir() else path if path.stem.lower() == "manifest" else None
        if manifest is None:
            return [self.rows(file) for file in recordings_in(path)]
        listed = _by_path(manifest)
        if path.is_dir():
            others = [
                file.relative_to(path)
                for file in recordings_below(path, manifest)
                if file.resolve() not in listed
            ]
            log_passed_over(others, f"not in {manifest}")
        # As the manifest names it, unless that is only a near spelling.
        named = {file: manifest.parent / rows[0].name for file, rows in listed.items()}
        return [
            [replace(row, path=named[file] if named[file].exists() else file) for row in rows]
            for file, rows in listed.items()
        ]


def row_for(rows: list[Entry], request: Request) -> Entry:
    """Of a file's rows, the one with the requested channels, under the names that it gives them."""
    row_of = {str(channel): row for row in rows for channel in row.channels or ()}
    with suppress(DataError):  # the file may hold channels that the manifest leaves out
        chosen = tuple([*row_of][place] for place in request.choose([*row_of]))
        return replace(row_of[chosen[0]], channels=chosen)
    return replace(rows[0], channels=None)


@dataclass(frozen=True)
class _ModelChannels(Request):
    """A model's channels by name or, where one side has no names, by position, or with `any_name` any one."""

    any_name: bool = False

    def choose(self, names: Sequence[str], others: Sequence[str] = ()) -> list[int]:
        wanted = [str(channel) for channel in self.channels or ()]
        unnamed = any(all(map(UNNAMED.fullmatch, side)) for side in (names, wanted))
        if len(names) == len(wanted) and (unnamed or self.any_name) and set(names) != set(wanted):
            return list(range(len(names)))
        try:
            return super().choose(names, others)
        except DataError as error:
            if not names:
                raise
            raise DataError(
                f"{error} The model needs {listing(wanted)}; --channels names what stands for that in a file."
            ) from None


class ModelReader:
    """Reads a model's channels from files as training did, except for what is `stated` (see `overrides`)."""

    def __init__(self, card: Card, stated: dict[str, Any]) -> None:
        self.card, self.stated, self.manifests = card, stated, Manifests()
        lone = len(card.channels) == 1 and not card.channels_by_name
        self.request = _ModelChannels(tuple(card.channels), any_name=lone)
        if len(named := stated.get("channels", card.channels)) != len(card.channels):
            raise DataError(
                f"The model needs {len(card.channels)} of a file's channels ({listing(card.channels)}), "
                f"and {len(named)} are named ({listing(named)})."
            )

    def read(self, path: Path) -> tuple[NDArray[np.float32], Entry]:
        entry = replace(self._described(path), **self.stated)
        recording = read_entry(entry, self.request)
        timed = replace(entry, sample_rate=recording.sample_rate)
        return recording.samples.astype(np.float32, copy=False), timed

    def _described(self, path: Path) -> Entry:
        """What the model's public set, or a manifest, says of this file."""
        if entry := public_entry(self.card.public_set or "", path, tuple(self.card.channels)):
            # Where each channel has a file of its own, this one file must be the right one.
            return entry if entry.channel_paths in ((), (path,)) else replace(entry, channels=None)
        request = Request(self.stated["channels"]) if "channels" in self.stated else self.request
        return row_for(self.manifests.rows(path), request)


def _by_path(manifest: Path) -> dict[Path, list[Entry]]:
    listed: dict[Path, list[Entry]] = {}
    for entry in read_manifest(manifest, labelled=False):
        listed.setdefault(entry.path, []).append(entry)
    return listed


def _listed_in(folder: Path) -> dict[Path, list[Entry]]:
    try:
        # A folder above the file may be closed to this user.
        manifest = find_manifest(folder) if os.access(folder, os.R_OK) else None
        return _by_path(manifest) if manifest else {}
    except DataError as error:
        log.warning("Nothing is taken from a manifest. %s", error)
        return {}
