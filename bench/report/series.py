"""Accuracy along one axis, such as the noise level or a swept setting, for a table and a figure alike."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

from faultgraph.bench.report.scenarios import (
    Contender,
    Scenario,
    Selection,
    contenders_of,
    corrupted,
    corruption_name,
    decibels,
    experiments,
    joined,
    marks,
    settings_text,
    swept_values,
)
from faultgraph.bench.results.grouping import SAW_TARGET, ContenderKey, grouped
from faultgraph.bench.results.manifest import Row
from faultgraph.bench.tables.text import listed, setting_text


@dataclass(frozen=True, eq=False)
class SeriesLine(Contender):
    """A contender with its rows by heading. If only some `points` saw the target, they carry that mark."""

    points: dict[Any, Selection] = field(default_factory=dict)

    @property
    def saw_target(self) -> bool:
        return all(point.saw_target for point in self.points.values())

    def mark(self, heading: Any) -> str:
        return SAW_TARGET * (self.points[heading].saw_target and not self.saw_target)


@dataclass(frozen=True)
class Series:
    """Lines along an `axis`. `positions` maps each heading of their points to its value on the axis."""

    name: str
    axis: str
    title: str
    positions: dict[str, Any]
    lines: list[SeriesLine]
    notes: list[str]


def noise_series(clean: Scenario) -> Iterator[Series]:
    """Accuracy against the SNR: of white noise, and of each other noise that has several levels."""
    noisy = [one for one in corrupted(clean) if one.first.snr_db is not None]
    for kind, levels in grouped(noisy, lambda one: one.first.corruption).items():
        if kind == "white" or len(levels) > 1:
            levels = [*sorted(levels, key=lambda one: one.first.snr_db or 0.0), clean]
            positions = {decibels(level.first.snr_db): level.first.snr_db for level in levels}
            lines = _lines(joined(levels), lambda row: decibels(row.snr_db))
            more = [] if kind == "white" else [kind]
            name, title = clean.stem("noise", *more), ", ".join([clean.title(), *more])
            yield Series(name, "SNR (dB)", title, positions, lines, _corruption_notes(levels, lines))


def corruption_series(clean: Scenario) -> Series | None:
    """Accuracy under every corruption, if there is more than white noise."""
    tests = [clean, *corrupted(clean)]
    if {one.first.corruption for one in tests} <= {"", "white"}:
        return None
    positions = dict.fromkeys(corruption_name(one.first) for one in tests)
    lines = _lines(joined(tests), corruption_name)
    notes = _corruption_notes(tests, lines)
    return Series(clean.stem("corruptions"), "corruption", clean.title(), positions, lines, notes)


def _corruption_notes(tests: list[Scenario], lines: list[SeriesLine]) -> list[str]:
    if tests[0].first.noise == "both":
        notes = ["Training and test samples were corrupted alike."]
    else:
        hardened = [line.name for line in lines if any(row.trained_with_noise for row in line.rows)]
        notes = ["Only the test samples were corrupted."]
        notes += [f"Trained with noise of its own: {listed(hardened)}."] if hardened else []
    return notes + marks(tests)


def dataset_series(clean: list[Scenario]) -> Series | None:
    """Accuracy on each data set and split, if there are several."""
    if len(experiments(clean)) < 2:
        return None
    splits = list(dict.fromkeys(one.first.split for one in clean))

    def heading(row: Row) -> str:
        return f"{row.dataset}, {row.split}" if len(splits) > 1 else row.dataset

    positions = dict.fromkeys(heading(one.first) for one in clean)
    lines = _lines(joined(clean), heading, apart_from=())
    notes = [*dict.fromkeys(note for one in clean for note in one.dataset.notes), *marks(clean)]
    title = f"{listed(splits)} split{'s' * (len(splits) > 1)}"
    return Series("datasets", "data set", title, positions, lines, notes)


def sweep_series(experiment: list[Scenario]) -> Iterator[Series]:
    """One series per setting swept in the clean scenarios of one data set and split."""
    first = experiment[0]
    for (key,), lines in swept_lines(experiment, 1):
        positions = {text: p.first.swept[key] for line in lines for text, p in line.points.items()}
        name = first.stem("sweep", key, sweep=False)
        yield Series(name, key, first.title(sweep=False), positions, lines, marks(lines))


def swept_lines(experiment: list[Scenario], size: int) -> Iterator[tuple[tuple[str, ...], list[SeriesLine]]]:
    """Each `size` settings that are swept together, with lines whose points are headed by their values."""
    whole = joined(experiment)
    for keys in dict.fromkeys(keys for row in whole.rows for keys in combinations(swept_values(row), size)):
        yield keys, _along(whole, keys)


def _along(whole: Selection, keys: tuple[str, ...]) -> list[SeriesLine]:
    def heading(row: Row) -> Any:
        texts = tuple(setting_text(row.swept[key]) for key in keys)
        return texts if len(keys) > 1 else texts[0]

    return _lines(whole.by(lambda row: swept_values(row).keys() >= set(keys))[True], heading, keys)


def _lines(
    whole: Selection, heading: Callable[[Row], Any], apart_from: tuple[str, ...] | None = None
) -> list[SeriesLine]:
    """A line per contender or, with `apart_from`, per model and values of all other swept settings."""

    def key(row: Row) -> ContenderKey:
        if apart_from is None:
            return row.contender
        others = {key: value for key, value in swept_values(row).items() if key not in apart_from}
        return ContenderKey(row.model, settings_text(others))

    return [
        SeriesLine(c.results, c.numbers, c.key, c.place, c.look, c.by(heading))
        for c in contenders_of(whole, key)
    ]
