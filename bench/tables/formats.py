"""A table as CSV and LaTeX. In both, labels stay text and the notes stay with the numbers."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from string import ascii_uppercase

import pandas as pd
from rich.cells import cell_len
from tabulate import tabulate

from faultgraph.bench.tables.spreadsheet import csv_bytes
from faultgraph.bench.tables.table import Cell, Column, Table
from faultgraph.bench.tables.text import one_line

# In \footnotesize: what fits the 345 points of a standard article, one cell's line, and a page's height.
LATEX_CHARACTERS, LATEX_WIDEST, LATEX_ROWS = 85, 34, 36
# In widths of a digit: one of an article's two columns, the gap between cells, and characters unlike a digit.
_COLUMN_DIGITS, _GAP_DIGITS = 53.5, 1.42
# Up to this width, a table that would have to be split fits whole in smaller type.
_SMALL_DIGITS = 87
_DIGITS = {
    c: width
    for group, width in [(" .,:;()fijlrt", 0.68), ("±+−=%→Δmw", 1.6), (ascii_uppercase, 1.5)]
    for c in group
}
_LATEX_GAP, _LATEX_HEADER_ROWS = 2, 3
_LATEX_EM_PER_CHARACTER = 0.46
_BOLD, _END_BOLD = "\ue000", "\ue001"
# pdfLaTeX has these letters only as mathematics, under their Unicode names but for the spelling of lambda.
_GREEK = {
    letter: case(unicodedata.name(letter).split()[-1].replace("LAMDA", "LAMBDA"))
    for case, letters in [(str.lower, "αβγδεζηθικλμνξπρστυφχψω"), (str.title, "ΓΔΘΛΞΠΣΦΨΩ")]
    for letter in letters
}
_SYMBOLS = {"±": "pm", "×": "times", "→": "rightarrow", "≤": "leq", "≥": "geq", "≈": "approx"}
# Applied after tabulate's own escapes. A [ or * that began a row would be read as part of the \\ above.
_LATEX_EXTRAS = str.maketrans(
    {character: f"$\\{name}$" for character, name in (_GREEK | _SYMBOLS).items()}
    | {
        "†": r"\dag{}",
        "‡": r"\ddag{}",
        "§": r"\S{}",
        "¶": r"\P{}",
        "–": "--",
        "−": "$-$",
        "|": r"\textbar{}",
        "[": "{[}",
        "*": "{*}",
    }
    | {"]": "{]}", '"': "''", _BOLD: r"\textbf{", _END_BOLD: "}"}
)


def to_csv(table: Table) -> bytes:
    """Numbers are numbers, a mean and its deviation get a column each, and every row carries the notes."""
    columns: list[tuple[str, Sequence[object]]] = []
    for column in table.columns:
        keys = dict.fromkeys(key for cell in column.cells for key in cell.values)
        for key in keys:
            values = [round(cell.values.get(key, float("nan")), 6) for cell in column.cells]
            columns.append((f"{column.header} {key}".strip(), values))
        if not keys:
            columns.append((column.header, [cell.text for cell in column.cells]))
    columns.append(("Notes", [one_line(" ".join([table.caption, *table.notes]))] * len(table.rows)))
    headers, cells = zip(*columns, strict=True)
    return csv_bytes(pd.DataFrame(zip(*cells, strict=True), columns=headers))


def to_latex(table: Table) -> str:
    """Needs only booktabs. A wide table is stacked in parts, which go on in further floats past a page."""
    width = sum(_digits(column) + _GAP_DIGITS for column in table.columns) - _GAP_DIGITS
    sides = table.split(LATEX_CHARACTERS, _LATEX_GAP, LATEX_WIDEST)
    size = r"\footnotesize\setlength{\tabcolsep}{3pt}"
    if len(sides) > 1 and width <= _SMALL_DIGITS and max(c.width for c in table.columns) <= LATEX_WIDEST:
        sides, size = [table], r"\scriptsize\setlength{\tabcolsep}{2pt}"
    parts = [
        replace(part, columns=[replace(c, cells=c.cells[start : start + LATEX_ROWS]) for c in part.columns])
        for part in sides
        for start in range(0, len(table.rows), LATEX_ROWS)
    ]
    # A starred float spans both columns of a two-column layout, and is an ordinary one otherwise.
    kind = "table" if width <= _COLUMN_DIGITS else "table*"
    stacked = max(1, LATEX_ROWS // (len(table.rows) + _LATEX_HEADER_ROWS))
    lines = [r"% Needs \usepackage{booktabs}. Chinese labels also need ctex, with XeLaTeX or LuaLaTeX."]
    for first in range(0, len(parts), stacked):
        caption = latex_text(table.caption + (" Continued." if first else ""))
        lines += [
            rf"\begin{{{kind}}}[htbp]",
            r"\centering",
            rf"\caption{{{caption}}}",
            *([] if first else [rf"\label{{tab:{table.name}}}"]),
            rf"{size}\smallskip",
            *(f"{_tabular(part)}\n\\par\\smallskip" for part in parts[first : first + stacked]),
            rf"\parbox{{\linewidth}}{{\raggedright {latex_text(' '.join(table.notes))}}}",
            rf"\end{{{kind}}}",
        ]
    return "\n".join(lines) + "\n"


def _digits(column: Column) -> float:
    """The column's width in digits, a bold cell being wider."""
    return max(
        sum(_DIGITS.get(c, cell_len(c)) for c in cell.text.replace(" ± ", ".±")) * (1.15 if cell.best else 1)
        for cell in [Cell(column.header), *column.cells]
    )


def _tabular(table: Table) -> str:
    rows = [[f"{_BOLD}{c.text}{_END_BOLD}" if c.best else c.text for c in row] for row in table.rows]
    headers = [column.header for column in table.columns]
    _, body = tabulate(rows, headers, tablefmt="latex_booktabs", disable_numparse=True).split("\n", 1)
    alignment = "".join(map(_alignment, table.columns))
    return f"\\begin{{tabular}}{{@{{}}{alignment}@{{}}}}\n{_with_extras(body)}"


def _with_extras(escaped: str) -> str:
    unjoined = re.sub("-(?=-)", "-{}", escaped)  # LaTeX would make a dash of --
    return unjoined.replace(" ± ", r"\,±\,").translate(_LATEX_EXTRAS)


def _alignment(column: Column) -> str:
    if column.width > LATEX_WIDEST:
        return f"p{{{LATEX_WIDEST * _LATEX_EM_PER_CHARACTER:.0f}em}}"
    return "l" if column.prose else "r"


def latex_text(text: str) -> str:
    """Running text, escaped as tabulate escapes a cell."""
    cell = tabulate([[one_line(text)]], tablefmt="latex", disable_numparse=True).split("\n")[2]
    return _with_extras(cell.removesuffix(r"\\").strip())
