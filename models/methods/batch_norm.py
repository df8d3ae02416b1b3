"""Batch normalisation by domain: each domain is normalised by its own statistics."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import nn

from faultgraph.models.adapter.network import Network
from faultgraph.models.methods.base import TrainingData


def batch_norms(network: nn.Module) -> list[Any]:
    """The layers that keep running statistics."""
    return [layer for layer in network.modules() if getattr(layer, "running_var", None) is not None]


@contextmanager
def momentum(norms: list[Any], value: float | None) -> Iterator[None]:
    """0 leaves the running statistics as they are, and None makes them the mean of all batches."""
    before = [norm.momentum for norm in norms]
    for norm in norms:
        norm.momentum = value
    try:
        yield
    finally:
        for norm, old in zip(norms, before, strict=True):
            norm.momentum = old


@torch.no_grad()
def use_target_statistics(network: Network, data: TrainingData) -> None:
    """Replaces the running statistics by those of the unlabelled samples, if there are any of both."""
    if data.unlabelled is None or not (norms := batch_norms(network)):
        return
    network.eval()  # dropout stays off, as it will be in use
    for norm in norms:
        norm.reset_running_stats()
        norm.train()
    # Shuffled, since a batch from one recording would hide the variance between classes.
    order = torch.randperm(len(data.unlabelled))
    with momentum(norms, None):
        for rows in order.tensor_split(max(1, len(order) // (2 * data.recipe.batch_size))):
            network(data.unlabelled[rows].to(data.device))
    network.eval()
