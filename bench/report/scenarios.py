"""A study's groups of rows, with the statistics, names and marks that the report shows of them."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from faultgraph.bench import palette
from faultgraph.bench.results.grouping import (
    SAW_TARGET,
    SAW_TARGET_NOTE,
    ContenderKey,
    Key,
    TaskKey,
    group_rows,
    grouped,
)
from faultgraph.bench.results.manifest import DatasetInfo, ModelInfo, Row
from faultgraph.bench.results.study_results import StudyResults
from faultgraph.bench.statistics import Summary, summarise
from faultgraph.bench.tables.text import listed, one_line, setting_text

STAND_IN, FAILED, BUSY = "†", "‡", "*"
STAND_IN_NOTE = f"{STAND_IN} Stand-in: our interpretation, not its authors' model."
PLAIN_TRAINING = "erm"


@dataclass(frozen=True, eq=False)
class Selection:
    """Some rows of a study, by their numbers."""

    results: StudyResults
    numbers: list[int]

    @cached_property
    def rows(self) -> list[Row]:
        return [self.results.manifest.rows[number] for number in self.numbers]

    @property
    def first(self) -> Row:
        return self.rows[0]

    @cached_property
    def failed(self) -> bool:
        return any(row.error for row in self.rows)

    @property
    def saw_target(self) -> bool:
        return any(row.saw_target for row in self.rows)

    @property
    def busy(self) -> bool:
        return True in self.values("busy")

    @cached_property
    def accuracy(self) -> Summary:
        return summarise(self.results, self.numbers)

    @cached_property
    def by_task(self) -> "dict[TaskKey, Selection]":
        return self.by(lambda row: row.task)

    @cached_property
    def by_seed(self) -> dict[int, float]:
        """Each seed's accuracy, averaged over the tasks; NaN if one of them failed."""
        accuracy = self.results.table["accuracy"].to_numpy(float)
        seeds = self.by(lambda row: row.seed)
        return {seed: float(accuracy[part.numbers].mean()) for seed, part in seeds.items()}

    @cached_property
    def seeds(self) -> list[int]:
        return sorted({row.seed for row in self.rows})

    @property
    def confusion(self) -> NDArray[np.int64]:
        """The sum of the rows' confusion matrices. None of the rows may have failed."""
        return np.sum([self.results.scores(number).confusion for number in self.numbers], axis=0)

    def by(self, key: Callable[[Row], Key]) -> "dict[Key, Selection]":
        groups = grouped(self.numbers, lambda number: key(self.results.manifest.rows[number]))
        return {name: Selection(self.results, numbers) for name, numbers in groups.items()}

    def summary(self, measure: str) -> Summary:
        return self.accuracy if measure == "accuracy" else summarise(self.results, self.numbers, measure)

    def values(self, column: str) -> list[Any]:
        """The distinct values of a column of the results, without the missing ones."""
        return list(self.results.table[column].take(self.numbers).dropna().unique())


def joined(selections: Sequence[Selection]) -> Selection:
    return Selection(selections[0].results, [number for part in selections for number in part.numbers])


@dataclass(frozen=True, eq=False)
class Contender(Selection):
    """The rows of one model in one variant.

    `place` numbers the variants of a model from 0, and `look` is the index of its colour and marker.
    """

    key: ContenderKey
    place: int = 0
    look: int = 0

    @property
    def model(self) -> str:
        return self.key.model

    @property
    def info(self) -> ModelInfo:
        return self.results.manifest.models[self.model]

    @property
    def name(self) -> str:
        return str(self.key)

    @property
    def label(self) -> str:
        return self.name + self.marks

    @property
    def marks(self) -> str:
        return STAND_IN * (not self.info.faithful) + FAILED * self.failed + SAW_TARGET * self.saw_target

    @property
    def style(self) -> dict[str, Any]:
        return {"color": palette.colour(self.look), "marker": palette.marker(self.look)}

    @property
    def settings(self) -> dict[str, Any]:
        return self.first.settings | {"input": self.first.input, "method": self.first.method}


def contenders_of(whole: Selection, key: Callable[[Row], ContenderKey]) -> list[Contender]:
    """The rows by `key`. A model's first variant has the model's look, and each further one its own."""
    groups, models = whole.by(key), list(whole.results.manifest.models)
    variants, spare = grouped(groups, lambda name: name.model), count(len(models))
    contenders = []
    for name, part in groups.items():
        place = variants[name.model].index(name)
        look = next(spare) if place else models.index(name.model)
        contenders.append(Contender(whole.results, part.numbers, name, place, look))
    return contenders


