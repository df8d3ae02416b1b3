"""How rows of results are grouped and paired, for the statistics, the report and the gate alike."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeVar

from pydantic import BaseModel

from faultgraph.bench.errors import UsageError
from faultgraph.bench.tables.text import one_line

SAW_TARGET = "§"
SAW_TARGET_NOTE = f"{SAW_TARGET} Saw unlabelled samples of the target."

Item = TypeVar("Item")
Key = TypeVar("Key")


class ScenarioKey(NamedTuple):
    """What rows that faced the same test have in common."""

    dataset: str
    split: str
    sweep: str
    corruption: str
    snr_db: float | None

    def __str__(self) -> str:
        level = "" if self.snr_db is None else f"{self.snr_db:g} dB"
        corruption = "" if self.corruption == "white" else self.corruption
        return ", ".join(filter(None, [self.dataset, self.split, self.sweep, corruption, level]))


class TaskKey(NamedTuple):
    """The names of a task's training side and test set."""

    train_on: str
    test_on: str

    def __str__(self) -> str:
        return self.test_on if self.train_on == self.test_on else f"{self.train_on} -> {self.test_on}"


class ContenderKey(NamedTuple):
    """A model in one variant, which is one line of a table."""

    model: str
    variant: str

    def __str__(self) -> str:
        return one_line(f"{self.model} ({self.variant})" if self.variant else self.model)


class RowKey(BaseModel):
    """The fields that tell one row of results from the others, in a study and in a stored baseline."""

    dataset: str
    split: str
    sweep: str = ""
    corruption: str = ""
    snr_db: float | None = None
    train_on: str
    test_on: str
    model: str
    variant: str = ""
    seed: int

    @property
    def scenario(self) -> ScenarioKey:
        return ScenarioKey(self.dataset, self.split, self.sweep, self.corruption, self.snr_db)

    @property
    def task(self) -> TaskKey:
        return TaskKey(self.train_on, self.test_on)

    @property
    def contender(self) -> ContenderKey:
        return ContenderKey(self.model, self.variant)


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """The items by their keys, both in order of appearance."""
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def group_rows(
    rows: Sequence[RowKey], numbers: Iterable[int] | None = None
) -> dict[ScenarioKey, dict[ContenderKey, list[int]]]:
    """The numbers of all `rows`, or those in `numbers`, by scenario and then by contender."""
    scenarios = grouped(range(len(rows)) if numbers is None else numbers, lambda n: rows[n].scenario)
    return {key: grouped(members, lambda n: rows[n].contender) for key, members in scenarios.items()}


def pair_rows(
    first: Iterable[Item], second: Iterable[Item], row_of: Callable[[Item], RowKey]
) -> list[tuple[Item, Item]]:
    """The two sides' rows with the same task and seed, ordered by task and then by seed.

    The sides may differ in contender, sweep or corruption. Whether they share samples is not checked here.
    """

    def order(item: Item) -> tuple[object, ...]:
        row = row_of(item)
        return row.dataset, row.split, row.task, row.seed, row.corruption, str(row.snr_db), row.sweep

    one, other = sorted(first, key=order), sorted(second, key=order)
    if [row_of(item).seed for item in one] != [row_of(item).seed for item in other]:
        raise UsageError("A paired difference needs the same tasks and seeds on both sides.")
    return list(zip(one, other, strict=True))
