"""Delimited text. The first lines give the layout, and Arrow's CSV reader parses the rest."""

import codecs
import mmap
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from faultgraph.datasets.dataset import Recording
from faultgraph.datasets.errors import DataError
from faultgraph.datasets.memory import HEAP_BYTES
from faultgraph.datasets.readers import axes
from faultgraph.datasets.readers.containers import collect
from faultgraph.datasets.readers.decoding import decode
from faultgraph.datasets.readers.header import Header, read_header
from faultgraph.datasets.readers.layout import MISSING, NUMBER, Layout, find_layout, is_filler
from faultgraph.datasets.readers.request import SPECTRUM, Request, Signal, distinct

HEAD_BYTES = 1 << 20
HEAD_LINES = 1200
PIECE_BYTES = 128 << 20
LINE_END = re.compile(rb"[\r\n]")

Data = bytes | mmap.mmap


def read_text(path: Path, request: Request) -> Recording:
    with path.open("rb") as file:
        data: Data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    if data[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        data = decode(data[:]).encode()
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
    table = Body(data, start, layout, columns).parse()
    timing = (header.rate, False) if clock is None else _timing(table[str(clock)], clock, layout, header)
    return request.gather([Signal(names[place], table[str(signals[place])], *timing) for place in chosen])


def _upright(data: Data) -> Data:
    """A single long row of numbers, as MATLAB writes a row vector, becomes a column."""
    if len(data) < 1024 or LINE_END.search(data, 0, len(data) - 4):
        return data
    row = data[:]
    separator = next((mark for mark in (b";", b"\t", b",", b" ") if mark in row), b",")
    return b"signal\n" + row.removeprefix(codecs.BOM_UTF8).replace(separator, b"\n") if b"." in row else data


def _first_lines(data: Data) -> list[bytes]:
    for size in (HEAD_BYTES // 16, HEAD_BYTES):
        lines = data[:size].splitlines(keepends=True)
        if len(lines) > HEAD_LINES:
            break
    if len(data) > size and len(lines) > 1:
        lines.pop()  # it may be incomplete
    if b"".join(lines[:HEAD_LINES]).count(b"\0") > sum(map(len, lines[:HEAD_LINES])) // 4:
        raise DataError("is binary, or UTF-16 without a byte-order mark. Export it as UTF-8 text, or as NPY.")
    return lines[:HEAD_LINES]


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
    positions = axes.probe_positions(len(times))
    probes = _take(times, positions)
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


def _take(column: Any, positions: np.ndarray) -> np.ndarray:
    """Arrow's own `take` would first join the column's chunks into one copy."""
    ends = np.cumsum([len(chunk) for chunk in column.chunks])
    groups = np.split(positions, np.searchsorted(positions, ends[:-1]))
    return np.concatenate(
        [
            np.asarray(chunk)[group - (end - len(chunk))]
            for chunk, group, end in zip(column.chunks, groups, ends, strict=True)
        ]
    )


@dataclass(frozen=True)
class Body:
    """The rows of a table, which begin at byte `start`. Only `columns` are converted."""

    data: Data
    start: int
    layout: Layout
    columns: list[int]

    def parse(self) -> Any:
        large = len(self.data) * len(self.columns) > HEAP_BYTES * len(self.layout.kinds) * 2
        return collect((self._parse_piece(*piece) for piece in self._pieces()), large)

    def _pieces(self) -> Iterator[tuple[int, int]]:
        tail = self.data[max(self.start, len(self.data) - 65536) :]
        last_cell = len(self.data) - len(tail) + len(tail.rstrip(b",;| \t\r\n\x1a"))
        start = self.start
        while start < last_cell:
            found = LINE_END.search(self.data, min(start + PIECE_BYTES, last_cell))
            stop = found.start() if found else len(self.data)
            yield start, stop
            start = stop

    def _parse_piece(self, start: int, stop: int) -> Any:
        import pyarrow as pa

        piece = memoryview(self.data)[start:stop]
        first_row = bytes(piece[:HEAD_BYTES]).lstrip(b"\r\n").splitlines()[:1]
        width = len(self.layout.kinds)
        separator = self.layout.dialect.separator.encode()
        # Most files are regular, and are parsed where they lie. A separator that ends every row is a column more.
        try:
            if separator != b" " or b"".join(first_row).count(b" ") == width - 1:
                trailing = b"".join(first_row).rstrip(b" ").endswith(separator)
                return self._convert(piece, width + trailing, self.layout.dialect.decimal)
        except pa.ArrowInvalid:
            pass
        tidy = _tidied(bytes(piece), separator)
        if separator != b",":
            tidy = tidy.replace(b",", b".") if self._has_one_decimal_mark(tidy) else tidy
        try:
            return self._convert(tidy, width, "." if separator != b"," else self.layout.dialect.decimal)
        except pa.ArrowInvalid:
            return self._parse_by_line(start, stop)

    def _has_one_decimal_mark(self, text: bytes) -> bool:
        return b"." not in text or self.layout.dialect.decimal == ","

    def _convert(self, text: bytes | memoryview, width: int, decimal: str) -> Any:
        import pyarrow as pa
        from pyarrow import csv

        types = {
            str(c): pa.float64() if self.layout.kinds[c] == "number" else pa.binary() for c in self.columns
        }
        return csv.read_csv(
            pa.BufferReader(pa.py_buffer(text)),
            csv.ReadOptions(column_names=[str(column) for column in range(width)]),
            csv.ParseOptions(delimiter=self.layout.dialect.separator),
            csv.ConvertOptions(
                column_types=types, include_columns=list(types), null_values=[], decimal_point=decimal
            ),
        )

    def _parse_by_line(self, start: int, stop: int) -> Any:
        """The slow way, for rows of uneven width, and to name the line at fault."""
        import pyarrow as pa

        values: dict[int, list[float | bytes]] = {column: [] for column in self.columns}
        for place, raw in enumerate(self.data[start:stop].splitlines()):
            line = raw.decode(errors="replace").rstrip("\x1a")
            if is_filler(line):
                continue
            try:
                cells = self._cells(line)
                for column, found in values.items():
                    found.append(self._value(cells[column], column))
            except DataError as error:
                before = self.data[:start].replace(b"\r\n", b"\n")
                number = before.count(b"\n") + before.count(b"\r") + place + 1
                raise DataError(f"line {number} {error}") from None
        return pa.table(
            {
                str(column): pa.array(
                    found, pa.float64() if self.layout.kinds[column] == "number" else pa.binary()
                )
                for column, found in values.items()
            }
        )

    def _cells(self, line: str) -> list[str]:
        cells, kinds = self.layout.dialect.split(line), self.layout.kinds
        needed = 1 + max(column for column, kind in enumerate(kinds) if kind != "text")
        if len(cells) < needed and line.count(self.layout.dialect.separator) < needed - 1:
            raise DataError(
                f"has {len(cells)} of {needed} values ({line[:60]!r}): the file is cut short, or this is no data row. "
                "Complete or delete the line."
            )
        if any(NUMBER.fullmatch(cell) for cell in cells[len(kinds) :]):
            raise DataError(f"has {len(cells)} values where other rows have {len(kinds)}. Repair the line.")
        return cells + [""] * (len(kinds) - len(cells))

    def _value(self, cell: str, column: int) -> float | bytes:
        if self.layout.kinds[column] != "number":
            return cell.encode()
        decimal = self.layout.dialect.decimal
        if NUMBER.fullmatch(cell) and ",."[decimal == ","] not in cell:
            return float(cell.replace(",", ".").replace("−", "-"))
        if not cell or MISSING.fullmatch(cell):
            raise DataError(
                f"has no value ({cell or 'NaN'}) in column {column + 1}. Repair it, or cut the recording there."
            )
        raise DataError(
            f"has {cell[:40]!r} in column {column + 1}, which is not a plain number like -1234{decimal}5. "
            "Repair or delete the line."
        )


def _tidied(text: bytes, separator: bytes) -> bytes:
    """Without empty rows, comments, padding and trailing separators."""
    text = b"\n" + text.replace(b"\r", b"\n").replace("−".encode(), b"-") + b"\n"
    if separator == b" ":
        codes = np.frombuffer(text.replace(b"\t", b" "), np.uint8)
        repeated = (codes[1:] == ord(" ")) & ((codes[:-1] == ord(" ")) | (codes[:-1] == ord("\n")))
        text = b"\n" + codes[1:][~repeated].tobytes()
    text = re.sub(rb"\n(?:[,;| \t]+|[#%] [^\n]*)(?=\n)", b"", text)
    return text.replace(separator + b"\n", b"\n")
