"""The training loop of every network."""

import logging
import math
import time
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import chain

import torch
import torch.nn.functional as F
from torch import Tensor

from faultgraph.bench.training.batches import Batches
from faultgraph.bench.training.capture import CapturedStep
from faultgraph.bench.training.inference import predict
from faultgraph.bench.training.progress import note_progress
from faultgraph.bench.training.step import Step, accuracy, per_sample
from faultgraph.models.adapter.network import Network
from faultgraph.models.methods.base import Method, TrainingData

log = logging.getLogger(__name__)

LOG_EVERY_S = 10


class Diverged(RuntimeError):
    """Training or prediction gave NaN or infinity."""


@dataclass(frozen=True)
class History:
    """How a training went. `curves` has one value per epoch, and the `kept_epoch` counts from 1."""

    curves: dict[str, list[float]] = field(default_factory=dict)
    kept_epoch: int | None = None
    validation_logits: Tensor | None = None
    captured: bool = False


def train_network(network: Network, method: Method, data: TrainingData, batches: list[Batches]) -> History:
    """Trains `network` on the labelled and any unlabelled `batches`, and leaves it at the epoch to keep."""
    recipe, labels, steps = data.recipe, data.validation_labels.cpu(), len(batches[0])
    step = Step(network, recipe, _class_weights(data, network) if recipe.class_weighted else None, method)
    captured = CapturedStep(step)
    train_on = captured if data.device.type == "cuda" else step
    curves: dict[str, list[float]] = defaultdict(list)
    best_loss, best_state, logits, logged = math.inf, None, None, time.monotonic()

    for epoch in range(recipe.epochs):
        method.before_epoch(network, data, epoch / recipe.epochs)
        step.lr.fill_(recipe.learning_rate(epoch))
        step.totals.zero_()
        step.modules.train()
        for done, parts in enumerate(zip(*batches, strict=True)):
            step.progress.fill_((epoch + done / steps) / recipe.epochs)
            train_on(*chain(*parts))
            note_progress()

        scores = dict(zip(["train_loss", "train_accuracy"], (step.totals / steps).tolist(), strict=True))
        if len(labels):
            logits = per_sample(predict(network, data.validation_x, data.device))
            scores["validation_loss"] = F.cross_entropy(logits, labels).item()
            scores["validation_accuracy"] = accuracy(logits, labels).item()
        for name, score in scores.items():
            if not math.isfinite(score):
                raise Diverged(f"{name} became {score} in epoch {epoch + 1}; try a lower lr")
            curves[name].append(score)
        if time.monotonic() - logged > LOG_EVERY_S:
            log.info("Epoch %d of %d: training loss %.3g.", epoch + 1, recipe.epochs, scores["train_loss"])
            logged = time.monotonic()
        if recipe.keep_epoch == "last" or not len(labels):
            kept_epoch, kept_logits = epoch + 1, logits
        # Of equal losses the later one wins: in float32 a well-fitted model reaches exactly 0.
        elif scores["validation_loss"] <= best_loss:
            best_loss, kept_epoch, kept_logits = scores["validation_loss"], epoch + 1, logits
            best_state = {name: value.clone() for name, value in network.state_dict().items()}

    network.zero_grad()
    if best_state is not None:
        network.load_state_dict(best_state)
    return History(dict(curves), kept_epoch, kept_logits, captured.replay is not None)


def _class_weights(data: TrainingData, network: Network) -> Tensor:
    """Weights that are inverse to each class's share of the training samples."""
    counts = torch.bincount(data.labels, minlength=network.num_classes)
    return (counts.sum() / (len(counts) * counts.clamp_min(1))).to(data.device)
