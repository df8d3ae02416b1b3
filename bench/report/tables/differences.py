"""Tables of paired differences."""

import numpy as np

from faultgraph.bench.errors import UsageError
from faultgraph.bench.report.evidence import Question, against_plain_training, changes, compare, uses_graph
from faultgraph.bench.report.scenarios import Scenario, marks, settings_text
from faultgraph.bench.report.series import Series
from faultgraph.bench.report.tables.cells import (
    comparison_columns,
    comparison_notes,
    mean_cell,
    model_column,
    points_cell,
)
from faultgraph.bench.tables.table import Column, Table, words
from faultgraph.bench.tables.text import listed

_COMPARED = {
    "differences": "all models from",
    "graph-free": "graph models from their graph-free control,",
    "ablation-differences": "ablations from",
}


def comparison_table(scenario: Scenario, question: Question, kind: str, *names: str) -> Table:
    reference, others = question.reference, list(question.answers)
    columns = [model_column(others), *comparison_columns(question.answers.values())]
    caption = f"Paired differences of {_COMPARED[kind]} {reference.label}: {scenario.title()}."
    notes = comparison_notes(f"of {reference.label}", question.answers.values()) + marks([reference, *others])
    if kind == "graph-free" and (unknown := [one.label for one in others if uses_graph(one) is None]):
        notes.append(f"Not known to use a graph: {listed(unknown)}.")
    return Table(scenario.stem(kind, *names), caption, columns, notes)


def methods_table(scenario: Scenario) -> Table | None:
    """Each method beside the plain training of its model."""
    rows = [(one, question) for question in against_plain_training(scenario) for one in question.answers]
    if not rows:
        return None
    trained, plain = [one for one, _ in rows], [question.reference for _, question in rows]
    differences = [question.answers[one] for one, question in rows]
    change, interval, *verdict = comparison_columns(differences)
    columns = [
        model_column(trained),
        Column("Method", [mean_cell(one.accuracy) for one in trained]),
        Column("Plain", [mean_cell(one.accuracy) for one in plain]),
        *[change, interval],
    ]
    notes = comparison_notes("of the same model with plain training (erm)", differences)
    if len(scenario.by_task) > 1:
        worst = [float(np.min(question.by_task(one))) for one, question in rows]
        columns.append(Column("Worst Δ", list(map(points_cell, worst))))
        notes.append("Worst Δ: that of the task where the method does worst.")
    for one, question in rows:
        if others := {
            key: value for key, value in changes(question.reference, one).items() if key != "method"
        }:
            notes.append(f"Beyond plain training, {one.first.method} has {settings_text(others)}.")
    if any(one.model != question.reference.model for one, question in rows):
        verdict.append(words("Plain is", (one.label for one in plain)))
    caption = f"Accuracy (%) with each training method and without it: {scenario.title()}."
    return Table(
        scenario.stem("methods"), caption, columns + verdict, [*dict.fromkeys(notes), *marks(trained + plain)]
    )


def two_value_table(series: Series) -> Table | None:
    """The differences between the two values of a setting that leaves the test samples alone."""
    if len(series.positions) != 2 or any(len(line.points) != 2 for line in series.lines):
        return None
    first, second = series.positions
    try:
        comparisons = compare([(line.points[second], line.points[first]) for line in series.lines])
    except UsageError:  # the setting changes the samples, so nothing can be paired
        return None
    columns = [model_column(series.lines), *comparison_columns(comparisons)]
    ends = [f"{series.axis}={end}{max(line.mark(end) for line in series.lines)}" for end in (second, first)]
    caption = f"Paired differences of {' from '.join(ends)}: {series.title}."
    notes = comparison_notes(f"with {series.axis}={first}", comparisons) + series.notes
    return Table(f"{series.name}-differences", caption, columns, notes)
