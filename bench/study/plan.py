"""The flat list of fits and scores that a study comes to."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import product

import torch

from faultgraph.bench.errors import UsageError
from faultgraph.bench.study.config import DataConfig, StudyConfig
from faultgraph.bench.study.keys import Keys, seeded
from faultgraph.bench.study.models import ModelConfig
from faultgraph.bench.study.options import MAX_RUNS
from faultgraph.bench.training.fit import Context, Fit
from faultgraph.bench.training.run import Run, Score
from faultgraph.datasets.corruptions import Corruption, find_corruptions
from faultgraph.datasets.errors import DataError
from faultgraph.datasets.samples import Samples
from faultgraph.datasets.tasks import Task, make_tasks
from faultgraph.models.inputs.registry import find_input
from faultgraph.models.recipe import Recipe


@dataclass(frozen=True, eq=False)
class Trial:
    """One configuration on one fold of a task, with one seed. `scores` has the name of each one's test."""

    data: DataConfig
    model: ModelConfig
    fold: int
    fit: Fit
    scores: list[tuple[str, Score]]


class Plan:
    """A study's trials. Making it splits the data and checks the tasks, but trains nothing.

    A `lenient` plan leaves out the data sets that a model cannot take. `skipped` says why, by model and set.
    """

    def __init__(
        self, config: StudyConfig, device: torch.device, threads: int | None = None, lenient: bool = False
    ) -> None:
        self.config, self.device, self.lenient = config, device, lenient
        self.skipped: dict[str, dict[str, str]] = {}
        self.keys = Keys(self.config, device, threads)
        self.tasks = cache(lambda name, protocol: make_tasks(self.config.datasets[name], protocol))
        self._training_side = cache(lambda task: replace(task, tests={}, unlabelled={}))
        self.trials: list[Trial] = []
        if (count := sum(map(self._count_runs, self.config.data))) > MAX_RUNS:
            raise UsageError(f"The study has {count:,} runs; the limit is {MAX_RUNS:,}. Shorten its lists.")
        for data in self.config.data:
            for model in data.models:
                try:
                    self.trials += list(self._trials(data, model))
                except DataError as error:
                    if not lenient or not find_input(model.treatment.input).reads:
                        raise
                    self.skip(model.name, data.name, str(error))

    def skip(self, model: str, data: str, cause: str) -> None:
        """Leaves out a model's trials on a data set. That is an error unless it has others to go on with."""
        causes = self.skipped.setdefault(model, {})
        causes.setdefault(data, "For a candidate of the search: " * bool(self.config.scope.search) + cause)
        if not self.lenient or len(causes) == len(self.config.datasets):
            raise UsageError(f"{model}: {cause}")
        self.trials = [trial for trial in self.trials if (trial.model.name, trial.data.name) != (model, data)]

    def runs(self) -> list[Run]:
        """Each distinct fit with all its scores. Those with the same features stand together, for caches."""
        groups: dict[object, list[Trial]] = {}
        for trial in self.trials:
            groups.setdefault((trial.fit.task, trial.fit.inputs, trial.fit.noise), []).append(trial)
        fits: dict[str, Fit] = {}
        scores: dict[str, dict[str, Score]] = {}
        for trial in (trial for group in groups.values() for trial in group):
            fits.setdefault(trial.fit.key, trial.fit)
            scores.setdefault(trial.fit.key, {}).update({score.group: score for _, score in trial.scores})
        return [Run(fit, list(scores[key].values())) for key, fit in fits.items()]

    def context(self, fit: Fit) -> Context:
        """What a fit needs in order to run in this process."""
        models = self.config.models
        return Context(
            self.config.datasets[fit.data], models.models[fit.model], models.methods[fit.method], self.device
        )

    def fits(
        self,
        data: DataConfig,
        model: ModelConfig,
        task: Task,
        unlabelled: Samples | None = None,
        noise: Corruption | None = None,
    ) -> list[Fit]:
        """A configuration's fit on the training side of `task`, for each of the study's seeds."""
        channels, scope = len(self.config.datasets[data.name].channels), self.config.scope
        inputs = model.treatment.inputs(data.protocol, channels, data.signals.scaling)
        recipe, side = model.recipe or Recipe(), self._training_side(task)
        plain = Fit("", data.name, model.name, model.settings, inputs, recipe, side, 0, noise=noise)
        fit = replace(
            plain, method=model.method, method_settings=model.method_settings, unlabelled=unlabelled
        )
        kind = self.config.models.methods[model.method].value
        trains = model.method == "erm" or any(map(kind.overrides, ["loss", "before_epoch", "fit"]))
        key, base_key, fits = self.keys.training(fit), "" if trains else self.keys.training(plain), []
        for seed in range(scope.first_seed, scope.first_seed + scope.seeds):
            base = None if trains else replace(plain, key=seeded(base_key, seed), seed=seed)
            fits.append(replace(fit, key=seeded(key, seed), seed=seed, base=base))
        return fits

    def _trials(self, data: DataConfig, model: ModelConfig) -> Iterator[Trial]:
        folds: dict[tuple[str, ...], list[Task]] = {}
        for task in self.tasks(data.name, data.protocol):
            folds.setdefault((task.train_on, *task.tests), []).append(task)
            if self.config.scope.search and not task.validation:
                raise UsageError("search chooses on validation samples, and there are none; raise budget.")
        noises = self._noises(data)
        scored = {each: self.keys.corruption(each) for _, corruptions in noises for each in corruptions}
        for tasks, (noise, corruptions) in product(folds.values(), noises):
            for fold, task in enumerate(tasks):
                for unlabelled, names in self._targets(data, model, task):
                    fits = self.fits(data, model, task, unlabelled, noise)
                    tests = {name: self.keys.test(fits[0], task.tests[name]) for name in names}
                    scores = [
                        (name, Score(task.tests[name], test, corruption, scored[corruption]))
                        for (name, test), corruption in product(tests.items(), corruptions)
                    ]
                    yield from (Trial(data, model, fold, fit, scores) for fit in fits)

    def _targets(
        self, data: DataConfig, model: ModelConfig, task: Task
    ) -> list[tuple[Samples | None, list[str]]]:
        """The unlabelled samples of each fit, with the tests that it serves."""
        needs = self.config.models.methods[model.method].value.needs
        if task.unlabelled and needs != "labels":
            return [(task.unlabelled[name], [name]) for name in task.tests]
        if needs == "unlabelled" or (needs == "domains" and len(task.domains) < 2):
            other = ", or train on several conditions, as split=condition does" * (needs == "domains")
            raise UsageError(
                f"{model.method} needs unlabelled samples of the target, and {data.name} gives it none; "
                f"add --set unlabelled=0.5{other}."
            )
        return [(None, list(task.tests))]

    def _noises(self, data: DataConfig) -> list[tuple[Corruption | None, list[Corruption | None]]]:
        """Each corruption of the training side, with those of the tests that its model serves."""
        dataset = self.config.datasets[data.name]
        found = [None, *find_corruptions(data.signals.corruptions, self.config.scope.snr, dataset)]
        return [(each, [each]) for each in found] if data.signals.noise == "both" else [(None, found)]

    def _count_runs(self, data: DataConfig) -> int:
        tasks = self.tasks(data.name, data.protocol)
        fits = sum(len(self._targets(data, model, task)) for model in data.models for task in tasks)
        return fits * len(self._noises(data)) * self.config.scope.seeds
