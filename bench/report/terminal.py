"""The report's main tables in a terminal."""

from collections.abc import Iterator

from rich.console import Console
from rich.text import Text

from faultgraph.bench.report.answers import answers
from faultgraph.bench.report.scenarios import Scenario, experiments, scenarios_of
from faultgraph.bench.report.series import noise_series, sweep_series
from faultgraph.bench.report.tables.accuracy import conditions_table, series_table, summary_table
from faultgraph.bench.report.tables.costs import failures_table
from faultgraph.bench.results.study_results import StudyResults
from faultgraph.bench.tables.table import Table
from faultgraph.bench.tables.terminal import print_tables

# A sweep with more values than this is shown as one table, and not value by value.
MOST_SCENARIOS = 4


def print_summary(results: StudyResults, console: Console) -> None:
    """Accuracy by condition and over seeds, the answers that follow from it, and any failures."""
    for experiment in experiments(scenario for scenario in scenarios_of(results) if scenario.clean):
        for scenario in experiment if len(experiment) <= MOST_SCENARIOS else []:
            print_tables(list(_tables(scenario)), console)
            for answer in answers(scenario):
                if not answer.short.startswith(("Not tested", "None to test")):
                    console.print(Text.assemble(f"{answer.question} ", (answer.short, "bold")))
        if len(experiment) > 1:
            print_tables([series_table(series) for series in sweep_series(experiment)], console)
    if failures := failures_table(results):
        print_tables([failures], console)


def _tables(scenario: Scenario) -> Iterator[Table]:
    if len(scenario.by_task) > 1:
        yield conditions_table(scenario)
    yield summary_table(scenario)
    if noise := noise_series(scenario):
        yield series_table(noise)
