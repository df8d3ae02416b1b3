"""Formats of recorders and acquisition software: WAV, TDMS, UFF 58 and LVM."""

import io
import logging
import re
import warnings
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from faultgraph.datasets.dataset import Recording
from faultgraph.datasets.errors import DataError
from faultgraph.datasets.memory import streamed
from faultgraph.datasets.names import fold
from faultgraph.datasets.readers import axes, clocks
from faultgraph.datasets.readers.decoding import decode
from faultgraph.datasets.readers.request import SPECTRUM, Request, Signal, distinct
from faultgraph.datasets.readers.variables import HEAD, Variables, Vector

CUT_SHORT = "is cut short. Copy or export it again."
STEP_CHANGES = "changes its time step midway. Save each part to a file of its own."
# The sizes that programs put into a WAV header when they write to a pipe, and cannot go back to correct it.
STREAMED_SIZE = re.compile(rb"data(\0\0\0[\0\x80]|..\xff[\x7f\xff])", re.DOTALL)
UFF_TIME_RESPONSE, UFF_GENERAL, UFF_FREQUENCY_AXIS = 1, 0, 18


@dataclass(frozen=True)
class FullScale:
    """Integer samples as fractions of full scale, so that files of different depths agree."""

    counts: np.ndarray

    def __len__(self) -> int:
        return len(self.counts)

    def __getitem__(self, part: slice) -> np.ndarray:
        half_range = 2.0 ** (8 * self.counts.itemsize - 1)
        return self.counts[part] / half_range - (self.counts.dtype.kind == "u")


def read_wav(path: Path, request: Request) -> Recording:
    from scipy.io import wavfile

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", wavfile.WavFileWarning)
        warnings.filterwarnings("error", "Reached EOF prematurely")
        source = _with_true_size(path)
        try:
            rate, data = wavfile.read(source, mmap=source is path)
        except ValueError as error:
            if encoding := re.match(r"Unknown wave file format: (\w+)", str(error)):
                name = {"MULAW": "µ-law", "ALAW": "A-law"}.get(encoding[1], encoding[1])
                raise DataError(f"is compressed as {name}. Convert it to PCM or floating point.") from None
            rate, data = wavfile.read(path)  # 24-bit samples cannot be mapped
    rows = np.atleast_2d(streamed(data).T)
    names = [f"signal[{place}]" for place in range(len(rows))] if len(rows) > 1 else ["signal"]
    signals = [
        Signal(name, row if row.dtype.kind == "f" else FullScale(row), float(rate) or None)
        for name, row in zip(names, rows, strict=True)
    ]
    return request.gather([signals[place] for place in request.choose(names)])


def _with_true_size(path: Path) -> Path | io.BytesIO:
    """The file or, if it was streamed, a copy in memory whose header says how long it is."""
    with path.open("rb") as file:
        start = file.read(4096)
    found = STREAMED_SIZE.match(start, max(start.find(b"data"), 0))
    if not found or not start.startswith(b"RIFF") or path.stat().st_size >= 0x7FFF0000:
        return path
    content, frame = path.read_bytes(), int.from_bytes(start.partition(b"fmt ")[2][16:18], "little")
    size = (len(content) - found.end()) // frame * frame
    sizes = (number.to_bytes(4, "little") for number in (found.end() + size - 8, size))
    parts = [b"RIFF", next(sizes), start[8 : found.start(1)], next(sizes), content[found.end() :][:size]]
    return io.BytesIO(b"".join(parts))


@dataclass(frozen=True)
class TdmsValues:
    """A channel, sliced as an array is."""

    channel: Any

    def __len__(self) -> int:
        return len(self.channel)

    def __getitem__(self, part: slice | np.ndarray) -> np.ndarray:
        if isinstance(part, slice):
            return self.channel[part]
        return np.array([self.channel[int(position)] for position in part])


def read_tdms(path: Path, request: Request) -> Recording:
    from nptdms import TdmsFile
    from nptdms.log import log_manager

    log_manager.set_level(logging.ERROR)  # it warns of what is refused below
    variables = Variables()

    steps: dict[str, set[float]] = defaultdict(set)

    class WatchedFile(TdmsFile):
        """Notes each time step that an object has had, since the library keeps only the last."""

        def _read_file(self, reader: Any, *args: Any, **options: Any) -> None:
            def update(changed: Any, *rest: Any) -> None:
                for owner, properties in (changed or {}).items():
                    steps[owner].update(value for name, value in properties if name == "wf_increment")
                type(reader)._update_object_properties(reader, changed, *rest)

            reader._update_object_properties = update
            super()._read_file(reader, *args, **options)

    def add_properties(key: tuple[str, ...], owner: Any) -> None:
        for name, value in owner.properties.items():
            variables.add_setting((*key, name), value)

    # Given a path, the library would trust an index file beside it, which the cache knows nothing of.
    with path.open("rb") as file, WatchedFile(file, read_metadata_only=True, keep_open=True) as tdms:
        if tdms.file_status.incomplete_final_segment:
            raise DataError(CUT_SHORT)
        add_properties((), tdms)
        for group in tdms.groups():
            add_properties((group.name,), group)
            for channel in group.channels():
                key = (group.name, channel.name)
                add_properties(key, channel)
                if len(channel) and channel.dtype.kind in "biufcM":
                    variables.vectors.append(Vector(key, TdmsValues(channel)))
                if len(steps[channel.path]) > 1 and not axes.agreed(steps[channel.path]):
                    variables.refusals[key] = STEP_CHANGES
                if _is_frequency(
                    channel.properties.get("wf_xname"), channel.properties.get("wf_xunit_string")
                ):
                    variables.refusals[key] = SPECTRUM
        return variables.read(request)


