"""A model's answers on a suite, and the scores and paired differences that follow from them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from math import nan

import numpy as np
from numpy.typing import NDArray

from faultgraph.bench.results.grouping import grouped
from faultgraph.bench.results.manifest import SuiteInfo
from faultgraph.bench.results.study_results import StudyResults
from faultgraph.bench.statistics import Difference, Summary
from faultgraph.bench.statistics.comparisons import difference_of
from faultgraph.bench.statistics.crossed import CrossedDifference, CrossedShare, Outcomes, cross
from faultgraph.bench.statistics.outcomes import HELD_OUT, design_of, outcomes
from faultgraph.bench.statistics.summaries import CROSS_VALIDATION

UNITS = "new recordings, bearings or rigs, whichever a task holds out"


@dataclass(frozen=True, eq=False)
class TaskSamples:
    """The samples of all of a task's tests, end to end.

    `weights` make a mean over them the tests' mean balanced accuracy. `units` and `strata` are as in
    `Design`, but per sample, and `cross_validated` says that the units are parts or rigs.
    """

    ids: NDArray[np.uint64]
    units: NDArray[np.uint64]
    weights: NDArray[np.float64]
    strata: NDArray[np.int64]
    cross_validated: bool


@dataclass(frozen=True, eq=False)
class SuiteEntry:
    """A model with its method on a suite. `correct` is `[seeds, samples]` for each task that it finished.

    `unscored` says why it has no score on the others. `informed` marks an input that reads speed and
    geometry, and `developed_on` names the tasks whose data shaped the model.
    """

    name: str
    seeds: list[int]
    samples: dict[str, TaskSamples]
    correct: dict[str, NDArray[np.bool_]]
    unscored: dict[str, str] = field(default_factory=dict)
    saw_target: bool = False
    informed: bool = False
    faithful: bool = True
    official: bool = True
    developed_on: Sequence[str] = ()

    def on_seeds(self, seeds: list[int]) -> "SuiteEntry":
        """The entry with only those of its seeds that are among `seeds`."""
        kept = np.isin(self.seeds, seeds)
        correct = {task: bits[kept] for task, bits in self.correct.items()}
        return replace(self, seeds=[seed for seed in self.seeds if seed in seeds], correct=correct)

    def score(self, task: str | None = None) -> Summary | None:
        """The balanced accuracy on a task or, if it finished all of them, their mean."""
        if not (tasks := self._tasks(task)):
            return None
        by_seed = self._by_seed(tasks)
        influence = CROSS_VALIDATION if any(self.samples[name].cross_validated for name in tasks) else 1
        low, high = CrossedShare(
            *cross(list(self._outcomes(tasks))), self._strata(tasks), influence
        ).interval()
        mean, std = float(by_seed.mean()), float(by_seed.std(ddof=1)) if len(by_seed) > 1 else nan
        ends = float(by_seed.min()), float(by_seed.max()), float(low), float(high)
        return Summary(len(self.seeds), 0, self._size(tasks), False, mean, std, *ends, self._population)

    def less(self, other: "SuiteEntry", task: str | None = None) -> Difference | None:
        """The paired difference on the seeds that both have, if both were scored on the same samples."""
        tasks, one, other = self._tasks(task), self.on_seeds(other.seeds), other.on_seeds(self.seeds)
        if not (tasks and one.seeds and tasks == other._tasks(task)):
            return None
        if not all(np.array_equal(one.samples[name].ids, other.samples[name].ids) for name in tasks):
            return None
        runs = list(map(Outcomes.less, one._outcomes(tasks), other._outcomes(tasks)))
        change = CrossedDifference(*cross(runs), self._strata(tasks))
        means = [float(entry._by_seed(tasks).mean()) for entry in (one, other)]
        return difference_of(change, means, self._size(tasks), one._population)

    @property
    def _population(self) -> str:
        return f"new seeds, and {UNITS}" if len(self.seeds) > 1 else f"{UNITS}, for this seed only"

    def _tasks(self, task: str | None) -> list[str]:
        if task is None:
            return [] if self.unscored else list(self.correct)
        return [task] if task in self.correct else []

    def _outcomes(self, tasks: list[str]) -> Iterator[Outcomes]:
        for task in tasks:
            for seed, bits in zip(self.seeds, self.correct[task], strict=True):
                yield Outcomes(seed, self.samples[task].units, self.samples[task].weights, bits.astype(float))

    def _by_seed(self, tasks: list[str]) -> NDArray[np.float64]:
        return np.mean([self.correct[task] @ self.samples[task].weights for task in tasks], 0).clip(0, 1)

    def _strata(self, tasks: list[str]) -> NDArray[np.int64]:
        _, first = np.unique(np.concatenate([self.samples[task].units for task in tasks]), return_index=True)
        return np.concatenate([self.samples[task].strata for task in tasks])[first]

    def _size(self, tasks: list[str]) -> int:
        return len(np.unique(np.concatenate([self.samples[task].ids for task in tasks])))


def entries_of(results: StudyResults, suite: SuiteInfo) -> list[SuiteEntry]:
    """An entry for each model and method of a study that ran `suite`."""
    rows = results.manifest.rows
    contenders = grouped(range(len(rows)), lambda number: rows[number].contender)
    return [_entry(results, suite, numbers) for numbers in contenders.values()]


def _entry(results: StudyResults, suite: SuiteInfo, numbers: list[int]) -> SuiteEntry:
    rows = results.manifest.rows
    first, seeds = rows[numbers[0]], sorted({rows[number].seed for number in numbers})
    skipped, samples, correct, unscored = suite.skipped.get(first.model, {}), {}, {}, {}
    for task, tests in suite.tasks.items():
        own = [number for number in numbers if suite.task_of(rows[number]) == task]
        causes = [skipped.get(dataset) for dataset, _, _ in tests] + [rows[number].error for number in own]
        if cause := next(filter(None, causes), None):
            unscored[task] = cause
            continue
        own.sort(key=lambda number: (rows[number].dataset, rows[number].corruption, rows[number].task))
        by_seed = [[number for number in own if rows[number].seed == seed] for seed in seeds]
        samples[task] = _samples(results, by_seed[0])
        correct[task] = np.array(
            [np.concatenate([outcomes(results, n, "accuracy").scores for n in each]) for each in by_seed],
            bool,
        )
    name = first.model if first.method == "erm" else f"{first.model} + {first.method}"
    return SuiteEntry(
        *(name, seeds, samples, correct, unscored),
        saw_target=any(rows[number].saw_target for number in numbers),
        informed=first.model in suite.informed,
        faithful=results.manifest.models[first.model].faithful,
        official=not suite.departures,
    )


def _samples(results: StudyResults, tests: list[int]) -> TaskSamples:
    found = [outcomes(results, number, "balanced_accuracy") for number in tests]
    units, design = np.concatenate([each.units for each in found]), design_of(results, tests)
    assert design.strata is not None
    return TaskSamples(
        np.concatenate([np.sort(results.predictions(number).ids) for number in tests]),
        units,
        np.concatenate([each.weights for each in found]) / len(tests),
        design.strata[np.unique(units, return_inverse=True)[1]],
        design.unit in HELD_OUT.values(),
    )
