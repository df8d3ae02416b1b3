"""Statistics as cells and columns, so that each reads the same in every table."""

import math
from collections.abc import Iterable

from faultgraph.bench.report.scenarios import Contender, Selection
from faultgraph.bench.statistics import Difference, Summary
from faultgraph.bench.tables.table import MISSING, Cell, Column, bold_best, number, words
from faultgraph.bench.tables.text import count


def model_column(contenders: Iterable[Contender]) -> Column:
    return words("Model", (contender.label for contender in contenders))


def mean_cell(summary: Summary) -> Cell:
    """Mean ± deviation in percent."""
    mean, deviation = 100 * summary.mean, 100 * summary.std
    if summary.failed_seeds:
        text = f"failed {summary.failed_seeds}/{summary.seeds}"
    elif math.isnan(mean):
        text = MISSING
    else:
        text = f"{mean:.1f}" if math.isnan(deviation) else f"{mean:.1f} ± {deviation:.1f}"
    return Cell(text, {"mean": mean, "sd": deviation})


def mean_column(header: str, selections: Iterable[Selection | None], measure: str = "accuracy") -> Column:
    cells = [
        mean_cell(selection.summary(measure)) if selection else Cell(MISSING) for selection in selections
    ]
    return Column(header, bold_best(cells))


def interval_cell(low: float, high: float, signed: bool = False) -> Cell:
    ends = [points(end) if signed else f"{100 * end:.1f}" for end in (low, high)]
    return Cell(MISSING if math.isnan(low) else " to ".join(ends), {"low": 100 * low, "high": 100 * high})


def points(difference: float) -> str:
    return f"{100 * difference:+z.1f}".replace("-", "−")


def p_text(p: float) -> str:
    return MISSING if math.isnan(p) else "<0.001" if p < 0.001 else f"{p:.3f}"


def comparison_columns(differences: Iterable[Difference]) -> list[Column]:
    def cells(found: Difference) -> list[Cell]:
        change = MISSING if math.isnan(found.difference) else points(found.difference)
        effect = number(found.effect_size, "z.2f")
        return [
            Cell(change, {"": 100 * found.difference}),
            interval_cell(found.low, found.high, signed=True),
            Cell(effect.text.replace("-", "−"), effect.values),
            Cell(p_text(found.p_holm), {"": found.p_holm}),
            Cell(found.verdict),
        ]

    headers = ["Δ", "95% interval", "h", "p", "Verdict"]
    columns = zip(headers, zip(*map(cells, differences), strict=True), strict=True)
    return [Column(header, column, prose=header == "Verdict") for header, column in columns]


def comparison_note(reference: str) -> str:
    return (
        f"Δ: accuracy minus that {reference}, in points on the same samples, with its unadjusted interval. "
        "h: Cohen's effect size. p and the verdict are after Holm's correction."
    )


def spread_note(selection: Selection) -> str:
    seeds = len(selection.seeds)
    return f"Mean ± standard deviation over {count(seeds, 'seed')}." if seeds > 1 else "One seed."
