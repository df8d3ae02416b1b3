"""Any torch model behind one call, from packed features to logits."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from functools import cached_property
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor, nn

from faultgraph.models.adapter.embeddings import FinalEmbedding, record_embeddings
from faultgraph.models.adapter.graph_use import calls_graph_library
from faultgraph.models.adapter.seeding import build_from_global_seed
from faultgraph.models.catalogue.spec import ModelSpec
from faultgraph.models.errors import ModelError
from faultgraph.models.graphs.kinds import GraphBuilder
from faultgraph.models.inputs.features import Features
from faultgraph.models.interface.base import GraphModel, Output, Trace, WindowModel
from faultgraph.models.interface.forms import (
    GRAPH_FORMS,
    Convention,
    UserGraphSettings,
    dgl_has_cuda,
    read_result,
)


class Network(nn.Module):
    """`network(x)` takes packed features and returns an `Output`, whatever `network.model` expects."""

    def __init__(
        self, name: str, model: nn.Module, shape: tuple[int, int], num_classes: int, graph: UserGraphSettings
    ) -> None:
        super().__init__()
        self.shape = shape  # of one sample: nodes, width
        self.name, self.model, self.num_classes = name, model, num_classes
        self.convention = Convention.of(model)
        if self.convention.form == "pyg" and not find_spec("torch_geometric"):
            raise ModelError("A PyG model needs faultgraph's pyg extra: pip install torch_geometric")
        self.self_loops = graph.self_loops
        self.graphs = GraphBuilder(graph) if self.convention.form in GRAPH_FORMS else None
        self.cpu_only = self.convention.form == "dgl" and not dgl_has_cuda()
        # Whether each window's logits depend on it alone, so that any number of windows may be passed.
        self.per_window = False

    @property
    def graph_builder(self) -> GraphBuilder | None:
        built_in = self.convention.form == "built-in"
        return self.model.graphs if built_in and isinstance(self.model, GraphModel) else self.graphs

    @cached_property
    def uses_graph(self) -> bool | None:
        """Whether the model is given a graph or builds one; None where a user's model does not show it."""
        if (builder := self.graph_builder) is not None:
            return builder.kind != "none"
        if (declared := getattr(self.model, "uses_graph", None)) is not None:
            return bool(declared)
        if self.convention.form == "built-in":
            return False
        if any(isinstance(each, GraphBuilder) and each.kind != "none" for each in self.model.modules()):
            return True
        with torch.random.fork_rng(devices=[]):
            return calls_graph_library(self.try_out) or None

    def forward(self, x: Tensor, adjacency: Tensor | None = None, trace: Trace | None = None) -> Output:
        """`adjacency` replaces the graph that would be built."""
        built_in = self.convention.form == "built-in"
        if built_in and isinstance(self.model, GraphModel):
            if adjacency is None:
                return self.model.output(x, trace=trace)
            return self.model.output(adjacency, x, trace)
        if built_in and isinstance(self.model, WindowModel):
            if self.per_window:
                return self.model.output(x, trace)
            # The nodes are sensors, which a CNN takes as the channels of one window.
            return Output(self.model.output(x.flatten(1)[:, None], trace).logits[:, 0])
        # The harness shares its features between runs, and a user's model may write into its input.
        x = x.clone()
        if self.graphs is None:
            return read_result(self.model(x), x, self.num_classes, self.name)
        adjacency = self.graphs(x) if adjacency is None else adjacency
        if trace is not None:
            trace["adjacency"] = adjacency.clone()
        result = self.convention.call(self.model, adjacency, x, self.self_loops)
        return read_result(result, x, self.num_classes, self.name)

    def embed(self, x: Tensor) -> tuple[Output, Tensor]:
        """The output and the embedding, `[batch, width]`, from one forward pass. Both carry gradients."""
        with FinalEmbedding(self.model, self.num_classes) as watched:
            output = self(x)
        if (embedding := watched.of_batch(len(x))) is None:
            raise ModelError(
                f"{self.name} has no embedding: no linear layer gets features for each sample. Set its "
                'attribute embedding_layer to the name of the layer whose output that is, such as "encoder".'
            )
        return output, embedding

    def try_out(self) -> Output:
        """A forward pass on two random samples, in evaluation mode."""
        device = next((each.device for each in self.parameters()), None)
        with self._evaluating():
            return self(torch.randn(2, *self.shape).to(device))

    def explain(self, x: Tensor) -> Trace:
        """What the network computes from `x` in evaluation mode: batch-first tensors, in layer order.

        embedding/<layer>   [batch, width], averaged over nodes, from "embedding/input" on
        adjacency           [batch, n, n]
        node_scores, kept   [batch, blocks, n]; a score is NaN once its node has been dropped
        spatial_attention   [batch, layers, n]
        temporal_attention  [batch, layers, n, n]
        """
        trace = {"embedding/input": x.mean(1)}
        built_in = self.convention.form == "built-in"
        with self._evaluating(), nullcontext() if built_in else record_embeddings(self.model, len(x), trace):
            self(x, trace=trace)
        if self.graph_builder is not None and not self.uses_graph:
            trace.pop("adjacency", None)
        return trace

    @contextmanager
    def _evaluating(self) -> Iterator[None]:
        modes = {module: module.training for module in self.modules()}
        self.eval()
        try:
            with torch.no_grad():
                yield
        finally:
            for module, training in modes.items():
                module.training = training


def build_network(
    spec: ModelSpec, features: Features, num_classes: int, settings: Mapping[str, Any] | None = None
) -> Network:
    """A new network for these features, with weights drawn from torch's global generator."""
    if spec.estimator:
        raise ModelError(f"{spec.name} is no network; build it with build_estimator.")
    settings = spec.validate(settings or {})
    return build_from_global_seed(lambda: _build(spec, features, num_classes, settings))


def _build(spec: ModelSpec, features: Features, num_classes: int, settings: Mapping[str, Any]) -> Network:
    width, sensors = features.width, features.channels
    windowed = getattr(spec.builder, "forward", None) is WindowModel.forward
    if windowed and features.sensors == "nodes":
        width, sensors = features.nodes * width, features.nodes
    model = spec.build(width, num_classes, settings, num_nodes=features.nodes, num_sensors=sensors)
    graph = UserGraphSettings(**{name: settings[name] for name in settings.keys() & spec.graph_settings})
    network = Network(spec.name, model, (features.nodes, features.width), num_classes, graph)
    network.per_window = type(model).forward is WindowModel.forward and width == features.width

    if (builder := network.graph_builder) is not None:
        if "k" not in settings:
            builder.k = default_k(builder.k, features.nodes)
        builder.require_nodes(features.nodes)
    if any(isinstance(each, nn.parameter.UninitializedParameter) for each in model.parameters()):
        network.try_out()  # lazy layers must have their shapes before they are counted or optimised
    return network


def default_k(usual: int, nodes: int) -> int:
    """Where nobody chose k and graphs are too small for the usual one, each node takes all others."""
    return min(usual, nodes - 1) if nodes > 1 else usual
