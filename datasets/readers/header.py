"""What the lines above a text table say: the names of its columns, their units and the sample rate."""

import re
from dataclasses import dataclass

from faultgraph.datasets.names import fold
from faultgraph.datasets.readers import axes
from faultgraph.datasets.readers.layout import NUMBER, Dialect, TextLayout, numbers_points, to_number

UNIT = re.compile(
    r"[(\[].*[)\]]|[mμunk]?(s|v|a|g|pa|n|m|hz|nm)|[mμu]?m/s(ec)?(\^?2)?|sec(ond)?s?|volts?|sequence|bar|rpm|db|%|-|°c"
    r"|counts?|units?|eu"
)
SETTING = re.compile(
    r"(?P<name>[^\W\d][^\d=:,;|\t]{0,40}?)[\s=:,;|]+"
    r"(?P<value>\d+(?:[.,' ]\d+)*(?:[eE][-+]?\d+)?)[\s,;|]*(?P<unit>[^\W\d]*)"
)


@dataclass(frozen=True)
class Header:
    """The columns' names and units, empty where the file gives none, and the stated rate."""

    names: list[str]
    units: list[str]
    rate: float | None


def read_header(lines: list[str], layout: TextLayout) -> Header:
    width = len(layout.kinds)
    lines = [line.lstrip("#%/ ") for line in lines if line.strip(',;| \t#%/"-=*')]
    rows = [row for line in lines if (row := _titles(line, layout)) is not None]
    names: list[str] = []
    units: list[str] = []
    for row in reversed(rows):
        if units or not _are_units(row) or row is rows[0]:
            names = row
            break
        units = row
    # Rigol oscilloscopes put settings to the right of the table, each with its name above its value.
    beside = zip(names[width:], units[width:], strict=False)
    rates = [axes.rate_named(name, to_number(value)) for name, value in beside if NUMBER.fullmatch(value)]
    rates += [rate for line in lines for rate in _rates_in(line, layout.dialect)]
    padding = [""] * width
    return Header((names + padding)[:width], (units + padding)[:width], axes.agreed(rates))


def _titles(line: str, layout: TextLayout) -> list[str] | None:
    """The line's cells, if it has a title above each column of numbers. An index in front needs none."""
    needed = [
        place
        for place, kind in enumerate(layout.kinds)
        if kind == "number" and (place or len(layout.kinds) == 1)
    ]
    options = [layout.dialect.split(line)]
    if layout.dialect.separator == " ":
        # Names may hold spaces, and NumPy writes a header as it was typed.
        options += [re.split(r"\s{2,}|\t|\s*,\s*", line.strip()), re.split(r"\s+(?![(\[])", line.strip())]
        options = [cells for cells in options if len(cells) == len(layout.kinds)]
    for cells in options:
        if numbers_points(cells) or all(
            place < len(cells) and cells[place] and not NUMBER.fullmatch(cells[place]) for place in needed
        ):
            return cells
        if cells and len(cells) == len(layout.kinds) and _are_units(cells):
            return cells
    return None


def _are_units(cells: list[str]) -> bool:
    texts = [fold(cell) for cell in cells if cell and not NUMBER.fullmatch(cell)]
    known = [text for text in texts if UNIT.fullmatch(text)]
    return bool(texts) and (2 * len(known) > len(texts) or texts[0] in axes.SECONDS)


def _rates_in(line: str, dialect: Dialect) -> list[float | None]:
    rates = []
    for setting in SETTING.finditer(line[:1000].replace('"', "")):
        text, unit = setting["value"], setting["unit"]
        # A setting may be repeated above each column. `12,000` stays whole, to be left as ambiguous.
        if not re.fullmatch(r"\d{1,3}[, ]\d{3}", text):
            text = text.split(dialect.separator)[0]
        value = axes.written_number(text)
        if (
            value is None
            and NUMBER.fullmatch(text)
            and dialect.decimal in text
            and fold(unit) not in ("", "hz")
        ):
            value = to_number(text)  # `25.600 kHz` has no thousands in it
        if value is not None:
            rates.append(axes.rate_named(setting["name"], value, unit))
    return rates
