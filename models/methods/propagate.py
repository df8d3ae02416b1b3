"""The method `propagate`."""

from typing import Annotated

import torch
import torch.nn.functional as F
from annotated_types import Ge, Gt, Lt
from torch import Tensor

from faultgraph.models.adapter.network import Network
from faultgraph.models.methods.adaptation import WARM_UP, Adaptation
from faultgraph.models.methods.base import Batch, TrainingData
from faultgraph.models.methods.batch_norm import use_target_statistics
from faultgraph.models.methods.registry import register_method
from faultgraph.models.ops import knn_graph

# Of each side in the graph, which is dense. A larger side gives another part of itself in each epoch.
MAX_SAMPLES = 1024


@register_method("propagate")
class Propagate(Adaptation):
    """Labels spread along a KNN graph of labelled and unlabelled samples (Zhou et al. 2004).

    Before each epoch the graph is built on the embeddings, and the network then learns the spread labels too
    (Iscen et al. 2019). So test samples never join the graph, and the result is an ordinary network.
    """

    needs = "unlabelled"
    targets: Tensor

    def __init__(
        self,
        num_classes: int,
        num_unlabelled: int,
        weight: Annotated[float, Ge(0)] = 1.0,
        neighbours: Annotated[int, Ge(1)] = 50,
        alpha: Annotated[float, Gt(0), Lt(1)] = 0.99,
    ) -> None:
        super().__init__(1, num_unlabelled, weight)
        self.neighbours, self.alpha = neighbours, alpha
        self.register_buffer("targets", torch.zeros(num_unlabelled, num_classes))

    def before_epoch(self, network: Network, data: TrainingData, progress: float) -> None:
        if progress < WARM_UP:
            return
        assert data.unlabelled is not None
        known, unknown = (torch.randperm(len(x))[:MAX_SAMPLES] for x in (data.x, data.unlabelled))
        source, state = data.embed(data.x[known]), [buffer.clone() for buffer in network.buffers()]
        use_target_statistics(network, data)
        target = data.embed(data.unlabelled[unknown])
        for buffer, value in zip(network.buffers(), state, strict=True):
            buffer.copy_(value)

        points = F.normalize(torch.cat([source - source.mean(0), target - target.mean(0)]))
        labels = F.one_hot(data.labels[known], network.num_classes).to(points)
        seeds = F.pad(labels, (0, 0, 0, len(target)))
        adjacency = knn_graph(points[None], min(self.neighbours, len(points) - 1))[0]
        spread = F.normalize(spread_labels(adjacency, seeds, self.alpha)[len(source) :], 1, 1, 1e-30)
        # Each class gets the share that it has among the labels, or one takes over (Zhu et al. 2003).
        self.targets[unknown] = F.normalize(F.normalize(spread, 1, 0, 1e-30) * labels.mean(0), 1, 1, 1e-30)

    def loss(self, batch: Batch) -> Tensor:
        assert batch.unlabelled is not None
        term = F.cross_entropy(batch.unlabelled.logits, self.targets[batch.unlabelled.indices])
        return batch.cross_entropy + self.weight * term


def spread_labels(adjacency: Tensor, seeds: Tensor, alpha: float) -> Tensor:
    """(I - alpha D^-1/2 A D^-1/2)^-1 Y, the limit of spreading. A node that no label reaches gets zeros."""
    scale = adjacency.sum(1).clamp_min(1e-30).rsqrt()
    system = torch.eye(len(scale), device=scale.device) - alpha * scale[:, None] * adjacency * scale
    return torch.linalg.solve(system, seeds).clamp_min(0)
