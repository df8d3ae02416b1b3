"""Graphs, batches and layers from PyTorch Geometric.

Layers get a sparse matrix wherever they can, which is several times quicker than the usual list of edges.
"""

import warnings
from functools import cached_property

import torch
from torch import nn
from torch_geometric import nn as stock
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader
from torch_geometric.utils import to_torch_csr_tensor

warnings.filterwarnings("ignore", "Sparse (CSR tensor support|invariant checks)")

_weighted_sum = stock.SimpleConv("sum")


def example(source, target, weight, raw_weight, x, y):
    return Data(x=x, edge_index=torch.stack([source, target]), weight=weight, raw_weight=raw_weight, y=y)


def loader(examples, batches):
    return DataLoader(examples, batch_sampler=batches)


def unpack(batch, device):
    batch = batch.to(device)
    return (
        Graphs(batch.edge_index, batch.weight, batch.get("raw_weight"), batch.batch, len(batch)),
        batch.x,
        batch.y,
    )


class Graphs:
    def __init__(self, edge_index, weight, raw_weight, batch, count, is_sorted=True):
        self.edge_index, self.batch, self.count = edge_index, batch, count
        self.weight, self.raw_weight, self.is_sorted = weight, raw_weight, is_sorted

    @cached_property
    def matrix(self):
        return to_torch_csr_tensor(self.edge_index.flip(0), self.weight, len(self.batch), self.is_sorted)

    def edges(self):
        return self.edge_index

    def propagate(self, x):
        return _weighted_sum(x, self.matrix)

    def mean(self, x):
        return stock.global_mean_pool(x, self.batch, self.count)


class GCN(nn.Module):
    def __init__(self, ours):
        super().__init__()
        self.conv = stock.GCNConv(*ours.weight.shape, normalize=False, bias=False)
        self.conv.lin.weight.data.copy_(ours.weight.data.T)

    def forward(self, graphs, x):
        return self.conv(x, graphs.matrix)


class WeightedGATConv(stock.GATConv):
    """The stock layer has no edge weights."""

    def edge_update(self, alpha_j, alpha_i, edge_attr, index, ptr, dim_size):
        return super().edge_update(alpha_j, alpha_i, None, index, ptr, dim_size) * edge_attr[:, None]


class GAT(nn.Module):
    def __init__(self, ours):
        super().__init__()
        self.conv = WeightedGATConv(
            ours.fc.in_features, ours.fc.out_features, add_self_loops=False, bias=False
        )
        self.conv.lin.weight, self.conv.att_src, self.conv.att_dst = ours.fc.weight, ours.attn_l, ours.attn_r

    def forward(self, graphs, x):
        return self.conv(x, graphs.edge_index, graphs.weight)


class GIN(nn.Module):
    """GINConv has no edge weights, so SimpleConv gathers."""

    def __init__(self, ours):
        super().__init__()
        self.ours = ours

    def forward(self, graphs, x):
        return self.ours.apply_func(torch.addcmul(graphs.propagate(x), 1 + self.ours.eps, x))


class Pool(nn.Module):
    """SAGPooling gives its scorer no edge weights, so the score comes from outside."""

    def __init__(self, ratio):
        super().__init__()
        self.pool = stock.TopKPooling(1, ratio)
        self.pool.select.weight.requires_grad_(False).fill_(1)

    def forward(self, graphs, x, score):
        x, edge_index, raw_weight, batch, _, _ = self.pool(
            x, graphs.edge_index, graphs.raw_weight, graphs.batch, attn=score
        )
        return Graphs(edge_index, None, raw_weight, batch, graphs.count, is_sorted=False), x
