"""The runs that a study comes to, each under a key of everything that decides its result."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from itertools import product
from typing import Any

import torch
import xxhash

from faultgraph.bench.errors import UsageError
from faultgraph.bench.study import code
from faultgraph.bench.study.contenders import Candidate, Contender, check_names, contenders
from faultgraph.bench.study.options import MAX_RUNS, PER_DATASET, STUDY_WIDE, UNSWEPT, Scope, Signals, pick
from faultgraph.bench.study.sources import load_data, load_model
from faultgraph.bench.study.study import Study
from faultgraph.bench.study.sweeps import Point, expand
from faultgraph.bench.training.run import Run
from faultgraph.bench.training.setup import Setup
from faultgraph.datasets.dataset import Dataset
from faultgraph.datasets.splits import Protocol
from faultgraph.datasets.tasks import Task, make_tasks
from faultgraph.models.recipe import Recipe
from faultgraph.models.settings import unknown_name

LIBRARIES = ("torch", "numpy", "scikit-learn", "dgl")


@dataclass(frozen=True)
class Scenario:
    """One combination of the study-wide lists, with the models as they stand under it."""

    point: Point
    protocol: Protocol
    signals: Signals
    contenders: list[Contender]


@dataclass(frozen=True)
class Cell:
    """One contender on one task. `runs[fold][candidate]` has a run for each seed."""

    data: str
    scenario: Scenario
    contender: Contender
    runs: list[list[list[Run]]]


class Plan:
    """Checks the whole study, the cheap parts first, and loads its data. Trains nothing."""

    def __init__(self, study: Study, device: torch.device) -> None:
        self.study = study
        self.scope = Scope(**pick(Scope, study.settings))
        self.models = {name: load_model(entry["model"]) for name, entry in study.models.items()}
        if self.scope.baseline not in (None, *self.models):
            raise UsageError(unknown_name("baseline model", str(self.scope.baseline), list(self.models)))
        scenarios = [self._scenarios(entry) for entry in study.data]
        self.datasets: dict[str, Dataset] = {}
        pairs: list[tuple[str, Scenario]] = []
        for entry, own in zip(study.data, scenarios, strict=True):
            name = self._load(entry, own, earlier=pairs)
            pairs += [(name, scenario) for scenario in own]

        self.harness_digest = code.digest(code.harness_files())
        self._software = [self.harness_digest, code.kernel_digest(), *map(version, LIBRARIES), device.type]
        self._tasks: dict[tuple[str, Protocol], list[list[tuple[Task, str]]]] = {}
        if (count := sum(self._count(*pair) for pair in pairs)) > MAX_RUNS:
            raise UsageError(f"The study has {count:,} runs; the limit is {MAX_RUNS:,}. Shorten its lists.")
        self.cells = [cell for pair in pairs for cell in self._cells(*pair)]

    def runs(self) -> list[Run]:
        """Each distinct run once. Those with the same features stand together, for the workers' caches."""
        together: dict[object, dict[str, Run]] = {}
        for cell in self.cells:
            for run in (run for fold in cell.runs for seeds in fold for run in seeds):
                together.setdefault((run.task, run.setup.inputs, run.train_snr), {})[run.key] = run
        return list({key: run for runs in together.values() for key, run in runs.items()}.values())

    def key(self, setup: Setup, *more: object) -> str:
        """Covers the model, its code and settings, its input and the software, but no name or path."""
        model = self.models[setup.model]
        settings = model.spec.settings | setup.settings
        classes = len(self.datasets[setup.data].classes)
        built = [model.spec.name, model.digest, settings, asdict(setup.inputs), classes]
        text = json.dumps([self._software, built, more], sort_keys=True, default=repr)
        return xxhash.xxh3_128_hexdigest(text.encode())

    def _load(self, entry: dict[str, Any], own: list[Scenario], earlier: list[tuple[str, Scenario]]) -> str:
        """One data set may stand in a study several times under its name, with different splits."""
        longest = max(scenario.protocol.sample_length for scenario in own)
        dataset = load_data(entry["source"], self.study.settings | entry, longest)
        name = str(entry.get("name", dataset.name))
        known = self.datasets.setdefault(name, replace(dataset, name=name))
        taken = {scenario.protocol.split for data, scenario in earlier if data == name}
        if known.fingerprint != dataset.fingerprint or taken & {scenario.protocol.split for scenario in own}:
            raise UsageError(f"Two data sets are called {name}; give one of them a name of its own.")
        return name

    def _scenarios(self, entry: dict[str, Any]) -> list[Scenario]:
        for key in sorted(entry.keys() - set(PER_DATASET)):
            raise UsageError(unknown_name("setting of a data set", key, PER_DATASET))
        settings = self.study.settings | {key: value for key, value in entry.items() if key in STUDY_WIDE}
        specs = {name: model.spec for name, model in self.models.items()}
        own = {name: {k: v for k, v in e.items() if k != "model"} for name, e in self.study.models.items()}
        check_names(settings, own, specs)
        without = entry.get("without", [])
        if not isinstance(without, list) or not all(name in list(specs) for name in without):
            raise UsageError(f"without must be a list from the models {', '.join(specs)}; got {without!r}.")
        if not (names := [name for name in specs if name not in without]):
            raise UsageError(f"without={without} leaves no model for {entry['source']}.")
        trials = self.scope.search
        swept = {k: v for k, v in settings.items() if k not in UNSWEPT and (k in STUDY_WIDE or not trials)}
        scenarios, total = [], 0
        for point in expand(swept):
            shared = settings | point.settings
            signals = Signals(**pick(Signals, shared))
            if signals.noise == "both" and not self.scope.snr:
                raise UsageError(
                    "noise=both has no effect without noise levels; add snr, such as --snr=-4,0."
                )
            field = [c for name in names for c in contenders(name, specs[name], shared, own[name], trials)]
            if (total := total + len(field)) > MAX_RUNS:
                raise UsageError(
                    f"The study has over {MAX_RUNS:,} runs, which is the limit. Shorten its lists."
                )
            scenarios.append(Scenario(point, Protocol(**pick(Protocol, shared)), signals, field))
        if trials and not any(c.searched for s in scenarios for t in s.contenders for c in t.candidates):
            raise UsageError("search has nothing to choose from; give a setting as a list, such as lr.")
        return scenarios

    def _folds(self, data: str, protocol: Protocol) -> list[list[tuple[Task, str]]]:
        """Tasks with their digests, grouped into the folds of each result."""
        if (data, protocol) not in self._tasks:
            dataset = self.datasets[data]
            results: dict[tuple[str, ...], list[tuple[Task, str]]] = {}
            for task in make_tasks(dataset, protocol):
                results.setdefault((task.train_on, *task.tests), []).append((task, task.digest(dataset)))
            self._tasks[data, protocol] = list(results.values())
        return self._tasks[data, protocol]

    def _noises(self, signals: Signals) -> list[tuple[float | None, tuple[float | None, ...]]]:
        """Each training noise level with the test levels that its model serves."""
        levels = (None, *sorted(set(self.scope.snr), reverse=True))
        return [(level, (level,)) for level in levels] if signals.noise == "both" else [(None, levels)]

    def _count(self, data: str, scenario: Scenario) -> int:
        tasks = sum(map(len, self._folds(data, scenario.protocol)))
        candidates = sum(len(contender.candidates) for contender in scenario.contenders)
        return tasks * candidates * len(self._noises(scenario.signals)) * self.scope.seeds

    def _cells(self, data: str, scenario: Scenario) -> Iterator[Cell]:
        results, noises = self._folds(data, scenario.protocol), self._noises(scenario.signals)
        for contender, folds, (train_snr, snrs) in product(scenario.contenders, results, noises):
            setups = [self._setup(data, scenario, contender.model, c) for c in contender.candidates]
            runs = [
                [
                    self._seeds(Run("", setup, task, c.recipe or Recipe(), 0, snrs, train_snr), digest)
                    for setup, c in zip(setups, contender.candidates, strict=True)
                ]
                for task, digest in folds
            ]
            yield Cell(data, scenario, contender, runs)

    def _setup(self, data: str, scenario: Scenario, model: str, candidate: Candidate) -> Setup:
        inputs = candidate.treatment.inputs(self.datasets[data], scenario.protocol, scenario.signals)
        return Setup(data, model, candidate.settings, inputs)

    def _seeds(self, run: Run, task_digest: str) -> list[Run]:
        decisive: list[Any] = [task_digest, asdict(run.recipe), run.snrs, run.train_snr]
        seeds = range(self.scope.first_seed, self.scope.first_seed + self.scope.seeds)
        return [replace(run, key=self.key(run.setup, *decisive, seed), seed=seed) for seed in seeds]
