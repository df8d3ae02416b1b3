"""CSV that a spreadsheet opens as it is."""

import re

import pandas as pd

# Spreadsheets run a cell that starts like this as a formula, unless it is a plain number.
_FORMULA = re.compile(r"(?![+-]?\d+(\.\d+)?$)[=+\-@\t\r]")


def csv_bytes(table: pd.DataFrame) -> bytes:
    """CSV in which no text is a formula. Text beyond ASCII gets the byte-order mark that Excel needs."""
    text = table.map(_inert).rename(columns=_inert).to_csv(index=False, lineterminator="\n")
    return text.encode("ascii" if text.isascii() else "utf-8-sig")


def _inert(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
