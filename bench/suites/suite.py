"""A suite's definition, the study that runs it, and the ways in which a run can depart from it."""

import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self

import xxhash
from pydantic import BaseModel

from faultgraph.bench.errors import UsageError
from faultgraph.bench.results.manifest import SuiteInfo
from faultgraph.bench.study.config import DataConfig
from faultgraph.bench.study.options import LIST_VALUED, PER_DATASET
from faultgraph.bench.study.plan import Plan
from faultgraph.bench.study.study import Study, as_list
from faultgraph.bench.tables.text import listed
from faultgraph.datasets.corruptions import Corruption, find_corruptions
from faultgraph.models.inputs.registry import find_input

CURRENT = Path(__file__).with_name("v1.toml")


class SuiteTask(BaseModel):
    """The tests of some data sets, under `corruptions` or else clean. `pin` is a digest of their samples."""

    data: list[str]
    corruptions: list[str] = []
    pin: str


class Suite(BaseModel):
    """A study without models, and the tasks into which its results are grouped."""

    name: str
    study: dict[str, Any]
    tasks: dict[str, SuiteTask]

    @classmethod
    def current(cls) -> Self:
        return cls(**tomllib.loads(CURRENT.read_text("utf-8")))

    def study_of(self, models: Any, settings: Mapping[str, Any]) -> Study:
        """The study of `models`. Noise levels and corruptions among `settings` join the suite's own."""
        # Repeating one of the suite's values, as unlabelled=0.5 does, must not undo its exceptions to it.
        changes = {key: value for key, value in settings.items() if (key, value) not in self.study.items()}
        if fixed := sorted(changes.keys() & {"data", "models", "split"}):
            raise UsageError(f"The suite decides {fixed[0]}. To choose it yourself, use `faultgraph run`.")
        more = as_list(changes.pop("corruptions", []))
        data = [
            entry | {"corruptions": [*entry.get("corruptions", []), *more]} for entry in self.study["data"]
        ]
        return Study(**self.study | {"data": data, "models": models, "name": "benchmark"}).override(**changes)

    def describe(self, plan: Plan) -> SuiteInfo:
        """What a result folder has to know in order to score the planned run."""
        tests = {
            name: [
                (data.name, each.label, each.snr_db) if each else (data.name, "", None)
                for data, corruptions in _tested(task, plan)
                for each in corruptions
            ]
            for name, task in self.tasks.items()
        }
        inputs = {(trial.model.name, trial.fit.inputs.input) for trial in plan.trials}
        informed = {model for model, name in inputs if {*find_input(name).reads} - {"sample_rate"}}
        return SuiteInfo(
            name=self.name,
            tasks=tests,
            departures=list(self._departures(plan)),
            informed=sorted(informed),
            skipped=plan.skipped,
        )

    def pins(self, plan: Plan) -> dict[str, str]:
        """A digest of each task as it is planned. Samples count by their recorded values and positions."""
        return {
            name: xxhash.xxh3_64_hexdigest(
                repr([list(_content(plan, *tested)) for tested in _tested(task, plan)]).encode()
            )
            for name, task in self.tasks.items()
        }

    def _departures(self, plan: Plan) -> Iterator[str]:
        scope, given = plan.config.scope, plan.config.study.settings
        if (scope.first_seed, scope.seeds) != (0, self.study["seeds"]):
            yield f"its seeds are not the suite's {self.study['seeds']}"
        if moved := [name for name, pin in self.pins(plan).items() if pin != self.tasks[name].pin]:
            keys = [key for key in PER_DATASET if key != "name" and given.get(key) != self.study.get(key)]
            cause = f"the setting of {listed(keys)}" if keys else "other recordings"
            yield f"the samples of {listed(moved)} differ, through {cause}"


def require_one_model(plan: Plan) -> None:
    """Refuses several models, and a sweep, whose best score would have been chosen on the tests."""
    if len(models := plan.config.study.models) > 1:
        raise UsageError(f"A benchmark scores one model; give {listed(models)} a result folder each.")
    for data in plan.config.data:
        if swept := [*data.sweep, *(key for model in data.models for key in model.variant)]:
            searchable = swept[0] not in [*PER_DATASET, *LIST_VALUED, "method"]
            raise UsageError(
                f"A benchmark scores one model, and {swept[0]} has several values. Give one"
                + ", or add --set search=N to choose on validation samples" * searchable
                + "."
            )


def _tested(task: SuiteTask, plan: Plan) -> Iterator[tuple[DataConfig, list[Corruption | None]]]:
    for data in plan.config.data:
        if data.name in task.data:
            yield data, [*find_corruptions(task.corruptions, (), plan.config.datasets[data.name])] or [None]


def _content(plan: Plan, data: DataConfig, corruptions: list[Corruption | None]) -> Iterator[object]:
    dataset, protocol, signals = plan.config.datasets[data.name], data.protocol, data.signals
    yield protocol.window, protocol.nodes, signals.scaling, signals.noise, dataset.sample_rate
    yield [(each.label, each.settings) for each in corruptions if each]
    for task in plan.tasks(data.name, protocol):
        sides = [(task.train, task.train_labels), (task.validation, task.validation_labels)]
        sides += [(each, each.labels(dataset)) for each in [*task.unlabelled.values(), *task.tests.values()]]
        yield task.epoch_samples
        for samples, labels in sides:
            yield sorted(
                zip(samples.ids(dataset).tolist(), (dataset.classes[i] for i in labels), strict=True)
            )
