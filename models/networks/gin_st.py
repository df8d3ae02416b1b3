"""GIN-ST and its ablations.

Nodes are projected to D = `hidden` and given a code of their position. After each weighted GIN layer a
readout gates the nodes (Eq. 10), encodes them in time order and sums them; the next layer gets the GIN
layer's output. The readouts are concatenated (Eq. 12) and mapped to classes.
"""

from dataclasses import dataclass
from functools import partial
from typing import Annotated

import torch
from annotated_types import Ge
from torch import Tensor, nn

from faultgraph.models.catalogue.registry import register_model
from faultgraph.models.graphs.convert import Graph, node_places, per_graph
from faultgraph.models.graphs.kinds import GraphSettings
from faultgraph.models.interface.base import GraphModel, Output, Trace
from faultgraph.models.layers.attention import PositionCode, SpatialGate, TemporalEncoder, orthogonality
from faultgraph.models.layers.convolutions import GINConv
from faultgraph.models.layers.nodes import NodeNorm, mean_nodes
from faultgraph.models.networks.papers import GIN_ST, GIN_ST_RECIPE
from faultgraph.models.settings import Depth, Dropout, Width


@dataclass(frozen=True)
class GINSettings(GraphSettings):
    hidden: Width = 64
    layers: Depth = 4
    dropout: Dropout = 0.0


@dataclass(frozen=True)
class GINSTSettings(GINSettings):
    orthogonality: Annotated[float, Ge(0)] = 1e-5


@dataclass(frozen=True)
class UnweightedSettings(GINSTSettings):
    weighted: bool = False


class AttentionReadout(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.gate, self.encoder = SpatialGate(width), TemporalEncoder(width)

    def forward(self, x: Tensor, seen: list[tuple[Tensor, Tensor]]) -> Tensor:
        gate = self.gate(x)
        encoded, attention = self.encoder(gate * x)
        seen.append((gate[..., 0], attention))
        return encoded.sum(1)


def _gin_layer(width: int) -> GINConv:
    mlp = nn.Sequential(
        nn.Linear(width, 2 * width, bias=False),
        NodeNorm(2 * width),
        nn.Linear(2 * width, width, bias=False),
        NodeNorm(width),
    )
    return GINConv(mlp, learn_eps=True)


class GINST(GraphModel):
    """Without `attention` there is no position code, and the readout is the mean (Eq. 7)."""

    def __init__(
        self, in_features: int, num_classes: int, settings: GINSettings, attention: bool, penalty: float
    ) -> None:
        super().__init__(in_features, settings)
        width, layers = settings.hidden, range(settings.layers)
        self.penalty = penalty
        self.project = nn.Linear(in_features, width)
        self.position = PositionCode(width) if attention else None
        self.convs = nn.ModuleList(_gin_layer(width) for _ in layers)
        self.readouts = nn.ModuleList(AttentionReadout(width) for _ in layers) if attention else None
        self.dropout = nn.Dropout(settings.dropout)
        self.classifier = nn.Linear(settings.layers * width, num_classes)

    def classify(self, graph: Graph | None, x: Tensor, trace: Trace | None) -> Output:
        graph = self.graphs(x) if graph is None else graph
        x = self.project(x)
        if self.position is not None:
            packed = isinstance(graph, Tensor)
            x = x + self.position(
                torch.arange(x.shape[1], device=x.device) if packed else node_places(graph)[1]
            )

        summaries, overlaps = [], []
        seen: list[tuple[Tensor, Tensor]] = []
        for layer, conv in enumerate(self.convs):
            x = conv(graph, x)
            if self.readouts is None:
                summaries.append(mean_nodes(graph, x))
            else:
                summaries.append(per_graph(partial(self.readouts[layer], seen=seen), graph, x))
            if self.training and self.penalty:
                overlaps.append(per_graph(orthogonality, graph, x))

        summary = torch.cat(summaries, -1)
        if trace is not None:
            trace["adjacency"] = graph
            trace.update({f"embedding/layer{number}": each for number, each in enumerate(summaries, 1)})
            trace["embedding/head"] = summary
            if seen:
                gates, attentions = zip(*seen, strict=True)
                trace["spatial_attention"] = torch.stack(gates, 1)
                trace["temporal_attention"] = torch.stack(attentions, 1)
        loss = torch.cat(overlaps).sum() * (self.penalty / len(summary)) if overlaps else None
        return Output(self.classifier(self.dropout(summary)), loss)


ablation = register_model(source=GIN_ST, role="ablation", ablates="gin_st", recipe=GIN_ST_RECIPE)


@register_model(source=GIN_ST, role="paper", recipe=GIN_ST_RECIPE)
def gin_st(in_features: int, num_classes: int, settings: GINSTSettings) -> GINST:
    """Weighted GIN layers with spatial and temporal attention."""
    return GINST(in_features, num_classes, settings, attention=True, penalty=settings.orthogonality)


@ablation
def uwg_gin_st(in_features: int, num_classes: int, settings: UnweightedSettings) -> GINST:
    """GIN-ST on an unweighted graph."""
    return gin_st(in_features, num_classes, settings)


@ablation
def wg_gin(in_features: int, num_classes: int, settings: GINSettings) -> GINST:
    """GIN-ST's weighted GIN layers, with a mean readout and no attention."""
    return GINST(in_features, num_classes, settings, attention=False, penalty=0)
