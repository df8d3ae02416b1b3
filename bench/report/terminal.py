"""The report's main tables in a terminal."""

from collections.abc import Iterator

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from faultgraph.bench.report.findings import findings
from faultgraph.bench.report.scenarios import Scenario, grouped, scenarios_of
from faultgraph.bench.report.series import noise_series, sweep_series
from faultgraph.bench.report.tables.accuracy import conditions_table, series_table, summary_table
from faultgraph.bench.report.tables.costs import failures_table
from faultgraph.bench.report.tables.table import Table, one_line
from faultgraph.bench.results.study_results import StudyResults

# A sweep with more values than this is shown as one table, and not value by value.
MOST_SCENARIOS = 4
_GAP = 2


def print_summary(results: StudyResults, console: Console) -> None:
    """Accuracy by condition and over seeds, the answers that follow from it, and any failures."""
    clean = [scenario for scenario in scenarios_of(results) if scenario.clean]
    for experiment in grouped(clean, [scenario.experiment for scenario in clean]).values():
        for scenario in experiment if len(experiment) <= MOST_SCENARIOS else []:
            _print_tables(list(_tables(scenario)), console)
            for finding in findings(scenario):
                if not finding.answer.startswith(("Not tested", "None to test")):
                    console.print(Text.assemble(f"{finding.question} ", (finding.answer, "bold")))
        if len(experiment) > 1:
            _print_tables([series_table(series) for series in sweep_series(experiment)], console)
    if failures := failures_table(results):
        _print_tables([failures], console)


def _tables(scenario: Scenario) -> Iterator[Table]:
    if len(scenario.tasks) > 1:
        yield conditions_table(scenario)
    yield summary_table(scenario)
    if noise := noise_series(scenario):
        yield series_table(noise)


def _print_tables(tables: list[Table], console: Console) -> None:
    """Notes that the tables share are printed once, under the last."""
    for table in tables:
        console.print()
        console.print(Text(one_line(table.caption), "bold"))
        prose = all(column.prose for column in table.columns)
        for index, part in enumerate(
            [table] if prose else table.split(console.width, _GAP, console.width // 3)
        ):
            if index:
                console.print()
            console.print(_rich_table(part, console.width))
    for note in dict.fromkeys(note for table in tables for note in table.notes):
        console.print(Text(one_line(note), "dim"))


def _rich_table(table: Table, width: int) -> RichTable:
    shown = RichTable(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 0, 0, _GAP - 1), pad_edge=False)
    for column in table.columns:
        widest = None if column.prose and column is table.columns[-1] else width // 3
        justify = "left" if column.prose else "right"
        shown.add_column(Text(column.header), justify=justify, overflow="fold", max_width=widest)  # type: ignore[arg-type]
    for row in table.rows:
        shown.add_row(*(Text(cell.text, "bold" if cell.best else "") for cell in row))
    return shown
