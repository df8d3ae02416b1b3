"""From finished runs to a manifest's rows, choosing among a search's candidates on validation data."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

from faultgraph.bench.inspection.traps import result_traps
from faultgraph.bench.results.manifest import DatasetInfo, ModelInfo, Row
from faultgraph.bench.study.plan import Plan, Trial
from faultgraph.bench.study.study import plain
from faultgraph.bench.study.sweeps import label
from faultgraph.bench.training.fit import Fit
from faultgraph.datasets.splits import single_parts
from faultgraph.models.adapter.network import default_k


@dataclass
class RunStatus:
    """By key: the validation loss of each finished run, and the cause of each failure."""

    losses: dict[str, float | None] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)

    def mean_loss(self, trials: list[Trial]) -> float:
        return sum(self.losses.get(trial.fit.key, math.inf) or 0 for trial in trials) / len(trials)

    def error(self, trials: list[Trial]) -> str | None:
        return next((self.failures[t.fit.key] for t in trials if t.fit.key in self.failures), None)


def searches(plan: Plan) -> list[list[list[Trial]]]:
    """The candidates between which validation data chooses, each with its seeds.

    Each fold chooses by itself, since one's validation samples are another's test. Outside a search there is
    one candidate.
    """
    found: dict[object, dict[int, list[Trial]]] = defaultdict(lambda: defaultdict(list))
    for trial in plan.trials:
        found[_result(trial), trial.fold][id(trial.model)].append(trial)
    return [list(candidates.values()) for candidates in found.values()]


def chosen_trials(plan: Plan, status: RunStatus) -> list[list[list[Trial]]]:
    """The trials behind the rows: for each model and task, each seed's folds."""
    results: dict[object, dict[int, list[Trial]]] = defaultdict(lambda: defaultdict(list))
    for trial in (trial for candidates in searches(plan) for trial in min(candidates, key=status.mean_loss)):
        results[_result(trial)][trial.fit.seed].append(trial)
    return [list(seeds.values()) for seeds in results.values()]


def rows(plan: Plan, status: RunStatus, cost_key: Callable[[Fit], str | None]) -> Iterator[Row]:
    for seeds in chosen_trials(plan, status):
        first = seeds[0][0]
        data, model, fit = first.data, first.model, first.fit
        leaky = data.protocol.split == "random" or data.signals.scaling == "recording"
        shared = {
            "input": model.treatment.input,
            "method": model.method,
            "saw_target": fit.unlabelled is not None,
            "noise": data.signals.noise,
            "trained_with_noise": fit.noise is not None or fit.recipe.augment_snr_db is not None,
            "recipe": model.treatment.recipe,
            "optimistic": leaky or plan.config.datasets[data.name].windowed,
            "swept": plain(data.sweep | model.variant | model.searched),
            "sweep_keys": list(data.sweep),
            "variant_keys": list(model.variant),
            "settings": plain(_settings(plan, first)),
            "cost": cost_key(fit),
        }
        for place, (test_on, score) in enumerate(first.scores):
            for folds in seeds:
                yield Row(
                    **_names(first) | shared,
                    test_on=test_on,
                    corruption=score.corruption.label if score.corruption else "",
                    snr_db=score.corruption.snr_db if score.corruption else None,
                    seed=folds[0].fit.seed,
                    runs=[trial.fit.key for trial in folds],
                    tests=[trial.scores[place][1].test for trial in folds],
                    scored=score.scored,
                    error=status.error(folds),
                )


def search_rows(plan: Plan, status: RunStatus) -> Iterator[dict[str, Any]]:
    """Every candidate of a search, with validation figures only."""
    for candidates in searches(plan):
        best = min(candidates, key=status.mean_loss)
        for seeds in candidates:
            error = status.error(seeds)
            loss = None if error else status.mean_loss(seeds)
            outcome = {"validation_loss": loss, "chosen": seeds is best, "error": error}
            yield describe_trial(seeds[0]) | seeds[0].model.searched | outcome


def describe_trial(trial: Trial) -> dict[str, Any]:
    return _names(trial) | {
        "variant": label(trial.model.variant | trial.model.searched),
        "test_on": ", ".join(dict(trial.scores)),
        "fold": trial.fold + 1,
        "train_snr_db": trial.fit.noise.snr_db if trial.fit.noise else None,
    }


def dataset_info(plan: Plan, name: str, remarks: list[str]) -> DatasetInfo:
    dataset = plan.config.datasets[name]
    protocols = [data.protocol for data in plan.config.data if data.name == name]
    splits = dict.fromkeys(protocol.split for protocol in protocols)
    notes = [note for protocol in protocols for task in plan.tasks(name, protocol) for note in task.notes]
    recordings = dict(zip(dataset.recording_ids.tolist(), dataset.recordings, strict=True))
    in_time = single_parts(dataset) if "specimen" in splits else ()
    specimens = {key: str(r.specimen) for key, r in recordings.items() if r.label not in in_time}
    return DatasetInfo(
        classes=list(dataset.classes),
        conditions=list(dataset.conditions),
        channels=list(dataset.channels),
        sample_rate=dataset.sample_rate,
        recordings=len(dataset.recordings),
        simulated=dataset.simulated,
        citation=dataset.citation,
        fingerprint=dataset.fingerprint,
        traps=list(dict.fromkeys(trap for split in splits for trap in result_traps(dataset, split))),
        notes=list(dict.fromkeys(notes + remarks)),
        specimens=specimens if "specimen" in splits else {},
        rigs={key: str(r.rig) for key, r in recordings.items()} if "rig" in splits else {},
    )


def model_info(plan: Plan, name: str) -> ModelInfo:
    spec, ablates = plan.config.models.models[name].value, plan.config.models.ablates[name]
    return ModelInfo(
        base=spec.name, role=spec.role, source=spec.source, faithful=spec.faithful, ablates=ablates
    )


def _result(trial: Trial) -> tuple[object, ...]:
    """What the trials of one model on one task have in common, over folds, candidates and seeds."""
    task = trial.fit.task.train_on, *dict(trial.scores), trial.fit.noise
    return id(trial.data), trial.model.name, repr(trial.model.variant), task


def _names(trial: Trial) -> dict[str, Any]:
    return {
        "dataset": trial.data.name,
        "split": trial.data.protocol.split,
        "sweep": label(trial.data.sweep),
        "model": trial.model.name,
        "variant": label(trial.model.variant),
        "train_on": trial.fit.task.train_on,
    }


def _settings(plan: Plan, trial: Trial) -> dict[str, Any]:
    data, fit = trial.data, trial.fit
    settings: dict[str, Any] = asdict(data.protocol)
    settings |= {"scaling": data.signals.scaling, "noise": data.signals.noise}
    settings |= {"stride": fit.task.stride} | plan.config.models.describe(trial.model)
    if settings.get("graph") and isinstance(settings.get("k"), int) and "k" not in fit.settings:
        settings["k"] = default_k(settings["k"], fit.inputs.features().nodes)
    return settings
