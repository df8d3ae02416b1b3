"""Figures that set the models' accuracies side by side."""

import math
from collections.abc import Iterable, Sequence, Sized
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from faultgraph.bench.report.evidence import against_plain_training
from faultgraph.bench.report.figures.sheet import (
    COLUMN,
    GREY,
    PAGE,
    SMALL,
    Plot,
    Sheet,
    text_height,
    text_width,
    wrap,
)
from faultgraph.bench.report.scenarios import BUSY, Contender, Scenario, marks
from faultgraph.bench.report.series import Series
from faultgraph.bench.report.tables.cells import busy_notes, population_notes

# Beyond these, lines and bars can no longer be told apart. The tables hold the rest.
MOST_LINES, MOST_ROWS, MOST_TRIALS = 24, 60, 10
_TICK = {"color": "black", "marker": "|", "linestyle": ""}


def ranking_plot(scenario: Scenario) -> Plot:
    ranked = scenario.ranked[:MOST_ROWS]
    finished = [contender for contender in ranked if not contender.failed]
    guessing = {"commonest class": {"color": GREY, "linestyle": ":"}} if finished else {}
    sheet, axes = _rows_sheet(ranked, {"one seed": _TICK} | guessing)
    for row, contender in enumerate(ranked):
        summary = contender.accuracy
        _draw_row(axes, row, contender, (summary.low, summary.mean, summary.high), contender.by_seed.values())
    lowest = min((min(c.accuracy.min, c.accuracy.low) for c in finished), default=0)
    guess = finished[0].summary("majority_baseline").mean if finished else math.nan
    axes.axvline(100 * guess, color=GREY, linestyle=":", linewidth=0.8)
    axes.set(xlim=(100 * min(lowest, guess) - 3, 102), xlabel="Accuracy (%)")
    caption = f"Mean accuracy with its 95% interval, and the spread over seeds: {scenario.title()}."
    return Plot(scenario.stem("ranking"), caption + _cut(scenario.ranked, MOST_ROWS), sheet)


def methods_plot(scenario: Scenario) -> Plot | None:
    """Each method's difference from plain training, overall and in each task."""
    everything = [
        (one, question) for question in against_plain_training(scenario) for one in question.answers
    ]
    if not (rows := everything[:MOST_ROWS]):
        return None
    sheet, axes = _rows_sheet(
        [one for one, _ in rows], {"one task": _TICK} if len(scenario.by_task) > 1 else {}
    )
    for row, (contender, question) in enumerate(rows):
        found = question.answers[contender]
        tasks = question.by_task(contender) if len(scenario.by_task) > 1 else []
        _draw_row(axes, row, contender, (found.low, found.difference, found.high), tasks)
    axes.axvline(0, color=GREY, linewidth=0.8)
    axes.set_xlabel("Points above plain training")
    caption = f"What each training method adds to accuracy, with its 95% interval: {scenario.title()}."
    return Plot(scenario.stem("methods"), caption + _cut(everything, MOST_ROWS), sheet)


def _rows_sheet(contenders: list[Contender], legend: dict[str, dict[str, str]]) -> tuple[Sheet, Axes]:
    """A figure with a labelled row for each contender."""
    labels = [wrap(contender.label, 1.4) for contender in contenders]
    legend = {"mean, 95% interval": {"color": GREY, "marker": "o"}} | legend
    height = 0.55 + len(labels) * max(0.2, text_height(labels) - 0.01)
    sheet = Sheet(
        COLUMN, height, population_notes(c.accuracy for c in contenders) + marks(contenders), legend
    )
    [axes] = sheet.grid()
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x")
    return sheet, axes


def _draw_row(
    axes: Axes, row: int, contender: Contender, interval: tuple[float, float, float], parts: Iterable[float]
) -> None:
    """A mean between the ends of its interval, over a tick for each of its `parts`."""
    low, mean, high = 100 * np.array(interval)
    if math.isnan(mean):
        place = axes.get_yaxis_transform()
        axes.text(0.02, row, "runs failed", size=SMALL, color=GREY, va="center", transform=place)
        return
    axes.plot([low, high], [row, row], color=contender.style["color"], lw=1.6)
    axes.plot(mean, row, markersize=5, **contender.style)
    ticks = 100 * np.array(list(parts))
    axes.plot(ticks, np.full(len(ticks), row + 0.3), "|", color="black", markersize=3)


def trials_plot(scenario: Scenario) -> Plot:
    contenders, seeds = scenario.contenders[:MOST_LINES], scenario.seeds[:MOST_TRIALS]
    width = COLUMN if len(seeds) * (len(contenders) + 1) <= 40 else PAGE
    sheet = Sheet(width, 2.0, marks(contenders), legend_of(contenders, linestyle=""))
    [axes] = sheet.grid()
    step = 0.8 / len(contenders)
    for place, contender in enumerate(contenders):
        positions = np.arange(len(seeds)) + (place + 0.5) * step - 0.4
        heights = [100 * contender.by_seed.get(seed, math.nan) for seed in seeds]
        # Stems would claim that the axis starts at zero, so the trials are told apart by shading.
        axes.plot(positions, heights, linestyle="", **contender.style)
    for shaded in range(1, len(seeds), 2):
        axes.axvspan(shaded - 0.5, shaded + 0.5, color="#f3f3f3", linewidth=0, zorder=0)
    axes.set_xticks(range(len(seeds)), [str(seed) for seed in seeds])
    axes.set(xlim=(-0.5, len(seeds) - 0.5), xlabel="Trial (seed)")
    _accuracy_axis(axes)
    caption = f"Accuracy in each trial: {scenario.title()}."
    return Plot(scenario.stem("trials"), caption + _cut(scenario.contenders, MOST_LINES), sheet)


