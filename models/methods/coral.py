"""The method `coral`."""

from typing import Annotated

from annotated_types import Ge
from torch import Tensor

from faultgraph.models.methods.adaptation import Adaptation, mean_distance, ramp
from faultgraph.models.methods.base import Batch
from faultgraph.models.methods.registry import register_method


@register_method("coral")
class Coral(Adaptation):
    """Matches the covariances of embeddings (Sun and Saenko 2016).

    The term is |C_a - C_b|^2 / 4d^2 for embeddings of width d, averaged over all pairs of domains.
    """

    def __init__(self, num_domains: int, num_unlabelled: int, weight: Annotated[float, Ge(0)] = 10.0) -> None:
        super().__init__(num_domains, num_unlabelled, weight)

    def loss(self, batch: Batch) -> Tensor:
        embeddings, _, members = self.joined(batch)
        counts = members.sum(0)
        centred = embeddings - members @ ((members / counts.clamp_min(1)).T @ embeddings)
        # The inner product of two covariances comes from those of their samples, with no d x d matrix.
        weights = members / (counts - 1).clamp_min(1)
        products = weights.T @ (centred @ centred.T).square() @ weights
        term = mean_distance(products, counts > 1) / (4 * embeddings.shape[1] ** 2)
        return batch.cross_entropy + self.weight * ramp(batch.progress) * term
