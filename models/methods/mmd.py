"""The method `mmd`."""

from typing import Annotated

from annotated_types import Ge
from torch import Tensor

from faultgraph.models.methods.adaptation import Adaptation, mean_distance, ramp
from faultgraph.models.methods.base import Batch
from faultgraph.models.methods.registry import register_method


@register_method("mmd")
class Mmd(Adaptation):
    """Matches the distributions of embeddings by their maximum mean discrepancy (Long et al. 2015).

    The kernel is a sum of five Gaussians exp(-d^2 / s), with s from 1/4 to 4 times the batch's mean d^2.
    """

    recipe = Adaptation.recipe | {"epochs": 10}

    def __init__(self, num_domains: int, num_unlabelled: int, weight: Annotated[float, Ge(0)] = 0.3) -> None:
        super().__init__(num_domains, num_unlabelled, weight)

    def loss(self, batch: Batch) -> Tensor:
        embeddings, _, members = self.joined(batch)
        centred = embeddings - embeddings.mean(0)
        gram = centred @ centred.T
        distances = gram.diagonal()[:, None] + gram.diagonal() - 2 * gram
        scale = distances.detach().sum() / (len(gram) * (len(gram) - 1)) + 1e-12
        kernel = sum((distances * (-factor / scale)).exp() for factor in (0.25, 0.5, 1, 2, 4))
        counts = members.sum(0)
        weights = members / counts.clamp_min(1)
        term = mean_distance(weights.T @ kernel @ weights, counts > 0)
        return batch.cross_entropy + self.weight * ramp(batch.progress) * term
