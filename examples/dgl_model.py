"""An ordinary DGL model. Nothing in it refers to faultgraph.

faultgraph check examples/dgl_model.py:SageNet
faultgraph run --models examples/dgl_model.py:SageNet,gcn --set SageNet.hidden=64
"""

import dgl
from dgl.nn import SAGEConv
from torch import nn


class SageNet(nn.Module):
    def __init__(self, in_features, num_classes, hidden: int = 128):
        super().__init__()
        self.first = SAGEConv(in_features, hidden, "mean")
        self.second = SAGEConv(hidden, hidden, "mean")
        self.classifier = nn.Linear(hidden, num_classes)

    def forward(self, graph, x):
        """`graph` is a batched DGLGraph, and `x` is [all nodes, in_features]."""
        weight = graph.edata["weight"]
        x = self.first(graph, x, edge_weight=weight).relu()
        x = self.second(graph, x, edge_weight=weight).relu()
        with graph.local_scope():
            graph.ndata["h"] = x
            return self.classifier(dgl.mean_nodes(graph, "h"))
