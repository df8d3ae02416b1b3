"""Tables as instruments and spreadsheets write them: delimited text and workbooks."""

import codecs
import csv
import io
import mmap
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from faultgraph.datasets.dataset import Recording
from faultgraph.datasets.errors import DataError
from faultgraph.datasets.memory import streamed
from faultgraph.datasets.names import listing
from faultgraph.datasets.readers import axes, clocks, tables
from faultgraph.datasets.readers.decoding import decode
from faultgraph.datasets.readers.header import read_header
from faultgraph.datasets.readers.layout import TextLayout, find_layout
from faultgraph.datasets.readers.request import MAX_CHANNELS, SPECTRUM, Request, Signal, distinct
from faultgraph.datasets.readers.rows import LINE_END, Data, Rows

HEAD_BYTES = 1 << 20
HEAD_LINES = 1200
BINARY_BYTES = 1 << 16  # judged for whether the file is text at all


def read_text(path: Path, request: Request) -> Recording:
    with path.open("rb") as file:
        data: Data = streamed(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    return _read_table(data, request)


def holds_numbers(path: Path) -> bool:
    """Whether a file of any name begins as a table of text: most lines, titles aside, are mostly numbers."""
    with path.open("rb") as file:
        start = file.read(BINARY_BYTES // 4).replace(b"\0", b"")
    lines = [line for line in start.splitlines() if line.strip()]
    lines = lines[len(lines) // 2 :]
    numeric = [line for line in lines if 2 * len(line.translate(None, b"0123456789.,;:|+- \t")) < len(line)]
    return 2 * sum(bool(re.search(rb"\d", line)) for line in numeric) > len(lines)


def read_workbook(path: Path, request: Request) -> Recording:
    return _read_table(sheet_text(path).encode(), request)


def sheet_text(path: Path) -> str:
    """A workbook's table, as text with tabs. Sheets beside it may hold notes and a few settings."""
    from python_calamine import CalamineWorkbook

    with CalamineWorkbook.from_path(path) as book:
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python()
            for name in book.sheet_names
        }
    numbers = {name: sum(float in map(type, row) for row in rows) for name, rows in sheets.items()}
    if len(long := [name for name in sheets if numbers[name] >= tables.SHORTEST_WINDOW]) > 1:
        raise DataError(f"has tables on the sheets {listing(long, 5)}. Save each to a file of its own.")
    rows = sheets[long[0] if long else max(sheets, key=lambda name: len(sheets[name]))]
    text = io.StringIO()
    csv.writer(text, delimiter="\t").writerows(map(tables.label_text, row) for row in rows)
    return text.getvalue()


def _read_table(data: Data, request: Request) -> Recording:
    if data[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        data = decode(data[:]).encode()
    if data[:BINARY_BYTES].count(0) > min(len(data), BINARY_BYTES) // 4:
        raise DataError("is binary, or UTF-16 without a byte-order mark. Export it as UTF-8 text, or as NPY.")
    data = _upright(data)
    raw_lines = _first_lines(data)
    lines = re.split(r"\r\n|\r|\n", decode(b"".join(raw_lines)).replace("\0", ""))[: len(raw_lines)]
    layout = find_layout(lines)
    header = read_header(lines[: layout.first_line], layout)
    start = sum(map(len, raw_lines[: layout.first_line])) or 3 * (data[:3] == codecs.BOM_UTF8)

    def parse(places: list[int]) -> Any:
        return Rows(data, start, _with_decimal_mark(layout, data, start), places).parse(request.on_disk)

    def heads(of: TextLayout) -> list[clocks.ColumnHead]:
        return [clocks.ColumnHead(name, of.head(p), header.units[p]) for p, name in enumerate(header.names)]

    def read_windows(label: int, points: list[int]) -> tuple[list[Any], Iterable[str]]:
        labels, *values = parse([label, *points]).columns
        text = cache(lambda cell: tables.label_text(decode(cell) if isinstance(cell, bytes) else cell))
        return values, map(text, labels.to_pylist())

    is_wide = len(layout.kinds) > tables.SHORTEST_WINDOW
    if is_wide and (windows := tables.find_windows(heads(_with_later_rows(layout, data, start)))):
        return request.gather_windows(partial(read_windows, *windows), header.rate)

    columns = heads(layout)
    found = clocks.find_axes(columns)
    signals = [place for place, kind in enumerate(layout.kinds) if kind == "number" and not found[place]]
    if len(signals) > MAX_CHANNELS:
        raise DataError(
            f"has {len(columns)} columns, and a recording has at most {MAX_CHANNELS} channels. Save it with "
            "one column per channel or, if each row is a window, with a column named label."
        )
    if layout.kinds.count("text") == len(columns) - 1:  # a lone column is the signal, whatever it looks like
        signals, found = [layout.kinds.index("number")], [None] * len(columns)
    if "frequency" in found and not {"time", "digit"} & {*found}:
        raise DataError(SPECTRUM)
    tables.refuse_interleaved(columns, found)
    tables.refuse_stacked(columns, lambda place: heads(_with_later_rows(layout, data, start))[place])
    names = distinct([header.names[place] or f"column {place + 1}" for place in signals])
    chosen = {signals[p]: names[p] for p in request.choose(names, [name for name in header.names if name])}
    clock_of = {place: tuple(clocks.clock_of(place, columns, found)) for place in chosen}
    table = parse([*chosen, *set().union(*clock_of.values())])

    @cache
    def timing(clock: tuple[int, ...]) -> tuple[float | None, bool]:
        times = [table[str(p)] if layout.kinds[p] == "number" else Moments(table[str(p)]) for p in clock]
        return clocks.timing(times, columns[clock[-1]].seconds if clock else None, header.rate)

    return request.gather([Signal(name, table[str(p)], *timing(clock_of[p])) for p, name in chosen.items()])


@dataclass(frozen=True)
class Moments:
    """A column of dates or clock times, of which only those asked for are parsed."""

    written: Any

    def __len__(self) -> int:
        return len(self.written)

    def __getitem__(self, part: Any) -> Any:
        import pandas as pd

        positions = np.arange(len(self)) if isinstance(part, slice) else part
        texts = pd.Series(axes.values_at(self.written, positions)).str.decode("latin-1").str.strip()
        texts = texts.str.replace(r"(?<=\d),(?=\d+$)", ".", regex=True)
        moments = pd.to_datetime(texts, format="mixed", utc=True, errors="coerce")
        return moments.dt.tz_localize(None).to_numpy()


def _with_later_rows(layout: TextLayout, data: Data, start: int) -> TextLayout:
    """The layout with rows from all over the file, since a table of windows may be sorted by its labels."""
    steps = range(len(data) - 1, start, -max(1, (len(data) - start) // tables.SPREAD_ROWS))
    starts = sorted({max(data.rfind(b"\n", start, position) + 1, start) for position in steps})
    seen = start + sum(sum(map(len, row)) + len(row) for row in layout.rows)
    lines = (data[first : data.find(b"\n", first) % (len(data) + 1)] for first in starts if first >= seen)
    later = [layout.dialect.split(line.decode(errors="replace")) for line in lines]
    return replace(layout, rows=layout.rows + [row for row in later if len(row) == len(layout.kinds)])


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


def _with_decimal_mark(layout: TextLayout, data: Data, start: int) -> TextLayout:
    """A recording may begin with a long run of zeros, which show no decimal mark."""
    if layout.dialect.separator == "," or any(
        mark in cell for row in layout.rows for cell in row for mark in ".,"
    ):
        return layout
    has_commas = data.find(b".", start) < 0 <= data.find(b",", start)
    return replace(layout, dialect=replace(layout.dialect, decimal="," if has_commas else "."))
