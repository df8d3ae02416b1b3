"""A fit's training side as tensors and batches. Nothing here can reach a test sample or a target label."""

from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from faultgraph.bench.training.batches import Batches
from faultgraph.bench.training.fit import Fit
from faultgraph.bench.training.inference import embed
from faultgraph.bench.training.inputs import IN_MEMORY_BYTES, Inputs, Prepared, Variants, prepare
from faultgraph.bench.training.progress import note_progress
from faultgraph.datasets.dataset import Dataset
from faultgraph.datasets.samples import Samples
from faultgraph.datasets.simulators.bearings import random_bearings
from faultgraph.models.adapter.network import Network
from faultgraph.models.methods.base import Method, TrainingData

VALIDATION_VARIANTS = 192


def training_data(
    fit: Fit, dataset: Dataset, network: Network | None, device: torch.device
) -> tuple[TrainingData, float]:
    """What the fit trains on, and the seconds that its features took."""
    task, recipe, seconds = fit.task, fit.recipe, []

    def side(samples: Samples, at_least: int, *columns: np.ndarray) -> list[Tensor]:
        variants = (
            Variants(recipe, at_least, fit.seed) if recipe.augmentation and at_least and samples else None
        )
        rows = variants.rows(len(samples)) if variants else slice(None)
        x, took = prepare(dataset, samples, fit.inputs, device, fit.noise, variants)
        seconds.append(took)
        return [x, *(torch.from_numpy(column[rows]).to(x.device) for column in columns)]

    x, labels, domains = side(task.train, recipe.variants, task.train_labels, task.train_domains)
    # Clean samples are soon all right, and then cannot tell a robust epoch from a brittle one.
    validation_x, validation_labels = side(task.validation, VALIDATION_VARIANTS, task.validation_labels)
    unlabelled = None if fit.unlabelled is None else side(fit.unlabelled, 0)[0]
    if recipe.simulated:
        made, more = _simulated(recipe.simulated, dataset.sample_rate, dataset.classes, fit.inputs, device)
        x, labels = torch.cat([x, made.x.to(x.device)]), torch.cat([labels, more.to(x.device)])
        domains = torch.cat([domains, domains.new_full(more.shape, len(task.domains))])
        seconds.append(made.seconds)
    embeddings = partial(embed, network, device=device)  # type: ignore[arg-type]
    data = TrainingData(
        x, labels, domains, validation_x, validation_labels, unlabelled, recipe, device, embeddings
    )
    return data, sum(seconds)


def own_copy(data: TrainingData) -> TrainingData:
    """`data` for a user's code, whose writes must not spoil other runs. Huge tensors stay shared."""
    tensors = {name: each for name, each in vars(data).items() if isinstance(each, Tensor)}
    copies: dict[str, Any] = {name: x.clone() for name, x in tensors.items() if x.nbytes <= IN_MEMORY_BYTES}
    return replace(data, **copies)


def training_batches(fit: Fit, data: TrainingData, network: Network, method: Method) -> list[Batches]:
    """The labelled batches and, for a method's own loss, as many unlabelled ones."""
    task, recipe = fit.task, fit.recipe
    # Overlapping samples repeat their windows. A model that sees one window at a time gains nothing from
    # that, so an epoch shows it each window about once, in the same number of steps as any other model.
    nodes = data.x.shape[1]
    distinct = -(-nodes * task.stride // task.train.length)
    are_windows = fit.inputs.sensors == "features" and nodes == fit.inputs.nodes
    windows = distinct if network.per_window and are_windows and distinct < nodes else None
    wanted = (
        recipe.batch_size * recipe.epoch_steps
        if recipe.epoch_steps
        else task.epoch_samples + recipe.simulated
    )

    def batches(x: Tensor, columns: list[Tensor], seed: int) -> Batches:
        return Batches(
            x, columns, recipe.batch_size, max(task.epoch_samples, wanted), seed, data.device, windows
        )

    if not method.overrides("loss"):
        return [batches(data.x, [data.labels], fit.seed)]
    labelled = batches(data.x, [data.labels, data.domains], fit.seed)
    if data.unlabelled is None:
        return [labelled]
    return [labelled, batches(data.unlabelled, [torch.arange(len(data.unlabelled))], fit.seed + 2**32)]


@lru_cache(maxsize=2)
def _simulated(
    count: int, rate: float | None, classes: tuple[str, ...], inputs: Inputs, device: torch.device
) -> tuple[Prepared, Tensor]:
    """The features and labels of simulated bearings. They are the same for all seeds, and so made once."""
    length = inputs.window * inputs.nodes
    dataset = random_bearings(count, length, rate, 0, classes, inputs.channels, note_progress)
    samples = Samples(np.arange(count), np.zeros(count, np.int64), length)
    return prepare(dataset, samples, inputs, device), torch.from_numpy(samples.labels(dataset))
