"""A packed model on the fused kernel, with typed settings and a loss term of its own.

faultgraph check examples/packed_model.py:SmoothNet
faultgraph run --models examples/packed_model.py:SmoothNet,gcn --set SmoothNet.order=1,3
"""

from typing import Annotated

from annotated_types import Ge
from torch import nn

from faultgraph.models.ops import knn_legendre


class SmoothNet(nn.Module):
    def __init__(
        self,
        in_features,
        num_classes,
        hidden: int = 128,
        k: Annotated[int, Ge(1)] = 5,
        order: Annotated[int, Ge(0)] = 2,
        agreement: Annotated[float, Ge(0)] = 0.01,
    ):
        super().__init__()
        self.k, self.order, self.agreement = k, order, agreement
        self.filter = nn.Linear((order + 1) * in_features, hidden)
        self.norm = nn.LayerNorm(hidden)
        self.classifier = nn.Linear(hidden, num_classes)

    def forward(self, x):
        """`x` is [graphs, nodes, in_features]."""
        basis, _ = knn_legendre(x, k=self.k, order=self.order)
        nodes = self.norm(self.filter(basis.flatten(2))).relu()
        summary = nodes.mean(1)
        # The windows of one sample show one state, so their embeddings should agree.
        disagreement = (nodes - summary[:, None]).square().mean()
        return self.classifier(summary), self.agreement * disagreement
