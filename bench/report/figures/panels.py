"""Square panels in rows, placed by arithmetic: a layout engine would take longer than the drawing."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes

from faultgraph.bench.report.figures.sheet import COLUMN, EDGE, PAGE, Sheet, text_height, wrap

MOST_PANELS = 24
GAP = 0.12


class Panels:
    """Panels of at least `least` inches, with `left` inches before each row and `below` under the last."""

    def __init__(
        self,
        titles: Sequence[str],
        notes: Sequence[str],
        least: float,
        left: float = 0.0,
        below: float = 0.0,
        right: float = 0.0,
        legend: Mapping[str, Mapping[str, Any]] | None = None,
    ) -> None:
        margins = left + right + 2 * EDGE - GAP
        width = COLUMN if len(titles) * (least + GAP) + margins <= COLUMN else PAGE
        fitting = max(1, int((width - margins) / (least + GAP)))
        rows = math.ceil(len(titles) / fitting)
        self.columns = math.ceil(len(titles) / rows)
        self.size = min((width - margins) / self.columns - GAP, max(least, 2.6 if rows == 1 else 1.7))
        titles = [wrap(title, self.size) for title in titles]
        above = text_height(titles) + 0.05 + (EDGE if rows > 1 else 0)
        self.left = (width - margins - self.columns * (self.size + GAP)) / 2 + left + EDGE
        self.top, self.bottom = EDGE + above, EDGE + rows * (above + self.size)
        self.right = self.left + self.columns * (self.size + GAP) - GAP
        self.sheet = Sheet(width, self.bottom + below + EDGE, notes, legend)
        self.axes: list[Axes] = []
        for index, title in enumerate(titles):
            row, column = divmod(index, self.columns)
            x, y = self.left + column * (self.size + GAP), self.top + row * (above + self.size)
            self.sheet.write(x + self.size / 2, y - 0.03, title, ha="center", va="bottom")
            self.axes.append(framed(self.sheet.place(x, y, self.size, self.size)))


def framed(axes: Axes) -> Axes:
    """A plain box. Ticks are most of what matplotlib spends on axes, so labels are written as text."""
    axes.xaxis.set_visible(False)
    axes.yaxis.set_visible(False)
    axes.spines[:].set(visible=True, color="#999999", linewidth=0.5)
    return axes
