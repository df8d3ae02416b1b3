"""A table before it has a format. The page, the terminal and the three file formats all start from this."""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace

from rich.cells import cell_len

from faultgraph.bench.tables.text import one_line

MISSING = "–"


@dataclass(frozen=True)
class Cell:
    """One cell, shown as `text`. CSV gets a column per key of `values` instead, if there are any."""

    text: str
    values: dict[str, float] = field(default_factory=dict)
    best: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "text", one_line(self.text))


def number(value: float, spec: str = ".1f") -> Cell:
    return Cell(MISSING if math.isnan(value) else format(value, spec), {"": value})


def percent(share: float) -> Cell:
    return number(100 * share)


def measured(value: float) -> Cell:
    """Three significant digits, without an exponent."""
    digits = 2 - math.floor(math.log10(value)) if value > 0 else 0
    return number(value, f",.{min(max(digits, 0), 3)}f")


def bold_best(cells: Sequence[Cell]) -> list[Cell]:
    """Marks the cells whose first value is the highest, unless all are equal."""
    values = [round(next(iter(cell.values.values()), math.nan), 6) for cell in cells]
    known = {value for value in values if not math.isnan(value)}
    if len(known) < 2:
        return list(cells)
    return [replace(cell, best=value == max(known)) for cell, value in zip(cells, values, strict=True)]


@dataclass(frozen=True)
class Column:
    """A header and its cells. A column of `prose` is set flush left, and wraps where it is long."""

    header: str
    cells: Sequence[Cell]
    prose: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "header", one_line(self.header))

    @property
    def width(self) -> int:
        return max(map(cell_len, [self.header, *(cell.text for cell in self.cells)]))


def words(header: str, texts: Iterable[object]) -> Column:
    return Column(header, [Cell(str(text)) for text in texts], prose=True)


@dataclass(frozen=True)
class Table:
    """Columns, of which the first names the rows, with a caption and notes. `name` is its files' stem."""

    name: str
    caption: str
    columns: Sequence[Column]
    notes: Sequence[str] = ()

    @property
    def rows(self) -> list[tuple[Cell, ...]]:
        return list(zip(*(column.cells for column in self.columns), strict=True))

    def split(self, width: int, gap: int, widest: int) -> list["Table"]:
        """Tables of at most `width` characters that each repeat the first column.

        Columns stand `gap` apart, and one wider than `widest` is taken to wrap there.
        """
        first, *others = self.columns
        room = width - min(first.width, widest)
        widths = [gap + min(column.width, widest) for column in others]
        # Of the limits that give the fewest parts, the tightest gives the most even ones.
        parts = min((_fill(widths, limit) for limit in range(min(room, 1), room + 1)), key=len)
        return [replace(self, columns=[first, *(others[i] for i in part)]) for part in parts]


def table_of(
    headers: Sequence[str],
    rows: Iterable[Sequence[object]],
    caption: str = "",
    notes: Sequence[str] = (),
    prose: Collection[int] = (0,),
) -> Table:
    """A table from rows of formatted cells. The columns numbered in `prose` are words, the others numbers."""
    columns = [
        Column(header, [Cell(str(cell)) for cell in cells], place in prose)
        for place, (header, *cells) in enumerate(zip(headers, *rows, strict=True))
    ]
    return Table("", caption, columns, notes)


def _fill(widths: list[int], limit: int) -> list[list[int]]:
    parts: list[list[int]] = [[]]
    used = 0
    for index, width in enumerate(widths):
        if parts[-1] and used + width > limit:
            parts.append([])
            used = 0
        parts[-1].append(index)
        used += width
    return parts
