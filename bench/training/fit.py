"""The training loop of every network."""

import math
from collections import defaultdict
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from faultgraph.bench.training.batches import Batches
from faultgraph.bench.training.inputs import Examples
from faultgraph.models.adapter import Network
from faultgraph.models.recipe import Recipe

PREDICTION_VALUES = 1 << 19


class Diverged(RuntimeError):
    """Training or prediction gave NaN or infinity."""


@dataclass(frozen=True)
class History:
    """`curves` has one value per epoch; `best_epoch` counts from 1."""

    curves: dict[str, list[float]]
    best_epoch: int


def fit(network: Network, batches: Batches, validation: Examples, recipe: Recipe) -> History:
    """Trains `network`, and leaves it as it was after the epoch with the lowest validation loss."""
    device = batches.device
    weight = batches.class_weights() if recipe.class_weighted else None
    optimizer = torch.optim.Adam(
        network.parameters(), recipe.lr, weight_decay=recipe.weight_decay, fused=True
    )
    curves: dict[str, list[float]] = defaultdict(list)
    best_loss, best_epoch, best_state = math.inf, 0, {}

    for epoch in range(recipe.epochs):
        optimizer.param_groups[0]["lr"] = recipe.learning_rate(epoch)
        network.train()
        totals = torch.zeros(2, device=device)
        for x, y in batches:
            logits, extra_loss = network(x)
            loss = _cross_entropy(logits, y, weight, recipe.label_smoothing)
            optimizer.zero_grad()
            (loss if extra_loss is None else loss + extra_loss).backward()
            optimizer.step()
            totals += torch.stack([loss.detach(), _accuracy(logits.detach(), y)])

        logits = per_sample(predict(network, validation.x, device))
        labels = validation.y.cpu()
        scores = [
            *(totals / len(batches)).tolist(),
            F.cross_entropy(logits, labels),
            _accuracy(logits, labels),
        ]
        names = ["train_loss", "train_accuracy", "validation_loss", "validation_accuracy"]
        for name, score in zip(names, scores, strict=True):
            if not math.isfinite(score):
                raise Diverged(f"{name} became {float(score)} in epoch {epoch + 1}; try a lower lr")
            curves[name].append(float(score))
        # Of equal losses the later one wins: in float32 a well-fitted model reaches exactly 0.
        if curves["validation_loss"][-1] <= best_loss:
            best_loss, best_epoch = curves["validation_loss"][-1], epoch + 1
            best_state = {name: value.clone() for name, value in network.state_dict().items()}

    network.load_state_dict(best_state)
    return History(dict(curves), best_epoch)


@torch.no_grad()
def predict(network: Network, x: Tensor, device: torch.device) -> Tensor:
    """Logits on the CPU: `[samples, classes]`, or `[samples, nodes, classes]` if each node is scored."""
    network.eval()
    batches = x.split(max(1, PREDICTION_VALUES // x[0].numel()))
    # A copy, because a model that writes into its input must not spoil the features that runs share.
    return torch.cat([network(batch.to(device, copy=True)).logits.float() for batch in batches]).cpu()


def per_sample(logits: Tensor) -> Tensor:
    return logits.mean(1) if logits.ndim == 3 else logits


def _cross_entropy(logits: Tensor, y: Tensor, weight: Tensor | None, smoothing: float) -> Tensor:
    if logits.ndim == 3:
        logits, y = logits.flatten(0, 1), y[:, None].expand(logits.shape[:2]).flatten()
    return F.cross_entropy(logits, y, weight, label_smoothing=smoothing)


def _accuracy(logits: Tensor, y: Tensor) -> Tensor:
    return (per_sample(logits).argmax(1) == y).float().mean()
