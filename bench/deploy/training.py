"""`train`: a study of one run, whose model is kept."""

import logging
from collections.abc import Iterator
from dataclasses import asdict
from datetime import UTC, datetime
from itertools import product
from pathlib import Path
from typing import Any

import torch

from faultgraph.bench.deploy.calibration import calibrate, calibrated
from faultgraph.bench.deploy.card import Architecture, Calibration, Card, HeldOut, Preprocessing
from faultgraph.bench.deploy.diagnoser import Diagnoser, Location
from faultgraph.bench.deploy.diagnosis import UNFAMILIAR
from faultgraph.bench.deploy.familiarity import Familiarity, fit_familiarity, measure_samples
from faultgraph.bench.deploy.folder import require_free
from faultgraph.bench.deploy.saved import save_model
from faultgraph.bench.errors import FailedError, UsageError
from faultgraph.bench.files import require_writable
from faultgraph.bench.hardware.devices import use_device
from faultgraph.bench.hardware.environment import describe_environment
from faultgraph.bench.results.metrics import evaluate
from faultgraph.bench.study.plan import Plan
from faultgraph.bench.study.study import Study, plain
from faultgraph.bench.tables.text import count
from faultgraph.bench.training.inputs import prepare, require_room
from faultgraph.bench.training.run import Run, Trained
from faultgraph.bench.training.setup import Context
from faultgraph.bench.training.step import per_sample
from faultgraph.datasets.dataset import Dataset
from faultgraph.datasets.names import fold
from faultgraph.datasets.public import PUBLIC_SETS
from faultgraph.datasets.samples import Samples
from faultgraph.datasets.sources.manifest import find_manifest, read_manifest
from faultgraph.models.catalogue.registry import find_model
from faultgraph.models.errors import ModelError, describe

log = logging.getLogger(__name__)

ONE_MODEL = "Compare with `faultgraph run`, then train the winner."


def train(
    data: Any,
    model: Any,
    out: Location,
    *,
    seed: int = 0,
    overwrite: bool = False,
    device: str | None = None,
    **settings: Any,
) -> Diagnoser:
    """Fits `model` on `data`, scores it on held-out samples, and saves it in the folder `out`.

    `data`, `model` and the settings are those of a `Study`, but all conditions are pooled by default.
    """
    return train_one(data, model, settings, Path(out), seed, overwrite, device)


def train_one(
    data: Any, model: Any, settings: dict[str, Any], out: Path, seed: int, overwrite: bool, device: str | None
) -> Diagnoser:
    out, hardware = out.expanduser(), use_device(device)
    require_free(out, overwrite)
    plan = _plan(data, model, settings, seed, hardware)
    (run,), (dataset,), (entry,) = plan.runs(), plan.datasets.values(), plan.models.values()
    _require_storable(run, context := Context(dataset, entry.spec, hardware))
    require_writable(out)
    require_room(run.training_samples, run.setup.inputs.features())

    log.info(
        "Training %s on %d samples of %s for %s.",
        run.setup.model,
        len(run.task.train),
        dataset.name,
        count(run.recipe.epochs, "epoch"),
    )
    try:
        trained = run.train(context)
        card, familiarity = _describe(plan, run, trained)
    except Exception as error:
        raise FailedError(f"Training {run.setup.model} failed: {describe(error, entry.spec.file)}") from error
    assert trained.network is not None
    diagnoser = Diagnoser(card, trained.network, familiarity)
    require_free(out, overwrite)  # another command may have got there first
    save_model(out, diagnoser, entry.spec)
    return diagnoser


def _plan(data: Any, model: Any, settings: dict[str, Any], seed: int, device: torch.device) -> Plan:
    for key in sorted(settings.keys() & {"seeds", "first_seed", "search", "baseline", "data", "models"}):
        raise UsageError(
            f"{key} is a setting of studies, and train fits one model with one --seed. {ONE_MODEL}"
        )
    study = Study(data, model, pooled=True, seeds=1, first_seed=seed).override(**settings)
    if len(study.data) > 1 or len(study.models) > 1:
        raise UsageError(f"train takes one data set and one model. {ONE_MODEL}")
    ((name, entry),) = study.models.items()
    if find_model(entry["model"]).estimator:
        raise UsageError(
            f"{name} is a scikit-learn estimator, which can be stored only as a pickle, and loading a "
            "pickle can run any code. Train a network instead; mlp with --input envelope is the nearest."
        )
    plan = Plan(study, device)
    if len(plan.runs()) > 1:
        raise UsageError(
            f"These settings come to {len(plan.runs())} models, and train fits one: it takes no list of "
            f"values, no folds, and no split that rotates its test side. {ONE_MODEL} To train on some "
            "conditions only, --set conditions=A,B."
        )
    return plan


