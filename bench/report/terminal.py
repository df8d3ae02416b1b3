"""The report's main tables in a terminal."""

from collections.abc import Iterator
from dataclasses import replace

from rich.console import Console
from rich.text import Text

from faultgraph.bench.report import benchmark
from faultgraph.bench.report.answers import Answer, answers
from faultgraph.bench.report.scenarios import Scenario, experiments, scenarios_of
from faultgraph.bench.report.series import corruption_series, dataset_series, noise_series, sweep_series
from faultgraph.bench.report.tables.accuracy import conditions_table, summary_table
from faultgraph.bench.report.tables.costs import failures_table
from faultgraph.bench.report.tables.differences import methods_table
from faultgraph.bench.report.tables.series import datasets_table, series_table
from faultgraph.bench.results.study_results import StudyResults
from faultgraph.bench.suites.standing import Standing, standing_of
from faultgraph.bench.tables.table import Table
from faultgraph.bench.tables.terminal import print_tables
from faultgraph.bench.tables.text import one_line

# A sweep with more values than this is shown as one table, and not value by value.
MOST_SCENARIOS = 4


def print_summary(results: StudyResults, console: Console) -> None:
    """Prints the accuracies, the answers that follow from them, the data's traps and any failures."""
    if standing := standing_of(results):
        _print_score(standing, results, console)
    else:
        _print_scenarios(results, console)
    if failures := failures_table(results):
        print_tables([failures], console)


def _print_score(standing: Standing, results: StudyResults, console: Console) -> None:
    _print_traps(benchmark.traps(results.manifest), console)
    print_tables(benchmark.standing_tables(standing), console)
    score, *place = benchmark.score_answers(standing)
    for answer in [replace(score, left_out=score.left_out or score.detail), *place]:
        _print_answer(answer, console)


def _print_scenarios(results: StudyResults, console: Console) -> None:
    clean = [scenario for scenario in scenarios_of(results) if scenario.clean]
    for experiment in experiments(clean):
        for scenario in experiment if len(experiment) <= MOST_SCENARIOS else []:
            print_tables(list(filter(None, _tables(scenario))), console)
            for answer in answers(scenario):
                if answer.left_out or not answer.short.startswith(("Not tested", "None to test")):
                    _print_answer(answer, console)
        if len(experiment) > 1:
            print_tables([series_table(series) for series in sweep_series(experiment)], console)
        _print_traps(experiment[0].dataset.traps, console)
    if datasets := dataset_series(clean):
        print_tables([datasets_table(datasets)], console)


def _print_answer(answer: Answer, console: Console) -> None:
    left_out = f" {answer.left_out}".rstrip()
    console.print(Text.assemble(f"{answer.question} ", (answer.short, "bold"), left_out))


def _print_traps(traps: list[str], console: Console) -> None:
    for trap in traps:
        console.print(Text.assemble(("Trap in the data: ", "bold yellow"), one_line(trap)))


def _tables(scenario: Scenario) -> Iterator[Table | None]:
    if len(scenario.by_task) > 1:
        yield conditions_table(scenario)
    yield summary_table(scenario)
    yield methods_table(scenario)
    corruptions = corruption_series(scenario)
    yield from map(series_table, [corruptions] if corruptions else noise_series(scenario))
