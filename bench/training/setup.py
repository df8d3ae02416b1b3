"""What a job builds, and where it runs."""

import random
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from faultgraph.bench.training.inputs import Inputs
from faultgraph.datasets.dataset import Dataset
from faultgraph.models.adapter.network import Network, build_network
from faultgraph.models.catalogue.registry import ModelSpec


@dataclass(frozen=True)
class Setup:
    """A model on a data set, both by their names in the study. Workers hold the objects themselves."""

    data: str
    model: str
    settings: dict[str, Any]
    inputs: Inputs


@dataclass(frozen=True)
class Context:
    """The objects behind a `Setup`, and the hardware; `jobs` is how many runs may be sharing it."""

    dataset: Dataset
    spec: ModelSpec
    device: torch.device
    jobs: int = 1

    def build(self, setup: Setup, seed: int) -> tuple[Network, torch.device]:
        """A new network and its device."""
        seed_everything(seed)
        network = build_network(self.spec, setup.inputs.features(), len(self.dataset.classes), setup.settings)
        device = torch.device("cpu") if network.cpu_only else self.device
        return network.to(device), device


def seed_everything(seed: int) -> None:
    """Every generator that a user's model is likely to draw from."""
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    torch.manual_seed(seed)
