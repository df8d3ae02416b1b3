"""The layout of a text table, worked out from its first lines: separator, decimal mark and first row."""

import csv
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, groupby, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from faultgraph.datasets.errors import DataError
from faultgraph.datasets.readers.tables import SHORTEST_WINDOW

NUMBER = re.compile(r"[-+−]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+−]?\d+)?")
INTEGER = re.compile(r"[-+−]?\d+")
MISSING = re.compile(r"[-+]?(nan|inf|infinity|∞)|n/?a|null|none|#[a-z/0]+[!?]?|-+|\?", re.IGNORECASE)
MOMENT = re.compile(r"\d+[-/.]\d+[-/.]\d+([T ].*)?|\d+:\d\d.*")
ALMOST_NUMBER = re.compile(r"[-+−(]?[.,]?\d")
BADLY_WRITTEN = re.compile(r"[-−(]?\d[-\d.,' )]*")
COMMENT_MARKS = ("#", "%", "//")
JUDGED_ROWS = 128


@dataclass(frozen=True)
class Dialect:
    """A table's separator and decimal mark. A space as the separator stands for any run of blanks."""

    separator: str
    decimal: str = "."

    def split(self, line: str) -> list[str]:
        """The cells of a line, without the empty ones at its end."""
        if self.separator == " ":
            line = " ".join(line.split())
        if '"' in line:
            cells = next(csv.reader([line], delimiter=self.separator, skipinitialspace=True))
        else:
            cells = line.split(self.separator)
        cells = [cell.strip() for cell in cells]
        while cells and not cells[-1]:
            cells.pop()
        return cells


@dataclass(frozen=True)
class TextLayout:
    """A table's dialect, where its rows begin, and its first rows.

    `kinds` says of each column whether it holds a `number`, a `moment` (date or clock time) or `text`.
    """

    dialect: Dialect
    first_line: int
    kinds: list[str]
    rows: list[list[str]]

    def head(self, column: int) -> NDArray[Any]:
        """A column's first values. Moments are left unparsed, as dates that are not known."""
        cells = [row[column] if column < len(row) else "" for row in self.rows]
        if self.kinds[column] == "text" or (self.kinds[column] == "moment" and ":" not in cells[0]):
            return np.array(cells)
        if self.kinds[column] == "moment":
            return np.full(len(cells), "NaT", "M8[s]")
        with suppress(ValueError):
            return np.array(cells, np.float64)
        return np.array([to_number(cell) if NUMBER.fullmatch(cell) else np.nan for cell in cells])


def to_number(cell: str) -> float:
    return float(cell.replace(",", ".").replace("−", "-"))


def is_filler(line: str) -> bool:
    """Whether a line is an empty row or a comment."""
    text = line.strip(",;| \t")
    return not text or (text.startswith(COMMENT_MARKS) and not MISSING.match(text))


def find_layout(lines: list[str]) -> TextLayout:
    filled = [place for place, line in enumerate(lines) if not is_filler(line)]
    judged = _typical_rows([lines[place] for place in filled[-JUDGED_ROWS:]])
    if not judged:
        raise DataError("holds no rows of numbers.")
    separator = _find_separator(judged, [lines[place] for place in filled])
    rows = [Dialect(separator).split(line) for line in judged]
    width = Counter(map(len, reversed(rows))).most_common(1)[0][0]
    kinds = _column_kinds([row for row in rows if len(row) >= width], width)
    if "number" not in kinds:
        raise DataError(f"holds no columns of numbers. One of its lines is {judged[-1][:80]!r}.")
    first = _find_first_row(lines, filled, Dialect(separator), kinds)
    start = filled.index(first)
    rows = [Dialect(separator).split(lines[place]) for place in filled[start : start + JUDGED_ROWS]]
    kinds += _sparse_kinds(rows, width)
    columns = [
        [row[place] for row in rows if place < len(row)]
        for place, kind in enumerate(kinds)
        if kind == "number"
    ]
    return TextLayout(Dialect(separator, _find_decimal(columns, separator)), first, kinds, rows)


def _typical_rows(lines: list[str]) -> list[str]:
    """The last run of lines with numbers, which shows the data best since titles come first."""
    runs = [list(run) for numeric, run in groupby(lines, _has_number) if numeric]
    return next((run for run in reversed(runs) if len(run) > 2), runs[-1] if runs else [])


def _has_number(line: str) -> bool:
    pieces = re.split(r'[\s,;|"]+', line[:400])
    return any(NUMBER.fullmatch(piece) or piece.lower() == "nan" for piece in pieces)


def _find_separator(judged: list[str], lines: list[str]) -> str:
    def in_most(pattern: str) -> bool:
        return 2 * sum(bool(re.search(pattern, line.strip())) for line in judged) > len(judged)

    for separator in ";\t|":
        if separator in "".join(judged) and in_most(re.escape(separator)):
            return separator
    if in_most(r"^([-+−\d.,eE]*\d\.?\s+)+[-+−\d.,eE]+$") or (not in_most(",") and in_most(r"\s")):
        return "\t" if any("\t" in line for line in judged) and not in_most(r"\S\s+\S") else " "
    if any("\t" in line for line in judged) and not in_most(r",.*[.,]|\..*,"):
        return "\t"
    return ";" if _comma_is_decimal(judged, lines) else ","


