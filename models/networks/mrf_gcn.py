"""MRF-GCN: Chebyshev filters of degree 0, 1 and 2 side by side, in two layers.

The published network classifies the nodes of a graph that it learns over a mini-batch. This graph-level form
is our interpretation: it takes the sample's own graph, adds a ReLU after each norm, drops no edges, and
averages the nodes before the head.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from faultgraph.models.catalogue.registry import register_model
from faultgraph.models.graphs.convert import Graph
from faultgraph.models.graphs.kinds import GraphSettings
from faultgraph.models.interface.base import GraphModel, Output, Trace
from faultgraph.models.layers.nodes import NodeNorm, mean_nodes
from faultgraph.models.layers.polynomial import polynomial_basis
from faultgraph.models.settings import Dropout, Order, Width


@dataclass(frozen=True)
class FieldSettings(GraphSettings):
    hidden: Width = 400
    order: Order = 2
    dropout: Dropout = 0.5


class ReceptiveFields(nn.Module):
    """One filter of each degree up to `order`, concatenated. All read the same basis."""

    def __init__(self, in_features: int, width: int, order: int) -> None:
        super().__init__()
        terms = range(1, order + 2)
        self.filters = nn.ModuleList(nn.Linear(count * in_features, width, bias=False) for count in terms)
        self.norm = NodeNorm(len(terms) * width)

    def forward(self, basis: Tensor) -> Tensor:
        fields = [linear(basis[..., :count, :].flatten(-2)) for count, linear in enumerate(self.filters, 1)]
        return self.norm(torch.cat(fields, -1))


@register_model(
    "mrf_gcn", source="Li et al. 2021, doi 10.1109/TIE.2020.3040669", role="baseline", faithful=False
)
class MRFGCN(GraphModel):
    """Chebyshev filters of several degrees side by side, made graph-level."""

    def __init__(self, in_features: int, num_classes: int, settings: FieldSettings) -> None:
        super().__init__(in_features, settings)
        self.order, fields = settings.order, settings.order + 1
        wide, narrow = settings.hidden, settings.hidden // 4
        self.first = ReceptiveFields(in_features, wide, self.order)
        self.second = ReceptiveFields(fields * wide, narrow, self.order)
        self.head = nn.Sequential(nn.Linear(fields * narrow, 256), nn.ReLU(), nn.Dropout(settings.dropout))
        self.classifier = nn.Linear(256, num_classes)

    def classify(self, graph: Graph | None, x: Tensor, trace: Trace | None) -> Output:
        if graph is None:
            basis, graph = self.graphs.with_basis(x, self.order, "chebyshev", normalized=True)
        else:
            basis = polynomial_basis(graph, x, self.order, "chebyshev", normalized=True)
        x = self.first(basis)
        readout = mean_nodes(graph, self.second(polynomial_basis(graph, x, self.order, "chebyshev", True)))
        summary = self.head(readout)
        if trace is not None:
            trace["adjacency"] = graph
            trace["embedding/layer1"] = mean_nodes(graph, x)
            trace["embedding/layer2"] = readout
            trace["embedding/head"] = summary
        return Output(self.classifier(summary))
