"""Graphs, batches and layers from DGL."""

import math

import torch
from torch import nn

from faultgraph.models.dgl_import import dgl


def example(source, target, weight, raw_weight, x, y):
    graph = dgl.graph((source, target), num_nodes=len(x))
    graph.ndata["x"], graph.edata["weight"] = x, weight
    if raw_weight is not None:
        graph.edata["raw_weight"] = raw_weight
    return graph, y


def loader(examples, batches):
    return dgl.dataloading.GraphDataLoader(examples, batch_sampler=batches)


def unpack(batch, device):
    graph, y = batch[0].to(device), batch[1].to(device)
    return Graphs(graph, graph.edata.pop("weight"), graph.batch_num_nodes()), graph.ndata.pop("x"), y


class Graphs:
    def __init__(self, graph, weight, sizes):
        self.graph, self.sizes, self.count = graph, sizes, len(sizes)
        self.weight, self.raw_weight = weight, graph.edata.get("raw_weight")

    def edges(self):
        return self.graph.edges()

    def propagate(self, x):
        return dgl.ops.u_mul_e_sum(self.graph, x, self.weight)

    def mean(self, x):
        return dgl.ops.segment_reduce(self.sizes, x, "mean")


class GCN(nn.Module):
    def __init__(self, ours):
        super().__init__()
        self.conv = dgl.nn.GraphConv(*ours.weight.shape, "none", False, False, allow_zero_in_degree=True)
        self.weight = ours.weight

    def forward(self, graphs, x):
        return self.conv(graphs.graph, x, self.weight, graphs.weight)


class GAT(nn.Module):
    def __init__(self, ours):
        super().__init__()
        _, heads, width = ours.attn_l.shape
        self.conv = dgl.nn.GATConv(ours.fc.in_features, width, heads, allow_zero_in_degree=True, bias=False)
        self.conv.load_state_dict(ours.state_dict())

    def forward(self, graphs, x):
        return self.conv(graphs.graph, x, graphs.weight).flatten(1)


class GIN(nn.Module):
    def __init__(self, ours):
        super().__init__()
        self.conv = dgl.nn.GINConv(ours.apply_func, learn_eps=isinstance(ours.eps, nn.Parameter))
        self.conv.eps = ours.eps

    def forward(self, graphs, x):
        return self.conv(graphs.graph, x, graphs.weight)


class Pool(nn.Module):
    """DGL has no such layer. All graphs have one size, so one `topk` serves the batch."""

    def __init__(self, ratio):
        super().__init__()
        self.ratio = ratio

    def forward(self, graphs, x, score):
        nodes = len(x) // graphs.count
        size = math.ceil(self.ratio * nodes)
        first = torch.arange(0, len(x), nodes, device=x.device)
        kept = (score.view(-1, nodes).topk(size).indices + first[:, None]).flatten()
        graph = dgl.node_subgraph(graphs.graph, kept, store_ids=False)
        x = x.index_select(0, kept) * score.index_select(0, kept).tanh()
        return Graphs(graph, None, torch.full_like(graphs.sizes, size)), x
