"""The rows of a text table. Arrow's CSV reader parses them, and only what it refuses takes a slower way."""

import mmap
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from faultgraph.datasets.errors import DataError
from faultgraph.datasets.memory import HEAP_BYTES, blocks, release_pages
from faultgraph.datasets.readers.containers import collect
from faultgraph.datasets.readers.layout import MISSING, NUMBER, TextLayout, is_filler, to_number

PIECE_BYTES = 128 << 20
ON_DISK_PIECE_BYTES = 8 << 20
IRREGULAR_PIECE_BYTES = 2 << 20
BY_LINE_BYTES = 32 << 10
LINE_END = re.compile(rb"[\r\n]")

Data = bytes | mmap.mmap


@dataclass(frozen=True)
class Rows:
    """A table's rows, from byte `start`. Only `columns` are converted, each named by its position."""

    data: Data
    start: int
    layout: TextLayout
    columns: list[int]

    def parse(self, on_disk: bool = False) -> Any:
        stop = self._check_last_row()
        row_bytes = np.mean([sum(map(len, row)) + len(row) for row in self.layout.rows])
        large = bool(8 * len(self.columns) * len(self.data) / row_bytes > HEAP_BYTES)
        return collect(self._tables(stop, ON_DISK_PIECE_BYTES if on_disk else PIECE_BYTES), large or on_disk)

    def _tables(self, stop: int, size: int) -> Iterator[Any]:
        for piece in self._pieces(self.start, stop, size):
            release_pages()
            table = self._convert(memoryview(self.data)[piece])
            yield from self._irregular_tables(piece, IRREGULAR_PIECE_BYTES) if table is None else [table]

    def _irregular_tables(self, piece: slice, size: int) -> Iterator[Any]:
        """The tables of a piece that Arrow refused. Only the few rows that tidying fails on go to Python."""
        for part in self._pieces(piece.start, piece.stop, size):
            table = self._convert(_tidied(self.data[part], self.layout.dialect.separator.encode()))
            if table is not None:
                yield table
            elif size > BY_LINE_BYTES:
                yield from self._irregular_tables(part, size // 8)
            else:
                yield self._parse_by_line(part)

    def _pieces(self, start: int, stop: int, size: int) -> Iterator[slice]:
        while start < stop:
            found = LINE_END.search(self.data, start + size, stop)
            end = found.start() if found else stop
            yield slice(start, end)
            start = end

    def _convert(self, text: bytes | memoryview) -> Any:
        """An Arrow table, or None if any row is irregular."""
        import pyarrow as pa
        from pyarrow import csv

        dialect = self.layout.dialect
        first_row = b"".join(bytes(text[:65536]).lstrip(b"\r\n").splitlines()[:1])
        # A separator that ends every row makes one more column.
        width = len(self.layout.kinds) + first_row.endswith(dialect.separator.encode())
        types = self._types()
        try:
            return csv.read_csv(
                pa.BufferReader(pa.py_buffer(text)),
                csv.ReadOptions(column_names=[str(column) for column in range(width)]),
                csv.ParseOptions(delimiter=dialect.separator),
                csv.ConvertOptions(
                    column_types=types,
                    include_columns=[*types],
                    null_values=[],
                    decimal_point=dialect.decimal,
                ),
            )
        except pa.ArrowInvalid:
            return None

    def _types(self) -> dict[str, Any]:
        import pyarrow as pa

        kinds = self.layout.kinds
        return {
            str(place): pa.float64() if kinds[place] == "number" else pa.binary() for place in self.columns
        }

    def _check_last_row(self) -> int:
        """Returns where the last row ends. A cut shows here, and so does a row of totals."""
        stop = len(self.data)
        for raw in reversed(self.data[max(self.start, stop - 65536) :].splitlines(keepends=True)):
            line = raw.decode(errors="replace").strip("\r\n\x1a")
            if is_filler(line):
                stop -= len(raw)
                continue
            try:
                cells = self._cells(line)
                lead = self.layout.kinds.index("number")
                if cells[lead] and not MISSING.fullmatch(cells[lead]):
                    self._value(cells[lead], lead)
                if not raw.endswith((b"\n", b"\r")) and self._lacks_digits(cells):
                    raise DataError(
                        f"is cut short, within the number {cells[-1]!r}. Copy or export it again."
                    )
            except DataError as error:
                raise DataError(f"line {self._line_number(stop - len(raw))} {error}") from None
            return stop - len(raw) + len(raw.rstrip(b"\r\n\x1a"))
        return stop

    def _lacks_digits(self, cells: list[str]) -> bool:
        def places(cell: str) -> int:
            return len(cell.partition(self.layout.dialect.decimal)[2])

        usual = {places(row[-1]) for row in self.layout.rows[:-1]}
        fixed = len(self.layout.rows) > 100 and len(usual) == 1 and self.layout.kinds[-1] == "number"
        return fixed and places(cells[-1]) < min(usual) > 2

    def _line_number(self, position: int) -> int:
        def count(mark: bytes) -> int:
            return sum(self.data[block].count(mark) for block in blocks(position))

        return 1 + (count(b"\n") or count(b"\r"))

    def _parse_by_line(self, piece: slice) -> Any:
        """A table parsed in Python, which copes with uneven rows and can name the line at fault."""
        import pyarrow as pa

        values: dict[int, list[float | bytes]] = {column: [] for column in self.columns}
        for place, raw in enumerate(self.data[piece].splitlines()):
            if is_filler(line := raw.decode(errors="replace")):
                continue
            try:
                cells = self._cells(line)
                for column, found in values.items():
                    found.append(self._value(cells[column], column))
            except DataError as error:
                raise DataError(f"line {self._line_number(piece.start) + place} {error}") from None
        return pa.table(list(values.values()), schema=pa.schema(self._types()))

    def _cells(self, line: str) -> list[str]:
        cells, kinds = self.layout.dialect.split(line), self.layout.kinds
        needed = 1 + max(column for column, kind in enumerate(kinds) if kind != "text")
        separator = self.layout.dialect.separator
        if len(cells) < needed and (separator == " " or line.count(separator) < needed - 1):
            raise DataError(
                f"has {len(cells)} of {needed} values ({line[:60]!r}): the file is cut short, or this is no "
                "data row. Complete or delete the line."
            )
        if any(NUMBER.fullmatch(cell) for cell in cells[len(kinds) :]):
            raise DataError(f"has {len(cells)} values where other rows have {len(kinds)}. Repair the line.")
        return cells + [""] * (len(kinds) - len(cells))

    def _value(self, cell: str, column: int) -> float | bytes:
        if self.layout.kinds[column] != "number":
            return cell.encode()
        decimal = self.layout.dialect.decimal
        other_mark = "." if decimal == "," else ","
        if NUMBER.fullmatch(cell) and other_mark not in cell:
            return to_number(cell)
        if not cell or MISSING.fullmatch(cell):
            raise DataError(
                f"has no value ({cell or 'NaN'}) in column {column + 1}. "
                "Repair it, or cut the recording there."
            )
        raise DataError(
            f"has {cell[:40]!r} in column {column + 1}, which is not a plain number like -1234{decimal}5. "
            "Repair or delete the line."
        )


def _tidied(text: bytes, separator: bytes) -> bytes:
    """The text without empty rows, comments, padding and trailing separators."""
    text = b"\n" + text.replace(b"\r", b"\n").replace("−".encode(), b"-") + b"\n"
    if separator == b" ":
        codes = np.frombuffer(text.replace(b"\t", b" "), np.uint8)
        repeated = (codes[1:] == ord(" ")) & ((codes[:-1] == ord(" ")) | (codes[:-1] == ord("\n")))
        text = b"\n" + codes[1:][~repeated].tobytes()
    text = re.sub(rb"\n(?:[,;| \t]+|[#%] [^\n]*)(?=\n)", b"", text)
    return text.replace(separator + b"\n", b"\n")