@dataclass(frozen=True, eq=False)
class Scenario(Selection):
    """Rows that faced the same test: one data set, split, study-wide sweep and corruption."""

    @cached_property
    def contenders(self) -> list[Contender]:
        return contenders_of(self, lambda row: row.contender)

    @cached_property
    def ranked(self) -> list[Contender]:
        """The most accurate first, and those with failed runs last."""
        return sorted(self.contenders, key=lambda c: 1 if c.failed else -round(c.accuracy.mean, 9))

    @property
    def dataset(self) -> DatasetInfo:
        return self.results.manifest.datasets[self.first.dataset]

    @property
    def clean(self) -> bool:
        return not self.first.corruption

    @property
    def _sweep(self) -> str:
        return settings_text(swept_values(self.first, self.first.sweep_keys))

    @property
    def _corruption(self) -> str:
        """Empty for white noise, which its SNR names."""
        return "" if self.first.corruption == "white" else self.first.corruption

    def title(self, sweep: bool = True) -> str:
        row = self.first
        parts = [row.dataset, f"{row.split} split", self._sweep if sweep else "", self._corruption]
        parts += [] if row.snr_db is None else [f"SNR {decibels(row.snr_db)}"]
        return one_line(", ".join(filter(None, parts)))

    def stem(self, kind: str, *more: str, sweep: bool = True) -> str:
        """A file name that holds what tells this scenario from the study's others."""
        row, manifest = self.first, self.results.manifest
        parts = [
            *[kind, *more],
            row.dataset if len(manifest.datasets) > 1 else "",
            row.split if len({one.first.split for one in scenarios_of(self.results)}) > 1 else "",
            self._sweep if sweep else "",
            self._corruption,
            "" if row.snr_db is None else f"snr {row.snr_db:g}".replace("-", "minus"),
        ]
        return "-".join(re.findall(r"[a-z0-9_]+", " ".join(parts).lower()))[:120]


@lru_cache(maxsize=1)  # the terminal's summary and the report then share their statistics
def scenarios_of(results: StudyResults) -> list[Scenario]:
    groups = group_rows(results.manifest.rows).values()
    return [Scenario(results, [n for numbers in group.values() for n in numbers]) for group in groups]


def experiments(scenarios: Iterable[Scenario]) -> list[list[Scenario]]:
    """The scenarios, grouped by data set and split."""
    return list(grouped(scenarios, lambda one: (one.first.dataset, one.first.split)).values())


def corrupted(clean: Scenario) -> list[Scenario]:
    """The scenarios that corrupt the test samples of a clean one, in the study's order."""
    key = clean.first.scenario
    return [
        one
        for one in scenarios_of(clean.results)
        if not one.clean and one.first.scenario._replace(corruption="", snr_db=None) == key
    ]


def marks(selections: Sequence[Selection]) -> list[str]:
    """The notes without which the numbers of these rows would mislead."""
    manifest, rows = selections[0].results.manifest, joined(selections).rows
    causes = {cause for row in rows if row.optimistic for cause in _optimism(row)}
    applies = {
        **dict.fromkeys(manifest.suite.notes if manifest.suite else [], True),
        "Simulated data.": any(manifest.datasets[row.dataset].simulated for row in rows),
        **dict.fromkeys(sorted(causes, reverse=True), True),
        STAND_IN_NOTE: any(not manifest.models[row.model].faithful for row in rows),
        f"{FAILED} Has failed runs, which no mean hides.": any(row.error for row in rows),
        SAW_TARGET_NOTE: any(row.saw_target for row in rows),
    }
    unnamed = [row for row in rows if row.method != PLAIN_TRAINING and "method" not in row.variant_keys]
    return [note for note, true in applies.items() if true] + [
        f"Trained with {method}: {listed(dict.fromkeys(row.model for row in trained))}."
        for method, trained in grouped(unnamed, lambda row: row.method).items()
    ]


def _optimism(row: Row) -> list[str]:
    """Why an optimistic row is so."""
    causes = []
    if row.split == "random":
        causes.append(
            "Optimistic split: training and test samples are drawn at random from the same recordings."
        )
    if row.settings.get("scaling") == "recording":
        causes.append("Optimistic scaling: whole recordings were scaled, test samples included.")
    return causes or ["Optimistic data: its windows came ready cut, and may overlap across the split."]


def swept_values(row: Row, keys: Sequence[str] | None = None) -> dict[str, Any]:
    """The row's values of `keys`, or of all swept settings, but for the split, which titles name anyway."""
    keys = row.sweep_keys + row.variant_keys if keys is None else keys
    return {key: row.swept[key] for key in keys if key != "split"}


def settings_text(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{key}={setting_text(value)}" for key, value in settings.items())


def task_name(row: Row) -> str:
    return one_line(f"{row.train_on} → {row.test_on}" if row.split == "transfer" else row.test_on) or "all"


def corruption_name(row: Row) -> str:
    level = "" if row.snr_db is None else decibels(row.snr_db)
    return one_line(f"{row.corruption} {level}") or "clean"


def decibels(snr_db: float | None) -> str:
    return "clean" if snr_db is None else f"{snr_db:g} dB".replace("-", "−")
