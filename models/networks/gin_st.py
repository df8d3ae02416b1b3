"""GIN-ST and its ablations.

A sample is cut into a sequence of graphs, each of `span` or more consecutive nodes with the edges between
them. Nodes are projected to D = `hidden` and given a code of their position. After each weighted GIN layer, a
gated readout makes one vector of each graph (Eq. 9 and 10), and a Transformer encodes their sequence. Its
means are concatenated over layers (Eq. 12) and mapped to classes. A mean is the paper's sum times a constant.
"""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal

import torch
from annotated_types import Ge, Le
from torch import Tensor, nn

from faultgraph.models.catalogue.registry import register_model
from faultgraph.models.graphs.convert import Graph, edge_weights, node_places, per_graph
from faultgraph.models.graphs.kinds import GraphSettings
from faultgraph.models.interface.base import GraphModel, Output, Trace
from faultgraph.models.layers.attention import PositionCode, SpatialGate, TemporalEncoder, orthogonality
from faultgraph.models.layers.classifier import quiet_classifier
from faultgraph.models.layers.convolutions import GINConv
from faultgraph.models.layers.nodes import NodeNorm, mean_nodes
from faultgraph.models.networks.papers import GIN_ST, GIN_ST_RECIPE
from faultgraph.models.ops.checks import MAX_NODES
from faultgraph.models.settings import Depth, Dropout, Width


@dataclass(frozen=True)
class GINSettings(GraphSettings):
    hidden: Width = 64
    layers: Depth = 4
    dropout: Dropout = 0.0


@dataclass(frozen=True)
class GINSTSettings(GINSettings):
    """With `attend="nodes"` the graph stays whole, and the encoder's sequence is its gated nodes.

    `reduce` turns the encoded sequence into one vector.
    """

    orthogonality: Annotated[float, Ge(0)] = 1e-5
    span: Annotated[int, Ge(1), Le(MAX_NODES)] = 5
    attend: Literal["graphs", "nodes"] = "graphs"
    reduce: Literal["mean", "sum"] = "mean"


@dataclass(frozen=True)
class UnweightedSettings(GINSTSettings):
    weighted: bool = False


def members(nodes: int, span: int, like: Tensor) -> Tensor:
    """`[T, nodes]`, with 1 where a node is in a graph of the sequence."""
    count = max(nodes // span, 1)
    owners = torch.arange(nodes, device=like.device) * count // nodes
    return (owners == torch.arange(count, device=like.device)[:, None]).to(like.dtype)


def cut(graph: Graph, x: Tensor, span: int) -> Graph:
    """Each sample's graph, with no weight on the edges from one graph of its sequence to another."""
    if isinstance(graph, Tensor):
        inside = members(x.shape[1], span, graph)
        return graph * (inside.T @ inside)
    sample, position = node_places(graph)
    nodes = graph.batch_num_nodes()[sample]
    owners = position * (nodes // span).clamp_min(1) // nodes
    graph, (source, target) = graph.local_var(), graph.edges()
    graph.edata["weight"] = edge_weights(graph, x) * (owners[source] == owners[target])
    return graph


class AttentionReadout(nn.Module):
    """GIN-ST's spatial and temporal attention, for all its layers at once."""

    def __init__(self, settings: GINSTSettings) -> None:
        super().__init__()
        self.over_nodes, self.sums = settings.attend == "nodes", settings.reduce == "sum"
        self.span = MAX_NODES if self.over_nodes else settings.span
        self.gate = SpatialGate(settings.layers, settings.hidden)
        self.encoder = TemporalEncoder(settings.layers, settings.hidden)

    def forward(self, x: Tensor, trace: Trace | None = None) -> Tensor:
        """`[batch, nodes, layers, D]` to `[batch, layers, D]`."""
        x, inside = x.movedim(2, 0), members(x.shape[1], self.span, x)
        gates = self.gate(x, inside / inside.sum(1, keepdim=True) @ x) * inside
        encoded, attention = self.encoder(gates.mT * x if self.over_nodes else gates @ x)
        if trace is not None:
            trace["spatial_attention"] = gates.sum(2).transpose(0, 1)
            trace["temporal_attention"] = attention.transpose(0, 1)
        return (encoded.sum(2) if self.sums else encoded.mean(2)).transpose(0, 1)


def _gin_layer(width: int) -> GINConv:
    mlp = nn.Sequential(
        nn.Linear(width, 2 * width, bias=False),
        NodeNorm(2 * width),
        nn.Linear(2 * width, width, bias=False),
        NodeNorm(width),
    )
    return GINConv(mlp, learn_eps=True)


class GINST(GraphModel):
    """Plain `GINSettings` leave the graph whole, with no position code and the mean as readout (Eq. 7)."""

    def __init__(self, in_features: int, num_classes: int, settings: GINSettings) -> None:
        super().__init__(in_features, settings)
        width = settings.hidden
        self.project = nn.Linear(in_features, width)
        self.convs = nn.ModuleList(_gin_layer(width) for _ in range(settings.layers))
        self.readout, self.penalty = None, 0.0
        if isinstance(settings, GINSTSettings):
            self.position, self.penalty = PositionCode(width), settings.orthogonality
            self.readout = AttentionReadout(settings)
        self.dropout = nn.Dropout(settings.dropout)
        self.classifier = quiet_classifier(settings.layers * width, num_classes)

    def classify(self, graph: Graph | None, x: Tensor, trace: Trace | None) -> Output:
        graph = self.graphs(x) if graph is None else graph
        x = self.project(x)
        if self.readout is not None:
            graph, packed = cut(graph, x, self.readout.span), isinstance(graph, Tensor)
            x = x + self.position(
                torch.arange(x.shape[1], device=x.device) if packed else node_places(graph)[1]
            )
        layers = [x := conv(graph, x) for conv in self.convs]
        loss = None
        if self.readout is None:
            summaries = torch.stack([mean_nodes(graph, each) for each in layers], 1)
        else:
            x = torch.stack(layers).movedim(0, -2)  # a view, so each layer's nodes stay contiguous
            summaries = per_graph(partial(self.readout, trace=trace), graph, x)
            if self.training and self.penalty:
                loss = per_graph(self.overlap, graph, x).mean()
        summary = summaries.flatten(1)
        if trace is not None:
            trace["adjacency"] = graph
            trace.update({f"embedding/layer{n}": each for n, each in enumerate(summaries.unbind(1), 1)})
            trace["embedding/head"] = summary
        return Output(self.classifier(self.dropout(summary)), loss)

    def overlap(self, x: Tensor) -> Tensor:
        """Each sample's orthogonality term (Eq. 11), from `[batch, nodes, layers, D]`."""
        return self.penalty * orthogonality(x.movedim(2, 0)).sum(0)


ablation = register_model(source=GIN_ST, role="ablation", ablates="gin_st", recipe=GIN_ST_RECIPE)


@register_model(source=GIN_ST, role="paper", recipe=GIN_ST_RECIPE)
def gin_st(in_features: int, num_classes: int, settings: GINSTSettings) -> GINST:
    """Weighted GIN layers with spatial and temporal attention."""
    return GINST(in_features, num_classes, settings)


@ablation
def uwg_gin_st(in_features: int, num_classes: int, settings: UnweightedSettings) -> GINST:
    """GIN-ST on an unweighted graph."""
    return gin_st(in_features, num_classes, settings)


@ablation
def wg_gin(in_features: int, num_classes: int, settings: GINSettings) -> GINST:
    """GIN-ST's weighted GIN layers, with a mean readout and no attention."""
    return GINST(in_features, num_classes, settings)
