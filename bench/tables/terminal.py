"""Tables in a terminal."""

from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from faultgraph.bench.tables.table import Table
from faultgraph.bench.tables.text import one_line

_GAP = 2


def print_tables(tables: Sequence[Table], console: Console) -> None:
    """A wide table is printed in parts. Notes that the tables share are printed once, under the last."""
    widest = 2 * console.width // 5
    for table in tables:
        console.print(Text(f"\n{one_line(table.caption)}" if table.caption else "", "bold"))
        prose = all(column.prose for column in table.columns)
        for index, part in enumerate([table] if prose else table.split(console.width, _GAP, widest)):
            console.print(_rich_table(part, widest), new_line_start=index > 0)
    for note in dict.fromkeys(note for table in tables for note in table.notes):
        console.print(Text(one_line(note), "dim"))


def _rich_table(table: Table, widest: int) -> RichTable:
    shown = RichTable(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 0, 0, _GAP - 1), pad_edge=False)
    for column in table.columns:
        shown.add_column(
            Text(column.header),
            justify="left" if column.prose else "right",
            overflow="fold",
            max_width=None if column.prose and column is table.columns[-1] else widest,
        )
    for row in table.rows:
        shown.add_row(*(Text(cell.text, "bold" if cell.best else "") for cell in row))
    return shown
