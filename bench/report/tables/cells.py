"""Statistics as cells and columns, so that each reads the same in every table."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

from faultgraph.bench.report.scenarios import BUSY, Contender, Selection
from faultgraph.bench.statistics import Difference, Summary
from faultgraph.bench.tables.table import MISSING, Cell, Column, bold_best, measured, number, words
from faultgraph.bench.tables.text import count


def model_column(contenders: Iterable[Contender]) -> Column:
    return words("Model", (contender.label for contender in contenders))


def spread_cell(mean: float, deviation: float) -> Cell:
    """Mean ± deviation of a share, in percent."""
    text = f"{100 * mean:.1f}" + ("" if math.isnan(deviation) else f" ± {100 * deviation:.1f}")
    return Cell(MISSING if math.isnan(mean) else text, {"mean": 100 * mean, "sd": 100 * deviation})


def mean_cell(summary: Summary) -> Cell:
    cell = spread_cell(summary.mean, summary.std)
    return (
        replace(cell, text=f"failed {summary.failed_seeds}/{summary.seeds}") if summary.failed_seeds else cell
    )


def mean_column(header: str, selections: Iterable[Selection | None], measure: str = "accuracy") -> Column:
    cells = [
        mean_cell(selection.summary(measure)) if selection else Cell(MISSING) for selection in selections
    ]
    return Column(header, bold_best(cells))


def marked(cell: Cell, mark: str, meaning: str) -> Cell:
    """The cell with `mark`, if there is one, after its number. CSV gets a column for the `meaning`."""
    return replace(cell, text=cell.text + mark, values=cell.values | {meaning: 1}) if mark else cell


def time_column(header: str, contenders: Iterable[Contender], measure: str) -> Column:
    times = [(measured(contender.summary(measure).mean), contender.busy) for contender in contenders]
    return Column(
        header, [marked(cell, BUSY * (busy and cell.text != MISSING), "busy") for cell, busy in times]
    )


def busy_notes(contenders: Iterable[Contender]) -> list[str]:
    note = f"{BUSY} Timed while the machine was busy with other work."
    return [note] if any(contender.busy for contender in contenders) else []


def interval_cell(low: float, high: float, signed: bool = False) -> Cell:
    ends = [points(end) if signed else f"{100 * end:.1f}" for end in (low, high)]
    return Cell(MISSING if math.isnan(low) else " to ".join(ends), {"low": 100 * low, "high": 100 * high})


def points(difference: float) -> str:
    return f"{100 * difference:+z.1f}".replace("-", "−")


def p_text(p: float) -> str:
    return MISSING if math.isnan(p) else "<0.001" if p < 0.001 else f"{p:.3f}"


def points_cell(difference: float) -> Cell:
    return Cell(MISSING if math.isnan(difference) else points(difference), {"": 100 * difference})


def comparison_columns(differences: Iterable[Difference]) -> list[Column]:
    def cells(found: Difference) -> list[Cell]:
        effect = number(found.effect_size, "z.2f")
        return [
            points_cell(found.difference),
            interval_cell(found.low, found.high, signed=True),
            Cell(effect.text.replace("-", "−"), effect.values),
            Cell(p_text(found.p_holm), {"": found.p_holm}),
            Cell(found.verdict),
        ]

    headers = ["Δ", "95% interval", "h", "p", "Verdict"]
    columns = zip(headers, zip(*map(cells, differences), strict=True), strict=True)
    return [Column(header, column, prose=header == "Verdict") for header, column in columns]


def comparison_notes(reference: str, differences: Iterable[Difference]) -> list[str]:
    return [
        f"Δ: accuracy minus that {reference}, in points on the same samples, with its unadjusted interval. "
        "h: Cohen's effect size. p and the verdict are after Holm's correction.",
        *population_notes(differences),
    ]


def population_notes(estimates: Iterable[Summary | Difference]) -> list[str]:
    """What the intervals of these summaries or differences speak of."""
    populations = dict.fromkeys(estimate.population for estimate in estimates if estimate.population)
    return [f"Intervals are for what is expected over {population}." for population in populations]


def spread_note(selection: Selection) -> str:
    seeds = len(selection.seeds)
    return f"Mean ± standard deviation over {count(seeds, 'seed')}." if seeds > 1 else "One seed."


def device_column(contenders: Sequence[Contender]) -> list[Column]:
    """A column of devices if there are several, since their times cannot be compared."""
    devices = [", ".join(contender.values("device")) for contender in contenders]
    return [words("Device", (d or MISSING for d in devices))] if len(set(devices) - {""}) > 1 else []