def _comma_is_decimal(judged: list[str], lines: list[str]) -> bool:
    """Whether lines like `0,25` are one column with decimal commas rather than two of whole numbers."""
    numbers = [line.strip() for line in judged if NUMBER.fullmatch(line.strip()) and "." not in line]
    pairs = [line.split(",") for line in numbers if "," in line]
    if not pairs or len(numbers) < len(judged) - max(1, len(judged) // 10):
        return False
    if any(re.search(r"^[-−]0,|,0\d|[eE]", line) for line in numbers):
        return True
    titles = [line for line in lines if not _has_number(line)]
    if titles:
        return len(Dialect(",").split(titles[-1])) == 1
    if len(pairs) > 2 and {int(b[0] or 0) - int(a[0] or 0) for a, b in pairwise(pairs)} == {1}:
        return False
    raise DataError(
        f"a line such as {','.join(pairs[0])!r} could be one number or two. "
        "Add a first line that names the columns."
    )


def _kind(cell: str) -> str:
    if cell.lstrip("-").replace(".", "", 1).isdecimal():  # most cells, without the patterns' cost
        return "number"
    if MOMENT.fullmatch(cell) and not re.fullmatch(r"\d{1,3}(\.\d{3})+", cell):
        return "moment"
    # A badly written number still makes its column a signal: refusing it is safer than reading another.
    return "number" if ALMOST_NUMBER.match(cell) or MISSING.fullmatch(cell) else "text"


def _column_kinds(rows: list[list[str]], width: int) -> list[str]:
    columns = ([_kind(row[place]) for row in reversed(rows) if row[place]] for place in range(width))
    return [Counter(kinds).most_common(1)[0][0] if kinds else "text" for kinds in columns]


def _sparse_kinds(rows: list[list[str]], width: int) -> list[str]:
    """The kinds of further columns that only some rows fill, with remarks or settings."""
    extra = [row[width:] for row in rows if len(row) > width]
    remarks = all(not NUMBER.fullmatch(cell) for row in extra for cell in row[:1])
    return ["text"] * max(map(len, extra), default=0) if remarks else []


def _find_first_row(lines: list[str], filled: list[int], dialect: Dialect, kinds: list[str]) -> int:
    lead = next(place for place, kind in enumerate(kinds) if kind != "text")

    def is_data(cells: list[str]) -> bool:
        if len(cells) <= lead or (len(cells) == 1 < len(kinds)):
            return False
        cell = cells[lead] or next(filter(None, cells[lead:]))
        if kinds[lead] == "moment" or MOMENT.fullmatch(cell):
            return _kind(cell) == kinds[lead]
        numbers = [bool(NUMBER.fullmatch(cell)) for cell in cells]
        rest = [number for number, kind in zip(numbers, kinds, strict=False) if kind != "text"][1:]
        if len(cells) == len(kinds) and rest and all(rest) and re.search(r"\d", cell):
            return True  # a first row with a spoilt cell, which must be refused and not taken for a title
        if not cell.strip("-"):
            return any(numbers)  # in a row of units, a dash means none
        return bool(NUMBER.fullmatch(cell) or MISSING.fullmatch(cell) or BADLY_WRITTEN.fullmatch(cell))

    def is_whole(cells: list[str]) -> bool:
        return all(INTEGER.fullmatch(cell) for cell in cells if NUMBER.fullmatch(cell))

    for order, place in enumerate(filled):
        cells = dialect.split(lines[place])
        if not is_data(cells):
            continue
        later = [lines[line] for line in filled[order + 1 : order + 9]]
        following = [dialect.split(line) for line in later]
        titles = [line for line, row in zip(later, following, strict=True) if not is_data(row)]
        titles = [line for line in titles if len(kinds) == 1 or not _has_number(line)]
        if (
            is_whole(cells)
            and titles
            and (titles[0] == later[0] or not is_whole(dialect.split(lines[filled[-1]])))
        ):
            continue  # a count or a rate among the titles
        if order == 0 and following and _is_numbering(cells, not any(map(is_whole, following))):
            continue
        return place
    raise DataError(f"holds no rows of plain numbers. One of its lines is {lines[filled[-1]][:80]!r}.")


def _is_numbering(cells: list[str], fractional: bool) -> bool:
    """Whether these are pandas' column names 0, 1, 2, after an index or above fractions."""
    named = cells if cells[0] else cells[1:]
    plain = (fractional or not cells[0]) and len(cells) > 1 and named == list(map(str, range(len(named))))
    return plain or numbers_points(cells)


def numbers_points(cells: list[str]) -> bool:
    """Whether these are the titles of a table of windows: the points' numbers, and a name for the label."""
    numbers = [cell for cell in cells if cell.isdecimal()] if len(cells) > SHORTEST_WINDOW else []
    return len(numbers) >= SHORTEST_WINDOW and all(int(b) - int(a) == 1 for a, b in pairwise(numbers))


def _find_decimal(columns: list[list[str]], separator: str) -> str:
    for column in columns:
        marked = (cell for cell in column if not INTEGER.fullmatch(cell))
        first = next(marked, "")
        grouped = all(re.fullmatch(r"-?[1-9]\d{0,2}[.,]\d{3}", cell) for cell in chain([first], marked))
        if grouped and any(re.fullmatch(r"-?[1-9]\d\d", cell) for cell in column):
            raise DataError(f"{first!r} may have a thousands separator. Save the numbers without one.")
    if "," not in (text := "".join(chain(*columns))) and "." in text:
        return "."
    cells = [cell for column in columns for cell in column if NUMBER.fullmatch(cell)]
    commas, points = sum("," in cell for cell in cells), sum("." in cell for cell in cells)
    fractions = (cell for column in columns[1::2] for cell in column)
    torn = "-0" in cells or (len(columns) % 2 == 0 and any(re.match(r"0\d", cell) for cell in fractions))
    if separator == "," and not commas and not points and len(columns) > 1 and torn:
        raise DataError("commas seem to be both its separator and its decimal mark. Save it with semicolons.")
    return "," if commas > points else "."
