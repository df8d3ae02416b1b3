"""`diagnose`: the state of a rolling bearing on any machine, from the shipped `order_lgcn`."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from numpy.typing import ArrayLike, NDArray

from faultgraph.bench.deploy.diagnosis import MAX_DISSENT, UNCLEAR, BearingAnswer
from faultgraph.bench.deploy.familiarity import first_reasons, measure, sensor_faults, sensor_reasons
from faultgraph.bench.deploy.files import (
    Location,
    Manifests,
    bearing_of,
    overrides,
    paths_in,
    read_entry,
    row_for,
    speed_of,
)
from faultgraph.bench.deploy.printing import confidence_text
from faultgraph.bench.errors import UsageError
from faultgraph.bench.files import require_writable
from faultgraph.bench.hardware.threads import share_busy_cores
from faultgraph.datasets.arrays import as_samples
from faultgraph.datasets.errors import DataError
from faultgraph.datasets.memory import release_pages
from faultgraph.datasets.readers.request import Channels, Request
from faultgraph.datasets.sources.entry import Entry
from faultgraph.models.bearings.diagnosis import BearingDiagnosis, diagnose_signal
from faultgraph.models.errors import ModelError

# With no training data to set limits, a stretch is flat if a tenth of it is this much quieter than the whole,
# and clipped if this share of it sits at its extremes.
WINDOWS, FLAT_BELOW, CLIPPED_ABOVE = 10, 0.01, 0.005


def diagnose(
    recordings: Location | Iterable[Location] | ArrayLike,
    *,
    rpm: float | str | None = None,
    bearing: str | None = None,
    sample_rate: float | None = None,
    channels: Channels | None = None,
    out: Location | None = None,
) -> list[BearingAnswer]:
    """What `faultgraph diagnose` prints: an answer for each file and channel, with its figure in `out`.

    `recordings` are files, folders or manifests, or one array, `[time]` or `[channels, time]`. What is not
    given here comes from a manifest or the file. A file that cannot be used gets an `error`; an array raises.
    """
    return list(diagnose_each(recordings, overrides(channels, sample_rate, rpm, bearing), out))


def diagnose_each(recordings: Any, stated: dict[str, Any], out: Location | None) -> Iterator[BearingAnswer]:
    share_busy_cores()
    analyst = _Analyst(None if out is None else Path(out).expanduser())
    recordings = list(recordings) if isinstance(recordings, Iterator) else recordings
    if _is_array(recordings):
        entry = Entry(Path("signal"), "signal", "", **stated)
        try:
            samples = as_samples(recordings, None)
            names = [f"channel {row}" for row in range(len(samples))]
            for row in Request(entry.channels).choose(names) if entry.channels else range(len(names)):
                yield analyst.answer(samples[row], entry, names[row])
        except DataError as error:
            raise DataError(f"The signal {error}") from None
        return
    manifests = Manifests()
    for path in paths_in(recordings):
        try:
            entries = [entry for rows in manifests.recordings(path) for entry in _by_channel(rows, stated)]
        except (DataError, OSError) as error:
            entries = []
            yield BearingAnswer(str(path), error=str(error))
        for entry in entries:
            try:
                recording = read_entry(entry)
                timed = replace(entry, sample_rate=recording.sample_rate)
                answer = analyst.answer(recording.samples[0], timed, recording.channels[0])
            except (DataError, ModelError) as error:
                answer = BearingAnswer(
                    channel=str(entry.channels[0]) if entry.channels else None, error=str(error)
                )
            yield replace(answer, file=str(entry.path))


def _is_array(given: Any) -> bool:
    if isinstance(given, str | os.PathLike):
        return False
    return not isinstance(given, Iterable) or not all(isinstance(each, str | os.PathLike) for each in given)


def _by_channel(rows: list[Entry], stated: dict[str, Any]) -> Iterator[Entry]:
    """An entry for each channel of a file that the caller names, or else that its manifest's `rows` do."""
    if "channels" in stated:
        pairs = [(row_for(rows, Request((channel,))), channel) for channel in stated["channels"]]
    else:
        pairs = [(row, channel) for row in rows for channel in row.channels or [None]]
    for row, channel in pairs:
        yield replace(replace(row, **stated), channels=None if channel is None else (channel,))


class _Analyst:
    """Diagnoses one signal after another, and draws the evidence of each into `folder`, if there is one."""

    def __init__(self, folder: Path | None) -> None:
        if folder and folder.exists() and not folder.is_dir():
            raise UsageError(f"{folder} is a file, and the figures need a folder; choose another --out.")
        if folder:
            require_writable(folder)
        self.folder, self.drawn = folder, Counter[str]()

    def answer(self, signal: NDArray[Any], entry: Entry, channel: str) -> BearingAnswer:
        rpm, bearing, rate = speed_of(entry), bearing_of(entry), entry.sample_rate
        if rate is None:
            raise DataError(
                "has no sample rate. Give --sample-rate, or a sample_rate_hz column in a manifest."
            )
        faults: Counter[str | None] = Counter()

        def usable(stretch: slice) -> bool:
            release_pages()
            faults[fault := _sensor_fault(signal[stretch], channel)] += 1
            return fault is None

        found = diagnose_signal(signal, rate, rpm, bearing, usable)
        answer = BearingAnswer(channel=channel, samples=faults.total(), sample_rate=rate)
        if found.samples:
            evidence = {
                name: getattr(found, name) for name in ("confidence", "probabilities", "speed_rpm", "band_hz")
            }
            answer = replace(answer, label=found.label, reason=found.reason, **evidence)
        del faults[None]
        if share := faults.total() / answer.samples:
            answer = replace(answer, unusable_samples=faults.total())
            # What could not be read may be just where the fault is.
            if share >= 0.5 or (share > MAX_DISSENT and found.label == "healthy"):
                where = f" in {100 * share:.0f}% of the recording" * (share < 1)
                reason = f"{faults.most_common(1)[0][0]}{where}; check the sensor and its range"
                answer = replace(answer, label=UNCLEAR, confidence=0.0, reason=reason)
        if self.folder and found.samples:
            answer = replace(answer, figure=str(self._draw(self.folder, signal, entry, answer, found)))
        return answer

    def _draw(
        self, folder: Path, signal: NDArray[Any], entry: Entry, answer: BearingAnswer, found: BearingDiagnosis
    ) -> Path:
        from faultgraph.bench.deploy.evidence import draw_evidence

        name = entry.path.stem if entry.path.suffix[1:2].isalpha() else entry.path.name
        stem = re.sub(r"[^\w.-]+", "_", f"{name}-{answer.channel}" if entry.channels else name)[:150]
        self.drawn[key := stem.casefold()] += 1  # files of several folders may share a name
        stem += f"-{self.drawn[key]}" * (self.drawn[key] > 1)
        verdict = f"{answer.label} ({answer.reason or confidence_text(answer.confidence)})"
        title = f"{entry.path.name}, {answer.channel}: {verdict}"
        return draw_evidence(signal, answer.sample_rate or 1, found, title, folder, stem)


def _sensor_fault(points: NDArray[Any], channel: str) -> str | None:
    windows = torch.tensor(points[: len(points) // WINDOWS * WINDOWS]).view(1, 1, WINDOWS, -1)
    failed = sensor_faults(measure(windows, None), [FLAT_BELOW], [max(CLIPPED_ABOVE, 4 / len(points))])
    return first_reasons(failed, sensor_reasons([channel]))[0]
