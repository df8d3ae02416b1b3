"""Reads labelled files through the cache, reports all unusable ones at once, and evens out their rates."""

import logging
import os
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from faultgraph.datasets import cache, resampling
from faultgraph.datasets.dataset import Dataset, LabelledRecording
from faultgraph.datasets.errors import DataError
from faultgraph.datasets.names import listing
from faultgraph.datasets.readers import check_file, read_file
from faultgraph.datasets.readers.request import Request, Signal
from faultgraph.datasets.sources.entry import MAX_FILES, Entry

log = logging.getLogger(__name__)

PROGRESS_EVERY_S = 10


def assemble(name: str, entries: Sequence[Entry], sample_rate: float | None, min_length: int) -> Dataset:
    """Classes and conditions stand in the order in which `entries` first names them."""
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
            read[entry] = _read_apart(entry) if entry.channel_paths else _read(entry)
        except cache.CacheError:
            raise
        except DataError as error:
            problems[str(error)].append(entry.name)

    rates = _rates(read, sample_rate)
    target = resampling.lowest_rate(rates.values())
    widths = [len(stored.samples) for stored in read.values()]
    usual_width = max(set(widths), key=widths.count, default=0)
    for entry, stored in read.items():
        if problem := _misfit(stored, rates[entry], target, usual_width, min_length):
            problems[problem].append(entry.name)
    if problems:
        count = sum(map(len, problems.values()))
        lines = [f"  {', '.join(files)}: {problem}" for problem, files in problems.items()]
        raise DataError("\n".join([f"{count} of the {len(entries)} files of {name} cannot be used:", *lines]))

    recordings = []
    for entry, stored in read.items():
        digest = cache.joint_digest(stored.row_digests)
        labels = (entry.label, entry.condition, entry.specimen)
        metadata = (rates[entry], entry.speed_rpm, entry.bearing_type, entry.rig, entry.subclass)
        recordings.append(LabelledRecording(entry.name, stored.samples, digest, *labels, *metadata))
    return at_one_rate(dataset_of(name, recordings, _channel_names(read), target))


def at_one_rate(dataset: Dataset, use_cache: bool = True) -> Dataset:
    """The data set at the lowest rate of recording. If the rates differ, all recordings get one band."""
    rates = [recording.original_rate for recording in dataset.recordings]
    target = resampling.lowest_rate(rates)
    faster = Counter(rate for rate in rates if rate and not resampling.same_clock(rate, target))
    if target is None or not faster:
        return replace(dataset, sample_rate=target)
    recordings = tuple(_band_limited(recording, target, use_cache) for recording in dataset.recordings)
    log.info(
        "Resampled %s to %g Hz, the lowest rate in the set. All recordings are cut off above %g Hz.",
        listing(
            (f"{count} recording{'s' * (count > 1)} from {rate:g} Hz" for rate, count in faster.items()), 5
        ),
        *(target, resampling.PASS_BAND * target / 2),
    )
    return replace(dataset, recordings=recordings, sample_rate=target, band_limited=True)


def dataset_of(
    name: str, recordings: Sequence[LabelledRecording], channels: Sequence[str], rate: float | None
) -> Dataset:
    classes = tuple(dict.fromkeys(recording.label for recording in recordings))
    conditions = tuple(dict.fromkeys(recording.condition for recording in recordings))
    return Dataset(name, tuple(recordings), classes, conditions, tuple(channels), rate)


def _read(entry: Entry) -> cache.Stored:
    check_file(entry.path)
    stamp = cache.file_stamp(entry.path)

    def parse() -> tuple[np.ndarray, dict[str, Any]]:
        recording = read_file(entry.path, Request(entry.channels, np.float32))
        if cache.file_stamp(entry.path) != stamp:
            raise DataError("changed while it was being read. Try again once it is complete.")
        notes = {"rate": recording.sample_rate, "channels": recording.channels, "uneven": recording.uneven}
        return recording.samples, notes

    return cache.cached(
        ("file", cache.content_digest(entry.path), entry.path.suffix.lower(), entry.channels), parse
    )


def _read_apart(entry: Entry) -> cache.Stored:
    parts = []
    for path, channel in zip(entry.channel_paths, entry.channels or (), strict=True):
        try:
            parts.append(_read(replace(entry, path=path, channels=(channel,))))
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


def _misfit(
    stored: cache.Stored, rate: float | None, target: float | None, width: int, min_length: int
) -> str:
    cure = "Give it in the manifest's sample_rate_hz column, or as the sample_rate setting."
    if rate is None and stored.notes["uneven"]:
        return f"its times have gaps or are uneven. To read it as evenly spaced, it needs a rate. {cure}"
    if rate is None and target is not None:
        return f"has no sample rate, while other recordings have one. {cure}"
    if len(stored.samples) != width:
        return f"has {len(stored.samples)} channels selected, while most files have {width}."
    rate = target if resampling.same_clock(rate, target) else rate
    length = resampling.resampled_length(stored.samples.shape[1], rate, target)
    if length < min_length:
        after = "" if resampling.same_rate(rate, target) else f" after resampling to {target:g} Hz"
        return f"has {length} points{after}, and one sample needs {min_length}. Use fewer or shorter windows."
    return ""


def _band_limited(recording: LabelledRecording, target: float, use_cache: bool) -> LabelledRecording:
    original = recording.samples if recording.original is None else recording.original
    rate = recording.original_rate or target
    rate = target if resampling.same_clock(rate, target) else rate
    if use_cache:
        digest = recording.digest if recording.original is None else cache.row_digests(original)
        stored = cache.cached(
            ("resampled", digest, rate, target), lambda: (resampling.resample(original, rate, target), {})
        )
        samples, digests = stored.samples, stored.row_digests
    else:
        samples = resampling.resample(original, rate, target)
        samples.flags.writeable = False
        digests = cache.row_digests(samples)
    return replace(recording, samples=samples, digest=cache.joint_digest(digests), original=original)


def _channel_names(read: dict[Entry, cache.Stored]) -> list[str]:
    """The files' own names, or where these differ their shared ending, as `DE_time` in `X097_DE_time`."""
    names = []
    for place, found in enumerate(zip(*(stored.notes["channels"] for stored in read.values()), strict=True)):
        ending = os.path.commonprefix([name[::-1] for name in found])[::-1]  # noqa: RUF071 (these are no paths)
        shared = found[0] if len(set(found)) == 1 else ending.partition("_")[2] or ending.partition(".")[2]
        names.append(shared if shared and shared not in names else f"channel {place}")
    return names
