"""`train`: a study of one fit, whose model is kept."""

import logging
from contextlib import suppress
from dataclasses import asdict, replace
from datetime import UTC, datetime
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import torch

from faultgraph.bench.deploy.calibration import calibrate, calibrated
from faultgraph.bench.deploy.card import Calibration, Card, Component, HeldOut, Preprocessing
from faultgraph.bench.deploy.diagnoser import Diagnoser
from faultgraph.bench.deploy.diagnosis import UNCLEAR, UNFAMILIAR
from faultgraph.bench.deploy.familiarity import Familiarity, fit_familiarity, measure_samples
from faultgraph.bench.deploy.files import Location
from faultgraph.bench.deploy.folder import require_free
from faultgraph.bench.deploy.parts import describe_test, split_by_part, unlearned, with_all_samples
from faultgraph.bench.deploy.saved import save_model
from faultgraph.bench.errors import FailedError, UsageError
from faultgraph.bench.files import require_writable
from faultgraph.bench.hardware.devices import use_device
from faultgraph.bench.hardware.environment import describe_environment
from faultgraph.bench.results.metrics import evaluate
from faultgraph.bench.study.config import StudyConfig
from faultgraph.bench.study.plan import Plan
from faultgraph.bench.study.study import Study, plain
from faultgraph.bench.tables.text import count
from faultgraph.bench.training.fit import Fit
from faultgraph.bench.training.inputs import Inputs, require_room
from faultgraph.bench.training.run import fit_here
from faultgraph.bench.training.step import per_sample
from faultgraph.bench.training.trained import Trained
from faultgraph.datasets.corruptions import find_corruptions
from faultgraph.datasets.errors import DataError
from faultgraph.datasets.names import fold, listing
from faultgraph.datasets.public import PUBLIC_SETS
from faultgraph.datasets.sources.manifest import find_manifest, read_manifest
from faultgraph.datasets.splits import Splitter
from faultgraph.datasets.tasks import Task, make_task
from faultgraph.models.adapter.network import Network
from faultgraph.models.catalogue.registry import find_model
from faultgraph.models.errors import ModelError, describe
from faultgraph.models.methods.registry import method_settings

log = logging.getLogger(__name__)

ONE_MODEL = "Compare with `faultgraph run`, then train the winner."


