"""Heat maps of accuracy: over two swept settings, and over models and corruptions."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

import numpy as np

from faultgraph.bench.report.figures.accuracy import MOST_ROWS
from faultgraph.bench.report.figures.matrices import COLOUR_MAP, MOST_NUMBERS, style_bar, write_in_cell
from faultgraph.bench.report.figures.sheet import (
    COLUMN,
    PAGE,
    SMALL,
    Plot,
    Sheet,
    text_height,
    text_width,
    wrap,
)
from faultgraph.bench.report.scenarios import Scenario, marks
from faultgraph.bench.report.series import Series, swept_lines

MOST_PAIRS, MOST_MAPS = 6, 12
# Inches: a cell that holds a number, and the room of the colour bar.
_CELL_WIDTH, _CELL_HEIGHT, _BAR = 0.36, 0.2, 0.65

# A mean accuracy and its mark, by the names of its row and column.
Cells = Mapping[tuple[str, str], tuple[float, str]]


def sweep_maps(experiment: list[Scenario]) -> Iterator[Plot]:
    """A figure for each two settings that are swept together, with a panel per model."""
    first = experiment[0]
    for keys, lines in islice(swept_lines(experiment, 2), MOST_PAIRS):
        panels = {
            line.label: {
                place: (point.accuracy.mean, line.mark(place)) for place, point in line.points.items()
            }
            for line in lines[:MOST_MAPS]
        }
        caption = f"Mean accuracy against {' and '.join(keys)}: {first.title(sweep=False)}."
        caption += f" It shows {MOST_MAPS} of {len(lines)}; the tables have all." * (len(lines) > MOST_MAPS)
        yield Plot(first.stem("heat-map", *keys, sweep=False), caption, _draw(panels, keys, marks(lines)))


def corruptions_map(series: Series) -> Plot:
    cells = {
        (line.label, heading): (point.accuracy.mean, "")
        for line in series.lines[:MOST_ROWS]
        for heading, point in line.points.items()
    }
    sheet = _draw({"": cells}, ("", ""), series.notes)
    return Plot(series.name, f"Mean accuracy under each corruption: {series.title}.", sheet)


def _draw(panels: Mapping[str, Cells], axis_names: Sequence[str], notes: list[str]) -> Sheet:
    """The panels share their rows, their columns and a scale that spans their values."""
    rows, columns = (
        list(dict.fromkeys(at[axis] for cells in panels.values() for at in cells)) for axis in (0, 1)
    )
    row_labels, column_labels = ([wrap(name, 1.6, SMALL) for name in names] for names in (rows, columns))
    left, natural = text_width(row_labels, SMALL) + 0.3, max(1.2, len(columns) * _CELL_WIDTH)
    width = COLUMN if left + len(panels) * natural + _BAR <= COLUMN else PAGE
    down = math.ceil(len(panels) / max(1, int((width - left - _BAR) / natural)))
    across = math.ceil(len(panels) / down)
    inner = (width - left - _BAR) / across - 0.1
    cell = inner / len(columns)
    upright = text_width(column_labels, SMALL) + 0.04 < cell
    below = text_height(column_labels) if upright else text_width(column_labels, SMALL)
    titles = [wrap(title, inner) for title in panels]
    tall = (
        max(0.7, len(rows) * max(_CELL_HEIGHT, text_height(row_labels))) + text_height(titles) + below + 0.3
    )
    sheet = Sheet(width, down * tall, notes)
    grid = sheet.grid(down, across, sharey=True)
    for spare in grid[len(panels) :]:
        spare.set_visible(False)

    known = [100 * mean for cells in panels.values() for mean, _ in cells.values() if not math.isnan(mean)]
    high = math.ceil(max(known, default=100))
    ends = max(0, min(math.floor(min(known, default=0)), high - 5)), max(high, 5)
    dark = ends[0] + 0.6 * (ends[1] - ends[0])
    written = cell >= 0.28 and sum(map(len, panels.values())) <= MOST_NUMBERS
    every = 1 if upright else math.ceil(text_height(column_labels) / cell)
    for axes, title, cells in zip(grid, titles, panels.values(), strict=False):
        shades = 100 * np.array([[cells.get((r, c), [math.nan])[0] for c in columns] for r in rows])
        mesh = axes.pcolormesh(
            shades, cmap=COLOUR_MAP, vmin=ends[0], vmax=ends[1], edgecolors="white", lw=0.4
        )
        axes.set(title=title, xlabel=axis_names[1], facecolor="#dddddd", ylim=(len(rows), 0))
        axes.set_yticks(np.arange(len(rows)) + 0.5, row_labels)
        axes.set_xticks(np.arange(0, len(columns), every) + 0.5, column_labels[::every])
        axes.tick_params(length=0, labelsize=SMALL)
        axes.tick_params(axis="x", rotation=0 if upright else 90)
        axes.spines[:].set_visible(False)
        for (row, column), (mean, mark) in cells.items():
            text = ("failed" if math.isnan(mean) else f"{100 * mean:.1f}") * written + mark
            write_in_cell(axes, rows.index(row), columns.index(column), text, 100 * mean > dark)
    for axes in grid[::across]:
        axes.set_ylabel(axis_names[0])
    style_bar(
        sheet.figure.colorbar(mesh, ax=grid, ticks=ends, aspect=20 * down, pad=0.1 / width), "Accuracy (%)"
    )
    return sheet
