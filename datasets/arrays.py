"""Data sets from arrays that are already in memory."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from faultgraph.datasets import cache, resampling
from faultgraph.datasets.dataset import Dataset, LabelledRecording
from faultgraph.datasets.errors import DataError
from faultgraph.datasets.names import problem_list
from faultgraph.datasets.readers.request import MAX_CHANNELS, Request, Signal
from faultgraph.datasets.sources.assembly import at_one_rate, dataset_of


def from_arrays(
    signals: Iterable[ArrayLike],
    labels: Iterable[object],
    *,
    sample_rate: float | Sequence[float] | None = None,
    conditions: Iterable[object] | None = None,
    specimens: Iterable[object] | None = None,
    speed_rpm: float | Sequence[float | None] | None = None,
    bearing_type: str | Sequence[str | None] | None = None,
    rig: str | Sequence[str | None] | None = None,
    channels: Sequence[str] | None = None,
    name: str = "arrays",
) -> Dataset:
    """A data set from one continuous signal per recording, each `[time]` or `[channels, time]`.

    Give a class's recordings in the order in which they were taken. `labels`, `conditions` and `specimens`
    have one value per recording. `sample_rate`, `speed_rpm`, `bearing_type` and `rig` have one for all or one
    for each. The values are copied.
    """
    arrays = list(signals)
    count = len(arrays)
    if not count:
        raise DataError("There are no signals.")
    names = _texts(labels, count, "labels")
    settings = ["all"] * count if conditions is None else _texts(conditions, count, "conditions")
    parts = [None] * count if specimens is None else _texts(specimens, count, "specimens")
    rates = [resampling.checked_rate(rate) for rate in _shared_or_each(sample_rate, count, "sample rates")]
    speeds = _shared_or_each(speed_rpm, count, "speeds")
    bearings, rigs = (
        [None if _is_missing(value) else str(value) for value in _shared_or_each(values, count, what)]
        for values, what in ((bearing_type, "bearing types"), (rig, "rigs"))
    )
    if None in rates and any(rates):
        raise DataError(f"Signal {rates.index(None)} has no sample rate, while others have one.")

    recordings, problems = [], []
    for place, (array, rate) in enumerate(zip(arrays, rates, strict=True)):
        try:
            samples = as_samples(array, channels)
        except DataError as error:
            problems.append(f"signal {place}: {error}")
            continue
        channels = channels or [f"channel {row}" for row in range(len(samples))]
        samples.flags.writeable = False
        digest = cache.joint_digest(cache.row_digests(samples))
        described = (
            names[place],
            settings[place],
            parts[place],
            rate,
            speeds[place],
            bearings[place],
            rigs[place],
        )
        recordings.append(LabelledRecording(f"signal {place}", samples, digest, *described))
    if problems or channels is None:
        raise DataError(problem_list(f"{len(problems)} of the {count} signals cannot be used:", problems))
    return at_one_rate(dataset_of(name, recordings, channels, rates[0]), use_cache=False)


def _one_each(values: Any, count: int, what: str) -> list[Any]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise DataError(f"The {what} must be a list with one for each signal, got {values!r}.")
    found = values.tolist() if hasattr(values, "tolist") else list(values)
    if len(found) != count:
        raise DataError(f"There are {count} signals but {len(found)} {what}. Give one for each signal.")
    return found


def _shared_or_each(values: Any, count: int, what: str) -> list[Any]:
    shared = isinstance(values, str) or not isinstance(values, Iterable)
    return [values] * count if shared else _one_each(values, count, what)


def _is_missing(value: object) -> bool:
    return value is None or str(value) in ("", "nan", "<NA>")


def _texts(values: Iterable[object], count: int, what: str) -> list[str]:
    found = _one_each(values, count, what)
    for place, value in enumerate(found):
        if _is_missing(value) or np.ndim(value):
            raise DataError(f"Signal {place} has {value!r} among the {what}. Give it one name or number.")
    return [str(value) for value in found]


def as_samples(signal: ArrayLike, channels: Sequence[str] | None) -> NDArray[np.float32]:
    try:
        masked = isinstance(signal, np.ma.MaskedArray)
        array = np.ma.filled(np.ma.asarray(signal, float), np.nan) if masked else np.asarray(signal)
    except (ValueError, TypeError, RuntimeError) as error:
        raise DataError(f"is no array of numbers ({error}).") from error
    if array.dtype.kind not in "biufc" or array.ndim not in (1, 2):
        raise DataError(
            f"is {array.dtype} of shape {array.shape}, not numbers as [time] or [channels, time]."
        )
    rows = np.atleast_2d(array)
    if not 0 < len(rows) <= min(MAX_CHANNELS, max(rows.shape[1], 1)):
        raise DataError(f"has shape {array.shape}, but must be [channels, time]. Transpose it.")
    if channels is not None and (isinstance(channels, str) or len(channels) != len(rows)):
        raise DataError(f"has {len(rows)} channels, but the set's channels are {channels!r}.")
    names = channels or [f"channel {row}" for row in range(len(rows))]
    recording = Request(dtype=np.float32).gather([Signal(*pair) for pair in zip(names, rows, strict=True)])
    return recording.samples.astype(np.float32, copy=False)