class _Learned(NamedTuple):
    """What the training side of a task gave. With a single class, nothing is `trained`."""

    task: Task
    inputs: Inputs
    trained: Trained | None
    familiarity: Familiarity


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

    `data`, `model` and the settings are those of a `Study`, but all conditions are pooled by default. Data of
    one class give a healthy-only model, which has no network, so that `model` may be None.
    """
    return train_one(data, model, settings, Path(out), seed, overwrite, device)


def train_one(
    data: Any, model: Any, settings: dict[str, Any], out: Path, seed: int, overwrite: bool, device: str | None
) -> Diagnoser:
    out, hardware = out.expanduser(), use_device(device)
    require_free(out, overwrite)
    require_writable(out)
    config = _configure(data, model, settings, seed)
    (dataset,), protocol = config.datasets.values(), config.data[0].protocol
    if len(dataset.classes) == 1:
        log.info("%s has one class, so no network is trained, only limits around its signals.", dataset.name)
        task = make_task(dataset, Splitter(dataset, protocol).partitions()[0], protocol)
        diagnoser, spec = _fit(config, task, None), None
    else:
        plan = Plan(config, hardware)
        _require_one(len(plan.runs()))
        fit = plan.trials[0].fit
        _require_storable(plan, fit, model)
        diagnoser, spec = _fit(config, plan.tasks(dataset.name, protocol)[0], plan), plan.context(fit).spec
    require_free(out, overwrite)  # another command may have got there first
    save_model(out, diagnoser, spec)
    return diagnoser


def _configure(data: Any, model: Any, settings: dict[str, Any], seed: int) -> StudyConfig:
    if wrong := settings.keys() & {"seeds", "first_seed", "search", "baseline", "data", "models"}:
        raise UsageError(
            f"{min(wrong)} is a setting of studies, and train fits one model with one --seed. {ONE_MODEL}"
        )
    # A study needs a model. This one is never trained.
    study = Study(data, model or "mlp", pooled=True, seeds=1, first_seed=seed).override(**settings)
    if len(study.data) > 1 or len(study.models) > 1:
        raise UsageError(f"train takes one data set and one model. {ONE_MODEL}")
    ((name, entry),) = study.models.items()
    if find_model(entry["model"]).estimator:
        raise UsageError(
            f"{name} is a scikit-learn estimator, which can be stored only as a pickle, and loading a "
            "pickle can run any code. Train a network instead; mlp with --input envelope is the nearest."
        )
    config = StudyConfig(study)
    (dataset,), first = config.datasets.values(), config.data[0]
    partitions = Splitter(dataset, first.protocol).partitions()
    _require_one(len(partitions) * sum(len(each.models) for each in config.data))
    if first.signals.scaling != "sample":
        raise UsageError(
            "scaling=recording needs the extremes of a whole recording, which tell a model what recording it "
            "sees, and which a running machine does not have. Use scaling=sample."
        )
    if taken := {UNFAMILIAR, UNCLEAR}.intersection(map(fold, dataset.classes)):
        raise UsageError(f"{min(taken)!r} is the verdict on a signal that gets no class; rename that class.")
    if unlearned(dataset, partitions[0].train):  # otherwise the fit is a study's, and shares its checkpoint
        config.datasets[dataset.name] = split_by_part(dataset)
    return config


def _require_one(models: int) -> None:
    if models > 1:
        raise UsageError(
            f"These settings come to {models} models, and train fits one: it takes no list of values, no "
            f"folds, and no split that rotates its test side. {ONE_MODEL} To train on some conditions only, "
            "--set conditions=A,B."
        )


def _require_storable(plan: Plan, fit: Fit, given: Any) -> None:
    if given is None:
        raise UsageError(f"{fit.data} has several classes, so train needs a --model, such as gin_st.")
    require_room(fit.training_samples, fit.inputs.features())
    for name, value in plan.context(fit).build_network(fit)[0].model.state_dict().items():
        if not isinstance(value, torch.Tensor) or value.layout is not torch.strided:
            raise ModelError(
                f"The state {name} of {fit.model} is no dense tensor, so it could be stored only as a "
                "pickle. Keep it in a buffer."
            )


def _fit(config: StudyConfig, task: Task, plan: Plan | None) -> Diagnoser:
    """The model of `task`, with its score. Without a `plan` it has no network."""
    (dataset,), protocol = config.datasets.values(), config.data[0].protocol
    if not task.validation:
        raise UsageError("A saved model is calibrated on validation samples, and has none; raise budget.")
    description, missing = describe_test(dataset, task, protocol), unlearned(dataset, task.train)
    if missing and (protocol.budget or protocol.class_budget):
        log.warning("The budget leaves nothing to learn from %s.", listing(missing, 5))
        missing = []
    description += " The saved model was then trained again, on every sample." * bool(missing)

    learned, calibration = _learn(config, task, plan), Calibration(temperature=1, doubt=0)
    if learned.trained:
        logits = per_sample(learned.trained.score(task.validation))
        calibration = calibrate(logits, torch.from_numpy(task.validation_labels))
    scores, limits = _held_out(config, learned, calibration, description), learned.familiarity.limits
    if missing:
        learned = _learn(config, with_all_samples(dataset, task), plan)
        # Its own distances are between training samples, and far too small.
        limits = learned.familiarity.limits.model_copy(
            update=limits.model_dump(include={"distance", "noisy_distances"})
        )
    card = _card(config, learned, calibration=calibration, limits=limits, held_out=scores)
    network = learned.trained.model if learned.trained else None
    assert isinstance(network, Network | None)
    return Diagnoser(card, network, replace(learned.familiarity, limits=limits))


def _learn(config: StudyConfig, task: Task, plan: Plan | None) -> _Learned:
    (data,), (dataset,) = config.data, config.datasets.values()
    if plan is None:
        inputs = Inputs("time", data.protocol.window, data.protocol.nodes, len(dataset.channels))
        return _Learned(task, inputs, None, fit_familiarity(dataset, task, inputs))
    (fit,) = plan.fits(data, data.models[0], task, plan.trials[0].fit.unlabelled)
    epochs, context = count(fit.recipe.epochs, "epoch"), plan.context(fit)
    log.info("Training %s on %d samples of %s for %s.", fit.model, len(task.train), dataset.name, epochs)
    try:
        trained = fit_here(fit, context)
    except (DataError, ModelError, OSError):  # bad input or a full disk, with a message of its own
        raise
    except Exception as error:
        raise FailedError(f"Training {fit.model} failed: {describe(error, context.spec.file)}") from error
    if trained.checkpoint is None:
        log.info("Its weights were in the cache.")
    return _Learned(
        task, fit.inputs, trained, fit_familiarity(dataset, task, fit.inputs, fit.recipe.augment_snr_db)
    )


def _held_out(
    config: StudyConfig, learned: _Learned, calibration: Calibration, description: str
) -> list[HeldOut]:
    (data,), (dataset,), rows = config.data, config.datasets.values(), []
    task, inputs, trained, familiarity = learned
    corruptions = [None, *find_corruptions(data.signals.corruptions, config.scope.snr, dataset)]
    for (name, samples), corruption in product(task.tests.items(), corruptions):
        logits = per_sample(trained.score(samples, corruption)) if trained else torch.zeros(len(samples), 1)
        shares, labels = calibrated(logits, calibration), samples.labels(dataset)
        measures = measure_samples(dataset, samples, inputs, familiarity.limits.bands, corruption)
        refused = familiarity.examine(measures)[1].any(1, keepdim=True)
        # A refusal counts as one more class, which is never the true one.
        scores = evaluate(labels, torch.cat([shares * ~refused, refused], 1).numpy())
        rows.append(
            HeldOut(
                test_on=name,
                description=description,
                corruption=corruption.label if corruption else "",
                snr_db=corruption.snr_db if corruption else None,
                samples=len(samples),
                accuracy=scores.accuracy,
                balanced_accuracy=scores.balanced_accuracy,
                majority_baseline=scores.majority_baseline,
                calibration_error=evaluate(labels, shares.numpy()).calibration_error,
                unfamiliar=refused.double().mean().item(),
            )
        )
    return rows


def _card(config: StudyConfig, learned: _Learned, **fitted: Any) -> Card:
    study, (data,), (dataset,) = config.study, config.data, config.datasets.values()
    task, inputs, trained, _ = learned
    by_name = "channels" in study.settings or _lists_channels(study.data[0]["source"])
    public = dataset.name if dataset.citation and dataset.name.partition(":")[0] in PUBLIC_SETS else None
    provenance: dict[str, Any] = {
        "trained": datetime.now(UTC).isoformat(timespec="seconds"),
        "study": study.describe(),
        "data": {
            "name": dataset.name,
            "fingerprint": dataset.fingerprint,
            "recordings": len(dataset.recordings),
            "conditions": dataset.conditions,
            "simulated": dataset.simulated,
            "citation": dataset.citation,
        },
        "split": data.protocol.split,
        "samples": {"train": len(task.train), "validation": len(task.validation)},
        "environment": describe_environment(trained.device if trained else torch.device("cpu")),
    }
    components: dict[str, Any] = {"model": None, "method": None}
    if trained:
        fit = trained.fit
        spec, method = config.models.models[fit.model].value, config.models.methods[fit.method].value
        reference = study.models[fit.model]["model"]
        code = None if isinstance(reference, str) and ":" not in reference else plain(reference)
        components = {
            "model": Component(name=spec.name, settings=plain(spec.settings | fit.settings), code=code),
            "method": Component(
                name=fit.method, settings=plain(method_settings(method) | fit.method_settings)
            ),
        }
        provenance |= {
            "recipe": asdict(fit.recipe),
            "seed": fit.seed,
            "run": fit.key,
            "training": trained.facts,
        }
    return Card(
        classes=list(dataset.classes),
        channels=list(dataset.channels),
        channels_by_name=by_name or bool(public),
        sample_rate=dataset.sample_rate,
        recorded_rates=sorted({r.original_rate for r in dataset.recordings if r.original_rate}),
        band_limited=dataset.band_limited,
        full_scale=all(r.name.lower().endswith(".wav") for r in dataset.recordings),
        public_set=public,
        preprocessing=Preprocessing(**{key: getattr(inputs, key) for key in Preprocessing.model_fields}),
        provenance=provenance,
        **components | fitted,
    )


def _lists_channels(source: Any) -> bool:
    """Whether `source` is, or holds, a manifest that names channels."""
    if not isinstance(source, str | Path) or not (path := Path(source).expanduser()).exists():
        return False
    manifest = find_manifest(path) if path.is_dir() else path
    with suppress(DataError):  # a table of windows is no manifest
        return manifest is not None and any(entry.channels for entry in read_manifest(manifest))
    return False
