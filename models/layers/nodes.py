"""Normalisation and averaging over nodes, on either form."""

from typing import cast

import torch
from torch import Tensor, nn

from faultgraph.models.dgl_import import import_dgl
from faultgraph.models.graphs.convert import Graph
from faultgraph.models.ops import fused


class NodeNorm(nn.BatchNorm1d):
    """Batch normalisation of `[..., features]` over every node of the batch, then ReLU unless told not to."""

    def __init__(self, features: int, relu: bool = True) -> None:
        super().__init__(features)
        self.relu = relu

    def forward(self, x: Tensor, means: list[Tensor] | None = None) -> Tensor:
        """If the kernel runs, it adds each graph's mean to any list of `means`."""
        if self._fits_kernel(x):
            x, mean = self._fused(x, averages=means is not None)
            if means is not None:
                means.append(mean)
            return x
        rows = x.flatten(0, -2)
        if self.training and rows.shape[0] == 1:  # a lone node has no variance of its own
            rows = nn.functional.batch_norm(
                rows, self.running_mean, self.running_var, self.weight, self.bias, eps=self.eps
            )
        else:
            rows = super().forward(rows)
        # Before the view: in place on a view would cost the backward pass a copy.
        return (rows.relu_() if self.relu else rows).view_as(x)

    def with_means(self, graph: Graph, x: Tensor) -> tuple[Tensor, Tensor]:
        """The result of a call, and its `mean_nodes`."""
        means: list[Tensor] = []
        x = self(x, means=None if self._forward_hooks else means)  # a hook may change the result
        return x, means[0] if means else mean_nodes(graph, x)

    def _fits_kernel(self, x: Tensor) -> bool:
        tensors = x, self.weight, self.bias, self.running_mean, self.running_var
        return x.ndim == 3 and fused.suits(*tensors) and x.shape[2] == self.num_features < x.numel()

    def _fused(self, x: Tensor, averages: bool) -> tuple[Tensor, Tensor]:
        momentum, batches = self.momentum, cast(Tensor, self.num_batches_tracked)
        if self.training:
            batches += 1
        if momentum is None:  # the mean of all batches
            momentum = 1 / max(int(batches), 1)
        return fused.Normalize.apply(x, self.weight, self.bias, self, momentum, averages)

    def jointly(self, groups: list[Tensor]) -> list[Tensor]:
        """Normalise groups of graphs of different sizes as the one batch that they are."""
        if len(groups) == 1:
            return [self(groups[0])]
        rows = [group.flatten(0, -2) for group in groups]
        parts = self(torch.cat(rows)).split([len(part) for part in rows])
        return [part.view_as(group) for part, group in zip(parts, groups, strict=True)]


def mean_nodes(graph: Graph, x: Tensor) -> Tensor:
    """The mean of each graph's nodes: `[graphs, features]`."""
    if isinstance(graph, Tensor):
        return fused.node_means(x)
    return import_dgl().ops.segment_reduce(graph.batch_num_nodes(), x, "mean")
