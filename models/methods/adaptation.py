"""What the methods share that add a term for the difference between domains."""

from typing import ClassVar

import torch
from torch import Tensor

from faultgraph.models.adapter.network import Network
from faultgraph.models.methods.base import Batch, Method, Needs, TrainingData
from faultgraph.models.methods.batch_norm import use_target_statistics

# The share of the training that only learns the classes. Adapting earlier often matches them up wrongly.
WARM_UP = 0.25


class Adaptation(Method):
    """A method that matches the sources to the target or, without unlabelled data, to each other.

    It keeps its last epoch, because the sources' validation loss is near zero long before adaptation ends.
    """

    needs: ClassVar[Needs] = "domains"
    recipe = {"epochs": 20, "epoch_steps": 20, "keep_epoch": "last"}  # noqa: RUF012

    def __init__(self, num_domains: int, num_unlabelled: int, weight: float) -> None:
        super().__init__()
        self.groups, self.weight = 2 if num_unlabelled else num_domains, weight

    def after_training(self, network: Network, data: TrainingData) -> None:
        use_target_statistics(network, data)

    def joined(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """The embeddings and logits of all samples, and `[samples, groups]` with a 1 for each one's group."""
        embeddings, logits, group = batch.embeddings, batch.logits, batch.domains
        if target := batch.unlabelled:
            embeddings, logits = (
                torch.cat([embeddings, target.embeddings]),
                torch.cat([logits, target.logits]),
            )
            group = torch.cat([torch.zeros_like(group), torch.ones_like(target.indices)])
        return embeddings, logits, (group[:, None] == torch.arange(self.groups, device=group.device)).float()


def ramp(progress: Tensor) -> Tensor:
    """0 during the warm-up, then towards 1 as 2 / (1 + exp(-10 p)) - 1 (Ganin et al. 2016)."""
    return (5 * (progress - WARM_UP).clamp_min(0)).tanh()


def mean_distance(products: Tensor, present: Tensor) -> Tensor:
    """The mean squared distance between the groups that are `present`, from all their inner products."""
    own, pairs = products.diagonal(), present[:, None] & present
    distances = (own[:, None] + own - 2 * products) * pairs
    return distances.sum() / (pairs.sum() - present.sum()).clamp_min(1)
