"""A model under check, with a tiny labelled batch to train it on."""

import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch import Tensor

from faultgraph.bench.training.fit import seed_everything
from faultgraph.bench.training.step import cross_entropy
from faultgraph.models.adapter.network import Network, build_network
from faultgraph.models.catalogue.spec import ModelSpec
from faultgraph.models.inputs.features import Features

# Neither equals the other or the default node count, so that a swapped axis shows.
SAMPLES, CLASSES = 6, 3
FITTED_LOSS = 0.15
LEAST_STEPS, MOST_STEPS = 5, 300


class ModelTraining(NamedTuple):
    network: Network
    loss: float
    steps: int
    untouched: list[str]  # parameters whose gradient was missing or zero at every step


class CheckedModel:
    """A model with its settings and its input, and the network that the checks share."""

    def __init__(self, spec: ModelSpec, features: Features, settings: Mapping[str, Any]) -> None:
        self.spec, self.features, self.settings = spec, features, settings
        self.labels = torch.arange(SAMPLES) % CLASSES
        self.x = self.inputs(self.signals(seed=0))

    def inputs(self, signals: Tensor) -> Tensor:
        return self.features(signals, self.features.example_metadata(len(signals)))

    def signals(self, seed: int) -> Tensor:
        """Noise and a tone that tells the class, at a loudness that varies from window to window."""
        generator = torch.Generator().manual_seed(seed)
        shape = (SAMPLES, *self.features.sample_shape)
        frequency = ((self.labels + 1) / 8).view(-1, 1, 1, 1)
        tone = torch.sin(2 * math.pi * frequency * torch.arange(shape[-1]))
        loudness = 1 + torch.rand(*shape[:-1], 1, generator=generator)
        return loudness * (tone + torch.randn(shape, generator=generator))

    def build(self, seed: int = 0) -> Network:
        seed_everything(seed)
        return build_network(self.spec, self.features, CLASSES, self.settings)

    def losses(self, network: Network, x: Tensor) -> tuple[Tensor, Tensor]:
        """The cross-entropy in training mode, alone and with the model's own term."""
        logits, extra = network.train()(x)
        loss = cross_entropy(logits, self.labels)
        return loss, loss if extra is None else loss + extra

    def steps(self, network: Network) -> Iterator[float]:
        """Train on the batch, yielding each step's loss while its gradients are in place."""
        optimiser = torch.optim.Adam(network.parameters(), lr=1e-3, fused=True)
        for step in range(MOST_STEPS):
            if step == MOST_STEPS // 3:  # a small model needs longer strides
                optimiser.param_groups[0]["lr"] = 1e-2
            optimiser.zero_grad()
            loss, total = self.losses(network, self.x)
            if total.requires_grad:
                total.backward()
            yield loss.item()
            optimiser.step()

    @cached_property
    def trained(self) -> ModelTraining:
        """A network that has fitted the batch. The checks share it, since most faults hide until then."""
        network = self.build()
        untouched = {name: each for name, each in network.model.named_parameters() if each.requires_grad}
        if not untouched:
            return ModelTraining(network, self.losses(network, self.x)[0].item(), 0, [])
        for count, loss in enumerate(self.steps(network), 1):
            untouched = {name: p for name, p in untouched.items() if p.grad is None or not p.grad.any()}
            if not math.isfinite(loss) or (count >= LEAST_STEPS and loss < FITTED_LOSS):
                break
        return ModelTraining(network, loss, count, list(untouched))


@torch.no_grad()
def predict(network: Network, x: Tensor, adjacency: Tensor | None = None) -> Tensor:
    return network.eval()(x, adjacency).logits
