"""A study's rows, grouped as the report shows them, with the marks that must follow their numbers."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, TypeVar

from faultgraph.bench.report import palette
from faultgraph.bench.results.manifest import DatasetInfo, ModelInfo, Row
from faultgraph.bench.results.study_results import StudyResults
from faultgraph.bench.statistics import Summary, summarise
from faultgraph.bench.tables.text import one_line

STAND_IN, FAILED = "†", "‡"

Task = tuple[str, str]
Item = TypeVar("Item")
Key = TypeVar("Key")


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
        return self.results.manifest.rows[self.numbers[0]]

    @cached_property
    def failed(self) -> bool:
        return any(row.error for row in self.rows)

    @cached_property
    def accuracy(self) -> Summary:
        return summarise(self.results, self.numbers)

    @cached_property
    def tasks(self) -> list[Task]:
        return list(dict.fromkeys((row.train_on, row.test_on) for row in self.rows))

    @cached_property
    def seeds(self) -> list[int]:
        return sorted({row.seed for row in self.rows})

    def summary(self, measure: str) -> Summary:
        return self.accuracy if measure == "accuracy" else summarise(self.results, self.numbers, measure)

    def values(self, column: str) -> list[Any]:
        """The distinct values that the rows which have not failed have in a column of the results."""
        return list(self.results.table[column].take(self.numbers).dropna().unique())


@dataclass(frozen=True, eq=False)
class Contender(Selection):
    """The rows of one model in one variant. `place` is the variant's among the model's."""

    variant: str = ""
    place: int = 0

    @property
    def model(self) -> str:
        return self.first.model

    @property
    def info(self) -> ModelInfo:
        return self.results.manifest.models[self.model]

    @property
    def name(self) -> str:
        return one_line(f"{self.model} ({self.variant})" if self.variant else self.model)

    @property
    def label(self) -> str:
        return self.name + self.marks

    @property
    def marks(self) -> str:
        return STAND_IN * (not self.info.faithful) + FAILED * self.failed

    @property
    def style(self) -> dict[str, Any]:
        index = list(self.results.manifest.models).index(self.model)
        return {"color": palette.colour(index), "marker": palette.marker(index + self.place)}

    @cached_property
    def by_task(self) -> dict[Task, Selection]:
        groups = grouped(self.numbers, [(row.train_on, row.test_on) for row in self.rows])
        return {task: Selection(self.results, numbers) for task, numbers in groups.items()}

    @cached_property
    def by_seed(self) -> dict[int, float]:
        """Each seed's accuracy, averaged over the tasks; NaN if one of them failed."""
        accuracy = self.results.table["accuracy"].to_numpy(float)
        groups = grouped(self.numbers, [row.seed for row in self.rows])
        return {seed: float(accuracy[numbers].mean()) for seed, numbers in groups.items()}


@dataclass(frozen=True, eq=False)
class Scenario(Selection):
    """Rows that faced the same test: one data set, split, study-wide sweep and noise level."""

    @cached_property
    def contenders(self) -> list[Contender]:
        groups = grouped(self.numbers, [(row.model, row.variant) for row in self.rows])
        variants = grouped([variant for _, variant in groups], [model for model, _ in groups])
        return [
            Contender(self.results, numbers, variant, variants[model].index(variant))
            for (model, variant), numbers in groups.items()
        ]

    @cached_property
    def ranked(self) -> list[Contender]:
        """The most accurate first, and those with failed runs last."""
        return sorted(self.contenders, key=lambda c: 1 if c.failed else -round(c.accuracy.mean, 9))

    @property
    def dataset(self) -> DatasetInfo:
        return self.results.manifest.datasets[self.first.dataset]

    @property
    def clean(self) -> bool:
        return self.first.snr_db is None

    @property
    def experiment(self) -> tuple[str, str]:
        return self.first.dataset, self.first.split

    @property
    def _sweep(self) -> str:
        return ", ".join(part for part in self.first.sweep.split(", ") if not part.startswith("split="))

    def title(self, sweep: bool = True) -> str:
        row = self.first
        parts = [row.dataset, f"{row.split} split", self._sweep if sweep else ""]
        parts += [] if self.clean else [f"SNR {decibels(row.snr_db)}"]
        return one_line(", ".join(filter(None, parts)))

    def stem(self, kind: str, *more: str, sweep: bool = True) -> str:
        """A file name that holds what tells this scenario from the study's others."""
        row = self.first
        experiments = {scenario.experiment for scenario in scenarios_of(self.results)}
        parts = [
            *[kind, *more],
            row.dataset if len({dataset for dataset, _ in experiments}) > 1 else "",
            row.split if len({split for _, split in experiments}) > 1 else "",
            self._sweep if sweep else "",
            "" if self.clean else f"snr {row.snr_db:g}".replace("-", "minus"),
        ]
        return "-".join(re.findall(r"[a-z0-9_]+", " ".join(parts).lower()))[:120]

    def find(self, base: str) -> Contender | None:
        return next((contender for contender in self.contenders if contender.info.base == base), None)


@lru_cache(maxsize=1)  # the terminal's summary and the report then share their statistics
def scenarios_of(results: StudyResults) -> list[Scenario]:
    rows = results.manifest.rows
    groups = grouped(range(len(rows)), [(row.dataset, row.split, row.sweep, row.snr_db) for row in rows])
    return [Scenario(results, numbers) for numbers in groups.values()]


def noise_levels(scenario: Scenario) -> list[Scenario]:
    """A clean scenario under noise, from the loudest noise to the faintest."""
    key = (scenario.experiment, scenario.first.sweep)
    noisy = [
        s for s in scenarios_of(scenario.results) if not s.clean and (s.experiment, s.first.sweep) == key
    ]
    return sorted(noisy, key=lambda s: s.first.snr_db or 0.0)


def marks(selections: Sequence[Selection]) -> list[str]:
    """The notes without which the numbers of these rows would mislead."""
    manifest = selections[0].results.manifest
    rows = [row for selection in selections for row in selection.rows]
    optimistic = [row for row in rows if row.optimistic]
    applies = {
        "Simulated data.": any(manifest.datasets[name].simulated for name in {row.dataset for row in rows}),
        "Optimistic split: training and test samples are drawn at random from the same recordings.": any(
            row.split == "random" for row in optimistic
        ),
        "Optimistic scaling: whole recordings were scaled, test samples included.": any(
            row.split != "random" or row.settings.get("scaling") == "recording" for row in optimistic
        ),
        f"{STAND_IN} Stand-in: our interpretation, not its authors' model.": any(
            not manifest.models[name].faithful for name in {row.model for row in rows}
        ),
        f"{FAILED} Has failed runs, which no mean hides.": any(row.error for row in rows),
    }
    return [note for note, true in applies.items() if true]


def swept_values(row: Row) -> dict[str, Any]:
    """Without the values that a search chose, and the split, whose values are experiments of their own."""
    named = f", {row.sweep}, {row.variant}"
    return {key: value for key, value in row.swept.items() if f", {key}=" in named and key != "split"}


def task_name(task: Task) -> str:
    train_on, test_on = task
    if train_on == test_on or train_on == "others" or test_on.startswith("fold "):
        return one_line(test_on) or "all"
    return one_line(f"{train_on} → {test_on}")


def decibels(snr_db: float | None) -> str:
    return "clean" if snr_db is None else f"{snr_db:g} dB".replace("-", "−")


def grouped(items: Iterable[Item], keys: Iterable[Key]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = {}
    for item, key in zip(items, keys, strict=True):
        groups.setdefault(key, []).append(item)
    return groups
