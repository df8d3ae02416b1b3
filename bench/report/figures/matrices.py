"""Confusion matrices and transfer matrices."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colorbar import Colorbar
from matplotlib.colors import Normalize
from numpy.typing import NDArray

from faultgraph.bench.report.figures.panels import MOST_PANELS, Panels
from faultgraph.bench.report.figures.sheet import LINE, SMALL, Plot, Sheet, text_height, text_width, wrap
from faultgraph.bench.report.scenarios import Scenario, marks
from faultgraph.bench.report.showcase import PanelRuns
from faultgraph.bench.tables.text import count

COLOUR_MAP = "Blues"
# Numbers in cells are never set smaller, in points, and never more of them, since each costs milliseconds.
SMALLEST_NUMBER, MOST_NUMBERS = 5.0, 500


@dataclass(frozen=True)
class Matrix:
    """The cells of a panel. `shades` are percentages, and `numbers` are written where they are not NaN."""

    shades: NDArray[np.float64]
    numbers: NDArray[np.float64]


def confusion_plot(name: str, subject: str, panels: PanelRuns) -> Plot | None:
    matrices, shown = {}, []
    for title, (showcase, contender) in list(panels.items())[:MOST_PANELS]:
        if rows := showcase.rows(contender):
            counts = rows.confusion
            shades = 100 * counts / np.maximum(counts.sum(1, keepdims=True), 1)
            matrices[title] = Matrix(shades, np.where(counts > 0, counts, np.nan))
            shown.append(contender)
    if not matrices:
        return None
    axes = ("True class", "Predicted class", "Share of the true class (%)")
    sheet = _draw(matrices, showcase.scenario.dataset.classes, axes, marks(shown))
    tasks = len(showcase.tasks)
    summed = f"summed over {count(tasks, 'task')}" if tasks > 1 else f"tested on {showcase.tasks[0].test_on}"
    return Plot(name, f"Confusion on clean data for seed {showcase.seed}, {summed}: {subject}.", sheet)


def transfer_plot(scenario: Scenario) -> Plot:
    conditions = list(dict.fromkeys(scenario.values("train_on") + scenario.values("test_on")))
    contenders, matrices = scenario.contenders[:MOST_PANELS], {}
    for contender in contenders:
        accuracy = np.full((len(conditions), len(conditions)), np.nan)
        for (train_on, test_on), task in contender.by_task.items():
            accuracy[conditions.index(train_on), conditions.index(test_on)] = 100 * task.accuracy.mean
        matrices[contender.label] = Matrix(accuracy, accuracy)
    sheet = _draw(matrices, conditions, ("Trained on", "Tested on", "Accuracy (%)"), marks(contenders))
    caption = f"Mean accuracy from each training condition to each other: {scenario.title()}."
    return Plot(scenario.stem("transfer"), caption, sheet)


def _draw(
    matrices: Mapping[str, Matrix], names: Sequence[str], axes_names: tuple[str, str, str], notes: list[str]
) -> Sheet:
    """Rows carry names. Columns do too where they fit upright, and else the numbers of the rows.

    Where named rows would make the panels too large, both carry numbers, which the foot explains.
    """
    alone, size = len(matrices) == 1, len(names)
    rows = columns = [wrap(name, 1.7 if alone else 1.2, SMALL) for name in names]
    named = size * max(text_height(rows) - 0.04, 0.16 if alone else 0.1)
    smallest, largest = (1.3, 4.6) if alone else (0.95, 1.35 if len(matrices) > 4 else 2.5)
    least = min(max(named, smallest), largest)
    if named > largest:
        rows = columns = [str(number) for number in range(1, size + 1)]
        notes = [
            "; ".join(f"{number}: {name}" for number, name in zip(rows, names, strict=True)) + ".",
            *notes,
        ]
    elif text_width(columns, SMALL) + 0.03 > least / size:
        columns = [str(number) for number in range(1, size + 1)]
        rows = [f"{name} ({number})" for name, number in zip(rows, columns, strict=True)]

    left = text_width(rows, SMALL) + LINE + 0.1
    panels = Panels(list(matrices), notes, least, left, below=2 * LINE + 0.06, right=0.5)
    sheet, cell = panels.sheet, panels.size / size
    every = math.ceil(0.1 / cell - 1e-6)
    across = math.ceil((text_width(columns, SMALL) + 0.02) / cell)
    written = sum(int(np.isfinite(matrix.numbers).sum()) for matrix in matrices.values())
    widest = text_width([f"{np.nanmax([*m.numbers.flat, 0]):.0f}" for m in matrices.values()], 1.0)
    number_size = min(SMALL, 0.88 * cell / widest, 0.85 * 72 * cell)
    for index, (axes, matrix) in enumerate(zip(panels.axes, matrices.values(), strict=True)):
        _fill(axes, matrix, number_size if written <= MOST_NUMBERS else 0)
        offset = 0.04 / cell
        for place in range(0, size, every) if index % panels.columns == 0 else []:
            axes.text(-offset, place + 0.5, rows[place], size=SMALL, ha="right", va="center", ma="right")
        for place in range(0, size, across) if index + panels.columns >= len(matrices) else []:
            axes.text(place + 0.5, size + offset, columns[place], size=SMALL, ha="center", va="top")

    row_name, column_name, scale_name = axes_names
    middle = (panels.top + panels.bottom) / 2
    sheet.write(panels.left - left, middle, row_name, rotation=90, ha="left", va="center")
    sheet.write(
        (panels.left + panels.right) / 2, panels.bottom + LINE + 0.06, column_name, ha="center", va="top"
    )
    length = min(panels.bottom - panels.top, 1.8)
    colour_bar(sheet, (panels.right + 0.07, middle - length / 2, length), (0, 100), scale_name)
    return sheet


def _fill(axes: Axes, matrix: Matrix, number_size: float) -> None:
    axes.set_facecolor("#dddddd")
    axes.pcolormesh(matrix.shades, cmap=COLOUR_MAP, vmin=0, vmax=100)
    axes.invert_yaxis()
    for row, column in np.argwhere(np.isfinite(matrix.numbers)) if number_size >= SMALLEST_NUMBER else []:
        text, dark = f"{matrix.numbers[row, column]:.0f}", matrix.shades[row, column] > 60
        write_in_cell(axes, row, column, text, dark, number_size)


def write_in_cell(axes: Axes, row: int, column: int, text: str, dark: bool, size: float = SMALL) -> None:
    colour = "white" if dark else "black"
    axes.text(column + 0.5, row + 0.5, text, size=size, color=colour, ha="center", va="center_baseline")


def colour_bar(
    sheet: Sheet, place: tuple[float, float, float], ends: tuple[float, float], label: str
) -> None:
    """A scale at (left, top, length) in inches. It takes 0.45 inches of width."""
    left, upper, length = place
    scale = ScalarMappable(Normalize(*ends), COLOUR_MAP)
    bar = sheet.figure.colorbar(scale, sheet.place(left, upper, 0.06, length), ticks=ends, format="%.3g")
    style_bar(bar, label)


def style_bar(bar: Colorbar, label: str) -> None:
    bar.ax.tick_params(labelsize=SMALL, length=1.5, pad=1)
    bar.outline.set(linewidth=0.4)
    bar.set_label(label, size=SMALL, labelpad=1)
