"""Loss and accuracy from epoch to epoch."""

from itertools import product
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from faultgraph.bench.report.figures.accuracy import MOST_LINES, legend_of
from faultgraph.bench.report.figures.sheet import COLUMN, GREY, PAGE, Plot, Sheet
from faultgraph.bench.report.scenarios import Contender, marks
from faultgraph.bench.report.showcase import Showcase

MOST_SEEDS = 10
# With one label a class there is no validation side.
_NAMES = {"train": "Training", "validation": "Validation"}

Curves = dict[str, NDArray[np.float64]]


def curves_plot(showcase: Showcase, contender: Contender) -> Plot | None:
    """One model's training and validation, a line per seed."""
    curves = _curves(showcase, contender)
    if not curves:
        return None
    sides: dict[str, dict[str, Any]] = {
        "train": {"color": GREY, "linestyle": "--"},
        "validation": {"color": contender.style["color"]},
    }
    styles = {side: style for side, style in sides.items() if f"{side}_loss" in curves}
    legend = {f"{_NAMES[side].lower()}, {contender.label}": style for side, style in styles.items()}
    sheet = Sheet(COLUMN, 2.9, marks([contender]), legend)
    panels = sheet.grid(2, sharex=True)
    for axes, measure in zip(panels, ("loss", "accuracy"), strict=True):
        for side, style in styles.items():
            _draw(axes, curves[f"{side}_{measure}"], linewidth=0.8, **style)
        _label(axes, measure.capitalize())
    panels[-1].set_xlabel("Epoch")
    sheet.figure.align_ylabels()
    caption = f"Training of {contender.label}, with a line per seed: {showcase.title}."
    return Plot(showcase.scenario.stem("curves", contender.name), caption, sheet)


def all_curves_plot(showcase: Showcase) -> Plot | None:
    found = {c: curves for c in showcase.scenario.contenders[:MOST_LINES] if (curves := _curves(showcase, c))}
    if len(found) < 2:
        return None
    sheet = Sheet(PAGE, 3.4, marks(list(found)), legend_of(list(found)))
    sides = [side for side in _NAMES if all(f"{side}_loss" in curves for curves in found.values())]
    panels = sheet.grid(2, len(sides), sharex=True)
    for axes, (measure, side) in zip(panels, product(("loss", "accuracy"), sides), strict=True):
        name = f"{side}_{measure}"
        for place, (contender, curves) in enumerate(found.items()):
            every = max(1, curves[name].shape[1] // 5)
            mean = curves[name].mean(0, keepdims=True)
            _draw(
                axes, mean, linewidth=0.9, markersize=3, markevery=(place % every, every), **contender.style
            )
        _label(axes, f"{_NAMES[side]} {measure}")
    for axes in panels[len(sides) :]:
        axes.set_xlabel("Epoch")
    caption = f"Training of every network, as the mean over seeds: {showcase.title}."
    return Plot(showcase.scenario.stem("curves"), caption, sheet)


def _curves(showcase: Showcase, contender: Contender) -> Curves:
    """Each curve as `[seeds, epochs]`, with accuracies in percent."""
    rows = list(showcase.seeds(contender).values())[:MOST_SEEDS]
    runs = [contender.results.record(row).group("curve") for row in rows]
    return {
        name: np.stack([run[name] for run in runs]) * (100 if "accuracy" in name else 1)
        for name in (runs[0] if runs else [])
    }


def _draw(axes: Axes, curves: NDArray[np.float64], **style: Any) -> None:
    epochs = curves.shape[1]
    if epochs == 1:
        style.setdefault("marker", ".")
    axes.plot(np.arange(1, epochs + 1), curves.T, **style)


def _label(axes: Axes, name: str) -> None:
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))
    axes.grid(axis="y")
    if "ccuracy" in name:
        axes.set(ylabel=f"{name} (%)", ylim=(-3, 103), yticks=[0, 25, 50, 75, 100])
        return
    # One diverging epoch would flatten every other curve, so large losses get a logarithmic scale.
    if axes.dataLim.y1 > 10:
        axes.set_yscale("symlog", linthresh=1)
        decades = int(np.log10(axes.dataLim.y1))
        ticks = [0, *10.0 ** np.arange(0, decades + 1, 1 + decades // 5)]
        axes.set_yticks(ticks, [f"{tick:g}" for tick in ticks])
    else:
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.set_ylabel(name)
    axes.set_ylim(bottom=0)
