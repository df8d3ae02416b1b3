"""The training loop of every network."""

import logging
import math
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from faultgraph.bench.training.batches import Batches
from faultgraph.bench.training.capture import CapturedStep
from faultgraph.bench.training.inputs import Examples
from faultgraph.bench.training.step import Step, accuracy, per_sample
from faultgraph.models.adapter.network import Network
from faultgraph.models.recipe import Recipe

log = logging.getLogger(__name__)

PROGRESS_EVERY_S = 10
# Input values of one call. A convolutional network blows them up sixty times, so it gets fewer.
PREDICTION_VALUES, WINDOW_PREDICTION_VALUES = 1 << 19, 1 << 16
CURVES = ("train_loss", "train_accuracy", "validation_loss", "validation_accuracy")


class Diverged(RuntimeError):
    """Training or prediction gave NaN or infinity."""


@dataclass(frozen=True)
class History:
    """`curves` has one value per epoch. `best_epoch` counts from 1, and gave the `validation_logits`."""

    curves: dict[str, list[float]]
    best_epoch: int
    validation_logits: Tensor
    captured: bool


def fit(network: Network, batches: Batches, validation: Examples, recipe: Recipe) -> History:
    """Trains `network`, and leaves it as it was after the epoch with the lowest validation loss."""
    device, labels = batches.device, validation.y.cpu()
    step = Step(network, recipe, batches.class_weights() if recipe.class_weighted else None)
    captured = CapturedStep(step)
    train_on = captured if device.type == "cuda" else step
    curves: dict[str, list[float]] = defaultdict(list)
    best_loss, last_word = math.inf, time.monotonic()

    for epoch in range(recipe.epochs):
        step.optimizer.lr.fill_(recipe.learning_rate(epoch))
        step.totals.zero_()
        network.train()
        for x, y in batches:
            train_on(x, y)

        logits = per_sample(predict(network, validation.x, device))
        loss, hits = F.cross_entropy(logits, labels).item(), accuracy(logits, labels).item()
        for name, score in zip(CURVES, [*(step.totals / len(batches)).tolist(), loss, hits], strict=True):
            if not math.isfinite(score):
                raise Diverged(f"{name} became {score} in epoch {epoch + 1}; try a lower lr")
            curves[name].append(score)
        if time.monotonic() - last_word > PROGRESS_EVERY_S:
            log.info("Epoch %d of %d: validation loss %.3g.", epoch + 1, recipe.epochs, loss)
            last_word = time.monotonic()
        # Of equal losses the later one wins: in float32 a well-fitted model reaches exactly 0.
        if loss <= best_loss:
            best_loss, best_epoch, best_logits = loss, epoch + 1, logits
            best_state = {name: value.clone() for name, value in network.state_dict().items()}

    step.optimizer.zero_grad()
    network.load_state_dict(best_state)
    return History(dict(curves), best_epoch, best_logits, captured.replay is not None)


@torch.no_grad()
def predict(network: Network, x: Tensor, device: torch.device) -> Tensor:
    """Logits on the CPU: `[samples, classes]`, or `[samples, nodes, classes]` if each node is scored."""
    network.eval()
    return torch.cat([network(batch).logits.float() for batch in in_batches(network, x, device)]).cpu()


def in_batches(network: Network, x: Tensor, device: torch.device) -> Iterator[Tensor]:
    """Copies, because a model that writes into its input must not spoil the features that runs share."""
    values = WINDOW_PREDICTION_VALUES if network.per_window else PREDICTION_VALUES
    nodes, width = x.shape[1:]
    # A graph of many short windows is larger than its features.
    size = max(1, values // (nodes * max(width, 1 if network.per_window else nodes)))
    return (batch.to(device, copy=True) for batch in x.split(size))
