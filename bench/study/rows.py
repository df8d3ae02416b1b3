"""From finished runs to the rows of results, choosing among a search's candidates on validation data."""

import math
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from itertools import product
from typing import Any

from faultgraph.bench.results.manifest import DatasetInfo, ModelInfo, Row
from faultgraph.bench.study.plan import Cell, Plan
from faultgraph.bench.study.study import plain
from faultgraph.bench.study.sweeps import Point
from faultgraph.bench.training.run import Run
from faultgraph.models.adapter.network import default_k


@dataclass(frozen=True)
class Outcomes:
    """By run key: the validation loss of each finished run, and the cause of each failure."""

    losses: dict[str, float]
    failures: dict[str, str]

    def mean_loss(self, runs: list[Run]) -> float:
        return sum(self.losses.get(run.key, math.inf) for run in runs) / len(runs)

    def choices(self, cell: Cell) -> list[int]:
        """The best candidate of each fold by itself, since one's validation samples are another's test."""
        losses = [[self.mean_loss(seeds) for seeds in fold] for fold in cell.runs]
        return [fold.index(min(fold)) for fold in losses]


def rows(plan: Plan, cell: Cell, outcomes: Outcomes, cost_key: Callable[[Run], str | None]) -> Iterator[Row]:
    choices = outcomes.choices(cell)
    by_seed = list(zip(*(fold[choice] for fold, choice in zip(cell.runs, choices, strict=True)), strict=True))
    candidate, first = cell.contender.candidates[choices[0]], by_seed[0][0]
    scenario, variant = cell.scenario, cell.contender.variant
    settings = asdict(scenario.protocol) | asdict(scenario.signals) | {"stride": first.task.stride}
    settings |= candidate.describe(plan.models[cell.contender.model].spec)
    if settings.get("graph") and isinstance(settings.get("k"), int) and "k" not in candidate.settings:
        inputs = first.setup.inputs
        settings["k"] = default_k(
            settings["k"], inputs.channels if inputs.sensors == "nodes" else inputs.nodes
        )
    for test_on, snr, folds in product(first.task.tests, first.snrs, by_seed):
        errors = [outcomes.failures[run.key] for run in folds if run.key in outcomes.failures]
        yield Row(
            dataset=cell.data,
            split=scenario.protocol.split,
            train_on=first.task.train_on,
            test_on=test_on,
            model=cell.contender.model,
            input=candidate.treatment.input,
            snr_db=snr,
            seed=folds[0].seed,
            sweep=scenario.point.label,
            variant=variant.label,
            noise=scenario.signals.noise,
            trained_with_noise=first.train_snr is not None or first.recipe.augment_snr_db is not None,
            recipe=candidate.treatment.recipe,
            optimistic=scenario.protocol.split == "random" or scenario.signals.scaling == "recording",
            swept=plain(scenario.point.swept | variant.swept | candidate.searched),
            settings=plain(settings),
            runs=[run.key for run in folds],
            tests=[test_on] * len(folds),
            scored="clean" if snr is None else repr(float(snr)),
            corruption="" if snr is None else "white",
            variant_keys=list(variant.swept),
            cost=cost_key(first),
            error=errors[0] if errors else None,
        )


def search_rows(cell: Cell, outcomes: Outcomes) -> Iterator[dict[str, Any]]:
    """Every trial of a search, with validation figures only."""
    for fold, (trials, choice) in enumerate(zip(cell.runs, outcomes.choices(cell), strict=True)):
        for index, (runs, candidate) in enumerate(zip(trials, cell.contender.candidates, strict=True)):
            errors = [outcomes.failures[run.key] for run in runs if run.key in outcomes.failures]
            yield describe_run(cell, fold, index, runs[0]) | {
                **candidate.searched,
                "validation_loss": None if errors else outcomes.mean_loss(runs),
                "chosen": index == choice,
                "error": errors[0] if errors else None,
            }


def describe_run(cell: Cell, fold: int, candidate: int, run: Run) -> dict[str, Any]:
    searched = Point({}, cell.contender.candidates[candidate].searched)
    return {
        "dataset": cell.data,
        "split": cell.scenario.protocol.split,
        "sweep": cell.scenario.point.label,
        "model": cell.contender.model,
        "variant": cell.contender.variant.label or searched.label,
        "train_on": run.task.train_on,
        "test_on": ", ".join(run.task.tests),
        "fold": fold + 1,
        "train_snr_db": run.train_snr,
    }


def dataset_infos(plan: Plan) -> dict[str, DatasetInfo]:
    return {
        name: DatasetInfo(
            classes=list(dataset.classes),
            conditions=list(dataset.conditions),
            channels=list(dataset.channels),
            sample_rate=dataset.sample_rate,
            recordings=len(dataset.recordings),
            simulated=dataset.simulated,
            citation=dataset.citation,
            fingerprint=dataset.fingerprint,
            specimens={
                key: recording.specimen
                for key, recording in zip(dataset.recording_ids.tolist(), dataset.recordings, strict=True)
                if recording.specimen is not None
            },
        )
        for name, dataset in plan.datasets.items()
    }


def model_infos(plan: Plan) -> dict[str, ModelInfo]:
    specs = {name: model.spec for name, model in plan.models.items()}
    return {
        name: ModelInfo(base=s.name, role=s.role, source=s.source, faithful=s.faithful, ablates=s.ablates)
        for name, s in specs.items()
    }