def _is_frequency(*labels: object) -> bool:
    return any(fold(str(label)) in ("frequency", "hz") for label in labels)


def read_uff(path: Path, request: Request) -> Recording:
    import pyuff

    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 256, 0))
        if not file.read().rstrip().endswith(b" -1"):
            raise DataError(CUT_SHORT)
    uff = pyuff.UFF(str(path))
    kinds = list(uff.get_set_types())
    functions = [uff.read_sets(place) for place, kind in enumerate(kinds) if kind == 58]
    in_time = [
        function
        for function in functions
        if function["func_type"] in (UFF_TIME_RESPONSE, UFF_GENERAL)
        and function["abscissa_spec_data_type"] != UFF_FREQUENCY_AXIS
    ]
    if functions and not in_time:
        raise DataError(SPECTRUM)
    titles = [str(function["id1"]).strip() for function in in_time]
    if len(set(titles)) < len(titles) or "NONE" in titles:
        titles = [f"{one['rsp_ent_name'].strip()} {one['rsp_node']}:{one['rsp_dir']}" for one in in_time]
    names, signals = distinct(titles), []
    for place in request.choose(names, [f"a data set of type {kind}" for kind in kinds]):
        function = in_time[place]
        values, step = function["data"], function["abscissa_inc"]
        if len(values) < function["num_pts"]:
            raise DataError(CUT_SHORT)
        values = values[: function["num_pts"]]  # writers pad the last row
        unit = axes.seconds_in(function["abscissa_axis_units_lab"]) or 1.0
        if function["abscissa_spacing"]:
            signals.append(Signal(names[place], values, axes.tidy(1 / (step * unit)) if step > 0 else None))
        else:
            timing = axes.rate_from_times(*axes.probe(function["x"]), unit)
            signals.append(Signal(names[place], values, *timing))
    return request.gather(signals)


def read_lvm(path: Path, request: Request) -> Recording:
    import lvm_read

    # `lvm_read.read` would unpickle a cache beside the file.
    text = decode(path.read_bytes())
    if not text.endswith("\n"):  # LabVIEW ends every row
        raise DataError(CUT_SHORT)
    lvm = lvm_read.read_str(text)
    segments = [lvm[place] for place in range(lvm["Segments"]) if len(lvm[place].get("data", ()))]
    if not segments:
        raise DataError("holds no samples.")
    if any(count > len(segment["data"]) for segment in segments for count in segment.get("Samples", [])):
        raise DataError(CUT_SHORT)
    first = segments[0]
    if any(segment["Channel names"] != first["Channel names"] for segment in segments):
        raise DataError("its segments hold different channels. Save each to a file of its own.")
    columns = [name for name in first["Channel names"] if name not in ("Comment", "")]
    data = np.concatenate([segment["data"][:, : len(columns)] for segment in segments])
    places = [place for place, name in enumerate(columns) if name != "X_Value"]
    found = clocks.find_axes([clocks.ColumnHead(columns[place], data[:HEAD, place]) for place in places])
    places = [place for place, axis in zip(places, found, strict=True) if not axis] or places
    names, signals = distinct([columns[place] for place in places]), []
    for chosen in request.choose(names):
        place = places[chosen]
        # A channel's header cells stand above its own time column, where each has one.
        own_clock = lvm.get("X_Columns") == "Multi"
        header = place - ("X_Value" in columns)
        if _is_frequency(*first.get("X_Dimension", [])[header : header + 1]):
            raise DataError(SPECTRUM)
        if columns[0] == "X_Value" and len(data) > 1:
            timing = axes.rate_from_times(*axes.probe(data[:, place - 1 if own_clock else 0]), 1.0)
        else:
            steps = [step for one in segments for step in one.get("Delta_X", [])[header : header + 1]]
            if any(abs(step - steps[0]) > 1e-4 * step for step in steps):
                raise DataError(f"{names[chosen]} {STEP_CHANGES}")
            timing = (axes.rate_named("dt", steps[0]) if steps else None, False)
        signals.append(Signal(names[chosen], data[:, place], *timing))
    return request.gather(signals)
