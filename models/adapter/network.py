"""A network: a torch model with what it takes to call it on packed features, and how one is built."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import cached_property
from importlib.util import find_spec
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from faultgraph.models.adapter.embeddings import FinalEmbedding, record_embeddings
from faultgraph.models.adapter.graph_use import calls_graph_library
from faultgraph.models.adapter.seeding import build_from_global_seed
from faultgraph.models.catalogue.sizes import RENAME_ADVICE
from faultgraph.models.catalogue.spec import ModelSpec
from faultgraph.models.dgl_import import dgl_has_cuda
from faultgraph.models.errors import ModelError
from faultgraph.models.graphs.convert import with_self_loops
from faultgraph.models.graphs.kinds import GraphBuilder
from faultgraph.models.inputs.features import Features
from faultgraph.models.interface.base import GraphModel, Output, Trace, WindowModel
from faultgraph.models.interface.forms import (
    GRAPH_FORMS,
    Convention,
    UserGraphSettings,
    read_result,
)
from faultgraph.models.settings import REQUIRED, settings_of


class Layout(NamedTuple):
    """The shape of a sample's features, `[nodes, width]`. A model of windows sees `sensors` as channels."""

    nodes: int
    width: int
    sensors: int
    length: int  # of one sensor's part of a window

    @classmethod
    def of(cls, features: Features) -> "Layout":
        if features.sensors == "nodes":  # then the whole sample is one window
            return cls(features.nodes, features.width, features.nodes, features.width)
        return cls(features.nodes, features.width, features.channels, features.width // features.channels)


class Network(nn.Module):
    """Any model behind one call: `network(x)` takes packed features and returns an `Output`."""

    def __init__(
        self, spec: ModelSpec, model: nn.Module, layout: Layout, num_classes: int, settings: Mapping[str, Any]
    ) -> None:
        super().__init__()
        self.name, self.model, self.layout, self.num_classes = spec.name, model, layout, num_classes
        self.settings = spec.settings | dict(settings)
        self.convention = Convention.of(model, self.settings)
        if self.convention.form == "pyg" and not find_spec("torch_geometric"):
            raise ModelError("A PyG model needs faultgraph's pyg extra: pip install torch_geometric")
        graph = UserGraphSettings(**{name: self.settings[name] for name in spec.graph_settings})
        self.self_loops = graph.self_loops
        self.graphs = GraphBuilder(graph) if self.convention.form in GRAPH_FORMS else None
        self.cpu_only = self.convention.form == "dgl" and not dgl_has_cuda()
        self._has_run = False

    @property
    def shape(self) -> tuple[int, int]:
        """The nodes and the width of one sample."""
        return self.layout.nodes, self.layout.width

    @property
    def per_window(self) -> bool:
        """Whether each window's logits depend on it alone, so that any number of windows may be passed."""
        if self.convention.form == "built-in":
            return isinstance(self.model, WindowModel) and self.model.in_features == self.layout.width
        return (
            self.convention.form == "windows"
            and self.layout.sensors * self.layout.length == self.layout.width
        )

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
        """The logits and any loss term. `adjacency` replaces the graph that would be built."""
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
        try:
            # The harness shares its features between runs, and a user's model may write into its input.
            result = self._call_users_model(x.clone(), adjacency, trace)
        except ModelError:
            raise
        except Exception as error:
            if "0-in-degree" in str(error):  # DGL's own advice, add_self_loop, would merge the batch
                cure = (
                    "--set self_loops=true, or " * bool(self.graphs)
                    + "allow_zero_in_degree=True in its layers"
                )
                raise ModelError(
                    f"A DGL layer of {self.name} got a node without edges. Use {cure}."
                ) from error
            if not self._has_run and not hasattr(self.model, "graph_format"):
                error.add_note(str(self.convention))
            raise
        self._has_run = True
        return read_result(result, x, self.num_classes, self.name)

    def _call_users_model(self, x: Tensor, adjacency: Tensor | None, trace: Trace | None) -> Any:
        if self.convention.form == "windows":
            return self.model(x.reshape(-1, self.layout.sensors, self.layout.length))
        if self.graphs is None:
            return self.model(x)
        adjacency = self.graphs(x) if adjacency is None else adjacency
        if trace is not None:
            trace["adjacency"] = adjacency.clone()
        if self.self_loops:
            adjacency = with_self_loops(adjacency, x)
        return self.convention.call(self.model, adjacency, x, self.settings)

    def load_state_dict(self, state_dict: Mapping[str, Any], *args: Any, **kwargs: Any) -> Any:
        if state_dict.keys() - self.state_dict().keys():
            self.try_out()  # a model may give a layer a second name as it runs
        return super().load_state_dict(state_dict, *args, **kwargs)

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
        temporal_attention  [batch, layers, T, T]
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
    layout = Layout.of(features)
    if spec.sizes.guessed:
        with torch.random.fork_rng(devices=[]):
            _confirm_sizes(spec, layout, num_classes, settings)
    return build_from_global_seed(lambda: _build(spec, layout, num_classes, settings))


def _build(
    spec: ModelSpec, layout: Layout, num_classes: int, settings: Mapping[str, Any], scale: int = 1
) -> Network:
    """A new network. Where a user's `forward` does not show its form, the usual one is tried first.

    `scale` multiplies the input size that the model is told.
    """

    def wrap(first: int, sensors: int) -> Network:
        model = spec.build(scale * first, num_classes, settings, num_nodes=layout.nodes, num_sensors=sensors)
        network = Network(spec, model, layout, num_classes, settings)
        if (builder := network.graph_builder) is not None:
            if "k" not in settings:
                builder.k = default_k(builder.k, layout.nodes)
            builder.require_nodes(layout.nodes)
        return network

    def of_windows() -> Network:
        network = wrap(layout.sensors if spec.sizes.counts_channels else layout.length, layout.sensors)
        network.convention = Convention("windows")
        return network

    if getattr(spec.builder, "forward", None) is WindowModel.forward:
        return wrap(layout.sensors * layout.length, layout.sensors)
    network = wrap(layout.width, layout.width // layout.length)
    usual, convolves = network.convention, any(isinstance(each, nn.Conv1d) for each in network.modules())
    may_take_windows = (convolves or spec.sizes.counts_channels) and not hasattr(
        network.model, "graph_format"
    )
    if usual.form == "windows":
        network = of_windows()
    elif usual.form == "packed" and may_take_windows and not _runs(network):
        other = of_windows()
        network = other if (convolves and spec.sizes.counts_channels) or _runs(other) else network
    elif usual.form == "pyg" and not _runs(network):
        network.convention = replace(usual, flat_edge_attr=True)
        network.convention = network.convention if _runs(network) else usual
    if _is_lazy(network):
        network.try_out()  # its layers must have their shapes before they are counted or optimised
    return network


def _confirm_sizes(spec: ModelSpec, layout: Layout, num_classes: int, settings: Mapping[str, Any]) -> None:
    """Refuses a model unless another value for a guessed parameter changes the size that it should."""

    def size_if_it_runs(classes: int, scale: int) -> int | None:
        try:
            network = _build(spec, layout, classes, settings, scale)
            network.try_out()
        except Exception:
            return None
        return sum(each.numel() for each in network.parameters())

    inputs, classes, guessed = spec.sizes
    if (usual := size_if_it_runs(num_classes, 1)) is None:
        return  # it has an error of its own to show
    wrong = classes in guessed and size_if_it_runs(num_classes + 1, 1) is None
    if inputs in guessed and (doubled := size_if_it_runs(num_classes, 2)) is not None:
        # It runs with a wrong size. That is harmless only where it has to get one, and makes no use of it.
        wrong |= doubled != usual or settings_of(spec.builder)[inputs] is not REQUIRED
    if wrong:
        would_get = f"{inputs} would get the size of the input ({layout.width}) and " if inputs else ""
        raise ModelError(
            f"Cannot tell which parameters of {spec.name} take its sizes: {would_get}{classes} would get the "
            f"number of classes ({num_classes}), and the model does not follow that. {RENAME_ADVICE}"
        )


def _runs(network: Network) -> bool:
    # The trial leaves the generator as it was, unless lazy layers draw their weights in it.
    with torch.random.fork_rng(devices=[], enabled=not _is_lazy(network)):
        try:
            network.try_out()
        except Exception:
            return False
    return True


def _is_lazy(network: Network) -> bool:
    return any(map(nn.parameter.is_lazy, network.parameters()))


def default_k(usual: int, nodes: int) -> int:
    """The k of a model that was given none: the usual one or, in smaller graphs, all other nodes."""
    return min(usual, nodes - 1) if nodes > 1 else usual
