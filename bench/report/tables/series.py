"""Tables of accuracy along an axis."""

from dataclasses import replace

import pandas as pd

from faultgraph.bench.report.series import Series, SeriesLine
from faultgraph.bench.report.tables.cells import marked, mean_cell, model_column, spread_cell, spread_note
from faultgraph.bench.tables.table import MISSING, Cell, Column, Table, bold_best


def series_table(series: Series) -> Table:
    columns = [model_column(series.lines)]
    for heading in series.positions:
        columns.append(Column(heading, bold_best([_point_cell(line, heading) for line in series.lines])))
    caption = f"Accuracy (%) against {series.axis}: {series.title}."
    return Table(series.name, caption, columns, [spread_note(series.lines[0]), *series.notes])


def datasets_table(series: Series) -> Table:
    """The table that spans data sets, with a mean for each model that has a result on all of them."""
    table, means = series_table(series), []
    for line in series.lines:
        points = {heading: point.by_seed for heading, point in line.points.items()}
        by_seed = pd.DataFrame(points, columns=list(series.positions), dtype=float).mean(axis=1, skipna=False)
        means.append(spread_cell(by_seed.mean(skipna=False), by_seed.std(skipna=False)))
    return replace(
        table,
        caption=f"Accuracy (%) on each data set: {series.title}.",
        columns=[*table.columns, Column("Mean", bold_best(means))],
        notes=[table.notes[0], "The mean weighs all columns alike.", *table.notes[1:]],
    )


def _point_cell(line: SeriesLine, heading: str) -> Cell:
    if heading not in line.points:
        return Cell(MISSING)
    return marked(mean_cell(line.points[heading].accuracy), line.mark(heading), "saw target")
