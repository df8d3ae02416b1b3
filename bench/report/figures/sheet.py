"""What all figures share: print sizes, fonts, and a foot that holds the legend and the marks."""

import io
import logging
import textwrap
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path
from PIL import Image

from faultgraph.bench.tables.text import one_line

log = logging.getLogger(__name__)

# Inches: one column of a two-column journal, both columns, a line of text and the margin.
COLUMN, PAGE, LINE, EDGE = 3.5, 7.0, 0.125, 0.05
# Points, at those sizes.
TEXT, SMALL = 7.5, 6.5
DPI = 300
GREY = "#555555"

_STYLE = {
    "font.size": TEXT,
    "axes.titlesize": TEXT,
    "axes.titlepad": 3,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e4e4e4",
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.1,
    "lines.markersize": 3.8,
    "lines.markeredgewidth": 0.5,
    **{f"{axis}tick.major.size": 2.5 for axis in "xy"},
    **{f"{axis}tick.major.width": 0.6 for axis in "xy"},
    **{f"{axis}tick.major.pad": 2 for axis in "xy"},
    "text.parse_math": False,  # a label with two dollar signs is still a label
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
}
_FONTS = ["Liberation Sans", "Arial", "DejaVu Sans"]


@contextmanager
def figure_style(labels: Iterable[str]) -> Iterator[None]:
    """Our style whatever the user's matplotlibrc says, with fonts that can draw `labels`."""
    with matplotlib.style.context(["default", _STYLE, {"font.family": fonts_for("".join(labels))}]):  # noqa: SIM117
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from")  # fonts_for has said so, once
            yield


def fonts_for(text: str) -> list[str]:
    """The usual font, then whichever installed ones draw the characters that it lacks."""
    installed = {font.name: font.fname for font in font_manager.fontManager.ttflist if font.style == "normal"}
    usual = [name for name in _FONTS if name in installed]
    families, missing = [], set(one_line(text)) | {"a"}
    for name in [*usual, *sorted(installed, key=lambda name: ("Sans" not in name, name))]:
        if missing and not name.startswith("Last Resort"):
            drawn = _drawn(installed[name], missing)
            families += [name] if drawn else []
            missing -= drawn
    if missing:
        log.warning(
            "No font known to matplotlib draws %s, so the figures show boxes. Install one (for Chinese, Noto "
            "Sans CJK), delete %s and run `faultgraph report` with --fresh.",
            "".join(sorted(missing)[:8]),
            matplotlib.get_cachedir(),
        )
    return families


def _drawn(path: str, characters: set[str]) -> set[str]:
    try:
        font = FT2Font(path)
    except (OSError, RuntimeError):  # matplotlib's list of fonts outlives the fonts
        return set()
    return {character for character in characters if font.get_char_index(ord(character))}


def text_width(texts: Iterable[str], size: float = TEXT) -> float:
    """Inches taken by the longest line."""
    font = font_manager.FontProperties(size=size)
    lines = {line for text in texts for line in text.split("\n")}
    widths = [text_to_path.get_text_width_height_descent(line, font, ismath=False)[0] for line in lines]
    return max(widths, default=0) / 72


def wrap(text: str, inches: float, size: float = TEXT) -> str:
    lines = [text := one_line(text)]
    while (width := text_width(lines, size)) > inches and (longest := max(map(len, lines))) > 1:
        lines = textwrap.wrap(text, max(1, int(longest * inches / width)))
    return "\n".join(lines)


def text_height(texts: Iterable[str]) -> float:
    return LINE * max((text.count("\n") + 1 for text in texts), default=0)


class Sheet:
    """A figure of `width` inches, with `height` inches to draw on above its foot.

    `legend` maps labels to the properties of their lines. `notes` are drawn so that a figure copied out
    of the report still says that its data is simulated or its split optimistic.
    """

    def __init__(
        self,
        width: float,
        height: float,
        notes: Sequence[str],
        legend: Mapping[str, Mapping[str, Any]] | None = None,
    ) -> None:
        self.figure = Figure((width, height), dpi=DPI)
        self.width, self.notes = width, notes
        self._canvas = FigureCanvasAgg(self.figure)
        self._laid_out = True
        self._foot = EDGE
        if notes:
            note = wrap(" ".join(notes), width - 3 * EDGE, SMALL)
            inches = self.figure.dpi_scale_trans
            text = self.figure.text(EDGE, EDGE, note, size=SMALL, color=GREY, va="bottom", transform=inches)
            self._foot += text.get_window_extent().height / DPI + EDGE
        if legend:
            self._add_legend(legend)
        self.height = height + self._foot
        self.figure.set_size_inches(width, self.height)

    def grid(self, rows: int = 1, columns: int = 1, **options: Any) -> list[Axes]:
        """Axes that share the room, each leaving enough for its labels."""
        self._laid_out = False
        return list(self.figure.subplots(rows, columns, squeeze=False, **options).flat)

    def place(self, left: float, top: float, width: float, height: float) -> Axes:
        """Axes at a position in inches from the top left."""
        bottom = 1 - (top + height) / self.height
        return self.figure.add_axes((left / self.width, bottom, width / self.width, height / self.height))

    def write(self, left: float, top: float, text: str, **options: Any) -> None:
        self.figure.text(left / self.width, 1 - top / self.height, text, **options)

    def lay_out(self) -> None:
        """Runs the layout engine once, where matplotlib would repeat it for each format."""
        if not self._laid_out:
            foot = self._foot / self.height
            ConstrainedLayoutEngine(rect=(0, foot, 1, 1 - foot), w_pad=EDGE).execute(self.figure)
            self._laid_out = True

    def render(self) -> tuple[bytes, bytes]:
        """The PNG and the PDF."""
        self.lay_out()
        self._canvas.draw()
        png, pdf = io.BytesIO(), io.BytesIO()
        pixels = self._canvas.buffer_rgba()
        image = Image.frombuffer("RGBA", (pixels.shape[1], pixels.shape[0]), pixels).convert("RGB")
        image.save(png, "png", compress_level=3, dpi=(DPI, DPI))
        self.figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
        return png.getvalue(), pdf.getvalue()

    def _add_legend(self, entries: Mapping[str, Mapping[str, Any]]) -> None:
        handle = 3.0 * TEXT / 72
        labels = [wrap(label, self.width - handle - 4 * EDGE) for label in entries]
        widths = np.array([text_width([label]) + handle for label in labels])
        fitting = [
            columns
            for columns in range(1, len(labels) + 1)
            if sum(map(max, np.array_split(widths, columns))) <= self.width - 2 * EDGE
        ]
        legend = self.figure.legend(
            [Line2D([], [], **style) for style in entries.values()],
            ["label"] * len(labels),
            ncols=min(fitting, key=lambda columns: -(-len(labels) // columns), default=1),
            loc="lower center",
            bbox_to_anchor=(self.width / 2, self._foot),
            bbox_transform=self.figure.dpi_scale_trans,
            frameon=False,
            borderpad=0,
            borderaxespad=0,
            handlelength=1.6,
            handletextpad=0.4,
            columnspacing=1.0,
            labelspacing=0.3,
        )
        # Set afterwards, because matplotlib leaves out an entry whose label begins with an underscore.
        for text, label in zip(legend.get_texts(), labels, strict=True):
            text.set_text(label)
        self._foot += legend.get_window_extent().height / DPI + EDGE


@dataclass(frozen=True)
class Plot:
    """A figure that is yet to be rendered. `name` is the stem of its files."""

    name: str
    caption: str
    sheet: Sheet
