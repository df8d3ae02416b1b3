"""Reads labelled files through the cache, reports all unusable ones at once, and evens out their rates."""

import logging
import math
import os
import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from faultgraph.datasets import cache, resampling
from faultgraph.datasets.dataset import Dataset, LabelledRecording
from faultgraph.datasets.errors import DataError
from faultgraph.datasets.names import fold, listing, problem_list
from faultgraph.datasets.readers import check_file, read_file
from faultgraph.datasets.readers.request import Channel, Request, Signal
from faultgraph.datasets.readers.tables import SHORTEST_WINDOW
from faultgraph.datasets.sources.entry import MAX_FILES, Entry

log = logging.getLogger(__name__)

PROGRESS_EVERY_S = 10
DESCRIPTION = ("label", "condition", "specimen", "speed_rpm", "bearing_type", "rig", "subclass")
# What the readers call signals that their files leave unnamed.
UNNAMED = re.compile(r"(signal|data|arr_\d+)(\[\d+\])?|(column|channel) \d+|.*\[\d+\]")


def assemble(
    name: str,
    entries: Sequence[Entry],
    sample_rate: float | None,
    min_length: int,
    compare_names: bool = False,
) -> Dataset:
    """The data set of these files. Classes and conditions stand in the order in which they first appear.

    `compare_names` checks that the files give their channels the same names.
    """
    if len(entries) > MAX_FILES:
        raise DataError(
            f"{name} has {len(entries)} files, and the limit is {MAX_FILES}. Select fewer conditions."
        )
    problems: dict[str, list[str]] = defaultdict(list)
    read: dict[Entry, cache.Stored] = {}
    logged_at = time.monotonic()
    for done, entry in enumerate(entries):
        if time.monotonic() - logged_at > PROGRESS_EVERY_S:
            log.info("Read %d of the %d files of %s.", done, len(entries), name)
            logged_at = time.monotonic()
        try:
            read[entry] = (
                _read_apart(entry) if entry.channel_paths else read_cached(entry.path, entry.channels)
            )
        except cache.CacheError:
            raise
        except DataError as error:
            problems[str(error)].append(entry.name)

    rates = _rates(read, sample_rate)
    target = resampling.lowest_rate(rates.values())
    widths = [len(stored.samples) for stored in read.values()]
    usual_width = max(set(widths), key=widths.count, default=0)
    lengths = {}
    for entry, stored in read.items():
        if problem := _misfit(stored, rates[entry], target, usual_width):
            problems[problem].append(entry.name)
        else:
            rate = target if resampling.same_clock(rates[entry], target) else rates[entry]
            lengths[entry] = resampling.resampled_length(stored.samples.shape[1], rate, target)
    problems |= _too_short(lengths, min_length, rates, target)
    if problems:
        count = sum(map(len, problems.values()))
        lines = [f"{listing(files, 3)}: {problem}" for problem, files in problems.items()]
        raise DataError(problem_list(f"{count} of the {len(entries)} files of {name} cannot be used:", lines))
    if compare_names:
        _compare_names(read)

    recordings = []
    for entry, stored in read.items():
        digest = cache.joint_digest(stored.row_digests)
        described = {name: getattr(entry, name) for name in DESCRIPTION}
        recordings.append(
            LabelledRecording(entry.name, stored.samples, digest, original_rate=rates[entry], **described)
        )
    return at_one_rate(dataset_of(name, recordings, _channel_names(read), target))


def at_one_rate(dataset: Dataset, use_cache: bool = True) -> Dataset:
    """The data set at the lowest rate of recording. If the rates differ, all recordings get one band."""
    rates = [recording.original_rate for recording in dataset.recordings]
    target = resampling.lowest_rate(rates)
    faster = Counter(rate for rate in rates if rate and not resampling.same_clock(rate, target))
    if target is None or not (faster or any(one.original is not None for one in dataset.recordings)):
        return replace(dataset, sample_rate=target)
    recordings = tuple(_band_limited(recording, target, use_cache) for recording in dataset.recordings)
    for rate, count in faster.most_common(3):
        log.info(
            "Resampled %d recording%s from %g Hz to %g Hz, the lowest rate, and cut all off above %g Hz.",
            *(count, "s" * (count != 1), rate, target, resampling.PASS_BAND * target / 2),
        )
    return replace(dataset, recordings=recordings, sample_rate=target, band_limited=True)


