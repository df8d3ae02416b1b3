"""The critical-difference diagram of Demšar (2006)."""

import math

from matplotlib.ticker import MaxNLocator

from faultgraph.bench.report.figures.accuracy import MOST_ROWS
from faultgraph.bench.report.figures.sheet import (
    COLUMN,
    EDGE,
    PAGE,
    SMALL,
    Plot,
    Sheet,
    text_height,
    text_width,
    wrap,
)
from faultgraph.bench.report.scenarios import Scenario, marks
from faultgraph.bench.report.tables.cells import p_text
from faultgraph.bench.statistics import NOT_ENOUGH_EVIDENCE, friedman_ranks

# Inches below the top: the ruler and the axis of ranks. Then the step from one bar to the next.
_RULER, _AXIS, _BAR = 0.11, 0.36, 0.06


def critical_difference_plot(scenario: Scenario) -> Plot | None:
    if len(scenario.by_task) < 2 or not 2 <= sum(not c.failed for c in scenario.contenders) <= MOST_ROWS:
        return None
    ranking = friedman_ranks(scenario.results, scenario.numbers)
    if math.isnan(ranking.critical_difference):
        return None
    contenders = {contender.key: contender for contender in scenario.contenders}
    ranks, models = ranking.mean_ranks, len(ranking.mean_ranks)
    labels = [wrap(f"{contenders[key].label} ({rank:.1f})", 1.8) for key, rank in ranks.items()]
    side, step = text_width(labels) + 3 * EDGE, max(0.15, text_height(labels) - 0.02)
    width = COLUMN if COLUMN - 2 * side >= max(1.2, 0.1 * models) else PAGE
    first_label = _AXIS + 0.16 + _BAR * len(ranking.groups)
    half = math.ceil(models / 2)
    height = first_label + step * (half - 0.5) + EDGE

    p = p_text(ranking.p).replace("<", "< ")
    test = f"Friedman p {p if '<' in p else '= ' + p} over {ranking.blocks} independent test sets"
    if ranking.verdict == NOT_ENOUGH_EVIDENCE:
        test += f": {NOT_ENOUGH_EVIDENCE}"
    notes = [f"{test}. CD: critical difference."]
    if ranking.left_out:
        notes.append(f"Left out: {', '.join(contenders[key].label for key in ranking.left_out)}.")
    sheet = Sheet(width, height, notes + marks(scenario.contenders))
    axes = sheet.place(0, 0, width, height)
    axes.set(xlim=(0, width), ylim=(height, 0))
    axes.set_axis_off()

    def at(rank: float) -> float:
        return side + (rank - 1) / (models - 1) * (width - 2 * side)

    axes.plot([at(1), at(models)], [_AXIS] * 2, color="black", linewidth=0.7)
    ruler = [at(1), min(at(1 + ranking.critical_difference), at(models))]
    tip = "|" if 1 + ranking.critical_difference <= models else ">"  # it may be longer than the axis
    axes.plot(ruler, [_RULER] * 2, color="black", linewidth=0.9, marker="|", markevery=[0])
    axes.plot(ruler[1], _RULER, color="black", marker=tip)
    axes.text(at(1) - 0.06, _RULER, f"CD {ranking.critical_difference:.1f}", ha="right", va="center")
    fitting = int((width - 2 * side) / 0.2)
    for rank in {1, *MaxNLocator(fitting, steps=[1, 2, 5, 10], integer=True).tick_values(1, models)}:
        if 1 <= rank <= models and (rank == 1 or at(rank) - at(1) > 0.09):
            axes.plot([at(rank)] * 2, [_AXIS - 0.035, _AXIS], color="black", linewidth=0.7)
            axes.text(at(rank), _AXIS - 0.05, f"{rank:.0f}", ha="center", va="bottom", size=SMALL)
    for place, ((key, rank), label) in enumerate(zip(ranks.items(), labels, strict=True)):
        left = place < half
        y = first_label + step * (place if left else models - 1 - place)
        end = side - EDGE if left else width - side + EDGE
        style = contenders[key].style
        axes.plot([at(rank), at(rank), end], [_AXIS, y, y], markevery=[0], linewidth=0.9, **style)
        axes.text(end + (-0.03 if left else 0.03), y, label, ha="right" if left else "left", va="center")
    for place, group in enumerate(ranking.groups):
        ends = [at(ranks[group[0]]) - 0.02, at(ranks[group[-1]]) + 0.02]
        axes.plot(ends, [_AXIS + 0.1 + _BAR * place] * 2, color="black", linewidth=2)
    caption = (
        "Mean rank across test sets, where 1 is best. A bar joins models that Nemenyi's test does not "
        f"separate: {scenario.title()}."
    )
    return Plot(scenario.stem("critical-difference"), caption, sheet)
