"""Accuracy along one axis, the noise level or a swept setting, for a table and a figure alike."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from faultgraph.bench.report.scenarios import (
    Contender,
    Scenario,
    Selection,
    decibels,
    grouped,
    marks,
    noise_levels,
    swept_values,
)
from faultgraph.bench.tables.text import listed, setting_text


@dataclass(frozen=True)
class Line:
    """`whole` holds the rows of all `points`, which are keyed by their heading."""

    whole: Contender
    points: dict[str, Selection]


@dataclass(frozen=True)
class Series:
    """`positions` maps each heading to its value on the axis."""

    name: str
    axis: str
    title: str
    positions: dict[str, Any]
    lines: list[Line]
    notes: list[str]


def noise_series(scenario: Scenario) -> Series | None:
    noisy = noise_levels(scenario)
    if not noisy:
        return None
    lines = []
    for contender in scenario.contenders:
        points: dict[str, Selection] = {
            decibels(level.first.snr_db): other
            for level in [*noisy, scenario]
            for other in level.contenders
            if other.name == contender.name
        }
        numbers = [number for point in points.values() for number in point.numbers]
        lines.append(Line(Contender(scenario.results, numbers, contender.variant, contender.place), points))

    both = noisy[0].first.noise == "both"
    notes = [f"Noise was added to {'training and test samples' if both else 'the test samples only'}."]
    hardened = [line.whole.name for line in lines if any(row.trained_with_noise for row in line.whole.rows)]
    if hardened and not both:
        notes.append(f"Trained with noise of its own: {listed(hardened)}.")
    positions = {decibels(level.first.snr_db): level.first.snr_db for level in [*noisy, scenario]}
    notes += marks([line.whole for line in lines])
    return Series(scenario.stem("noise"), "SNR (dB)", scenario.title(), positions, lines, notes)


def sweep_series(experiment: list[Scenario]) -> Iterator[Series]:
    """One series per setting swept in the clean scenarios of one data set and split."""
    first = experiment[0]
    results, rows = first.results, first.results.manifest.rows
    numbers = [number for scenario in experiment for number in scenario.numbers]
    values = {number: swept_values(rows[number]) for number in numbers}
    for key in dict.fromkeys(key for number in numbers for key in values[number]):
        swept = [number for number in numbers if key in values[number]]
        positions = {setting_text(values[number][key]): values[number][key] for number in swept}
        groups = grouped(swept, [(rows[number].model, _others(values[number], key)) for number in swept])
        variants = grouped([others for _, others in groups], [model for model, _ in groups])
        lines = []
        for (model, others), members in groups.items():
            points = grouped(members, [setting_text(values[number][key]) for number in members])
            whole = Contender(results, members, others, variants[model].index(others))
            lines.append(Line(whole, {value: Selection(results, point) for value, point in points.items()}))
        name, notes = first.stem("sweep", key, sweep=False), marks([line.whole for line in lines])
        yield Series(name, key, first.title(sweep=False), positions, lines, notes)


def _others(swept: dict[str, Any], key: str) -> str:
    return ", ".join(f"{other}={setting_text(value)}" for other, value in swept.items() if other != key)
