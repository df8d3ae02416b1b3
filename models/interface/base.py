"""What every built-in network offers: plain logits from a call, and the rest from `output`."""

from typing import NamedTuple

from torch import Tensor, nn

from faultgraph.models.errors import ModelError
from faultgraph.models.graphs.convert import Graph
from faultgraph.models.graphs.kinds import GraphBuilder, GraphSettings

# A network that is handed one fills it with batch-first tensors, in layer order.
Trace = dict[str, Tensor]


class Output(NamedTuple):
    logits: Tensor  # [batch, classes], or [batch, nodes, classes] from a model that judges each node
    extra_loss: Tensor | None = None  # a scalar to add to the training loss


class Model(nn.Module):
    def __init__(self, in_features: int) -> None:
        super().__init__()
        self.in_features = in_features

    def require_packed(self, x: Tensor) -> None:
        if not isinstance(x, Tensor):
            raise ModelError(
                f"Expected a tensor, got {type(x).__name__}; a graph needs its node features too."
            )
        if x.ndim != 3 or x.shape[1] == 0 or x.shape[2] != self.in_features:
            raise ModelError(
                f"Expected packed features of shape [graphs, nodes, {self.in_features}], got {list(x.shape)}."
            )


class GraphModel(Model):
    """A graph network: `model(x)` builds the graph, and `model(adjacency or dgl_graph, x)` takes it."""

    def __init__(self, in_features: int, settings: GraphSettings) -> None:
        super().__init__(in_features)
        self.graphs = GraphBuilder(settings)

    def classify(self, graph: Graph | None, x: Tensor, trace: Trace | None) -> Output:
        """The network itself. Without a graph, it builds one with `self.graphs`."""
        raise NotImplementedError

    def forward(self, graph: Graph, x: Tensor | None = None) -> Tensor:
        return self.output(graph, x).logits

    def output(self, graph: Graph, x: Tensor | None = None, trace: Trace | None = None) -> Output:
        """The logits and, in training, the network's own loss term. Only packed input can be traced."""
        if x is None:
            self.require_packed(graph)
            return self.classify(None, graph, trace)
        if isinstance(graph, Tensor):
            self.require_packed(x)
            expected = [*x.shape[:2], x.shape[1]]
            if list(graph.shape) != expected:
                raise ModelError(f"Expected an adjacency of shape {expected}, got {list(graph.shape)}.")
            return self.classify(graph, x, trace)
        expected = [graph.num_nodes(), self.in_features]
        if list(x.shape) != expected:
            raise ModelError(f"This DGLGraph needs node features of shape {expected}, got {list(x.shape)}.")
        if not graph.batch_num_nodes().all():
            raise ModelError("Every graph of a batch needs at least 1 node, and one has none.")
        return self.classify(graph, x, None)


class WindowModel(Model):
    """A network that judges each window alone, with sensors as channels. A call averages their logits."""

    def __init__(self, in_features: int, num_sensors: int, shortest: int) -> None:
        super().__init__(in_features)
        if num_sensors < 1 or in_features % num_sensors:
            raise ModelError(f"in_features={in_features} cannot be shared by num_sensors={num_sensors}.")
        self.num_sensors, self.length = num_sensors, in_features // num_sensors
        if self.length < shortest:
            raise ModelError(
                f"{type(self).__name__} needs at least {shortest} features from each sensor, got "
                f"{self.length}; use a longer window or time input."
            )
        # From [windows, sensors, length] to logits.
        self.stages = nn.Sequential()

    def forward(self, x: Tensor) -> Tensor:
        return self.output(x).logits.mean(1)

    def output(self, x: Tensor, trace: Trace | None = None) -> Output:
        """Logits for each window: `[batch, windows, classes]`."""
        self.require_packed(x)
        windows = x.shape[1]
        y = x.flatten(0, 1).unflatten(1, (self.num_sensors, self.length))
        for name, stage in self.stages.named_children():
            y = stage(y)
            if trace is not None and stage is not self.stages[-1]:
                summary = y.flatten(2).mean(-1) if y.ndim > 2 else y
                trace[f"embedding/{name}"] = summary.unflatten(0, (-1, windows)).mean(1)
        return Output(y.unflatten(0, (-1, windows)))
