"""A table as plain text and as Markdown, with its caption above and its notes below."""

from collections.abc import Callable

from tabulate import tabulate

from faultgraph.bench.tables.table import Table
from faultgraph.bench.tables.text import markdown_text, one_line


def to_text(table: Table) -> str:
    """One line per row however wide, for logs and pipes. `print_tables` fits a table to a terminal."""
    return "\n".join(_paragraphs(table, "simple", one_line, ""))


def to_markdown(table: Table) -> str:
    return "\n\n".join(_paragraphs(table, "pipe", markdown_text, "**"))


def _paragraphs(table: Table, style: str, escape: Callable[[str], str], bold: str) -> list[str]:
    body = tabulate(
        [[f"{bold}{escape(c.text)}{bold}" if c.best else escape(c.text) for c in row] for row in table.rows],
        [escape(column.header) for column in table.columns],
        tablefmt=style,
        disable_numparse=True,
        colalign=["left" if column.prose else "right" for column in table.columns] if table.rows else None,
    )
    return list(filter(None, [escape(table.caption), body, *map(escape, table.notes)]))