def _require_storable(run: Run, context: Context) -> None:
    if run.setup.inputs.scaling != "sample":
        raise UsageError(
            "scaling=recording needs the extremes of a whole recording, which tell a model what recording it "
            "sees, and which a running machine does not have. Use scaling=sample."
        )
    if UNFAMILIAR in map(fold, context.dataset.classes):
        raise UsageError(f"{UNFAMILIAR!r} is the verdict on a signal of no known class; rename that class.")
    network, _ = context.build(run.setup, run.seed)
    for name, value in network.model.state_dict().items():
        if not isinstance(value, torch.Tensor) or value.layout is not torch.strided:
            raise ModelError(
                f"The state {name} of {run.setup.model} is no dense tensor, so it could be stored only as a "
                "pickle. Keep it in a buffer."
            )


def _describe(plan: Plan, run: Run, trained: Trained) -> tuple[Card, Familiarity]:
    dataset, entry = plan.datasets[run.setup.data], plan.models[run.setup.model]
    source, reference = plan.study.data[0]["source"], plan.study.models[run.setup.model]["model"]
    task, inputs = run.task, run.setup.inputs
    calibration = calibrate(
        _logits(dataset, task.validation, run, trained), torch.from_numpy(task.validation.labels(dataset))
    )
    familiarity = fit_familiarity(dataset, task, inputs, run.recipe.augment_snr_db)
    public = dataset.name if dataset.citation and dataset.name.partition(":")[0] in PUBLIC_SETS else None
    installed = isinstance(reference, str) and ":" not in reference
    card = Card(
        model=Architecture(
            name=entry.spec.name,
            settings=plain(entry.spec.settings | run.setup.settings),
            code=None if installed else plain(reference),
        ),
        classes=list(dataset.classes),
        channels=list(dataset.channels),
        channels_by_name=bool(public) or "channels" in plan.study.settings or _lists_channels(source),
        sample_rate=dataset.sample_rate,
        recorded_rates=sorted({r.original_rate for r in dataset.recordings if r.original_rate}),
        public_set=public,
        preprocessing=Preprocessing(**{key: getattr(inputs, key) for key in Preprocessing.model_fields}),
        calibration=calibration,
        limits=familiarity.limits,
        held_out=list(_held_out(dataset, run, trained, calibration, familiarity)),
        provenance={
            "trained": datetime.now(UTC).isoformat(timespec="seconds"),
            "study": plan.study.describe(),
            "data": {
                "name": dataset.name,
                "fingerprint": dataset.fingerprint,
                "recordings": len(dataset.recordings),
                "conditions": dataset.conditions,
                "simulated": dataset.simulated,
                "citation": dataset.citation,
            },
            "split": plan.cells[0].scenario.protocol.split,
            "samples": {"train": len(task.train), "validation": len(task.validation)},
            "recipe": asdict(run.recipe),
            "seed": run.seed,
            "run": run.key,
            "training": trained.facts,
            "environment": describe_environment(trained.device),
        },
    )
    return card, familiarity


def _logits(
    dataset: Dataset, samples: Samples, run: Run, trained: Trained, snr: float | None = None
) -> torch.Tensor:
    return per_sample(trained.logits(prepare(dataset, samples, run.setup.inputs, trained.device, snr).x))


def _held_out(
    dataset: Dataset, run: Run, trained: Trained, calibration: Calibration, familiarity: Familiarity
) -> Iterator[HeldOut]:
    for (name, samples), snr in product(run.task.tests.items(), run.snrs):
        shares = calibrated(_logits(dataset, samples, run, trained, snr), calibration)
        scores = evaluate(samples.labels(dataset), shares.numpy())
        measured = measure_samples(dataset, samples, run.setup.inputs, snr)
        reasons = [reason for part in measured for reason in familiarity.reasons(part, dataset.channels)]
        yield HeldOut(
            test_on=name,
            snr_db=snr,
            samples=len(samples),
            accuracy=scores.accuracy,
            balanced_accuracy=scores.balanced_accuracy,
            majority_baseline=scores.majority_baseline,
            calibration_error=scores.calibration_error,
            unfamiliar=1 - reasons.count(None) / len(reasons),
        )


def _lists_channels(source: Any) -> bool:
    """Whether `source` is, or holds, a manifest that names channels."""
    if not isinstance(source, str | Path) or not (path := Path(source).expanduser()).exists():
        return False
    manifest = find_manifest(path) if path.is_dir() else path
    return manifest is not None and any(entry.channels for entry in read_manifest(manifest))
