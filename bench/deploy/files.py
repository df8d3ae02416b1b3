"""Finding the recordings to diagnose, and reading from each the channels that a model was trained on."""

import logging
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from faultgraph.bench.deploy.card import Card
from faultgraph.datasets.dataset import Recording
from faultgraph.datasets.errors import DataError
from faultgraph.datasets.names import listing
from faultgraph.datasets.public import public_entry
from faultgraph.datasets.readers import READERS, check_file, read_file
from faultgraph.datasets.readers.request import Channel, Channels, Request, as_channels
from faultgraph.datasets.resampling import checked_rate
from faultgraph.datasets.sources.entry import Entry
from faultgraph.datasets.sources.folder import NOT_DATA, files_below
from faultgraph.datasets.sources.manifest import find_manifest, read_manifest

log = logging.getLogger(__name__)

FOLDER_DEPTH = 8
# A manifest may stand beside a file, or above CONDITION/LABEL/FILE.
MANIFEST_DEPTH = 3
IN_MEMORY_BYTES = 8 << 20
# What the readers call signals that their files leave unnamed.
_UNNAMED = re.compile(r"(signal|data|arr_\d+)(\[\d+\])?|(column|channel) \d+")


def recordings_in(path: Path) -> Iterator[Path]:
    """`path` itself, or the recordings in it and below it."""
    if not path.is_dir():
        yield path
        return
    for file in files_below(path, FOLDER_DEPTH):
        is_data = not NOT_DATA.fullmatch(file.name) and not file.name.lower().startswith("manifest.")
        if is_data and file.suffix.lower() in READERS:
            yield file


@dataclass(frozen=True)
class _ModelChannels(Request):
    """By name or, where one side has no names to compare, by position. `any_name` takes any lone signal."""

    any_name: bool = False

    def choose(self, names: Sequence[str], others: Sequence[str] = ()) -> list[int]:
        wanted = [str(channel) for channel in self.channels or ()]
        unnamed = any(all(map(_UNNAMED.fullmatch, side)) for side in (names, wanted))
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


class Reader:
    """`channels` and `sample_rate` hold for every file. Without them, each is read as in training."""

    def __init__(self, card: Card, channels: Channels | None, sample_rate: float | None) -> None:
        self.card, self.channels, self.sample_rate = card, as_channels(channels), checked_rate(sample_rate)
        self._listed = cache(_listed_in)
        if self.channels and len(self.channels) != len(card.channels):
            raise DataError(
                f"The model needs {len(card.channels)} of a file's channels ({listing(card.channels)}), "
                f"and {len(self.channels)} are named ({listing(self.channels)})."
            )

    def read(self, path: Path) -> Recording:
        check_file(path)
        request: Request = _ModelChannels(
            tuple(self.card.channels),
            any_name=len(self.card.channels) == 1 and not self.card.channels_by_name,
        )
        channels, rate = self._described(path, request)
        if self.channels or channels:
            request = Request(self.channels or channels)
        on_disk = path.stat().st_size > IN_MEMORY_BYTES
        recording = read_file(path, replace(request, dtype=np.float32, on_disk=on_disk))
        if rate := self.sample_rate or rate:
            return replace(recording, sample_rate=rate)
        if recording.uneven:
            raise DataError(
                "its times have gaps or are uneven. To read it as evenly spaced, give --sample-rate."
            )
        return recording

    def _described(self, path: Path, request: Request) -> tuple[tuple[Channel, ...] | None, float | None]:
        """The channels and the rate that the model's public set, or a manifest, gives for this file."""
        if entry := public_entry(self.card.public_set or "", path, tuple(self.card.channels)):
            # Where each channel has a file of its own, this one file must be the right one.
            return (entry.channels if entry.channel_paths in ((), (path,)) else None), entry.sample_rate
        for folder in path.absolute().parents[:MANIFEST_DEPTH]:
            if entries := self._listed(folder).get(path.resolve()):
                listed = tuple(dict.fromkeys(str(c) for entry in entries for c in entry.channels or ()))
                with suppress(DataError):  # the file may hold channels that the manifest leaves out
                    return tuple(listed[place] for place in request.choose(listed)), entries[0].sample_rate
                return None, entries[0].sample_rate
        return None, None


def _listed_in(folder: Path) -> dict[Path, list[Entry]]:
    listed: dict[Path, list[Entry]] = {}
    try:
        # A folder above the file may be closed to this user.
        manifest = find_manifest(folder) if os.access(folder, os.R_OK) else None
        for entry in read_manifest(manifest) if manifest else ():
            listed.setdefault(entry.path, []).append(entry)
    except DataError as error:
        log.warning("No rate or channel is taken from a manifest. %s", error)
    return listed
