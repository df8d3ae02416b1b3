"""One training step."""

import torch
import torch.nn.functional as F
from torch import Tensor

from faultgraph.bench.training.adam import Adam
from faultgraph.models.adapter.network import Network
from faultgraph.models.recipe import Recipe


class Step:
    """`step(x, y)` trains on a batch, and adds its loss and accuracy to `totals`. It never synchronises."""

    def __init__(self, network: Network, recipe: Recipe, class_weights: Tensor | None = None) -> None:
        self.network, self.recipe, self.class_weights = network, recipe, class_weights
        self.optimizer = Adam(network.parameters(), recipe.lr, recipe.weight_decay)
        self.totals = torch.zeros(2, device=self.optimizer.lr.device)

    def __call__(self, x: Tensor, y: Tensor) -> None:
        self.forward(x, y).backward()
        self.optimizer.step()

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        """The loss to minimise."""
        self.optimizer.zero_grad()
        if self.recipe.precision == "bfloat16":
            # A CUDA graph cannot share autocast's cache of weights.
            with torch.autocast(x.device.type, torch.bfloat16, cache_enabled=False):
                logits, extra_loss = self.network(x)
        else:
            logits, extra_loss = self.network(x)
        loss = cross_entropy(logits.float(), y, self.class_weights, self.recipe.label_smoothing)
        self.totals += torch.stack([loss.detach(), accuracy(logits.detach(), y)])
        return loss if extra_loss is None else loss + extra_loss


def cross_entropy(logits: Tensor, y: Tensor, weights: Tensor | None = None, smoothing: float = 0) -> Tensor:
    """Where a model scores each node, each is held to its sample's label."""
    if logits.ndim == 3:
        logits, y = logits.flatten(0, 1), y[:, None].expand(logits.shape[:2]).flatten()
    return F.cross_entropy(logits, y, weights, label_smoothing=smoothing)


def per_sample(logits: Tensor) -> Tensor:
    return logits.mean(1) if logits.ndim == 3 else logits


def accuracy(logits: Tensor, y: Tensor) -> Tensor:
    return (per_sample(logits).argmax(1) == y).float().mean()
