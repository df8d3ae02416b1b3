"""The skeleton that SA-LGCN shares with its ablations and baselines, so that only the parts differ.

Each block is convolution -> batch norm -> ReLU -> pooling, if any -> mean over nodes. The blocks' means are
summed and pass through Linear(hidden / 2) -> ReLU -> dropout -> Linear(classes).
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, cast

import torch
from annotated_types import Gt, Le
from torch import Tensor, nn

from faultgraph.models.graphs.convert import Graph, SizeGroups
from faultgraph.models.graphs.kinds import GraphSettings
from faultgraph.models.interface.base import GraphModel, Output, Trace
from faultgraph.models.layers.nodes import NodeNorm, mean_nodes
from faultgraph.models.layers.polynomial import PolynomialConv
from faultgraph.models.layers.pooling import Pooled
from faultgraph.models.settings import Depth, Dropout, Width

Ratio = Annotated[float, Gt(0), Le(1)]


@dataclass(frozen=True)
class SizeSettings:
    hidden: Width = 1024
    layers: Depth = 3
    dropout: Dropout = 0.2

    def input_widths(self, in_features: int) -> list[int]:
        return [in_features] + [self.hidden] * (self.layers - 1)


@dataclass(frozen=True)
class BlockSettings(GraphSettings, SizeSettings):
    pass


class Block(nn.Module):
    """`conv(graph, x)` needs no bias, which the norm would remove. `rewire(adjacency, x)` runs before it."""

    def __init__(
        self, conv: nn.Module, width: int, pool: nn.Module | None = None, rewire: nn.Module | None = None
    ) -> None:
        super().__init__()
        self.rewire, self.conv, self.norm, self.pool = rewire, conv, NodeNorm(width), pool


class BlockNetwork(GraphModel):
    def __init__(
        self, in_features: int, num_classes: int, settings: BlockSettings, blocks: list[Block]
    ) -> None:
        super().__init__(in_features, settings)
        self.blocks = nn.ModuleList(blocks)
        self.needs_packed = any(block.pool is not None or block.rewire is not None for block in blocks)
        self.head = nn.Sequential(
            nn.Linear(settings.hidden, settings.hidden // 2), nn.ReLU(), nn.Dropout(settings.dropout)
        )
        self.classifier = nn.Linear(settings.hidden // 2, num_classes)

    def classify(self, graph: Graph | None, x: Tensor, trace: Trace | None) -> Output:
        # A list of one, except for a DGL batch that has to be packed: that has a group for each graph size.
        groups, sizes = [(graph, x)], None
        if self.needs_packed and graph is not None and not isinstance(graph, Tensor):
            sizes = SizeGroups(graph)
            groups = list(zip(sizes.adjacencies(x), sizes.split(x), strict=True))

        readouts, losses, history = [], [], []
        for number, block in enumerate(cast(Iterable[Block], self.blocks), 1):
            graphs, features = zip(*(self._convolve(block, *group) for group in groups), strict=True)
            if block.pool is None and sizes is None:
                x, readout = block.norm.with_means(graphs[0], features[0])
                groups = [(graphs[0], x)]
            else:
                groups = list(zip(graphs, block.norm.jointly(list(features)), strict=True))
                if block.pool is not None:
                    pooled = [block.pool(*group) for group in groups]
                    groups = [(each.adjacency, each.x) for each in pooled]
                    losses += [each.loss.sum() for each in pooled if each.loss is not None]
                    history.append(pooled[0])
                means = [mean_nodes(*group) for group in groups]
                readout = means[0] if sizes is None else sizes.in_batch_order(torch.cat(means))
            readouts.append(readout)
            if trace is not None:
                trace.setdefault("adjacency", graphs[0])
                trace[f"embedding/block{number}"] = readouts[-1]

        summary = self.head(sum(readouts[1:], readouts[0]))
        if trace is not None:
            trace["embedding/head"] = summary
            trace.update(_node_history(history))
        return Output(self.classifier(summary), torch.stack(losses).sum() / len(summary) if losses else None)

    def _convolve(self, block: Block, graph: Graph | None, x: Tensor) -> tuple[Graph, Tensor]:
        if graph is None:
            if isinstance(block.conv, PolynomialConv) and block.rewire is None:
                return block.conv.on_new_graph(self.graphs, x)
            graph = self.graphs(x)
        if block.rewire is not None:
            graph = block.rewire(graph, x)
        return graph, block.conv(graph, x)


def _node_history(history: list[Pooled]) -> Trace:
    """Each block's scores and survivors, under the numbers that the nodes had in the input."""
    scores: list[Tensor] = []
    kept: list[Tensor] = []
    for pooled in history:
        if pooled.scores is None or pooled.kept is None:
            return {}
        if not scores:
            blank = torch.full_like(pooled.scores, torch.nan)
            origin = torch.arange(blank.shape[1], device=blank.device).expand_as(blank)
        scores.append(blank.scatter(1, origin, pooled.scores))
        origin = origin.gather(1, pooled.kept)
        kept.append(torch.zeros_like(blank, dtype=torch.bool).scatter(1, origin, True))
    return {"node_scores": torch.stack(scores, 1), "kept": torch.stack(kept, 1)} if scores else {}
