"""A fit: one training of one model, with all that decides its weights and nothing of its tests."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from faultgraph.bench.code.definitions import Definition
from faultgraph.bench.training.inputs import Inputs
from faultgraph.datasets.corruptions import Corruption
from faultgraph.datasets.dataset import Dataset
from faultgraph.datasets.samples import Samples
from faultgraph.datasets.tasks import Task
from faultgraph.models.adapter.estimator import Estimator, build_estimator
from faultgraph.models.adapter.network import Network, build_network
from faultgraph.models.catalogue.registry import ModelSpec
from faultgraph.models.errors import ModelError
from faultgraph.models.methods.base import Method
from faultgraph.models.methods.registry import build_method
from faultgraph.models.recipe import Recipe


@dataclass(frozen=True, eq=False)
class Fit:
    """What to train. The data, model and method go by their names in the study; a `Context` has them.

    `task` has no tests, and `noise` is added to all that training sees. A method that acts only after plain
    training has that training as its `base`, and starts from its checkpoint.
    """

    key: str
    data: str
    model: str
    settings: dict[str, Any]
    inputs: Inputs
    recipe: Recipe
    task: Task
    seed: int
    method: str = "erm"
    method_settings: dict[str, Any] = field(default_factory=dict)
    unlabelled: Samples | None = None
    noise: Corruption | None = None
    base: "Fit | None" = None

    @property
    def training_samples(self) -> int:
        real = max(len(self.task.train), self.recipe.variants if self.recipe.augmentation else 0)
        return real + self.recipe.simulated


@dataclass(frozen=True)
class Context:
    """The objects that a `Fit` names, and the hardware; `jobs` is how many runs may be sharing it."""

    dataset: Dataset
    model: Definition[ModelSpec]
    method: Definition[type[Method]]
    device: torch.device
    jobs: int = 1

    @property
    def spec(self) -> ModelSpec:
        return self.model.value

    def build_network(self, fit: Fit) -> tuple[Network, torch.device]:
        """A new network and its device."""
        seed_everything(fit.seed)
        network = build_network(self.spec, fit.inputs.features(), len(self.dataset.classes), fit.settings)
        device = torch.device("cpu") if network.cpu_only else self.device
        return network.to(device), device

    def build_estimator(self, fit: Fit) -> Estimator:
        return build_estimator(
            self.spec, len(self.dataset.classes), fit.settings, fit.seed, fit.inputs.features()
        )

    def build_method(self, fit: Fit, network: Network, device: torch.device) -> Method:
        def embedding_size() -> int:
            with torch.no_grad():
                return network.eval().embed(torch.randn(2, *network.shape).to(device))[1].shape[1]

        method = build_method(
            self.method.value,
            fit.method_settings,
            embedding_size=embedding_size,
            num_classes=lambda: network.num_classes,
            num_domains=lambda: len(fit.task.domains) + bool(fit.recipe.simulated),
            num_unlabelled=lambda: len(fit.unlabelled or ()),
        )
        method.require(network)
        return method.to(device)

    def reads(self, fit: Fit) -> dict[str, str | None]:
        """A digest of each file and variable that the user's code has read."""
        return self.model.reads(fit.settings.values()) | self.method.reads(fit.method_settings.values())


@contextmanager
def naming_missing_target(fit: Fit) -> Iterator[None]:
    """Names the setting when a method that did not state its needs trips over the lack of unlabelled data."""
    try:
        yield
    except (AttributeError, TypeError) as error:
        if fit.method != "erm" and fit.unlabelled is None and "NoneType" in str(error):
            raise ModelError(
                f"{fit.method} seems to need unlabelled target data ({error}); add --set unlabelled=0.5."
            ) from None
        raise


def seed_everything(seed: int) -> None:
    """Seeds every generator that a user's model is likely to draw from."""
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    torch.manual_seed(seed)
