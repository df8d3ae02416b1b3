"""The method `dann`."""

from typing import Annotated

import torch.nn.functional as F
from annotated_types import Ge
from torch import Tensor, nn

from faultgraph.models.methods.adaptation import Adaptation, ramp
from faultgraph.models.methods.base import Batch
from faultgraph.models.methods.registry import register_method

HIDDEN = 256


@register_method("dann")
class Dann(Adaptation):
    """A domain classifier behind a gradient reversal (Ganin et al. 2016)."""

    def __init__(
        self,
        embedding_size: int,
        num_domains: int,
        num_unlabelled: int,
        weight: Annotated[float, Ge(0)] = 1.0,
    ) -> None:
        super().__init__(num_domains, num_unlabelled, weight)
        self.classifier = nn.Sequential(
            nn.Linear(embedding_size, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, self.groups)
        )

    def loss(self, batch: Batch) -> Tensor:
        embeddings, logits, members = self.joined(batch)
        seen, strength = self.features(embeddings, logits), self.weight * ramp(batch.progress)
        # The same value, with the gradient times -strength.
        reversed_ = seen.detach() + strength * (seen.detach() - seen)
        return batch.cross_entropy + F.cross_entropy(self.classifier(reversed_), members)

    def features(self, embeddings: Tensor, logits: Tensor) -> Tensor:
        """What the domain classifier sees."""
        return embeddings