def series_plot(series: Series) -> Plot:
    kept = sorted(series.lines, key=lambda line: line.place)[:MOST_LINES]
    lines = [line for line in series.lines if line in kept]
    legend: dict[str, dict[str, Any]] = {
        line.label: line.style | {"linestyle": _dashes(line)} for line in lines
    }
    sheet = Sheet(COLUMN, 2.2, series.notes, legend)
    [axes] = sheet.grid()
    positions = _place_values(axes, series)
    # Lines stand slightly apart, so that equal accuracies do not hide each other.
    step = np.diff(sorted(positions.values())).min() if len(positions) > 1 else 0.0
    shifts = step * min(0.04, 0.2 / len(lines)) * (np.arange(len(lines)) - (len(lines) - 1) / 2)
    for line, shift in zip(lines, shifts, strict=True):
        headings = sorted(line.points, key=positions.__getitem__)
        x = [positions[heading] + shift for heading in headings]
        summaries = [line.points[heading].accuracy for heading in headings]
        mean, deviation = 100 * np.array([(summary.mean, summary.std) for summary in summaries]).T
        axes.plot(x, mean, **legend[line.label])
        ends = np.clip([mean - deviation, mean + deviation], 0, 100)
        axes.vlines(x, *ends, color=line.style["color"], linewidth=0.6)
        for heading, point in zip(headings, zip(x, mean, strict=True), strict=True):
            _annotate(axes, line.mark(heading), point)
    axes.set_xlabel(wrap(series.axis, 2.6))
    _accuracy_axis(axes)
    caption = f"Accuracy against {series.axis}, as mean ± standard deviation over seeds: {series.title}."
    return Plot(series.name, caption + _cut(series.lines, len(lines)), sheet)


def latency_plot(scenario: Scenario) -> Plot | None:
    """One panel per device, since their times cannot be compared."""
    timed = [c for c in scenario.contenders if c.summary("infer_ms").mean > 0]
    shown = timed[:MOST_LINES]
    if len(shown) < 2:
        return None
    devices = list(dict.fromkeys(contender.values("device")[0] for contender in shown))
    notes = population_notes(c.accuracy for c in shown) + busy_notes(shown) + marks(shown)
    legend = {c.label + BUSY * c.busy: c.style | {"linestyle": ""} for c in shown}
    sheet = Sheet(COLUMN, 2.1 * len(devices), notes, legend)
    for device, axes in zip(devices, sheet.grid(len(devices)), strict=True):
        for contender in (c for c in shown if c.values("device")[0] == device):
            latency, accuracy = contender.summary("infer_ms").mean, contender.accuracy
            colour = contender.style["color"]
            axes.plot([latency] * 2, [100 * accuracy.low, 100 * accuracy.high], color=colour, linewidth=0.6)
            axes.plot(latency, 100 * accuracy.mean, markersize=5, **contender.style)
        axes.set_xlabel(f"Latency per sample on {device} (ms)")
        if (spread := axes.dataLim.x1 / axes.dataLim.x0) > 5:
            axes.set_xscale("log")
            axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if spread < 300 else (1,)))
            axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
            axes.xaxis.set_minor_formatter(NullFormatter())
            axes.minorticks_off()
        else:
            axes.xaxis.set_major_locator(MaxNLocator(5))
        _accuracy_axis(axes)
    caption = f"Accuracy, with its 95% interval, against latency: {scenario.title()}."
    return Plot(scenario.stem("latency"), caption + _cut(timed, MOST_LINES), sheet)


def legend_of(contenders: Sequence[Contender], **style: str) -> dict[str, dict[str, str]]:
    return {contender.label: contender.style | style for contender in contenders}


def _accuracy_axis(axes: Axes) -> None:
    low, high = axes.get_ylim()
    margin = max(0.0, 2 - (high - low) / 2)  # a tenth of a point must not fill the figure
    high = min(high + margin, 100 + 0.04 * (100 - low + margin))
    axes.set(ylim=(max(low - margin, -3), high), ylabel="Accuracy (%)")
    axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=True))
    axes.grid(axis="y")


def _place_values(axes: Axes, series: Series) -> dict[str, float]:
    """Numbers stand to scale unless they grow by factors; other values and clean stand at even steps."""
    values = series.positions
    numbers = {name: float(v) for name, v in values.items() if isinstance(v, int | float)}
    order = sorted(numbers, key=numbers.__getitem__) + [name for name in values if name not in numbers]
    positions = {name: float(place) for place, name in enumerate(order)}
    gaps = np.diff(sorted(numbers.values()))
    if len(gaps) and gaps.max() <= 3 * gaps.min():
        beyond = order[len(numbers) :]
        last = max(numbers.values())
        positions = numbers | {name: last + gaps.max() * (step + 1) for step, name in enumerate(beyond)}
    labels = [wrap(name.removesuffix(" dB"), 1.0) for name in order]
    places = np.array([positions[name] for name in order])
    room = 2.7 * np.diff(places).min() / np.ptp(places) if len(places) > 1 else 2.7
    upright = text_width(labels) + 0.04 < room
    every = 1 if upright else math.ceil(text_height(labels) / room)
    axes.set_xticks(places[::every], labels[::every], rotation=0 if upright else 90)
    axes.margins(x=0.2 if len(places) <= 3 else 0.05)
    return positions


def _dashes(line: Contender) -> str:
    return ["-", "--", ":", "-."][line.place % 4]


def _annotate(axes: Axes, mark: str, point: tuple[float, float]) -> None:
    if mark:
        axes.annotate(mark, point, (3, -1), textcoords="offset points", size=SMALL, va="top")


def _cut(everything: Sized, shown: int) -> str:
    return f" It shows {shown} of {len(everything)}; the table has all." if len(everything) > shown else ""
