"""A benchmark from start to end: a study of one model on the suite, and its score."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rich.console import Console

from faultgraph.bench.execution.resources import Resources
from faultgraph.bench.results.manifest import Manifest
from faultgraph.bench.results.store import SCORE
from faultgraph.bench.results.study_results import StudyResults
from faultgraph.bench.runner import Runner
from faultgraph.bench.study.study import plain
from faultgraph.bench.suites.standing import BenchmarkScore, standing_of
from faultgraph.bench.suites.suite import Suite, require_one_model


def benchmark(
    model: str | type,
    out: str | Path = "benchmark",
    *,
    device: str | None = None,
    jobs: int | None = None,
    threads: int | None = None,
    scheduler: str | None = None,
    time_limit: float | None = None,
    fresh: bool = False,
    report: bool = True,
    progress: bool = True,
    **settings: Any,
) -> BenchmarkScore:
    """Runs whatever `out` does not yet hold of the suite for `model`, and returns its `score.json`.

    `model` is a name, `file.py:Class` or a class. `settings` are those of a study, such as `method`, `hidden`
    or `seeds`. The other options are those of `faultgraph benchmark`.
    """
    resources = Resources(device, jobs, threads, scheduler, time_limit)
    given = "".join(f", {key}={value!r}" for key, value in plain(settings).items())
    command = f"benchmark({plain(model)!r}{given})  # from faultgraph.bench import benchmark"
    runner = BenchmarkRunner(model, settings, out, resources, fresh)
    return _score(runner.complete(command, Console(stderr=True, quiet=not progress), report))


class SuiteRunner(Runner):
    """The suite's study of some models. It leaves out the data that a model cannot take."""

    lenient = True

    def __init__(
        self,
        models: Any,
        settings: Mapping[str, Any],
        out: str | Path,
        resources: Resources,
        fresh: bool = False,
    ) -> None:
        self.suite = Suite.current()
        super().__init__(self.suite.study_of(models, settings), out, resources, fresh)

    def _manifest(self, command: str) -> Manifest:
        return super()._manifest(command).model_copy(update={"suite": self.suite.describe(self.plan)})


class BenchmarkRunner(SuiteRunner):
    """The suite's study of one model, which also writes its score."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        require_one_model(self.plan)
        self.tables.append(SCORE)

    def _write(self, command: str) -> StudyResults:
        results = super()._write(command)
        self.store.save_file(SCORE, f"{_score(results).model_dump_json(indent=2)}\n".encode())
        return results


def _score(results: StudyResults) -> BenchmarkScore:
    standing = standing_of(results)
    assert standing
    return standing.document(results.manifest)
