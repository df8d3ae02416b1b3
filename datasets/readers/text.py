"""Delimited text: CSV, TXT and DAT, as instruments and spreadsheets write them."""

import codecs
import mmap
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from faultgraph.datasets.dataset import Recording
from faultgraph.datasets.errors import DataError
from faultgraph.datasets.memory import streamed
from faultgraph.datasets.readers import axes
from faultgraph.datasets.readers.decoding import decode
from faultgraph.datasets.readers.header import Header, read_header
from faultgraph.datasets.readers.layout import Layout, find_layout
from faultgraph.datasets.readers.request import SPECTRUM, Request, Signal, distinct
from faultgraph.datasets.readers.rows import LINE_END, Data, Rows

HEAD_BYTES = 1 << 20
HEAD_LINES = 1200
BINARY_BYTES = 1 << 16  # judged for whether the file is text at all


def read_text(path: Path, request: Request) -> Recording:
    with path.open("rb") as file:
        data: Data = streamed(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    if data[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        data = decode(data[:]).encode()
    if data[:BINARY_BYTES].count(0) > min(len(data), BINARY_BYTES) // 4:
        raise DataError("is binary, or UTF-16 without a byte-order mark. Export it as UTF-8 text, or as NPY.")
    data = _upright(data)
    raw_lines = _first_lines(data)
    lines = re.split(r"\r\n|\r|\n", decode(b"".join(raw_lines)).replace("\0", ""))[: len(raw_lines)]
    layout = find_layout(lines)
    header = read_header(lines[: layout.first_line], layout)

    roles = _column_roles(layout, header)
    if "frequency" in roles.values() and "time" not in roles.values():
        raise DataError(SPECTRUM)
    signals = [column for column, role in roles.items() if role is None]
    names = distinct([header.names[column] or f"column {column + 1}" for column in signals])
    chosen = request.choose(names, [name for name in header.names if name])
    clock = _find_clock(layout, roles)
    columns = [signals[place] for place in chosen] + ([] if clock is None else [clock])

    start = sum(map(len, raw_lines[: layout.first_line])) or 3 * (data[:3] == codecs.BOM_UTF8)
    table = Rows(data, start, _with_decimal_mark(layout, data, start), columns).parse(request.on_disk)
    timing = (header.rate, False) if clock is None else _timing(table[str(clock)], clock, layout, header)
    return request.gather([Signal(names[place], table[str(signals[place])], *timing) for place in chosen])


def _upright(data: Data) -> Data:
    """A single long row of numbers, as MATLAB writes a row vector, becomes a column."""
    if len(data) < 1024 or LINE_END.search(data, 0, len(data) - 4):
        return data
    row = data[:]
    separator = next((mark for mark in (b";", b"\t", b",", b" ") if mark in row), b",")
    return b"signal\n" + row.removeprefix(codecs.BOM_UTF8).replace(separator, b"\n")


def _first_lines(data: Data) -> list[bytes]:
    for size in (HEAD_BYTES // 16, HEAD_BYTES):
        lines = data[:size].splitlines(keepends=True)
        if len(lines) > HEAD_LINES:
            break
    if len(data) > size and len(lines) > 1:
        lines.pop()  # it may be incomplete
    return lines[:HEAD_LINES]


def _with_decimal_mark(layout: Layout, data: Data, start: int) -> Layout:
    """A recording may begin with a long run of zeros, which show no decimal mark."""
    if layout.dialect.separator == "," or any(
        mark in cell for row in layout.rows for cell in row for mark in ".,"
    ):
        return layout
    has_commas = data.find(b".", start) < 0 <= data.find(b",", start)
    return replace(layout, dialect=replace(layout.dialect, decimal="," if has_commas else "."))


def _column_roles(layout: Layout, header: Header) -> dict[int, axes.Axis | None]:
    """The axis that each column of numbers or moments is, or None for a signal."""
    roles: dict[int, axes.Axis | None] = {}
    for column, kind in enumerate(layout.kinds):
        name = header.names[column]
        if kind == "moment":
            roles[column] = "time"
        elif kind == "number":
            may_be_axis = layout.kinds.count("number") + layout.kinds.count("moment") > 1 and (
                name or not roles
            )
            roles[column] = (
                axes.axis_of(name, layout.head(column), header.units[column]) if may_be_axis else None
            )
    return roles


def _find_clock(layout: Layout, roles: dict[int, axes.Axis | None]) -> int | None:
    """Elapsed time is preferred to the time of day, and a date alone is no clock."""
    clocks = [column for column, role in roles.items() if role == "time"]
    elapsed = [column for column in clocks if layout.kinds[column] == "number"]
    of_day = [column for column in clocks if ":" in "".join(layout.rows[0][column : column + 1])]
    return next(iter(elapsed + of_day), None)


def _timing(times: Any, column: int, layout: Layout, header: Header) -> tuple[float | None, bool]:
    positions, probes = axes.probe(times)
    if layout.kinds[column] == "moment":
        import pandas as pd

        written = (
            pd.Series(probes)
            .str.decode("latin-1")
            .str.strip()
            .str.replace(r"(?<=\d),(?=\d+$)", ".", regex=True)
        )
        moments = pd.to_datetime(written, format="mixed", utc=True, errors="coerce")
        probes = moments.dt.tz_localize(None).to_numpy()
    unit = axes.seconds_in(header.names[column], header.units[column])
    rate, uneven = axes.rate_from_times(positions, probes, unit)
    return (rate, uneven) if uneven or (rate and (unit or not header.rate)) else (header.rate, False)
