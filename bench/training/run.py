"""One run: train a model on one task, then predict each of its test sets at each noise level."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from faultgraph.bench.hardware.devices import synchronize
from faultgraph.bench.hardware.environment import describe_environment
from faultgraph.bench.results.metrics import evaluate
from faultgraph.bench.results.records import Record, scored_group
from faultgraph.bench.training.batches import Batches
from faultgraph.bench.training.explain import explain
from faultgraph.bench.training.fit import Diverged, fit, predict
from faultgraph.bench.training.inputs import Examples, Variants, prepare
from faultgraph.bench.training.setup import Context, Setup
from faultgraph.bench.training.step import per_sample
from faultgraph.datasets.tasks import Task
from faultgraph.models.adapter.estimator import build_estimator
from faultgraph.models.adapter.network import Network
from faultgraph.models.ops import backend
from faultgraph.models.recipe import Recipe

CPU = torch.device("cpu")
VALIDATION_VARIANTS = 192


@dataclass(frozen=True)
class Trained:
    """`logits` maps packed features to logits on the CPU. An estimator has no `network`."""

    logits: Callable[[Tensor], Tensor]
    network: Network | None
    device: torch.device
    facts: dict[str, Any]
    curves: dict[str, list[float]] = field(default_factory=dict)
    validation_logits: Tensor | None = None


@dataclass(frozen=True, eq=False)
class Run:
    """`snrs` are the test noise levels, None for clean; `train_snr` is added to the training side."""

    key: str
    setup: Setup
    task: Task
    recipe: Recipe
    seed: int
    snrs: tuple[float | None, ...] = (None,)
    train_snr: float | None = None

    @property
    def training_samples(self) -> int:
        return max(len(self.task.train), self.recipe.variants if self.recipe.augmentation else 0)

    def perform(self, context: Context) -> Record:
        return self.test(context, self.train(context))

    def train(self, context: Context) -> Trained:
        """Reads the training side only."""
        network, device = (None, CPU) if context.spec.estimator else context.build(self.setup, self.seed)
        side = partial(
            prepare, context.dataset, inputs=self.setup.inputs, device=device, snr_db=self.train_snr
        )
        validation = side(self.task.validation)
        if self.recipe.augmentation:
            train = side(self.task.train, variants=Variants(self.recipe, self.recipe.variants, self.seed))
            # Clean samples are soon all right, and then cannot tell a robust epoch from a brittle one.
            chooser = side(
                self.task.validation, variants=Variants(self.recipe, VALIDATION_VARIANTS, self.seed)
            )
        else:
            train, chooser = side(self.task.train), validation
        started = time.perf_counter()
        if network is None:
            trained = self._fit_estimator(context, train)
        else:
            trained = self._fit_network(network, device, train, chooser)
        synchronize(device)
        seconds = time.perf_counter() - started

        logits, labels = trained.validation_logits, validation.y.cpu()
        if logits is None or chooser is not validation:
            logits = per_sample(trained.logits(validation.x))
        trained.facts.update(
            preprocess_s=train.seconds + validation.seconds,
            train_s=seconds,
            validation_loss=torch.nn.functional.cross_entropy(_finite(logits), labels).item(),
            validation_accuracy=evaluate(labels.numpy(), logits.softmax(1).numpy()).accuracy,
        )
        return trained

    def test(self, context: Context, trained: Trained) -> Record:
        dataset, device = context.dataset, trained.device
        arrays: dict[str, NDArray[Any]] = {f"curve/{k}": np.array(v) for k, v in trained.curves.items()}
        for name, samples in self.task.tests.items():
            labels = samples.labels(dataset)
            arrays[f"test/{name}/labels"] = labels
            arrays[f"test/{name}/ids"] = samples.ids(dataset)
            arrays[f"test/{name}/recordings"] = samples.recording_ids(dataset)
            for snr in self.snrs:
                logits = _finite(trained.logits(prepare(dataset, samples, self.setup.inputs, device, snr).x))
                group = scored_group(name, snr)
                arrays[f"{group}/probabilities"] = per_sample(logits).softmax(1).numpy()
                if logits.ndim == 3:
                    hits = logits.argmax(2).numpy() == labels[:, None]
                    arrays[f"{group}/window_accuracy"] = hits.mean(1, dtype=np.float32)

        if trained.network is not None:
            shown = next(iter(self.task.tests.values()))
            arrays |= explain(trained.network, dataset, shown, self.setup.inputs, device)
        facts = {
            "layers": [name.removeprefix("embedding/") for name in arrays if name.startswith("embedding/")],
            "device": device.type,
            "threads": torch.get_num_threads(),
            "jobs": context.jobs,
            "environment": describe_environment(device),
        }
        return Record(trained.facts | facts, arrays)

    def batches(self, network: Network, train: Examples, device: torch.device) -> Batches:
        # Overlapping samples repeat their windows. A model that sees one window at a time gains nothing from
        # that, so an epoch shows it each window about once, in the same number of steps as any other model.
        nodes = train.x.shape[1]
        distinct = -(-nodes * self.task.stride // self.task.train.length)
        repeats = network.per_window and self.setup.inputs.sensors == "features" and distinct < nodes
        windows = distinct if repeats else None
        samples = max(self.task.epoch_samples, self.recipe.batch_size * (self.recipe.epoch_steps or 0))
        return Batches(train, self.recipe.batch_size, samples, self.seed, device, windows)

    def _fit_network(
        self, network: Network, device: torch.device, train: Examples, validation: Examples
    ) -> Trained:
        history = fit(network, self.batches(network, train, device), validation, self.recipe)
        facts = {
            "parameters": sum(parameter.numel() for parameter in network.parameters()),
            "best_epoch": history.best_epoch,
            "captured": history.captured,
            "backend": backend(torch.empty(0, device=device)) if network.uses_graph else "torch",
        }
        logits = partial(predict, network, device=device)
        return Trained(logits, network, device, facts, history.curves, history.validation_logits)

    def _fit_estimator(self, context: Context, train: Examples) -> Trained:
        classes = len(context.dataset.classes)
        estimator = build_estimator(context.spec, classes, self.setup.settings, self.seed)
        estimator.fit(train.x.numpy(), train.y.numpy())

        def logits(x: Tensor) -> Tensor:
            shares = np.concatenate([estimator.predict_proba(part.numpy()) for part in x.split(1024)])
            return torch.from_numpy(shares).float().clamp_min(1e-7).log()

        facts = {"parameters": estimator.parameters, "best_epoch": None, "backend": "scikit-learn"}
        return Trained(logits, None, CPU, facts)


def _finite(logits: Tensor) -> Tensor:
    if not logits.isfinite().all():
        raise Diverged("the trained model gives NaN or infinity for some samples")
    return logits