def dataset_of(
    name: str, recordings: Sequence[LabelledRecording], channels: Sequence[str], rate: float | None
) -> Dataset:
    classes = tuple(dict.fromkeys(recording.label for recording in recordings))
    conditions = tuple(dict.fromkeys(recording.condition for recording in recordings))
    return Dataset(name, tuple(recordings), classes, conditions, tuple(channels), rate)


def samples_that_fit(length: int) -> tuple[int, int]:
    """The `window` and `nodes` of a sample within `length` points: ten nodes, or as many as fit."""
    nodes = max(1, min(10, length // SHORTEST_WINDOW))
    return min(length // nodes, 65_536), nodes


@dataclass(frozen=True)
class _NotingRequest(Request):
    """A request that keeps the names of all signals that it was offered."""

    offered: list[str] = field(default_factory=list)

    def choose(self, names: Sequence[str], others: Sequence[str] = ()) -> list[int]:
        self.offered.extend(names)
        return super().choose(names, others)


def read_cached(path: Path, channels: tuple[Channel, ...] | None, windows: bool = False) -> cache.Stored:
    check_file(path)
    stamp = cache.file_stamp(path)

    def parse() -> tuple[np.ndarray, dict[str, Any]]:
        recording = read_file(path, request := _NotingRequest(channels, np.float32, windows=windows))
        if cache.file_stamp(path) != stamp:
            raise DataError("changed while it was being read. Try again once it is complete.")
        notes = {"rate": recording.sample_rate, "channels": recording.channels, "uneven": recording.uneven}
        return recording.samples, notes | {"labels": recording.labels, "offered": request.offered}

    return cache.cached(("file", cache.content_digest(path), path.suffix.lower(), channels, windows), parse)


def _read_apart(entry: Entry) -> cache.Stored:
    parts = []
    for path, channel in zip(entry.channel_paths, entry.channels or (), strict=True):
        try:
            parts.append(read_cached(path, (channel,)))
        except DataError as error:
            raise type(error)(f"{path.name} {error}") from error

    def join() -> tuple[np.ndarray, dict[str, Any]]:
        signals = [
            Signal(path.name, part.samples[0]) for path, part in zip(entry.channel_paths, parts, strict=True)
        ]
        recording = Request(dtype=np.float32).gather(signals)
        return recording.samples, parts[0].notes | {"channels": recording.channels}

    return parts[0] if len(parts) == 1 else cache.cached(("joined", [part.key for part in parts]), join)


def _rates(read: dict[Entry, cache.Stored], given: float | None) -> dict[Entry, float | None]:
    rates = {entry: entry.sample_rate or stored.notes["rate"] for entry, stored in read.items()}
    contradicted = [
        f"{entry.name} ({stored.notes['rate']:g} Hz, not {entry.sample_rate:g})"
        for entry, stored in read.items()
        if entry.sample_rate
        and stored.notes["rate"]
        and abs(stored.notes["rate"] / entry.sample_rate - 1) > 0.01
    ]
    if contradicted:
        log.warning("The listed rates are used, but these files state others: %s.", listing(contradicted, 5))
    if given is None:
        return rates
    if None in rates.values():
        return {entry: rate or given for entry, rate in rates.items()}
    lowest = resampling.lowest_rate(rates.values())
    if not all(resampling.same_clock(rate, lowest) for rate in rates.values()):
        raise DataError(
            f"sample_rate={given:g} would declare one rate for recordings that were taken at "
            f"{listing(sorted({f'{rate:g} Hz' for rate in rates.values()}))}. "
            "Leave it out, and they are resampled to the lowest."
        )
    return dict.fromkeys(rates, given)


def _misfit(stored: cache.Stored, rate: float | None, target: float | None, width: int) -> str:
    cure = "Give it in the manifest's sample_rate_hz column, or as the sample_rate setting."
    if rate is None and stored.notes["uneven"]:
        return f"its times have gaps or are uneven. To read it as evenly spaced, it needs a rate. {cure}"
    if rate is None and target is not None:
        return f"has no sample rate, while other recordings have one. {cure}"
    if len(stored.samples) != width:
        return f"has {len(stored.samples)} channels selected, while most files have {width}."
    return ""


def _too_short(
    lengths: dict[Entry, int], needed: int, rates: dict[Entry, float | None], target: float | None
) -> Iterator[tuple[str, list[str]]]:
    """What is wrong with the files that cannot hold a sample, and their names."""
    if min(lengths.values(), default=needed) >= needed:
        return
    faster = {entry for entry in lengths if not resampling.same_clock(rates[entry], target)}
    # A split needs three samples of each class under each condition.
    files, gap = Counter((entry.label, entry.condition) for entry in lengths), resampling.GAP * bool(faster)
    fits = ((n + gap) // math.ceil(3 / files[e.label, e.condition]) - gap for e, n in lengths.items())
    if (longest := min(fits)) >= SHORTEST_WINDOW:
        cure = "Set window={} and nodes={}, or leave such files out.".format(*samples_that_fit(longest))
    else:
        cure = f"Even window={SHORTEST_WINDOW} and nodes=1 need longer ones: join them or leave them out."
    for after, entries in (
        ("", lengths.keys() - faster),
        (f" after resampling to {target or 0:g} Hz", faster),
    ):
        if short := {e.name: n for e, n in lengths.items() if n < needed and e in entries}:
            span = " to ".join(map(str, sorted({min(short.values()), max(short.values())})))
            yield f"has {span} points{after}, and one sample needs {needed}. {cure}", list(short)


def _compare_names(read: dict[Entry, cache.Stored]) -> None:
    """Refuses an index that means different signals in different files, and logs other names that differ."""
    firsts: dict[object, tuple[Entry, str]] = {}
    differing = {}
    for entry, stored in read.items():
        offered = [fold(name) for name in stored.notes["offered"]]
        for asked, name in zip(entry.channels or [None], stored.notes["channels"], strict=True):
            if UNNAMED.fullmatch(name):
                continue
            first, usual = firsts.setdefault((entry.channels, asked), (entry, name))
            if fold(name) == fold(usual):
                continue
            # Files may number or group their signals, as in `X097_DE_time` and `run 2/acc`.
            alike = len({re.sub(r".*/|\d+", "", fold(one)) for one in (name, usual)}) == 1
            pair = f"{usual!r} in {first.name} but {name!r} in {entry.name}"
            if len(offered) > 1 and str(asked).isdigit() and (fold(usual) in offered or not alike):
                raise DataError(f"Channel {asked} is {pair}. Choose the channels by name, or in a manifest.")
            if len(offered) == 1 or not alike:
                differing[fold(name)] = pair
    if differing:
        log.warning(
            "Signals of different names are joined as one channel: %s.", listing(differing.values(), 3)
        )


def _band_limited(recording: LabelledRecording, target: float, use_cache: bool) -> LabelledRecording:
    original = recording.samples if recording.original is None else recording.original
    rate = recording.original_rate or target
    rate = target if resampling.same_clock(rate, target) else rate
    source = (
        recording.digest if recording.original is None else cache.joint_digest(cache.row_digests(original))
    )
    # Not of the filtered values, whose last bits differ between platforms. Ids and noise follow the digest.
    digest = cache.joint_digest([source, f"{rate:.9g} to {target:.9g} Hz, filter {resampling.VERSION}"])
    if use_cache:
        samples = cache.cached((digest,), lambda: (resampling.resample(original, rate, target), {})).samples
    else:
        samples = resampling.resample(original, rate, target)
        samples.flags.writeable = False
    return replace(recording, samples=samples, digest=digest, original=original)


def _channel_names(read: dict[Entry, cache.Stored]) -> list[str]:
    """The files' own names, or where these differ their shared ending, as `DE_time` in `X097_DE_time`."""
    names = []
    for place, found in enumerate(zip(*(stored.notes["channels"] for stored in read.values()), strict=True)):
        ending = os.path.commonprefix([name[::-1] for name in found])[::-1]  # noqa: RUF071 (these are no paths)
        shared = found[0] if len(set(found)) == 1 else ending.partition("_")[2] or ending.partition(".")[2]
        names.append(shared if shared and shared not in names else f"channel {place}")
    return names
