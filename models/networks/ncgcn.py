"""A stand-in for NCGCN, after the abstract of Chen et al. 2024 (arXiv:2211.07845).

A small CNN runs along each node's hops [X, AX, A^2 X, A^3 X], with A normalised as in GCN. Learned weights
mix its result with the node's own features, and the mean over nodes goes to the classifier.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from faultgraph.models.catalogue.registry import register_model
from faultgraph.models.graphs.convert import Graph
from faultgraph.models.graphs.kinds import GraphSettings
from faultgraph.models.interface.base import GraphModel, Output, Trace
from faultgraph.models.layers.convolutions import GCNConv
from faultgraph.models.layers.nodes import NodeNorm, mean_nodes
from faultgraph.models.networks.papers import SA_LGCN_RECIPE
from faultgraph.models.settings import Depth, Width


@dataclass(frozen=True)
class HopSettings(GraphSettings):
    hidden: Width = 256
    hops: Depth = 3


@register_model(
    "ncgcn",
    source="Our reading of NCGCN, which the SA-LGCN paper names but does not define",
    role="stand-in",
    faithful=False,
    recipe=SA_LGCN_RECIPE,
)
class NCGCN(GraphModel):
    """A CNN along each node's hops, mixed with the node's own features."""

    def __init__(self, in_features: int, num_classes: int, settings: HopSettings) -> None:
        super().__init__(in_features, settings)
        width, self.hops = settings.hidden, settings.hops
        self.project = nn.Linear(in_features, width, bias=False)
        self.propagate = GCNConv(width, width, weight=False, bias=False)
        # Both convolutions along the hops are written as the matrix products that they are.
        self.near_hops = nn.Sequential(nn.Linear(3 * width, width, bias=False), NodeNorm(width))
        self.all_hops = nn.Sequential(nn.Linear((self.hops + 1) * width, width), nn.ReLU())
        self.own = nn.Sequential(nn.Linear(in_features, width), nn.ReLU())
        self.mix = nn.Linear(2 * width, 2)
        self.classifier = nn.Linear(width, num_classes)

    def classify(self, graph: Graph | None, x: Tensor, trace: Trace | None) -> Output:
        graph = self.graphs(x) if graph is None else graph
        hops = [self.project(x)]  # a shared projection commutes with propagation
        for _ in range(self.hops):
            hops.append(self.propagate(graph, hops[-1]))
        padded = [torch.zeros_like(hops[0]), *hops, torch.zeros_like(hops[0])]
        triples = torch.stack([torch.cat(padded[hop : hop + 3], -1) for hop in range(len(hops))], -2)
        neighbourhood, own = self.all_hops(self.near_hops(triples).flatten(-2)), self.own(x)
        shares = self.mix(torch.cat([own, neighbourhood], -1)).softmax(-1)
        summary = mean_nodes(graph, shares[..., :1] * own + shares[..., 1:] * neighbourhood)
        if trace is not None:
            trace["adjacency"] = graph
            trace["embedding/hops"] = mean_nodes(graph, neighbourhood)
            trace["embedding/head"] = summary
        return Output(self.classifier(summary))
