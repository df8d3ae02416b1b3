"""Accuracy along one axis, the noise level or a swept setting, for a table and a figure alike."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from faultgraph.bench.report.scenarios import (
    Contender,
    Scenario,
    Selection,
    contenders_of,
    decibels,
    joined,
    marks,
    noise_levels,
    settings_text,
    swept_values,
)
from faultgraph.bench.results.grouping import ContenderKey
from faultgraph.bench.results.manifest import Row
from faultgraph.bench.tables.text import listed, setting_text


@dataclass(frozen=True)
class Series:
    """Each contender's line of points by heading. `positions` maps a heading to its value on the axis."""

    name: str
    axis: str
    title: str
    positions: dict[str, Any]
    lines: dict[Contender, dict[str, Selection]]
    notes: list[str]


def noise_series(scenario: Scenario) -> Series | None:
    levels = [*noise_levels(scenario), scenario]
    if len(levels) == 1:
        return None
    contenders = contenders_of(joined(levels), lambda row: row.contender)
    lines = {contender: contender.by(lambda row: decibels(row.snr_db)) for contender in contenders}
    both = scenario.first.noise == "both"
    notes = [f"Noise was added to {'training and test samples' if both else 'the test samples only'}."]
    hardened = [line.name for line in lines if any(row.trained_with_noise for row in line.rows)]
    if hardened and not both:
        notes.append(f"Trained with noise of its own: {listed(hardened)}.")
    positions = {decibels(level.first.snr_db): level.first.snr_db for level in levels}
    notes += marks(levels)
    return Series(scenario.stem("noise"), "SNR (dB)", scenario.title(), positions, lines, notes)


def sweep_series(experiment: list[Scenario]) -> Iterator[Series]:
    """One series per setting swept in the clean scenarios of one data set and split."""
    whole = joined(experiment)
    for key in dict.fromkeys(key for row in whole.rows for key in swept_values(row)):
        yield _sweep(experiment[0], whole, key)


def _sweep(first: Scenario, whole: Selection, key: str) -> Series:
    swept = whole.by(lambda row: key in swept_values(row))[True]
    positions = {setting_text(row.swept[key]): row.swept[key] for row in swept.rows}
    contenders = contenders_of(swept, lambda row: _apart_from(row, key))
    lines = {line: line.by(lambda row: setting_text(row.swept[key])) for line in contenders}
    name = first.stem("sweep", key, sweep=False)
    return Series(name, key, first.title(sweep=False), positions, lines, marks([swept]))


def _apart_from(row: Row, *keys: str) -> ContenderKey:
    """The row's model, with its values of every swept setting but `keys` as the variant."""
    others = {key: value for key, value in swept_values(row).items() if key not in keys}
    return ContenderKey(row.model, settings_text(others))
