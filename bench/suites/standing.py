"""Where a benchmark run stands among the references, and the file that states it."""

from dataclasses import dataclass, replace
from functools import lru_cache
from math import isnan
from typing import Literal

from pydantic import BaseModel

from faultgraph.bench.results.manifest import Manifest, SuiteInfo
from faultgraph.bench.results.study_results import StudyResults
from faultgraph.bench.statistics import Difference, holm_verdicts
from faultgraph.bench.suites.entries import SuiteEntry, entries_of
from faultgraph.bench.suites.references import load_references


class ReferenceScore(BaseModel):
    """A reference's score, and the run's lead with its 95% interval and its verdict after Holm's method."""

    score: float
    difference: float
    interval: tuple[float, float]
    verdict: str


class BenchmarkScore(BaseModel):
    """The content of `score.json`. Scores are from 0 to 100.

    `tasks` has those that the model finished, and `unscored` says why it lacks the others; it then has no
    `score`. `departures` say why a run is not `official`. `place` is among itself and `references`.
    """

    format: Literal["faultgraph-score"] = "faultgraph-score"
    version: Literal[1] = 1
    suite: str
    official: bool
    model: str
    score: float | None
    std: float | None
    interval: tuple[float, float] | None
    place: int | None
    tasks: dict[str, float]
    unscored: dict[str, str]
    departures: list[str]
    seeds: int
    saw_target: bool
    uses_speed_and_geometry: bool
    references: dict[str, ReferenceScore]
    command: str
    versions: dict[str, str]


@dataclass(frozen=True, eq=False)
class Standing:
    """A run's entry beside the references. Without a `task`, the methods are about the overall score."""

    suite: SuiteInfo
    own: SuiteEntry
    references: list[SuiteEntry]

    def differences(self, task: str | None = None) -> dict[SuiteEntry, Difference]:
        """The run less each reference that had the same samples, the best reference first."""
        found = {other: self.own.less(other, task) for other in ranked(self.references, task)}
        paired = {other: difference for other, difference in found.items() if difference}
        return dict(zip(paired, holm_verdicts(list(paired.values())), strict=True))

    def place(self, task: str | None = None) -> tuple[int, int] | None:
        """The run's place, and the number of places."""
        if not (others := [mean_of(other, task) for other in self.references if self.own.less(other, task)]):
            return None
        return 1 + sum(other > mean_of(self.own, task) for other in others), 1 + len(others)

    def document(self, manifest: Manifest) -> BenchmarkScore:
        own, score, place = self.own, self.own.score(), self.place()
        return BenchmarkScore(
            suite=self.suite.name,
            official=not self.suite.departures,
            model=own.name,
            score=_points(score.mean) if score else None,
            std=_points(score.std) if score and not isnan(score.std) else None,
            interval=(_points(score.low), _points(score.high)) if score else None,
            place=place[0] if place else None,
            tasks={task: _points(mean_of(own, task)) for task in own.correct},
            unscored=own.unscored,
            departures=self.suite.departures,
            seeds=len(own.seeds),
            saw_target=own.saw_target,
            uses_speed_and_geometry=own.informed,
            references={
                other.name: ReferenceScore(
                    score=_points(mean_of(other)),
                    difference=_points(found.difference),
                    interval=(_points(found.low), _points(found.high)),
                    verdict=found.verdict,
                )
                for other, found in self.differences().items()
            },
            command=manifest.command,
            versions=manifest.environment["versions"],
        )


@lru_cache(maxsize=1)
def standing_of(results: StudyResults) -> Standing | None:
    """The standing of a benchmark's results, and None for any other study."""
    if not (suite := results.manifest.suite):
        return None
    own = entries_of(results, suite)[0]
    references = [
        replace(each, name=f"{each.name} (reference)") if each.name == own.name else each
        for each in load_references(suite.name)
    ]
    if set(own.seeds) & set(references[0].seeds):  # so that the scores differ by the paired differences
        references = [each.on_seeds(own.seeds) for each in references]
    return Standing(suite, own, references)


def ranked(entries: list[SuiteEntry], task: str | None = None) -> list[SuiteEntry]:
    """The highest score first, and entries without one last."""
    return sorted(entries, key=lambda entry: -mean_of(entry, task))


def mean_of(entry: SuiteEntry, task: str | None = None) -> float:
    """The entry's score, rounded so that equal answers tie, or -1 if it has none."""
    return round(score.mean, 9) if (score := entry.score(task)) else -1


def _points(share: float) -> float:
    return round(100 * share, 4)
