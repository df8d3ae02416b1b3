"""What a method is, and what it is given."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor, nn

from faultgraph.models.adapter.network import Network
from faultgraph.models.recipe import Recipe

# "labels" never sees target data. "domains" is unlabelled data or, without it, several source domains.
Needs = Literal["labels", "nothing", "unlabelled", "domains"]


@dataclass(frozen=True)
class Unlabelled:
    """A batch of target samples, after the network. `indices` are their rows in `TrainingData.unlabelled`."""

    x: Tensor
    logits: Tensor
    embeddings: Tensor
    indices: Tensor


@dataclass(frozen=True)
class Batch:
    """One training step, after the network. Most tensors have a row per sample.

    `domains` numbers the source conditions from 0. `cross_entropy` is the loss of plain training, with any
    term of the network's own, and `progress` runs from 0 to 1 over the training.
    """

    network: Network
    x: Tensor
    logits: Tensor
    embeddings: Tensor
    labels: Tensor
    domains: Tensor
    cross_entropy: Tensor
    progress: Tensor
    unlabelled: Unlabelled | None


@dataclass(frozen=True)
class TrainingData:
    """All that training may see, as packed features. Large ones are shared between runs: write into none.

    `embed(x)` gives the network's embeddings of any number of samples, in evaluation mode and on its device.
    """

    x: Tensor
    labels: Tensor
    domains: Tensor
    validation_x: Tensor
    validation_labels: Tensor
    unlabelled: Tensor | None
    recipe: Recipe
    device: torch.device
    embed: Callable[[Tensor], Tensor]


class Method(nn.Module):
    """Plain training. A subclass overrides any of the four hooks, and its parameters are trained too.

    The parameters of its constructor are its settings. Those called `embedding_size`, `num_classes`,
    `num_domains` and `num_unlabelled` get these facts instead.
    """

    needs: ClassVar[Needs] = "nothing"
    # Settings of the recipe that it brings, such as its number of steps. A study's own values win.
    recipe: ClassVar[Mapping[str, Any]] = {}

    def loss(self, batch: Batch) -> Tensor:
        """The scalar to minimise."""
        return batch.cross_entropy

    def before_epoch(self, network: Network, data: TrainingData, progress: float) -> None:
        """Runs before each epoch."""

    def after_training(self, network: Network, data: TrainingData) -> None:
        """Runs once the network has the weights that are kept."""

    def fit(self, network: Network, data: TrainingData) -> None:
        """A training loop of one's own. If it is overridden, `loss` and `before_epoch` are not called."""

    def require(self, network: Network) -> None:
        """Raises a ModelError, before anything trains, if the method makes no sense for `network`."""

    @classmethod
    def summary(cls) -> str:
        return (cls.__doc__ or "").strip().partition("\n")[0]

    @classmethod
    def overrides(cls, hook: str) -> bool:
        return getattr(cls, hook) is not getattr(Method, hook)
